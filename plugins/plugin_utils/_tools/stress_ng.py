"""`stress-ng --metrics-brief`. It calls a run successful even when it skipped a stressor, or was interrupted."""

from __future__ import annotations

import re

from .._core.model import Fault
from ._report import NUMBER, Measurement, ToolReport, gap, lines

_LINE = re.compile(r"stress-ng: (\w+): \[\d+\] (.*)")
_HOGS = re.compile(r"dispatching hogs: (.*)")
_ROW = re.compile(rf"([a-z][\w-]*) (\d{{1,20}})(?: {NUMBER}){{3}} ({NUMBER}) {NUMBER}(?: .*)?")
_FAILED = re.compile(r"unsuccessful run completed|failed: [1-9]")
_SKIPPED = re.compile(r"skipped: [1-9]|skipping stressor|will be skipped|aborted early")

# ColinIanKing/stress-ng@291fc43 stress-ng.c. None of these keeps it from calling the run successful.
_DOUBTFUL = re.compile(r"finished prematurely|untrustworthy|data may be incorrect")


def _stressors(messages: list[str]) -> set[str]:
    """Return the names of the stressors that were started."""
    started = [found[1] for message in messages if (found := _HOGS.match(message))]
    return {name for listed in started for name in re.findall(r"\d (\S+)\b", listed)}


def parse(text: str) -> ToolReport:
    messages = [(found[1], found[2]) for line in lines(text) if (found := _LINE.fullmatch(line))]
    faults = [Fault("run", said[:300]) for kind, said in messages if kind in ("fail", "error") or _FAILED.match(said)]
    faults += [Fault("skipped", said[:300]) for _, said in messages if _SKIPPED.search(said)]
    hogs = _stressors([said for _, said in messages])
    rows = {row[1]: row for _, said in messages if (row := _ROW.fullmatch(said))}
    completed = any(re.match(r"successful run completed in \d", said) for _, said in messages)
    if not completed or not hogs or rows.keys() != hogs:
        faults.append(gap("no complete run", "a row of metrics for each stressor, and 'successful run completed'"))
    faults += [Fault("run", "no work was done, expected some", name) for name, row in rows.items() if not int(row[2])]
    measurements = [Measurement("operations", name, float(row[3]), "1/s") for name, row in rows.items()]
    warnings = [Fault("data", said[:300]) for _, said in messages if _DOUBTFUL.search(said)]
    return ToolReport(tuple(measurements), tuple(faults), tuple(warnings))
