"""The tables of mellanox.yml."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

from ..._core import catalogue
from ..._core.catalogue.rows import FINGERPRINT, OS, SPAN, WORD, Image, Row, Shapes, covers
from ..._core.settings import Settings

_STACK: Shapes = {
    "stack": ("inbox|mlnx_ofed|doca", "inbox, mlnx_ofed or doca"),
    "releases": SPAN,
    "family": ("deb|rpm", "deb or rpm"),
}
_PATH = (
    r"([\w./-]|\{(version|directory|architecture)\})+",
    "a path that may name {version}, {directory}, {architecture}",
)


@dataclass(frozen=True, kw_only=True)
class StackRow(Row):
    stack: str
    releases: tuple[str, ...] = ()
    family: str = ""


@dataclass(frozen=True, kw_only=True)
class Release(StackRow):
    SHAPES: ClassVar[Shapes] = {**_STACK, "ended": (r"\d{4}-\d\d", "a month such as 2026-10")}

    ended: str = ""  # its support, at the latest


@dataclass(frozen=True, kw_only=True)
class Download(StackRow):
    SHAPES: ClassVar[Shapes] = {
        **_STACK,
        "url": (r"https?://[\w.:/-]+", "a URL"),
        "path": _PATH,
        "key": _PATH,
        "fingerprints": FINGERPRINT,
    }

    url: str
    path: str
    key: str = ""  # in the repository
    fingerprints: tuple[str, ...] = ()  # of the key at `url`, where it is known


@dataclass(frozen=True, kw_only=True)
class Directory(StackRow):
    """What the vendor calls an operating system. `rhel` and a major version stands for its rebuilds too."""

    SHAPES: ClassVar[Shapes] = {
        **_STACK,
        "os": OS,
        "directory": (r"([\w.-]|\{(os|major)\})+", "a name that may hold {os} or {major}"),
        "arm": WORD,
    }

    os: tuple[str, ...]
    directory: str
    arm: str = "aarch64"
    unconfirmed: bool = False


@dataclass(frozen=True, kw_only=True)
class Packages(StackRow):
    SHAPES: ClassVar[Shapes] = {**_STACK, "names": WORD, "dkms": WORD}

    names: tuple[str, ...]
    dkms: str = ""  # none where the modules come built


@dataclass(frozen=True, kw_only=True)
class Kernels(StackRow):
    SHAPES: ClassVar[Shapes] = {**_STACK, "kernels": SPAN}

    kernels: tuple[str, ...]
    builds: bool
    reason: str = "the catalogue says so"


_SCHEMA: catalogue.Schema = {
    "images": (Image, "name"),
    "releases": (Release, ""),
    "downloads": (Download, ""),
    "platforms": (Directory, ""),
    "packages": (Packages, ""),
    "kernels": (Kernels, ""),
}


def tables(settings: Settings) -> catalogue.Tables:
    return catalogue.tables("mellanox", _SCHEMA, settings.accel_catalogue)


def rows(settings: Settings, table: str, stack: str, version: str, family: str) -> list[Any]:
    """The rows for one release, the one that counts first."""
    fitting = [row for row in tables(settings)[table] if row.stack == stack and row.family in ("", family)]
    return [row for row in reversed(fitting) if covers(row.releases, version)]


def plugin_image(settings: Settings) -> str:
    return str(next(row.reference for row in tables(settings)["images"] if row.name == "rdma_device_plugin"))
