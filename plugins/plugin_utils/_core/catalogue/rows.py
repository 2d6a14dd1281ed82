"""The catalogue's tables. The fields of a row's class are the keys of that row in YAML."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal

from ..versions import within

Colour = Literal["green", "yellow", "red"]
Shapes = Mapping[str, tuple[str, str]]  # a pattern and its description, by field

_END = r"\d+(?:[.+-][0-9A-Za-z]+)*"
EXACT = (r"\d+(\.\d+){2,}", "a full version such as 6.4.0")
SPAN = (
    rf"(?!.*\.x\b)({_END}|{_END}\.\.({_END})?|\.\.{_END})",
    "a version such as 6.4 (all of 6.4) or a span such as 6.2..6.4, 6.2.. or ..6.4",
)
OS = (r"[a-z][a-z0-9-]* [0-9][0-9.]*", "ID and VERSION_ID of os-release, such as 'ubuntu 22.04'")
WORD = (r"[\w.+-]+", "one word")
ARGUMENT = (r"[\w.-]+(=[\w.,:;=/+-]+)?", "one kernel argument such as iommu=pt")
FINGERPRINT = (r"[0-9A-F]{40}", "40 upper-case hexadecimal digits")
_RADEON_TARGETS = ("gfx10", "gfx11", "gfx120")
_PLACE = (r"([\w./-]|\{(version|suite|directory)\})+", "a path, which may name {version}, {suite} and {directory}")


def covers(spans: tuple[str, ...], version: str) -> bool:
    """A condition without a span is always met."""
    return not spans or any(within(version, span) for span in spans)


@dataclass(frozen=True, kw_only=True)
class Row:
    SHAPES: ClassVar[Shapes] = {}

    source: str
    date: str = ""

    @property
    def citation(self) -> str:
        return f"{self.source}, checked {self.date}" if self.date else self.source


@dataclass(frozen=True, kw_only=True)
class Model(Row):
    SHAPES: ClassVar[Shapes] = {
        "name": WORD,
        "gfx": (r"gfx\d{1,2}[0-9a-f]{2}", "a target such as gfx90a"),
        "pci_ids": (r"[0-9a-f]{4}:[0-9a-f]{4}", "a quoted PCI id such as '1002:740f'"),
        "kernel_args": ARGUMENT,
        "intel_kernel_args": ARGUMENT,
        "topology": (r"card|board|mesh", "card, board or mesh"),
    }

    name: str
    gfx: str
    link_speed: float = 0  # without these two, the link is held to what the device itself announces
    link_width: int = 0
    pci_ids: tuple[str, ...] = ()
    kernel_args: tuple[str, ...] = ()
    intel_kernel_args: tuple[str, ...] = ()
    preliminary: bool = False  # little is published, so only its target is held against the GPU
    topology: str = ""  # card: alone or bridged; board: modules linked by xGMI; mesh: a board that is one hive
    dies: int = 0  # the partitions in CPX mode; without it, the GPUs are only held to one another

    @property
    def on_baseboard(self) -> bool:
        """Tell whether the GPU is a module. An Instinct whose row does not say is one, unless it is preliminary."""
        if self.topology:
            return self.topology != "card"
        return not self.preliminary and not self.gfx.startswith(_RADEON_TARGETS)

    @property
    def gfx_target_version(self) -> int:
        """The target as KFD spells it: gfx90a is major 9, minor 0 and stepping 10, so 90010."""
        return int(self.gfx[3:-2]) * 10000 + int(self.gfx[-2], 16) * 100 + int(self.gfx[-1], 16)

    def kernel_args_for(self, cpu_vendor: str, architecture: str) -> tuple[str, ...]:
        """The required arguments. The vendor states them for x86 hosts only."""
        if architecture != "x86_64":
            return ()
        return self.kernel_args + (self.intel_kernel_args if cpu_vendor == "intel" else ())


@dataclass(frozen=True, kw_only=True)
class Release(Row):
    """A user-space release and the driver that ships with it."""

    SHAPES: ClassVar[Shapes] = {"version": EXACT, "driver": EXACT, "graphics": EXACT, "repository": WORD}

    version: str
    driver: str
    driver_build: int = 0  # all that tells one driver from another in an RPM's version
    repository: str = ""
    graphics: str = ""
    unconfirmed: str = ""


@dataclass(frozen=True, kw_only=True)
class Archive(Row):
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
class Target(Row):
    """An operating system that the vendor publishes for, and what its repositories call it."""

    SHAPES: ClassVar[Shapes] = {"os": OS, "architectures": WORD, "suite": WORD, "directory": WORD}

    os: str
    architectures: tuple[str, ...]
    suite: str
    directory: str = ""


@dataclass(frozen=True, kw_only=True)
class Pairing(Row):
    """The user-space releases that a driver serves. Both are spans."""

    SHAPES: ClassVar[Shapes] = {"driver": SPAN, "releases": SPAN}

    driver: str
    releases: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Rule(Row):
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


@dataclass(frozen=True, kw_only=True)
class Image(Row):
    SHAPES: ClassVar[Shapes] = {"name": WORD, "reference": (r"\S+:[\w.-]+", "an image with a tag or a digest")}

    name: str
    reference: str


@dataclass(frozen=True)
class Vendor:
    """One vendor's tables. Releases are oldest first; `overrides` holds the inventory's support rows."""

    models: tuple[Model, ...] = ()
    releases: tuple[Release, ...] = ()
    repositories: tuple[Archive, ...] = ()
    platforms: tuple[Target, ...] = ()
    pairings: tuple[Pairing, ...] = ()
    support: tuple[Rule, ...] = ()
    overrides: tuple[Rule, ...] = ()
    images: tuple[Image, ...] = ()

    def release(self, version: str) -> Release | None:
        return next((row for row in self.releases if row.version == version), None)

    def repository(self, name: str) -> Archive:
        return next(row for row in self.repositories if row.name == name)

    def target(self, os: str) -> Target | None:
        return next((row for row in self.platforms if row.os == os), None)


@dataclass(frozen=True)
class Catalogue:
    vendors: Mapping[str, Vendor]

    @property
    def images(self) -> dict[str, str]:
        return {row.name: row.reference for vendor in self.vendors.values() for row in vendor.images}

    def model(self, vendor: str, name: str, pci_id: str) -> Model | None:
        """The row that claims this PCI id, or else the row of this name."""
        models = self.vendors[vendor].models if vendor in self.vendors else ()
        claimed = [row for row in models if pci_id.lower() in row.pci_ids]
        return claimed[-1] if claimed else next((row for row in models if row.name == name), None)
