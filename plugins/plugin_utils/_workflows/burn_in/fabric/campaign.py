"""The order of the tests: loopback, pairs of ports, the all-reduce in pairs, and the all-reduce of everybody."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from ...._core.variables.burn_in_fabric import ALL_REDUCE
from ...._reports.model import Link, Result
from . import attribution, findings, pairing
from .attribution import Standing
from .model import RailTest, Reach, Round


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

    def next_rounds(self) -> list[Round]:
        """Return as many rounds as can be planned without seeing their results, and none at the end."""
        standings = attribution.standings(self.rail_tests)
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
        pair_tests = pairing.pairs(nodes, absent) or pairing.everybody(
            _select(standings, Reach.ALL, all_reduce=True), absent | _unfit(nodes)
        )
        return [pair_tests] if pair_tests else []

    def findings(self) -> tuple[list[Result], list[Link]]:
        """Return the results and the links, as the samples so far have them."""
        standings = attribution.standings(self.rail_tests)
        excuses = dict.fromkeys(self._unfit, "its ports did not pass") | dict.fromkeys(
            self.lost, "the node dropped out"
        )
        return list(findings.results(standings, excuses)), list(findings.links(standings))
