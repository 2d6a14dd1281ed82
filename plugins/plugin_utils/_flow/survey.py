"""The second step, once for the run: read the cluster, resolve the stacks, plan, and take the lock."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Iterator, Sequence

from ...module_utils._errors import Refusal
from .._core.plans import Member
from .._core.settings import options
from .._kube import node, pods
from .._kube.api import Api, Object
from .._kube.lease import Holder, Lease
from .._plan import roll_outs, rollback
from .._plan.target import Fleet, observed_stack
from .._schedulers.kubernetes import objects as cluster
from .._schedulers.kubernetes import plugins, rehearsal
from .._schedulers.kubernetes.monitoring import wanted as monitoring
from . import attempts
from .fleet import refuse_short
from .guards import anything_is_a_refusal
from .session import Ansible
from .store import Entry, Run, Verdict, Work

Pending = list[tuple[Entry, Work]]
CLUSTER_WIDE = (
    "accel_kubeconfig",
    "accel_kube_context",
    "accel_namespace",
    "accel_zone_labels",
    "accel_max_unavailable_per_zone",
)
_NODE_LOCK_EXPIRY = 3600
_NO_WAY_BACK = "It has no earlier working stack to return to."


def pending(entries: Sequence[Entry]) -> Pending:
    return [(entry, entry.work) for entry in entries if entry.verdict is None and entry.work]


@contextlib.contextmanager
def refusing(*entries: Entry) -> Iterator[None]:
    """End these hosts, and no others, with whatever goes wrong in the block."""
    try:
        with anything_is_a_refusal():
            yield
    except Refusal as refusal:
        for entry in entries:
            if entry.verdict is None:
                entry.end(Verdict.REFUSED, refusal)


def stop_upgrade_on_refusal(entries: Sequence[Entry]) -> None:
    """A roll-out starts only when all of it can. A set-up goes on with the nodes that are fine."""
    if bad := [entry.host for entry in entries if entry.verdict and not entry.verdict.good]:
        for entry, work in pending(entries):
            if work.mode == "upgrade" and work.plan:  # an unfinished node is contacted first, to confirm its trial
                entry.end(Verdict.NOT_STARTED, f"Preflight failed on {', '.join(bad[:5])}. Mend that, or use --limit.")


def require_agreement(hosts: Pending, names: Sequence[str], where: str) -> None:
    (first, reference), *others = hosts
    for entry, work in others:
        for name in names:
            if getattr(work.settings, name) != getattr(reference.settings, name):
                raise Refusal(f"{name} differs between {first.host} and {entry.host}", f"one value {where}", "Align it")


def by_pool(hosts: Pending) -> dict[str, Pending]:
    pools = defaultdict(list)
    for entry, work in hosts:
        pools[work.settings.accel_pool].append((entry, work))
    return pools


def match_nodes(joined: Pending, api: Api) -> list[node.Node]:
    nodes = node.read_all(api)
    index, on_node = node.Index(nodes), defaultdict(list)
    for pod in pods.live(api):
        on_node[pod.node].append(pod)
    for entry, work in joined:
        with refusing(entry):
            work.node = index.find(work.observed, work.settings.accel_node_name)
            work.pods = on_node[work.node.name]
    return nodes


def _read_cluster(
    run: Run, joined: Pending, api: Api, nodes: Sequence[node.Node]
) -> tuple[list[dict[str, str]], dict[str, dict[str, Object]]]:
    """Gives the stacks that the Nodes record, and the objects that each pool needs."""
    stacks, objects = [], {}
    for each in nodes:
        with contextlib.suppress(Refusal):  # refused in its own plan, if it is in this run
            stacks.append(each.state.stack)
    shared = [
        "accel_max_unavailable",
        "accel_image_pull_secrets",
        *(
            n
            for n in options()
            if n.startswith("device_plugins_") or (n.startswith("monitoring_") and n.endswith(("_image", "_labels")))
        ),
    ]
    for pool, members in by_pool(joined).items():
        with refusing(*(entry for entry, _ in members)):
            require_agreement(members, shared, f"in the pool {pool}")
            wanted: dict[str, Object] = {}
            for entry, work in members:
                with refusing(entry):
                    wanted |= plugins.objects(work.settings, work.observed) if plugins.ROLE in work.scope else {}
            wanted |= monitoring.objects(api, [Member(w.settings, w.scope, w.observed) for _, w in members])
            run.cluster_tasks[pool] = cluster.due(api, members[0][1].settings, wanted)
            objects[pool] = wanted
    served = [Member(work.settings, work.scope, work.observed) for entry, work in joined if entry.verdict is None]
    for pool, tasks in cluster.vendor_tasks(api, served).items():
        run.cluster_tasks[pool][:0] = tasks
    return stacks, objects


def _refuse_unreadable(hosts: Pending) -> None:
    """Try for each host what is later worked out for all at once, so that one host cannot fail the others."""
    for entry, work in hosts:
        with refusing(entry):
            observed_stack(work.observed)
            Member(work.settings, work.scope, work.observed).settled_kernel()


def refuse_duplicates(hosts: Pending) -> None:
    names: dict[str, str] = {}
    for entry, work in hosts:
        if (other := names.setdefault(work.observed["boot_id"], entry.host)) != entry.host:
            entry.end(Verdict.REFUSED, f"It is the same machine as {other}. List each machine once in the inventory.")


def _skip_what_needs_no_rollback(hosts: Pending, fleet: Fleet) -> None:
    staying = roll_outs.staying(fleet) if hosts else set()
    for entry, work in hosts:
        journal = work.observed["journal"]
        with refusing(entry):
            if rollback.snapshot(journal):
                if entry.host in staying:
                    entry.end(Verdict.SKIPPED, "The last roll-out did not change it. With --limit it goes back alone.")
            elif journal["change"]:
                entry.end(Verdict.SKIPPED, f"{_NO_WAY_BACK} Its change stays unfinished; node_setup.yml finishes it.")
            elif not (work.node and work.node.state.gated):
                undone = "The last roll-out did not change it, or is undone there already."
                previous = journal["previous"]
                entry.end(Verdict.SKIPPED, undone if previous and previous["working"] else _NO_WAY_BACK)


def _refuse_blind_rollback(entries: Sequence[Entry], fleet: Fleet) -> None:
    """Refuse to undo a finished change that the inventory does not take back, while some host is out of the run.

    That host may be the only one that the last roll-out reached. The others would then undo the one before it.
    """
    missing = [entry.host for entry in entries if entry.verdict and not entry.verdict.good]
    for entry, work in pending(entries) if missing else ():
        journal = work.observed["journal"]
        finished = work.mode == "rollback" and not journal["change"] and rollback.snapshot(journal)
        if finished and not roll_outs.declares_previous(fleet, entry.host):
            found = f"Without {', '.join(missing[:5])}, it is not known whether the last roll-out changed this node"
            remedy = "Mend that, set the inventory back to the previous versions, or name the nodes with --limit"
            entry.end(Verdict.REFUSED, Refusal(found, "every host to take part", remedy))


def inherit_node_lock(run: Run, work: Work) -> None:
    if (lock := work.observed["lock"]) and (holder := Holder.parse(lock)).id != run.holder.id:
        # On a Node, the cluster's lock decides, and it has been found free.
        abandoned = holder.dead or lock["idle"] >= _NODE_LOCK_EXPIRY or holder.id == work.settings.accel_lock_takeover
        if not work.node and not abandoned:
            raise holder.refusal("The node")
        work.replaces = holder.id


def settle(ansible: Ansible, run: Run, entries: Sequence[Entry]) -> list[str]:
    """Does what the waves have made due, such as removing a scheduler that no Node needs any more."""
    done = [(e, e.work) for e in entries if e.work and e.work.node and e.verdict is Verdict.VERIFIED]
    if not (done and run.locked and run.cluster):
        return []
    try:
        api = ansible.connect(run.cluster, patience=60)
        found = cluster.vendor_tasks(api, [Member(work.settings, work.scope, work.observed) for _, work in done])
        due = {task.title: task for tasks in found.values() for task in tasks}
        for task in due.values():
            Lease(api, run.cluster.accel_namespace, run.holder).keep()
            task.apply(api, dry_run=False)
    except Refusal as refusal:
        for entry, _ in done:
            entry.end(Verdict.INTERRUPTED, f"It is verified and in service, but the cluster is unfinished. {refusal}")
        return []
    return list(due)


def survey(ansible: Ansible, run: Run, entries: Sequence[Entry]) -> None:
    _refuse_unreadable(pending(entries))
    refuse_duplicates(pending(entries))
    joined = [(entry, work) for entry, work in pending(entries) if work.observed["activity"]["joined"]]
    stacks: list[dict[str, str]] = []
    objects: dict[str, dict[str, Object]] = {}
    nodes: list[node.Node] = []
    api = lease = None
    if joined:
        with refusing(*(entry for entry, _ in joined)):
            require_agreement(joined, CLUSTER_WIDE, "in a run, which handles one cluster")
            run.cluster = joined[0][1].settings
            api = ansible.connect(run.cluster)
            lease = Lease(api, run.cluster.accel_namespace, run.holder)
            lease.require_free(run.cluster.accel_lock_takeover)
            nodes = match_nodes(joined, api)
            stacks, objects = _read_cluster(run, joined, api, nodes)

    members = {
        e.host: Member(w.settings, w.scope, w.observed, w.kernels_on_offer, w.packages_on_offer)
        for e, w in pending(entries)
    }
    fleet = Fleet(members, stacks)
    _skip_what_needs_no_rollback([(entry, work) for entry, work in pending(entries) if work.mode == "rollback"], fleet)
    _refuse_blind_rollback(entries, fleet)
    refuse_short(entries, nodes)
    for entry, work in pending(entries):
        with refusing(entry):
            inherit_node_lock(run, work)
            work.target = None if work.mode in ("rollback", "recover") else fleet.target(entry.host)
            # An unfinished change may still be moving. It is planned under the node's lock, in the next step.
            if ansible.check_mode or work.mode == "recover" or not work.observed["journal"]["change"]:
                work.replan()
    attempts.describe_run([work for _, work in pending(entries)], ansible.clock.time())
    stop_upgrade_on_refusal(entries)
    for pool, hosts in by_pool([(entry, work) for entry, work in pending(entries) if work.node]).items():
        run.cluster_tasks[pool] = cluster.without_pending(run.cluster_tasks.get(pool, ()), [w for _, w in hosts])

    busy = [
        (entry, work)
        for entry, work in pending(entries)
        if work.node
        and (
            not work.plan
            or not work.plan.is_empty
            or work.plan.host.request
            or run.cluster_tasks.get(work.settings.accel_pool)
        )
    ]
    if busy and api and lease and not ansible.check_mode:
        with refusing(*(entry for entry, _ in joined)):
            rehearsal.rehearse(api, run, [work for _, work in busy], objects)
            first = busy[0][1]
            lease.acquire(first.settings.accel_lock_takeover, first.node.name if first.node else None)
            run.locked = True
