"""The search for the nodes that spoil an all-reduce of everybody, although each of them has passed in a pair.

Such a fault shows only from some size of group on. So a pass vouches for a node only up to the size of its group, and
once the halves of a failing group pass, its parts are filled up with good nodes to the size that failed.

The search knows only names, and which groups passed. It is a generator that yields each round's groups. That cannot be
stored between two steps, so `replay` leads a new one through the rounds so far.
"""

from __future__ import annotations

import random
from collections.abc import Collection, Generator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from itertools import groupby
from typing import NamedTuple

SMALLEST = 3  # two nodes have been tested as a pair
MOST_ROUNDS = 60
_MOST_LEADS = 32  # more failing groups than this have a cause in common
_MOST_PARTS = 8
_TRIES = 2
_MIXES = 6
_MISSES = 3  # the times that a fault may fail to show before its lead is given up
_STRIKES, _STRIKES_IF_ERRATIC, _MOST_TURNS = 2, 6, 14
_PASSES_IF_ERRATIC = 3

Group = tuple[str, ...]
_Rounds = Generator[list[Group], "Outcome", None]


class Outcome(NamedTuple):
    """How one round ended."""

    passed: Sequence[bool | None]  # for each group; None if it left no sample
    lost: Collection[str] = ()  # the hosts that have dropped out so far


class Blame(Enum):
    CULPRIT = "culprit"  # groups fail with it and pass without it, and so does everybody
    SHARED = "shared"  # the same, but it passes together with others that are like that
    SUSPECT = "suspect"  # groups fail with it, but everybody else has not passed either


@dataclass(frozen=True)
class Progress:
    """What the search needs next, and what it has found. It has ended if there are no groups."""

    groups: list[Group]
    blamed: dict[str, Blame]
    cleared: Group  # those that have passed all together


@dataclass(frozen=True)
class _Lead:
    """Nodes of which at least one has spoilt a group of `size`."""

    suspects: Group
    size: int
    may_halve: bool = True
    misses: int = 0  # in a row
    erratic: bool = False  # its fault has once failed to show

    @property
    def is_halved(self) -> bool:
        return self.may_halve and len(self.suspects) // 2 >= SMALLEST


class _Test(NamedTuple):
    """The groups in which one round tests a lead, each with its share of the suspects."""

    lead: _Lead
    parts: list[Group]
    groups: list[Group]


@dataclass
class _Confirmation:
    """A suspect and the good nodes that take turns, beside it and in a group without it."""

    host: str
    size: int
    crew: Group
    erratic: bool
    turns: int = 0
    strikes: list[Group] = field(default_factory=list)  # its companions in the groups that failed
    is_void: bool = False  # good nodes have failed without it

    @property
    def runs_at_once(self) -> bool:
        return len(self.crew) >= 2 * self.size - 1

    def groups(self) -> list[Group]:
        """Return this turn's group with the suspect, and one of the same size without it."""
        others = self.size - 1
        start = self.turns * others % len(self.crew)
        ring = self.crew[start:] + self.crew[:start]
        return [(self.host, *ring[:others]), ring[others:][: self.size] if self.runs_at_once else ring[: self.size]]

    def record(self, passed_with: bool, passed_without: bool) -> None:
        if not passed_with:
            self.strikes.append(self.groups()[0][1:])
        self.erratic |= passed_with
        self.is_void |= not passed_without
        self.turns += 1

    @property
    def is_proven(self) -> bool:
        """Whether it has failed often enough, and no companion was there each time, who could be the cause."""
        if self.is_void or len(self.strikes) < (_STRIKES_IF_ERRATIC if self.erratic else _STRIKES):
            return False
        return not set(self.crew).intersection(*self.strikes)

    @property
    def is_open(self) -> bool:
        patience = _MOST_TURNS if self.strikes else _MISSES
        return not (self.is_proven or self.is_void) and self.turns < patience


class _DroppedOut(Exception):
    """A round counts for nothing, because a host has left."""


def _split(hosts: Group, count: int) -> list[Group]:
    return [hosts[len(hosts) * index // count : len(hosts) * (index + 1) // count] for index in range(count)]


def _groups_of(hosts: Group, size: int) -> list[Group]:
    """Return as many groups of one size as these hosts fill."""
    return [hosts[start : start + size] for start in range(0, len(hosts) - size + 1, size)]


class _Search:
    def __init__(self, hosts: Sequence[str]) -> None:
        self._position = {host: index for index, host in enumerate(hosts)}
        self._present = tuple(hosts)
        self._chance = random.Random(0)
        self._vouched = dict.fromkeys(hosts, 0)  # the largest group in which each has passed
        self._leads: list[_Lead] = []
        self._failed: Group = ()  # everybody, when they last failed together
        self._erratic = False  # a confirmed fault comes and goes, so that one pass proves little
        self._has_doubts = False  # results have contradicted each other
        self._strikes: dict[str, list[Group]] = {}  # of those that are blamed
        self.blamed: dict[str, Blame] = {}
        self.cleared: Group = ()

    def rounds(self) -> _Rounds:
        """Yield the groups of each round."""
        repeats = 0
        while True:
            try:
                yield from self._follow_leads()
                rest = self._rest()
                if not self.cleared and rest != self._failed and len(rest) >= SMALLEST:
                    yield from self._test_everybody(rest)
                elif not self.cleared and rest == self._failed and self._has_doubts and not repeats:
                    repeats += 1
                    self._leads = [_Lead(rest, len(rest), erratic=True)]
                else:
                    yield from self._pass_sentence()
                    return
            except _DroppedOut:
                continue

    def _rest(self) -> Group:
        return tuple(host for host in self._present if host not in self.blamed)

    def _shuffled(self, hosts: Group) -> Group:
        return tuple(self._chance.sample(hosts, len(hosts)))

    def _run(self, groups: Sequence[Group], first: Collection[str] = ()) -> Generator[list[Group], Outcome, list[bool]]:
        """Run one round, and tell which groups passed. But for those that come `first`, hosts keep their order."""
        outcome = yield [
            tuple(sorted(group, key=lambda host: (host not in first, self._position[host]))) for group in groups
        ]
        before, self._present = self._present, tuple(host for host in self._present if host not in outcome.lost)
        if self._present != before or None in outcome.passed:
            left = [
                replace(each, suspects=tuple(host for host in each.suspects if host not in outcome.lost))
                for each in self._leads
            ]
            self._leads = [each for each in left if each.suspects]
            raise _DroppedOut
        for group, passed in zip(groups, outcome.passed, strict=True):
            for host in group if passed else ():
                self._vouched[host] = max(self._vouched[host], len(group))
        return list(map(bool, outcome.passed))

    def _test_everybody(self, rest: Group) -> _Rounds:
        """Clear all that are not blamed, or make them the next lead."""
        results: list[bool] = []
        while not self._erratic and not any(results) and len(results) < _TRIES:
            results += yield from self._run([rest])
            # What is left of a failure must not get through by luck.
            self._erratic = bool(self.blamed) and results == [False, True]
        if self._erratic:
            results = []
            while all(results) and len(results) < _PASSES_IF_ERRATIC:
                results += yield from self._run([rest])
        if results[-1]:
            self.cleared = rest
        else:
            self._failed = rest
            self._leads = [_Lead(rest, len(rest), erratic=self._erratic)]

    def _companions(self, lead: _Lead, taken: Collection[str]) -> Group:
        """List the free hosts that are under no suspicion. First come those that have passed at the lead's size.

        Among equals, the lead's neighbours in the inventory come first. They tend to share its switches.
        """
        busy = {*taken, *(host for each in self._leads for host in each.suspects)}
        middle = self._position[lead.suspects[len(lead.suspects) // 2]]

        def rank(host: str) -> tuple[int, int]:
            return -min(self._vouched[host], lead.size), abs(self._position[host] - middle)

        return tuple(sorted((host for host in self._rest() if host not in busy), key=rank))

    def _follow_leads(self) -> _Rounds:
        """Narrow each lead down to one node, and confirm that."""
        may_regroup = True
        while wide := [lead for lead in self._leads if len(lead.suspects) > 1]:
            if len(self._leads) > _MOST_LEADS:
                self._leads = []
            elif tests := self._plan(wide):
                passed = iter((yield from self._run([group for test in tests for group in test.groups])))
                for test in tests:
                    self._leads.remove(test.lead)
                    self._leads += self._narrowed(test, [next(passed) for _ in test.groups])
            elif may_regroup:
                may_regroup = False
                yield from self._regroup(min(lead.size for lead in wide), wide[0].erratic)
            else:
                self._leads = [lead for lead in self._leads if lead not in wide]
        while self._leads:
            yield from self._confirm()

    def _plan(self, leads: Sequence[_Lead]) -> list[_Test]:
        """Return a round's tests. A lead for which no good nodes are left has to wait."""
        halves = {lead: _groups_of(lead.suspects, len(lead.suspects) // 2) for lead in leads if lead.is_halved}
        tests = [_Test(lead, groups, groups) for lead, groups in halves.items()]
        padded = sorted((lead for lead in leads if not lead.is_halved), key=lambda lead: lead.size)
        taken: set[str] = set()
        for index, lead in enumerate(padded):
            good, suspects = self._companions(lead, taken), lead.suspects
            proven = sum(self._vouched[host] >= lead.size for host in good)
            fair = (proven // (len(padded) - index) + len(suspects)) // lead.size
            parts = _split(suspects, max(2, min(fair, len(suspects), _MOST_PARTS)))
            if len(parts) * lead.size > len(good) + len(suspects):
                parts = parts[-1:]
            if lead.size - len(parts[-1]) <= len(good):
                spare = iter(good)
                groups = [(*part, *(next(spare) for _ in range(lead.size - len(part)))) for part in parts]
                taken.update(*groups)
                tests.append(_Test(lead, parts, groups))
        return tests

    def _narrowed(self, test: _Test, passed: Sequence[bool]) -> list[_Lead]:
        """Return the leads that a test leaves: each part that failed, or what was left out, or another try."""
        lead = test.lead
        if failed := [part for part, good in zip(test.parts, passed, strict=True) if not good]:
            size = len(test.groups[0])
            return [_Lead(part, size, lead.is_halved, erratic=lead.erratic) for part in failed]
        if lead.is_halved:
            return [replace(lead, may_halve=False)]
        if len(test.parts) == 1:
            return [replace(lead, suspects=lead.suspects[: -len(test.parts[0])])]
        self._has_doubts = True
        mixed = replace(lead, suspects=self._shuffled(lead.suspects), misses=lead.misses + 1, erratic=True)
        return [mixed] if mixed.misses < _MISSES else []

    def _regroup(self, size: int, erratic: bool) -> _Rounds:
        """Replace the leads, for which no good nodes are known, by mixing everybody or by leaving some out."""
        rest = self._rest()
        is_whole = 2 * size > len(rest)
        size, tries = (len(rest) // 2, 1) if is_whole else (size, _MIXES)
        for _ in range(tries if size >= SMALLEST else 0):
            groups = _groups_of(self._shuffled(rest), size)
            passed = yield from self._run(groups)
            if any(passed) and not all(passed):
                failed = [group for group, good in zip(groups, passed, strict=True) if not good]
                self._leads = [_Lead(group, size, may_halve=is_whole, erratic=erratic) for group in failed]
                return
        self._leads = (yield from self._leave_out(rest, erratic)) if is_whole and len(rest) > SMALLEST else []

    def _leave_out(self, hosts: Group, erratic: bool) -> Generator[list[Group], Outcome, list[_Lead]]:
        """Leave out each quarter in turn, and suspect one without which the others pass while as many can fail."""
        width = len(hosts) // 4
        missed: dict[bool, Group] = {}
        for start in range(0, len(hosts), width):
            part = hosts[min(start, len(hosts) - width) :][:width]
            (passed,) = yield from self._run([tuple(host for host in hosts if host not in part)])
            missed[passed] = part
            if len(missed) == 2:
                return [_Lead(missed[True], len(hosts) - width, may_halve=False, erratic=erratic)]
        return []

    def _crews(self) -> list[_Confirmation]:
        """Give good nodes to as many suspects as can be confirmed at the same time, and at least to one."""
        self._leads.sort(key=lambda lead: lead.size)
        found: list[_Confirmation] = []
        taken: set[str] = set()
        for lead in self._leads:
            (host,) = lead.suspects
            crew = self._companions(lead, taken)[: 2 * lead.size - 1]
            each = _Confirmation(host, lead.size, crew, lead.erratic or self._vouched[host] >= lead.size)
            if not each.runs_at_once:
                return found or [each]
            found.append(each)
            taken.update(crew)
        return found

    def _confirm(self) -> _Rounds:
        """Settle some of the leads that are down to one node."""
        confirmations = self._crews()
        while due := [each for each in confirmations if each.is_open and len(each.crew) >= each.size]:
            groups = [group for each in due for group in each.groups()]
            # Only a group's first node gets the tool's table, and a suspect is to have one among its own logs.
            first = {each.host for each in due if each.turns % 2}
            passed: list[bool] = []
            for together in [groups] if due[0].runs_at_once else [[group] for group in groups]:
                passed += yield from self._run(together, first)
            for index, each in enumerate(due):
                each.record(*passed[2 * index : 2 * index + 2])
        for each in confirmations:
            if each.is_proven:
                self.blamed[each.host] = Blame.SUSPECT
                self._strikes[each.host] = each.strikes
                self._erratic |= each.erratic
            else:
                self._has_doubts = True
        self._leads = self._leads[len(confirmations) :]

    def _pass_sentence(self) -> _Rounds:
        """Make culprits of the suspects once everybody else has passed, but for those that only share a bad path.

        Nodes behind one bad uplink spoil each group of other nodes, and pass in one of the same size by themselves.
        """
        if not self.cleared:
            return
        suspects = tuple(host for host in self._present if host in self.blamed)
        neighbours = [tuple(run) for is_blamed, run in groupby(self._present, self.blamed.__contains__) if is_blamed]
        for group in dict.fromkeys([suspects, *neighbours]):
            if not 1 < len(group) <= len(self._rest()) or self.blamed[group[0]] is Blame.SHARED:
                continue
            mixed = (group[0], *self._rest()[: len(group) - 1])
            if all((yield from self._run([group]))) and not any((yield from self._run([mixed]))):
                self.blamed.update(dict.fromkeys(group, Blame.SHARED))
        for host, why in self.blamed.items():
            # Its companions may have had faults that came and went, and were found only later.
            has_excuse = self._erratic and not any(map(self.blamed.keys().isdisjoint, self._strikes[host]))
            if why is Blame.SUSPECT and not has_excuse:
                self.blamed[host] = Blame.CULPRIT


def replay(hosts: Sequence[str], history: Sequence[Outcome]) -> Progress:
    """Return the state of the search among these hosts after these rounds. Its first group is everybody."""
    search = _Search(hosts)
    rounds = search.rounds()
    try:
        groups = next(rounds)
        for outcome in history:
            groups = rounds.send(outcome)
    except StopIteration:
        groups = []
    return Progress(groups if len(history) < MOST_ROUNDS else [], search.blamed, search.cleared)
