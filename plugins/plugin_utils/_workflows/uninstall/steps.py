"""The steps of uninstall.yml. They share the flow's store, locks, consent and drain."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from ....module_utils._errors import Refusal
from ....module_utils._system.uninstall import Traces
from ..._core.errors import NotDrained, anything_is_a_refusal, refusing
from ..._core.operations import Unlock
from ..._core.pod_notes import Obstacle
from ..._core.policy import Policy
from ..._core.text import counted
from ..._flow import apply, calls, drain, fleet_checks, observe, runner, store, survey, wave_gate
from ..._flow.calls import Ansible, TaskResult
from ..._flow.report import alike
from ..._flow.report.closing_table import note_lines
from ..._flow.report.last_task import failure
from ..._flow.report.plan import held_up
from ..._flow.session import Session
from ..._flow.state import HostResult, HostState, Run, Verdict, inspected, pending
from ..._kube import node
from ..._schedulers.kubernetes.placement import node_of
from ..._schedulers.kubernetes.scheduler import Kubernetes
from . import cluster, plan

# A host that has lost its accelerators, or has those of two vendors, still has our files.
POLICY = Policy("uninstall", skips_cpu_hosts=False, accepts_mixed_vendors=True, removes_plugins=True)
_TRACES = store.Key[Traces]("traces", early=True)  # of each host
_STOPPED_BY = store.Key[str]("uninstall stopped")
_WORDS: dict[Verdict | None, str] = {
    Verdict.CONFIGURED: "removed",
    Verdict.UNCHANGED: "nothing to remove",
    Verdict.WOULD_CHANGE: "would change",
}


def observe_host(ansible: Ansible, name: str) -> TaskResult:
    """Read one host's state, and what else the collection has left on it."""
    result = HostResult(name)
    try:
        with anything_is_a_refusal():
            observe.observe(ansible, result, ansible.read_variables(), POLICY)
            if result.state:
                _TRACES.of(name).put(calls.ask(ansible, plan.find_traces(result.state.settings)))
    except Refusal as refusal:
        runner.end_untouched(result, refusal)
    store.save(result)
    return {}


def _intentions(host: HostState) -> list[str]:
    plan = host.planned
    lines = [f"- {change.summary}" for change in plan.changes]
    if plan.disruption and host.placement.has_gate:
        lines.insert(0, f"- drain ({counted(plan.workloads, 'workload')})")
    return lines + [f"note: {note}" for note in (*plan.host.notes, *host.notes) if not isinstance(note, Obstacle)]


def _plan_text(results: Sequence[HostResult], removals: Sequence[str]) -> str:
    """Return what each kind of host will lose, what may hold up the drains, and what goes from the cluster."""
    hosts = [host for host in pending(results) if host.plan]
    intentions = {host.name: found for host in hosts if (found := _intentions(host))}
    lines = []
    for names in alike.by_shape(intentions):
        lines.append(f"{alike.named(names, alike.SMALL_FLEET)}:")
        lines += [f"  {line}" for line in alike.shared({name: intentions[name] for name in names}, len(results))]
    lines += held_up(hosts)
    return "\n".join([*lines, *(f"In the cluster: {title}" for title in removals)])


def _plan_hosts(run: Run, results: Sequence[HostResult], *, check_mode: bool) -> list[str]:
    """Plan each host, and take the cluster's lock. Return the title of each removal that is due in the cluster."""
    removals = []
    survey.assign(run.schedulers, inspected(results))
    fleet_checks.refuse_duplicates(pending(results))
    for scheduler, hosts in run.by_scheduler(pending(results)):
        with refusing(*hosts):
            scheduler.begin(hosts, run.holder)
            survey.place(scheduler, hosts)
            for host in pending(each.result for each in hosts):
                with refusing(host):
                    survey.inherit_node_lock(run, host)
                    host.plan = plan.plan(host.situation(), _TRACES.of(host.name).require(), host.placement)
            if isinstance(scheduler, Kubernetes):
                removals += cluster.reserve(scheduler, hosts, check_mode=check_mode)
    return removals


def plan_all(ansible: Ansible) -> TaskResult:
    """Plan the whole run, and print the plan."""
    run = survey.new_run(ansible)
    results = [store.load(name) for name in run.hosts]
    removals = _plan_hosts(run, results, check_mode=ansible.check_mode)
    ansible.say(_plan_text(results, removals))
    for host in pending(results):
        if host.planned.is_empty:
            host.result.end(Verdict.UNCHANGED)
        elif ansible.check_mode:
            host.result.end(Verdict.WOULD_CHANGE)
    store.RUN.put(run)
    store.save(*results)
    return {"changed": ansible.check_mode and bool(removals)}


def _drain(session: Session) -> None:
    """Gate and drain the node. If that fails, the host is as it was, and so the node goes back to what it did."""
    host, scheduler, before = session.host, session.scheduler, session.host.placement
    if before.has_gate:
        host.budgets = tuple(scheduler.budgets(before)) if before.available else ()
        scheduler.open_wave()
        wave_gate.require_room(scheduler, [host])
    own_node = node_of(before)
    scheduler.gate(session, own_node.annotations.get(node.REASON, "") if own_node and before.gated else plan.GATED)
    try:
        with session.phase("drain"):
            drain.evict(session)
    except Refusal as refusal:
        session.end(Verdict.INTERRUPTED, refusal)
        with contextlib.suppress(Refusal):
            if before.gated:
                scheduler.resume(session)
            else:
                scheduler.reopen(session, verified=before.is_released)
            session.end(drain.verdict_on_abandoned(session), refusal)
        raise


def _plan_again(session: Session) -> None:
    host, announced = session.host, session.host.planned.disruption
    traces = session.ask(plan.find_traces(host.settings))
    session.observe()
    session.scheduler.refresh(session)
    host.plan = plan.plan(host.situation(), traces, host.placement)
    if host.plan.disruption > announced:
        raise Refusal("The node has changed since the plan", "no more disruption than was announced", "Run again")


@anything_is_a_refusal()
def _remove(session: Session) -> None:
    host = session.host
    _plan_again(session)
    if host.planned.disruption:
        _drain(session)
    with session.phase("uninstall"):
        apply.carry_out(session, host.planned.host.changes)
        if isinstance(session.scheduler, Kubernetes):
            session.scheduler.access(session).edit(plan.unmark)
        session.call(plan.ForgetNode())
    host.locked = False
    host.notes.extend(host.planned.host.notes)
    session.end(Verdict.CONFIGURED)


def _end_host(session: Session, refusal: Refusal) -> None:
    if session.host.is_pending:
        session.end(Verdict.REFUSED if isinstance(refusal, NotDrained) else Verdict.FAILED, refusal)
    with contextlib.suppress(Refusal):
        session.call(Unlock())


def remove(ansible: Ansible, name: str, *, disruptive: bool) -> TaskResult:
    """Uninstall from one host. The nodes that need a drain come one at a time, and stop at the first failure."""
    result = store.load(name)
    if result.state and result.verdict is Verdict.WOULD_CHANGE and not disruptive:
        return runner.preview(result.state)
    host = runner.load_pending(name)
    if not host or bool(host.planned.disruption) != disruptive:
        return {"skipped": True}
    if disruptive and (failed := _STOPPED_BY.get()):
        host.result.end(Verdict.NOT_STARTED, f"The drains stopped because {failed} did not succeed.")
        store.save(host.result)
        return {"changed": False}
    host.started = ansible.clock.time()
    outcome = runner.run_step(ansible, host, _remove, _end_host)
    if disruptive and not host.result.succeeded:
        _STOPPED_BY.put(name)
    return {"changed": outcome["changed"] or host.result.succeeded}


def _word(result: HostResult) -> str:
    return _WORDS.get(result.verdict, result.verdict_text)


def _outcomes(results: Sequence[HostResult]) -> list[str]:
    """Return the hosts' notes, and then how each has ended, the bad ones last."""
    endings = []
    for result in sorted(results, key=lambda each: not each.succeeded):
        text = f"{_word(result)}: {result.reason}" if result.reason else _word(result)
        if result.evicted and not result.succeeded:
            text += f"\nevicted {', '.join(result.evicted)}"
        endings.append((result.name, text))
    return [*note_lines(results), *alike.paragraphs(endings)]


def finish(ansible: Ansible) -> TaskResult:
    """Remove the cluster's objects, and print each host's outcome. No host succeeds while that work is left over."""
    run = store.RUN.require()
    done = []
    run.attach(ansible.clock, runner.OUTAGE_TIMEOUT)
    results = [store.load(name) for name in run.hosts]
    try:
        for scheduler in run.schedulers:
            if isinstance(scheduler, Kubernetes) and scheduler.is_locked:
                for title in cluster.remove_objects(scheduler, ansible.say):
                    done.append(f"Done: {title}")
    except Refusal as refusal:
        for result in results:
            if result.succeeded:
                result.end(Verdict.INTERRUPTED, f"The host is done, but not the cluster's objects. {refusal}")
                store.save(result)
    ansible.say("\n".join([*done, *_outcomes(results)]))
    return {"changed": bool(done)}


def verdict(name: str) -> TaskResult:
    """Turn one host's verdict into its task's result."""
    result = store.load(name)
    if not result.succeeded:
        return failure(_word(result))
    return {"changed": result.verdict is Verdict.WOULD_CHANGE, "msg": _word(result)}
