"""The node's side of the fabric tests: what it has, and scripts that run in a unit with a deadline of its own."""

from __future__ import annotations

import json
import os
import re
import shutil
import time
from typing import Callable, TypedDict

from .._hardware import rdma_ports
from .._hardware.pci import SYSFS
from .._state.journal import STATE
from .._system import detached
from .._system.commands import boot_id, check, read_end, read_value, run, search_path, write

DIRECTORY = STATE / "fabric"
SIDES = ("server", "client")
_LONGEST_CALL = 20
_LONGEST_LOG = 2**22


class Inspection(TypedDict):
    ports: list[rdma_ports.PortState]
    cpus: dict[str, str]  # of each device's NUMA node
    counters: dict[str, dict[str, int]]
    boot_id: str
    hostname: str
    addresses: dict[str, str]  # the interface of each, and first those of the default route
    missing: list[str]


class Progress(TypedDict):
    running: bool
    log: str


def _unit(side: str) -> str:
    return f"accel-nodes-fabric-{side}.service"


def addresses() -> dict[str, str]:
    """Return the interface of each global IPv4 address, and first those of the default route."""
    default = [route.get("dev") for route in json.loads(check(["ip", "-j", "-4", "route", "show", "default"]) or "[]")]
    links = [link for link in json.loads(check(["ip", "-j", "-4", "address"]) or "[]") if "ifname" in link]
    return {
        address["local"]: link["ifname"]
        for link in sorted(links, key=lambda link: link["ifname"] not in default[:1])
        for address in link["addr_info"]
        if address.get("scope") == "global"
    }


def _local_cpus(device: str) -> str:
    parent = SYSFS / "class/infiniband" / device / "device"
    return read_value(parent / "local_cpulist") if read_value(parent / "numa_node").isdecimal() else ""


def stop(*, side: str) -> str:
    """End one side's script, and return its log."""
    log = read_end(DIRECTORY / f"{side}.log", _LONGEST_LOG)
    if (DIRECTORY / f"{side}.sh").exists():
        run(["systemctl", "stop", _unit(side)])
    for suffix in ("log", "sh"):
        (DIRECTORY / f"{side}.{suffix}").unlink(missing_ok=True)
    return log


def inspect(*, programs: list[str], paths: list[str]) -> Inspection:
    """End whatever this run or a killed one has left, and describe the node. It serves before the tests and after."""
    for side in SIDES:
        stop(side=side)
    shutil.rmtree(DIRECTORY, ignore_errors=True)
    ports = rdma_ports.ports()
    path = os.pathsep.join([*paths, search_path()])
    return Inspection(
        ports=ports,
        cpus={port["device"]: _local_cpus(port["device"]) for port in ports},
        counters=rdma_ports.counters(),
        boot_id=boot_id(),
        hostname=os.uname().nodename,
        addresses=addresses(),
        missing=[program for program in programs if not shutil.which(program, path=path)],
    )


def wait(*, side: str, until: str) -> Progress:
    """Return once the log matches `until` or the script has ended, and soon in any case."""
    deadline = time.monotonic() + _LONGEST_CALL
    pause = 0.1
    while True:
        running = run(["systemctl", "is-active", _unit(side)]).stdout.strip() in ("active", "activating")
        log = read_end(DIRECTORY / f"{side}.log", _LONGEST_LOG)
        if not running or re.search(until, log) or time.monotonic() > deadline:
            return Progress(running=running, log=log)
        time.sleep(pause)
        pause = min(2 * pause, 1)


def start(*, side: str, script: str, seconds: int, until: str) -> Progress:
    """Start one side's script, which may last `seconds`, and wait as `wait` does."""
    stop(side=side)
    DIRECTORY.mkdir(mode=0o700, parents=True, exist_ok=True)
    write(DIRECTORY / f"{side}.sh", f"exec >>{DIRECTORY}/{side}.log 2>&1\n{script}", 0o600)
    properties = {"RuntimeMaxSec": seconds, "TimeoutStopSec": 10, "LimitMEMLOCK": "infinity", "LimitNOFILE": 65535}
    detached.start(_unit(side), properties, ["/bin/sh", f"{DIRECTORY}/{side}.sh"])
    return wait(side=side, until=until)


CHANGING: dict[str, Callable[..., object]] = {"inspect": inspect, "start": start, "wait": wait, "stop": stop}
OPERATIONS: dict[str, Callable[..., object]] = {"addresses": addresses, **CHANGING}
