"""The scripts of a pair test with perftest, for a host and a pod alike, and the reading of their logs.

Every server of a pair test waits on a TCP port of its own, and the client visits them in turn. Each line of a log
starts with the number of its test.
"""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from ...._core.variables.burn_in_fabric import BANDWIDTHS
from ...._tools import registry
from .fabric_nodes import FabricNode
from .model import Sample

FIRST_TCP_PORT = 18515
READY = "all servers have started"
_LARGE = 2**20
_EFFORT = {"quick": (4, 1000), "standard": (10, 10000), "soak": (30, 100000)}  # seconds, and rounds of latency
_GRACE = 60

# A pod's cpuset may exclude the adapter's NUMA node. It is then tested where the pod's workloads would run.
_FUNCTIONS = r"""
run() {
  number=$1 cpus=$2; shift 2
  if [ -n "$cpus" ] && taskset -c "$cpus" true 2>/dev/null; then set -- taskset -c "$cpus" "$@"; fi
  output=$("$@" 2>&1); status=$?
  printf '%s\n%s\nexit %s\n' "$*" "$output" "$status" | sed "s/^/$number|/"
}
listens() { grep -q ":$1 00000000:0000 0A" /proc/net/tcp; }
serve() {
  port=$1; shift
  if listens "$port"; then echo "$1|Couldn't listen to port $((0x$port)): another program does"; return; fi
  run "$@" &
  while ! listens "$port"; do kill -0 $! 2>/dev/null || return; sleep 0.1; done
  echo "listening $1"
}
"""


@dataclass(frozen=True)
class Benchmark:
    """One of perftest's programs, between two ports."""

    test: str
    server_port: str
    client_port: str


def seconds(benchmarks: Sequence[Benchmark], level: str) -> int:
    """Return the longest that the client can take."""
    return len(benchmarks) * (_EFFORT[level][0] + _GRACE)


def _command(node: FabricNode, name: str, test: str, number: int, level: str) -> list[str]:
    port = node.port(name)
    duration, iterations = _EFFORT[level]
    load = ["-s", _LARGE, "-D", duration, "--report_gbits"] if test in BANDWIDTHS else ["-s", 2, "-n", iterations]
    gid = [] if port.gid_index is None else ["-x", port.gid_index]
    words = [test, "-d", port.device, "-i", port.port, *gid, "-p", FIRST_TCP_PORT + number, "-F", *load]
    return [*map(str, words), *node.settings.burn_in_fabric_options.get(test, ())]


def _number_and_cpus(node: FabricNode, name: str, number: int) -> list[str]:
    return [str(number), node.cpus.get(node.port(name).device, "")]


def server_script(node: FabricNode, benchmarks: Sequence[Benchmark], level: str) -> str:
    """Return the script that starts every server, and prints READY."""
    lines = []
    for number, benchmark in enumerate(benchmarks):
        words = [
            *_number_and_cpus(node, benchmark.server_port, number),
            *_command(node, benchmark.server_port, benchmark.test, number, level),
        ]
        lines.append(shlex.join(["serve", f"{FIRST_TCP_PORT + number:04X}", *words]))
    return "\n".join([node.preamble, _FUNCTIONS, *lines, f"echo {READY}", "wait", ""])


def client_script(node: FabricNode, benchmarks: Sequence[Benchmark], level: str, address: str, server_log: str) -> str:
    """Return the script that visits each server that has started. Any other's TCP port is somebody else's."""
    lines = []
    for number, benchmark in enumerate(benchmarks):
        if f"listening {number}" in server_log.splitlines():
            limited = ["timeout", "-s", "KILL", str(seconds([benchmark], level))]
            command = _command(node, benchmark.client_port, benchmark.test, number, level)
            lines.append(
                shlex.join(["run", *_number_and_cpus(node, benchmark.client_port, number), *limited, *command, address])
            )
    return "\n".join([node.preamble, _FUNCTIONS, *lines, ""])


def _lines_of(log: str, number: int) -> str:
    return "\n".join(re.findall(rf"^{number}\|(.*)", log, re.MULTILINE))


def read(benchmarks: Sequence[Benchmark], blank: Sample, server_log: str, client_log: str) -> list[Sample]:
    """Return a sample for each benchmark, with the client's figure. The server's words often explain a failure."""
    samples = []
    for number, benchmark in enumerate(benchmarks):
        server, client = _lines_of(server_log, number), _lines_of(client_log, number)
        report = registry.parse(client or server, benchmark.test)
        name = "bandwidth" if benchmark.test in BANDWIDTHS else "latency"
        values = [figure.value for figure in report.measurements if figure.name == name and client]
        texts = {f"client {blank.client}": client, f"server {blank.server}": server}
        samples.append(blank.filled(values[-1] if values else None, report.faults, client or server, texts))
    return samples
