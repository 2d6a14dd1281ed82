"""Read this boot's kernel log, and keep the few lines that a verdict needs."""

from __future__ import annotations

import itertools
import math
import re
import subprocess
import tempfile
import threading
from dataclasses import dataclass, field
from typing import Iterable, Iterator, TypedDict

from .._system import commands
from . import kernel_events

MAX_READ = 200_000  # at once; a longer journal is read line by line
MAX_KEPT = 1000
_TIMEOUT = 30
_LONG_TIMEOUT = 180
_EARLY = 60  # seconds after the boot: a log that starts later has lost its beginning
_JOURNAL = ("journalctl", "-k", "-b", "--quiet", "--no-pager", "--output=short-monotonic")
_SECONDS = re.compile(r"\[ *(\d+)\.\d+\]")


class Log(TypedDict):
    source: str | None  # None when none of the log could be read
    error: str | None  # why it could not be read in full
    lines: list[str]
    dropped: int  # how many messages did not fit
    wrapped: bool  # its oldest lines are gone


@dataclass(frozen=True)
class _Excerpt:
    source: str
    start: float = math.inf  # the time of its first line; infinite when it has none
    messages: list[str] = field(default_factory=list)
    error: str = ""


def _sift(source: str, lines: Iterable[str], subject: re.Pattern[str]) -> _Excerpt:
    """Keep the first message of each device, kind and verdict, so that a flood of one cannot push out another."""
    # Some versions of journalctl print "-- No entries --" whatever the options.
    entries = (line for line in lines if line.strip() and not line.startswith("-- "))
    first = next(entries, None)
    if first is None:
        return _Excerpt(source)
    kinds: dict[object, kernel_events.Event] = {}
    for event in kernel_events.standing(filter(subject.search, itertools.chain([first], entries))):
        kinds.setdefault((event.device, event.name, event.is_fault, event.advice), event)
    stamp = _SECONDS.match(first)
    kept = sorted(kinds.values(), key=lambda event: event.position)
    return _Excerpt(source, int(stamp[1]) if stamp else 0, [event.text for event in kept])


def _reading(source: str, output: commands.Output, subject: re.Pattern[str]) -> _Excerpt:
    if output.rc != 0 and (output.stderr or output.stdout).strip():
        return _Excerpt(source, error=commands.tail(output.stderr, 1)[:300] or f"{source} exited with {output.rc}")
    return _sift(source, output.stdout.splitlines(), subject)


class _Flow:
    """A program's lines. The program is ended when they stall for _TIMEOUT, or have not ended in _LONG_TIMEOUT."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self._process = process
        self._count = 0
        self.over = threading.Event()
        self.complaint = ""
        threading.Thread(target=self._watch, daemon=True).start()

    def __iter__(self) -> Iterator[str]:
        for line in self._process.stdout or ():
            self._count += 1
            yield line

    def _watch(self) -> None:
        for _ in range(math.ceil(_LONG_TIMEOUT / _TIMEOUT)):
            before = self._count
            if self.over.wait(_TIMEOUT):
                return
            if self._count == before:
                self.complaint = f"no answer in {_TIMEOUT} s"
                break
        else:
            self.complaint = f"not finished in {_LONG_TIMEOUT} s"
        self._process.kill()


def _long_journal(subject: re.Pattern[str]) -> _Excerpt:
    """Read a journal of any length as it comes."""
    source = _JOURNAL[0]
    argv = [commands.which(source) or source, *_JOURNAL[1:]]
    with tempfile.TemporaryFile("w+", errors="replace") as complaints, subprocess.Popen(
        argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=complaints, text=True, errors="replace"
    ) as process:
        flow = _Flow(process)
        try:
            reading = _sift(source, flow, subject)
            status = process.wait()
        finally:
            flow.over.set()
        complaints.seek(0)
        said = commands.tail(complaints.read(), 1)[:300]
    if status:
        return _Excerpt(source, error=said or f"{source}: {flow.complaint or f'exited with {status}'}")
    return reading


def _journal(subject: re.Pattern[str]) -> _Excerpt:
    output = commands.run([*_JOURNAL, f"--lines={MAX_READ}"], timeout=_TIMEOUT)
    if output.rc == commands.NOT_FOUND:
        return _Excerpt(_JOURNAL[0])
    if output.rc in (commands.TOO_LONG, commands.TIMED_OUT) or output.stdout.count("\n") >= MAX_READ:
        return _long_journal(subject)
    return _reading(_JOURNAL[0], output, subject)


def read(subjects: Iterable[str]) -> Log:
    """Return the messages that matter, of the lines that contain any of `subjects`."""
    subject = re.compile("|".join(map(re.escape, [*subjects, kernel_events.RESET_BEGINS, kernel_events.RESET_ENDS])))
    # The journal comes first because it still has what the kernel's ring buffer has overwritten.
    readings = [_journal(subject)]
    if readings[0].start > _EARLY:
        readings.append(_reading("dmesg", commands.run(["dmesg"], timeout=_TIMEOUT), subject))
    best = min(readings, key=lambda reading: reading.start)
    if best.start == math.inf:
        errors = "; ".join(each.error or f"{each.source}: no output" for each in readings)
        return {"source": None, "error": errors, "lines": [], "dropped": 0, "wrapped": False}
    wrapped = best.start > _EARLY
    return {
        "source": best.source,
        "error": (readings[0].error or None) if wrapped else None,
        "lines": best.messages[:MAX_KEPT],
        "dropped": max(0, len(best.messages) - MAX_KEPT),
        "wrapped": wrapped,
    }
