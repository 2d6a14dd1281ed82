"""nvidia-smi: tells its forms apart, and reads `-L`, `nvlink --status` and `topo -m`."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from .._core.model import Fault
from .._core.text import counted
from . import nvidia_smi_query
from ._report import (
    NUMBER,
    ToolReport,
    device_count,
    gap,
    known,
    lines,
    link_table,
    measured,
    number,
    unreadable,
)

# By check. The wording is that of the strings in nvidia-smi 550.163.01. It exits 0 after some of MIG's.
_ERRORS = {
    "mig": r"^(?:Unable to \w+ MIG Mode|Warning: MIG mode is in pending|No MIG-enabled devices found"
    r"|(?:Unable|Failed) to create [\w ]*instance)",
    "inforom": r"^WARNING: infoROM is corrupted",
    "driver": r"NVIDIA-SMI has failed|NVIDIA-SMI couldn't|Failed to initialize NVML|No devices (?:were )?found"
    r"|Unable to determine the device handle|^(?:Unable to |Failed to |ERROR: |Mismatch in versions"
    r"|Internal (?:NVML |nvidia-smi )?error)|^Field .* is not a valid field",
}
_ERROR = re.compile("|".join(f"(?P<{check}>{pattern})" for check, pattern in _ERRORS.items()))
_GPU = re.compile(r"GPU (\d+): (.+) \(UUID: GPU-[\w-]+\)")
_MIG = re.compile(r"MIG (\S+) Device \d+: \(UUID: MIG-[\w/-]+\)")
_LINK = re.compile(rf"Link (\d+): (?:({NUMBER}) GB/s|(<?sleep\w*>?)|<?inactive>?)", re.IGNORECASE)
_NO_LINKS = re.compile(r"Nvlink queries are not supported|Device does not have or support Nvlink|No NVLink devices")


def complaints(text_lines: Iterable[str]) -> list[Fault]:
    """Return the error messages among the lines of any subcommand."""
    found = ((_ERROR.search(line), line) for line in dict.fromkeys(text_lines))
    return [Fault(str(error.lastgroup), line) for error, line in found if error]


def parse(text: str) -> ToolReport:
    text_lines = lines(text)
    errors = complaints(text_lines)
    report = _by_form(text, [line for line in text_lines if not _ERROR.search(line)])
    if errors and not report.devices:
        return ToolReport(faults=tuple(errors))
    return replace(report, faults=(*errors, *report.faults))


def _by_form(text: str, text_lines: list[str]) -> ToolReport:
    first = "".join(text_lines[:1])
    if "<nvidia_smi_log>" in text:
        return nvidia_smi_query.parse_xml(text)
    if "NVSMI LOG" in text:
        return nvidia_smi_query.parse_text(text)
    if _GPU.fullmatch(first):
        return _listing(text_lines)
    if first.startswith("GPU0 "):
        return _topology(text_lines)
    if nvidia_smi_query.is_csv_header(first):
        return nvidia_smi_query.parse_csv("\n".join(line for line in text.split("\n") if not _ERROR.search(line)))
    return unreadable(
        "no known form of nvidia-smi's output",
        "-q, -q -x, --query-gpu as CSV with its header, -L, nvlink -s or topo -m",
    )


def _listing(text_lines: list[str]) -> ToolReport:
    """Read `-L`, or `nvlink --status`, which is `-L` with links under each GPU."""
    devices: dict[str, dict[str, Any]] = {}
    rates: dict[str, list[float | None]] = {}  # of the links that are up; one that saves power shows none
    faults = []
    device = ""
    for line in text_lines:
        if found := _GPU.fullmatch(line):
            device = found[1]
            devices[device] = {"model": found[2]}
            rates[device] = []
        elif found := _MIG.fullmatch(line):
            devices[device].setdefault("mig_devices", []).append(found[1])
        elif (found := _LINK.fullmatch(line)) and (found[2] or found[3]):
            rates.setdefault(device, []).append(number(found[2]))
        elif found or "all links are inactive" in line.lower():
            subject = f"link {found[1]} is" if found else "all links are"
            faults.append(Fault("nvlink", f"{subject} inactive, expected active; reset the GPU", device))
        elif line.startswith("NVML: Unable to "):
            faults.append(Fault("nvlink", line[:200], device))
        elif _NO_LINKS.match(line):
            rates.pop(device, None)
        else:
            faults.append(gap(f"the line '{line[:80]}'", "a GPU, a MIG device or a link", device))
    links = _nvlinks(rates, inactive={fault.device for fault in faults if fault.check == "nvlink"})
    return ToolReport((device_count(devices), *links.measurements), (*faults, *links.faults), devices=devices)


def _nvlinks(rates: dict[str, list[float | None]], inactive: set[str | None]) -> ToolReport:
    """Return each GPU's figures, and a gap for one that lists fewer links than the others and none as inactive."""
    most = max(map(len, rates.values()), default=0)
    if not most and not inactive:
        return ToolReport()
    measurements, faults = [], []
    for device, active in rates.items():
        slowest = min((rate for rate in active if rate is not None), default=None)
        measurements += measured(device, [("nvlinks_active", len(active), "count"), ("nvlink_rate", slowest, "GB/s")])
        if len(active) < most and device not in inactive:
            faults.append(gap(counted(len(active), "link"), f"{most} as on the other GPUs", device))
    return ToolReport(tuple(measurements), tuple(faults))


def _topology(text_lines: list[str]) -> ToolReport:
    table = link_table(text_lines, r"GPU\d+|NIC\d+|mlx\d_\w+")
    if table is None or "Legend:" not in text_lines:
        return unreadable("an incomplete matrix", "a row for each GPU and NIC, and the legend")
    nics = {found[1]: found[2] for line in text_lines if (found := re.fullmatch(r"(NIC\d+): (\S+)", line))}
    if any(name.startswith("NIC") and name not in nics for name in table):
        return unreadable("a NIC that the legend does not name", "the whole NIC legend")
    devices = {}
    for line in text_lines[1 : len(table) + 1]:
        name, *cells = line.split()
        if name.startswith("GPU"):
            cpus, numa_node, *_ = [*cells[len(table) :], None, None]
            links = {nics.get(peer, peer.removeprefix("GPU")): kind for peer, kind in table[name].items()}
            devices[name[3:]] = known(links=links, cpus=cpus, numa_node=number(numa_node))
    return ToolReport((device_count(devices),), devices=devices)
