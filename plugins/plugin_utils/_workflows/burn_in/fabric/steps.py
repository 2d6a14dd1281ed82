"""The steps of roles/burn_in/tasks/fabric.yml. None fails its task: whatever goes wrong becomes a result."""

from __future__ import annotations

import uuid
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from .....module_utils._burn_in.fabric import SIDES, Inspection
from .....module_utils._errors import Refusal
from ...._core.errors import anything_is_a_refusal
from ...._core.variables.burn_in_fabric import TOOL
from ...._flow import calls, controller, store
from ...._flow.calls import Ansible, TaskResult
from ...._reports.model import Result, Status
from .. import keys
from . import counters, members, needs, runners
from .campaign import Campaign
from .members import Member
from .model import Meeting, Reach, Round
from .pair_tests import LOST, MEMBER, Order, Part, member_of, reason_for_loss

WAVE_STEPS = ("begin", "plan", "conclude")  # the others run for each host
_DELAY, _DELAY_PER_HOST = 180, 5
_TITLES = {Reach.LOOPBACK: "in loopback", Reach.PAIR: "in pairs", Reach.ALL: "all together"}


@dataclass
class _State:
    campaign: Campaign
    hosts: list[str]
    results: list[Result]
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    rounds: int = 0
    pending: list[tuple[Order, Meeting]] = field(default_factory=list)


_STATE = store.Key[_State]("fabric state")
# Of each host
_ORDERS = store.Key[dict[int, Order]]("fabric orders")  # by their round's place among those that were planned together
_BEFORE = store.Key[Inspection]("fabric before")
_COUNTERS = store.Key[list[Result]]("fabric counters")


def _hosts() -> list[str]:
    return keys.FABRIC_HOSTS.get() or []


def _remove_pods(member: Member) -> None:
    for side in SIDES if member.node and TOOL in member.settings.burn_in_images else ():
        runners.Pod(member, side).remove()


def _inspect(ansible: Ansible, host: str) -> None:
    for key in (MEMBER, LOST, _ORDERS, _COUNTERS):
        key.of(host).put(None)
    work = store.load(host).state
    if work is None:
        raise Refusal("The node was not observed", "its state", "Run again")
    settings = work.settings
    if not needs.takes_part(settings, work.observed):
        return
    programs = members.programs(settings, work.observed)
    found = calls.ask(ansible, runners.InspectFabric(programs, settings.burn_in_paths))
    member = members.member(host, settings, work.observed, runners.node_name(work.placement), found)
    _remove_pods(member)
    _BEFORE.of(host).put(found)
    MEMBER.of(host).put(member)


def _finish(ansible: Ansible, member: Member) -> None:
    after = calls.ask(ansible, runners.InspectFabric())
    _remove_pods(member)
    judged = counters.results(member, _BEFORE.of(member.host).require(), after)
    _COUNTERS.of(member.host).put(list(judged))


def for_a_host(ansible: Ansible, step: str, host: str, offset: int) -> TaskResult:
    if host not in _hosts() or (step != "inspect" and not MEMBER.of(host).get()):
        return {"skipped": True}
    try:
        with controller.dying_with_it(ansible.clock), anything_is_a_refusal():
            if step == "inspect":
                _inspect(ansible, host)
            elif step == "finish":
                _finish(ansible, member_of(host))
            elif not reason_for_loss(host) and (order := _ORDERS.of(host).require().get(offset)):
                getattr(Part(ansible, host, order), step)()
    except Refusal as refusal:
        LOST.of(host).put(reason_for_loss(host) or str(refusal))
    return {}


def _harvest(state: _State, batch: Collection[str]) -> None:
    lost = state.campaign.lost
    for host in state.hosts:
        if reason := reason_for_loss(host) or (host not in batch and "It has left the play."):
            lost.setdefault(host, reason)
    for order, meeting in state.pending:
        samples = order.samples()
        for lane, sample in zip(meeting.lanes, samples or (), strict=False):
            lane.samples.append(sample)
        if samples is None and not lost.keys() & order.hosts:  # or the same meeting would be planned for ever
            lost[order.server] = "Its test left no result."
    state.pending = []


def _announce(ansible: Ansible, first: int, rounds: Sequence[Round]) -> None:
    lanes = [lane for meeting in rounds[0] for lane in meeting.lanes]
    hosts = {host for meeting in rounds[0] for host in (meeting.server, *meeting.clients)}
    numbers = f"round {first}" if len(rounds) == 1 else f"rounds {first} to {first + len(rounds) - 1}"
    tests = ", ".join(dict.fromkeys(lane.test for lane in lanes))
    ansible.say(f"[fabric {numbers}] {tests}: {len(hosts)} node{'s' * (len(hosts) > 1)} {_TITLES[lanes[0].reach]}")


def _plan(ansible: Ansible, state: _State) -> int:
    rounds, level = state.campaign.next_rounds(), keys.FABRIC_LEVEL.require()
    if rounds:
        _announce(ansible, state.rounds + 1, rounds)
    orders: dict[str, dict[int, Order]] = defaultdict(dict)
    for offset, meetings in enumerate(rounds):
        state.rounds += 1
        for meeting in meetings:
            order = Order.of(meeting, state.id, state.rounds, level, _DELAY + _DELAY_PER_HOST * len(state.hosts))
            state.pending.append((order, meeting))
            for host in order.hosts:
                orders[host][offset] = order
    for host in state.hosts:
        _ORDERS.of(host).put(orders[host])
    return len(rounds)


def _conclude(state: _State) -> None:
    lost = {host: reason for host in _hosts() if (reason := reason_for_loss(host))} | state.campaign.lost
    results, links = state.campaign.findings()
    for host in state.hosts:
        results += _COUNTERS.of(host).get() or ()
    results += [
        Result(host, "fabric", Status.UNKNOWN, reason, next_step="Mend the cause, then run burn-in again.")
        for host, reason in lost.items()
    ]
    keys.FABRIC_FINDINGS.put(keys.FabricFindings([*state.results, *results], links))


def for_the_wave(ansible: Ansible, step: str, batch: Collection[str]) -> TaskResult:
    if step == "begin":
        found = [member for host in _hosts() if (member := MEMBER.of(host).get())]
        campaign, results = members.campaign(found)
        if any(map(reason_for_loss, _hosts())):  # a node may be alone only because its partner has dropped out
            results = [replace(each, status=Status.UNKNOWN) if each.status is Status.WARN else each for each in results]
        _STATE.put(_State(campaign, [member.host for member in found], results))
        return {}
    state = _STATE.require()
    _harvest(state, set(batch))
    if step == "conclude":
        _conclude(state)
        return {}
    rounds = _plan(ansible, state)
    _STATE.put(state)
    return {"rounds": rounds}
