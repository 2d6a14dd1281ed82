"""Which nodes recover.yml takes in hand, and which it keeps out. It never changes a stack."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..._components import burn_in_evidence, fixes
from ..._core import recoveries
from ..._core.model import Change, Disruption, Fault, Health
from ..._core.plans import Plan, Situation
from ..._core.text import counted
from ..._plan import quarantine
from ..._plan.consent import with_consent
from ..._plan.host import unchanged
from ..._schedulers.base import Placement

_DAY = 86400
IN_VAIN = "A reset and a reboot did not mend it"
CYCLED_IN_VAIN = "A reset, a reboot and a power cycle did not mend it"
_GATED = "it is gated, and shows no fault that a reset could mend; node_setup.yml verifies and releases it"


@dataclass(frozen=True)
class Decision:
    faults: tuple[Fault, ...] = ()
    attempt: bool = False
    quarantine_reason: str | None = None
    note: str | None = None


def left_to_another_playbook(situation: Situation, placement: Placement) -> str | None:
    """Say why a node is not for recover.yml, if it is not."""
    if situation.open_change:
        return "a change is unfinished there; the playbook that began it finishes it"
    burn_in = burn_in_evidence.recorded(situation.observed, placement.burn_in_record)
    if burn_in.running or burn_in.outcome == "failed":
        return "it is in a burn-in or has failed one; only burn_in.yml releases it"
    if not situation.observed["journal"]["evidence"]:
        return "it has never been verified; node_setup.yml does that"
    if not placement.gated_by_a_run and (owner := placement.coming_driver(situation.observed, situation.observed_at)):
        return f"it has just started, and {owner} has yet to load its driver"
    return None


def reboot_obstacle(situation: Situation) -> str | None:
    """Say why recover.yml may not reboot the node, if it may not."""
    boot = situation.observed["boot"]
    if situation.is_controller:
        return "it runs Ansible"
    if not situation.settings.accel_allow_reboot:
        return "accel_allow_reboot is false"
    if boot["next_kernel"] not in (None, situation.observed["kernel"]):
        return f"a reboot would start kernel {boot['next_kernel']}"
    return None


def not_rebooted(obstacle: str) -> str:
    """Return the reason for which a node stays out that only a reboot could still help."""
    return f"A reset did not mend it, and it was not rebooted because {obstacle}"


def reason_to_give_up(situation: Situation, placement: Placement, faults: Sequence[Fault]) -> str | None:
    """Say why a faulty node gets no further attempt, if it does not."""
    settings, earlier = situation.settings, situation.observed["journal"]["recoveries"]
    if settings.accel_retry_failed:
        return None
    if any(map(fixes.is_worn_out, faults)):
        return "No reset or reboot mends a device that is worn out"
    if placement.gated_by_a_run or not placement.has_gate:
        outcome = recoveries.last_outcome(situation.observed)
        if outcome == recoveries.KEPT_OUT:
            return IN_VAIN
        if outcome == recoveries.CYCLED_IN_VAIN:
            return CYCLED_IN_VAIN
        if outcome == recoveries.NOT_REBOOTED and (obstacle := reboot_obstacle(situation)):
            return not_rebooted(obstacle)
    recent = [each for each in earlier if situation.observed_at - each["at"] < settings.accel_recover_days * _DAY]
    if len(recent) >= settings.accel_recover_attempts:
        return f"It was recovered {counted(len(recent), 'time')} in {counted(settings.accel_recover_days, 'day')}"
    return None


def decide(situation: Situation, placement: Placement, health: Health) -> Decision:
    """Choose between an attempt, quarantine, and leaving the node as it is."""
    if note := left_to_another_playbook(situation, placement):
        return Decision(note=note)
    gated, faults = placement.gated_by_a_run, health.faults
    if not gated:
        faults += tuple(placement.faults(situation.observed, health.offers))
    if recoveries.is_open(situation.observed) and (gated or faults):
        return Decision(faults, attempt=True)
    if not faults:
        return Decision(note=_GATED if gated else None)
    if reason := reason_to_give_up(situation, placement, faults):
        return Decision(faults, quarantine_reason=f"{faults[0]}. {reason}")
    return Decision(faults, attempt=True)


def _attempt(situation: Situation) -> Change:
    if obstacle := reboot_obstacle(situation):
        return Change("recovery", f"reset its devices; it will not be rebooted, because {obstacle}", Disruption.RESTART)
    last = ", and then cycle its power" if situation.settings.accel_bmc_address else ""
    return Change("recovery", f"reset its devices, and reboot if that is not enough{last}", Disruption.REBOOT)


def plan(situation: Situation, placement: Placement) -> Plan:
    """Return one node's plan for recover.yml."""
    decision = decide(situation, placement, placement.judge(situation.settings, situation.observed))
    host = replace(unchanged(situation.observed), notes=(decision.note,) if decision.note else ())
    if decision.attempt:
        return with_consent(situation, placement, Plan(host, (_attempt(situation),), decision.faults, gates=True))
    if reason := decision.quarantine_reason:
        host = replace(host, notes=quarantine.notes(placement))
        return Plan(host, faults=decision.faults, certifies=False, gates=True, quarantine_reason=reason)
    return Plan(host, checks_host=False, certifies=False)
