"""The all-reduce of everybody: the rounds that the search asks for, the judging of their samples, and the results."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from statistics import median_high

from ...._core.text import counted, some
from ...._reports.model import Result, Status
from . import narrowing
from .model import PairTest, RailTest, Round, Sample
from .narrowing import Blame, Group, Outcome, Progress

_NODE = "Check this node's adapters, GPUDirect and the collective library's settings, then run burn-in again."
_PATH = "Check the switches, their uplinks and the congestion control, and that the limit suits so many nodes."
_NAMED = 3


@dataclass(frozen=True)
class _Trial:
    """One group's sample, with the limit that applies to it."""

    hosts: Group
    sample: Sample
    limit: float

    @property
    def passed(self) -> bool:
        return self.sample.value is not None and self.sample.value >= self.limit


def _margin(rail_test: RailTest) -> float:
    """Return how far a group may be behind its like. Often there are just two, and either may be off by the gap."""
    return 2 * rail_test.gap


def _trials(rail_test: RailTest, samples: dict[Group, Sample]) -> list[_Trial]:
    """Judge one round. Bandwidth depends on the size of a group and on what else runs, so only its like compare."""
    values = defaultdict(list)
    for group, sample in samples.items():
        if sample.value is not None and sample.value >= rail_test.limit:
            values[len(group)].append(sample.value)
    limits = {size: round(median_high(found) * (1 - _margin(rail_test)), 2) for size, found in values.items()}
    return [_Trial(group, each, max(rail_test.limit, limits.get(len(group), 0))) for group, each in samples.items()]


@dataclass
class Everybody:
    """One such test, among the hosts that have passed in pairs."""

    rail_test: RailTest
    hosts: Group
    _history: list[Outcome] = field(default_factory=list)
    _trials: list[_Trial] = field(default_factory=list)
    _planned: list[Group] = field(default_factory=list)

    def next_round(self, lost: Collection[str]) -> Round:
        """Take in the samples of the last round, and return the next. It is empty at the end."""
        if self._planned:
            new = {sample.server: sample for sample in self.rail_test.samples[len(self._trials) :]}
            trials = _trials(self.rail_test, {group: new[group[0]] for group in self._planned if group[0] in new})
            passed = {trial.hosts: trial.passed for trial in trials}
            self._trials += trials
            self._history.append(Outcome([passed.get(group) for group in self._planned], frozenset(lost)))
        self._planned = narrowing.replay(self.hosts, self._history).groups
        return [PairTest(group[0], group[1:], (self.rail_test,)) for group in self._planned]

    def bad_samples(self) -> list[Sample]:
        return [trial.sample for trial in self._trials if not trial.passed]

    def results(self) -> Iterator[Result]:
        """Yield a result for each host. None passes unless it has passed together with all that are not blamed."""
        progress = narrowing.replay(self.hosts, self._history)
        if not self._trials:
            return
        cleared = set(progress.cleared)
        of_cleared = [trial for trial in self._trials if trial.hosts == progress.cleared]
        first = self._trials[0]
        at_first = [trial for trial in self._trials if trial.hosts == first.hosts]
        for host in self.hosts:
            if host in cleared:
                yield self._result(host, Status.PASS, self._passed(of_cleared, progress), of_cleared)
            elif host in progress.blamed:
                yield self._of_blamed(host, progress)
            elif progress.cleared:
                summary = "Not tested to the end: the node dropped out"
                yield Result(host, self.rail_test.check, Status.UNKNOWN, summary, next_step="Run burn-in again.")
            else:
                summary = f"{self._failures(at_first)}. {self._nobody(progress)}"
                yield self._result(host, Status.UNKNOWN, summary, at_first, _PATH)

    def _result(self, host: str, status: Status, summary: str, trials: Sequence[_Trial], next_step: str = "") -> Result:
        last = trials[-1]
        is_retried = len(trials) > 1 and not all(trial.passed for trial in trials)
        return Result(
            host,
            self.rail_test.check,
            status,
            summary,
            next_step=next_step,
            evidence="" if status is Status.PASS else last.sample.evidence,
            value=last.sample.value,
            unit=self.rail_test.unit,
            limit=last.limit,
            group=self.rail_test.group,
            attempts=tuple(trial.sample.value for trial in trials) if is_retried else (),
        )

    def _figures(self, trials: Sequence[_Trial]) -> str:
        samples = [trial.sample for trial in trials]
        figures = [each.problem if each.value is None else f"{each.value:g} {self.rail_test.unit}" for each in samples]
        return f"{', then '.join(figures)} across {counted(len(trials[-1].hosts), 'node')}"

    def _failures(self, trials: Sequence[_Trial]) -> str:
        limit = trials[-1].limit
        text = f"{self._figures(trials)}; expected at least {limit:g} {self.rail_test.unit}"
        if limit > self.rail_test.limit:
            return f"{text} ({_margin(self.rail_test):.0%} below the groups of that size)"
        return text

    def _passed(self, trials: Sequence[_Trial], progress: Progress) -> str:
        notes = [self._figures(trials[-1:])]
        if progress.blamed:
            notes[0] += f", without {some(list(progress.blamed), _NAMED)}"
        if setbacks := sum(not trial.passed for trial in trials):
            notes.append(f"tested again after {counted(setbacks, 'bad sample')}")
        if not self.rail_test.limit:
            notes.append("no floor is set")
        return "; ".join(notes)

    def _nobody(self, progress: Progress) -> str:
        """Say why the search has not cleared anybody."""
        if progress.blamed:
            return f"Groups fail with {some(list(progress.blamed), _NAMED)}, but the others did not pass without them"
        if len(self.hosts) <= narrowing.SMALLEST:
            return "Each of these nodes passed in a pair, and they are too few to narrow it down"
        rounds = counted(len(self._history), "round")
        return f"Each of these nodes passed in a pair, and {rounds} found no single node to blame"

    def _of_blamed(self, host: str, progress: Progress) -> Result:
        """Return the result of a host that has spoilt groups of good nodes."""
        others = progress.blamed.keys() - {host}
        failed = [trial for trial in self._trials if host in trial.hosts and not trial.passed]
        failed = [trial for trial in failed if others.isdisjoint(trial.hosts)] or failed
        deciding = [trial for trial in failed if len(trial.hosts) == len(failed[-1].hosts)][-2:]
        summary = f"{self._failures(deciding)}. It passes in a pair, but spoils groups that pass without it"
        if progress.blamed[host] is Blame.CULPRIT:
            return self._result(host, Status.FAIL, summary, deciding, _NODE)
        if progress.blamed[host] is Blame.SHARED:
            summary += ". It passes with other such nodes, so their path to the rest is at fault"
            return self._result(host, Status.UNKNOWN, summary, deciding, _PATH)
        return self._result(host, Status.UNKNOWN, f"{summary}. The search could not confirm it", deciding, _NODE)
