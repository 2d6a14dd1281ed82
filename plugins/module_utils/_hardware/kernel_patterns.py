"""How a driver's kernel messages are declared, and what those of the PCI bus mean.

The node picks its lines by these declarations and the controller judges them by the same, so the two cannot disagree.
"""

from __future__ import annotations

from typing import Callable, NamedTuple, Sequence

INIT, SLOT = "init", "slot"
PROBE_FAILED = r"probe (?:of \S+|with driver \S+) failed with error"


class Pattern(NamedTuple):
    """A kind of message. `text` is a regular expression, which only a reader of the log compiles."""

    check: str
    is_fault: bool
    text: str
    advice: str


class Meaning(NamedTuple):
    """What one message says. The device's address is looked for in `source`, a part of the message."""

    check: str
    name: str
    is_fault: bool
    advice: str
    source: str


class Resets(NamedTuple):
    """The words of a driver that logs a reset which is no fault just as it does a recovery from a hang."""

    probe: str  # it starts a device. One that it finds in use it resets, and logs the loss with no reset begun
    begun: str
    memory_lost: str


class Messages(NamedTuple):
    """One driver's kernel messages."""

    driver: str
    subjects: Sequence[str]  # a line is the driver's when it contains one of these
    patterns: Sequence[Pattern]  # the first that matches decides
    start: str | None = None  # matches a line that cancels an earlier INIT, which every driver with such a fault has
    resets: Resets | None = None
    decode: Callable[[str], Meaning | None] | None = None  # for coded messages; it sees any line before any pattern


def fault(check: str, advice: str, *texts: str) -> Pattern:
    return Pattern(check, True, "|".join(texts), advice)


def warning(check: str, advice: str, *texts: str) -> Pattern:
    return Pattern(check, False, "|".join(texts), advice)


# Linux 6.12, drivers/pci: pcie/aer.c, dpc.c and err.c, hotplug/pciehp_ctrl.c, and pci.c. These concern an accelerator
# only when they name it or a bridge above it, which the log alone does not tell.
PCI = Messages(
    driver="pci",
    subjects=("pciehp", "PCIe Bus Error", "DPC:", "AER:", "giving up", "device inaccessible"),
    patterns=(
        fault(SLOT, "reseat the device in that slot", r"Slot\([^)]*\): (?:Link Down|Card not present|Power fault)"),
        fault(
            SLOT,
            "reboot the node, and reseat the device if the error returns",
            r"severity=Uncorrect\w+ \(Fatal\)",
            r"DPC: containment event",
            r"subordinate device reset failed",
            r"not ready \d+ms after .*; giving up",
            r"Unable to change power state .* device inaccessible",
        ),
        # Recovery also "fails" after a non-fatal error, wherever the driver has no handler for it.
        warning(SLOT, "watch whether the errors go on", "severity=", "aer_status: ", "device recovery failed"),
    ),
)
