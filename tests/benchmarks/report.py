"""What the last step of a burn-in, which writes the report, costs the controller. It needs no lab and no root."""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

_ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Figures:
    """The costs of one report. Memory is the resident set of the process that makes it."""

    nodes: int
    cpu_seconds: float
    sizes: dict[str, int]  # in bytes, by the file's name
    start_mib: float  # of Python with its imports
    states_mib: float  # what the step has added to that, by going through the hosts' states, when the report begins
    peak_mib: float

    def __str__(self) -> str:
        rest = self.peak_mib - self.start_mib - self.states_mib
        return "\n".join(
            [
                f"CPU: {self.cpu_seconds:.1f} s",
                *(f"{name}: {size / 1e6:.1f} MB" for name, size in self.sizes.items()),
                f"Python {self.start_mib:.0f} MiB, hosts' states {self.states_mib:.0f} MiB, the rest {rest:.0f} MiB",
                f"burn-in report, {self.nodes:,} nodes: {self.peak_mib:.0f} MiB",
            ]
        )


def measure(nodes: int = 10_000) -> Figures:
    """Finish a synthetic burn-in of this many nodes in a fresh process, and return what that has cost."""
    with tempfile.TemporaryDirectory(prefix="accel-nodes-report-") as directory:
        command = [sys.executable, "-m", "tests.benchmarks.stored_burn_in", str(nodes), directory]
        environment = os.environ | {"PYTHONPATH": str(_ROOT / "collections"), "ANSIBLE_LOCAL_TEMP": directory}
        printed = subprocess.run(command, cwd=_ROOT, env=environment, stdout=subprocess.PIPE, check=True).stdout
    return Figures(nodes, **json.loads(printed))


def main() -> None:
    """Print the figures, with the peak on the last line."""
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.report", description=__doc__)
    parser.add_argument("--nodes", type=int, default=10_000)
    if (nodes := parser.parse_args().nodes) < 2:
        parser.error("--nodes must be at least 2, since the last node cannot be reached")
    print(measure(nodes))


if __name__ == "__main__":
    main()
