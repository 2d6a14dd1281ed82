"""The summary for a terminal: a screen or two, whatever the size of the fleet."""

from __future__ import annotations

from collections.abc import Iterator

from .._core.text import counted, some
from . import text
from .digest import WORST_FIRST, Digest, Problem, place, sentence
from .model import Report, Status

_FINDINGS = 5
_NAMES = 8


def _problem(problem: Problem) -> Iterator[str]:
    """Yield the lines of a problem's first findings. Neighbours with the same next step give it once."""
    yield f"{problem.status.value.upper()}  {problem.check}  ({counted(problem.hosts, 'node')})"
    shown = problem.findings[:_FINDINGS]
    for alike, following in zip(shown, [*shown[1:], None], strict=True):
        first = alike[0]
        yield f"  - {some([place(result) for result in alike], _NAMES)}: {text.shortened(sentence(first), 300)}"
        if len(alike) == 1 and first.device and first.identity and not first.status.good:
            yield f"    Device: {first.identity}"
        if first.next_step and (following is None or following[0].next_step != first.next_step):
            yield f"    Next: {first.next_step}"
    if more := sum(map(len, problem.findings[_FINDINGS:])):
        yield f"  and {more:,} more in the report"


def render(report: Report) -> str:
    digest = Digest(report)
    parameters = ", ".join(f"{name} {value}" for name, value in report.parameters.items())
    title = f"{report.kind.capitalize()} ({parameters})" if parameters else report.kind.capitalize()
    lines = [f"{title}: {digest.headline}", ""]
    for problem in digest.problems():
        lines += [*_problem(problem), ""]
    for status in WORST_FIRST:
        if hosts := digest.hosts_with(status):
            names = some(hosts, _NAMES if status is Status.PASS else 3 * _NAMES)
            lines.append(f"{len(hosts):,} {digest.words[status]}: {names}")
    return "\n".join(lines).rstrip()
