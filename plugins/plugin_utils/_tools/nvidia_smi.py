"""nvidia-smi: tells its forms apart, and reads `-L`, `nvlink --status` and `topo -m`."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

from .._model import Fault
from . import nvidia_smi_query
from ._report import (
    NUMBER,
    Measurement,
    Report,
    device_count,
    error_lines,
    gap,
    known,
    lines,
    link_table,
    number,
    unreadable,
)

_ERROR = re.compile(
    r"NVIDIA-SMI has failed|NVIDIA-SMI couldn't|Failed to initialize NVML|No devices (?:were )?found"
    r"|Unable to determine the device handle"
)
_GPU = re.compile(r"GPU (\d+): (.+) \(UUID: GPU-[\w-]+\)")
_MIG = re.compile(r"MIG (\S+) Device \d+: \(UUID: MIG-[\w/-]+\)")
_LINK = re.compile(rf"Link (\d+): (?:({NUMBER}) GB/s|<inactive>)")


def parse(text: str) -> Report:
    text_lines = lines(text)
    errors = error_lines("driver", _ERROR, text_lines)
    report = _by_form(text, [line for line in text_lines if not _ERROR.search(line)])
    if errors and not report.devices:
        return Report(faults=tuple(errors))
    return replace(report, faults=(*errors, *report.faults))


def _by_form(text: str, text_lines: list[str]) -> Report:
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
        return nvidia_smi_query.parse_csv(text)
    return unreadable(
        "no known form of nvidia-smi's output",
        "-q, -q -x, --query-gpu as CSV with its header, -L, nvlink -s or topo -m",
    )


def _listing(text_lines: list[str]) -> Report:
    """`nvlink --status` is `-L` with links under each GPU."""
    devices: dict[str, dict[str, Any]] = {}
    rates: dict[str, list[float]] = {}
    faults, device = [], ""
    for line in text_lines:
        if found := _GPU.fullmatch(line):
            device = found[1]
            devices[device], rates[device] = {"model": found[2]}, []
        elif found := _MIG.fullmatch(line):
            devices[device].setdefault("mig_devices", []).append(found[1])
        elif (found := _LINK.fullmatch(line)) and found[2]:
            rates[device].append(float(found[2]))
        elif found or "all links are inactive" in line.lower():
            subject = f"link {found[1]} is" if found else "all links are"
            faults.append(Fault("nvlink", f"{subject} inactive, expected active; reset the GPU", device))
        else:
            faults.append(gap(f"the line '{line[:80]}'", "a GPU, a MIG device or a link"))
    measurements = [device_count(devices)]
    most = max(map(len, rates.values()))
    inactive = {fault.device for fault in faults if fault.check == "nvlink"}
    for device, active in rates.items() if most or inactive else ():
        measurements.append(Measurement("nvlinks_active", device, len(active), "count"))
        if active:
            measurements.append(Measurement("nvlink_rate", device, min(active), "GB/s"))
        if len(active) < most and device not in inactive:
            faults.append(gap(f"{len(active)} links", f"{most} as on the other GPUs", device))
    return Report(tuple(measurements), tuple(faults), devices=devices)


def _topology(text_lines: list[str]) -> Report:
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
    return Report((device_count(devices),), devices=devices)
