"""The order of the tests: loopback, pairs of ports, the all-reduce in pairs, and the all-reduce of everybody."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from ...._core.variables.burn_in_fabric import ALL_REDUCE
from ...._reports.model import Link, Result
from . import blame, findings, pairing
from .blame import Standing
from .model import Lane, Reach, Round


def _select(standings: Sequence[Standing], reach: Reach, *, all_reduce: bool) -> list[Standing]:
    return [each for each in standings if each.lane.reach is reach and (each.lane.test == ALL_REDUCE) == all_reduce]


def _unfit(standings: Sequence[Standing]) -> set[str]:
    return {result.host for result in findings.results(standings, {}) if not result.status.good}


@dataclass
class Campaign:
    """The caller runs the rounds that it is given, and adds each sample to its lane or the host to `lost`."""

    lanes: list[Lane]
    matrix: list[Lane] = field(default_factory=list)  # the lanes in which everybody has yet to meet everybody
    lost: dict[str, str] = field(default_factory=dict)  # the hosts that can take no further part, and why
    _unfit: set[str] = field(default_factory=set)  # for the all-reduce, which they would only drag down

    def next_rounds(self) -> list[Round]:
        """As many as can be planned without seeing their results, and none at the end."""
        standings = blame.standings(self.lanes)
        alone, ports = (_select(standings, reach, all_reduce=False) for reach in (Reach.LOOPBACK, Reach.PAIR))
        if meetings := pairing.loopback(alone, self.lost, 1):
            return [meetings]
        rounds, self.matrix = pairing.matrix(self.matrix, self.lost), []
        if rounds:
            return rounds
        if meetings := pairing.pairs(ports, self.lost) or pairing.loopback(alone, self.lost, blame.TRIES):
            return [meetings]
        if not (nodes := _select(standings, Reach.PAIR, all_reduce=True)):
            return []
        self._unfit = _unfit([*alone, *ports])
        absent = {*self.lost, *self._unfit}
        meetings = pairing.pairs(nodes, absent) or pairing.everybody(
            _select(standings, Reach.ALL, all_reduce=True), absent | _unfit(nodes)
        )
        return [meetings] if meetings else []

    def findings(self) -> tuple[list[Result], list[Link]]:
        standings = blame.standings(self.lanes)
        excuses = dict.fromkeys(self._unfit, "its ports did not pass") | dict.fromkeys(
            self.lost, "the node dropped out"
        )
        return list(findings.results(standings, excuses)), list(findings.links(standings))
