"""The tables of hami.yml, and what they say about one release."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from .....module_utils._errors import Refusal
from ...._core import catalogue, versions
from ...._core.catalogue.rows import SPAN, WORD, Row, Shapes
from ...._core.settings import Settings

_RESOURCE = (r"[a-z.]+/[\w.-]+", "a resource such as huawei.com/Ascend910B3")


@dataclass(frozen=True, kw_only=True)
class Version(Row):
    SHAPES: ClassVar[Shapes] = {
        "version": (r"\d+\.\d+\.\d+", "a chart's version such as 2.9.0"),
        "sha256": (r"([0-9a-f]{64})?", "64 hexadecimal digits"),
    }
    version: str
    sha256: str = ""  # of the chart's archive


@dataclass(frozen=True, kw_only=True)
class Plugin(Row):
    SHAPES: ClassVar[Shapes] = {"releases": SPAN, "tag": WORD, "drivers": SPAN}
    releases: str
    tag: str
    drivers: str = ""


@dataclass(frozen=True, kw_only=True)
class Chip(Row):
    SHAPES: ClassVar[Shapes] = {
        "name": WORD,
        "model": WORD,
        "releases": SPAN,
        "resource": _RESOURCE,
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


@dataclass(frozen=True, kw_only=True)
class Model(Row):
    SHAPES: ClassVar[Shapes] = {"name": WORD, "resource": _RESOURCE}
    name: str
    resource: str


@dataclass(frozen=True, kw_only=True)
class Location(Row):
    SHAPES: ClassVar[Shapes] = {"name": WORD, "reference": (r"\w[\w.:-]*/[\w.:/-]+", "a URL, or a registry and image")}
    name: str
    reference: str


_SCHEMA: catalogue.Schema = {
    "releases": (Version, "version"),
    "plugins": (Plugin, ""),
    "chips": (Chip, ""),
    "models": (Model, "name"),
    "locations": (Location, "name"),
}


def tables(settings: Settings) -> catalogue.Tables:
    return catalogue.tables("hami", _SCHEMA, settings.accel_catalogue)


def location(settings: Settings, name: str) -> str:
    return next(str(row.reference) for row in tables(settings)["locations"] if row.name == name)


def image(settings: Settings, name: str) -> str:
    """One of HAMi's, at the mirror if there is one."""
    registry, path = location(settings, name).split("/", 1)
    return f"{settings.device_plugins_hami_image_mirror or registry}/{path}"


@dataclass(frozen=True)
class Release:
    version: str
    plugin: Plugin
    chips: Mapping[str, Chip]
    is_untested: bool = False  # the catalogue lacks it, so it has the rows of the release before it
    sha256: str = ""

    def within(self, span: str) -> bool:
        return versions.within(self.version, span)


def release(settings: Settings) -> Release | None:
    """None in a pool that uses the vendors' plugins."""
    if (version := settings.device_plugins_hami_version) is None:
        return None
    rows = tables(settings)
    known = sorted((row.version for row in rows["releases"]), key=versions.key)
    is_exact = re.fullmatch(Version.SHAPES["version"][0], version)
    plugins = [row for row in rows["plugins"] if is_exact and versions.within(version, row.releases)]
    if not plugins or not (version in known or settings.accel_allow_untested):
        raise Refusal(
            f"device_plugins_hami_version is {version!r}",
            f"one of {', '.join(known)}",
            "Choose one of those, or add the release to accel_catalogue.hami (docs/hami.md)"
            + ", or set accel_allow_untested=true" * bool(plugins),
        )
    chips = {row.name: row for row in rows["chips"] if versions.within(version, row.releases)}
    sha256 = next((row.sha256 for row in rows["releases"] if row.version == version), "")
    return Release(version, plugins[-1], chips, is_untested=version not in known, sha256=sha256)
