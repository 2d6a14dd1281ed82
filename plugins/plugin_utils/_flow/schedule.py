"""The fourth step, once for the run: the waves. And the gate that opens each of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ...module_utils._errors import Refusal
from .._components import health
from .._components.amd import host as access
from .._core import burn_in_levels
from .._kube import kured, node
from .._kube.api import Api
from .._kube.lease import Lease
from .._plan import budgets, waves
from .._plan.target import model_names
from .._schedulers.kubernetes import obstacles
from .._workflows.burn_in import planning
from . import fleet, store, survey
from .observe import NO_ACCELERATOR
from .session import Ansible
from .store import Entry, Run, Verdict, Work
from .survey import Pending, pending, refusing

_SETTLE = 30  # seconds for a Node that flaps to come back


def changes_stack(work: Work) -> bool:
    """Only such a node's failure says something about the stack, and so stops the roll-out."""
    plan = work.planned
    tested = planning.is_due(plan.cluster_changes)
    return work.mode != burn_in_levels.MODE and (plan.touches_host or bool(plan.disruption) or tested)


def _is_ours(work: Work) -> bool:
    """Out of service because of an earlier run."""
    return bool(work.node and work.node.state.gated) or work.observed["journal"]["change"] is not None


def _may_return(own: node.Node, work: Work) -> bool:
    """Tell whether the Node is held back by the gate alone, and this run may get it to pass."""
    held = own.state.cordoned or (own.tainted and not own.unschedulable)
    return held and (changes_stack(work) or not work.planned.faults)


def _candidate(entry: Entry, work: Work, policy: budgets.Policy) -> waves.Candidate:
    plan, change = work.planned, work.observed["journal"]["change"]
    paced = work.mode in ("upgrade", "rollback")
    quarantine = bool(plan.faults) and not plan.disruption
    # The one-shot of an unfinished change, and the budget it takes, cannot wait for other nodes.
    resumes = change is not None or (_is_ours(work) and not plan.faults)
    costs = plan.gates and not quarantine and (paced or fleet.is_serving(work))
    work.budgets = policy.spent_by(work.node) if costs else ()
    if costs and plan.disruption and change is None and entry.host in policy.standalone.budgets:
        work.budgets = (policy.standalone.budgets[entry.host],)
    unpaced = not changes_stack(work) if paced else not work.budgets
    # A canary stands only for nodes that are like it and get what it gets.
    hardware = len(work.observed["accelerators"]), model_names(work.settings, work.observed)
    apart = entry.host if work.mode == burn_in_levels.MODE else ""  # in a burn-in none does, so every wave is full
    return waves.Candidate(
        host=entry.host,
        hardware=repr((apart, hardware, work.observed["platform"], plan.host.stack, plan.host.reboot, plan.disruption)),
        budgets=work.budgets,
        first=resumes or quarantine or (unpaced and not work.budgets) or work.mode == "role",
        alone=plan.control_plane and bool(plan.disruption),
        healthy=not plan.faults,
    )


def policy_of(hosts: Pending, run: Run) -> budgets.Policy:
    standalone = {
        entry.host: (work.settings.accel_pool, work.settings.accel_max_unavailable)
        for entry, work in hosts
        if not work.observed["activity"]["joined"] and entry.reason != NO_ACCELERATOR
    }
    return budgets.Policy(
        standalone=budgets.Standalone.of(standalone),
        pools={work.node.name: work.settings.accel_pool for _, work in hosts if work.node},
        pool_limits={work.settings.accel_pool: work.settings.accel_max_unavailable for _, work in hosts if work.node},
        zone_labels=run.cluster.accel_zone_labels if run.cluster else (),
        zone_limit=run.cluster.accel_max_unavailable_per_zone if run.cluster else "1",
    )


def _note_uneven_gids(hosts: Pending) -> None:
    for pool, members in survey.by_pool([(e, w) for e, w in hosts if w.observed["amdgpu"]]).items():
        if len({tuple(access.gids(work.settings, work.observed).values()) for _, work in members}) > 1:
            members[0][0].notes.append(f"gids differ within the pool {pool}; see device_access_render_gid")


def _divide(run: Run, entries: Sequence[Entry], api: Api | None) -> None:
    inspected = [(entry, entry.work) for entry in entries if entry.work]
    working = [(entry, work) for entry, work in pending(entries) if not work.planned.is_empty]
    unfinished = {entry.host for entry, work in inspected if work.observed["journal"]["change"]}
    run.policy = policy = policy_of(inspected, run).without(unfinished.difference(e.host for e, _ in working))
    candidates = [_candidate(entry, work, policy) for entry, work in working]
    spends = any(work.node and work.budgets for _, work in working)
    nodes = policy.census(node.read_all(api), (work.node for _, work in working)) if api and spends else []
    leaving = [w.node.name for _, w in working if w.node and w.planned.faults and not changes_stack(w)]
    may_return = {e.host: w.node.name for e, w in working if w.node and _may_return(w.node, w)}

    def usage_after_first_wave() -> budgets.Usage:
        returning = [may_return[each.host] for each in candidates if each.first and each.host in may_return]
        return budgets.usage(policy, nodes, returning=returning, leaving=leaving)

    # A faulty node goes last, unless it is out of service and the others can have their turn only once it is back.
    usage = usage_after_first_wave()
    if in_the_way := usage.in_the_way(budget for each in candidates for budget in each.budgets):
        candidates = [replace(c, first=True) if may_return.get(c.host) in in_the_way else c for c in candidates]
        usage = usage_after_first_wave()
    now = budgets.usage(policy, nodes, leaving=leaving).room
    result = waves.schedule(candidates, usage.room, now)
    if any(planning.is_due(work.planned.cluster_changes) for _, work in working):
        from .._workflows.burn_in import company

        result = replace(result, waves=company.arrange(entries, result.waves, candidates, nodes, usage.room, now))
    for entry, work in working:
        if budget := result.blocked.get(entry.host):
            entry.end(Verdict.REFUSED, usage.used_up(budget))
        elif work.mode == "role" and len(result.waves) > 1:
            found = "These hosts cannot all be changed at once"
            entry.end(Verdict.REFUSED, Refusal(found, "one wave for a role", "Set `serial`, or use node_setup.yml"))
    # An unfinished node that is out of service goes on, since the others may be refused until it is dealt with.
    going_on = {e.host for e, w in working if e.host in unfinished and not (e.verdict or w.budgets)}
    survey.stop_upgrade_on_refusal([entry for entry in entries if entry.host not in going_on])
    admitted = {entry.host for entry, _ in pending(entries)}
    run.waves = tuple(filter(None, (tuple(host for host in wave if host in admitted) for wave in result.waves)))


def schedule(ansible: Ansible, run: Run, entries: Sequence[Entry]) -> list[str]:
    """Gives the cluster objects that were, or would be, created or updated."""
    fleet.refuse_empty_run(entries)
    hosts, applied = pending(entries), []
    with refusing(*entries):
        api = ansible.connect(run.cluster) if run.cluster and hosts else None
        _note_uneven_gids(hosts)
        fleet.refuse_mass_quarantine(entries, api)
        if api:
            obstacles.review(hosts, api)
        survey.stop_upgrade_on_refusal(entries)
        _divide(run, entries, api)
        pools = survey.by_pool([(entry, work) for entry, work in pending(entries) if work.node])
        for title, task in {task.title: task for pool in pools for task in run.cluster_tasks.get(pool, ())}.items():
            if api and not ansible.check_mode:
                task.apply(api, dry_run=False)
            applied.append(title)
    for entry, work in pending(entries):
        if work.planned.is_empty:
            entry.notes += work.planned.host.notes
            entry.notes += health.judge(work.settings, work.observed).warnings if work.planned.checks_host else ()
            entry.end(Verdict.HOST_VERIFIED if work.node is None and work.planned.certifies else Verdict.UNCHANGED)
    return applied


def _no_room(problems: Sequence[str]) -> Refusal:
    return Refusal(f"Too much would be down: {'; '.join(problems)}", "room for the wave", "Bring those back")


def require_room(run: Run, hosts: Pending, api: Api) -> None:
    """The cluster may have changed since the plan."""
    kured.check(api)
    deadline = api.clock.monotonic() + _SETTLE
    leaving = [work.node.name for _, work in hosts if work.node and work.budgets]
    touched = {budget for _, work in hosts if work.node for budget in work.budgets}
    control_plane = [work for _, work in hosts if work.planned.control_plane and work.planned.disruption]
    while run.policy and (touched or control_plane):
        nodes = node.read_all(api)
        usage = budgets.usage(run.policy, nodes, leaving=leaving)
        problems = [usage.describe(budget) for budget in sorted(touched) if usage.room.get(budget, 0) < 0]
        for work in control_plane:
            peers = [each for each in nodes if each.control_plane and not (work.node and each.name == work.node.name)]
            problems += [f"the control-plane Node {peer.name} is not Ready" for peer in peers if not peer.ready]
        if not problems:
            return
        if api.clock.monotonic() >= deadline:
            raise _no_room(problems)
        api.clock.sleep(3)


def _require_standalone_room(policy: budgets.Policy, hosts: Pending) -> None:
    """Check the budgets of the hosts in no cluster, of which earlier waves may have left some down."""
    leaving = {entry.host: work.budgets[0] for entry, work in hosts if work.budgets and not work.node}
    usage = budgets.usage(policy.without(leaving), ())
    if problems := [usage.describe(budget) for budget in sorted(set(leaving.values())) if usage.room[budget] < 0]:
        raise _no_room(problems)


def _is_left_down(entry: Entry) -> bool:
    """Tell whether a host's wave has disrupted it and not brought it back."""
    returned = entry.verdict and (entry.verdict.good or entry.verdict in (Verdict.REFUSED, Verdict.ROLLED_BACK))
    return bool(entry.work and entry.work.planned.disruption) and not returned


def open_wave(ansible: Ansible, run: Run, batch: Sequence[str]) -> None:
    """A wave starts only on a recorded success from each node before it. Silence is a failure."""
    number = next((number for number, wave in enumerate(run.waves, 1) if not set(wave).isdisjoint(batch)), None)
    if number is None:
        return
    unjudged = [host for wave in run.waves[max(run.opened - 1, 0) : number - 1] for host in wave]
    for host in () if run.stopped else unjudged:
        entry = store.entry(host)
        if run.policy and _is_left_down(entry):
            run.policy = run.policy.without([host])
        telling = entry.work is None or (changes_stack(entry.work) and entry.work.mode != "recover")
        if telling and not (entry.verdict and entry.verdict.good):
            run.stopped = f"The roll-out stopped because {host} did not succeed."
            break
    entries = [store.entry(host) for host in run.waves[number - 1]]
    run.opened = number
    hosts = pending(entries)
    try:
        if run.policy and not run.stopped:
            _require_standalone_room(run.policy, hosts)
        if run.cluster and run.locked and not run.stopped and any(changes_stack(w) or w.budgets for _, w in hosts):
            api = ansible.connect(run.cluster, patience=60)
            Lease(api, run.cluster.accel_namespace, run.holder).keep()
            require_room(run, hosts, api)
    except Refusal as refusal:
        run.stopped = str(refusal)
    for entry, work in hosts:
        work.wave, work.started = run.opened, ansible.clock.time()
        if run.stopped:
            entry.end(Verdict.NOT_STARTED, run.stopped)
        store.save(entry)
