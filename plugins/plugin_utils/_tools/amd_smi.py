"""amd-smi: `list`, `static` and `metric` as JSON, and `list` and `topology` as text."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .._core.model import Fault
from .._core.text import counted
from . import _smi
from ._report import (
    PCI_ADDRESS,
    ToolReport,
    device_count,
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

# amdsmi_cli in ROCm/amdsmi@0ceca28 and ROCm/rocm-systems@0233079: amdsmi_cli_exceptions.py, amdsmi_init.py and
# amdsmi_commands.py. An error has the same words as text, as JSON and as CSV, and can stand in place of one value.
_NO_DEVICE = "Can not find a device|GPU_INDEX .* cannot be found"
_OF_GPU = re.compile(
    rf"Unable to detect any GPU devices|[Dd]rivers? not (?:loaded|initialized)|{_NO_DEVICE}|AMDSMI has returned error"
    r"|AMDSMI_STATUS_(?:DRM_ERROR|API_FAILED|TIMEOUT|IO|BUSY|UNEXPECTED_DATA|UNEXPECTED_SIZE)\b"
)
_OF_CALL = re.compile(
    r"'Permission Denied'|'Command not (?:supported|yet implemented)'|import error|n't import"
    rf'|^(?!.*(?:AMDSMI has returned|{_NO_DEVICE})).*(?:Error code: -?\d|\{{"error": )'
)
# Before ROCm 6.1 the counters had shorter names.
_OLDER_NAMES = {
    "ecc.total_correctable_count": ("ecc.total_correctable", "ecc.correctable"),
    "ecc.total_uncorrectable_count": ("ecc.total_uncorrectable", "ecc.uncorrectable"),
}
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


def parse(text: str) -> ToolReport:
    text_lines = lines(text)
    if errors := _smi.errors(text_lines, of_gpu=_OF_GPU, of_call=_OF_CALL):
        return ToolReport(faults=errors)
    if "LINK TYPE TABLE:" in text_lines:
        table = link_table(text_lines[text_lines.index("LINK TYPE TABLE:") + 1 :], PCI_ADDRESS)
        if table is None:
            return unreadable("an incomplete table of link types", "a row and a column for each GPU")
        devices = {name: {"links": row} for name, row in table.items()}
        return ToolReport((device_count(table),), tuple(_smi.unread_links(table)), devices=devices)
    document = json_document(text)
    if document is None:
        return _report(_list(text_lines))
    # ROCm 7 wraps the list that ROCm 6 prints bare.
    return _report([mapping(gpu) for gpu in sequence(mapping(document).get("gpu_data", document))])


def _list(text_lines: list[str]) -> list[dict[str, object]]:
    """Return the text of `amd-smi list` as its JSON would be. Other text has sections, and gives nothing."""
    gpus: list[dict[str, object]] = []
    for line in text_lines:
        key, _, value = line.partition(": ")
        if key == "GPU":
            gpus.append({})
        if gpus:
            gpus[-1][key.lower()] = value
    is_list = all(gpu.keys() == gpus[0].keys() and all(gpu.values()) and pci_address(gpu.get("bdf")) for gpu in gpus)
    return gpus if is_list else []


def _get(gpu: dict[str, object], path: str) -> str | None:
    """Return the value at a dotted path as text, also where it is wrapped together with its unit."""
    value: object = gpu
    for key in path.split("."):
        value = mapping(value).get(key)
    value = mapping(value).get("value", value)
    return str(value) if isinstance(value, str | int | float) else None


def _figure(gpu: dict[str, object], path: str) -> float | None:
    values = (_get(gpu, name) for name in (path, *_OLDER_NAMES.get(path, ())))
    return quantity(next((value for value in values if value is not None), None))


def _names(gpus: list[dict[str, object]]) -> list[str]:
    """Return the GPUs' PCI addresses, or their indexes where partitions share an address."""
    names = [pci_address(_get(gpu, "bdf") or _get(gpu, "bus.bdf")) or str(gpu["gpu"]) for gpu in gpus]
    return names if len(set(names)) == len(names) else [str(gpu["gpu"]) for gpu in gpus]


def _ecc_warnings(device: str, gpu: dict[str, object], counts: dict[str, float]) -> Iterator[Fault]:
    if "ecc" in gpu and "ecc_uncorrectable" not in counts:
        yield Fault("ecc", "the error counters are not reported", device)
    for kind in ("correctable", "deferred"):
        if errors := counts.get(f"ecc_{kind}"):
            yield Fault("ecc", counted(int(errors), f"{kind} error"), device)


def _report(gpus: list[dict[str, object]]) -> ToolReport:
    expected = "amd-smi list, static or metric with --json, or list or topology as text"
    if not gpus or any(number(_get(gpu, "gpu")) is None for gpu in gpus):
        return unreadable("no complete list of GPUs", expected)
    measurements = [device_count(gpus)]
    faults: list[Fault] = []
    warnings: list[Fault] = []
    devices = {}
    for device, gpu in zip(_names(gpus), gpus, strict=True):
        figures = measured(device, [(name, _figure(gpu, path), unit) for name, path, unit in _FIGURES])
        measurements += figures
        devices[device] = known(
            model=_get(gpu, "asic.market_name"),
            device_id=(_get(gpu, "asic.device_id") or "").removeprefix("0x"),
            gfx=_get(gpu, "asic.target_graphics_version"),
            kfd_id=number(_get(gpu, "kfd_id")),
            kfd_node=number(_get(gpu, "node_id")),
        )
        is_worn = _get(gpu, "ras.bad_page_threshold_exceeded")
        # An address is all that an older `list` tells of a GPU. In `static`, a GPU with no more did not answer.
        if not (figures or devices[device] or pci_address(_get(gpu, "bdf")) or is_worn in ("True", "False")):
            return unreadable(f"no known value for GPU {device}", expected)
        counts = {figure.name: figure.value for figure in figures}
        if errors := counts.get("ecc_uncorrectable"):
            found = counted(int(errors), "uncorrectable error")
            faults.append(Fault("ecc", f"{found}, expected none; reboot the node", device))
        if is_worn == "True":
            faults.append(Fault("ecc", "more retired memory pages than the driver's limit; replace the GPU", device))
        warnings += _ecc_warnings(device, gpu, counts)
    # With the distribution's own driver this field holds the kernel's banner.
    version = re.fullmatch(r"\d+(?:\.\d+)+", _get(gpus[0], "driver.version") or "")
    facts = {"driver_version": version[0]} if version else {}
    return ToolReport(tuple(measurements), tuple(faults), tuple(warnings), facts, devices)
