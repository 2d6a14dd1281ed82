"""A fleet whose links are numbers, under the product's own tests, pairing and verdicts.

PYTHONPATH=collections python -m tests.unit.fabric_simulation SEED...
"""

import random
import sys
from dataclasses import dataclass, replace

from ansible_collections.accel.nodes.plugins.plugin_utils._components.burn_in_support import FabricPort
from ansible_collections.accel.nodes.plugins.plugin_utils._core import settings
from ansible_collections.accel.nodes.plugins.plugin_utils._reports.model import Status
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.burn_in.fabric import fabric_nodes
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.burn_in.fabric.model import Sample

HEALTHY = {"ib_write_bw": 390, "ib_read_bw": 385, "ib_write_lat": 1.6, "ib_read_lat": 3.2, "all_reduce_nodes": 180}
NO_FLOORS = {"ib_write_bw": 0, "ib_read_bw": 0}


def port(rail, **fields):
    return replace(FabricPort(f"mlx5_{rail}", 1, None, "InfiniBand", 400, True, None), **fields)


def fleet(nodes, rails=2, **variables):
    chosen = settings.load(variables)
    ports = tuple(map(port, range(rails)))
    adapters = {each.name: "ConnectX-7" for each in ports}
    return [
        fabric_nodes.FabricNode(
            f"n{n}", chosen, f"n{n}", "nvidia", "H100", 8, ports, adapters, {}, f"10.0.0.{n}", "eth0"
        )
        for n in range(1, nodes + 1)
    ]


@dataclass
class Outcome:
    results: list
    links: list
    rounds: list
    campaign: object

    def with_status(self, status):
        return {(result.host, result.device) for result in self.results if result.status is status}

    def of(self, host, check, device="mlx5_0:1"):
        (found,) = (each for each in self.results if (each.host, each.check, each.device) == (host, check, device))
        return found

    @property
    def not_passed(self):
        return {(result.host, result.device) for result in self.results if result.status is not Status.PASS}


def run(nodes, factor=lambda rail_test, client, server, number: 1, *, rounds=100, lose=None):
    """`factor` scales a healthy figure, or is a problem's text or a sample's fields. `lose`: who ends in a round."""
    campaign, results = fabric_nodes.campaign(nodes)
    played = []
    while len(played) < rounds and (planned := campaign.next_rounds()):
        for pair_tests in planned:
            played.append(pair_tests)
            if host := (lose or {}).get(len(played)):
                campaign.lost[host] = "It is unreachable."
            for pair_test in pair_tests:
                ends = (pair_test.clients[0], pair_test.server)
                for rail_test in (
                    () if campaign.lost.keys() & {pair_test.server, *pair_test.clients} else pair_test.rail_tests
                ):
                    outcome = factor(rail_test, *ends, len(played))
                    if isinstance(outcome, str):
                        outcome = {"problem": outcome}
                    elif not isinstance(outcome, dict):
                        outcome = {"value": HEALTHY[rail_test.test] * outcome}
                    rail_test.samples.append(Sample(*ends, len(played), **outcome))
    found, links = campaign.findings()
    return Outcome([*results, *found], links, played, campaign)


def slow_cables(slow, share, noise=lambda: 1):
    """Loopback does not pass through the cable, so only the pairs can tell."""

    def factor(rail_test, client, server, number):
        hit = (
            client != server
            and rail_test.unit == "Gb/s"
            and any((h, rail_test.devices[h]) in slow for h in (client, server))
        )
        return (share if hit else 1) * noise()

    return factor


def thousand_nodes(seed, **variables):
    """How many ports are slow, how many of them are named after four rounds of all kinds, and the others blamed."""
    chance, nodes = random.Random(seed), fleet(1000, 8, **variables)
    slow = set(chance.sample([(node.host, each.name) for node in nodes for each in node.ports], 240))
    outcome = run(nodes, slow_cables(slow, 0.85, lambda: chance.gauss(1, 0.02)), rounds=4)
    faulty = outcome.with_status(Status.FAIL)
    return len(slow), len(faulty & slow), len(faulty - slow), len(outcome.with_status(Status.UNKNOWN) - slow)


if __name__ == "__main__":
    for seed in map(int, sys.argv[1:]):
        for title, limits in (("default limits", {}), ("no floors", NO_FLOORS)):
            slow, named, faulty, undecided = thousand_nodes(seed, burn_in_limits=limits)
            print(f"seed {seed}, {title}: {named} of {slow} named; good ports: {faulty} blamed, {undecided} undecided")
