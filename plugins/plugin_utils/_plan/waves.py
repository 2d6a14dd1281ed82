"""Dividing a fleet into waves: canaries first, then growing batches within every budget."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

_TEST_GROUP = 3  # it takes three to tell a bad port from its partner
Wave = tuple[str, ...]  # inventory names


@dataclass(frozen=True)
class Candidate:
    """A node that has work to do."""

    host: str
    kind: str  # a canary stands for the nodes of its kind
    budgets: tuple[str, ...] = ()  # those it uses while in its wave; none if it is unavailable already
    first: bool = False  # not paced: unfinished, or nothing depends on it
    alone: bool = False  # it gets a wave to itself, as a control-plane node does
    healthy: bool = True


@dataclass(frozen=True)
class Schedule:
    waves: tuple[Wave, ...]
    blocked: dict[str, str]  # host, and the budget that has no room for it


def _fits(candidate: Candidate, used: Counter[str], room: Mapping[str, int]) -> bool:
    return all(used[budget] < room[budget] for budget in candidate.budgets)


def _take(queue: list[Candidate], size: int, room: Mapping[str, int]) -> Wave:
    """Remove from the queue the first nodes that fit together."""
    used: Counter[str] = Counter()
    wave: list[Candidate] = []
    rest = []
    for candidate in queue:
        if len(wave) < size and _fits(candidate, used, room):
            wave.append(candidate)
            used.update(candidate.budgets)
        else:
            rest.append(candidate)
    queue[:] = rest
    return tuple(candidate.host for candidate in wave)


def _at_once(queue: list[Candidate], room: Mapping[str, int]) -> list[Wave]:
    """Empty the queue into waves that are as large as the budgets allow."""
    waves = []
    while queue:
        waves.append(_take(queue, len(queue), room))
    return waves


def _doubling(queue: list[Candidate], size: int, room: Mapping[str, int]) -> list[Wave]:
    """Empty the queue into waves that begin at `size`, and are each up to twice the one before."""
    waves = []
    while queue:
        waves.append(_take(queue, size, room))
        size = 2 * len(waves[-1])
    return waves


def _paced(candidates: Sequence[Candidate], room: Mapping[str, int]) -> list[Wave]:
    """Return waves with one canary of each kind, then the others, and last the faulty, which prove nothing."""
    canaries: dict[str, Candidate] = {}
    others, faulty = [], []
    for candidate in candidates:
        if not candidate.healthy:
            faulty.append(candidate)
        elif candidate.kind in canaries:
            others.append(candidate)
        else:
            canaries[candidate.kind] = candidate
    return [*_at_once(list(canaries.values()), room), *_doubling(others, 2, room), *_doubling(faulty, 1, room)]


def schedule(
    candidates: Sequence[Candidate], room: Mapping[str, int], room_at_first: Mapping[str, int] | None = None
) -> Schedule:
    """Divide the nodes into waves.

    `room` is each budget's limit less the nodes that are unavailable and will stay so. `room_at_first` is the room
    during the first wave, if that is less because the wave brings nodes back.
    """
    blocked, alone, unpaced, paced = {}, [], [], []
    for candidate in candidates:
        if full := [budget for budget in candidate.budgets if room[budget] < 1]:
            blocked[candidate.host] = full[0]
        elif candidate.alone:
            alone.append(candidate)
        elif candidate.first:
            unpaced.append(candidate)
        else:
            paced.append(candidate)

    waves: list[Wave] = [(candidate.host,) for candidate in alone if candidate.first]
    if opening := _take(unpaced, len(unpaced), room_at_first or room):
        waves.append(opening)
    waves += _at_once(unpaced, room)
    waves += _paced(paced, room)
    waves += [(candidate.host,) for candidate in alone if not candidate.first]
    return Schedule(tuple(waves), blocked)


def _fill(group: list[Candidate], donor: list[Candidate], keeps: int, room: Mapping[str, int]) -> None:
    """Move nodes from the donor to the group until that is large enough, or the donor is down to `keeps`."""
    used = Counter(budget for member in group for budget in member.budgets)
    for guest in list(donor):
        if len(group) >= _TEST_GROUP or len(donor) <= keeps:
            return
        if not (guest.first or guest.alone) and _fits(guest, used, room):
            donor.remove(guest)
            group.append(guest)
            used.update(guest.budgets)


def regroup_for_pair_tests(
    waves: Sequence[Wave], candidates: Sequence[Candidate], room: Mapping[str, int], room_at_first: Mapping[str, int]
) -> tuple[Wave, ...]:
    """Regroup the waves for tests between nodes: others join one of fewer than three, as far as the budgets allow.

    `room_at_first` is the room during the first wave, while its nodes are still out of service.
    """
    by_host = {candidate.host: candidate for candidate in candidates}
    groups = [[by_host[host] for host in wave] for wave in waves]
    for index, group in enumerate(groups):
        if not 0 < len(group) < _TEST_GROUP or group[0].alone:
            continue
        free = room_at_first if index == 0 else room
        for later in groups[index + 1 :]:
            _fill(group, later, 0, free)
        for earlier in groups[:index]:
            _fill(group, earlier, _TEST_GROUP, free)
    return tuple(tuple(candidate.host for candidate in group) for group in groups if group)
