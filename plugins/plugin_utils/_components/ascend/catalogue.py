"""The rows of ascend.yml, and the exact versions that they give a node."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from ....module_utils._errors import Refusal
from ..._core import catalogue
from ..._core import versions as _versions
from ..._core.catalogue.rows import Row, Shapes
from ..._core.model import Platform
from ..._core.settings import Settings
from ..._core.variables.cann import INSTALLER

FAMILIES = ("310P", "910", "910B", "910C")
_RELEASE = (r"\d+(\.(\d+|RC\d+|T\d+|alpha\d+|beta\d*))+", "a quoted release such as 8.2.RC1, with RC in capitals")
_DRIVER = (r"\d+(\.[0-9a-z]+)+", "a quoted version in lower case, such as 25.0.rc1.1")


@dataclass(frozen=True, kw_only=True)
class Release(Row):
    """The first of the drivers is the default."""

    SHAPES: ClassVar[Shapes] = {
        "version": _RELEASE,
        "drivers": _DRIVER,
        "toolbox": _RELEASE,
        "runtime": _RELEASE,
    }

    version: str
    drivers: tuple[str, ...]
    toolbox: str = ""
    runtime: str = ""


@dataclass(frozen=True, kw_only=True)
class Firmware(Row):
    SHAPES: ClassVar[Shapes] = {"driver": _DRIVER, "version": _DRIVER}

    driver: str
    version: str


@dataclass(frozen=True, kw_only=True)
class File(Row):
    SHAPES: ClassVar[Shapes] = {
        "name": INSTALLER,
        "folder": (r"\w[\w ./-]*", "a path on the download site, such as CANN/CANN 8.2.RC1"),
        "sha256": ("[0-9a-f]{64}", "64 lower-case hexadecimal digits"),
    }

    name: str
    folder: str
    sha256: str


@dataclass(frozen=True, kw_only=True)
class System(Row):
    SHAPES: ClassVar[Shapes] = {
        "os": (r"[a-z][a-z0-9-]* v?[0-9][0-9.]*", "ID and VERSION_ID of os-release in lower case, such as 'kylin v10'"),
        "chips": ("|".join(FAMILIES), f"one of {', '.join(FAMILIES)}"),
        "architectures": ("x86_64|aarch64", "x86_64 or aarch64"),
    }

    os: str
    chips: tuple[str, ...]
    architectures: tuple[str, ...]


_SCHEMA: catalogue.Schema = {
    "releases": (Release, "version"),
    "firmware": (Firmware, "driver"),
    "files": (File, "name"),
    "platforms": (System, ""),
}


def tables(settings: Settings) -> catalogue.Tables:
    return catalogue.tables("ascend", _SCHEMA, settings.accel_catalogue)


def firmware(settings: Settings, driver: str) -> str | None:
    """None where only the driver's bundle knows."""
    return next((row.version for row in tables(settings)["firmware"] if row.driver == driver), None)


def _release(settings: Settings) -> Release:
    """The row of cann_version. For a release that has none, that of the one before it."""
    version, rows = settings.cann_version or "", tables(settings)["releases"]
    earlier = [row for row in rows if _versions.key(row.version) <= _versions.key(version)]
    if earlier:
        nearest: Release = max(earlier, key=lambda row: _versions.key(row.version))
        return nearest
    return Release(version="", drivers=(), source="none")


def _untested(settings: Settings, found: str, expected: str, remedy: str) -> tuple[str, ...]:
    if not settings.accel_allow_untested:
        raise Refusal(found, expected, f"{remedy}, or set accel_allow_untested=true")
    return (f"untested: {found}",)


def release_notes(settings: Settings) -> tuple[str, ...]:
    """Refuses a release or a pair that the catalogue lacks, unless that is allowed."""
    row, driver = _release(settings), settings.cann_driver_version
    if row.version != settings.cann_version:
        like = f", and takes it to be like {row.version}" if row.version and settings.accel_allow_untested else ""
        return _untested(
            settings,
            f"The catalogue has no CANN {settings.cann_version}{like}",
            f"one of {', '.join(each.version for each in tables(settings)['releases'])}",
            "Correct cann_version, add a row to accel_catalogue.ascend.releases",
        )
    if driver and driver not in row.drivers:
        return _untested(
            settings,
            f"The catalogue does not pair CANN {row.version} with driver {driver}",
            f"{' or '.join(row.drivers)} ({row.citation})",
            "Correct cann_driver_version, add it to that release in accel_catalogue.ascend.releases",
        )
    return ()


def versions(settings: Settings) -> dict[str, str]:
    """By component, for those that are managed. The firmware goes with the driver."""
    row, cann = _release(settings), settings.cann_version or ""
    if not (driver := settings.cann_driver_version or next(iter(row.drivers), "")):
        raise Refusal(f"The catalogue names no driver for CANN {cann}", "one", "Set cann_driver_version")
    known = {"runtime": row.runtime, "toolkit": cann, "kernels": cann, "toolbox": row.toolbox}
    chosen = {name: version for name, version in known.items() if name in settings.cann_components}
    if unknown := [name for name, version in chosen.items() if not version]:
        raise Refusal(
            f"The catalogue names no {' and no '.join(unknown)} for CANN {cann}",
            "a version of each of cann_components",
            "Add them to that release in accel_catalogue.ascend.releases, or take them out of cann_components",
        )
    return {"driver": driver, **chosen}


def platform_notes(settings: Settings, platform: Platform, family: str) -> tuple[str, ...]:
    found = f"The node has Ascend {family}"
    if "+" in family:
        raise Refusal(found, "chips of one model, since they share a driver", "Leave cann_version unset")
    if platform.architecture not in ("x86_64", "aarch64"):
        raise Refusal(f"Huawei does not list {platform}", "x86_64 or aarch64", "Leave cann_version unset")
    if family not in FAMILIES:
        return _untested(settings, found, f"one of {', '.join(FAMILIES)}", "Leave cann_version unset")
    rows = [row for row in tables(settings)["platforms"] if family in row.chips]
    systems = [row.os for row in rows if platform.architecture in row.architectures]
    if f"{platform.distribution} {platform.version}".lower() in systems:
        return ()
    expected = f"one of {', '.join(systems)}" if systems else "another architecture"
    return _untested(settings, f"Huawei does not list {platform} for the {family}", expected, "Change the system")
