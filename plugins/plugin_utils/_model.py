"""The vocabulary that planners, checks and the flow share."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any


class Disruption(IntEnum):
    NONE = 0
    RESTART = 1
    REBOOT = 2


@dataclass(frozen=True)
class Diff:
    """What --diff shows for a change. It never holds a secret."""

    title: str
    before: str
    after: str


@dataclass(frozen=True)
class Change:
    """One difference between a node and its stack, with the module call that removes it."""

    role: str
    summary: str
    disruption: Disruption = Disruption.NONE
    module: str = ""
    args: dict[str, Any] = field(default_factory=dict)
    diff: Diff | None = None


@dataclass(frozen=True)
class Fault:
    """One failed verification check."""

    check: str
    message: str
    device: str | None = None

    def __str__(self) -> str:
        return f"{self.check}: {self.device}: {self.message}" if self.device else f"{self.check}: {self.message}"


@dataclass(frozen=True)
class Platform:
    """ID, VERSION_ID and VERSION_CODENAME of os-release, and the machine type (x86_64, aarch64)."""

    distribution: str
    version: str
    codename: str
    architecture: str

    def __str__(self) -> str:
        return f"{self.distribution} {self.version} {self.architecture}"


@dataclass(frozen=True)
class Repository:
    """A signed package repository. Any of the fingerprints is accepted; none means that none is known."""

    name: str
    url: str
    suite: str
    components: tuple[str, ...]
    key_url: str
    fingerprints: tuple[str, ...] = ()


@dataclass(frozen=True)
class Package:
    """A wanted package. The version is a glob on the package manager's full version."""

    name: str
    version: str = "*"


@dataclass(frozen=True)
class Family:
    """Packages that are held together and move together.

    An installed package is a member when `names` and `versions` (regular expressions) both match in full.
    A member belongs to the wanted release when its version matches the glob `wanted`.
    """

    names: str
    versions: str
    wanted: str


@dataclass(frozen=True)
class Driver:
    """One vendor's part of an exact stack."""

    role: str
    versions: dict[str, str]
    repositories: tuple[Repository, ...]
    apt_preferences: str
    packages: tuple[Package, ...]
    families: tuple[Family, ...]
    dkms_module: str
    kernel_modules: tuple[str, ...]
