"""The kernel log, from dmesg or journalctl in any of their time formats."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ...module_utils._hardware import kernel_events, kernel_patterns
from ...module_utils._hardware.kernel_events import Event
from ...module_utils._vendors import nvidia_xids
from .._core.model import Fault
from ._report import PCI_ADDRESS, Advisory, Measurement, ToolReport, lines, pci_address, unreadable

UNREAD = "cannot be read"  # how a fault of the reading begins, unlike one that the log shows
WRAPPED = Advisory("kernel_log", "the log no longer reaches back to the start of this boot")
_UNTIMED = re.compile(r"Linux version \d|(?:amdgpu|mlx5_core|pcieport|nvidia) [0-9a-f]{4}:|NVRM: |\[drm\] ")
_OUR_DRIVER = re.compile(r"(?:amdgpu|nvidia|mlx5_core) ")
_AMD_VERSION = re.compile(r"\[drm\] amdgpu version: (\S+)")
_AMD_RESET = re.compile(rf"amdgpu ({PCI_ADDRESS}): (?:amdgpu: )?GPU mode\d reset$")
_AMD_TOTAL = re.compile(r"\b(\d{1,20}) (correctable|uncorrectable|deferred) hardware errors detected in total in (\w+)")
_READER_ERROR = re.compile(r"dmesg: |Failed to (?:open|read|get|iterate) |No journal files were ")


def events(text: str) -> list[Event]:
    """Return the lines that matter, oldest first, without those that later lines cancel."""
    return sorted(kernel_events.standing(lines(text)), key=lambda event: event.position)


def summarize(found: Iterable[Event]) -> list[Fault]:
    """Return one entry for each device and kind of event, quoting the first of them."""
    first: dict[tuple[str | None, str], Event] = {}
    for event in found:
        first.setdefault((event.device, event.name), event)
    for event in list(first.values()):
        if event.check == "xid" and event.is_fault and event.device:  # "the GPU needs to be reset" only repeats it
            first.pop((event.device, "reset"), None)
    return [Fault(event.check, f"{event.text[:200]} ({event.advice})", event.device) for event in first.values()]


def findings(log: Mapping[str, Any], found: Sequence[Event]) -> Iterator[Fault]:
    """Yield the findings of the check `kernel_log`: what the node could not read, and then the events that count."""
    if not log.get("source"):
        yield Fault("kernel_log", f"{UNREAD} ({log.get('error', 'not collected')}); run as root")
        return
    if log["dropped"]:
        yield Fault("kernel_log", f"{log['dropped']} more kinds of message than can be judged; read it and reboot")
    if log["error"]:
        yield Fault("kernel_log", f"{UNREAD} in full ({log['error']}); see `journalctl -k -b`")
    elif log["wrapped"]:
        yield WRAPPED
    for is_fault, finding in ((True, Fault), (False, Advisory)):
        for entry in summarize(event for event in found if event.is_fault == is_fault):
            yield finding("kernel_log", entry.message, entry.device)


def adapter_findings(log: Mapping[str, Any]) -> Iterator[Fault]:
    """Yield RDMA adapters' findings. Their ports are judged as they are now, so slot power and heat only warn."""
    found = events("\n".join(log["lines"]))
    mild = [event for event in found if event.check in ("power", "temperature")]
    yield from (Advisory(entry.check, entry.message, entry.device) for entry in summarize(mild))
    yield from findings(log, [event for event in found if event not in mild])


def _faults(found: Sequence[Event]) -> list[Event]:
    """Return the faults, as far as the log alone tells."""
    # It cannot tell a GPU's slot from a disk's, unless the device's own driver logs the line.
    faults = [
        each for each in found if each.is_fault and (each.check != kernel_patterns.SLOT or _OUR_DRIVER.match(each.text))
    ]
    # Nor whether a queued repair has had its reset. That adds nothing for a GPU that is faulty already.
    faulty = {event.device for event in faults}
    return faults + [
        each for each in found if each.advice == nvidia_xids.AWAITS_RESET.advice and each.device not in faulty
    ]


def parse(text: str) -> ToolReport:
    found = events(text)
    text_lines = lines(text)
    if not any(event.is_fault for event in found):
        if error := next(filter(_READER_ERROR.match, text_lines), None):
            return unreadable(f"'{error[:200]}'", "the kernel log, read as root")
        if not found and not any(kernel_events.PREFIX.match(line) or _UNTIMED.match(line) for line in text_lines):
            return unreadable("no kernel message", "the output of dmesg or journalctl -k")
    faults = _faults(found)
    serious = set(faults)
    counts = _counts(found, text_lines)
    versions = _AMD_VERSION.findall(text)
    return ToolReport(
        measurements=tuple(Measurement(name, device, count, "count") for (name, device), count in counts.items()),
        faults=tuple(summarize(faults)),
        warnings=tuple(summarize(event for event in found if event not in serious)),
        facts={"driver_version": versions[-1]} if versions else {},
    )


def _counts(found: list[Event], text_lines: list[str]) -> Counter[tuple[str, str | None]]:
    counts = Counter((event.name, event.device) for event in found if event.name != event.check)
    counts.update(("resets", pci_address(reset[1])) for line in text_lines if (reset := _AMD_RESET.search(line)))
    # The driver logs a running total for each block, so only the last of each counts.
    totals = {
        (total[2], event.device, total[3]): int(total[1]) for event in found if (total := _AMD_TOTAL.search(event.text))
    }
    for (kind, device, _), errors in totals.items():
        counts[f"ecc_{kind}", device] += errors
    return counts
