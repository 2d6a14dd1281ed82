"""The tables of AMD's catalogue.yml, with rows made up for a release or a system that is newer than they are.

No green rule covers a made-up row, so its stack is yellow. Whether its repositories exist shows before the drain.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from typing import ClassVar

from ....module_utils._errors import Refusal
from ..._core import catalogue, versions
from ..._core.catalogue import Tables
from ..._core.catalogue.references import KERNELS, Checks, covering, predecessor
from ..._core.catalogue.rows import (
    ARGUMENT,
    EXACT,
    FINGERPRINT,
    OS,
    SPAN,
    WORD,
    Colour,
    Image,
    ModelRow,
    Row,
    Shapes,
    WithImages,
)
from ..._core.model import Platform
from ..._core.settings import Settings
from ..audit_support import Requirement

_RADEON_TARGETS = ("gfx10", "gfx11", "gfx120")
_PCI_ID = (r"[0-9a-f]{4}:[0-9a-f]{4}", "a quoted PCI id such as '1002:740f'")
_PLACE = (r"([\w./-]|\{(version|suite|directory)\})+", "a path, which may name {version}, {suite} and {directory}")


@dataclass(frozen=True, kw_only=True)
class AmdModel(ModelRow):
    """A GPU model, and what a healthy one shows."""

    SHAPES: ClassVar[Shapes] = {
        "name": WORD,
        "gfx": (r"gfx\d{1,2}[0-9a-f]{2}", "a target such as gfx90a"),
        "pci_ids": _PCI_ID,
        "virtual_ids": _PCI_ID,
        "kernel_args": ARGUMENT,
        "intel_kernel_args": ARGUMENT,
        "topology": (r"card|board|mesh", "card, board or mesh"),
        "partitions": (r"[SDTQC]PX/NPS[1248]", "a compute and a memory mode, such as DPX/NPS2"),
    }
    HEXADECIMAL: ClassVar[tuple[str, ...]] = (*Row.HEXADECIMAL, "gfx")

    gfx: str
    link_speed: float = 0  # without these two, the link is held to what the device itself announces
    link_width: int = 0
    kernel_args: tuple[str, ...] = ()
    intel_kernel_args: tuple[str, ...] = ()
    preliminary: bool = False  # little is published, so only its target is held against the GPU
    topology: str = ""  # card: alone or bridged; board: modules linked by xGMI; mesh: a board that is one hive
    dies: int = 0  # the partitions in CPX mode; without it, the GPUs are only held to one another
    partitions: tuple[str, ...] = ()  # the pairs of modes that go together, where its driver lists both

    def checks(self, shipped: Tables, amended: Tables) -> Checks:
        """Accept a row without an id too, since a support row may name it."""
        return {}

    @property
    def on_baseboard(self) -> bool:
        """Tell whether the GPU is a module. An Instinct whose row does not say is one, unless it is preliminary."""
        if self.topology:
            return self.topology != "card"
        return not self.preliminary and not self.gfx.startswith(_RADEON_TARGETS)

    @property
    def may_have_partitions(self) -> bool:
        """Tell whether it is an Instinct from the MI300 on."""
        return not self.gfx.startswith(("gfx90", *_RADEON_TARGETS))

    @property
    def gfx_target_version(self) -> int:
        """Return the target as KFD spells it: gfx90a is major 9, minor 0 and stepping 10, so 90010."""
        return int(self.gfx[3:-2]) * 10000 + int(self.gfx[-2], 16) * 100 + int(self.gfx[-1], 16)

    def kernel_args_for(self, cpu_vendor: str, architecture: str) -> tuple[str, ...]:
        """Return the required kernel arguments. AMD states them for x86 hosts only."""
        if architecture != "x86_64":
            return ()
        return self.kernel_args + (self.intel_kernel_args if cpu_vendor == "intel" else ())


@dataclass(frozen=True, kw_only=True)
class RvsProblems(Row):
    """The problems that RVS solves on some GPUs in burn-in, which are those that their floors were published for."""

    SHAPES: ClassVar[Shapes] = {
        "pci_ids": _PCI_ID,
        "load": ("dgemm|dgemm-nt|bf16", "dgemm, dgemm-nt or bf16"),
        "gemm": ("sgemm|sgemm-nt", "sgemm or sgemm-nt"),
    }

    pci_ids: tuple[str, ...]
    load: str = "dgemm"
    gemm: str = "sgemm"


@dataclass(frozen=True, kw_only=True)
class RocmRelease(Row):
    """A user-space release and the driver that ships with it."""

    SHAPES: ClassVar[Shapes] = {"version": EXACT, "driver": EXACT, "graphics": EXACT, "repository": WORD}

    version: str
    driver: str
    driver_build: int = 0  # all that tells one driver from another in an RPM's version
    repository: str = ""
    graphics: str = ""
    unconfirmed: str = ""


@dataclass(frozen=True, kw_only=True)
class AmdRepository(Row):
    """Where packages are published. `path` and `suite` may name {version}, {suite} and {directory}."""

    SHAPES: ClassVar[Shapes] = {
        "name": WORD,
        "host": (r"https?://[^\s/]+", "a scheme and host such as https://repo.example.org"),
        "path": _PLACE,
        "suite": _PLACE,
        "key": (r"[\w./-]+", "the key's path on the host"),
        "fingerprints": FINGERPRINT,
        "packaging": (r"classic|core-sdk", "classic or core-sdk"),
    }

    name: str
    host: str
    path: str
    suite: str
    key: str
    fingerprints: tuple[str, ...] = ()
    packaging: str = "classic"


@dataclass(frozen=True, kw_only=True)
class AmdPlatform(Row):
    """An operating system that the vendor publishes for, and what its repositories call it."""

    SHAPES: ClassVar[Shapes] = {"os": OS, "architectures": WORD, "suite": WORD, "directory": WORD}

    os: str
    architectures: tuple[str, ...]
    suite: str
    directory: str = ""


class _VersionedRow(Row):
    """A row whose conditions are spans of releases, drivers or kernels."""

    def checks(self, shipped: Tables, amended: Tables) -> Checks:
        releases = covering({row.version for row in amended["releases"]}, "ROCm release")
        drivers = covering({row.driver for row in amended["releases"]}, "driver release")
        return {"releases": releases, "drivers": drivers, "driver": drivers, "kernels": KERNELS}


@dataclass(frozen=True, kw_only=True)
class Pairing(_VersionedRow):
    """The user-space releases that a driver serves. Both are spans."""

    SHAPES: ClassVar[Shapes] = {"driver": SPAN, "releases": SPAN}

    driver: str
    releases: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Rule(_VersionedRow):
    """The colour of every stack that meets all conditions. An empty condition is always met."""

    SHAPES: ClassVar[Shapes] = {
        "colour": (r"green|yellow|red", "green, yellow or red"),
        "releases": SPAN,
        "drivers": SPAN,
        "kernels": SPAN,
        "os": OS,
        "models": WORD,
    }

    colour: Colour
    releases: tuple[str, ...] = ()
    drivers: tuple[str, ...] = ()
    os: tuple[str, ...] = ()
    kernels: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    reason: str = ""


@dataclass(frozen=True)
class AmdCatalogue(WithImages):
    """AMD's tables. Releases are oldest first; `overrides` holds the inventory's support rows."""

    models: tuple[AmdModel, ...]
    rvs: tuple[RvsProblems, ...]
    releases: tuple[RocmRelease, ...]
    repositories: tuple[AmdRepository, ...]
    platforms: tuple[AmdPlatform, ...]
    pairings: tuple[Pairing, ...]
    support: tuple[Rule, ...]
    host_settings: tuple[Requirement, ...]
    overrides: tuple[Rule, ...] = ()

    def model(self, name: str) -> AmdModel | None:
        return next((row for row in self.models if row.name == name), None)

    def rvs_problems(self, pci_id: str) -> RvsProblems:
        """Return the last row that has this id, or else the problems that any GPU can solve."""
        listed = (row for row in reversed(self.rvs) if pci_id in row.pci_ids)
        return next(listed, RvsProblems(pci_ids=(pci_id,), source="none"))

    def release(self, version: str) -> RocmRelease | None:
        return next((row for row in self.releases if row.version == version), None)

    def repository(self, name: str) -> AmdRepository | None:
        return next((row for row in self.repositories if row.name == name), None)

    def platform(self, os: str) -> AmdPlatform | None:
        return next((row for row in self.platforms if row.os == os), None)


_SCHEMA: catalogue.Schema = {
    "models": (AmdModel, "name"),
    "releases": (RocmRelease, "version"),
    "repositories": (AmdRepository, "name"),
    "platforms": (AmdPlatform, "os"),
    "pairings": (Pairing, "driver"),
    "support": (Rule, ""),
    "images": (Image, "name"),
    "rvs": (RvsProblems, ""),
    "host_settings": (Requirement, "name"),
}


@cache
def shipped() -> AmdCatalogue:
    """Return the tables without the inventory's rows."""
    return _completed(catalogue.tables("amd", _SCHEMA, {}), "amd.yml")


def load(settings: Settings) -> AmdCatalogue:
    """Return the tables with the inventory's rows. Its support rows are kept apart, since they outrank the others."""
    base = vars(shipped()) | {"support": ()}
    tables = catalogue.amended("amd", _SCHEMA, base, settings.accel_catalogue)
    if tables is base:
        return shipped()
    return _completed({**tables, "support": shipped().support, "overrides": tables["support"]}, "accel_catalogue.amd")


def _in_order(releases: Iterable[RocmRelease]) -> tuple[RocmRelease, ...]:
    """Sort the releases, oldest first. One that names no repository is published where its predecessor is."""
    ordered = sorted(releases, key=lambda row: versions.key(row.version))
    repository = next((row.repository for row in ordered if row.repository), "")
    result = []
    for row in ordered:
        repository = row.repository or repository
        result.append(replace(row, repository=repository))
    return tuple(result)


def _completed(rows: Tables, where: str) -> AmdCatalogue:
    """Order the releases, and refuse a name that no row has. A slip must not make a red row one that never matches."""
    tables = AmdCatalogue(**{**rows, "releases": _in_order(rows["releases"])})
    rules = tables.support + tables.overrides
    names = (
        ("models", {row.name for row in tables.models}, [name for rule in rules for name in rule.models]),
        ("platforms", {row.os for row in tables.platforms}, [name for rule in rules for name in rule.os]),
        ("repositories", {row.name for row in tables.repositories}, [row.repository for row in tables.releases]),
    )
    for table, known, used in names:
        for name in used:
            if name not in known:
                raise Refusal(
                    f"{where} refers to {name!r}, which is not among its {table}",
                    f"one of {', '.join(sorted(known))}",
                    f"Correct the name, or add a row to {where}.{table}",
                )
    return tables


def with_release(tables: AmdCatalogue, version: str) -> AmdCatalogue:
    """Return the tables with a row for this release, if it is a newer one."""
    last = tables.release(predecessor(version, (row.version for row in tables.releases)) or "")
    if last is None:
        return tables
    row = RocmRelease(
        version=version,
        driver=version if last.driver == last.version else last.driver,
        repository=last.repository,
        unconfirmed=f"it is newer than the catalogue, and is taken to be like {last.version}; "
        "rocm_driver_version chooses its driver",
        source="the catalogue's releases",
    )
    return replace(tables, releases=tuple(sorted((*tables.releases, row), key=lambda each: versions.key(each.version))))


def with_system(tables: AmdCatalogue, platform: Platform) -> AmdCatalogue:
    """Return the tables with a row for this system, if it is a newer release of a known distribution."""
    name, version = platform.distribution.lower(), platform.version
    known = (row.os.split()[1] for row in tables.platforms if row.os.split()[0] == name)
    last = tables.platform(f"{name} {predecessor(version, known)}")
    if last is None:
        return tables
    if platform.family == "rpm":
        suite, directory = version, version.partition(".")[0]
    else:
        suite = platform.codename if name == "ubuntu" else last.suite  # AMD serves Debian from one of Ubuntu's suites
        directory = name + version.replace(".", "")
    row = replace(last, os=f"{name} {version}", suite=suite, directory=directory)
    return replace(tables, platforms=(*tables.platforms, row)) if suite else tables
