"""The log of NVIDIA's fabric manager, /var/log/fabricmanager.log, and its unit's journal."""

from __future__ import annotations

import re
from collections import Counter

from .._core.model import Fault
from ._report import PCI_ADDRESS, Measurement, ToolReport, lines, pci_address, unreadable

_ENTRY = re.compile(r"\] \[([A-Z]+)\] \[tid \d+\] (.*)")
_SWITCH = re.compile(rf"detected NVSwitch (non-fatal|fatal) error (\d+) .*?pci bus id ({PCI_ADDRESS})")
_LINK = re.compile(r"detected .*?\b(Non[ -])?Fatal error on", re.IGNORECASE)  # of NVLink 5
_STARTED = "Successfully configured all the available"
# The journal has these without a level, from the daemon and from the script that starts it.
_NO_START = re.compile(
    r"don't match with|NV_WARN_NOTHING_TO_DO|NVSwitch driver failed|fabric manager cannot be started|failed! Exit code"
)


def parse(text: str) -> ToolReport:
    """Read the errors. The log outlives restarts, so a failure to start that a start follows is only a warning."""
    faults: list[Fault] = []
    warnings: list[Fault] = []
    no_starts: list[Fault] = []
    counts: Counter[tuple[str, str | None]] = Counter()
    recognised = False
    for line in lines(text):
        level, said = entry.groups() if (entry := _ENTRY.search(line)) else ("", line)
        message = said[:200]
        if switch := _SWITCH.search(said):
            device = pci_address(switch[3])
            counts[f"sxid_{switch[2]}", device] += 1
            (faults if switch[1] == "fatal" else warnings).append(Fault("sxid", message, device))
        elif link := _LINK.search(said):
            (warnings if link[1] else faults).append(Fault("fabric", message))
        elif _NO_START.search(said):
            no_starts.append(Fault("fabric", message))
        elif _STARTED in said:
            warnings += no_starts
            no_starts = []
        elif level in ("ERROR", "FATAL", "CRITICAL"):
            faults.append(Fault("fabric", message))
        elif not entry:
            continue
        recognised = True
    if not recognised:
        return unreadable("no log entry", "the text of fabricmanager.log")
    measurements = [Measurement(name, device, count, "count") for (name, device), count in counts.items()]
    return ToolReport(tuple(measurements), (*no_starts, *faults), tuple(warnings))
