"""Comparing a node's active network ports with those that it, or a server like it, had."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import zip_longest

Rates = Mapping[str, float]  # of active ports in Gb/s, by place; 0 where the port does not tell


def fall_short(found: Iterable[float], expected: Iterable[float]) -> bool:
    """Tell whether there are fewer ports or slower ones. Which port has which rate plays no part, as cables move."""
    pairs = zip_longest(sorted(found, reverse=True), sorted(expected, reverse=True), fillvalue=-1)
    return any(rate < wanted for rate, wanted in pairs)


def losses(now: Rates, before: Rates) -> dict[str, str]:
    """Say what each port has lost since the last pass. It is nothing while other ports make up for it."""
    if not fall_short(now.values(), before.values()):
        return {}
    return {
        place: f"{now[place]:g} Gb/s, and {rate:g} at the last pass"
        if place in now
        else "it is not active, and was at the last pass"
        for place, rate in before.items()
        if now.get(place, -1) < rate
    }
