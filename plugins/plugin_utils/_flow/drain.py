"""The first step of a wave: take a node out of service, and prove that nothing runs on it."""

from __future__ import annotations

import contextlib

from ...module_utils._errors import Refusal
from .._components import health
from .._core.errors import Outage
from .._core.plans import Plan
from . import attempts, prepare
from .session import Session
from .state import Verdict

_STEP = "drain"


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


def _require_as_announced(session: Session, announced: Plan, plan: Plan) -> None:
    """Refuse a new plan that disrupts more than the printed one, or that evicts outside the budgets."""
    host = session.host
    has_gained_workloads = plan.workloads and not announced.workloads
    unbudgeted = has_gained_workloads and not host.budgets and host.placement.available
    if plan.disruption > announced.disruption or (plan.disruption and unbudgeted):
        raise Refusal("The node has changed since the plan", "no more disruption than was announced", "Run again")
    if plan.disruption and plan.workloads:
        session.scheduler.review_again(session)


def _plan_again(session: Session) -> Plan:
    """Return a fresh plan, since hours may have passed. A refusal leaves the node untouched."""
    announced = session.host.planned
    try:
        prepare.refresh(session)
        plan = prepare.solve(session)
        _require_as_announced(session, announced, plan)
    except Outage:
        raise
    except Refusal as refusal:
        session.host.plan = announced
        session.end(Verdict.REFUSED, refusal)
        raise
    return plan


def _abandon(session: Session, refusal: Refusal, *, passed: bool, was_gated: bool) -> None:
    """End a host whose drain cannot finish. It has not been changed, so it goes back to work unless it is faulty."""
    plan = session.host.planned
    if plan.faults and (passed or session.host.policy.mends_faults):
        session.scheduler.quarantine(session, "; ".join(map(str, plan.faults)), resume=True)
        session.did("gate")
    elif passed or not was_gated:
        session.scheduler.reopen(session, verified=passed)
    session.end(verdict_on_abandoned(session), refusal)


def drain(session: Session) -> None:
    """Gate the node if its plan says so, and drain it if the plan disrupts it."""
    host, plan = session.host, _plan_again(session)
    if plan.quarantine_reason:
        raise health.failure(plan.quarantine_reason)
    if not plan.gates:
        return
    was_gated = host.placement.gated_by_a_run
    passed = host.placement.has_passed(host.observed, host.health())
    attempts.announce(session)
    session.scheduler.gate(session, session.gate_reason)
    if not plan.disruption:
        return
    try:
        with session.phase(_STEP):
            evict(session)
    except Outage as outage:
        if _STEP in host.result.done:  # it has lost workloads, so it is not merely unreachable
            session.end(Verdict.INTERRUPTED, outage)
            with contextlib.suppress(Refusal):
                show_reason(session, str(outage))
        raise
    except Refusal as refusal:
        _abandon(session, refusal, passed=passed, was_gated=was_gated)
        raise
    if plan.workloads:
        session.did(_STEP)
