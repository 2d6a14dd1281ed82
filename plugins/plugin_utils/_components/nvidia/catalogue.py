"""The tables of NVIDIA's catalogue.yml, and what they say of a node's system, driver and GPUs, even of newer ones.

Of the rows that match, the last counts, and the inventory's come last.
"""

from __future__ import annotations

import datetime
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, TypeVar

from ....module_utils._observation import Observation
from ....module_utils._vendors.declaration import UNKNOWN
from ..._core import catalogue, versions
from ..._core.catalogue.references import Checks, among, shaped
from ..._core.catalogue.rows import FINGERPRINT, OS, SPAN, WORD, Image, ModelRow, Row, Shapes, Tables, WithImages
from ..._core.plans import platform
from ..._core.settings import Settings
from ..._core.variables.nvidia import MIG_PROFILE
from ..audit_support import Requirement

R = TypeVar("R", bound=Row)

_PCI_ID = (r"10de:[0-9a-f]{4}", "a quoted PCI id such as '10de:2330'")
_PROFILE = (MIG_PROFILE, "a profile such as 1g.10gb")
_NAME = (r"([a-z0-9.+-]|\{branch\})*", "a package name, which may hold {branch}")
_BRANCHES = shaped(r"0|\d{3}(\.\d+){0,2}", "a driver branch or version, such as 580 or 580.82.07")


@dataclass(frozen=True, kw_only=True)
class Branch(Row):
    """A driver branch, with the version that it stands for."""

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
        """Return the remark that support has ended, once it has."""
        if self.ended or (self.ends and self.ends < f"{today():%Y-%m}"):
            return f"branch {self.branch} reached its end of life in {self.ended or self.ends}"
        if self.replaced_by:
            return f"branch {self.branch} reached its end of life when {self.replaced_by} replaced it"
        return None


@dataclass(frozen=True, kw_only=True)
class DistributionDriver(Row):
    """A driver version that a distribution's own archive has."""

    SHAPES: ClassVar[Shapes] = {"os": OS, "version": Branch.SHAPES["version"]}

    os: tuple[str, ...]
    version: str


@dataclass(frozen=True, kw_only=True)
class NvidiaModel(ModelRow):
    """A GPU model, what it needs of the driver, and what a healthy one shows."""

    SHAPES: ClassVar[Shapes] = {
        "name": WORD,
        "pci_ids": _PCI_ID,
        "virtual_ids": _PCI_ID,
        "modules": ("open|proprietary", "open or proprietary"),
        "branches": SPAN,
        "mig_profiles": _PROFILE,
    }

    modules: str = ""
    branches: str = "0.."
    imex: bool = False
    nvlink5: bool = False  # its board has switches that are not on the bus
    mig: bool = True
    unconfirmed: bool = False
    # For each of its ids that has no row in `boards`, `widths` or `mig`.
    baseboard: bool = False
    nvlinks: int = 0  # which makes it a baseboard's module too
    least_width: int = 0
    mig_profiles: tuple[str, ...] = ()

    def checks(self, shipped: Tables, amended: Tables) -> Checks:
        return super().checks(shipped, amended) | {"branches": _BRANCHES}


@dataclass(frozen=True, kw_only=True)
class Board(Row):
    """GPUs that are modules of a baseboard, and the links that each has."""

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
    """The MIG profiles of a GPU."""

    SHAPES: ClassVar[Shapes] = {"pci_ids": _PCI_ID, "profiles": _PROFILE}

    pci_ids: tuple[str, ...]
    profiles: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class NvidiaPlatform(Row):
    """Systems that NVIDIA publishes for, and their directory in its repository."""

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
class PackageNames(Row):
    """The names of a driver's packages, for one kind of packaging and a span of branches."""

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

    def checks(self, shipped: Tables, amended: Tables) -> Checks:
        return {"packaging": among({row.packaging for row in amended["platforms"]}), "branches": _BRANCHES}


@dataclass(frozen=True, kw_only=True)
class ToolkitRelease(Row):
    SHAPES: ClassVar[Shapes] = {
        "version": (r"\d+\.\d+\.\d+", "a version such as 1.20.0"),
        "fingerprints": FINGERPRINT,
    }

    version: str
    fingerprints: tuple[str, ...]


@dataclass(frozen=True)
class NvidiaCatalogue(WithImages):
    branches: tuple[Branch, ...]
    archives: tuple[DistributionDriver, ...]
    models: tuple[NvidiaModel, ...]
    boards: tuple[Board, ...]
    widths: tuple[Width, ...]
    mig: tuple[Mig, ...]
    platforms: tuple[NvidiaPlatform, ...]
    packages: tuple[PackageNames, ...]
    toolkits: tuple[ToolkitRelease, ...]
    host_settings: tuple[Requirement, ...]

    def branch(self, version: str) -> Branch | None:
        """Return the row of the branch that a version belongs to."""
        return last(row for row in self.branches if row.branch == version.partition(".")[0])

    def models_of(self, devices: Iterable[Mapping[str, object]]) -> list[NvidiaModel]:
        """Return the rows of the models among these devices."""
        names = {device["model"] for device in devices}
        return [row for row in self.models if row.name in names]


_SCHEMA: catalogue.Schema = {
    "branches": (Branch, "branch"),
    "archives": (DistributionDriver, ""),
    "models": (NvidiaModel, "name"),
    "boards": (Board, ""),
    "widths": (Width, ""),
    "mig": (Mig, ""),
    "platforms": (NvidiaPlatform, "directory"),
    "packages": (PackageNames, ""),
    "toolkits": (ToolkitRelease, "version"),
    "images": (Image, "name"),
    "host_settings": (Requirement, "name"),
}


def load(settings: Settings) -> NvidiaCatalogue:
    """Return the tables with the inventory's rows. Those by PCI id begin with what the models' own rows say."""
    tables = NvidiaCatalogue(**catalogue.tables("nvidia", _SCHEMA, settings.accel_catalogue))
    boards, widths, mig = [], [], []
    for row in tables.models:
        if row.baseboard or row.nvlinks:
            boards.append(Board(pci_ids=row.pci_ids, nvlinks=row.nvlinks, source=row.source, date=row.date))
        if row.least_width:
            widths.append(Width(pci_ids=row.pci_ids, least=row.least_width, source=row.source, date=row.date))
        if row.mig_profiles:
            mig.append(Mig(pci_ids=row.pci_ids, profiles=row.mig_profiles, source=row.source, date=row.date))
    return replace(tables, boards=(*boards, *tables.boards), widths=(*widths, *tables.widths), mig=(*mig, *tables.mig))


def today() -> datetime.date:
    return datetime.datetime.now(datetime.timezone.utc).date()


def last(rows: Iterable[R]) -> R | None:
    """Return the row that counts among those that match, if any does."""
    return next(reversed(list(rows)), None)


def system_names(observed: Observation) -> set[str]:
    """Return the ways in which a row can name the node's system."""
    node = platform(observed)
    return {f"{node.distribution} {version}" for version in (node.version, node.version.partition(".")[0])}


def _listed(tables: NvidiaCatalogue, observed: Observation) -> NvidiaPlatform | None:
    return last(row for row in tables.platforms if system_names(observed).intersection(row.os))


def _predecessor(tables: NvidiaCatalogue, observed: Observation) -> tuple[str, NvidiaPlatform] | None:
    """Return the newest earlier release of the node's distribution, with its row."""
    node = platform(observed)
    earlier = {
        version: row
        for row in tables.platforms
        for distribution, version in map(str.split, row.os)
        if distribution == node.distribution and versions.key(version) < versions.key(node.version)
    }
    return max(earlier.items(), key=lambda pair: versions.key(pair[0]), default=None)


def system(tables: NvidiaCatalogue, observed: Observation) -> NvidiaPlatform | None:
    """Find the node's row. A later release gets that of its predecessor, unconfirmed and in its own directory."""
    if (row := _listed(tables, observed)) or not (found := _predecessor(tables, observed)):
        return row
    version, row = found
    number = "".join(platform(observed).version.split(".")[: version.count(".") + 1])  # 2604 on Ubuntu, and 10 on EL
    return replace(row, directory=row.directory.rstrip("0123456789") + number, unconfirmed=True)


def system_doubts(tables: NvidiaCatalogue, observed: Observation) -> Iterator[str]:
    """Say why the system is yellow, if it is newer than the catalogue."""
    if not _listed(tables, observed) and (found := _predecessor(tables, observed)):
        yield (
            f"the catalogue has no {platform(observed)}, so NVIDIA's package names and key are those of release "
            f"{found[0]}; if its repository has a new key, set nvidia_key_url and nvidia_key_fingerprints"
        )


def driver_doubts(tables: NvidiaCatalogue, observed: Observation, version: str) -> Iterator[str]:
    """Say why this driver on these GPUs is yellow."""
    if not (row := tables.branch(version)):
        yield f"the catalogue has no driver branch {version.partition('.')[0]}"
    elif ended := row.end_of_life():
        yield f"NVIDIA's {ended}"
    unknown = {device["pci_id"] for device in observed["accelerators"] if device["model"] == UNKNOWN}
    unknown |= {model.name for model in tables.models_of(observed["accelerators"]) if model.unconfirmed}
    for name in sorted(unknown):
        yield f"the catalogue does not know which drivers the GPU {name} needs"


def toolkit_doubts(tables: NvidiaCatalogue, version: str) -> Iterator[str]:
    """Say why this toolkit is yellow, if it is."""
    if all(versions.key(version)[:2] > versions.key(row.version)[:2] for row in tables.toolkits):
        yield f"NVIDIA's container toolkit {version} is newer than the catalogue"
