"""Names the cause of a failed check, and chooses its fix. A check can have several causes, so its message decides."""

from __future__ import annotations

import re
from collections.abc import Sequence

from .._core.model import Fault
from .audit_support import FAULTY, LOAD_MODULE, RECOVER, SET_UP, Cause, FixRule

_RELEASE = "Then run node_setup.yml, which verifies the node"
_GENERAL_RULES = (
    FixRule("driver", "module is not loaded", "driver not loaded", LOAD_MODULE),
    FixRule("plugin", "", "device plugin refused", f"Correct the inventory as the message says. {SET_UP}"),
    FixRule("count", "", FAULTY, f"{RECOVER}. If the device was taken out on purpose, set accel_device_count"),
    FixRule(
        "kernel_log", "^cannot be read", "could not check", "See that `journalctl -k -b` works as root, and run again"
    ),
)
_OWN_REMEDY = re.compile(r"; ([^;]+)$")
_ADVICE = re.compile(r"\(([^()]+)\)$")  # follows a quoted line of the kernel log
# Remedies that recover.yml carries out, and those that only say where to look.
_MENDABLE = re.compile(r"\b(?:reset|reboot|restart|take that action|kernel log|npu-smi|look it up)\b")


def is_worn_out(fault: Fault) -> bool:
    """Tell whether a fault's only remedy is a new device, so that a reset or a reboot would be in vain."""
    return "; replace the GPU" in fault.message


def of(fault: Fault, vendor_rules: Sequence[FixRule]) -> Cause:
    """Return a fault's cause. Without a rule, its own remedy is the fix, unless a reset or a reboot may mend it."""
    remedy = (_ADVICE if fault.check == "kernel_log" else _OWN_REMEDY).search(fault.message)
    own = remedy[1][0].upper() + remedy[1][1:] if remedy else ""
    for rule in (*vendor_rules, *_GENERAL_RULES):
        if re.fullmatch(rule.check, fault.check) and re.search(rule.message, fault.message):
            return Cause(rule.name, str(fault), rule.fix.replace("{own}", own or SET_UP))
    if not remedy or _MENDABLE.search(remedy[1]):
        return Cause(FAULTY, str(fault), RECOVER)
    return Cause(FAULTY, str(fault), f"{own.rstrip('.')}. {_RELEASE}")
