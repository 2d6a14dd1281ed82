"""Taking a node out of service, and proving that nothing runs on it."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from ...module_utils._errors import Refusal
from .._components import health
from .._kube import drain as eviction
from .._kube import drainable, gate, node, pods
from .._kube.api import Rejected, Unavailable
from .._kube.drainable import NotDrained as NotDrained
from .._kube.lease import LeaseLost
from .._plan.node import Plan
from .._schedulers import occupants
from .._schedulers.kubernetes import plugins, stranding
from .._schedulers.kubernetes.monitoring import exporters
from . import attempts, prepare
from .session import Session, Unreachable
from .store import Verdict

_STEP = "drain"
_FRESH = 3  # seconds for which the cluster's part of a proof holds


def _is_outage(refusal: Refusal) -> bool:
    return isinstance(refusal, (Unreachable, Unavailable, Rejected, LeaseLost))


def is_interruption(refusal: Refusal) -> bool:
    """It says nothing about the stack, so nothing is rolled back and the next run carries on."""
    return _is_outage(refusal) or isinstance(refusal, NotDrained)


def explain(session: Session, reason: str) -> None:
    """Put the reason on a gated Node. One that has registered anew in the middle of a change is gated again."""
    work = session.work
    if work.node and (work.node.state.gated or (work.begun and work.planned.gates)):
        session.edit_node(gate.close(reason))


def _require_cordoned(found: node.Node | None) -> None:
    if found and not found.unschedulable:
        raise NotDrained("Someone uncordoned the Node", "it to stay out of service", "Run again")


def _require_unoccupied(session: Session, staying: Sequence[pods.Pod] | None = None) -> None:
    """Ask the host what uses it. Before the evictions, only the host's own processes and the `staying` pods count."""
    work, deadline = session.work, session.clock.monotonic() + occupants.GRACE
    while True:
        activity = session.call(("activity", {}))
        holders = occupants.holders(work.settings, work.observed, activity)
        if staying is not None:
            holders = occupants.lasting(holders, staying)
        try:
            return occupants.refuse(
                activity, holders, work.pods if staying is None else staying, in_cluster=work.node is not None
            )
        except NotDrained:
            if session.clock.monotonic() >= deadline:
                raise
        session.clock.sleep(2)


def prove_drained(session: Session) -> None:
    """Asked again just before each disruption, since pods can come back and host processes can start.

    The host can take long to answer, so the cluster is asked after it as well.
    """
    work, started = session.work, session.clock.monotonic()

    def require_empty() -> None:
        session.fence()
        session.read_cluster()
        _require_cordoned(work.node)
        if back := [pod for pod in work.pods if pod.is_workload or (pod.devices and pods.COMPONENT not in pod.labels)]:
            raise NotDrained(f"{pods.names(back)} runs on the drained node", "no workload", "Keep it off and run again")

    require_empty()
    _require_unoccupied(session)
    if session.clock.monotonic() - started > _FRESH:
        require_empty()


def _paused(session: Session, found: node.Node) -> list[str]:
    return plugins.foreign_pause_labels(session.settings, session.work.observed, found, session.work.pods)


def _evict(session: Session, found: node.Node) -> None:
    """Evict the workloads, and record those that it has cost, whatever ends it."""

    def require_ours() -> None:
        session.fence()
        _require_cordoned(current := node.read(session.api, found.name))
        if current.state.gated and not current.tainted:  # verification lifts it, and many pods tolerate a cordon
            session.edit_node(gate.close(current.annotations.get(node.REASON, "")))

    def require_vacable() -> None:
        session.read_cluster()
        running, paused = session.work.pods, _paused(session, found)
        drainable.refuse_staying(running, paused)
        _require_unoccupied(session, [pod for pod in running if drainable.stays(pod, paused)])

    attempt = eviction.Drain(session.api, found.name, session.settings, session.report)
    try:
        attempt.run(require_ours, require_vacable)
    finally:
        if attempt.evicted:
            session.did(_STEP)
            session.entry.notes.append(f"evicted {pods.names(attempt.evicted.values(), most=None)}")


def empty(session: Session, *, keep_plugins: bool = False) -> None:
    """Drain a gated node, and prove it."""
    work = session.work
    if work.node:
        _evict(session, work.node)
        labels = [*_paused(session, work.node), *(() if keep_plugins else plugins.SELECTOR_LABELS)]
        labels += exporters.LABELS  # they hold the devices too
        session.edit_node(plugins.before_pause(work.settings, work.observed, work.pods), gate.pause(labels))
        eviction.await_paused(session.api, work.node.name, [*labels, node.VERIFIED], work.settings, session.report)
    prove_drained(session)


def abandoned(session: Session) -> Verdict:
    """Give the verdict on a drain that was given up. A node is refused only if it has lost no pod."""
    return Verdict.INTERRUPTED if _STEP in session.entry.done else Verdict.REFUSED


def _plan_again(session: Session) -> Plan:
    work = session.work
    announced = work.planned
    try:
        prepare.refresh(session)  # hours may have passed since the plan
        plan = prepare.solve(session)
        unbudgeted = (
            plan.workloads and not announced.workloads and not work.budgets and work.node and work.node.available
        )
        if plan.disruption > announced.disruption or (plan.disruption and unbudgeted):
            raise Refusal("The node has changed since the plan", "no more disruption than was announced", "Run again")
        if plan.disruption and plan.workloads:
            stranding.require_consent(work, *stranding.Names(session.api).changes(work))
    except Refusal as refusal:
        if not _is_outage(refusal):
            work.plan = announced
            session.entry.end(Verdict.REFUSED, refusal)
        raise
    return plan


def drain(session: Session) -> None:
    work, plan = session.work, _plan_again(session)
    if plan.condemned:
        raise health.failure(plan.condemned)
    if not plan.gates:
        return
    was_gated = bool(work.node and work.node.state.gated)
    passed = health.has_passed(work.observed, health.judge(work.settings, work.observed), work.node)
    attempts.announce(session)
    session.edit_node(gate.close(f"Being changed and verified by {session.run.holder.name}"))
    if not plan.disruption:
        return
    try:
        with session.phase(_STEP):
            empty(session)
    except Refusal as refusal:
        if not _is_outage(refusal):
            if plan.faults and (passed or work.mode == "recover"):
                session.edit_node(gate.resume, gate.condemn("; ".join(map(str, plan.faults))))
                session.did("gate")
            elif passed or not was_gated:  # the host is as it was, so the node goes back to work
                session.edit_node(gate.release(verified=passed))
            session.entry.end(abandoned(session), refusal)
        elif _STEP in session.entry.done:
            session.entry.end(Verdict.INTERRUPTED, refusal)
            with contextlib.suppress(Refusal):
                explain(session, str(refusal))
        raise
    if plan.workloads:
        session.did(_STEP)
