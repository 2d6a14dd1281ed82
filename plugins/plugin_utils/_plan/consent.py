"""What has to be allowed, or out of the way, before a node is disrupted."""

from __future__ import annotations

from dataclasses import replace

from ...module_utils._errors import Refusal
from .._core.plans import Plan, Situation
from .._core.text import some
from .._schedulers.base import Placement


def _worst_changes(plan: Plan) -> str:
    return "; ".join(change.summary for change in plan.changes if change.disruption is plan.disruption)


def require_for_the_host(situation: Situation, plan: Plan) -> None:
    """Refuse a reboot, or any disruption of a control-plane host, that the inventory does not allow."""
    settings, why = situation.settings, _worst_changes(plan)
    if plan.host.reboot and situation.is_controller:
        raise Refusal("This node runs Ansible and would have to reboot", "another controller", "Run it from elsewhere")
    if plan.host.reboot and not settings.accel_allow_reboot:
        raise Refusal(f"The node has to {why}", "", "Set accel_allow_reboot=true")
    if plan.control_plane and not settings.accel_allow_control_plane:
        raise Refusal(f"This control-plane host has to {why}", "", "Set accel_allow_control_plane=true")


def with_consent(situation: Situation, placement: Placement, plan: Plan) -> Plan:
    """Add to a plan whom it would affect. Refuse a disruption that is not allowed, or that no drain makes safe."""
    control_plane = situation.observed["activity"]["control_plane"] or placement.control_plane
    workloads = placement.workloads
    plan = replace(plan, workloads=len(workloads), control_plane=control_plane)
    if not plan.disruption:
        return plan
    require_for_the_host(situation, plan)
    if workloads and not situation.policy.allows_drain(situation.settings):
        found = f"The node runs {some(workloads, 5)} and has to {_worst_changes(plan)}"
        raise Refusal(found, "", "Set accel_allow_drain=true")
    placement.require_drainable(situation)
    return plan
