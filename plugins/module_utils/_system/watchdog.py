"""Run a module's work in a child process, so that the module answers even when the work is stuck in the kernel."""

from __future__ import annotations

import contextlib
import itertools
import os
import pickle
import select
import signal
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Generic, Iterator, NoReturn, Sequence, TypeVar

from .._errors import Hung, Refusal, described
from . import timeouts

# Holds the time while a call is slow and alive. The controller reads it over a second channel.
ALIVE = Path("/run/accel-nodes.alive")
TICK = 1.0
_TICKS_PER_BEAT = 5
_HEADER = 8
_T = TypeVar("_T")


@dataclass(frozen=True)
class Call(Generic[_T]):
    """A piece of work. An `inquiry` changes nothing, so it can be cut short and begun again."""

    name: str
    function: Callable[[], _T]
    inquiry: bool = False


class _DeviceHangs(Exception):
    """An inquiry is stuck in a device's file."""


def _outcome(call: Call[_T], wary: bool) -> tuple[_T | None, Exception | None]:
    try:
        with timeouts.inquiring(wary=wary) if call.inquiry else contextlib.nullcontext():
            return call.function(), None
    except (Refusal, OSError) as error:
        return None, error
    except Exception as error:
        found = f"The operation `{call.name}` ended with {described(error)}"
        return None, Refusal(found, "", "Fix the cause, or report it")


def _work(calls: Sequence[Call[_T]], wary: bool, pipe: int, watchdog: int) -> NoReturn:
    """Be the child. It lets go of the module's streams and lock, which it would keep open for as long as it hangs."""
    try:
        nowhere = os.open(os.devnull, os.O_RDWR)
        for descriptor in set(map(int, os.listdir("/proc/self/fd"))) - {pipe, nowhere}:
            os.dup2(nowhere, descriptor, inheritable=descriptor <= 2)
        with open(pipe, "wb") as stream:
            for call in calls:
                if os.getppid() != watchdog:  # the lock has gone with it
                    break
                answer, error = _outcome(call, wary)
                message = pickle.dumps((answer, error))
                stream.write(len(message).to_bytes(_HEADER, "big") + message)
                stream.flush()
                if error:
                    break
    finally:
        os._exit(0)


def _activity(pid: int) -> list[str]:
    """Return counters that move whenever one of a process's threads runs."""
    counters: list[str] = []
    for thread in Path(f"/proc/{pid}/task").glob("*"):
        with contextlib.suppress(OSError):  # it has just ended
            counters += (thread / "stat").read_text().rpartition(")")[2].split()[11:13]
            counters += [line for line in (thread / "status").read_text().splitlines() if "ctxt_switches" in line]
    return counters


def _ticks() -> Iterator[None]:
    """Show the controller, at every few ticks, that this call is alive."""
    while True:
        yield from itertools.repeat(None, _TICKS_PER_BEAT)
        with contextlib.suppress(OSError):
            ALIVE.write_text(f"{time.time():.0f}\n")


class _Child:
    def __init__(self, calls: Sequence[Call[_T]], wary: bool) -> None:
        self._pipe, end = os.pipe()
        self._ticks = _ticks()
        watchdog = os.getpid()
        timeouts.withdraw()
        self._pid = os.fork()
        if self._pid == 0:
            _work(calls, wary, end, watchdog)
        os.close(end)

    def _await_output(self, call: Call[_T]) -> None:
        """Wait for the child to write, or raise. Ticks count and not the clock, so a paused machine is no hang."""
        last: object = None
        idle = 0.0
        while not select.select([self._pipe], [], [], TICK)[0]:
            next(self._ticks)
            number, path = timeouts.posted()
            state = number or _activity(self._pid)  # a driver that polls for ever keeps its reader active
            idle = idle + TICK if state == last else TICK
            last = state
            if call.inquiry and path.startswith(timeouts.DEVICE_FILES) and idle >= timeouts.DEVICE_SECONDS:
                raise _DeviceHangs
            if idle >= timeouts.SECONDS:
                stuck = f"A read of {path} has not returned" if path else f"The operation `{call.name}` has not moved"
                raise Hung(
                    f"{stuck} in {timeouts.SECONDS:g} s",
                    "",
                    "Look in its kernel log for a blocked task, "
                    "repair the file system or reboot the node, and run again",
                )

    def _receive(self, size: int, call: Call[_T]) -> bytes:
        received = bytearray()
        while len(received) < size:
            self._await_output(call)
            if not (chunk := os.read(self._pipe, size - len(received))):
                self._die_alike(call)
            received += chunk
        return bytes(received)

    def _die_alike(self, call: Call[_T]) -> NoReturn:
        """End as the child did. By that the controller tells a kill from outside, which rolls nothing back."""
        status = os.waitpid(self._pid, 0)[1]
        self._pid = 0
        if os.WIFSIGNALED(status) and os.WTERMSIG(status) in (signal.SIGHUP, signal.SIGKILL, signal.SIGTERM):
            os.kill(os.getpid(), os.WTERMSIG(status))
        how = f"signal {os.WTERMSIG(status)}" if os.WIFSIGNALED(status) else "no answer"
        raise Refusal(f"The operation `{call.name}` ended with {how}", "", "Fix the cause, or report it")

    def answer(self, call: Call[_T]) -> _T:
        answer: _T
        answer, error = pickle.loads(self._receive(int.from_bytes(self._receive(_HEADER, call), "big"), call))
        if error:
            raise error
        return answer

    def end(self) -> None:
        """Kill the child. One that is stuck dies when its system call returns, so it is not waited for."""
        if self._pid:
            os.kill(self._pid, signal.SIGKILL)
        os.close(self._pipe)


def supervise(calls: Sequence[Call[_T]], *, wary: bool = False) -> list[_T]:
    """Run the calls in order, and return their answers. Raise the first error, or Hung."""
    answers: list[_T] = []
    try:
        while rest := calls[len(answers) :]:
            child = _Child(rest, wary)
            try:
                for call in rest:
                    answers.append(child.answer(call))
            except _DeviceHangs:
                wary = True
            finally:
                child.end()
    finally:
        with contextlib.suppress(OSError):
            ALIVE.unlink()
    return answers
