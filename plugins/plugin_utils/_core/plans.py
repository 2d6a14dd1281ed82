"""What planners read and what they return."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._observation import Observation
from ...module_utils._packages.model import Request, Transaction
from ...module_utils._state.journal import OpenChange
from . import kernel_release
from .model import Artifact, Change, Diff, Disruption, Driver, Platform
from .settings import Settings

NODE_MODULE = "accel.nodes._node"


@dataclass(frozen=True)
class Member:
    settings: Settings
    scope: frozenset[str]
    observed: Observation
    kernels_on_offer: Sequence[str] = ()
    packages_on_offer: dict[str, str] = field(default_factory=dict)  # versions by name

    @property
    def kernel_text(self) -> str | None:
        return self.settings.kernel_version if "kernel" in self.scope else None

    def settled_kernel(self) -> str | None:
        """The target kernel, unless it takes the whole fleet to choose it."""
        text, running = self.kernel_text, self.observed["kernel"]
        if text is None or kernel_release.is_exact(text):
            return text or running
        recorded = self.observed["journal"]["resolved"].get("kernel", "")
        return recorded if kernel_release.matches(text, kernel_release.split(running)[1], recorded) else None


@dataclass(frozen=True)
class Target:
    """The exact stack of one node. `kernel` is the running one when it is not pinned."""

    kernel: str
    pinned: bool = False
    kernel_args: tuple[str, ...] = ()
    drivers: tuple[Driver, ...] = ()
    notes: tuple[str, ...] = ()
    unpackaged: dict[str, str] = field(default_factory=dict)  # versions that no package manager installs
    details: dict[str, Any] = field(default_factory=dict)  # each provider's own, by role

    @property
    def versions(self) -> dict[str, str]:
        """Of the components that are managed."""
        versions = ({"kernel": self.kernel} if self.pinned else {}) | self.unpackaged
        return versions | {name: version for driver in self.drivers for name, version in driver.versions.items()}

    @property
    def record(self) -> dict[str, Any]:
        return {**self.versions, "kernel_args": list(self.kernel_args)}


@dataclass(frozen=True)
class Situation:
    settings: Settings
    scope: frozenset[str]
    observed: Observation
    target: Target
    updates: str = "none"
    transaction: Transaction | None = None  # once the request is solved

    @property
    def open_change(self) -> OpenChange | None:
        return self.observed["journal"]["change"]

    def interrupted(self, role: str) -> bool:
        """The role's files may be written while the commands that follow them never ran."""
        change = self.open_change
        return bool(change and change["phase"] == "apply" and role in change["before"]["roles"])


@dataclass(frozen=True)
class Reboot:
    kernel: str
    modules: tuple[str, ...]  # DKMS packages that must be built for it
    loadable: tuple[str, ...]
    args: tuple[str, ...] = ()
    entry: str = "default"  # default, one-shot, or permanent for a trial entry with no way back


@dataclass(frozen=True)
class HostPlan:
    """A change with no module is shown but carried out by a later step."""

    kernel: str
    direction: str = "forward"
    changes: tuple[Change, ...] = ()
    reboot: Reboot | None = None
    after_verification: tuple[Change, ...] = ()
    request: Request | None = None
    artifacts: tuple[Artifact, ...] = ()
    preparation: tuple[Change, ...] = ()  # harmless; done once the artifacts are there, before the solver runs
    notes: tuple[str, ...] = ()
    stack: dict[str, str] = field(default_factory=dict)  # afterwards


def platform(observed: Observation) -> Platform:
    return Platform(**observed["platform"])


def operation(
    role: str, summary: str, name: str, disruption: Disruption = Disruption.NONE, diff: Diff | None = None, **args: Any
) -> Change:
    """A change that the node module carries out. One with no summary is bookkeeping."""
    return Change(role, summary, disruption, NODE_MODULE, {"name": name, "args": args}, diff)


def file_change(role: str, observed: Observation, path: str, content: str | None) -> list[Change]:
    current = observed["files"].get(path)
    if current == content:
        return []
    summary = f"{'remove' if content is None else 'write'} {path}"
    return [operation(role, summary, "file", diff=Diff(path, current or "", content or ""), path=path, content=content)]
