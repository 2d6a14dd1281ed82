"""Long commands run in a transient systemd unit, so that they outlive SSH and the controller."""

from __future__ import annotations

import shlex
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Sequence, TypedDict

from .._state.journal import STATE
from . import detached
from .commands import read_end, read_value, run, tail, write

UNIT = "accel-nodes-job.service"
LOG = STATE / "job.log"
# It exists while an OS upgrade has a snapshot. A job starts it if no module may run afterwards.
RETURN_TIMER = Path("/etc/systemd/system/accel-nodes-return.timer")
_SCRIPT = STATE / "job.sh"
RESULT = STATE / "job.result"
_STEP = STATE / "job.step"
ENVIRONMENT = {
    "LC_ALL": "C",
    "DEBIAN_FRONTEND": "noninteractive",
    "NEEDRESTART_SUSPEND": "1",
    "APT_LISTCHANGES_FRONTEND": "none",
    "UCF_FORCE_CONFFOLD": "1",
}


@dataclass(frozen=True)
class Step:
    title: str
    argv: Sequence[str]
    optional: bool = False
    log: str | None = None  # a file that explains a failure


class JobStatus(TypedDict):
    running: bool
    step: str
    error: str | None


def _excerpt(log: str) -> str:
    """Return shell commands that print the end of a build's log, and the first errors, which may lie far above it."""
    path = shlex.quote(log)
    return f"{{ tail -n 10 {path}; grep -m 5 -E ': (fatal )?error: |^ERROR: ' {path}; }} | cut -c -300; "


def script(steps: Sequence[Step], finally_: Sequence[Sequence[str]]) -> str:
    """Return the shell script that runs the steps, then `finally_`, and records the result."""
    lines = [f"export {name}={value}" for name, value in ENVIRONMENT.items()]
    lines += [f"exec >{LOG} 2>&1", "steps() {"]
    for step in steps:
        explain = _excerpt(step.log) if step.log else ""
        otherwise = "true" if step.optional else f"{{ {explain}return 1; }}"
        lines += [f"  echo {shlex.quote(step.title)} >{_STEP}", f"  {shlex.join(step.argv)} || {otherwise}"]
    lines += ["}", "steps", "result=$?", *map(shlex.join, finally_)]
    has_python = f"{{ {shlex.quote(sys.executable)} -c 'import json' || python3 -c 'import json'; }}"
    is_sound = f"{{ [ $result = 0 ] && {has_python} && sshd -t; }}"
    lines.append(f"[ ! -e {RETURN_TIMER} ] || {is_sound} || systemctl start {RETURN_TIMER.name}")
    lines += ["sync", f"echo $result >{RESULT}"]
    return "\n".join(lines) + "\n"


def start(steps: Sequence[Step], finally_: Sequence[Sequence[str]] = ()) -> JobStatus:
    """Start the steps; the commands of `finally_` run whether they succeed or not."""
    if not steps:
        return JobStatus(running=False, step="", error=None)
    stop_return_timer()
    RESULT.unlink(missing_ok=True)
    write(LOG, "", 0o600)  # a package's scripts can print its configuration
    write(_SCRIPT, script(steps, finally_), 0o600)
    detached.start(UNIT, {}, ["/bin/sh", str(_SCRIPT)])
    return wait()


def forget() -> None:
    """Remove the last job's result, so that it reads as killed."""
    RESULT.unlink(missing_ok=True)


def stop_return_timer() -> None:
    """Keep the node from returning by itself in this boot, since a run has made contact."""
    if RETURN_TIMER.exists():
        run(["systemctl", "stop", RETURN_TIMER.name])


def running() -> bool:
    return _SCRIPT.exists() and detached.is_active(UNIT)


def wait(*, seconds: float = 20) -> JobStatus:
    """Wait a while for the job to end, and return its status."""
    deadline = time.monotonic() + seconds
    while not read_value(RESULT) and time.monotonic() < deadline:
        time.sleep(0.2)
    while read_value(RESULT) and running() and time.monotonic() < deadline + 5:
        time.sleep(0.1)
    if running():
        return JobStatus(running=True, step=read_value(_STEP), error=None)
    result = read_value(RESULT)
    error = None if result == "0" else tail(read_end(LOG), 25) + ("" if result else "\n(the job was killed)")
    return JobStatus(running=False, step=read_value(_STEP), error=error)
