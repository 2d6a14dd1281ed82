"""The tables of Ascend's catalogue.yml, and what they say of a release and a system."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

from ....module_utils._errors import Refusal
from ..._core import catalogue
from ..._core.catalogue.fields import SEE_MANUAL
from ..._core.catalogue.references import Checks
from ..._core.catalogue.rows import WORD, ModelRow, Row, Shapes, Tables
from ..._core.model import Platform
from ..._core.settings import Settings
from ..._core.variables.cann import INSTALLER
from ..._core.versions import key

RESOURCE = (r"[a-z.]+/[\w.-]+", "a resource such as huawei.com/Ascend910B3")
_PCI_ID = (r"19e5:[0-9a-f]{4}", "a quoted PCI id such as '19e5:d802'")
_RELEASE = (r"\d+(\.(\d+|RC\d+|T\d+|alpha\d+|beta\d*))+", "a quoted release such as 8.2.RC1, with RC in capitals")
_DRIVER = (r"\d+(\.[0-9a-z]+)+", "a quoted version in lower case, such as 25.0.rc1.1")


@dataclass(frozen=True, kw_only=True)
class AscendModel(ModelRow):
    """A family of chips, which share their PCI ids and their driver."""

    SHAPES: ClassVar[Shapes] = {
        **dict.fromkeys(("name", "hdk", "ops", "kernels"), WORD),
        "pci_ids": _PCI_ID,
        "virtual_ids": _PCI_ID,
        "resource": RESOURCE,
    }

    resource: str = ""  # that Huawei's device plugin advertises
    baseboard: bool = False
    ports: bool = True  # each chip has a network port of its own
    unconfirmed: bool = False  # the names of its files are not known
    # How the names of its files begin, where that does not follow from its own name.
    hdk: str = ""  # the driver and the firmware
    ops: str = ""  # the kernels, from CANN 8.5 on
    kernels: str = ""  # and before


@dataclass(frozen=True, kw_only=True)
class CannRelease(Row):
    """A CANN release and what goes with it. The first of the drivers is the default."""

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
class FirmwareRelease(Row):
    """The firmware that comes with a driver."""

    SHAPES: ClassVar[Shapes] = {"driver": _DRIVER, "version": _DRIVER}

    driver: str
    version: str


@dataclass(frozen=True, kw_only=True)
class PublishedFile(Row):
    """A published file, its folder and its checksum."""

    SHAPES: ClassVar[Shapes] = {
        "name": INSTALLER,
        "folder": (r"\w[\w ./-]*", "a path on the download site, such as CANN/CANN 8.2.RC1"),
        "sha256": ("[0-9a-f]{64}", "64 lower-case hexadecimal digits"),
    }

    name: str
    folder: str
    sha256: str


@dataclass(frozen=True, kw_only=True)
class AscendPlatform(Row):
    """A system that Huawei lists for some chips."""

    SHAPES: ClassVar[Shapes] = {
        "os": (r"[a-z][a-z0-9-]* v?[0-9][0-9.]*", "ID and VERSION_ID of os-release in lower case, such as 'kylin v10'"),
        "chips": (WORD[0], "a model's name as text, such as '910'"),
        "architectures": ("x86_64|aarch64", "x86_64 or aarch64"),
    }

    os: str
    chips: tuple[str, ...]
    architectures: tuple[str, ...]

    def checks(self, shipped: Tables, amended: Tables) -> Checks:
        known = confirmed(amended["models"])

        def check(place: str, name: str) -> None:
            if name not in known:
                raise Refusal(f"{place} is {name!r}", f"one of {', '.join(known)}", SEE_MANUAL)

        return {"chips": check}


@dataclass(frozen=True)
class AscendCatalogue:
    models: tuple[AscendModel, ...]
    releases: tuple[CannRelease, ...]
    firmware: tuple[FirmwareRelease, ...]
    files: tuple[PublishedFile, ...]
    platforms: tuple[AscendPlatform, ...]


_SCHEMA: catalogue.Schema = {
    "releases": (CannRelease, "version"),
    "firmware": (FirmwareRelease, "driver"),
    "files": (PublishedFile, "name"),
    "platforms": (AscendPlatform, ""),
    "models": (AscendModel, "name"),
}


def load(settings: Settings) -> AscendCatalogue:
    """Return the tables with the inventory's rows."""
    return AscendCatalogue(**catalogue.tables("ascend", _SCHEMA, settings.accel_catalogue))


def confirmed(models: Iterable[AscendModel]) -> dict[str, AscendModel]:
    """Return the models whose files are known, by name."""
    return {row.name: row for row in models if not row.unconfirmed}


def portless(settings: Settings) -> list[str]:
    """Name the models whose chips have no network port."""
    return [row.name for row in load(settings).models if not row.ports]


def firmware(settings: Settings, driver: str) -> str | None:
    """Return the version of a driver's firmware, or None where only the driver's bundle knows."""
    return next((row.version for row in load(settings).firmware if row.driver == driver), None)


def nearest_release(settings: Settings) -> CannRelease:
    """Return the row of cann_version. For a release that has none, that of the one before it."""
    wanted = key(settings.cann_version or "")
    earlier = [row for row in load(settings).releases if key(row.version) <= wanted]
    return max(earlier, key=lambda row: key(row.version), default=CannRelease(version="", drivers=(), source="none"))


def _untested(settings: Settings, found: str, expected: str, remedy: str) -> tuple[str, ...]:
    """Refuse what the catalogue lacks, or with consent return a note that says so."""
    if not settings.accel_allow_untested:
        raise Refusal(found, expected, f"{remedy}, or set accel_allow_untested=true")
    return (f"untested: {found}",)


def release_notes(settings: Settings) -> tuple[str, ...]:
    """Refuse a release or a pair that the catalogue lacks, or with consent return a note on it."""
    row, driver = nearest_release(settings), settings.cann_driver_version
    if row.version != settings.cann_version:
        like = f", and takes it to be like {row.version}" if row.version and settings.accel_allow_untested else ""
        return _untested(
            settings,
            f"The catalogue has no CANN {settings.cann_version}{like}",
            f"one of {', '.join(each.version for each in load(settings).releases)}",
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


def platform_notes(settings: Settings, platform: Platform, family: str) -> tuple[str, ...]:
    """Refuse chips or a system that Huawei does not list, or with consent return a note on them."""
    found = f"The node has Ascend {family}"
    if "+" in family:
        raise Refusal(found, "chips of one model, since they share a driver", "Leave cann_version unset")
    if platform.architecture not in ("x86_64", "aarch64"):
        raise Refusal(f"Huawei does not list {platform}", "x86_64 or aarch64", "Leave cann_version unset")
    if family not in (known := confirmed(load(settings).models)):
        return _untested(settings, found, f"one of {', '.join(known)}", "Leave cann_version unset")
    rows = [row for row in load(settings).platforms if family in row.chips]
    systems = [row.os for row in rows if platform.architecture in row.architectures]
    if f"{platform.distribution} {platform.version}".lower() in systems:
        return ()
    expected = f"one of {', '.join(systems)}" if systems else "another architecture"
    return _untested(settings, f"Huawei does not list {platform} for the {family}", expected, "Change the system")
