"""amd-smi: `list`, `static` and `metric` as JSON, and `list` and `topology` as text."""

from __future__ import annotations

import re
from typing import Any

from .._model import Fault
from ._report import (
    PCI_ADDRESS,
    Report,
    device_count,
    error_lines,
    json_document,
    known,
    lines,
    link_table,
    mapping,
    measured,
    number,
    pci_address,
    quantity,
    sequence,
    unreadable,
)

_ERROR = re.compile(r"Unable to detect any GPU devices|[Dd]rivers? not (?:loaded|initialized)")
_FIGURES = (
    ("compute_units", "asic.num_compute_units", "count"),
    ("memory_total", "vram.size", "MiB"),
    ("temperature", "temperature.hotspot", "C"),
    ("memory_temperature", "temperature.mem", "C"),
    ("power", "power.socket_power", "W"),
    ("pcie_speed", "pcie.speed", "GT/s"),
    ("pcie_width", "pcie.width", "lanes"),
    ("pcie_replays", "pcie.replay_count", "count"),
    ("ecc_correctable", "ecc.total_correctable_count", "count"),
    ("ecc_uncorrectable", "ecc.total_uncorrectable_count", "count"),
    ("ecc_deferred", "ecc.total_deferred_count", "count"),
)


def parse(text: str) -> Report:
    text_lines = lines(text)
    if errors := error_lines("driver", _ERROR, text_lines):
        return Report(faults=tuple(errors))
    if "LINK TYPE TABLE:" in text_lines:
        table = link_table(text_lines[text_lines.index("LINK TYPE TABLE:") + 1 :], PCI_ADDRESS)
        if table is None:
            return unreadable("an incomplete table of link types", "a row and a column for each GPU")
        return Report((device_count(table),), devices={name: {"links": row} for name, row in table.items()})
    document = json_document(text)
    if document is None:
        return _report(_list(text_lines))
    # ROCm 7 wraps the list that ROCm 6 prints bare.
    return _report([mapping(gpu) for gpu in sequence(mapping(document).get("gpu_data", document))])


def _list(text_lines: list[str]) -> list[dict[str, Any]]:
    """The text of `amd-smi list` as its JSON would be. Other text has sections, and gives nothing."""
    gpus: list[dict[str, Any]] = []
    for line in text_lines:
        key, _, value = line.partition(": ")
        if key == "GPU":
            gpus.append({})
        if gpus:
            gpus[-1][key.lower()] = value
    is_list = all(gpu.keys() == gpus[0].keys() and all(gpu.values()) and pci_address(gpu.get("bdf")) for gpu in gpus)
    return gpus if is_list else []


def _get(gpu: dict[str, Any], path: str) -> str | None:
    value: Any = gpu
    for key in path.split("."):
        value = mapping(value).get(key)
    value = mapping(value).get("value", value)
    return str(value) if isinstance(value, str | int | float) else None


def _report(gpus: list[dict[str, Any]]) -> Report:
    expected = "amd-smi list, static or metric with --json, or list or topology as text"
    if not gpus or any(number(_get(gpu, "gpu")) is None for gpu in gpus):
        return unreadable("no complete list of GPUs", expected)
    names = [pci_address(_get(gpu, "bdf") or _get(gpu, "bus.bdf")) or str(gpu["gpu"]) for gpu in gpus]
    if len(set(names)) < len(names):  # Partitions can share an address.
        names = [str(gpu["gpu"]) for gpu in gpus]
    measurements, faults, warnings, devices = [device_count(gpus)], [], [], {}
    for device, gpu in zip(names, gpus, strict=True):
        figures = measured(device, [(name, quantity(_get(gpu, path)), unit) for name, path, unit in _FIGURES])
        measurements += figures
        devices[device] = known(
            model=_get(gpu, "asic.market_name"),
            device_id=(_get(gpu, "asic.device_id") or "").removeprefix("0x"),
            gfx=_get(gpu, "asic.target_graphics_version"),
            kfd_id=number(_get(gpu, "kfd_id")),
            kfd_node=number(_get(gpu, "node_id")),
        )
        if not figures and not devices[device] and not pci_address(device):
            return unreadable(f"no known value for GPU {device}", expected)
        counts = {figure.name: figure.value for figure in figures}
        if errors := counts.get("ecc_uncorrectable"):
            faults.append(Fault("ecc", f"{errors} uncorrectable errors, expected none; reboot the node", device))
        elif "ecc" in gpu and errors is None:
            warnings.append(Fault("ecc", "the error counters are not reported", device))
        for kind in ("correctable", "deferred"):
            if errors := counts.get(f"ecc_{kind}"):
                warnings.append(Fault("ecc", f"{errors} {kind} errors", device))
    # With the distribution's own driver this field holds the kernel's banner.
    version = re.fullmatch(r"\d+(?:\.\d+)+", _get(gpus[0], "driver.version") or "")
    facts = {"driver_version": version[0]} if version else {}
    return Report(tuple(measurements), tuple(faults), tuple(warnings), facts, devices)
