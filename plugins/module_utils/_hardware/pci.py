"""Find accelerators and RDMA adapters on the PCI bus. It needs no driver."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Mapping, TypedDict

from .._system.commands import read_value
from .._vendors import registry
from .._vendors.declaration import NO_MODELS, UNKNOWN, VGA, Models

SYSFS = Path("/sys")
ADDRESS = re.compile(r"[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]")

_BRIDGE_CLASSES = "06"
_WIDTHS = ("1", "2", "4", "8", "12", "16", "32")


class Link(TypedDict):
    """Speeds in GT/s and widths in lanes; None where the kernel has no file or says `Unknown`, 0 or 255."""

    current_link_speed: float | None
    current_link_width: int | None
    max_link_speed: float | None
    max_link_width: int | None


class PciDevice(Link):
    """An accelerator or an adapter, as the module accelerator_facts documents it."""

    vendor: str
    model: str
    pci_address: str
    pci_id: str
    numa_node: int | None
    driver: str | None
    virtual_function: bool


class Hardware(TypedDict):
    accelerators: list[PciDevice]
    rdma_adapters: list[PciDevice]


def discover(models: Mapping[str, Models], sysfs: Path = SYSFS) -> Hardware:
    """Find the accelerators and the adapters, each in the order of PCI addresses. `models` is keyed by vendor."""
    found = Hardware(accelerators=[], rdma_adapters=[])
    for function in functions(sysfs):
        vendor = registry.BY_PCI_ID.get(identifier(function, "vendor"))
        if vendor is None:
            continue
        device_id, device_class = identifier(function, "device"), identifier(function, "class")[:4]
        model = vendor.model(device_id, device_class, models)
        if model is None or device_class.startswith(_BRIDGE_CLASSES):
            continue
        pci_id = f"{vendor.pci_id}:{device_id}"
        virtual_ids = models.get(vendor.name, NO_MODELS)["virtual"]
        numa_node = read_value(function / "numa_node")
        found[vendor.fact].append(
            {
                "vendor": vendor.name,
                "model": model,
                "pci_address": function.name,
                "pci_id": pci_id,
                "numa_node": int(numa_node) if numa_node.isdecimal() else None,
                "driver": driver(function),
                "virtual_function": pci_id in virtual_ids or os.path.lexists(function / "physfn"),
                **link(function),
            }
        )
    found["accelerators"] = _without_consoles(found["accelerators"], sysfs)
    return found


def is_graphics_card(device: PciDevice, sysfs: Path) -> bool:
    """Tell whether the accelerator is a VGA device that is none of the catalogue's models."""
    return device["model"] == UNKNOWN and identifier(function_at(device["pci_address"], sysfs), "class")[:4] == VGA


def _without_consoles(devices: list[PciDevice], sysfs: Path) -> list[PciDevice]:
    """Leave out a graphics card beside another vendor's accelerators, unless its own vendor's driver has it."""
    vendors = {
        device["vendor"]
        for device in devices
        if device["driver"] == device["vendor"] or not is_graphics_card(device, sysfs)
    }
    return [device for device in devices if not vendors or device["vendor"] in vendors]


def function_at(address: str, sysfs: Path | None = None) -> Path:
    """Return the directory of the function that has this address."""
    return (sysfs or SYSFS) / "bus/pci/devices" / address


def entries(directory: Path) -> list[Path]:
    """List a directory's entries by name; none when it is absent, as after a device has gone."""
    try:
        return sorted(directory.iterdir())
    except OSError:
        return []


def numbered(directory: Path) -> list[Path]:
    """List those of a directory's entries whose names are numbers, in their order."""
    return sorted((path for path in entries(directory) if path.name.isdecimal()), key=lambda path: int(path.name))


def functions(sysfs: Path) -> list[Path]:
    """List every function in the order of addresses. Sorting by length puts five-digit domains last."""
    return sorted(entries(sysfs / "bus/pci/devices"), key=lambda function: len(function.name))


def identifier(function: Path, name: str) -> str:
    """Return the hexadecimal digits of `vendor`, `device` or `class`."""
    return read_value(function / name).lower().replace("0x", "", 1)


def driver(function: Path) -> str | None:
    """Return the name of the driver that is bound to the function, if one is."""
    try:
        return os.path.basename(os.readlink(function / "driver"))
    except OSError:
        return None


def _speed(path: Path) -> float | None:
    speed = re.match(r"(\d+(?:\.\d+)?) GT/s", read_value(path))
    return float(speed[1]) if speed else None


def _width(path: Path) -> int | None:
    width = read_value(path)
    return int(width) if width in _WIDTHS else None


def link(function: Path) -> Link:
    return Link(
        current_link_speed=_speed(function / "current_link_speed"),
        current_link_width=_width(function / "current_link_width"),
        max_link_speed=_speed(function / "max_link_speed"),
        max_link_width=_width(function / "max_link_width"),
    )


def bridges(function: Path) -> list[Path]:
    """List the bridges between a function and its root complex, nearest first."""
    return [parent for parent in Path(os.path.realpath(function)).parents if ADDRESS.fullmatch(parent.name)]


def card_and_host(function: Path) -> tuple[list[Path], list[Path]]:
    """Return the function with the ports of its card's own switch, and the bridges above them, both nearest first."""
    card, above = [function], bridges(function)
    own = identifier(function, "vendor")
    upstream_ids = registry.BY_PCI_ID[own].switch_pci_ids if own in registry.BY_PCI_ID else ()
    while len(above) > 1:
        found = identifier(above[0], "vendor")
        is_upstream = len(card) % 2 == 0  # a switch's ports come in pairs
        if found != own and not (is_upstream and found in upstream_ids):
            break
        card.append(above.pop(0))
    return card, above
