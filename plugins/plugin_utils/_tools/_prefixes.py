"""Reads a tool's output behind what launchers and log collectors put before each line.

The forms are those of open-mpi/ompi orte/mca/iof/base/iof_base_output.c (Open MPI 4), openpmix src/common/pmix_iof.c
(Open MPI 5), Hydra's -prepend-rank, Slurm's write_labelled_message.c, pdsh's dsh.c and kubectl's logs.go.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from .._core.model import Fault
from ._report import UNREADABLE, ToolReport, cut_short

_MOST_LAYERS = 5
_CTIME = r"[A-Z][a-z]{2} [A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d \d{4}"
_OPEN_MPI_TAG = re.compile(
    rf"(?:{_CTIME}|\[{_CTIME}\])?(?:\[(?:[^][,\s]{{1,99}},)?(?P<source>\d{{1,9}})\](?:\[[^][\s]{{1,99}}\])?)?"
    r"<std(?:out|err|diag)>:"
)
# A host's name has a digit or no capital, which sets it apart from `NVRM:` and `Error:`.
_HOST_OR_TASK = r"(?P<source> {0,8}\d{1,9}|(?=[A-Za-z.-]{0,99}\d)[A-Za-z0-9.-]{1,99}|[a-z][a-z.-]{0,99}):(?: |$)"
_PROGRAMS = ("srun", "slurmstepd", "bash", "sh", "ibwarn", "ibpanic", "libibverbs", "pcilib")  # that name themselves so
_LOST_PROCESS = re.compile(
    r"(?:detected that one or more processes exited with|noticed that process rank \d+ .{0,200}exited on signal"
    r"|srun: error: \S+: tasks? [\d,-]+: |pdsh@\S+: \S+: ).*"
)


@dataclass(frozen=True)
class _Form:
    pattern: re.Pattern[str]
    is_certain: bool  # no tool begins its own lines so


_FORMS = (
    _Form(re.compile(r"\[pod/(?P<source>[\w.-]{1,253}/[\w.-]{1,63})\] ?"), is_certain=True),
    _Form(_OPEN_MPI_TAG, is_certain=True),
    _Form(re.compile(r"\d{4}-\d\d-\d\dT[\d:]{8}\.\d{1,9}(?:Z|[+-]\d\d:\d\d)(?: std(?:out|err) [FP])?(?: |$)"), False),
    _Form(re.compile(r"\[(?P<source>\d{1,9})\](?: |$)"), is_certain=False),
    _Form(re.compile(_HOST_OR_TASK), is_certain=False),
)
_Line = tuple[str | None, str]  # its source, which is empty where the prefix names none; and the rest of it


@dataclass(frozen=True)
class Reader:
    """A tool's parser. `leads` is for a tool whose ranks make one job, and says whether a text has that job's table."""

    tool: str
    parse: Callable[[str], ToolReport]
    leads: Callable[[str], bool] | None = None

    def read(self, text: str) -> ToolReport:
        """Return the report of a text, with or without prefixes. A process that the launcher lost is a gap in it."""
        report = self._read(text, _MOST_LAYERS)
        lost = dict.fromkeys(found[0] for found in _LOST_PROCESS.finditer(text))
        return replace(report, faults=(*map(cut_short, lost), *report.faults)) if lost else report

    def _read(self, text: str, layers: int) -> ToolReport:
        """Parse a text with up to `layers` prefixes on each line."""
        if not layers:
            return self.parse(text)
        text_lines = text.split("\n")
        for form in _FORMS:
            if peeled := self._peel(text_lines, form):
                reports = {source: self._read(part, layers - 1) for source, part in self._parts(peeled).items()}
                return _together(reports) if form.is_certain else _likelier(reports, self.parse(text))
        return self.parse(text)

    def _split(self, line: str, form: _Form) -> _Line:
        if not (found := form.pattern.match(line)):
            return None, line
        source = (found.groupdict().get("source") or "").strip()
        return (None, line) if source in (self.tool, *_PROGRAMS) else (source, line[found.end() :])

    def _peel(self, text_lines: list[str], form: _Form) -> list[_Line] | None:
        """Take one form of prefix off. One that could be the tool's own has to be on most lines."""
        peeled = [self._split(line, form) for line in text_lines]
        rests = [rest for source, rest in peeled if source is not None]
        if not rests or (not form.is_certain and 2 * len(rests) <= sum(bool(line.strip()) for line in text_lines)):
            return None
        if form.pattern is not _OPEN_MPI_TAG:
            return peeled
        # Open MPI 5 puts a blank after its tag, and 4 does not. Both tag each write, also within a line.
        blank = " " if all(rest[:1] in ("", " ") for rest in rests) else ""
        return [(source, form.pattern.sub("", rest.removeprefix(blank))) for source, rest in peeled]

    def _parts(self, peeled: list[_Line]) -> dict[str, str]:
        """Return the outputs to read, by source. A single one keeps the lines that had no prefix."""
        own = defaultdict(list)
        for source, line in peeled:
            if source is not None:
                own[source].append(line)
        parts = {source: "\n".join(part) for source, part in own.items()}
        are_ranks = all(source.isdecimal() for source in parts)
        if len(parts) == 1 or (self.leads and (are_ranks or sum(map(self.leads, parts.values())) <= 1)):
            return {"": "\n".join(line for _, line in peeled)}
        return parts


def _likelier(peeled: Mapping[str, ToolReport], plain: ToolReport) -> ToolReport:
    """Return the report of the peeled text, or the plain one if the seeming prefix is the tool's own words.

    It is taken for those if nothing can be read without it, or if a fault would be lost.
    """
    together = _together(peeled)
    is_readable = any(report.status != UNREADABLE or report.measurements for report in peeled.values())
    return plain if not is_readable or (plain.status == "fault" and together.status != "fault") else together


def _together(reports: Mapping[str, ToolReport]) -> ToolReport:
    """Join the reports of several sources. Each device is named with its source, and facts count where all agree."""
    first, *others = reports.values()
    if not others:
        return first

    def at(source: str, device: str | None) -> str:
        return f"{source}/{device}" if device else source

    def findings(kind: Callable[[ToolReport], tuple[Fault, ...]]) -> tuple[Fault, ...]:
        return tuple(replace(each, device=at(s, each.device)) for s, report in reports.items() for each in kind(report))

    return ToolReport(
        tuple(
            replace(each, device=at(s, each.device)) for s, report in reports.items() for each in report.measurements
        ),
        findings(lambda report: report.faults),
        findings(lambda report: report.warnings),
        {key: value for key, value in first.facts.items() if all(other.facts.get(key) == value for other in others)},
        {at(s, name): device for s, report in reports.items() for name, device in report.devices.items()},
    )
