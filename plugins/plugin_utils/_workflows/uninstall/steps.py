"""The steps of uninstall.yml. They share the flow's store, locks, consent and drain."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from ....module_utils._errors import Refusal
from ....module_utils._system.uninstall import Traces
from ..._flow import apply, guards, observe, schedule, session, steps, store, survey
from ..._flow import drain as disrupt
from ..._flow.report import printable
from ..._flow.session import Ansible, Session
from ..._flow.store import Entry, Run, Verdict, Work
from ..._kube import gate, node
from ..._kube.api import Api
from ..._kube.lease import Lease
from ..._plan import budgets
from ..._reports import text
from ..._schedulers.kubernetes import obstacles
from ..._schedulers.kubernetes.monitoring import textfile
from . import objects, plan

Outcome = dict[str, Any]
_WORDS = {Verdict.CONFIGURED: "removed", Verdict.UNCHANGED: "nothing to remove", Verdict.WOULD_CHANGE: "would change"}


def _traces(textfile_directory: str) -> session.Call:
    return "traces", {"files": [f"{textfile_directory}/{textfile.NAME}"]}


def _replan(work: Work, traces: Traces) -> None:
    work.plan = plan.plan(work.situation(), traces, work.circumstances())


def first(ansible: Ansible, host: str, read: Callable[[], Mapping[str, Any]]) -> Outcome:
    entry = Entry(host)
    try:
        with guards.anything_is_a_refusal():
            observe.observe(ansible, entry, read(), "uninstall", frozenset())
            if entry.work:
                entry.verdict, entry.reason = None, ""  # a host that has lost its accelerators keeps our files
                (traces,) = session.call(ansible, [_traces(entry.work.settings.monitoring_textfile_directory)])
                store.put(f"traces {host}", traces)
    except Refusal as refusal:
        steps.end_untouched(entry, refusal)
    store.save(entry)
    return {}


def _staying(api: Api, leaving: Sequence[Work]) -> list[str]:
    """The Nodes that go on needing the cluster's objects."""
    names = {work.node.name for work in leaving if work.node}
    return [each.name for each in node.read_all(api) if node.STATE in each.annotations and each.name not in names]


def _listing(entries: Sequence[Entry], lines_of: Callable[[Entry], Sequence[str]]) -> Iterator[str]:
    alike: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for entry in entries:
        if lines := tuple(lines_of(entry)):
            alike[lines].append(entry.host)
    for lines, hosts in alike.items():
        yield f"{text.some(hosts, 24)}:"
        yield from (f"  {line}" for line in lines)


def _intentions(entry: Entry) -> list[str]:
    if not (entry.work and entry.work.plan) or entry.verdict:
        return []
    planned = entry.work.plan
    drain = [f"drain ({text.counted(planned.workloads, 'workload')})"] if planned.disruption and entry.work.node else []
    notes = (f"note: {note}" for note in (*planned.host.notes, *entry.notes))
    return [*drain, *(change.summary for change in planned.changes), *notes]


def _refuse_drains_without_room(policy: budgets.Policy, hosts: survey.Pending, api: Api) -> None:
    """Each node is back before the next one drains, so room for one is enough."""
    drained = [(entry, work) for entry, work in hosts if work.planned.disruption]
    nodes = policy.census(node.read_all(api), (work.node for _, work in drained)) if drained else []
    usage = budgets.usage(policy, nodes)
    room = usage.room
    for entry, work in drained:
        if full := [budget for budget in policy.spent_by(work.node) if room[budget] < 1]:
            entry.end(Verdict.REFUSED, usage.used_up(full[0]))


def _plan_all(ansible: Ansible, run: Run, entries: Sequence[Entry]) -> None:
    survey.refuse_duplicates(survey.pending(entries))
    joined = [(entry, work) for entry, work in survey.pending(entries) if work.observed["activity"]["joined"]]
    lease = None
    with survey.refusing(*(entry for entry, _ in joined)):
        if joined:
            survey.require_agreement(joined, survey.CLUSTER_WIDE, "in a run, which handles one cluster")
            settings = joined[0][1].settings
            api = ansible.connect(settings)
            lease = Lease(api, settings.accel_namespace, run.holder)
            lease.require_free(settings.accel_lock_takeover)
            survey.match_nodes(joined, api)
            run.cluster = settings
            run.policy = schedule.policy_of(joined, run)
    for entry, work in survey.pending(entries):
        with survey.refusing(entry), guards.anything_is_a_refusal():
            survey.inherit_node_lock(run, work)
            _replan(work, store.get(f"traces {entry.host}"))
    with survey.refusing(*(entry for entry, _ in joined)):
        if lease and run.cluster and run.policy:
            obstacles.review_pods(survey.pending(entries), api)
            _refuse_drains_without_room(run.policy, survey.pending(entries), api)
            leaving = [work for _, work in survey.pending(entries)]
            evicts = [("create", "", "pods/eviction", "")] if any(work.planned.disruption for work in leaving) else []
            api.require_rights([("patch", "", "nodes", ""), *evicts])
            run.cluster_tasks[""] = [] if _staying(api, leaving) else objects.removals(api, run.cluster)[0]
            for task in run.cluster_tasks[""]:
                task.apply(api, dry_run=True)
            if not ansible.check_mode:
                lease.acquire(run.cluster.accel_lock_takeover, next((w.node.name for w in leaving if w.node), None))
                run.locked = True


def plan_all(ansible: Ansible, hosts: Sequence[str]) -> Outcome:
    run, entries = Run(steps.holder(), list(hosts)), [store.entry(host) for host in hosts]
    _plan_all(ansible, run, entries)
    in_cluster = [f"In the cluster: {task.title}" for task in run.cluster_tasks.get("", ())]
    ansible.say("\n".join([*_listing(entries, _intentions), *in_cluster]))
    for entry, work in survey.pending(entries):
        if work.planned.is_empty or ansible.check_mode:
            entry.end(Verdict.UNCHANGED if work.planned.is_empty else Verdict.WOULD_CHANGE)
    store.save(run)
    for entry in entries:
        store.save(entry)
    return {"changed": ansible.check_mode and bool(in_cluster)}


def _drain(current: Session) -> None:
    held = current.work.node
    if held and current.run.policy:
        current.work.budgets = current.run.policy.spent_by(held)
        schedule.require_room(current.run, [(current.entry, current.work)], current.api)
    was_gated = bool(held and held.gated)
    verified = bool(held and held.labels.get(node.VERIFIED) == "true")
    current.edit_node(gate.close(held.annotations.get(node.REASON, "") if held and was_gated else plan.GATED))
    try:
        with current.phase("drain"):
            disrupt.empty(current)
    except Refusal as refusal:
        current.entry.end(Verdict.INTERRUPTED, refusal)
        with contextlib.suppress(Refusal):  # the host is as it was, so the node goes back to work
            current.edit_node(gate.resume if was_gated else gate.release(verified=verified))
            current.entry.end(disrupt.abandoned(current), refusal)
        raise


def _remove(current: Session) -> None:
    work, announced = current.work, current.work.planned.disruption
    traces = current.call(_traces(current.settings.monitoring_textfile_directory))
    current.observe()
    current.read_cluster()
    _replan(work, traces)
    if work.planned.disruption > announced:
        raise Refusal("The node has changed since the plan", "no more disruption than was announced", "Run again")
    if work.planned.disruption:
        _drain(current)
    with current.phase("uninstall"):
        apply.carry_out(current, work.planned.host.changes)
        current.edit_node(plan.unmark)
        current.call(("forget", {}))
    work.locked = False
    current.entry.notes += work.planned.host.notes


def remove(ansible: Ansible, host: str, *, disruptive: bool) -> Outcome:
    """The nodes that need a drain come one at a time, and stop at the first failure."""
    entry = store.entry(host)
    if entry.verdict or not entry.work or bool(entry.work.planned.disruption) != disruptive:
        return {"skipped": True}
    entry.work.started = ansible.clock.time()
    current = Session(ansible, store.current_run(), entry, entry.work)
    if disruptive and (failed := store.get("uninstall stopped")):
        entry.end(Verdict.NOT_STARTED, f"The drains stopped because {failed} did not succeed.")
    else:
        try:
            with guards.dying_with_the_controller(ansible.clock), guards.anything_is_a_refusal():
                _remove(current)
            entry.end(Verdict.CONFIGURED)
        except Refusal as refusal:
            if entry.verdict is None:
                entry.end(Verdict.REFUSED if isinstance(refusal, disrupt.NotDrained) else Verdict.FAILED, refusal)
            if disruptive:
                store.put("uninstall stopped", host)
            with contextlib.suppress(Refusal):
                current.call(("unlock", {}))
    store.save(entry)
    return {"changed": current.changed or entry.verdict is Verdict.CONFIGURED}


def _outcome(entry: Entry) -> list[str]:
    word = _WORDS.get(entry.verdict, entry.verdict.value) if entry.verdict else "NO VERDICT"
    return [f"{word}: {entry.reason}" if entry.reason else word, *(f"note: {note}" for note in entry.notes)]


def _remove_objects(ansible: Ansible, run: Run) -> Iterator[str]:
    """Remove the cluster's objects unless a Node still needs them, and unlock. Yield the title of each."""
    if not (run.cluster and run.locked):
        return
    api = ansible.connect(run.cluster, patience=60)
    lease = Lease(api, run.cluster.accel_namespace, run.holder)
    try:
        lease.keep()
        if staying := _staying(api, ()):
            ansible.say(f"The cluster's objects stay for {text.some(staying, 6)}.")
        tasks, hidden = ([], []) if staying else objects.removals(api, run.cluster)
        if hidden:
            ansible.say(f"The kubeconfig may not list {', '.join(hidden)}. Any of the collection's are still there.")
        for task in tasks:
            task.apply(api, dry_run=False)
            yield task.title
    finally:
        with contextlib.suppress(Refusal):  # it expires by itself
            lease.release()


def finish(ansible: Ansible) -> Outcome:
    """Remove the cluster's objects, and print each host's outcome. No host succeeds while that work is left over."""
    run, done = store.current_run(), []
    entries = [store.entry(host) for host in run.hosts]
    try:
        for title in _remove_objects(ansible, run):
            done.append(f"Done: {title}")
    except Refusal as refusal:
        for entry in entries:
            if entry.verdict and entry.verdict.good:
                entry.end(Verdict.INTERRUPTED, f"The host is done, but not the cluster's objects. {refusal}")
                store.save(entry)
    ansible.say("\n".join([*_listing(entries, _outcome), *done]))
    return {"changed": bool(done)}


def verdict(host: str) -> Outcome:
    entry = store.entry(host)
    outcome = {"msg": printable(_outcome(entry)[0])}
    if entry.verdict is Verdict.WOULD_CHANGE and entry.work:
        return outcome | session.would_change(entry.work)
    return outcome | {"failed": not (entry.verdict and entry.verdict.good)}
