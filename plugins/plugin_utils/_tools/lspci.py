"""lspci, with names. With -vv, the PCIe links of accelerators and RDMA adapters are judged, and no others."""

from __future__ import annotations

import re

from .._model import Fault
from ._report import NUMBER, Measurement, Report, known, lines, measured, pci_address, unreadable

_HEADING = re.compile(r"((?:[0-9a-f]{4,8}:)?[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]) ([^:]+): (.+)")
_LINK = re.compile(rf"LnkSta: Speed ({NUMBER})GT/s[^,]*, Width x(\d{{1,2}})")
_ID = re.compile(r"\[[0-9a-f]{4}:([0-9a-f]{4})\]|Device ([0-9a-f]{4})\b")
_VENDORS = {
    "amd": ("[AMD/ATI]", ("Display controller", "Processing accelerators")),
    "nvidia": ("NVIDIA", ("3D controller", "VGA compatible controller")),
    "ascend": ("Huawei", ("Processing accelerators",)),
    "mellanox": ("Mellanox", ("Infiniband controller", "Ethernet controller")),
}


def parse(text: str) -> Report:
    measurements, faults, warnings, devices = [], [], [], {}
    address = vendor = None
    for line in lines(text):
        if heading := _HEADING.fullmatch(line):
            address = pci_address(heading[1] if heading[1].count(":") == 2 else f"0000:{heading[1]}")
            vendor = _vendor(heading[2], heading[3])
            if address and vendor:
                found = _ID.search(heading[3])
                devices[address] = known(vendor=vendor, device_id=(found[1] or found[2]) if found else None)
                if "(rev ff)" in line:
                    faults.append(Fault("pcie", "the device does not answer; power-cycle the node", address))
        elif vendor and (link := _LINK.match(line)):
            measurements += measured(
                address, [("pcie_speed", float(link[1]), "GT/s"), ("pcie_width", int(link[2]), "lanes")]
            )
            # NVIDIA's GPUs slow their links at idle, and have fewer lanes in working cloud guests.
            if "downgraded" in line and vendor == "nvidia":
                warnings.append(Fault("pcie", f"{line[:80]}; measure it under load", address))
            elif "downgraded" in line:
                faults.append(Fault("pcie", f"{line[:80]}, expected full speed and width; reseat it", address))
        elif vendor and line.startswith("DevSta:") and " FatalErr+" in line:
            faults.append(Fault("pcie", "FatalErr is set, expected it clear; read the kernel log", address))
    if address is None:
        return unreadable("no PCI function", "the output of lspci, with names")
    adapters = sum(device["vendor"] == "mellanox" for device in devices.values())
    counts = (
        Measurement("device_count", None, len(devices) - adapters, "count"),
        Measurement("adapter_count", None, adapters, "count"),
    )
    return Report((*counts, *measurements), tuple(faults), tuple(warnings), devices=devices)


def _vendor(device_class: str, description: str) -> str | None:
    for vendor, (name, classes) in _VENDORS.items():
        # HiSilicon names the engines inside Kunpeng CPUs.
        if name in description and device_class.startswith(classes) and "HiSilicon" not in description:
            return vendor
    return None
