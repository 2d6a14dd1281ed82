"""What the fabric's heat maps show of each port and each pair of nodes. `templates/heat.html.j2` draws them."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import product
from statistics import median

from . import text
from .model import Link

_STEPS = (0.02, 0.05, 0.1, 0.2)  # behind the median, for the shades h1 to h4. The template's legend has them too


def _all_good(links: Sequence[Link]) -> bool:
    return all(link.status.good for link in links)


class HeatMap:
    """The links of one test, by port (host and rail) and by pair (host and peer)."""

    def __init__(self, links: Sequence[Link]) -> None:
        self.links = links
        self.good = _all_good(links)
        values: dict[float | None, list[float]] = defaultdict(list)
        for link in links:
            if link.value is not None:
                values[link.limit].append(link.value)
        self.hosts = sorted({host for link in links for host in (link.host, link.peer)}, key=text.natural)
        self.rails = sorted({link.rail for link in links}, key=text.natural)
        self._medians = {limit: median(found) for limit, found in values.items()}
        self._sign = -1 if any(link.unit in ("ns", "us", "ms") for link in links) else 1  # a lower latency is better

    @cached_property
    def ports(self) -> dict[tuple[str, str], list[Link]]:
        """The links by host and rail. They are grouped at first use, when the page has let go of the last map's."""
        ports = defaultdict(list)
        for link in self.links:
            for host in {link.host, link.peer}:
                ports[host, link.rail].append(link)
        return ports

    @cached_property
    def pairs(self) -> dict[tuple[str, str], list[Link]]:
        """The links by host and peer. Only a small fleet's page asks for them."""
        pairs = defaultdict(list)
        for link in self.links:
            for pair in {(link.host, link.peer), (link.peer, link.host)}:
                pairs[pair].append(link)
        return pairs

    def best(self, links: Sequence[Link]) -> Link:
        """Return the best of a port's links. A loopback does not cross the cable, so it counts only when alone."""
        return max([link for link in links if link.host != link.peer] or links, key=self._rank)

    def worst(self, links: Sequence[Link]) -> Link:
        return min(links, key=self._rank)

    def shade(self, link: Link) -> str:
        """Return a link's CSS class.

        One that passed is shaded by how far it falls behind the median of those with the same limit, which have the
        same rate.
        """
        if not link.status.good:
            return link.status.name.lower()
        if link.value is None:
            return "unknown"
        middle = self._medians[link.limit]
        behind = self._sign * (middle - link.value) / middle if middle else 0
        return f"h{sum(behind >= step for step in _STEPS)}"

    def squares(self, hosts: Sequence[str]) -> dict[str, list[tuple[int, int]]]:
        """Return the column (host) and row (rail) of each of these hosts' ports, by the shade of its best link."""
        squares: dict[str, list[tuple[int, int]]] = defaultdict(list)
        for (column, host), (row, rail) in product(enumerate(hosts), enumerate(self.rails)):
            if links := self.ports.get((host, rail)):
                squares[self.shade(self.best(links))].append((column, row))
        return squares

    def _rank(self, link: Link) -> tuple[bool, float]:
        return link.status.good, -math.inf if link.value is None else self._sign * link.value


def maps(links: Sequence[Link]) -> Iterator[HeatMap]:
    """Yield a heat map for each test, those with a bad link first. Each is made when it is drawn, for its size."""
    by_test: dict[str, list[Link]] = defaultdict(list)
    for link in links:
        by_test[link.check].append(link)
    return map(HeatMap, sorted(by_test.values(), key=_all_good))
