"""The steps of roles/burn_in/tasks/fabric.yml. None fails its task: whatever goes wrong becomes a result."""

from __future__ import annotations

import uuid
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from .....module_utils._burn_in.fabric import SIDES, Inspection
from .....module_utils._errors import Refusal
from ...._core.variables.burn_in_fabric import TOOL
from ...._flow import store
from ...._flow.guards import anything_is_a_refusal, dying_with_the_controller
from ...._flow.session import Ansible
from ...._reports.model import Result, Status
from . import counters, members, needs, runners
from .campaign import Campaign
from .members import Member
from .model import Meeting, Reach, Round
from .pair_tests import Order, Part, member_of, reason_for_loss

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


def _hosts() -> list[str]:
    return store.get("fabric members") or []


def _remove_pods(member: Member) -> None:
    for side in SIDES if member.node and TOOL in member.settings.burn_in_images else ():
        runners.Pod(member, side).remove()


def _inspect(ansible: Ansible, host: str) -> None:
    for name in ("member", "lost", "orders", "counters"):
        store.put(f"fabric {name} {host}", None)
    work = store.entry(host).work
    if work is None:
        raise Refusal("The node was not observed", "its state", "Run again")
    settings = work.settings
    if not needs.takes_part(settings, work.observed):
        return
    programs = members.programs(settings, work.observed)
    found: Inspection = runners.call(ansible, "inspect", programs=programs, paths=settings.burn_in_paths)
    member = members.member(host, settings, work.observed, work.node.name if work.node else None, found)
    _remove_pods(member)
    store.put(f"fabric before {host}", found)
    store.put(f"fabric member {host}", member)


def _finish(ansible: Ansible, member: Member) -> None:
    after: Inspection = runners.call(ansible, "inspect", programs=[], paths=[])
    _remove_pods(member)
    judged = counters.results(member, store.get(f"fabric before {member.host}"), after)
    store.put(f"fabric counters {member.host}", list(judged))


def each(ansible: Ansible, step: str, host: str, offset: int) -> dict[str, Any]:
    if host not in _hosts() or (step != "inspect" and not member_of(host)):
        return {"skipped": True}
    try:
        with dying_with_the_controller(ansible.clock), anything_is_a_refusal():
            if step == "inspect":
                _inspect(ansible, host)
            elif step == "finish":
                _finish(ansible, member_of(host))
            elif not reason_for_loss(host) and (order := store.get(f"fabric orders {host}").get(offset)):
                getattr(Part(ansible, host, order), step)()
    except Refusal as refusal:
        store.put(f"fabric lost {host}", reason_for_loss(host) or str(refusal))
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
    rounds, level = state.campaign.next_rounds(), store.get("fabric level")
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
        store.put(f"fabric orders {host}", orders[host])
    return len(rounds)


def _conclude(state: _State) -> None:
    lost = {host: reason for host in _hosts() if (reason := reason_for_loss(host))} | state.campaign.lost
    results, links = state.campaign.findings()
    for host in state.hosts:
        results += store.get(f"fabric counters {host}") or ()
    results += [
        Result(host, "fabric", Status.UNKNOWN, reason, next_step="Mend the cause, then run burn-in again.")
        for host, reason in lost.items()
    ]
    store.put("fabric findings", ([*state.results, *results], links))


def once(ansible: Ansible, step: str, batch: Collection[str]) -> dict[str, Any]:
    if step == "begin":
        found = [member for host in _hosts() if (member := member_of(host))]
        campaign, results = members.campaign(found)
        if any(map(reason_for_loss, _hosts())):  # a node may be alone only because its partner has dropped out
            results = [replace(each, status=Status.UNKNOWN) if each.status is Status.WARN else each for each in results]
        store.put("fabric state", _State(campaign, [member.host for member in found], results))
        return {}
    state: _State = store.get("fabric state")
    _harvest(state, set(batch))
    if step == "conclude":
        _conclude(state)
        return {}
    rounds = _plan(ansible, state)
    store.put("fabric state", state)
    return {"rounds": rounds}
