"""Fitting the fixes of a host's causes to what has happened to it, so that none repeats what has failed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..._components import burn_in_evidence, fixes
from ..._components.audit_support import FAULTY, RECOVER, Cause
from ..._core import recoveries
from ..._core.text import some
from ..._flow.state import HostState
from ..recover import advice, planning


def _instead_of_recovery(host: HostState) -> str | None:
    """Return what to do about a faulty host that recover.yml would not try to mend, and None if it would."""
    situation, observed, placement = host.situation(), host.observed, host.placement
    if burn_in_evidence.recorded(observed, placement.burn_in_record).running:
        return "Wait for the burn-in's verdict; if its run was killed, run burn_in.yml again"
    if note := planning.left_to_another_playbook(situation, placement):
        return f"{advice.REPAIR}. Recovery leaves this node alone, since {note}"
    if recoveries.is_open(observed):
        return None
    faults = host.health().faults
    if not (reason := planning.reason_to_give_up(situation, placement, faults)):
        return None
    if any(map(fixes.is_worn_out, faults)):
        return f"{reason}. {advice.REPLACE}"
    if recoveries.last_outcome(observed) == recoveries.NOT_REBOOTED:
        return f"{reason}. {advice.REBOOT}"
    return f"{reason}. {advice.REPAIR}. {advice.MAINTENANCE}"


def adapted(host: HostState, causes: Sequence[Cause]) -> list[Cause]:
    """Return the causes with fixes that can work on this host now, and with the workloads on a faulty device's node."""
    found = list(causes)
    if any(RECOVER in cause.fix for cause in found) and (instead := _instead_of_recovery(host)):
        found = [replace(cause, fix=cause.fix.replace(RECOVER, instead)) for cause in found]
    faulty = [index for index, cause in enumerate(found) if cause.name == FAULTY]
    if faulty and (workloads := host.placement.workloads):
        first = found[faulty[0]]
        found[faulty[0]] = replace(first, found=f"{first.found.rstrip('.')}. The node runs {some(workloads, 10)}")
    return found
