"""The published floors, from the catalogue's burn_in.yml."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from ....module_utils._burn_in.specification import Device
from ..._core import catalogue
from ..._core.catalogue.rows import Row
from ..._core.settings import Settings
from ..._core.variables.burn_in import FIGURES


@dataclass(frozen=True, kw_only=True)
class Floor(Row):
    SHAPES: ClassVar[Mapping[str, tuple[str, str]]] = {
        "name": (r"[\w.+-]+", "one word"),
        "check": ("|".join(FIGURES), f"one of {', '.join(FIGURES)}"),
        "pci_ids": (r"[0-9a-f]{4}:[0-9a-f]{4}", "a quoted PCI id such as '1002:740f'"),
    }

    name: str
    check: str
    pci_ids: tuple[str, ...]
    value: float
    devices: int = 0  # any number
    gib: int = 8  # the message size of an all-reduce


def rows(settings: Settings) -> tuple[Floor, ...]:
    return catalogue.tables("burn_in", {"floors": (Floor, "name")}, settings.accel_catalogue)["floors"]


def find(settings: Settings, check: str, device: Device, every: Sequence[Device]) -> Floor | None:
    """The inventory's rows come last, and win."""
    matching = (
        row
        for row in reversed(rows(settings))
        if row.check == check and device["pci_id"] in row.pci_ids and row.devices in (0, len(every))
    )
    return next(matching, None) if device["whole"] else None
