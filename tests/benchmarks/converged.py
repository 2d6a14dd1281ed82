"""What a run of node_setup.yml that has nothing to do costs, as a multiple of a one-task ping."""

from __future__ import annotations

import argparse
import json
import os
import re
import signal
import statistics
import sys
import time
from pathlib import Path

from tests.lab import Lab, LabError, host

ROUNDS = 3
_PING = [{"hosts": "all", "gather_facts": False, "tasks": [{"ansible.builtin.ping": {}}]}]


def _seconds_unchanged(lab: Lab, playbook: str | Path) -> float:
    started = time.monotonic()
    output = lab.run(lab.playbook_command(playbook), check=True).stdout
    elapsed = time.monotonic() - started
    if len(re.findall(r" changed=0 +unreachable=0 +failed=0 ", output)) != len(lab.nodes):
        raise LabError(f"{playbook} did not leave every node unchanged:\n{output[-4000:]}")
    return elapsed


def measure(lab: Lab) -> dict[str, list[float]]:
    """The two take turns, so that other load on the machine falls on both."""
    ping = lab.state / "ping.yml"
    ping.write_text(json.dumps(_PING))
    host.say("converging the nodes")
    lab.run(lab.playbook_command("node_setup"), check=True)
    _seconds_unchanged(lab, ping)  # opens the SSH connections that the timed runs share
    rounds = [(_seconds_unchanged(lab, ping), _seconds_unchanged(lab, "node_setup")) for _ in range(ROUNDS)]
    return dict(zip(("ping", "converged"), map(list, zip(*rounds, strict=True)), strict=True))


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.converged", description=__doc__)
    parser.add_argument("--nodes", type=int, default=8)
    nodes = parser.parse_args().nodes
    if nodes < 1:
        parser.error("--nodes must be at least 1")
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        lab = Lab(f"{os.environ.get('ACCEL_LAB') or 'test'}-bench")
        try:
            lab.down()
            lab.up(nodes)
            times = measure(lab)
        finally:
            lab.down()
    except LabError as error:
        host.say(str(error))
        return 1
    except KeyboardInterrupt:
        return 130
    print(f"{nodes} light nodes, sharing {len(os.sched_getaffinity(0))} cores with the controller")
    medians = {name: statistics.median(runs) for name, runs in times.items()}
    for name, runs in times.items():
        print(f"{name}: {medians[name]:.2f} s, the median of {', '.join(f'{run:.2f}' for run in runs)}")
    print(f"converged/ping: {medians['converged'] / medians['ping']:.2f}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
