"""How much a node has to prove in a run, and whether it is gated until it has."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ...module_utils._errors import Refusal
from .._components import registry
from .._components.health import has_driver
from .._core.model import Change, Disruption, Fault, FaultKind, Health
from .._core.plans import PLUGINS_ROLE, HostPlan, Plan, Situation
from .._schedulers.base import Placement


def certifies(situation: Situation, placement: Placement) -> bool:
    """Tell whether the run records a pass. A role that runs alone on a node that was never verified does not."""
    if PLUGINS_ROLE in situation.scope:
        return True
    return bool(situation.observed["journal"]["evidence"]) and placement.is_equipped


def checks_host(situation: Situation, placement: Placement) -> bool:
    """Tell whether the run is to be judged by the node's devices.

    The RDMA stack goes in before the accelerators' driver, so its role alone cannot be judged by them.
    """
    devices = situation.observed["accelerators"] or situation.observed["rdma_adapters"]
    roles = {registry.vendor(device["vendor"]).role for device in devices}
    return certifies(situation, placement) or not roles.isdisjoint(situation.scope)


def _refuse_unverifiable(situation: Situation, faults: Sequence[Fault]) -> None:
    """Refuse to reboot a node whose devices nothing could check afterwards."""
    observed = situation.observed
    if situation.target.drivers or observed["journal"]["evidence"]:
        return
    if fault := next((each for each in faults if each.kind is FaultKind.UNVERIFIABLE), None):
        role = registry.vendor(observed["accelerators"][0]["vendor"]).role
        raise Refusal(
            f"The GPUs could not be verified after the reboot ({fault})",
            f"a working {fault.check} on the host",
            f"Install it, set {role}_version, or list {fault.check} in accel_verify_waive",
        )


def must_keep_working(situation: Situation, host: HostPlan, faults: Sequence[Fault]) -> bool:
    """Tell whether the devices worked before a change or a reboot. They then have to after it, whichever roles run."""
    if change := situation.open_change:
        return change["before"]["working"]
    if not host.reboot or not has_driver(faults):
        return False
    if host.direction == "forward":
        _refuse_unverifiable(situation, faults)
    return True


def _is_unproven(situation: Situation, plan: Plan, *, passed: bool) -> bool:
    """Tell whether the node has to be verified, even if nothing disrupts it."""
    if plan.faults or situation.open_change:
        return True
    if any(change.role == PLUGINS_ROLE for change in plan.cluster_changes):
        return True
    return plan.certifies and (not passed or plan.host.changes_access)


def _may_defer(situation: Situation, placement: Placement, plan: Plan) -> bool:
    """Tell whether a busy node's first verification may wait, as when the collection adopts a fleet that serves."""
    if situation.observed["journal"]["evidence"] or placement.gated or situation.open_change or plan.disruption:
        return False
    return situation.settings.accel_defer_verification


def with_gate(situation: Situation, placement: Placement, plan: Plan, health: Health, *, passed: bool) -> Plan:
    """Gate a node that has to be verified or disrupted, and see that the test pod finds a device.

    `passed` says that the node is released with a pass for its present devices and stack.
    """
    unproven = _is_unproven(situation, plan, passed=passed)
    gets_test_pod = unproven and plan.certifies and not plan.faults
    if gets_test_pod and not placement.can_be_tested(health.offers):
        if _may_defer(situation, placement, plan):
            note = "not verified: workloads hold every device; a run that finds one free verifies it"
            return replace(plan, host=replace(plan.host, notes=(*plan.host.notes, note)), certifies=False)
        freeing = Change("verification", "free a device for the test pod", Disruption.RESTART)
        plan = replace(plan, cluster_changes=(*plan.cluster_changes, freeing))
    return replace(plan, gates=unproven or bool(plan.disruption))
