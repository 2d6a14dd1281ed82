"""What the samples so far prove about each port, and what is still to be found out.

A link is as slow as its slower end. One good sample therefore vouches for both ends, and a bad one accuses neither:
a port counts as faulty only if it fails with two partners that are good with others. A fault can be in one direction
alone, so a suspect has to clear itself in the role, client or server, in which it failed.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from statistics import median_high

from .model import RailTest, Sample

WITNESSES = 2
TRIES = 2
SMALLEST_GROUP = 3
# Each slow port drags a partner down with it, so among a few hosts one partner each could make the median a slow one.
_FEW_HOSTS = 8
_MOST_PARTNERS = 5
_FAR_BEHIND = 0.85


class Role(Enum):
    CLIENT = "client"
    SERVER = "server"

    @property
    def opposite(self) -> Role:
        return Role.SERVER if self is Role.CLIENT else Role.CLIENT


@dataclass(frozen=True)
class Contact:
    """One host's view of a link. The last sample counts."""

    partner: str
    role: Role
    good: bool
    samples: list[Sample]


@dataclass(frozen=True)
class Want:
    """The test that a host needs next. What it leaves open does not matter."""

    role: Role | None = None
    partner: str | None = None


def _healthy_median(ports: list[float]) -> float:
    """Return the median without the ports far behind the fastest eighth.

    With their partners, a few slow ports can be the majority.
    """
    high = sorted(ports)[len(ports) * 7 // 8]
    return median_high(port for port in ports if port >= _FAR_BEHIND * high)


def _medians(rail_tests: Iterable[RailTest]) -> dict[tuple[str, str], float]:
    """Return the medians by check and group. Each port counts once, however often it was tested."""
    groups: dict[tuple[str, str], list[float]] = defaultdict(list)
    for rail_test in rail_tests:
        values = defaultdict(list)
        for sample in rail_test.samples:
            if rail_test.gap and sample.value is not None:
                for host in {sample.client, sample.server}:
                    values[host].append(sample.value)
        groups[rail_test.check, rail_test.group] += map(median_high, values.values())
    return {key: _healthy_median(ports) for key, ports in groups.items() if len(ports) >= SMALLEST_GROUP}


class Standing:
    """What one rail test's samples say of each host. Witnesses are good with some partner, and not outvoted."""

    def __init__(self, rail_test: RailTest, median: float | None) -> None:
        self.rail_test = rail_test
        self.median = median
        self.limit = rail_test.limit if median is None else max(rail_test.limit, round(median * (1 - rail_test.gap), 2))
        links = defaultdict(list)
        for sample in rail_test.samples:
            links[sample.client, sample.server].append(sample)
        self.contacts: dict[str, list[Contact]] = {host: [] for host in rail_test.devices}
        for (client, server), samples in links.items():
            good = self.passes(samples[-1])
            self.contacts[client].append(Contact(server, Role.CLIENT, good, samples))
            if server != client:
                self.contacts[server].append(Contact(client, Role.SERVER, good, samples))
        self.witnesses = {host for host, contacts in self.contacts.items() if any(each.good for each in contacts)}
        self.witnesses -= self._outvoted()  # one that passed by luck must not accuse others
        self.faulty = self._outvoted()

    def passes(self, sample: Sample) -> bool:
        if sample.value is None:
            return False
        return sample.value >= self.limit if self.rail_test.higher_is_better else sample.value <= self.limit

    def accusers(self, host: str, role: Role | None = None) -> list[Contact]:
        """List the links with good partners that fail."""
        return [c for c in self.contacts[host] if not c.good and c.partner in self.witnesses and role in (None, c.role)]

    def _successes(self, host: str, role: Role | None = None) -> int:
        return sum(each.good and role in (None, each.role) for each in self.contacts[host])

    def _outvoted(self) -> set[str]:
        """Name the hosts that, in one role, fail with enough witnesses, and with more than they pass with."""
        return {
            host
            for host, contacts in self.contacts.items()
            for role in {each.role for each in contacts if not each.good}
            if len(self.accusers(host, role)) >= max(WITNESSES, self._successes(host, role) + 1)
        }

    def unexplained(self, host: str) -> list[Contact]:
        """List the failing links that no faulty partner accounts for."""
        return [each for each in self.contacts[host] if not each.good and each.partner not in self.faulty]

    def is_cleared(self, host: str) -> bool:
        """Tell whether the host has passed, and has done so in each role in which a failure is unexplained."""
        roles: list[Role | None] = [None, *(each.role for each in self.unexplained(host))]
        return host not in self.faulty and all(self._successes(host, role) for role in roles)

    def has_tried(self, host: str, partner: str, role: Role | None) -> bool:
        return any(each.partner == partner and role in (None, each.role) for each in self.contacts[host])

    def _has_enough_partners(self, host: str) -> bool:
        enough = 2 if len(self.contacts) < _FEW_HOSTS and self.rail_test.gap else 1
        return len({each.partner for each in self.contacts[host]}) >= enough

    def wants(self, host: str) -> list[Want]:
        """List the tests that the host could have next, the best first.

        None are left once the verdict is settled or nothing more would help.
        """
        if host in self.faulty:
            return []
        failing = self.unexplained(host)
        retries = [Want(each.role, each.partner) for each in failing if len(each.samples) < TRIES]
        may_go_on = len(failing) < (_MOST_PARTNERS if self.witnesses else WITNESSES + 1)
        for role in dict.fromkeys(each.role for each in failing):
            if not self._successes(host, role):
                return [Want(role), *retries] if may_go_on else retries
        if between_good_ports := [want for want in retries if want.partner in self.witnesses]:
            return between_good_ports
        for role in dict.fromkeys(each.role for each in self.accusers(host)):
            if len(self.accusers(host, role)) >= self._successes(host, role):
                return [Want(role)] if may_go_on else []
        return [] if self._has_enough_partners(host) and self._successes(host) else [Want()]


def standings(rail_tests: list[RailTest]) -> list[Standing]:
    """Return the standing of each test, with the median of its like hardware."""
    medians = _medians(rail_tests)
    return [Standing(rail_test, medians.get((rail_test.check, rail_test.group))) for rail_test in rail_tests]
