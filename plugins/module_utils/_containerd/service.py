"""The running containerd: how systemd starts it, whether CRI is up, and restarting it."""

from __future__ import annotations

import os
import re
import time
from dataclasses import dataclass
from typing import Sequence

from .._system import commands
from .toml import flatten

UNIT = "containerd.service"
DEFAULT_CONFIG = "/etc/containerd/config.toml"
_DEFAULT_ADDRESS = "/run/containerd/containerd.sock"
_ADDRESS_KEYS = (("grpc", "address"), ("plugins", "io.containerd.server.v1.grpc", "address"))
_PROPERTIES = "Id,LoadState,ActiveState,UnitFileState,MainPID,ExecStart,ExecMainStartTimestampMonotonic"


@dataclass(frozen=True)
class Unit:
    """A systemd service. `started` is a wall-clock time."""

    loaded: bool = False
    active: bool = False
    enabled: bool = False
    pid: int = 0
    started: float = 0
    argv: tuple[str, ...] = ()


def units(*names: str) -> dict[str, Unit]:
    """Describe the named services, in one call. Without systemd none is loaded."""
    output = commands.run(["systemctl", "show", f"--property={_PROPERTIES}", *names], timeout=30)
    found = dict.fromkeys(names, Unit())
    for block in output.stdout.split("\n\n"):
        values = dict(re.findall(r"^(\w+)=(.*)$", block, re.MULTILINE))
        if values.get("LoadState") == "loaded":
            found[values["Id"]] = _unit(values)
    return found


def _unit(values: dict[str, str]) -> Unit:
    pid = int(values.get("MainPID", 0))
    command = re.search(r"argv\[\]=(.*?) ;", values.get("ExecStart", ""))
    argv = command.group(1).split() if command else []
    # Only the process shows what variables and wrapper scripts came to.
    if pid and (not argv or "$" in "".join(argv) or os.path.basename(argv[0]) not in values["Id"]):
        argv = (commands.read(f"/proc/{pid}/cmdline") or "").split("\0")[:-1] or argv
    age = time.monotonic() - int(values.get("ExecMainStartTimestampMonotonic", 0)) / 1e6
    return Unit(
        loaded=True,
        active=values.get("ActiveState") == "active",
        enabled=values.get("UnitFileState") == "enabled",
        pid=pid,
        started=time.time() - age,
        argv=tuple(argv),
    )


def option(argv: Sequence[str], *names: str) -> str | None:
    """Return the last value of a Go program's option, which may have one dash or two."""
    value = None
    for word, following in zip(argv, [*argv[1:], None]):
        name, equals, attached = word.partition("=")
        if name.startswith("-") and name.lstrip("-") in names:
            value = attached if equals else following
    return value


def binary_of(unit: Unit) -> str | None:
    named = unit.argv[0] if unit.argv and os.path.basename(unit.argv[0]) == "containerd" else "containerd"
    return commands.which(named) or commands.which("containerd")


def config_of(unit: Unit) -> str:
    """Return the path of the root file that the daemon reads."""
    return os.path.normpath(os.path.join("/", option(unit.argv, "config", "c") or DEFAULT_CONFIG))


def ctr_command(unit: Unit, texts: Sequence[str]) -> list[str] | None:
    """Return the command that reaches this daemon with its own client, or None when the node has no ctr."""
    ctr = commands.which(os.path.join(os.path.dirname(binary_of(unit) or ""), "ctr")) or commands.which("ctr")
    address = _DEFAULT_ADDRESS
    for text in texts:
        settings = flatten(text)
        for key in _ADDRESS_KEYS:
            address = str(settings.get(key) or address)
    address = option(unit.argv, "address", "a") or address
    return [ctr, "--address", address, "--connect-timeout", "3s"] if ctr else None


def cri_problem(ctr: Sequence[str]) -> str | None:
    """Say why CRI is not up, or return None when it is."""
    output = commands.run([*ctr, "plugins", "ls"], timeout=15)
    if output.rc != 0:
        return commands.tail(output.stderr, 1) or "ctr got no answer"
    for row in map(str.split, output.stdout.splitlines()):
        if row[:2] == ["io.containerd.grpc.v1", "cri"]:
            return None if row[-1] == "ok" else f"the CRI plugin's status is '{row[-1]}'"
    return "the CRI plugin is not loaded"


def restart(ctr: Sequence[str], timeout: float) -> str | None:
    """Restart containerd and wait for CRI. Return why it did not come up, or None."""
    since = time.time()
    deadline = time.monotonic() + timeout
    # A daemon that failed in a loop has used up its start limit.
    commands.run(["systemctl", "reset-failed", UNIT], timeout=30)
    output = commands.run(["systemctl", "restart", UNIT], timeout=timeout)
    problem = _wait(ctr, deadline) if output.rc == 0 else f"`systemctl restart {UNIT}` failed"
    return "\n".join([problem, *_complaints(since)]) if problem else None


def _wait(ctr: Sequence[str], deadline: float) -> str | None:
    """Wait for CRI. It can load and then take the daemon down, so the same process has to answer twice."""
    answered = 0
    while True:
        problem = cri_problem(ctr)
        pid = 0 if problem else units(UNIT)[UNIT].pid
        if pid and pid == answered:
            return None
        if time.monotonic() > deadline and (problem or answered or not pid):
            return problem or "containerd keeps restarting"
        answered = pid
        time.sleep(1)


def _complaints(since: float) -> list[str]:
    # Lines at level info are left out: one of them is the whole CRI configuration, with its passwords.
    log = commands.run(
        ["journalctl", "--unit", UNIT, f"--since=@{since:.6f}", "--output=cat", "--no-pager"], timeout=30
    )
    pattern = re.compile(r"^containerd: |level=fatal|level=(warning|error).*failed to load plugin")
    return [line[:400] for line in log.stdout.splitlines() if pattern.search(line)][-3:]
