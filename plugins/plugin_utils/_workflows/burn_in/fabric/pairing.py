"""Who is tested with whom next. A host is in one pair test a round, so that none shares an adapter or a memory bus."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import chain

from .attribution import Role, Standing, Want
from .model import PairTest, RailTest, Round
from .pairs import pair_rounds

_Wants = dict[Standing, Want]
_CANDIDATES = 24
_NEAR = 8
_USELESS, _SUSPECT, _UNTESTED, _WITNESS, _IDEAL = range(5)


def loopback(standings: Iterable[Standing], absent: Collection[str], tries: int) -> Round:
    """Return a round for the ports that have neither passed with themselves nor had `tries` samples."""
    due = defaultdict(list)
    for standing in standings:
        for host, contacts in standing.contacts.items():
            if host not in absent and not any(each.good or len(each.samples) >= tries for each in contacts):
                due[host].append(standing.rail_test)
    return [PairTest(host, (host,), tuple(rail_tests)) for host, rail_tests in due.items()]


def matrix(rail_tests: Sequence[RailTest], absent: Collection[str]) -> list[Round]:
    """Return the rounds that test once every pair that shares a rail test."""
    hosts = [
        host
        for host in dict.fromkeys(host for rail_test in rail_tests for host in rail_test.devices)
        if host not in absent
    ]
    rounds = (
        [
            PairTest(server, (client,), shared)
            for client, server in pairs
            if (
                shared := tuple(
                    rail_test for rail_test in rail_tests if client in rail_test.devices and server in rail_test.devices
                )
            )
        ]
        for pairs in pair_rounds(hosts)
    )
    return [pair_tests for pair_tests in rounds if pair_tests]


def _worth(standing: Standing, host: str, want: Want, partner: str) -> int:
    """Rate a partner for the test that a host needs."""
    if want.partner is not None:
        return _IDEAL if partner == want.partner else _USELESS
    if partner == host or partner not in standing.contacts or partner in standing.faulty:
        return _USELESS
    if standing.has_tried(host, partner, want.role):
        return _USELESS
    if partner in standing.witnesses:
        return _IDEAL if standing.is_cleared(partner) else _WITNESS
    if not standing.contacts[partner]:
        return _UNTESTED if want.role else _IDEAL
    # Two suspects can prove each other good, but that is worth a round only where witnesses are too few to go round.
    return _USELESS if 4 * len(standing.witnesses) >= len(standing.contacts) else _SUSPECT


def _feasible_wants(standings: Iterable[Standing], absent: Collection[str]) -> dict[str, _Wants]:
    """Return each host's best want in each test, among those that some partner can serve."""
    found: dict[str, _Wants] = defaultdict(dict)
    for standing in standings:
        present = [host for host in standing.contacts if host not in absent]
        for host in present:
            for want in standing.wants(host):
                if any(_worth(standing, host, want, partner) for partner in present):
                    found[host][standing] = want
                    break
    return dict(found)


def _served(host: str, wants: _Wants, role: Role, partner: str) -> dict[RailTest, int]:
    """Return the tests in which this partner is of use to the host in that role, each with its worth."""
    return {
        standing.rail_test: worth
        for standing, want in wants.items()
        if want.role in (None, role) and (worth := _worth(standing, host, want, partner))
    }


def _best_partner(host: str, wants: _Wants, role: Role, candidates: Iterable[str]) -> str | None:
    ideal = _IDEAL * sum(want.role in (None, role) for want in wants.values())
    scores = {}
    for partner in candidates:
        if score := sum(_served(host, wants, role, partner).values()):
            scores[partner] = score
            if score == ideal or len(scores) == _CANDIDATES:
                break
    return max(scores, key=scores.__getitem__, default=None)


def _idle_neighbours(hosts: Sequence[str], position: int, idle: Collection[str]) -> list[str]:
    """List the idle hosts near one in the inventory. They tend to share a switch, and latency grows with each hop."""
    return [host for host in reversed(hosts[max(0, position - _NEAR) : position + _NEAR]) if host in idle]


def pairs(standings: Sequence[Standing], absent: Collection[str]) -> Round:
    """Return one round for the hosts that are untested or under suspicion. It is empty when all is settled."""
    wants = _feasible_wants(standings, absent)
    hosts = dict.fromkeys(host for standing in standings for host in standing.contacts if host not in absent)
    waiting = {host: None for host in hosts if host in wants}
    idle = {host: None for host in hosts if host not in wants}
    order = list(hosts)
    pair_tests = []
    position = {host: index for index, host in enumerate(order)}
    # Those that need one particular partner choose first.
    for host in sorted(waiting, key=lambda host: not any(want.partner for want in wants[host].values())):
        if host not in waiting:
            continue
        role = next((want.role for want in wants[host].values() if want.role), None)
        near = _idle_neighbours(order, position[host], idle)
        # Untested hosts serve each other. A suspect should leave other suspects free to find their own partners.
        candidates = chain(near, idle, waiting) if role else chain(waiting, near, idle)
        role = role or Role.CLIENT
        if (partner := _best_partner(host, wants[host], role, candidates)) is None:
            continue
        for pool in (waiting, idle):
            pool.pop(host, None)
            pool.pop(partner, None)
        rail_tests = _served(host, wants[host], role, partner) | _served(
            partner, wants.get(partner, {}), role.opposite, host
        )
        client, server = (host, partner) if role is Role.CLIENT else (partner, host)
        pair_tests.append(PairTest(server, (client,), tuple(rail_tests)))
    return pair_tests
