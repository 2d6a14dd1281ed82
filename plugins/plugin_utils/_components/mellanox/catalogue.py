"""The tables of Mellanox's catalogue.yml: what is known of a release, and where it is published for a system."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, TypeVar

from ....module_utils._errors import Refusal
from ..._core import catalogue, os_releases
from ..._core.catalogue.references import KERNELS, Checks, shaped
from ..._core.catalogue.rows import (
    FINGERPRINT,
    OS,
    SPAN,
    WORD,
    Image,
    ModelRow,
    Row,
    Shapes,
    Tables,
    WithImages,
    covers,
)
from ..._core.model import Platform
from ..._core.settings import Settings
from ..._core.variables.mofed import DOCA, INBOX
from ..._core.versions import key

_STACK: Shapes = {
    "stack": ("inbox|mlnx_ofed|doca", "inbox, mlnx_ofed or doca"),
    "releases": SPAN,
    "family": ("deb|rpm", "deb or rpm"),
}
_PATH = (
    r"([\w./-]|\{(version|directory|architecture)\})+",
    "a path that may name {version}, {directory}, {architecture}",
)
_RELEASES = {"doca": r"\d(\.\d+){0,2}", "mlnx_ofed": r"\d+(\.\d+(-\d+(\.\d+){0,3})?)?"}


@dataclass(frozen=True, kw_only=True)
class AdapterModel(ModelRow):
    SHAPES: ClassVar[Shapes] = dict.fromkeys(
        ("pci_ids", "virtual_ids"), (r"15b3:[0-9a-f]{4}", "a quoted PCI id such as '15b3:1021'")
    )


@dataclass(frozen=True, kw_only=True)
class StackRow(Row):
    """A row about one kind of stack. An empty `releases` or `family` stands for all."""

    stack: str
    releases: tuple[str, ...] = ()
    family: str = ""

    def checks(self, shipped: Tables, amended: Tables) -> Checks:
        releases = shaped(_RELEASES.get(self.stack, ".*"), f"a release of {self.stack} or its start")
        return {"releases": releases, "kernels": KERNELS}


R = TypeVar("R", bound=StackRow)


@dataclass(frozen=True, kw_only=True)
class OfedRelease(StackRow):
    SHAPES: ClassVar[Shapes] = {**_STACK, "ended": (r"\d{4}-\d\d", "a month such as 2026-10")}

    ended: str = ""  # its support, at the latest


@dataclass(frozen=True, kw_only=True)
class Download(StackRow):
    """Where a stack is published."""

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
    """The packages that make up a stack. The first of a vendor's stack names its release."""

    SHAPES: ClassVar[Shapes] = {**_STACK, "names": WORD, "dkms": WORD}

    names: tuple[str, ...]
    dkms: str = ""  # none where the modules come built


@dataclass(frozen=True, kw_only=True)
class Kernels(StackRow):
    """Whether a stack builds on some kernels."""

    SHAPES: ClassVar[Shapes] = {**_STACK, "kernels": SPAN}

    kernels: tuple[str, ...]
    builds: bool
    reason: str = "the catalogue says so"


@dataclass(frozen=True)
class MellanoxCatalogue(WithImages):
    models: tuple[AdapterModel, ...]
    releases: tuple[OfedRelease, ...]
    downloads: tuple[Download, ...]
    platforms: tuple[Directory, ...]
    packages: tuple[Packages, ...]
    kernels: tuple[Kernels, ...]


_SCHEMA: catalogue.Schema = {
    "images": (Image, "name"),
    "releases": (OfedRelease, ""),
    "downloads": (Download, ""),
    "platforms": (Directory, ""),
    "packages": (Packages, ""),
    "kernels": (Kernels, ""),
    "models": (AdapterModel, "name"),
}


def load(settings: Settings) -> MellanoxCatalogue:
    """Return the tables with the inventory's rows."""
    return MellanoxCatalogue(**catalogue.tables("mellanox", _SCHEMA, settings.accel_catalogue))


def applying(rows: Sequence[R], version: str, system: Platform) -> list[R]:
    """List the rows that apply to one release on this system, the one that counts first."""
    fitting = [row for row in rows if row.stack == kind(version) and row.family in ("", system.family)]
    return [row for row in reversed(fitting) if covers(row.releases, version)]


def kind(version: str) -> str:
    """Return the kind of stack that a value of mofed_version names: inbox, doca or mlnx_ofed."""
    if version == INBOX:
        return INBOX
    return "doca" if re.fullmatch(DOCA, version) else "mlnx_ofed"


def title(version: str) -> str:
    """Return a release as messages name it, such as DOCA 3.2.1."""
    return f"{'DOCA' if kind(version) == 'doca' else 'MLNX_OFED'} {version}"


def release(settings: Settings, version: str, system: Platform) -> OfedRelease | None:
    """Return the release's row, if the catalogue has one."""
    return next(iter(applying(load(settings).releases, version, system)), None)


def ending(row: OfedRelease | None, version: str) -> str | None:
    """Return the remark on a release whose support has ended."""
    return f"NVIDIA's support for {title(version)} had ended by {row.ended}" if row and row.ended else None


def _directories(settings: Settings, version: str, system: Platform) -> list[Directory]:
    return applying(load(settings).platforms, version, system)


def _listed(settings: Settings, version: str, system: Platform) -> Directory | None:
    """Return the row that names this system, if there is one."""
    names = {f"{system.distribution} {system.version}".lower()}
    if system.family == "rpm":
        names.add(f"rhel {system.version.partition('.')[0]}")
    return next((row for row in _directories(settings, version, system) if not names.isdisjoint(row.os)), None)


def _inferred(settings: Settings, version: str, system: Platform) -> Directory | None:
    """Return the row of the distribution's newest release whose directory follows from the version."""
    name = "rhel" if system.distribution in os_releases.ENTERPRISE else system.distribution
    rows = [row for row in _directories(settings, version, system) if "{" in row.directory]
    listed = [(key(os), row) for row in rows for os in row.os if os.partition(" ")[0] == name]
    return max(listed, key=lambda pair: pair[0])[1] if listed else None


def doubt(settings: Settings, version: str, system: Platform, *, own_download: bool = False) -> str | None:
    """Say what the catalogue lacks. With `own_download` the operator has chosen the build for this system."""
    if release(settings, version, system) is None:
        return f"the catalogue has no {title(version)}"
    if not own_download and _listed(settings, version, system) is None:
        return f"the catalogue has no {title(version)} for {system.distribution} {system.version}"
    return None


def place(settings: Settings, version: str, system: Platform) -> tuple[dict[str, str], tuple[str, ...]]:
    """Return what the vendor's paths call this release on this system, and the doubts about that."""
    listed = _listed(settings, version, system)
    row = listed or _inferred(settings, version, system)
    if row is None or system.architecture not in ("x86_64", "aarch64"):
        systems = sorted({os for row in _directories(settings, version, system) for os in row.os})
        raise Refusal(
            f"The catalogue has no download of mofed_version {version} for {system}",
            f"one of {', '.join(systems)}, on x86_64 or aarch64",
            "Use inbox, or add a row to accel_catalogue.mellanox.platforms",
        )
    directory = row.directory.format(os=system.version, major=system.version.partition(".")[0])
    architecture = row.arm if system.architecture == "aarch64" else system.architecture
    notes = (
        (f"that mofed {version} is published as {directory} is unconfirmed",) if row.unconfirmed or not listed else ()
    )
    return {"version": version, "directory": directory, "architecture": architecture}, notes


def notes(settings: Settings, version: str, system: Platform, *, is_installed: bool) -> tuple[str, ...]:
    """Return the plan's remarks on a release, and refuse a move to an untested one without consent."""
    own_download = kind(version) == "mlnx_ofed" and settings.mofed_tarball_url is not None
    found = doubt(settings, version, system, own_download=own_download)
    if found and not (settings.accel_allow_untested or is_installed):
        raise Refusal(
            f"mofed_version is yellow (untested): {found}",
            "",
            "Set accel_allow_untested=true, or add what you have tested to accel_catalogue.mellanox",
        )
    untested = f"untested: {found}" if found else None
    return tuple(filter(None, (untested, ending(release(settings, version, system), version))))
