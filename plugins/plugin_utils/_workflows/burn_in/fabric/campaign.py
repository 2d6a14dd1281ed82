"""The order of the tests: loopback, pairs of ports, the all-reduce in pairs, and the all-reduce of everybody."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from ...._core.variables.burn_in_fabric import ALL_REDUCE
from ...._reports.model import Link, Result
from . import attribution, findings, narrowing, pairing
from .attribution import Standing
from .everybody import Everybody
from .model import RailTest, Reach, Round, Sample


def _select(standings: Sequence[Standing], reach: Reach, *, all_reduce: bool) -> list[Standing]:
    return [
        each
        for each in standings
        if each.rail_test.reach is reach and (each.rail_test.test == ALL_REDUCE) == all_reduce
    ]


def _unfit(standings: Sequence[Standing]) -> set[str]:
    return {result.host for result in findings.results(standings, {}) if not result.status.good}


@dataclass
class Campaign:
    """The tests of one wave. The caller runs each round, and adds each sample to its test or the host to `lost`."""

    rail_tests: list[RailTest]
    matrix: list[RailTest] = field(default_factory=list)  # those in which every pair has yet to be tested
    lost: dict[str, str] = field(default_factory=dict)  # the hosts that can take no further part, and why
    _unfit: set[str] = field(default_factory=set)  # for the all-reduce, which they would only drag down
    _everybody: list[Everybody] | None = None  # once the pairs are settled

    def _standings(self) -> list[Standing]:
        return attribution.standings([each for each in self.rail_tests if each.reach is not Reach.ALL])

    def _gather(self, absent: Collection[str]) -> list[Everybody]:
        """Return the tests of everybody for which enough hosts are left."""
        tests = [each for each in self.rail_tests if each.reach is Reach.ALL]
        found = [Everybody(each, tuple(host for host in each.devices if host not in absent)) for each in tests]
        return [each for each in found if len(each.hosts) >= narrowing.SMALLEST]

    def next_rounds(self) -> list[Round]:
        """Return as many rounds as can be planned without seeing their results, and none at the end."""
        if self._everybody is not None:
            pair_tests = [pair_test for each in self._everybody for pair_test in each.next_round(self.lost)]
            return [pair_tests] if pair_tests else []
        standings = self._standings()
        alone, ports = (_select(standings, reach, all_reduce=False) for reach in (Reach.LOOPBACK, Reach.PAIR))
        if pair_tests := pairing.loopback(alone, self.lost, 1):
            return [pair_tests]
        rounds, self.matrix = pairing.matrix(self.matrix, self.lost), []
        if rounds:
            return rounds
        if pair_tests := pairing.pairs(ports, self.lost) or pairing.loopback(alone, self.lost, attribution.TRIES):
            return [pair_tests]
        if not (nodes := _select(standings, Reach.PAIR, all_reduce=True)):
            return []
        self._unfit = _unfit([*alone, *ports])
        absent = {*self.lost, *self._unfit}
        if pair_tests := pairing.pairs(nodes, absent):
            return [pair_tests]
        self._everybody = self._gather(absent | _unfit(nodes))
        return self.next_rounds()

    def findings(self) -> tuple[list[Result], list[Link]]:
        """Return the results and the links, as the samples so far have them."""
        standings = self._standings()
        excuses = dict.fromkeys(self._unfit, "its ports did not pass") | dict.fromkeys(
            self.lost, "the node dropped out"
        )
        together = [result for each in self._everybody or () for result in each.results()]
        return [*findings.results(standings, excuses), *together], list(findings.links(standings))

    def bad_samples(self) -> list[tuple[RailTest, Sample]]:
        """List the samples that did not pass, each with its test."""
        found = [
            (standing.rail_test, sample)
            for standing in self._standings()
            for sample in standing.rail_test.samples
            if not standing.passes(sample)
        ]
        return found + [(each.rail_test, sample) for each in self._everybody or () for sample in each.bad_samples()]
