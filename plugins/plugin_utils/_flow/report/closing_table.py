"""The closing table: a row for each kind of outcome, then the notes, the reasons for failures, and the totals."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import NamedTuple

from ..._core.host_names import compact
from ..._core.plans import model_names
from ..._core.pod_notes import PodNote
from ..._core.text import counted
from ..state import HostResult, HostState, Verdict
from . import alike, changes
from .folding import WIDTH, cell, columns, folded, printable

_GAP = "  "
_WIDEST_NAMES = 30
_WIDEST_HARDWARE = 25
_SCREEN = 40  # lines
_LEAST_NOTES = 8  # lines that a large fleet's notes get, however long its table is


class _Row(NamedTuple):
    """What the hosts of one row have in common."""

    verdict: str
    hardware: tuple[str, ...] = ("-",)
    stack: tuple[str, ...] = ("-",)
    changed: tuple[str, ...] = ()


_HEADER = _Row("VERDICT", ("HARDWARE",), ("STACK AND CHANGES",))


def _hardware(host: HostState) -> tuple[str, ...]:
    observed, parts = host.observed, []
    if observed["accelerators"]:
        parts.append(f"{len(observed['accelerators'])} x {'+'.join(model_names(observed))}")
    adapters = Counter(adapter["model"] for adapter in observed["rdma_adapters"])
    parts += [f"{count} x {model}" for model, count in adapters.items()]
    return tuple(parts) or ("none",)


def _row(result: HostResult) -> _Row:
    if (host := result.state) is None:
        return _Row(result.verdict_text)
    versions = host.stack
    stack = {part: f"{part} {version}" for part, version in versions.items()} | changes.moves(host, versions)
    if result.verdict is Verdict.WOULD_CHANGE:
        label, items = "planned", changes.steps(host)
    else:
        label, items = "changed", changes.done(host, versions)
    changed = (f"{label}: {items[0]}", *items[1:]) if items else ()
    return _Row(result.verdict_text, _hardware(host), tuple(stack.values()) or ("-",), changed)


def _rank(result: HostResult) -> tuple[bool, int]:
    """Return a sort key that puts the good verdicts first, and else follows the order in which `Verdict` has them."""
    return not result.succeeded, list(Verdict).index(result.verdict) if result.verdict else len(Verdict)


def _names(hosts: Sequence[str], fleet_size: int) -> list[str]:
    """Return the items of a row's first cell. A large fleet gets about a line of names, and a count of the rest."""
    if fleet_size <= alike.SMALL_FLEET:
        return [run.text for run in compact(hosts)]
    runs, shown = compact(hosts), 1
    while shown < len(runs) and columns(", ".join(run.text for run in runs[: shown + 1])) < _WIDEST_NAMES:
        shown += 1
    rest = sum(run.size for run in runs[shown:])
    return [run.text for run in runs[:shown]] + ([f"and {rest:,} more"] if rest else [])


def _lay_out(rows: Sequence[tuple[Sequence[str], _Row]]) -> list[str]:
    """Set the rows in columns. The last column takes the room that the others leave, and a full cell grows down."""
    fitting = [names for names, _ in rows if max(map(columns, names)) < _WIDEST_NAMES]
    widths = [
        min(max(columns(", ".join(names)) for names in fitting), _WIDEST_NAMES),
        max(len(row.verdict) for _, row in rows),
        min(max(columns(", ".join(row.hardware)) for _, row in rows), _WIDEST_HARDWARE),
    ]
    widths.append(WIDTH - sum(widths) - len(widths) * len(_GAP))
    lines = []
    for names, row in rows:
        if names in fitting:
            first = cell(names, widths[0])
        else:  # a name is not broken to fit its column, but stands above its row
            lines += cell(names, WIDTH)
            first = []
        last = cell(row.stack, widths[3]) + cell(row.changed, widths[3])
        for parts in zip_longest(first, [row.verdict], cell(row.hardware, widths[2]), last, fillvalue=""):
            padded = [part + " " * (width - columns(part)) for part, width in zip(parts, widths, strict=True)]
            lines.append(_GAP.join(padded).rstrip())
    return lines


def _own_notes(result: HostResult) -> list[str]:
    """List a host's notes for the end of a run. That leaves out the plan's forecasts."""
    return [note for note in result.notes if not isinstance(note, PodNote)]


def note_lines(results: Sequence[HostResult], room: int = _SCREEN) -> list[str]:
    """Return the hosts' notes. Those of a large fleet are cut to `room` lines, and the most common come first."""
    is_small = len(results) <= alike.SMALL_FLEET
    by_host = {}
    for result in results:
        by_host[result.name] = [result.reason] if result.succeeded and result.reason else []
        by_host[result.name] += _own_notes(result)
        if result.succeeded and result.evicted and is_small:
            by_host[result.name].append(f"evicted {', '.join(result.evicted)}")
    found = alike.by_line(by_host, len(results))
    if not is_small:
        found.sort(key=lambda note: -len(note[0]))
    lines: list[str] = []
    for number, (hosts, text) in enumerate(found):
        if is_small:
            names = alike.named(hosts)
        elif len(hosts) == len(results):
            names = "All nodes"
        else:
            names = alike.named(hosts, 3)
        line = f"{names}: {text}".replace("\n", "\n  ")
        room -= folded(line).count("\n") + 1
        if room < 1 and not is_small:
            return [*lines, f"{counted(len(found) - number, 'more note')}; {alike.THE_REST}."]
        lines.append(line)
    return lines


def _reasons(results: Sequence[HostResult]) -> list[str]:
    """Say in full why each host did not succeed, and which pods that has cost."""
    texts = []
    for result in results:
        if not result.succeeded:
            lines = [result.reason, f"evicted {', '.join(result.evicted)}" if result.evicted else ""]
            texts.append((result.name, "\n".join(filter(None, lines)) or "The run ended before it was dealt with."))
    return alike.paragraphs(texts)


def _totals(results: Sequence[HostResult]) -> str:
    verdicts = Counter(result.verdict_text for result in results)
    text = f"{counted(len(results), 'node')}: {'; '.join(f'{count:,} {word}' for word, count in verdicts.items())}."
    if evicted := sum(len(result.evicted) for result in results):
        return f"{text} {counted(evicted, 'pod')} evicted."
    return text


def table(hosts: Iterable[HostResult]) -> str:
    """Return the closing table, with all that stands below it. No host's state is held once its row is known."""
    row_of, results = {}, []
    for host in hosts:
        row_of[host.name] = _row(host)
        results.append(host.without_state())
    results.sort(key=_rank)
    groups = defaultdict(list)
    for result in results:
        groups[row_of[result.name]].append(result.name)
    rows = _lay_out([(["NODE"], _HEADER), *((_names(names, len(results)), row) for row, names in groups.items())])
    room = max(_SCREEN - len(rows) - 3, _LEAST_NOTES)  # the totals and two empty lines take the other three
    blocks = [rows, note_lines(results, room), _reasons(results), [_totals(results)]]
    return printable("\n\n".join("\n".join(block) for block in blocks if block))
