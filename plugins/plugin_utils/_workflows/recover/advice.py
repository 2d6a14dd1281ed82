"""What the operator is to do about a node that recover.yml cannot help. It never names recover.yml again."""

from __future__ import annotations

from collections.abc import Sequence

from ....module_utils._observation import Observation
from ..._components import fixes, registry
from ..._components.audit_support import RECOVER
from ..._core.model import Fault

REPAIR = "Cold power cycle, then replace the device if the fault is still there"
REBOOT = (
    "Reboot it by hand, and then run node_setup.yml, which verifies it. "
    "If the fault is still there: cold power cycle, then replace the device"
)
MAINTENANCE = (
    "maintenance.yml empties the node for that with -e accel_maintenance=drained, "
    "and verifies and returns it with -e accel_maintenance=released"
)
REPLACE = f"Replace the device. {MAINTENANCE}"


def next_step(observed: Observation, faults: Sequence[Fault], *, cycled: bool = False) -> str:
    """Return what to do about the host's faults. Where it shows none, the cause lies in its scheduler.

    `cycled` says that its power has been cycled already.
    """
    if not faults:
        return "Run diagnose.yml, which names the cause"
    if any(map(fixes.is_worn_out, faults)):
        return REPLACE
    rules = [rule for support in registry.audits_of(observed) for rule in support.fix_rules]
    usual = [fixes.of(fault, rules).fix for fault in faults]
    if any(RECOVER in fix for fix in usual):
        return REPLACE if cycled else f"{REPAIR}. {MAINTENANCE}"
    return usual[0]
