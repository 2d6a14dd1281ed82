"""The log of NVIDIA's fabric manager, /var/log/fabricmanager.log."""

from __future__ import annotations

import re
from collections import Counter

from .._model import Fault
from ._report import PCI_ADDRESS, Measurement, Report, lines, pci_address, unreadable

_ENTRY = re.compile(r"\[[^]]+\] \[([A-Z]+)\] \[tid \d+\] (.*)")
_SWITCH = re.compile(rf"detected NVSwitch (non-fatal|fatal) error (\d+) .*?pci bus id ({PCI_ADDRESS})")


def parse(text: str) -> Report:
    entries = [entry for line in lines(text) if (entry := _ENTRY.fullmatch(line))]
    if not entries:
        return unreadable("no log entry", "the text of fabricmanager.log")
    faults: list[Fault] = []
    warnings: list[Fault] = []
    counts: Counter[tuple[str, str | None]] = Counter()
    for entry in entries:
        level, message = entry[1], entry[2][:200]
        if switch := _SWITCH.search(entry[2]):
            device = pci_address(switch[3])
            counts[f"sxid_{switch[2]}", device] += 1
            (faults if switch[1] == "fatal" else warnings).append(Fault("sxid", message, device))
        elif level in ("ERROR", "FATAL", "CRITICAL"):
            faults.append(Fault("fabric", message))
    measurements = [Measurement(name, device, count, "count") for (name, device), count in counts.items()]
    return Report(tuple(measurements), tuple(faults), tuple(warnings))
