"""What an audit, and a node_setup.yml that has nothing to do, cost as multiples of a one-task ping."""

from __future__ import annotations

import argparse
import json
import os
import re
import statistics
import time
from pathlib import Path

from tests.lab import Lab, LabError, host

from .harness import own_lab, unschedulable_seconds

ROUNDS = 3
_NEWER_KERNEL = "6.8.0-64-generic"
_PING = [{"hosts": "all", "gather_facts": False, "tasks": [{"ansible.builtin.ping": {}}]}]


def _seconds_unchanged(lab: Lab, playbook: str | Path) -> float:
    started = time.monotonic()
    output = lab.run(lab.playbook_command(playbook, audit_report_dir=lab.state / "reports"), check=True).stdout
    elapsed = time.monotonic() - started
    if len(re.findall(r" changed=0 +unreachable=0 +failed=0 ", output)) != len(lab.nodes):
        raise LabError(f"{playbook} did not leave every node unchanged:\n{output[-4000:]}")
    return elapsed


def measure(lab: Lab) -> dict[str, list[float]]:
    """They take turns, so that other load on the machine falls on both."""
    ping = lab.state / "ping.yml"
    ping.write_text(json.dumps(_PING))
    host.say("converging the nodes")
    lab.run(lab.playbook_command("node_setup"), check=True)
    _seconds_unchanged(lab, ping)  # opens the SSH connections that the timed runs share
    playbooks = {"ping": ping, "audit": "audit", "converged": "node_setup"}
    rounds = [[_seconds_unchanged(lab, playbook) for playbook in playbooks.values()] for _ in range(ROUNDS)]
    return dict(zip(playbooks, map(list, zip(*rounds, strict=True)), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.converged", description=__doc__)
    parser.add_argument("--nodes", type=int, default=8)
    nodes = parser.parse_args().nodes
    if nodes < 1:
        parser.error("--nodes must be at least 1")
    with own_lab("bench", nodes) as lab:
        times = measure(lab)
        upgrade = lab.playbook_command("rolling_upgrade", "-l", lab.nodes[0].name, kernel_version=_NEWER_KERNEL)
        away = unschedulable_seconds(lab, lambda: lab.run(upgrade, check=True))
    print(f"{nodes} light nodes, sharing {len(os.sched_getaffinity(0))} cores with the controller")
    medians = {name: statistics.median(runs) for name, runs in times.items()}
    for name, runs in times.items():
        print(f"{name}: {medians[name]:.2f} s, the median of {', '.join(f'{run:.2f}' for run in runs)}")
    print(f"unschedulable in an upgrade, all told: {away:.1f} s")
    print(f"audit/ping: {medians['audit'] / medians['ping']:.2f}")
    print(f"converged/ping: {medians['converged'] / medians['ping']:.2f}")


if __name__ == "__main__":
    main()
