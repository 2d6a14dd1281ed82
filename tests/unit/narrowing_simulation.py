"""Fleets in which only larger all-reduces fail, under the product's own rounds, search and verdicts.

PYTHONPATH=collections python -m tests.unit.narrowing_simulation [SEEDS [NODES]]
"""

import math
import random
import sys
from dataclasses import dataclass
from functools import cache
from statistics import median_low

from ansible_collections.accel.nodes.plugins.plugin_utils._core.variables.burn_in_fabric import PERFTESTS
from ansible_collections.accel.nodes.plugins.plugin_utils._reports.model import Status
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.burn_in.fabric import fabric_nodes
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.burn_in.fabric.model import Reach, Sample

from tests.unit.fabric_simulation import fleet

FLOOR = 120
SLOW, HANGS = 0.4, None
DETECTION = 2  # the rounds in which everybody fails, before the search begins


def healthy(size):
    """Bus bandwidth falls with the size of the group, here from 190 GB/s for two nodes to 154 for 1,000."""
    return 194 - 4 * math.log2(size)


@cache
def _fleet(nodes, floor):
    variables = {"burn_in_fabric_all_reduce": "/opt/test", "burn_in_limits": {"all_reduce_nodes": floor}}
    return fleet(nodes, 1, burn_in_skip=list(PERFTESTS), **variables)


@dataclass
class Outcome:
    results: dict  # of the all-reduce of everybody, by host
    rounds: list  # the groups of each of its rounds

    def having(self, status):
        return {host for host, result in self.results.items() if result.status is status}

    @property
    def searched(self):
        return max(0, len(self.rounds) - DETECTION)


def run(nodes, share, *, floor=FLOOR, lose=None):
    """`share` scales a group's healthy figure, and is None for a hang. `lose`: who ends in which of the rounds."""
    campaign, _ = fabric_nodes.campaign(_fleet(nodes, floor))
    rounds = []
    while planned := campaign.next_rounds():
        (pair_tests,) = planned
        groups = [(each.server, *each.clients) for each in pair_tests]
        (rail_test,) = pair_tests[0].rail_tests
        assert sum(map(len, groups)) == len(set().union(*groups) - campaign.lost.keys())
        if rail_test.reach is Reach.ALL:
            rounds.append(groups)
            if host := (lose or {}).get(len(rounds)):
                campaign.lost[host] = "It is unreachable."
        for group in groups:
            if campaign.lost.keys().isdisjoint(group):
                factor = share(group) if rail_test.reach is Reach.ALL else 1
                value, problem = (None, "no complete result") if factor is None else (healthy(len(group)) * factor, "")
                rail_test.samples.append(Sample(group[1], group[0], len(rounds), value, problem, "words", not value))
    results, _ = campaign.findings()
    return Outcome({each.host: each for each in results if each.check == "all_reduce_nodes_all"}, rounds)


def spoilt_by(bad, chance, *, effect=SLOW, shows=1.0, flukes=0.0):
    """`bad` has the size of group from which each node's fault can show. Samples have 2 % noise."""

    def share(group):
        hit = any(len(group) >= bad[host] and chance.random() < shows for host in group if host in bad)
        factor = effect if hit else SLOW if chance.random() < flukes else 1
        return factor and factor * chance.gauss(1, 0.02)

    return share


def bad_nodes(seed, nodes, count, *, sizes=None, **fault):
    """Return the bad nodes and the outcome. Each shows from a size between 3 and half the fleet, or within `sizes`."""
    chance = random.Random(seed)
    low, high = map(math.log, sizes or (3, nodes // 2))
    hosts = chance.sample(range(1, nodes + 1), count)
    bad = {f"n{number}": round(math.exp(chance.uniform(low, high))) for number in hosts}
    fault.setdefault("effect", chance.choice((SLOW, HANGS)))
    return set(bad), run(nodes, spoilt_by(bad, chance, **fault))


def main(seeds=200, nodes=1000):
    cases = {
        "1 bad node": (1, {}),
        "3 bad nodes": (3, {}),
        "1, only in groups above half": (1, {"sizes": (nodes // 2 + 1, nodes * 3 // 4)}),
        "1, and 2 % of good groups fail": (1, {"flukes": 0.02}),
        "1 that shows 7 times in 10": (1, {"shows": 0.7}),
        "3 that show 7 times in 10": (3, {"shows": 0.7}),
    }
    print(f"{nodes} nodes, {seeds} seeds. Rounds are min/median/max, after the {DETECTION} in which everybody fails.")
    for title, (count, fault) in cases.items():
        runs = [bad_nodes(seed, nodes, count, **fault) for seed in range(seeds)]
        runs = [(bad, outcome) for bad, outcome in runs if outcome.searched]
        rounds = [outcome.searched for _, outcome in runs]
        named = sum(len(bad & outcome.having(Status.FAIL)) for bad, outcome in runs)
        passed = sum(len(bad & outcome.having(Status.PASS)) for bad, outcome in runs)
        blamed = sum(len(outcome.having(Status.FAIL) - bad) for bad, outcome in runs)
        print(
            f"{title}: {len(runs)} searches, rounds {min(rounds)}/{median_low(rounds)}/{max(rounds)}, "
            f"{named} of {count * len(runs)} named, {passed} passed, {blamed} good nodes blamed"
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
