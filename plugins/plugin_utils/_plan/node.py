"""The whole plan of one node in a set-up, an upgrade, a rollback or a role.

`plan` puts together the host's changes, the scheduler's, the need for verification, and the consent to it all.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from ...module_utils._boot.kernel_args import lacking
from .._core.model import Fault, FaultKind, Health
from .._core.plans import PLUGINS_ROLE, HostPlan, Plan, Situation
from .._schedulers.base import Placement
from . import burn_in, host, quarantine, verification
from .consent import with_consent

Planner = Callable[[Situation, Placement], Plan]


def _miscount(situation: Situation, placement: Placement, faults: tuple[Fault, ...]) -> Fault | None:
    """Return the fault of a node that lacks devices, unless a change may bring them back."""
    observed, target = situation.observed, situation.target
    if situation.open_change or situation.policy.rolls_back:
        return None
    # A kernel or its arguments can hide a GPU, so a node that is out for that may still get others.
    boot_changes = target.kernel != observed["kernel"] or lacking(observed["cmdline"], target.kernel_args)
    if placement.gated and boot_changes:
        return None
    return next((fault for fault in faults if fault.kind is FaultKind.COUNT), None)


def _scheduler_faults(situation: Situation, placement: Placement, result: Plan, health: Health) -> list[Fault]:
    """Return what the scheduler shows to be wrong with a node that has passed."""
    # A plugin that is about to be replaced may advertise other resources, and that is no fault.
    replaced = any(change.role == PLUGINS_ROLE and change.disruption for change in result.cluster_changes)
    return placement.faults(situation.observed, () if replaced else health.offers)


def plan(situation: Situation, placement: Placement) -> Plan:
    """Return one node's plan. Whatever can be refused is refused here, before the first change."""
    if burn_in.is_running(situation, placement):
        return burn_in.plan(situation, placement)

    health = placement.judge(situation.settings, situation.observed)
    checks_host = verification.checks_host(situation, placement)
    faults = health.faults if checks_host else ()
    if miscount := _miscount(situation, placement, faults):
        as_it_is = HostPlan(situation.observed["kernel"], notes=quarantine.notes(placement))
        return Plan(as_it_is, faults=faults, gates=True, quarantine_reason=str(miscount))

    host_plan, reason_to_go_back = host.plan(situation)
    if reason_to_go_back and host_plan.direction == "forward":  # it fell back, and has no snapshot to return to
        return Plan(host_plan, faults=faults, gates=True, quarantine_reason=reason_to_go_back)

    result = Plan(
        host=host_plan,
        cluster_changes=(
            *placement.changes(situation, host_plan.stack),
            *burn_in.changes(situation, placement, host_plan.stack),
        ),
        faults=(*faults, *burn_in.faults(situation.observed, placement)),
        certifies=verification.certifies(situation, placement),
        rollback_reason=reason_to_go_back,
    )
    passed = placement.has_passed(situation.observed, health) and placement.is_released
    if passed:
        result = replace(result, faults=(*result.faults, *_scheduler_faults(situation, placement, result, health)))
    result = placement.complete(situation, result, proven=passed and not result.faults)
    must_keep_working = verification.must_keep_working(situation, result.host, health.faults)
    result = replace(result, checks_host=checks_host or must_keep_working)
    result = verification.with_gate(situation, placement, result, health, passed=passed)
    return with_consent(situation, placement, result)
