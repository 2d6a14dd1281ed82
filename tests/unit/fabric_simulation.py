"""A fleet whose links are numbers, under the product's own lanes, pairing and verdicts.

PYTHONPATH=collections python -m tests.unit.fabric_simulation SEED...
"""

import random
import sys
from dataclasses import dataclass, replace

from ansible_collections.accel.nodes.plugins.plugin_utils._components.mellanox.ports import Port
from ansible_collections.accel.nodes.plugins.plugin_utils._core import settings as _settings
from ansible_collections.accel.nodes.plugins.plugin_utils._reports.model import Status
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.burn_in.fabric import members
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.burn_in.fabric.model import Sample

HEALTHY = {"ib_write_bw": 390, "ib_read_bw": 385, "ib_write_lat": 1.6, "ib_read_lat": 3.2, "all_reduce_nodes": 180}
NO_FLOORS = {"ib_write_bw": 0, "ib_read_bw": 0}


def port(rail, **fields):
    return replace(Port(f"mlx5_{rail}", 1, None, "InfiniBand", 400, True, None), **fields)


def fleet(nodes, rails=2, **variables):
    settings, ports = _settings.load(variables), tuple(map(port, range(rails)))
    adapters = {each.name: "ConnectX-7" for each in ports}
    return [
        members.Member(f"n{n}", settings, f"n{n}", "nvidia", "H100", 8, ports, adapters, {}, f"10.0.0.{n}", "eth0")
        for n in range(1, nodes + 1)
    ]


@dataclass
class Outcome:
    results: list
    links: list
    rounds: list

    def with_status(self, status):
        return {(result.host, result.device) for result in self.results if result.status is status}

    def of(self, host, check, device="mlx5_0:1"):
        (found,) = (each for each in self.results if (each.host, each.check, each.device) == (host, check, device))
        return found

    @property
    def not_passed(self):
        return {(result.host, result.device) for result in self.results if result.status is not Status.PASS}


def run(nodes, factor=lambda lane, client, server, number: 1, *, rounds=100, lose=None):
    """`factor` scales a healthy figure, or is a problem's text or a sample's fields. `lose`: who ends in a round."""
    campaign, results = members.campaign(nodes)
    played = []
    while len(played) < rounds and (planned := campaign.next_rounds()):
        for meetings in planned:
            played.append(meetings)
            if host := (lose or {}).get(len(played)):
                campaign.lost[host] = "It is unreachable."
            for meeting in meetings:
                ends = (meeting.clients[0], meeting.server)
                for lane in () if campaign.lost.keys() & {meeting.server, *meeting.clients} else meeting.lanes:
                    outcome = factor(lane, *ends, len(played))
                    if isinstance(outcome, str):
                        outcome = {"problem": outcome}
                    elif not isinstance(outcome, dict):
                        outcome = {"value": HEALTHY[lane.test] * outcome}
                    lane.samples.append(Sample(*ends, len(played), **outcome))
    found, links = campaign.findings()
    return Outcome([*results, *found], links, played)


def slow_cables(slow, share, noise=lambda: 1):
    """Loopback does not pass through the cable, so only the pairs can tell."""

    def factor(lane, client, server, number):
        hit = client != server and lane.unit == "Gb/s" and any((h, lane.devices[h]) in slow for h in (client, server))
        return (share if hit else 1) * noise()

    return factor


def thousand_nodes(seed, **variables):
    """How many ports are slow, how many of them are named after four rounds of all kinds, and the others blamed."""
    chance, nodes = random.Random(seed), fleet(1000, 8, **variables)
    slow = set(chance.sample([(node.host, each.name) for node in nodes for each in node.ports], 240))
    outcome = run(nodes, slow_cables(slow, 0.85, lambda: chance.gauss(1, 0.02)), rounds=4)
    blamed = outcome.with_status(Status.FAIL)
    return len(slow), len(blamed & slow), len(blamed - slow), len(outcome.with_status(Status.UNKNOWN) - slow)


if __name__ == "__main__":
    for seed in map(int, sys.argv[1:]):
        for title, limits in (("default limits", {}), ("no floors", NO_FLOORS)):
            slow, named, blamed, undecided = thousand_nodes(seed, burn_in_limits=limits)
            print(f"seed {seed}, {title}: {named} of {slow} named; good ports: {blamed} blamed, {undecided} undecided")
