"""What a bundle is to hold, before anything large is fetched."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from ....module_utils._errors import Refusal
from ..._bundle import manifest
from ..._bundle.manifest import Image, Kind
from ..._core.supplies import Chart


@dataclass(frozen=True)
class Item:
    """One file of the bundle."""

    path: str
    group: str  # the line of the listing in which it counts
    size: int
    url: str = ""  # at which it is published
    local: Path | None = None  # a copy that the builder has
    digest: str = ""  # ALGORITHM:HEX, as its publisher gives it
    headers: tuple[tuple[str, str], ...] = ()

    def __post_init__(self) -> None:
        if not manifest.is_inside(self.path):
            raise Refusal(f"{self.group} names the file {self.path!r}, which lies outside it", "", "Use another mirror")

    @classmethod
    def of(cls, local: Path, path: str, group: str, url: str = "") -> Item:
        return cls(path, group, local.stat().st_size, url, local)


@dataclass
class Contents:
    kinds: list[Kind] = field(default_factory=list)
    vendors: set[str] = field(default_factory=set)
    items: dict[str, Item] = field(default_factory=dict)  # by path
    images: dict[str, Image] = field(default_factory=dict)
    parts: dict[str, list[str]] = field(default_factory=dict)  # the blobs of each REPOSITORY@DIGEST to copy
    charts: list[Chart] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, *items: Item) -> None:
        for item in items:
            self.items.setdefault(item.path, item)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)
