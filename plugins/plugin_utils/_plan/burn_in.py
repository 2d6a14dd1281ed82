"""Burn-in's part of a node's plan. The load itself is in `_workflows/burn_in`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ...module_utils._errors import Refusal
from ...module_utils._observation import Observation
from .._components import burn_in_evidence, registry
from .._core import burn_in_levels
from .._core.model import Change, Disruption, Fault
from .._core.plans import BURN_IN_ROLE, Plan, Situation
from .._core.settings import Settings
from .._schedulers.base import Placement
from . import forward, host, quarantine, verification
from .consent import with_consent


def _start(settings: Settings) -> Change:
    level, seconds = burn_in_levels.asked(settings)
    summary = f"burn in: {level}, with {burn_in_levels.spell(seconds)} of sustained load"
    if burn_in_levels.is_fabric_alone(settings):
        summary = "test the fabric alone"
    return Change(BURN_IN_ROLE, summary, Disruption.RESTART)


def _is_asked_for(situation: Situation) -> bool:
    """Tell whether a set-up or an upgrade is to burn the node in before it releases it."""
    return (
        situation.policy.burns_in and BURN_IN_ROLE in situation.scope and situation.settings.burn_in_level is not None
    )


def is_running(situation: Situation, placement: Placement) -> bool:
    """Tell whether an earlier run started a burn-in that has not been judged."""
    return burn_in_evidence.recorded(situation.observed, placement.burn_in_record).running


def _start_or_rejoin(situation: Situation, placement: Placement) -> Change:
    if not is_running(situation, placement):
        if situation.open_change:
            raise Refusal("An earlier change is unfinished", "", "Run node_setup.yml first")
        return _start(situation.settings)
    if situation.policy.only_tests or (_is_asked_for(situation) and not forward.plan(situation).changes):
        return Change(BURN_IN_ROLE, "attach to the burn-in that an earlier run started")
    raise Refusal(
        "A burn-in was started on this node and has not been judged",
        "",
        "Run burn_in.yml, which attaches to it. `systemctl stop accel-nodes-burn-in` on the node cuts it short",
    )


def plan(situation: Situation, placement: Placement) -> Plan:
    """Return a plan with a burn-in and nothing else: for burn_in.yml, and for any run that meets a node under load.

    A node that is under load is judged even if it has broken meanwhile.
    """
    faults = placement.judge(situation.settings, situation.observed).faults
    unchanged, change = host.unchanged(situation.observed), _start_or_rejoin(situation, placement)
    if faults and change.disruption:
        unchanged = replace(unchanged, notes=quarantine.notes(placement))
        return Plan(unchanged, faults=faults, gates=True, quarantine_reason=str(faults[0]))
    result = Plan(unchanged, (change,), certifies=verification.certifies(situation, placement), gates=True)
    if placement.workloads and situation.policy.takes_only_idle(situation.settings):
        return result  # it has got work since it was chosen, and the drain skips it
    return with_consent(situation, placement, result)


def changes(situation: Situation, placement: Placement, stack: Mapping[str, str]) -> tuple[Change, ...]:
    """Return the burn-in that a set-up or an upgrade owes, if any. `stack` is what the node will have."""
    if not _is_asked_for(situation):
        return ()
    settings, observed = situation.settings, situation.observed
    record = burn_in_evidence.recorded(observed, placement.burn_in_record)
    if stack == registry.observed_stack(observed) and burn_in_evidence.suffices(settings, observed, record):
        return ()
    if burn_in_levels.is_fabric_alone(settings):
        found = f"The node has to pass {settings.burn_in_level}, and burn_in_skip leaves out the load"
        raise Refusal(found, "", "Remove load from burn_in_skip, which is for burn_in.yml")
    return (_start(settings),)


def faults(observed: Observation, placement: Placement) -> tuple[Fault, ...]:
    """Return what keeps a node out until it passes a burn-in: a failed one, or a device that came after its pass."""
    record = burn_in_evidence.recorded(observed, placement.burn_in_record)
    if new := burn_in_evidence.untested_devices(record, observed):
        remedy = f"The node passed {record.level} before that, and stays out until it passes again: run burn_in.yml"
        return (Fault("burn-in", f"{'; '.join(map(str, new))}. {remedy}"),)
    if record.outcome != "failed":
        return ()
    if record.besides_fabric:
        remedy = "only burn_in.yml with other nodes releases it, for which the fabric alone will do"
        return (Fault("burn-in", f"its fabric failed, and {remedy}: {record.reason}"),)
    remedy = f"only burn_in.yml at that level or a higher one releases the node: {record.reason}"
    return (Fault("burn-in", f"{record.level} failed at {record.at}, and {remedy}"),)
