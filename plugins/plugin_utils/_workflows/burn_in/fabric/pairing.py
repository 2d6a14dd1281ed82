"""Who meets whom next. A host is in one meeting a round, so that no test shares an adapter or a memory bus."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import chain

from .blame import TRIES, Role, Standing, Want
from .model import Lane, Meeting, Round
from .pairs import pair_rounds

_Wants = dict[Standing, Want]
_CANDIDATES = 24
_NEAR = 8
_USELESS, _SUSPECT, _UNTESTED, _WITNESS, _IDEAL = range(5)


def loopback(standings: Iterable[Standing], absent: Collection[str], tries: int) -> Round:
    due = defaultdict(list)
    for standing in standings:
        for host, contacts in standing.contacts.items():
            if host not in absent and not any(each.good or len(each.samples) >= tries for each in contacts):
                due[host].append(standing.lane)
    return [Meeting(host, (host,), tuple(lanes)) for host, lanes in due.items()]


def matrix(lanes: Sequence[Lane], absent: Collection[str]) -> list[Round]:
    """Every pair that shares a lane, once."""
    hosts = [host for host in dict.fromkeys(host for lane in lanes for host in lane.devices) if host not in absent]
    rounds = (
        [
            Meeting(server, (client,), shared)
            for client, server in pairs
            if (shared := tuple(lane for lane in lanes if client in lane.devices and server in lane.devices))
        ]
        for pairs in pair_rounds(hosts)
    )
    return [meetings for meetings in rounds if meetings]


def _worth(standing: Standing, host: str, want: Want, partner: str) -> int:
    if want.partner is not None:
        return _IDEAL if partner == want.partner else _USELESS
    if partner == host or partner not in standing.contacts or partner in standing.blamed:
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
    found: dict[str, _Wants] = defaultdict(dict)
    for standing in standings:
        present = [host for host in standing.contacts if host not in absent]
        for host in present:
            for want in standing.wants(host):
                if any(_worth(standing, host, want, partner) for partner in present):
                    found[host][standing] = want
                    break
    return dict(found)


def _served(host: str, wants: _Wants, role: Role, partner: str) -> dict[Lane, int]:
    return {
        standing.lane: worth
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


def pairs(standings: Sequence[Standing], absent: Collection[str]) -> Round:
    """One round for the hosts that are untested or under suspicion. It is empty when all is settled."""
    wants = _feasible_wants(standings, absent)
    hosts = dict.fromkeys(host for standing in standings for host in standing.contacts if host not in absent)
    waiting = {host: None for host in hosts if host in wants}
    idle = {host: None for host in hosts if host not in wants}
    order, meetings = list(hosts), []
    place = {host: index for index, host in enumerate(order)}
    # Those that need one particular partner choose first.
    for host in sorted(waiting, key=lambda host: not any(want.partner for want in wants[host].values())):
        if host not in waiting:
            continue
        role = next((want.role for want in wants[host].values() if want.role), None)
        # Neighbours in the inventory tend to share a switch, and latency grows with each hop.
        around = order[max(0, place[host] - _NEAR) : place[host] + _NEAR]
        near = [other for other in reversed(around) if other in idle]
        # Untested hosts serve each other. A suspect should leave other suspects free to find their own partners.
        candidates = chain(near, idle, waiting) if role else chain(waiting, near, idle)
        role = role or Role.CLIENT
        if (partner := _best_partner(host, wants[host], role, candidates)) is None:
            continue
        for pool in (waiting, idle):
            pool.pop(host, None)
            pool.pop(partner, None)
        lanes = _served(host, wants[host], role, partner) | _served(
            partner, wants.get(partner, {}), role.opposite, host
        )
        client, server = (host, partner) if role is Role.CLIENT else (partner, host)
        meetings.append(Meeting(server, (client,), tuple(lanes)))
    return meetings


def everybody(standings: Iterable[Standing], absent: Collection[str]) -> Round:
    """One meeting of all the hosts of each lane. Two have met as a pair already."""
    meetings = []
    for standing in standings:
        lane = standing.lane
        hosts = [host for host in lane.devices if host not in absent]
        if len(hosts) > 2 and len(lane.samples) < TRIES and not any(map(standing.passes, lane.samples)):
            lane.devices = {host: lane.devices[host] for host in hosts}
            meetings.append(Meeting(hosts[0], tuple(hosts[1:]), (lane,)))
    return meetings
