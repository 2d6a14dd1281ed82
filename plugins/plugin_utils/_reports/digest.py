"""The conclusions that every format shares."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from .._core.text import counted
from . import text
from .model import Report, Result, Status

WORST_FIRST = (Status.FAIL, Status.UNKNOWN, Status.WARN, Status.PASS)
_NODE_WORDS = {
    Status.FAIL: "failed",
    Status.UNKNOWN: "could not be checked",
    Status.WARN: "passed with warnings",
    Status.PASS: "passed",
}
_AUDIT_WORDS = _NODE_WORDS | {Status.FAIL: "drifted", Status.WARN: "clean with warnings", Status.PASS: "clean"}


def worst(statuses: Iterable[Status]) -> Status:
    """Return the worst of the statuses. Nothing at all is not a pass."""
    return min(statuses, key=WORST_FIRST.index, default=Status.UNKNOWN)


def place(result: Result) -> str:
    """Return the host, with the device if there is one."""
    return f"{result.host} {result.device}".rstrip()


def measured(result: Result) -> str:
    """Return the value against its limit, and the samples of a retry."""
    parts = [text.number(result.value, result.unit)] if result.value is not None else []
    is_last_sample = len(result.attempts) > 1 and result.attempts[-1] == result.value is not None
    if is_last_sample:
        parts = [" then ".join([*map(text.number, result.attempts[:-1]), *parts])]
    if parts and result.limit is not None:
        name = result.limit_name or ("floor" if result.higher_is_better else "ceiling")
        parts.append(f"{name}{':' * bool(result.limit_name)} {text.number(result.limit, result.unit)}")
    if len(result.attempts) > 1 and not is_last_sample:
        parts.append("samples " + " then ".join(map(text.number, result.attempts)))
    return ", ".join(parts)


def sentence(result: Result) -> str:
    """Return the summary with its figures in brackets, or whichever of the two there is."""
    figures = measured(result)
    return f"{result.summary} ({figures})" if result.summary and figures else result.summary or figures


def _margin(result: Result) -> float:
    """Return how far the value is on the good side of its limit, as a share of the limit."""
    if result.value is None or result.limit is None:
        return -math.inf
    return (result.value - result.limit) / (abs(result.limit) or 1) * (1 if result.higher_is_better else -1)


@dataclass(frozen=True)
class Problem:
    """One check that did not pass. Results that say the same thing are together."""

    check: str
    status: Status
    findings: list[list[Result]]

    @property
    def hosts(self) -> int:
        return len({result.host for alike in self.findings for result in alike})


class _Cells(Mapping[str, dict[str, list[Result]]]):
    """The results by host and check. A host's are grouped at each access, since that takes less memory."""

    def __init__(self, hosts: Iterable[str], results: Iterable[Result]) -> None:
        self._by_host: dict[str, list[Result]] = {host: [] for host in hosts}
        for result in results:
            self._by_host[result.host].append(result)

    def __getitem__(self, host: str) -> dict[str, list[Result]]:
        cells: dict[str, list[Result]] = {}
        for result in self._by_host[host]:
            cells.setdefault(result.check, []).append(result)
        return cells

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_host)

    def __len__(self) -> int:
        return len(self._by_host)


class Digest:
    """A report's results by host and check, and each host's status. A host with no result could not be checked."""

    def __init__(self, report: Report) -> None:
        self.report = report
        self.words = _AUDIT_WORDS if report.kind == "audit" else _NODE_WORDS
        heard = {result.host for result in report.results}
        silent = tuple(
            Result(subject.host, "results", Status.UNKNOWN, "The node returned no result", next_step="Run it again")
            for subject in report.subjects
            if subject.host not in heard
        )
        self.results = (*report.results, *silent) if silent else report.results
        usual = {result.check for result in self.results if result.status is Status.PASS}
        self.checks = sorted(dict.fromkeys(r.check for r in self.results), key=lambda check: check not in usual)
        self.hosts = sorted({result.host for result in self.results}, key=text.natural)
        self.cells = _Cells(self.hosts, self.results)
        self.statuses = {
            host: worst({result.status for cell in cells.values() for result in cell})
            for host, cells in self.cells.items()
        }
        self.counts = Counter(self.statuses.values())
        self.status = worst(self.counts)

    @property
    def headline(self) -> str:
        total = counted(len(self.hosts), "node")
        if not self.hosts:
            return "No node was checked"
        if self.status.good:
            return f"{len(self.hosts):,} of {total} {self.words[Status.PASS]}"
        return f"{self.counts[self.status]:,} of {total} {self.words[self.status]}"

    def hosts_with(self, *statuses: Status) -> list[str]:
        """Return the hosts that have each of these statuses in turn."""
        return [host for status in statuses for host in self.hosts if self.statuses[host] is status]

    def problems(self) -> list[Problem]:
        """Return the checks that did not pass, the worst first."""
        found: dict[tuple[Status, str], dict[tuple[str, ...], list[Result]]] = defaultdict(dict)
        bad = (result for result in self.results if result.status is not Status.PASS)
        for result in sorted(bad, key=lambda r: (_margin(r), text.natural(r.host), text.natural(r.device))):
            words = (sentence(result), result.next_step, result.evidence)
            found[result.status, result.check].setdefault(words, []).append(result)
        order = sorted(found, key=lambda key: (WORST_FIRST.index(key[0]), self.checks.index(key[1])))
        return [Problem(check, status, list(found[status, check].values())) for status, check in order]
