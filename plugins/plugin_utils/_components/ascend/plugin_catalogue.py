"""The tables of accel_catalogue.hami, which describe both device plugins for Ascend.

Huawei's plugin has its image there, and an inventory may name its resources, so the tables are read here, below
the add-on.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from ..._core import catalogue
from ..._core.catalogue import references
from ..._core.catalogue.rows import SPAN, WORD, Row, Shapes
from ..._core.settings import Settings
from .catalogue import RESOURCE, load


@dataclass(frozen=True, kw_only=True)
class HamiVersion(Row):
    SHAPES: ClassVar[Shapes] = {
        "version": (r"\d+\.\d+\.\d+", "a chart's version such as 2.9.0"),
        "sha256": (r"([0-9a-f]{64})?", "64 hexadecimal digits"),
    }
    version: str
    sha256: str = ""  # of the chart's archive


@dataclass(frozen=True, kw_only=True)
class HamiPlugin(Row):
    SHAPES: ClassVar[Shapes] = {"releases": SPAN, "tag": WORD, "drivers": SPAN}
    releases: str
    tag: str
    drivers: str = ""

    def checks(self, shipped: catalogue.Tables, amended: catalogue.Tables) -> references.Checks:
        return {"releases": references.covering({row.version for row in amended["releases"]}, "HAMi release")}


@dataclass(frozen=True, kw_only=True)
class HamiChip(Row):
    SHAPES: ClassVar[Shapes] = {
        "name": WORD,
        "model": WORD,
        "releases": SPAN,
        "resource": RESOURCE,
        "slices": (r"[1-9]\d*", "MiB in quotes"),
    }
    name: str
    model: str
    releases: str
    resource: str
    memory: int
    slices: tuple[str, ...] = ()
    slice_defect: str = ""  # why nobody should ask for them; they still count in the allocatable
    paired: bool = False  # the webhook hands out whole cards of two chips

    @property
    def sizes(self) -> list[int]:
        return sorted(map(int, self.slices))

    @property
    def units(self) -> int:
        """What one chip adds to the Node's allocatable."""
        return self.memory // min(self.sizes, default=self.memory)

    def checks(self, shipped: catalogue.Tables, amended: catalogue.Tables) -> references.Checks:
        return {"releases": references.covering({row.version for row in amended["releases"]}, "HAMi release")}


@dataclass(frozen=True, kw_only=True)
class ModelResource(Row):
    SHAPES: ClassVar[Shapes] = {"name": WORD, "resource": RESOURCE}
    name: str
    resource: str


@dataclass(frozen=True, kw_only=True)
class Location(Row):
    SHAPES: ClassVar[Shapes] = {"name": WORD, "reference": (r"\w[\w.:-]*/[\w.:/-]+", "a URL, or a registry and image")}
    name: str
    reference: str

    def checks(self, shipped: catalogue.Tables, amended: catalogue.Tables) -> references.Checks:
        return {"name": references.among({row.name for row in shipped["locations"]})}


_SCHEMA: catalogue.Schema = {
    "releases": (HamiVersion, "version"),
    "plugins": (HamiPlugin, ""),
    "chips": (HamiChip, ""),
    "models": (ModelResource, "name"),
    "locations": (Location, "name"),
}


def tables(settings: Settings) -> catalogue.Tables:
    """Return the tables with the inventory's rows. `models` begins with the resources of Ascend's own catalogue."""
    named = (row for row in load(settings).models if row.resource)
    models = tuple(ModelResource(name=row.name, resource=row.resource, source=row.source) for row in named)
    base = {**catalogue.tables("hami", _SCHEMA, {}), "models": models}
    return catalogue.amended("hami", _SCHEMA, base, settings.accel_catalogue)


def location(settings: Settings, name: str) -> str:
    """Return the URL or the image of this name."""
    return next(str(row.reference) for row in tables(settings)["locations"] if row.name == name)
