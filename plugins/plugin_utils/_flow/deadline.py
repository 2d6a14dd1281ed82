"""Gives up a call to a node that shows no sign of life, whatever Ansible's connection is waiting for."""

from __future__ import annotations

import contextlib
import contextvars
import math
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, TypeVar

from .._core.errors import Hung

SILENCE = 100.0  # seconds; longer than a node waits for its own work, so that the node's better account comes first
PROBE_EVERY = 25.0
_T = TypeVar("_T")


class _Attempt(Generic[_T]):
    """A function in a thread that can be left behind."""

    def __init__(self, function: Callable[[], _T]) -> None:
        self.outcome: Future[_T] = Future()
        self.thread = threading.Thread(target=contextvars.copy_context().run, args=(self._run, function), daemon=True)
        self.thread.start()

    def _run(self, function: Callable[[], _T]) -> None:
        try:
            self.outcome.set_result(function())
        except BaseException as error:
            self.outcome.set_exception(error)

    def abandon(self) -> None:
        """End the ssh that the thread waits for. A connection keeps it in a local variable, and nowhere else."""
        if not self.thread.is_alive() or not (top := sys._current_frames().get(self.thread.ident or 0)):
            return
        for frame, _ in traceback.walk_stack(top):
            for value in list(frame.f_locals.values()):
                if isinstance(value, subprocess.Popen):
                    with contextlib.suppress(OSError):
                        value.kill()


def bounded(
    call: Callable[[], _T],
    *,
    quiet_for: Callable[[], float] | None = None,
    limit: float = math.inf,
    waiting: Callable[[float], None] = lambda seconds: None,
) -> _T:
    """Return the call's result, or raise Hung after `limit` seconds.

    `quiet_for` asks the node for the age of its last sign of life, and may hang or fail itself. With it, the call is
    also given up after SILENCE. It is asked, and `waiting` is told, only while the call is slow.
    """
    began = alive = time.monotonic()

    def ask() -> None:
        nonlocal alive
        asked = time.monotonic()
        alive = max(alive, asked - quiet_for()) if quiet_for else math.inf

    attempt, probe = _Attempt(call), None
    try:
        while True:
            end = min(began + limit, alive + SILENCE if quiet_for else math.inf)
            if (left := end - time.monotonic()) <= 0:
                if end < began + limit:
                    raise Hung(f"It has neither answered nor shown a sign of life for {min(limit, SILENCE):.0f} s")
                raise Hung(f"It has not finished a call in {limit:.0f} s")
            attempt.thread.join(min(left, PROBE_EVERY))
            if attempt.outcome.done():
                return attempt.outcome.result()
            if left > PROBE_EVERY:
                waiting(time.monotonic() - began)
                if probe:
                    probe.abandon()
                probe = _Attempt(ask)
    finally:
        if not attempt.outcome.done():
            attempt.abandon()
        if probe:
            probe.abandon()
