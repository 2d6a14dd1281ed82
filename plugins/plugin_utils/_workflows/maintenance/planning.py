"""The plan of a node that goes out for maintenance, or returns from it. Neither changes its stack."""

from __future__ import annotations

from collections.abc import Sequence

from ....module_utils._errors import Refusal
from ..._core.errors import refusing
from ..._core.model import Change, Disruption
from ..._core.plans import Plan, Situation
from ..._flow.state import HostResult, Verdict, pending
from ..._plan import burn_in
from ..._plan.consent import with_consent
from ..._plan.host import unchanged
from ..._plan.target import Fleet
from ..._schedulers.base import Placement

ROLE = "maintenance"


def select(results: Sequence[HostResult], _fleet: Fleet) -> None:
    """Refuse the hosts for which no state is asked, and skip those that have nothing to return from."""
    for host in pending(results):
        with refusing(host):
            if host.settings.accel_maintenance is None:
                remedy = "Add -e accel_maintenance=drained or -e accel_maintenance=released"
                raise Refusal("accel_maintenance is not set", "", remedy)
            if host.settings.accel_maintenance == "released" and not (
                host.maintenance or host.placement.gated_by_a_run
            ):
                host.result.end(Verdict.SKIPPED, "It is not out for maintenance.")


def _take_out(situation: Situation, placement: Placement) -> Plan:
    change = situation.open_change
    if change and not change["failed"]:
        raise Refusal("An earlier change is unfinished", "", "Finish it with the playbook that began it")
    if not (situation.observed["journal"]["evidence"] or placement.gated):
        found = "The node has never been verified, so it could not be returned to service afterwards"
        raise Refusal(found, "", "Run node_setup.yml on it first")
    going = Change(ROLE, "take it out for maintenance", Disruption.RESTART)
    plan = Plan(unchanged(situation.observed), (going,), checks_host=False, certifies=False, gates=True, stays_out=True)
    return with_consent(situation, placement, plan)


def _bring_back(situation: Situation, placement: Placement) -> Plan:
    host, reason = unchanged(situation.observed), None
    if situation.open_change:
        reason = "An earlier change is unfinished. The node stays out until node_setup.yml has finished it"
    elif not situation.observed["journal"]["evidence"]:
        reason = "Its journal has no pass. The node stays out until node_setup.yml has set it up"
    elif not placement.can_be_tested(placement.judge(situation.settings, situation.observed).offers):
        raise Refusal("Workloads hold every device, so the test pod cannot run", "", "Run again once one is free")
    plan = Plan(host, (Change(ROLE, "end its maintenance"),), gates=True, quarantine_reason=reason)
    return with_consent(situation, placement, plan)


def plan(situation: Situation, placement: Placement) -> Plan:
    """Return one node's plan for the state that `accel_maintenance` asks for."""
    if burn_in.is_running(situation, placement):
        raise Refusal("A burn-in is running on this node", "", "Run burn_in.yml, which waits for its verdict")
    if situation.settings.accel_maintenance == "drained":
        return _take_out(situation, placement)
    return _bring_back(situation, placement)
