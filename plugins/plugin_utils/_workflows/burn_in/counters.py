"""Growth in error counters between the start of the load and its end."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ....module_utils._burn_in.specification import Device, Spec
from ..._reports.model import Result, Status
from ..._tools import registry

# How much growth is only a warning, and what to do about more.
_DEFAULTS = {
    "ecc_uncorrectable": (0, "Reset the device, and replace it if the errors return"),
    "ecc_correctable": (100, "Replace the device if the count keeps growing"),
    "pcie_replay": (80, "Reseat the device and its riser"),
    "pcie_errors": (0, "Reseat the device and its riser"),
    "link_errors": (0, "Reseat or replace the link's cable or bridge"),
}
# Files that a driver lists and may then not read. The memory's own counter is required.
_SHOULD_READ = {"pcie_replay_count": "pcie_replay", "xgmi_wafl_err_count": "link_errors"}
_FROM_TOOLS = {name: name for name in ("ecc_uncorrectable", "ecc_correctable")} | {"pcie_replays": "pcie_replay"}
_PORT_ERRORS = ("link_downed", "link_error_recovery", "symbol_error", "port_rcv_errors")
_TOOLS = {"nvidia": "nvidia-smi", "ascend": "npu-smi"}
Counts = Counter[tuple[str, str]]  # by device and check


def _from_file(name: str, text: str) -> Iterator[tuple[str, int]]:
    numbers = {key: int(value) for key, value in re.findall(r"^(\w*):? *\b(\d{1,20})$", text, re.MULTILINE)}
    is_link = name.startswith("xgmi")
    checks = {
        "ue": "link_errors" if is_link else "ecc_uncorrectable",
        "de": "ecc_uncorrectable",
        "ce": "link_errors" if is_link else "ecc_correctable",
        "TOTAL_ERR_COR": "pcie_replay",
        "TOTAL_ERR_NONFATAL": "pcie_errors",
        "TOTAL_ERR_FATAL": "pcie_errors",
        "": "pcie_replay",
    }
    return ((checks[key], value) for key, value in numbers.items() if key in checks)


def _counts(vendor: str, devices: Sequence[Device], raw: Mapping[str, Any]) -> Counts:
    counts: Counts = Counter()
    for address, files in raw["files"].items():
        for name, text in files.items():
            for check, value in _from_file(name, text):
                counts[address, check] += value
    names = {device["sensor"]: device["name"] for device in devices}
    for text in raw["reports"]:
        for found in registry.parse(text, _TOOLS[vendor]).measurements:
            if found.name in _FROM_TOOLS and found.device in names:
                counts[names[found.device], _FROM_TOOLS[found.name]] += int(found.value)
    for port, values in raw["ports"].items():
        for name in values.keys() & set(_PORT_ERRORS):
            counts[port, "link_errors"] += values[name]
    return counts


def judge(host: str, spec: Spec, limits: Mapping[str, float], raw: Sequence[Mapping[str, Any]]) -> Iterator[Result]:
    before, after = (_counts(spec["vendor"], spec["devices"], each) for each in (raw[0], raw[-1]))
    for device, check in sorted({*before, *after}):
        (default, remedy), start = _DEFAULTS[check], before[device, check]
        growth, limit = after[device, check] - start, limits.get(check, default)
        if (device, check) not in after or (device, check) not in before or growth < 0:
            summary = "the counter was unreadable at one end of the load, or was reset"
            yield Result(host, check, Status.UNKNOWN, summary, device, "Look for a reset in the kernel log")
            continue
        status = Status.FAIL if growth > limit else Status.WARN if growth else Status.PASS
        summary = f"grew by {growth} under load, from {start}" if growth else "no growth"
        next_step = remedy if growth else ""
        yield Result(host, check, status, summary, device, next_step, value=growth, limit=limit, higher_is_better=False)
    for each in spec["devices"]:
        for name, check in _SHOULD_READ.items():
            if all(end["files"].get(each["address"], {}).get(name) == "" for end in (raw[0], raw[-1])):
                yield Result(host, check, Status.WARN, f"not judged: the driver cannot read {name}", each["name"])
        blind = raw[0]["files"].get(each["address"], {}).get("umc_err_count") == ""  # the memory's own
        if blind or not any((name, "ecc_uncorrectable") in before for name in (each["name"], each["address"])):
            remedy = "Turn ECC on, or list ecc_uncorrectable in burn_in_skip"
            yield Result(host, "ecc_uncorrectable", Status.UNKNOWN, "it shows no ECC counter", each["name"], remedy)
