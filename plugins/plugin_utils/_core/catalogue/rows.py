"""What the rows of all catalogues share. The fields of a row's class are the keys of that row in YAML."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from ....module_utils._vendors.declaration import UNKNOWN
from ..versions import within
from .references import Checks, among

Colour = Literal["green", "yellow", "red"]
Shapes = Mapping[str, tuple[str, str]]  # a pattern and its description, by field
Tables = Mapping[str, tuple[Any, ...]]  # the rows of each table, whose class the schema names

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


def covers(spans: tuple[str, ...], version: str) -> bool:
    """Tell whether any of the spans covers the version. A condition without a span is always met."""
    return not spans or any(within(version, span) for span in spans)


@dataclass(frozen=True, kw_only=True)
class Row:
    """A fact and its source. `SHAPES` says what the text of a field has to look like."""

    SHAPES: ClassVar[Shapes] = {}
    HEXADECIMAL: ClassVar[tuple[str, ...]] = ("pci_ids", "virtual_ids")  # may be typed in capitals, or with 0x

    source: str
    date: str = ""

    @property
    def citation(self) -> str:
        return f"{self.source}, checked {self.date}" if self.date else self.source

    def checks(self, shipped: Tables, amended: Tables) -> Checks:
        """Return, by field, what a row from the inventory is held to, so that one that can never match is refused."""
        return {}


@dataclass(frozen=True, kw_only=True)
class ModelRow(Row):
    """A model of accelerator or adapter. A node learns from these rows alone which model a PCI id is."""

    name: str
    pci_ids: tuple[str, ...] = ()
    virtual_ids: tuple[str, ...] = ()  # the PCI ids of its SR-IOV virtual functions

    def checks(self, shipped: Tables, amended: Tables) -> Checks:
        if self.pci_ids or self.virtual_ids:
            return {}
        return {"name": among({UNKNOWN, *(row.name for row in shipped["models"])})}


@dataclass(frozen=True, kw_only=True)
class Image(Row):
    SHAPES: ClassVar[Shapes] = {"name": WORD, "reference": (r"\S+:[\w.-]+", "an image with a tag or a digest")}

    name: str
    reference: str

    def checks(self, shipped: Tables, amended: Tables) -> Checks:
        return {"name": among({row.name for row in shipped["images"]})}


@dataclass(frozen=True)
class WithImages:
    """A catalogue that has a table of container images."""

    images: tuple[Image, ...]

    def image(self, name: str) -> str:
        """Return the reference of the image that has this name."""
        return next(row.reference for row in self.images if row.name == name)
