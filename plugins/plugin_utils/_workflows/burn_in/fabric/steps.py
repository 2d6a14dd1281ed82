"""The steps of roles/burn_in/tasks/fabric.yml. None fails its task: whatever goes wrong becomes a result."""

from __future__ import annotations

import uuid
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

from .....module_utils._burn_in.fabric import SIDES, Inspection
from .....module_utils._errors import Refusal
from ...._core.errors import anything_is_a_refusal
from ...._core.text import counted
from ...._core.variables.burn_in_fabric import TOOL
from ...._flow import calls, controller, store
from ...._flow.calls import Ansible, TaskResult
from ...._flow.state import HostState
from ...._kube import pods
from ...._reports.model import Result, Status
from ...._schedulers.kubernetes.placement import pods_of
from .. import keys
from . import console, counters, fabric_nodes, logs, methods, needs, rdma_users, runners
from .attribution import TRIES
from .campaign import Campaign
from .fabric_nodes import FabricNode
from .model import PairTest, Reach, Round
from .pair_jobs import FABRIC_NODE, LOST, PairJob, Participant, reason_for_loss

WAVE_STEPS = ("begin", "plan", "conclude")  # the others run for each host
_DELAY = 180
_DELAY_PER_HOST = 5
_TITLES = {Reach.LOOPBACK: "in loopback", Reach.PAIR: "in pairs", Reach.ALL: "all together"}


@dataclass
class _State:
    """The tests of one wave, between two steps."""

    campaign: Campaign
    hosts: list[str]
    results: list[Result]
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    rounds: int = 0
    pending: list[tuple[PairJob, PairTest]] = field(default_factory=list)
    done: dict[tuple[int, str], tuple[PairJob, PairTest]] = field(default_factory=dict)  # by round and server


_STATE = store.Key[_State]("fabric state")
# Of each host
_JOBS = store.Key[dict[int, PairJob]]("fabric jobs")  # by their round's place among those planned together
_BEFORE = store.Key[Inspection]("fabric before")
_COUNTERS = store.Key[list[Result]]("fabric counters")
_RDMA_USERS = store.Key[str]("fabric rdma users")


def _hosts() -> list[str]:
    return keys.FABRIC_HOSTS.get() or []


def _remove_pods(ansible: Ansible, node: FabricNode) -> None:
    if node.node_name and TOOL in node.settings.burn_in_images:
        for side in SIDES:
            runners.PodRunner(ansible, node, side).remove()


def _running_pods(ansible: Ansible, state: HostState, node_name: str | None) -> Sequence[pods.Pod]:
    """List the node's pods. The last list will do without the API, which tests on the host do not need."""
    try:
        return pods.live(runners.connection(ansible), node_name) if node_name else ()
    except Refusal:
        return pods_of(state.placement)


def _inspect(ansible: Ansible, host: str) -> None:
    """Forget the host's earlier tests, and describe it if it takes part."""
    for key in (FABRIC_NODE, LOST, _JOBS, _COUNTERS, _RDMA_USERS):
        key.of(host).put(None)
    if (state := store.load(host).state) is None:
        raise Refusal("The node was not observed", "its state", "Run again")
    settings = state.settings
    if not needs.takes_part(settings, state.observed):
        return
    programs = fabric_nodes.programs(settings, state.observed)
    found = calls.ask(ansible, runners.InspectFabric(programs, settings.burn_in_paths))
    node = fabric_nodes.describe(host, settings, state.observed, runners.node_name_of(state.placement), found)
    _remove_pods(ansible, node)
    _RDMA_USERS.of(host).put(rdma_users.named(settings, _running_pods(ansible, state, node.node_name)))
    _BEFORE.of(host).put(found)
    FABRIC_NODE.of(host).put(node)


def _finish(ansible: Ansible, node: FabricNode) -> None:
    """Clean up, and judge the ports' error counters."""
    after = calls.ask(ansible, runners.InspectFabric())
    _remove_pods(ansible, node)
    judged = counters.results(node, _BEFORE.of(node.host).require(), after)
    _COUNTERS.of(node.host).put(list(judged))


def for_a_host(ansible: Ansible, step: str, host: str, offset: int) -> TaskResult:
    """Run one step for a host. `offset` says which of the rounds that were planned together it belongs to."""
    if host not in _hosts() or (step != "inspect" and not FABRIC_NODE.of(host).get()):
        return {"skipped": True}
    try:
        with controller.dying_with_it(ansible.clock), anything_is_a_refusal():
            if step == "inspect":
                _inspect(ansible, host)
            elif step == "finish":
                _finish(ansible, FABRIC_NODE.of(host).require())
            elif not reason_for_loss(host) and (job := _JOBS.of(host).require().get(offset)):
                getattr(Participant(ansible, FABRIC_NODE.of(host).require(), job), step)()
    except Refusal as refusal:
        LOST.of(host).put(reason_for_loss(host) or str(refusal))
    return {}


def _collect_samples(state: _State, batch: Collection[str]) -> None:
    """Add the samples of the rounds that have run to their tests, and note the hosts that have dropped out."""
    lost = state.campaign.lost
    for host in state.hosts:
        if reason := reason_for_loss(host):
            lost.setdefault(host, reason)
        elif host not in batch:
            lost.setdefault(host, "It has left the play.")
    for job, pair_test in state.pending:
        state.done[job.round, job.server] = job, pair_test
        samples = job.samples()
        for rail_test, sample in zip(pair_test.rail_tests, samples or (), strict=False):
            rail_test.samples.append(sample)
        if samples is None and not lost.keys() & job.hosts:  # or the same test would be planned for ever
            lost[job.server] = "Its test left no result."
    state.pending = []


def _announce(ansible: Ansible, first: int, rounds: Sequence[Round]) -> None:
    rail_tests = [rail_test for pair_test in rounds[0] for rail_test in pair_test.rail_tests]
    hosts = {host for pair_test in rounds[0] for host in (pair_test.server, *pair_test.clients)}
    numbers = f"round {first}" if len(rounds) == 1 else f"rounds {first} to {first + len(rounds) - 1}"
    tests = ", ".join(dict.fromkeys(rail_test.test for rail_test in rail_tests))
    how = _TITLES[rail_tests[0].reach]
    if rail_tests[0].reach is Reach.ALL and len(rail_tests[0].samples) >= TRIES:
        how = f"in {counted(len(rounds[0]), 'group')}, to narrow it down"
    ansible.say(f"[fabric {numbers}] {tests}: {counted(len(hosts), 'node')} {how}")


def _plan(ansible: Ansible, state: _State) -> int:
    """Give each host its jobs for the next rounds, and return the number of those."""
    level = keys.FABRIC_LEVEL.require()
    if rounds := state.campaign.next_rounds():
        _announce(ansible, state.rounds + 1, rounds)
    jobs: dict[str, dict[int, PairJob]] = defaultdict(dict)
    for offset, pair_tests in enumerate(rounds):
        state.rounds += 1
        for pair_test in pair_tests:
            job = PairJob.of(pair_test, state.id, state.rounds, level, _DELAY + _DELAY_PER_HOST * len(state.hosts))
            state.pending.append((job, pair_test))
            for host in job.hosts:
                jobs[host][offset] = job
    for host in state.hosts:
        _JOBS.of(host).put(jobs[host])
    return len(rounds)


def _bad_outputs(state: _State) -> Iterator[logs.Output]:
    for rail_test, sample in state.campaign.bad_samples():
        job, pair_test = state.done[sample.round, sample.server]
        yield logs.Output(rail_test, sample, job.output(pair_test.rail_tests.index(rail_test)))


def _conclude(ansible: Ansible, state: _State) -> None:
    """Print the figures, and hand the findings to burn-in."""
    lost = {host: reason for host in _hosts() if (reason := reason_for_loss(host))} | state.campaign.lost
    results, links = state.campaign.findings()
    if figures := console.figures(state.campaign.rail_tests, results):
        ansible.say(figures)
    for host in state.hosts:
        results += _COUNTERS.of(host).get() or ()
        if users := _RDMA_USERS.of(host).get():
            results.append(rdma_users.warning(host, users))
    results += [
        Result(host, "fabric", Status.UNKNOWN, reason, next_step="Fix the cause, then run burn-in again.")
        for host, reason in lost.items()
    ]
    nodes = {host: FABRIC_NODE.of(host).require() for host in state.hosts}
    how = methods.describe(state.campaign.rail_tests, nodes, keys.FABRIC_LEVEL.require())
    raw = logs.collect(_bad_outputs(state), nodes)
    keys.FABRIC_FINDINGS.put(keys.FabricFindings([*state.results, *results], links, how, raw))


def for_the_wave(ansible: Ansible, step: str, batch: Collection[str]) -> TaskResult:
    """Run one of WAVE_STEPS. `batch` has the hosts that are still in the play."""
    if step == "begin":
        found = [node for host in _hosts() if (node := FABRIC_NODE.of(host).get())]
        campaign, results = fabric_nodes.campaign(found)
        if any(map(reason_for_loss, _hosts())):  # a node may be alone only because its partner has dropped out
            results = [replace(each, status=Status.UNKNOWN) if each.status is Status.WARN else each for each in results]
        _STATE.put(_State(campaign, [node.host for node in found], results))
        return {}
    state = _STATE.require()
    _collect_samples(state, set(batch))
    if step == "conclude":
        _conclude(ansible, state)
        return {}
    rounds = _plan(ansible, state)
    _STATE.put(state)
    return {"rounds": rounds}
