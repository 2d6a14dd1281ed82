"""lspci. With -vv, the PCIe links of accelerators and RDMA adapters are judged, and no others.

Formats: pciutils/pciutils@0f5b941 lspci.c and ls-caps.c.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from ...module_utils._vendors.registry import BY_PCI_ID
from ...module_utils._vendors.shipped_models import MODELS
from .._core.model import Fault
from ._report import (
    NUMBER,
    UNREADABLE,
    Advisory,
    Measurement,
    ToolReport,
    known,
    lines,
    measured,
    pci_address,
    unknown_layout,
    unreadable,
)

_SLOT = r"(?:[0-9a-f]{4,8}:)?[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]"
_HEADING = re.compile(rf"({_SLOT}) ([^:]+): (.+)")
_OTHER_HEADING = re.compile(rf'{_SLOT}(?:/| ")|Slot: {_SLOT}')  # of -P, -m and -vmm
_LINK = re.compile(rf"Lnk(Cap|Sta): (?:Port #\d+, )?Speed ({NUMBER})GT/s[^,]*, Width x(\d{{1,2}})")
_ID = re.compile(r"\[[0-9a-f]{4}:([0-9a-f]{4})\]|Device ([0-9a-f]{4})\b")
# With -n, or without pci.ids
_NUMERIC_CLASS = re.compile(r"(?:Class )?\[?([0-9a-f]{4})\]?")
_NUMERIC_IDS = re.compile(r"(?:Device )?\[?([0-9a-f]{4}):([0-9a-f]{4})\b")
_UNREAD = {"<access denied>": "run lspci as root", "<chain broken>": "run it again", "<chain looped>": "run it again"}
_VENDORS = {
    "amd": ("[AMD/ATI]", ("Display controller", "Processing accelerators")),
    "nvidia": ("NVIDIA", ("3D controller", "VGA compatible controller")),
    "ascend": ("Huawei", ("Processing accelerators",)),
    "mellanox": ("Mellanox", ("Infiniband controller", "Ethernet controller")),
}
_ALL_ONES = "Unassigned class [ffff]"


def parse(text: str) -> ToolReport:
    functions: list[tuple[re.Match[str], list[str]]] = []
    for line in lines(text):
        if _OTHER_HEADING.match(line):
            return ToolReport(
                faults=(unknown_layout("a line such as '19:00.0 3D controller: NVIDIA' for each function"),)
            )
        if heading := _HEADING.fullmatch(line):
            functions.append((heading, []))
        elif functions:
            functions[-1][1].append(line)
    if not functions:
        return unreadable("no PCI function", "the output of lspci")
    measurements, findings = [], []
    devices = {}
    for heading, details in functions:
        address = pci_address(heading[1] if heading[1].count(":") == 2 else f"0000:{heading[1]}")
        vendor, device_id = _identify(heading[2], heading[3])
        if not (address and vendor):
            continue
        devices[address] = known(vendor=vendor, device_id=device_id)
        links = {found[1]: found for found in reversed([*filter(None, map(_LINK.match, details))])}
        if link := links.get("Sta"):
            figures = [("pcie_speed", float(link[2]), "GT/s"), ("pcie_width", int(link[3]), "lanes")]
            measurements += measured(address, figures)
        findings += [*_function_faults(address, [heading[0], *details]), *_link(address, vendor, links)]
    adapters = sum(device["vendor"] == "mellanox" for device in devices.values())
    counts = (
        Measurement("device_count", None, len(devices) - adapters, "count"),
        Measurement("adapter_count", None, adapters, "count"),
    )
    faults = tuple(each for each in findings if not isinstance(each, Advisory))
    warnings = tuple(each for each in findings if isinstance(each, Advisory))
    return ToolReport((*counts, *measurements), faults, warnings, devices=devices)


def _function_faults(address: str, text_lines: list[str]) -> Iterator[Fault]:
    for line in text_lines:
        if "(rev ff)" in line or _ALL_ONES in line or line.startswith("!!! Unknown header type"):
            yield Fault("pcie", "the device does not answer; power-cycle the node", address)
        elif line.startswith("DevSta:") and " FatalErr+" in line:
            yield Fault("pcie", "FatalErr is set, expected it clear; read the kernel log", address)
        elif line.startswith("Capabilities:") and (mark := next(filter(line.endswith, _UNREAD), None)):
            yield Fault(UNREADABLE, f"found {mark}, expected the state of the link; {_UNREAD[mark]}", address)


def _link(address: str, vendor: str, links: dict[str, re.Match[str]]) -> Iterator[Fault]:
    """Yield a finding for a slow or narrow link.

    It is compared with its capability too, since older releases do not say `downgraded`.
    """
    if not (status := links.get("Sta")):
        return
    best = links.get("Cap", status)
    line = status.string
    if "downgraded" not in line and all(float(status[part]) >= float(best[part]) for part in (2, 3)):
        return
    if vendor == "nvidia":  # Its GPUs slow their links at idle, and have fewer lanes in working cloud guests.
        yield Advisory("pcie", f"{line[:80]}; measure it under load", address)
    else:
        yield Fault("pcie", f"{line[:80]}, expected full speed and width; reseat it", address)


def _identify(device_class: str, description: str) -> tuple[str | None, str | None]:
    """Return the vendor of an accelerator or an adapter, and the device id if the line has it."""
    if (code := _NUMERIC_CLASS.fullmatch(device_class)) and (ids := _NUMERIC_IDS.match(description)):
        maker = BY_PCI_ID.get(ids[1])
        if maker and maker.model(ids[2], code[1], MODELS) and code[1][:2] != "06":
            return maker.name, ids[2]
        return None, ids[2]
    found = _ID.search(description)
    for vendor, (name, classes) in _VENDORS.items():
        # HiSilicon names the engines inside Kunpeng CPUs.
        if name in description and device_class.startswith((*classes, _ALL_ONES)) and "HiSilicon" not in description:
            return vendor, (found[1] or found[2]) if found else None
    return None, None
