"""Finds accelerators and RDMA adapters on the PCI bus. It needs no driver."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any

from .._system.commands import read_value
from .pci_ids import UNKNOWN, VENDORS, VGA

SYSFS = Path("/sys")
ADDRESS = re.compile(r"[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]")

_BRIDGE_CLASSES = "06"
_WIDTHS = ("1", "2", "4", "8", "12", "16", "32")


def discover(sysfs: Path = SYSFS) -> dict[str, list[dict[str, Any]]]:
    """The lists `accelerators` and `rdma_adapters`, each in the order of PCI addresses."""
    found: dict[str, list[dict[str, Any]]] = {"accelerators": [], "rdma_adapters": []}
    for function in functions(sysfs):
        vendor_id = identifier(function, "vendor")
        vendor = VENDORS.get(vendor_id)
        if vendor is None:
            continue
        device_id, device_class = identifier(function, "device"), identifier(function, "class")[:4]
        model = vendor.model(device_id, device_class)
        if model is None or device_class.startswith(_BRIDGE_CLASSES):
            continue
        numa_node = read_value(function / "numa_node")
        found[vendor.fact].append(
            {
                "vendor": vendor.name,
                "model": model,
                "pci_address": function.name,
                "pci_id": f"{vendor_id}:{device_id}",
                "numa_node": int(numa_node) if numa_node.isdecimal() else None,
                "driver": driver(function),
                "virtual_function": device_id in vendor.virtual_functions or os.path.lexists(function / "physfn"),
                **link(function),
            }
        )
    found["accelerators"] = _without_consoles(found["accelerators"], sysfs)
    return found


def is_graphics_card(function: Path) -> bool:
    """Tell whether the function is a VGA device that is none of its vendor's data centre models."""
    vendor, device_class = VENDORS.get(identifier(function, "vendor")), identifier(function, "class")[:4]
    return device_class == VGA and vendor is not None and vendor.model(identifier(function, "device"), VGA) == UNKNOWN


def _without_consoles(devices: list[dict[str, Any]], sysfs: Path) -> list[dict[str, Any]]:
    """Leave out a graphics card beside another vendor's accelerators, unless its own vendor's driver has it."""
    others = [
        device
        for device in devices
        if device["driver"] == device["vendor"]
        or not is_graphics_card(sysfs / "bus/pci/devices" / device["pci_address"])
    ]
    vendors = {device["vendor"] for device in others}
    return [device for device in devices if not vendors or device["vendor"] in vendors]


def entries(directory: Path) -> list[Path]:
    """A directory's entries by name; none when it is absent, as after a device has gone."""
    try:
        return sorted(directory.iterdir())
    except OSError:
        return []


def functions(sysfs: Path) -> list[Path]:
    # Sorting by length first puts five-digit domains after four-digit ones.
    return sorted(entries(sysfs / "bus/pci/devices"), key=lambda function: len(function.name))


def identifier(function: Path, name: str) -> str:
    """The hexadecimal digits of `vendor`, `device` or `class`."""
    return read_value(function / name).lower().replace("0x", "", 1)


def driver(function: Path) -> str | None:
    try:
        return os.path.basename(os.readlink(function / "driver"))
    except OSError:
        return None


def link(function: Path) -> dict[str, float | None]:
    """Speeds in GT/s and widths in lanes; None where the kernel has no file or says `Unknown`, 0 or 255."""
    values: dict[str, float | None] = {}
    for tense in ("current", "max"):
        speed = re.match(r"(\d+(?:\.\d+)?) GT/s", read_value(function / f"{tense}_link_speed"))
        width = read_value(function / f"{tense}_link_width")
        values[f"{tense}_link_speed"] = float(speed[1]) if speed else None
        values[f"{tense}_link_width"] = int(width) if width in _WIDTHS else None
    return values


def bridges(function: Path) -> list[Path]:
    """The bridges between a function and its root complex, nearest first."""
    return [parent for parent in Path(os.path.realpath(function)).parents if ADDRESS.fullmatch(parent.name)]


def card_and_host(function: Path) -> tuple[list[Path], list[Path]]:
    """The function with the ports of its card's own switch, and the bridges above them. Both are nearest first."""
    card, above, vendor = [function], bridges(function), identifier(function, "vendor")
    while len(above) > 1:
        # The upstream port of an Instinct's switch has the id of AMD's processors, as root ports do.
        upstream = len(card) % 2 == 0 and (vendor, identifier(above[0], "vendor")) == ("1002", "1022")
        if not upstream and identifier(above[0], "vendor") != vendor:
            break
        card.append(above.pop(0))
    return card, above
