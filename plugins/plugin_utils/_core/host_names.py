"""Writing many host names shortly, as `gpu[001-400]`."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

_NUMBER = re.compile(r"([0-9]{1,18})")
_SHORTEST_RUN = 3

_Parts = tuple[str, ...]  # a name's text and numbers in turns, so that the numbers have the odd places


class NameRun(NamedTuple):
    """One name, or names that differ only in a number which counts up."""

    text: str
    size: int


def _sort_key(parts: _Parts) -> list[tuple[int, str]]:
    return [(int(part) if place % 2 else 0, part) for place, part in enumerate(parts)]


def _follows(number: str, previous: str) -> bool:
    """Tell whether a number is the next one, and padded in the same way."""
    return number == str(int(previous) + 1).zfill(len(previous))


def _runs(names: Sequence[_Parts], place: int) -> list[list[_Parts]]:
    """Divide sorted names into the runs in which the number at this place counts up."""
    families: dict[_Parts, list[list[_Parts]]] = defaultdict(list)
    for name in names:
        runs = families[name[:place] + name[place + 1 :]]
        if runs and _follows(name[place], runs[-1][-1][place]):
            runs[-1].append(name)
        else:
            runs.append([name])
    return [run for runs in families.values() for run in runs]


def _spelt(names: Sequence[_Parts], place: int) -> list[NameRun]:
    found = []
    for run in _runs(names, place):
        if len(run) < _SHORTEST_RUN:
            found += [NameRun("".join(name), 1) for name in run]
        else:
            first, numbers = run[0], f"[{run[0][place]}-{run[-1][place]}]"
            found.append(NameRun("".join([*first[:place], numbers, *first[place + 1 :]]), len(run)))
    return found


def compact(names: Iterable[str]) -> list[NameRun]:
    """Sort the names, and join those that count up. Of several numbers in a name, the one that joins most is used."""
    split = [tuple(_NUMBER.split(re.sub(r"\s", " ", name))) for name in names]
    by_pattern = defaultdict(list)
    for parts in sorted(split, key=_sort_key):
        by_pattern[parts[::2]].append(parts)
    found = []
    for members in by_pattern.values():
        ways = [_spelt(members, place) for place in range(1, len(members[0]), 2)]
        ways.append([NameRun("".join(parts), 1) for parts in members])  # the only way for a name without a number
        shortest = min(ways, key=len)
        found += shortest
    return found
