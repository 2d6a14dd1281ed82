"""Which nodes recover.yml takes in hand, and which it keeps out. It never changes a stack."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..._components import burn_in_evidence
from ..._core import recoveries
from ..._core.model import Change, Disruption, Fault, Health
from ..._core.plans import Plan, Situation
from ..._core.text import counted
from ..._plan.consent import with_consent
from ..._plan.host import unchanged
from ..._schedulers.base import Placement

_DAY = 86400


@dataclass(frozen=True)
class Decision:
    faults: tuple[Fault, ...] = ()
    attempt: bool = False
    quarantine_reason: str | None = None
    note: str | None = None


def _left_to_another_playbook(situation: Situation, placement: Placement) -> str | None:
    """Say why a node is not for recover.yml, if it is not."""
    if situation.open_change:
        return "a change is unfinished there; the playbook that began it finishes it"
    burn_in = burn_in_evidence.recorded(situation.observed, placement.burn_in_record)
    if burn_in.running or burn_in.outcome == "failed":
        return "it is in a burn-in or has failed one; only burn_in.yml releases it"
    if not situation.observed["journal"]["evidence"]:
        return "it has never been verified; node_setup.yml does that"
    return None


def _reason_to_give_up(situation: Situation, placement: Placement) -> str | None:
    """Say why a faulty node gets no further attempt, if it does not."""
    settings, earlier = situation.settings, situation.observed["journal"]["recoveries"]
    if settings.accel_retry_failed:
        return None
    still_out = placement.gated_by_a_run or not placement.has_gate
    if still_out and earlier and earlier[-1]["outcome"] == recoveries.KEPT_OUT:
        return "A reset and a reboot did not mend it"
    recent = [each for each in earlier if situation.observed_at - each["at"] < settings.accel_recover_days * _DAY]
    if len(recent) >= settings.accel_recover_attempts:
        return f"It was recovered {counted(len(recent), 'time')} in {settings.accel_recover_days} days"
    return None


def decide(situation: Situation, placement: Placement, health: Health) -> Decision:
    """Choose between an attempt, quarantine, and leaving the node as it is."""
    if note := _left_to_another_playbook(situation, placement):
        return Decision(note=note)
    gated, faults = placement.gated_by_a_run, health.faults
    if not gated:
        faults += tuple(placement.faults(situation.observed, health.offers))
    if recoveries.is_open(situation.observed) and (gated or faults):
        return Decision(faults, attempt=True)
    if not faults:
        return Decision(note="it is gated, and shows no fault that a reset could mend" if gated else None)
    if reason := _reason_to_give_up(situation, placement):
        return Decision(faults, quarantine_reason=f"{faults[0]}. {reason}")
    return Decision(faults, attempt=True)


def plan(situation: Situation, placement: Placement) -> Plan:
    """Return one node's plan for recover.yml."""
    decision = decide(situation, placement, placement.judge(situation.settings, situation.observed))
    host = replace(unchanged(situation.observed), notes=(decision.note,) if decision.note else ())
    if decision.attempt:
        attempt = Change("recovery", "reset its devices, and reboot if that is not enough", Disruption.RESTART)
        return with_consent(situation, placement, Plan(host, (attempt,), decision.faults, gates=True))
    if reason := decision.quarantine_reason:
        return Plan(host, faults=decision.faults, certifies=False, gates=True, quarantine_reason=reason)
    return Plan(host, checks_host=False, certifies=False)
