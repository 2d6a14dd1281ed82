"""The scripts of a pair test with perftest, for a host and a pod alike, and the reading of their logs.

Every server of a pair test waits on a TCP port of its own, and the client visits them in turn. Each line of a log
starts with the number of its test.

The options follow linux-rdma/perftest@00b55b6 src/. In perftest_parameters.c, it refuses one that is given twice, and a
sweep that has a duration. In write_bw.c and its like, a sweep sends the same number of messages at each size.
"""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...._core.variables.burn_in_fabric import BANDWIDTHS, GID_INDEX, ITERATIONS, QUEUE_PAIRS, SIZE, SWEEP, given
from ...._tools import registry
from ...._tools._report import UNREADABLE, ToolReport
from .fabric_nodes import FabricNode
from .model import TIMED_OUT, RailTest, Sample

FIRST_TCP_PORT = 18515
READY = "all servers have started"
_SMALL, _LARGE = 2, 2**20
_SWEPT_SIZES = [2**power for power in range(1, 24)]
_FEWEST_MESSAGES = 1000
_SLOWEST_SWEEP = 0.25  # the share of its rate at which a port still ends in time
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
    options: tuple[str, ...] = ()
    rate_gbps: float = 0

    @classmethod
    def of(cls, rail_test: RailTest, server: str, client: str) -> Benchmark:
        ports = rail_test.devices
        return cls(rail_test.test, ports[server], ports[client], rail_test.options, rail_test.rate_gbps)

    @property
    def sweeps(self) -> bool:
        return bool(given(self.options, SWEEP))

    @property
    def size(self) -> int:
        """The size of the messages whose figure is judged."""
        return self.option(SIZE, _LARGE if self.test in BANDWIDTHS else _SMALL)

    def option(self, spellings: Sequence[str], default: int) -> int:
        """Return the number that the further options have for one option."""
        return next((int(value) for value in given(self.options, spellings) if value), default)


def _seconds_for_each_size_once(benchmark: Benchmark) -> float:
    """Return the time that a sweep of one iteration is on the wire. Each queue pair sends, and a ping has an answer."""
    messages = max(1, benchmark.option(QUEUE_PAIRS, 1)) if benchmark.test in BANDWIDTHS else 2
    return messages * sum(_SWEPT_SIZES) * 8 / (max(benchmark.rate_gbps, 1) * 1e9)


def _iterations(benchmark: Benchmark, level: str) -> int:
    """Return the number of messages of each size. A sweep gets as many as fill the level's time at the port's rate."""
    duration, rounds = _EFFORT[level]
    if benchmark.sweeps:
        fitting = max(_FEWEST_MESSAGES, int(duration / _seconds_for_each_size_once(benchmark)))
        rounds = fitting if benchmark.test in BANDWIDTHS else min(rounds, fitting)
    return benchmark.option(ITERATIONS, rounds)


def seconds(benchmarks: Sequence[Benchmark], level: str) -> int:
    """Return the longest that the client can take."""
    sweeps = [_iterations(each, level) * _seconds_for_each_size_once(each) for each in benchmarks if each.sweeps]
    timed = len(benchmarks) - len(sweeps)
    return round(sum(sweeps) / _SLOWEST_SWEEP) + timed * _EFFORT[level][0] + len(benchmarks) * _GRACE


def _words(benchmark: Benchmark, level: str, device: str, port: object, gid: object, tcp_port: object) -> list[str]:
    """Return a command without the server's address. It leaves out what the further options set."""
    is_bandwidth = benchmark.test in BANDWIDTHS
    is_timed = is_bandwidth and not benchmark.sweeps
    words: list[object] = [benchmark.test, "-d", device, "-i", port]
    if gid is not None and not given(benchmark.options, GID_INDEX):
        words += ["-x", gid]
    words += ["-p", tcp_port, "-F"]
    if not given(benchmark.options, (*SWEEP, *SIZE)):
        words += ["-s", benchmark.size]
    if is_timed:
        words += ["-D", _EFFORT[level][0]]
    elif not given(benchmark.options, ITERATIONS):
        words += ["-n", _iterations(benchmark, level)]
    return [*map(str, words), *["--report_gbits"] * is_bandwidth, *benchmark.options]


def _command(node: FabricNode, name: str, benchmark: Benchmark, number: int, level: str) -> list[str]:
    port = node.port(name)
    return _words(benchmark, level, port.device, port.port, port.gid_index, FIRST_TCP_PORT + number)


def general_command(node: FabricNode, benchmark: Benchmark, level: str) -> str:
    """Return the client's command, with capitals for what differs between ports."""
    gid = None if node.port(benchmark.client_port).gid_index is None else "GID_INDEX"
    return " ".join([*_words(benchmark, level, "DEVICE", "PORT", gid, "TCP_PORT"), "SERVER"])


def _number_and_cpus(node: FabricNode, name: str, number: int) -> list[str]:
    return [str(number), node.cpus.get(node.port(name).device, "")]


def server_script(node: FabricNode, benchmarks: Sequence[Benchmark], level: str) -> str:
    """Return the script that starts every server, and prints READY."""
    lines = []
    for number, benchmark in enumerate(benchmarks):
        words = [
            *_number_and_cpus(node, benchmark.server_port, number),
            *_command(node, benchmark.server_port, benchmark, number, level),
        ]
        lines.append(shlex.join(["serve", f"{FIRST_TCP_PORT + number:04X}", *words]))
    return "\n".join([node.preamble, _FUNCTIONS, *lines, f"echo {READY}", "wait", ""])


def client_script(node: FabricNode, benchmarks: Sequence[Benchmark], level: str, address: str, server_log: str) -> str:
    """Return the script that visits each server that has started. Any other's TCP port is somebody else's."""
    lines = []
    for number, benchmark in enumerate(benchmarks):
        if f"listening {number}" in server_log.splitlines():
            limited = ["timeout", "-s", "KILL", str(seconds([benchmark], level))]
            command = _command(node, benchmark.client_port, benchmark, number, level)
            lines.append(
                shlex.join(["run", *_number_and_cpus(node, benchmark.client_port, number), *limited, *command, address])
            )
    return "\n".join([node.preamble, _FUNCTIONS, *lines, ""])


def lines_of(log: str, number: int) -> str:
    """Return one benchmark's part of a log."""
    return "\n".join(re.findall(rf"^{number}\|(.*)", log, re.MULTILINE))


def _swept(sample: Sample, figures: dict[int | None, float], report: ToolReport) -> Sample:
    """Return the sample with its table. A sweep that ends early without an error says nothing of the link."""
    sample = replace(sample, sweep=tuple((size, figures[size]) for size in _SWEPT_SIZES if size in figures))
    has_error = any(fault.check != UNREADABLE for fault in report.faults)
    if not has_error and (sample.problem == TIMED_OUT or 0 < len(sample.sweep) < len(_SWEPT_SIZES)):
        return replace(sample, value=None, problem="a sweep that was cut short", unreadable=True)
    return sample


def read(benchmarks: Sequence[Benchmark], blank: Sample, server_log: str, client_log: str) -> list[Sample]:
    """Return a sample for each benchmark, with the client's figure. The server's words often explain a failure."""
    samples = []
    for number, benchmark in enumerate(benchmarks):
        server, client = lines_of(server_log, number), lines_of(client_log, number)
        report = registry.parse(client or server, benchmark.test)
        name = "bandwidth" if benchmark.test in BANDWIDTHS else "latency"
        figures = {each.size: each.value for each in report.measurements if each.name == name and client}
        value = figures.get(benchmark.size) if benchmark.sweeps else next(reversed(figures.values()), None)
        texts = {f"client {blank.client}": client, f"server {blank.server}": server}
        sample = blank.filled(value, report.faults, client or server, texts)
        samples.append(_swept(sample, figures, report) if benchmark.sweeps else sample)
    return samples
