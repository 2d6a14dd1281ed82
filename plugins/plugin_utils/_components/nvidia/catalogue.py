"""The tables of nvidia.yml. Of the rows that match, the last counts, and the inventory's come last."""

from __future__ import annotations

import datetime
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

from ..._core import catalogue
from ..._core.catalogue.rows import FINGERPRINT, OS, SPAN, WORD, Image, Row, Shapes
from ..._core.settings import Settings
from ..._core.variables.nvidia import MIG_PROFILE

R = TypeVar("R", bound=Row)

_PCI_ID = (r"10de:[0-9a-f]{4}", "a quoted PCI id such as '10de:2330'")
_NAME = (r"([a-z0-9.+-]|\{branch\})*", "a package name, which may hold {branch}")


@dataclass(frozen=True, kw_only=True)
class Branch(Row):
    SHAPES: ClassVar[Shapes] = {
        "branch": (r"\d{3}", "a quoted branch such as '580'"),
        "version": (r"\d{3}(\.\d+){1,2}", "a quoted version"),
        "ends": (r"(\d{4}-(0[1-9]|1[0-2]))?", "a month such as 2028-06"),
    }

    branch: str
    version: str
    ends: str = ""  # the last month of support
    replaced_by: str = ""  # of a feature branch, which has no date
    ended: str = ""  # in an inventory's own words, whatever the date

    def end_of_life(self) -> str | None:
        """Says that support has ended, once it has."""
        if when := self.ended or (self.ends if self.ends < f"{today():%Y-%m}" else ""):
            return f"branch {self.branch} reached its end of life in {when}"
        if self.replaced_by:
            return f"branch {self.branch} reached its end of life when {self.replaced_by} replaced it"
        return None


@dataclass(frozen=True, kw_only=True)
class Archive(Row):
    SHAPES: ClassVar[Shapes] = {"os": OS, "version": Branch.SHAPES["version"]}

    os: tuple[str, ...]
    version: str


@dataclass(frozen=True, kw_only=True)
class Model(Row):
    SHAPES: ClassVar[Shapes] = {"name": WORD, "modules": ("open|proprietary", "open or proprietary"), "branches": SPAN}

    name: str
    modules: str = ""
    branches: str = "0.."
    imex: bool = False
    nvlink5: bool = False  # its board has switches that are not on the bus
    mig: bool = True
    unconfirmed: bool = False


@dataclass(frozen=True, kw_only=True)
class Board(Row):
    SHAPES: ClassVar[Shapes] = {"pci_ids": _PCI_ID}

    pci_ids: tuple[str, ...]
    nvlinks: int = 0
    link_width: int = 0


@dataclass(frozen=True, kw_only=True)
class Width(Row):
    SHAPES: ClassVar[Shapes] = {"pci_ids": _PCI_ID}

    pci_ids: tuple[str, ...]
    least: int  # the lanes that a healthy GPU has on bare metal


@dataclass(frozen=True, kw_only=True)
class Mig(Row):
    SHAPES: ClassVar[Shapes] = {"pci_ids": _PCI_ID, "profiles": (MIG_PROFILE, "a profile such as 1g.10gb")}

    pci_ids: tuple[str, ...]
    profiles: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class System(Row):
    SHAPES: ClassVar[Shapes] = {
        "os": OS,
        "fingerprints": FINGERPRINT,
        **dict.fromkeys(("directory", "packaging", "key"), WORD),
    }

    os: tuple[str, ...]
    directory: str
    packaging: str
    key: str
    fingerprints: tuple[str, ...]
    streams: bool = False
    unconfirmed: bool = False


@dataclass(frozen=True, kw_only=True)
class Names(Row):
    SHAPES: ClassVar[Shapes] = {
        "branches": SPAN,
        **dict.fromkeys(("packaging", "open_dkms", "proprietary_dkms"), WORD),
        **dict.fromkeys(("open", "proprietary", "fabric_manager", "companions"), _NAME),
    }

    packaging: str
    branches: str
    open: tuple[str, ...]
    proprietary: tuple[str, ...]
    open_dkms: str = "nvidia"
    proprietary_dkms: str = "nvidia"
    fabric_manager: str = "nvidia-fabricmanager"
    companions: str = ""


@dataclass(frozen=True, kw_only=True)
class Toolkit(Row):
    SHAPES: ClassVar[Shapes] = {
        "version": (r"\d+\.\d+\.\d+", "a version such as 1.20.0"),
        "fingerprints": FINGERPRINT,
    }

    version: str
    fingerprints: tuple[str, ...]


@dataclass(frozen=True)
class Catalogue:
    branches: tuple[Branch, ...]
    archives: tuple[Archive, ...]
    models: tuple[Model, ...]
    boards: tuple[Board, ...]
    widths: tuple[Width, ...]
    mig: tuple[Mig, ...]
    platforms: tuple[System, ...]
    packages: tuple[Names, ...]
    toolkits: tuple[Toolkit, ...]
    images: tuple[Image, ...]

    def branch(self, version: str) -> Branch | None:
        return last(row for row in self.branches if row.branch == version.partition(".")[0])

    def models_of(self, devices: Iterable[Mapping[str, Any]]) -> list[Model]:
        names = {device["model"] for device in devices}
        return [row for row in self.models if row.name in names]

    def image(self, name: str) -> str:
        return next(row.reference for row in self.images if row.name == name)


_SCHEMA: catalogue.Schema = {
    "branches": (Branch, "branch"),
    "archives": (Archive, ""),
    "models": (Model, "name"),
    "boards": (Board, ""),
    "widths": (Width, ""),
    "mig": (Mig, ""),
    "platforms": (System, "directory"),
    "packages": (Names, ""),
    "toolkits": (Toolkit, "version"),
    "images": (Image, "name"),
}


def load(settings: Settings) -> Catalogue:
    return Catalogue(**catalogue.tables("nvidia", _SCHEMA, settings.accel_catalogue))


def today() -> datetime.date:
    return datetime.datetime.now(datetime.timezone.utc).date()


def last(rows: Iterable[R]) -> R | None:
    return next(reversed(list(rows)), None)
