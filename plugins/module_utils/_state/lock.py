"""The node-local lock, which fences a run that has lost its claim. A reboot clears it."""

from __future__ import annotations

import contextlib
import fcntl
import json
import shutil
import time
from pathlib import Path
from typing import Iterator, TypedDict

from .._errors import Refusal
from .._system.commands import read, write
from . import shape

_DIRECTORY = Path("/run/accel-nodes")
_HOLDER = _DIRECTORY / "holder.json"
SHAPE = {"id": str, "name": str, "machine": str, "pid": int}  # of a holder


class Claimant(TypedDict):
    id: str
    name: str
    machine: str
    pid: int


class Claim(Claimant):
    idle: float  # the seconds since its last call


class LockLost(Refusal):
    """Another run holds the node."""


def observe() -> Claim | None:
    """Return the run that holds the lock, if one does."""
    text = read(_HOLDER)
    if not text:
        return None
    try:
        stored = json.loads(text)
        flaw = shape.flaw(stored, {"holder": SHAPE, "at": (float, int)})
    except ValueError as error:
        flaw = str(error)
    if flaw:
        raise Refusal(f"The lock {_HOLDER} is damaged: {flaw}", "", "Remove it if no run is at work")
    holder: Claimant = stored["holder"]
    return {**holder, "idle": time.time() - stored["at"]}


@contextlib.contextmanager
def held(holder: Claimant, replaces: str | None) -> Iterator[None]:
    """Take or keep the lock. Calls are serialised, so one that outlived its controller ends first."""
    _DIRECTORY.mkdir(mode=0o700, exist_ok=True)
    with open(_DIRECTORY / "mutex", "w") as mutex:
        fcntl.flock(mutex, fcntl.LOCK_EX)
        current = observe()
        if current and current["id"] not in (holder["id"], replaces):
            raise LockLost(f"The node is locked by {current['name']}", "", "Wait for that run to end")
        write(_HOLDER, json.dumps({"holder": holder, "at": time.time()}), 0o600)
        yield


def release() -> None:
    """Let go of the lock."""
    _HOLDER.unlink(missing_ok=True)


def remove() -> None:
    """Delete the lock's directory, for an uninstall."""
    shutil.rmtree(_DIRECTORY, ignore_errors=True)
