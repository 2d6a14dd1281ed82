"""Dividing a fleet into waves: canaries first, then growing batches within every budget."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Candidate:
    host: str
    hardware: str
    budgets: tuple[str, ...] = ()  # those it uses while in its wave; none if it is unavailable already
    first: bool = False  # not paced: unfinished, or nothing depends on it
    alone: bool = False  # control plane
    healthy: bool = True


@dataclass(frozen=True)
class Schedule:
    waves: tuple[tuple[str, ...], ...]
    blocked: dict[str, str]  # host, and the budget that has no room for it


def limit(setting: str, members: int) -> int:
    return max(1, members * int(setting[:-1]) // 100) if setting.endswith("%") else int(setting)


def _take(queue: list[Candidate], size: int, room: Mapping[str, int]) -> tuple[str, ...]:
    """Remove from the queue the first nodes that fit together."""
    used: Counter[str] = Counter()
    wave: list[Candidate] = []
    rest = []
    for candidate in queue:
        if len(wave) < size and all(used[budget] < room[budget] for budget in candidate.budgets):
            wave.append(candidate)
            used.update(candidate.budgets)
        else:
            rest.append(candidate)
    queue[:] = rest
    return tuple(candidate.host for candidate in wave)


def schedule(candidates: Sequence[Candidate], room: Mapping[str, int]) -> Schedule:
    """`room` is each budget's limit less the nodes that are unavailable and will stay so."""
    blocked = {c.host: budget for c in candidates for budget in reversed(c.budgets) if room[budget] < 1}
    admitted = [candidate for candidate in candidates if candidate.host not in blocked]
    alone = [candidate for candidate in admitted if candidate.alone]
    first = [candidate for candidate in admitted if candidate.first and not candidate.alone]
    paced = [candidate for candidate in admitted if not candidate.first and not candidate.alone]
    # A node that is faulty already says nothing about the new stack, so it goes after the others.
    faulty = [candidate for candidate in paced if not candidate.healthy]
    by_class = {candidate.hardware: candidate for candidate in reversed(paced) if candidate.healthy}
    canaries = [candidate for candidate in paced if by_class.get(candidate.hardware) is candidate]
    others = [c for c in paced if c.healthy and by_class[c.hardware] is not c]

    waves: list[tuple[str, ...]] = [(candidate.host,) for candidate in alone if candidate.first]
    for queue in (first, canaries):
        while queue:
            waves.append(_take(queue, len(queue), room))
    for queue, size in ((others, 2), (faulty, 1)):
        while queue:
            waves.append(_take(queue, size, room))
            size = 2 * len(waves[-1])  # noqa: PLW2901
    waves += [(candidate.host,) for candidate in alone if not candidate.first]
    return Schedule(tuple(waves), blocked)
