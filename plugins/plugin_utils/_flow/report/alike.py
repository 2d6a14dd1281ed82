"""Saying once what holds for many hosts, so that the output grows with a fleet's variety and not with its size."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from ..._core.host_names import compact
from ..._core.text import counted

SMALL_FLEET = 20  # up to this many hosts, nothing is left out
THE_REST = "accel_result_file gets them all"
_LONGEST_HEADING = 60  # characters
_MOST_VARIANTS = 3  # of one line that are spelt out for a large fleet
_POD = r"[a-z0-9-]+/[a-z0-9.-]+"
_PODS = re.compile(rf"(?<!\S){_POD}(?:, {_POD})*(?: and [\d,]+ more)?")
_NUMBERED_WORD = re.compile(r"\b[^\W\d]*\d[\w:.-]*")


def named(hosts: Iterable[str], most: int | None = None) -> str:
    """Name the hosts, with runs of them compacted. With `most`, all but that many names and runs are only counted."""
    runs = compact(hosts)
    shown = ", ".join(run.text for run in runs[:most])
    if most is None or len(runs) <= most:
        return shown
    return f"{shown} and {sum(run.size for run in runs[most:]):,} more"


@lru_cache(maxsize=2**12)
def _shape(line: str) -> str:
    """Return a line without what tells like hosts apart: their pods, counts, addresses and serial numbers."""
    return _NUMBERED_WORD.sub("#", _PODS.sub("#", line))


def _variants(hosts_by_line: Mapping[str, Sequence[str]], fleet_size: int) -> list[tuple[Sequence[str], str]]:
    """Pair lines of one shape with their hosts. In a large fleet, the first of many stands for the others."""
    found = [(hosts, line) for line, hosts in hosts_by_line.items()]
    if fleet_size <= SMALL_FLEET or len(found) <= _MOST_VARIANTS:
        return found
    (hosts, line), *others = found
    if rest := {host for more, _ in others for host in more}.difference(hosts):
        return [(hosts, f"{line} (much the same on {counted(len(rest), 'other node')}: {named(rest, 2)})")]
    return [(hosts, f"{line} (and {len(others):,} more like it)")]


def by_line(lines_by_host: Mapping[str, Sequence[str]], fleet_size: int) -> list[tuple[Sequence[str], str]]:
    """Return each line once, with the hosts that have it."""
    shapes: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for host, lines in lines_by_host.items():
        for line in dict.fromkeys(lines):
            shapes[_shape(line)][line].append(host)
    return [variant for hosts_by_line in shapes.values() for variant in _variants(hosts_by_line, fleet_size)]


def shared(lines_by_host: Mapping[str, Sequence[str]], fleet_size: int) -> list[str]:
    """Return a group's lines in their order, each once.

    A line starts with a mark, such as `-` or `note:`. After that it names its hosts, unless all of them have it.
    """
    places: dict[tuple[str, int], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for host, lines in lines_by_host.items():
        seen: dict[str, int] = defaultdict(int)
        for line in dict.fromkeys(lines):
            shape = _shape(line)
            seen[shape] += 1
            places[shape, seen[shape]][line].append(host)
    found = []
    for hosts_by_line in places.values():
        for hosts, line in _variants(hosts_by_line, fleet_size):
            mark, _, text = line.partition(" ")
            found.append(line if len(hosts) == len(lines_by_host) else f"{mark} {named(hosts, 8)}: {text}")
    return found


def by_shape(lines_by_host: Mapping[str, Sequence[str]]) -> list[list[str]]:
    """Group the hosts whose lines differ only in pods and numbers."""
    groups = defaultdict(list)
    for host, lines in lines_by_host.items():
        groups[tuple(map(_shape, lines))].append(host)
    return list(groups.values())


def block(hosts: Sequence[str], lines: Sequence[str], most: int | None = None) -> list[str]:
    """Set the first line after the hosts' names, and indent the rest. Names that would bury it come last."""
    names, (head, *rest) = named(hosts, most), lines
    if len(hosts) > 1 and len(names) > _LONGEST_HEADING:
        names, rest = counted(len(hosts), "node"), [*rest, f"on {names}"]
    return [f"{names}: {head}", *(f"  {line}".replace("\n", "\n    ") for line in rest)]


def paragraphs(texts: Iterable[tuple[str, str]], indent: str = "") -> list[str]:
    """Lay out each host's text in full after its name. Hosts with the same text share it."""
    groups = defaultdict(list)
    for host, text in texts:
        groups[text].append(host)
    found = []
    for text, hosts in groups.items():
        found += [f"{indent}{line}" for line in block(hosts, text.splitlines() or [""])]
    return found
