"""How long a node's reads wait, and what has not answered.

A read from a wedged driver cannot be interrupted. So each read is only posted for the watchdog, which costs nothing.
Once something has hung the observation is wary: it waits briefly, and leaves a read that hangs behind in a thread.
"""

from __future__ import annotations

import contextlib
import errno
import itertools
import mmap
import os
import threading
from dataclasses import dataclass, field
from typing import Callable, Iterator, Sequence

SECONDS = 80.0  # that a query may take, and that an operation may go without a sign of life
DEVICE_SECONDS = 10.0  # for a device's file, before the observation begins again, wary
DEVICE_FILES = ("/sys/bus/pci/", "/sys/devices/", "/sys/class/", "/sys/kernel/debug/")
_HANGING = 60.0  # a shorter timeout says that a program is slow, and its caller has another way
_WARY_COMMAND, _WARY_FIRST_FILE, _WARY_FILE = 15.0, 5.0, 1.0

_board = mmap.mmap(-1, 512)  # shared across a fork: the number and the path of the read in progress
_numbers = itertools.count()
_readers: dict[str, threading.Thread] = {}  # the last that was set aside for each file


@dataclass
class Inquiry:
    """An operation that only reads, with the files and the programs that did not answer it."""

    wary: bool = False
    times_programs: bool = True
    files: list[str] = field(default_factory=list)
    programs: list[str] = field(default_factory=list)


current: Inquiry | None = None


@contextlib.contextmanager
def inquiring(*, wary: bool, times_programs: bool = True) -> Iterator[None]:
    """Make the block an inquiry. Without `times_programs`, commands keep the timeouts that their callers give."""
    global current  # noqa: PLW0603 (every read of the process, in whichever thread, belongs to it)
    current = Inquiry(wary, times_programs)
    try:
        yield
    finally:
        current = None


def posted() -> tuple[str, str]:
    """Return the number and the path of the read in progress; both are empty between reads."""
    number, _, path = os.fsdecode(_board[:].partition(b"\0")[0]).partition(" ")
    return number, path


def withdraw() -> None:
    """Note that no read is in progress."""
    _board[0] = 0


def read(path: str, reader: Callable[[str], bytes]) -> bytes:
    """Read a file under a deadline. A wary inquiry gets TimeoutError from a device that does not answer."""
    if current and current.wary and path.startswith(DEVICE_FILES):
        return _read_aside(current, path, reader)
    notice = os.fsencode(f"{next(_numbers)} {path}")[: len(_board) - 1] + b"\0"
    _board[: len(notice)] = notice
    try:
        return reader(path)
    finally:
        withdraw()


def _read_aside(inquiry: Inquiry, path: str, reader: Callable[[str], bytes]) -> bytes:
    outcome: list[bytes | Exception] = []

    def attempt() -> None:
        try:
            outcome.append(reader(path))
        except Exception as error:
            outcome.append(error)

    # A file that hangs on two devices hangs on all, and each attempt leaves a thread in the kernel.
    alike = [each for each in inquiry.files if os.path.basename(each) == os.path.basename(path)]
    if len(alike) < 2 and not (path in _readers and _readers[path].is_alive()):
        thread = _readers[path] = threading.Thread(target=attempt, daemon=True)
        thread.start()
        thread.join(_WARY_FILE if inquiry.files else _WARY_FIRST_FILE)
        if thread.is_alive():
            inquiry.files.append(path)
    if not outcome:
        raise TimeoutError(errno.ETIMEDOUT, "no answer", path)
    if isinstance(outcome[0], Exception):
        raise outcome[0]
    return outcome[0]


def _program(argv: Sequence[str]) -> str:
    """Return the name of the program that a command runs, through env or chroot if need be."""
    if argv[0] == "env":
        words = (word for before, word in zip(argv, argv[1:]) if "-u" not in (before, word) and "=" not in word)
        return os.path.basename(next(words, "env"))
    return os.path.basename(argv[2] if argv[0] == "chroot" else argv[0])


def allowance(argv: Sequence[str], timeout: float) -> float:
    """Return how long a command may take. A program that has hung in this inquiry gets no time."""
    if current is None or not current.times_programs:
        return timeout
    if _program(argv) in current.programs:
        return 0
    return min(timeout, _WARY_COMMAND if current.wary else SECONDS)


def timed_out(argv: Sequence[str], timeout: float) -> None:
    """Note that a command did not answer, and make the inquiry wary if that was a hang."""
    if current and (current.wary or timeout >= min(_HANGING, SECONDS)) and _program(argv) not in current.programs:
        current.wary = True
        current.programs.append(_program(argv))
