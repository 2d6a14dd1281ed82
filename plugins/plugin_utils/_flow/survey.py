"""The second step, once for the run: find the hosts in their schedulers, resolve their stacks, plan, and lock."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Mapping, Sequence

from ...module_utils._errors import Refusal
from .._components import registry
from .._core.errors import refusing
from .._core.holder import Holder
from .._plan.target import Fleet
from .._schedulers.base import Placement, Scheduler
from . import attempts, bundles, controller, fleet_checks, hooks, store
from .calls import Ansible, Play
from .state import HostResult, HostState, Run, inspected, pending
from .workflow import Workflow

_NODE_LOCK_EXPIRY = 3600  # seconds


def new_run(ansible: Ansible) -> Run:
    """Begin a run over the task's hosts."""
    store.begin_run()
    run = Run(controller.holder(), ansible.batch, ansible.schedulers(), started=ansible.clock.time())
    run.attach(ansible.clock)
    return run


def assign(schedulers: Sequence[Scheduler], hosts: Iterable[HostState]) -> None:
    """Give each host to the first scheduler that claims it."""
    for host in hosts:
        host.scheduler = next(each.name for each in schedulers if each.claims(host.observed))


def place(scheduler: Scheduler, hosts: Sequence[HostState]) -> list[Placement]:
    """Give each host its placement, or refuse it. Return all the scheduler's members."""
    found = scheduler.survey(hosts)
    for host in hosts:
        if host.name in found.refusals:
            host.refuse(found.refusals[host.name])
        else:
            host.place(found.placements[host.name])
    return found.members


def inherit_node_lock(run: Run, host: HostState) -> None:
    """Refuse a node that another live run has locked, and arrange to take over any other's lock."""
    lock = host.observed["lock"]
    if not lock or (holder := Holder.parse(lock)).id == run.holder.id:
        return
    if run.scheduler_of(host).locked_by_another:  # so this run changes nothing on it
        return
    abandoned = holder.dead or lock["idle"] >= _NODE_LOCK_EXPIRY or holder.id == host.settings.accel_lock_takeover
    if not abandoned and not run.scheduler_of(host).has_lock:  # that lock decides, and it has been found free
        raise holder.refusal("The node")
    host.dead_lock_holder = holder.id


def _refuse_unreadable(hosts: Sequence[HostState]) -> None:
    """Try for each host what is later worked out for all at once, so that one host cannot fail the others."""
    for host in hosts:
        with refusing(host):
            host.stack_before = registry.observed_stack(host.observed)
            host.member().settled_kernel()


def recorded_stacks(members: Sequence[Placement]) -> list[Mapping[str, str]]:
    stacks = []
    for member in members:
        with contextlib.suppress(Refusal):  # a damaged record is refused in its own host's plan
            stacks.append(member.stack)
    return stacks


def _plan(run: Run, host: HostState, fleet: Fleet, *, check_mode: bool) -> None:
    inherit_node_lock(run, host)
    if host.policy.resolves_target:
        host.target = fleet.target(host.name)
    # An unfinished change may still be moving. It is planned under the node's lock, in the next step.
    if check_mode or host.policy.mends_faults or not host.is_unfinished:
        host.replan()


def survey(ansible: Play, run: Run, results: Sequence[HostResult], workflow: Workflow) -> None:
    """Give every host a plan or a verdict, and lock the schedulers in which there is work."""
    assign(run.schedulers, inspected(results))
    _refuse_unreadable(pending(results))
    fleet_checks.refuse_duplicates(pending(results))
    members: list[Placement] = []
    for scheduler, hosts in run.by_scheduler(pending(results)):
        with refusing(*hosts):
            scheduler.begin(hosts, run.holder)
            members += place(scheduler, hosts)
            scheduler.plan_shared(hosts)

    if workflow.policy.skips_maintenance:
        fleet_checks.skip_maintenance(results, members, is_a_batch=any(ansible.other_batches()))
    fleet = Fleet({host.name: host.member() for host in pending(results)}, recorded_stacks(members))
    if workflow.select:
        workflow.select(results, fleet)
    fleet_checks.refuse_short(results, members)
    for host in pending(results):
        with refusing(host):
            _plan(run, host, fleet, check_mode=ansible.check_mode)
    bundles.survey(ansible, run, pending(results), workflow.before_release)
    hooks.find_files(ansible, pending(results))
    attempts.describe_run(pending(results), ansible.clock.time())
    fleet_checks.stop_on_refusal(results)

    for scheduler, hosts in run.by_scheduler(pending(results)):
        with refusing(*hosts):
            scheduler.reserve(hosts, check_mode=ansible.check_mode)
