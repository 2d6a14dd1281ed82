"""The scripts of a perftest meeting, which suit a host and a pod alike, and the reading of their logs.

Every server of a meeting waits on a TCP port of its own, and the client visits them in turn. Each line of a log starts
with the number of its test.
"""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from ...._core.variables.burn_in_fabric import BANDWIDTHS
from ...._tools import registry
from .members import Member
from .model import Sample
from .samples import preamble, sample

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
class Job:
    test: str
    server_port: str
    client_port: str


def seconds(jobs: Sequence[Job], level: str) -> int:
    """The longest that the client can take."""
    return len(jobs) * (_EFFORT[level][0] + _GRACE)


def _command(member: Member, name: str, test: str, number: int, level: str) -> list[str]:
    port, (duration, iterations) = member.port(name), _EFFORT[level]
    load = ["-s", _LARGE, "-D", duration, "--report_gbits"] if test in BANDWIDTHS else ["-s", 2, "-n", iterations]
    gid = [] if port.gid_index is None else ["-x", port.gid_index]
    words = [test, "-d", port.device, "-i", port.port, *gid, "-p", FIRST_TCP_PORT + number, "-F", *load]
    return [*map(str, words), *member.settings.burn_in_fabric_options.get(test, ())]


def _place(member: Member, name: str, number: int) -> list[str]:
    return [str(number), member.cpus.get(member.port(name).device, "")]


def server_script(member: Member, jobs: Sequence[Job], level: str) -> str:
    lines = []
    for number, job in enumerate(jobs):
        words = [*_place(member, job.server_port, number), *_command(member, job.server_port, job.test, number, level)]
        lines.append(shlex.join(["serve", f"{FIRST_TCP_PORT + number:04X}", *words]))
    return "\n".join([preamble(member), _FUNCTIONS, *lines, f"echo {READY}", "wait", ""])


def client_script(member: Member, jobs: Sequence[Job], level: str, address: str, server_log: str) -> str:
    """It leaves out a server that did not start, since whatever holds that TCP port is somebody else's."""
    lines = []
    for number, job in enumerate(jobs):
        if f"listening {number}" in server_log.splitlines():
            limited = ["timeout", "-s", "KILL", str(seconds([job], level))]
            command = _command(member, job.client_port, job.test, number, level)
            lines.append(shlex.join(["run", *_place(member, job.client_port, number), *limited, *command, address]))
    return "\n".join([preamble(member), _FUNCTIONS, *lines, ""])


def _part(log: str, number: int) -> str:
    return "\n".join(re.findall(rf"^{number}\|(.*)", log, re.MULTILINE))


def read(jobs: Sequence[Job], blank: Sample, server_log: str, client_log: str) -> list[Sample]:
    """The client's figure counts. The server's words often hold the reason for a failure."""
    samples = []
    for number, job in enumerate(jobs):
        server, client = _part(server_log, number), _part(client_log, number)
        report = registry.parse(client or server, job.test)
        name = "bandwidth" if job.test in BANDWIDTHS else "latency"
        values = [figure.value for figure in report.measurements if figure.name == name and client]
        texts = {f"client {blank.client}": client, f"server {blank.server}": server}
        samples.append(sample(blank, values[-1] if values else None, report.faults, client or server, texts))
    return samples
