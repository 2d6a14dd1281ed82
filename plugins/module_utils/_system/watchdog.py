"""Runs a module's work in a child process, so that the module answers even when the work is stuck in the kernel."""

from __future__ import annotations

import contextlib
import os
import pickle
import select
import signal
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Iterator, NoReturn, Sequence

from .._errors import Hung, Refusal, described
from . import timeouts

# Holds the time while a call is slow and alive. The controller reads it over a second channel.
ALIVE = Path("/run/accel-nodes.alive")
TICK = 1.0
_TICKS_PER_BEAT = 5
_HEADER = 8


@dataclass(frozen=True)
class Task:
    """An `inquiry` changes nothing, so it can be cut short and begun again."""

    name: str
    function: Callable[[], Any]
    inquiry: bool = False


class _DeviceHangs(Exception):
    """An inquiry is stuck in a device's file."""


def _outcome(task: Task, wary: bool) -> tuple[Any, Exception | None]:
    try:
        with timeouts.inquiring(wary=wary) if task.inquiry else contextlib.nullcontext():
            return task.function(), None
    except (Refusal, OSError) as error:
        return None, error
    except Exception as error:
        found = f"The operation `{task.name}` ended with {described(error)}"
        return None, Refusal(found, "it to succeed", "Mend the cause, or report it")


def _work(tasks: Sequence[Task], wary: bool, pipe: int, watchdog: int) -> NoReturn:
    """Be the child. It lets go of the module's streams and lock, which it would keep open for as long as it hangs."""
    try:
        nowhere = os.open(os.devnull, os.O_RDWR)
        for descriptor in set(map(int, os.listdir("/proc/self/fd"))) - {pipe, nowhere}:
            os.dup2(nowhere, descriptor, inheritable=descriptor <= 2)
        with open(pipe, "wb") as stream:
            for task in tasks:
                if os.getppid() != watchdog:  # the lock has gone with it
                    break
                answer, error = _outcome(task, wary)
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
        yield from [None] * _TICKS_PER_BEAT
        with contextlib.suppress(OSError):
            ALIVE.write_text(f"{time.time():.0f}\n")


class _Child:
    def __init__(self, tasks: Sequence[Task], wary: bool) -> None:
        self._pipe, end = os.pipe()
        self._ticks = _ticks()
        watchdog = os.getpid()
        timeouts.withdraw()
        self._pid = os.fork()
        if self._pid == 0:
            _work(tasks, wary, end, watchdog)
        os.close(end)

    def _await_output(self, task: Task) -> None:
        """Ticks are counted, and not the clock, so a pause of the whole machine is no hang."""
        last: object = None
        idle = 0.0
        while not select.select([self._pipe], [], [], TICK)[0]:
            next(self._ticks)
            number, path = timeouts.posted()
            state = number or _activity(self._pid)  # a driver that polls for ever keeps its reader active
            last, idle = state, idle + TICK if state == last else TICK
            if task.inquiry and path.startswith(timeouts.DEVICE_FILES) and idle >= timeouts.DEVICE_SECONDS:
                raise _DeviceHangs
            if idle >= timeouts.SECONDS:
                stuck = f"A read of {path} has not returned" if path else f"The operation `{task.name}` has not moved"
                raise Hung(
                    f"{stuck} in {timeouts.SECONDS:g} s",
                    "the node to answer",
                    "Look in its kernel log for a blocked task, mend the file system or reboot the node, and run again",
                )

    def _receive(self, size: int, task: Task) -> bytes:
        received = bytearray()
        while len(received) < size:
            self._await_output(task)
            if not (chunk := os.read(self._pipe, size - len(received))):
                self._die_alike(task)
            received += chunk
        return bytes(received)

    def _die_alike(self, task: Task) -> NoReturn:
        """The controller tells a kill from outside, which rolls nothing back, by the module's own end."""
        status = os.waitpid(self._pid, 0)[1]
        self._pid = 0
        if os.WIFSIGNALED(status) and os.WTERMSIG(status) in (signal.SIGHUP, signal.SIGKILL, signal.SIGTERM):
            os.kill(os.getpid(), os.WTERMSIG(status))
        how = f"signal {os.WTERMSIG(status)}" if os.WIFSIGNALED(status) else "no answer"
        raise Refusal(f"The operation `{task.name}` ended with {how}", "it to succeed", "Mend the cause, or report it")

    def answer(self, task: Task) -> Any:
        answer, error = pickle.loads(self._receive(int.from_bytes(self._receive(_HEADER, task), "big"), task))
        if error:
            raise error
        return answer

    def end(self) -> None:
        """One that is stuck dies when its system call returns, so it is not waited for."""
        if self._pid:
            os.kill(self._pid, signal.SIGKILL)
        os.close(self._pipe)


def supervise(tasks: Sequence[Task], *, wary: bool = False) -> list[Any]:
    """Run the tasks in order, and return their answers. Raises the first one's error, or Hung."""
    answers: list[Any] = []
    try:
        while rest := tasks[len(answers) :]:
            child = _Child(rest, wary)
            try:
                for task in rest:
                    answers.append(child.answer(task))
            except _DeviceHangs:
                wary = True
            finally:
                child.end()
    finally:
        with contextlib.suppress(OSError):
            ALIVE.unlink()
    return answers
