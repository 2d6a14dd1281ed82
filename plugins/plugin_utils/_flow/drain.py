"""The first step of a wave: take a node out of service, and prove that nothing runs on it."""

from __future__ import annotations

import contextlib
from dataclasses import replace

from ...module_utils._errors import Refusal
from .._components import health
from .._core.errors import NotDrained, Outage
from .._core.plans import Plan
from .._core.text import counted, some
from . import attempts, bundles, prepare
from .session import Session
from .state import BeforeTheGate, Verdict

_STEP = "drain"
_MOST_WAITS = 20  # with no lock, for one drain. Each nests the tasks deeper, so after these it waits in its step.


def evict(session: Session, *, keep_plugins: bool = False) -> None:
    """Move the workloads off a gated node, and prove that it is idle."""
    session.scheduler.evict(session, keep_plugins=keep_plugins)
    session.scheduler.require_idle(session)


def show_reason(session: Session, reason: str) -> None:
    """Put a reason on a gated node. One that has registered anew in the middle of a change is gated again."""
    host = session.host
    if host.placement.gated_by_a_run or (host.begun and host.planned.gates):
        session.scheduler.gate(session, reason)


def verdict_on_abandoned(session: Session) -> Verdict:
    """Return the verdict on a drain that was given up. A node is only refused if it has lost no workload."""
    return Verdict.INTERRUPTED if _STEP in session.host.result.done else Verdict.REFUSED


def _more_than_announced() -> Refusal:
    return Refusal("The node has changed since the plan, and needs more than was announced", "", "Run again")


def _require_as_announced(session: Session, announced: Plan, plan: Plan) -> None:
    """Refuse a new plan that disrupts more than the printed one, or that evicts outside the budgets."""
    host = session.host
    has_gained_workloads = plan.workloads and not announced.workloads
    unbudgeted = has_gained_workloads and not host.budgets and host.placement.available
    if plan.disruption > announced.disruption or (plan.disruption and unbudgeted):
        raise _more_than_announced()
    if plan.disruption and plan.workloads:
        session.scheduler.review_again(session)


def _plan_again(session: Session) -> Plan:
    """Return a fresh plan, since hours may have passed. A refusal leaves the node untouched."""
    announced = session.host.planned
    try:
        prepare.refresh(session)
        plan = prepare.solve(session)
        _require_as_announced(session, announced, plan)
        bundles.load_images(session)
    except Outage:
        raise
    except Refusal as refusal:
        session.host.plan = announced
        session.end(Verdict.REFUSED, refusal)
        raise
    return plan


def keep_out_if_faulty(session: Session, *, had_passed: bool) -> bool:
    """Quarantine a faulty node whose change does not go ahead, unless it never had a pass to lose. Tell whether so."""
    plan = session.host.planned
    if not (plan.faults and (had_passed or session.host.policy.mends_faults)):
        return False
    session.scheduler.quarantine(session, "; ".join(map(str, plan.faults)), resume=True)
    session.did("gate")
    return True


def refuse_before_the_gate(session: Session, refusal: Refusal) -> None:
    """End a host whose change does not begin. It keeps its work, unless it is faulty."""
    host = session.host
    session.end(Verdict.REFUSED, refusal)
    with contextlib.suppress(Refusal):
        keep_out_if_faulty(session, had_passed=host.placement.has_passed(host.observed, host.health()))


def _give_back(session: Session, before: BeforeTheGate) -> None:
    """Return a gated host that has not been changed to its work, unless it is faulty."""
    if not keep_out_if_faulty(session, had_passed=before.had_passed) and (before.had_passed or not before.was_gated):
        session.scheduler.reopen(session, verified=before.had_passed)


def _abandon(session: Session, refusal: Refusal, before: BeforeTheGate) -> None:
    """End a host whose drain cannot finish."""
    _give_back(session, before)
    session.end(verdict_on_abandoned(session), refusal)


def _skips_for_its_work(session: Session, before: BeforeTheGate) -> bool:
    """Give back and end a host that was chosen for being idle, and no longer is. Tell whether so."""
    host = session.host
    if not (host.policy.takes_only_idle(host.settings) and host.planned.disruption and host.placement.workloads):
        return False
    if host.placement.gated_by_a_run:
        _give_back(session, before)
    session.end(Verdict.SKIPPED, f"It is due, and has begun to run {some(host.placement.workloads, 3)}.")
    return True


def _plan_under_the_gate(session: Session) -> None:
    """Bring the host's own changes up to date, after a time in which others may have worked on the gated node.

    The rest of the plan stays, since the gate and the drain hide the reasons for it.
    """
    host, announced = session.host, session.host.planned
    if not host.policy.plans_roles:
        session.observe()
        return
    try:
        prepare.refresh(session)
        plan = prepare.solve(session)
    finally:
        host.plan = announced
    if plan.quarantine_reason:
        host.plan = replace(announced, faults=plan.faults)
        raise health.failure(plan.quarantine_reason)
    host.plan = replace(announced, host=plan.host, rollback_reason=plan.rollback_reason)
    if host.plan.disruption > announced.disruption:
        raise _more_than_announced()


def confirm(session: Session) -> None:
    """Plan a drained node again after the user's own work on it, and prove again that it is idle."""
    _plan_under_the_gate(session)
    with session.phase(_STEP):
        evict(session)


def _close_gate(session: Session) -> BeforeTheGate | None:
    """Gate the node if a fresh plan says so, and then return what it was before."""
    host = session.host
    plan = _plan_again(session)
    if host.policy.skips_maintenance and host.maintenance:  # it began while this run waited
        host.result.skip_for(host.maintenance)
        return None
    if plan.quarantine_reason:
        raise health.failure(plan.quarantine_reason)
    if not plan.gates:
        return None
    before = BeforeTheGate(host.placement.gated_by_a_run, host.placement.has_passed(host.observed, host.health()))
    if _skips_for_its_work(session, before):
        return None
    attempts.announce(session)
    session.scheduler.forget_awaited_boot(session)
    session.scheduler.gate(session, session.gate_reason)
    if host.policy.takes_only_idle(host.settings):
        session.scheduler.refresh(session)  # a pod may have come just before the gate closed
        if _skips_for_its_work(session, before):
            return None
    return before


def _require_own_gate(session: Session) -> None:
    """End a host that another run has released or taken over while this one held no lock. It is that run's now."""
    session.scheduler.refresh(session)
    if not session.host.placement.shows_reason(session.gate_reason):
        refusal = Refusal("Another run released the node or took it over while this one waited", "", "Run again")
        session.end(verdict_on_abandoned(session), refusal)
        session.host.hooks.clear()
        raise refusal


def _evict_or_stop_to_wait(session: Session) -> None:
    """Drain the node, or leave in `awaited` the workloads for which the run is to wait with no lock."""
    host, now = session.host, session.clock.monotonic()
    left = len(host.placement.workloads)
    with session.phase(_STEP, f"{counted(left, 'workload')} to move" if left else "proving that it is idle"):
        if len(host.waits) >= _MOST_WAITS:
            evict(session)
        elif awaited := session.scheduler.evict_unless_waiting(session, host.seconds_waited(now)):
            host.awaited = awaited
            host.waits.append(session.clock.monotonic())
            return
        else:
            session.scheduler.require_idle(session)
    host.result.was_drained = True
    if host.planned.workloads:
        session.did(_STEP)


def drain(session: Session) -> None:
    """Gate the node if its plan says so, and drain it if the plan disrupts it.

    After each time that the run has waited with no lock, this is called again for every host of the wave.
    """
    host = session.host
    has_waited = host.before_the_gate is not None
    if has_waited:
        _require_own_gate(session)
    else:
        host.before_the_gate = _close_gate(session)
    if host.before_the_gate is None:
        return
    try:
        if has_waited:
            if session.run.stopped:
                raise NotDrained(session.run.stopped, "", "")
            _plan_under_the_gate(session)
        if host.planned.disruption:
            _evict_or_stop_to_wait(session)
    except Outage as outage:
        if _STEP in host.result.done:  # it has lost workloads, so it is not merely unreachable
            session.end(Verdict.INTERRUPTED, outage)
            with contextlib.suppress(Refusal):
                show_reason(session, str(outage))
        raise
    except Refusal as refusal:
        _abandon(session, refusal, host.before_the_gate)
        raise
