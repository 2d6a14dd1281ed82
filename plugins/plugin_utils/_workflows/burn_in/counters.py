"""Growth in error counters between the start of the load and its end."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

from ....module_utils._burn_in.specification import Counters, Spec
from ..._reports.model import Result, Status
from ..._tools import registry
from .devices import support

# How much growth is only a warning, and what to do about more.
_DEFAULTS = {
    "ecc_uncorrectable": (0, "Reset the device, and replace it if the errors return"),
    "ecc_correctable": (100, "Replace the device if the count keeps growing"),
    "pcie_replay": (80, "Reseat the device and its riser"),
    "pcie_errors": (0, "Reseat the device and its riser"),
    "link_errors": (0, "Reseat or replace the link's cable or bridge"),
}
# The keys of the PCI bus's own files. The count of replays is a bare number.
_FROM_THE_BUS = {
    "TOTAL_ERR_COR": "pcie_replay",
    "TOTAL_ERR_NONFATAL": "pcie_errors",
    "TOTAL_ERR_FATAL": "pcie_errors",
    "": "pcie_replay",
}
_FROM_TOOLS = {name: name for name in ("ecc_uncorrectable", "ecc_correctable")} | {"pcie_replays": "pcie_replay"}
_PORT_ERRORS = ("link_downed", "link_error_recovery", "symbol_error", "port_rcv_errors")
_ENDS = ("before", "after")
Counts = Counter[tuple[str, str]]  # by device and check


def _counts(spec: Spec, raw: Counters) -> Counts:
    """Add up one reading of the files, the reports of the vendor's tool and the ports."""
    counts: Counts = Counter()
    for address, files in raw["files"].items():
        for name, text in files.items():
            checks = _FROM_THE_BUS | support(spec["vendor"]).file_counters(name)
            for key, value in dict(re.findall(r"^(\w*):? *\b(\d{1,20})$", text, re.MULTILINE)).items():
                if key in checks:
                    counts[address, checks[key]] += int(value)
    names = {device["sensor"]: device["name"] for device in spec["devices"]}
    for text in raw["reports"]:
        for found in registry.parse(text, support(spec["vendor"]).monitor).measurements:
            if found.name in _FROM_TOOLS and found.device in names:
                counts[names[found.device], _FROM_TOOLS[found.name]] += int(found.value)
    for port, values in raw["ports"].items():
        for name in values.keys() & set(_PORT_ERRORS):
            counts[port, "link_errors"] += values[name]
    return counts


def _readings(spec: Spec, first: Counters, last: Counters, device: str, check: str, totals: tuple[int, int]) -> str:
    """Quote the files in which a counter of a device has changed, or else give its two totals."""
    vendor, lines = support(spec["vendor"]), []
    for name, text in last["files"].get(device, {}).items():
        earlier = first["files"].get(device, {}).get(name, "")
        if text != earlier and check in (_FROM_THE_BUS | vendor.file_counters(name)).values():
            lines += [
                f"{name} {when} the load: {' '.join(each.split())}"
                for when, each in zip(_ENDS, (earlier, text), strict=True)
            ]
    source = "the port's counters" if device in last["ports"] else vendor.monitor
    return "\n".join(lines or (f"{source} {when} the load: {count}" for when, count in zip(_ENDS, totals, strict=True)))


def _growth(host: str, limits: Mapping[str, float], before: Counts, after: Counts) -> Iterator[Result]:
    for device, check in sorted({*before, *after}):
        default, remedy = _DEFAULTS[check]
        start, limit = before[device, check], limits.get(check, default)
        growth = after[device, check] - start
        if (device, check) not in after or (device, check) not in before or growth < 0:
            summary = "the counter was unreadable at one end of the load, or was reset"
            yield Result(host, check, Status.UNKNOWN, summary, device, "Look for a reset in the kernel log")
        elif growth:
            status = Status.FAIL if growth > limit else Status.WARN
            summary = f"grew by {growth} under load, from {start}"
            yield Result(
                host, check, status, summary, device, remedy, value=growth, limit=limit, higher_is_better=False
            )
        else:
            yield Result(host, check, Status.PASS, "no growth", device, value=0, limit=limit, higher_is_better=False)


def judge(host: str, spec: Spec, limits: Mapping[str, float], first: Counters, last: Counters) -> Iterator[Result]:
    """Judge each counter's growth, and report those that cannot be read. No device passes without an ECC counter."""
    before, after = _counts(spec, first), _counts(spec, last)
    for each in _growth(host, limits, before, after):
        key = each.device, each.check
        evidence = _readings(spec, first, last, *key, (before[key], after[key])) if each.value else ""
        yield replace(each, evidence=evidence)
    for device in spec["devices"]:
        at_first, at_last = (end["files"].get(device["address"], {}) for end in (first, last))
        for name, check in support(spec["vendor"]).optional_files.items():
            if at_first.get(name) == at_last.get(name) == "":
                yield Result(host, check, Status.WARN, f"not judged: the driver cannot read {name}", device["name"])
        is_counted = any((name, "ecc_uncorrectable") in before for name in (device["name"], device["address"]))
        if not is_counted or at_first.get(support(spec["vendor"]).ecc_file) == "":
            remedy = "Turn ECC on, or list ecc_uncorrectable in burn_in_skip"
            yield Result(host, "ecc_uncorrectable", Status.UNKNOWN, "it shows no ECC counter", device["name"], remedy)
