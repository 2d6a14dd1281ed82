"""The figures of a wave, for the console. Their length does not grow with the wave."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import median

from ...._core.text import counted
from ...._reports.model import Result
from ...._reports.text import number
from .model import RailTest, Reach, spell_size

_FEW_NODES = 4


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Return the lines of a table whose first column is names, and the others figures."""
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    cells = ([row[0].ljust(first), *map(str.rjust, row[1:], others)] for row in rows)
    return ["", *(f"  {'  '.join(row)}" for row in cells)]


def _ranges(results: Sequence[Result]) -> list[str]:
    """Return a row for each check, and for each kind of hardware if there are several."""
    like: dict[tuple[str, str], list[Result]] = defaultdict(list)
    for result in results:
        like[result.check, result.group].append(result)
    kinds = Counter(check for check, _ in like)
    rows = [["", "lowest", "median", "highest", ""]]
    for (check, group), found in like.items():
        values = [each.value for each in found if each.value is not None]
        title = f"{check} ({found[0].unit})" + (f", {group}" if kinds[check] > 1 else "")
        count = counted(len(values), "port" if found[0].device else "node")
        rows.append([title, *map(number, (min(values), median(values), max(values))), count])
    return _table(rows)


def _by_port(results: Sequence[Result], checks: Sequence[str]) -> list[str]:
    ports: dict[str, dict[str, str]] = defaultdict(dict)
    for result in sorted(results, key=lambda result: (result.host, result.device)):
        if result.check in checks:
            ports[f"{result.host} {result.device}"][result.check] = number(result.value)
    rows = [[port, *(figures.get(check, "-") for check in checks)] for port, figures in ports.items()]
    return _table([["", *checks], *rows]) if rows else []


def _by_size(rail_tests: Sequence[RailTest]) -> list[str]:
    """Return the medians of the sweeps, in a table for each rate of port."""
    values: dict[float, dict[str, dict[int, list[float]]]] = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for rail_test in rail_tests:
        for sample in rail_test.samples:
            for size, value in sample.sweep if sample.value is not None else ():
                values[rail_test.rate_gbps][rail_test.check][size].append(value)
    lines = []
    for rate, checks in values.items():
        rows = [
            [spell_size(size), *(number(median(sweep[size])) for sweep in checks.values())]
            for size in next(iter(checks.values()))
        ]
        lines += _table([[f"median, {rate:g} Gb/s ports", *checks], *rows])
    return lines


def figures(rail_tests: Sequence[RailTest], results: Sequence[Result]) -> str:
    """Return the text, which is empty if nothing was measured. Details are of loopback only if there were no pairs."""
    if not (measured := [result for result in results if result.value is not None]):
        return ""
    of_ports = [each for each in rail_tests if each.samples and any(each.devices.values())]
    detailed = [each for each in of_ports if each.reach is Reach.PAIR] or of_ports
    nodes = len({result.host for result in measured})
    lines = _ranges(measured)[1:]
    if nodes <= _FEW_NODES:
        lines += _by_port(measured, list(dict.fromkeys(each.check for each in detailed)))
    return "\n".join(map(str.rstrip, [f"[fabric] figures of {counted(nodes, 'node')}", *lines, *_by_size(detailed)]))
