"""Turn the lines of a kernel log, from dmesg or journalctl in any of their time formats, into events."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Iterable, Iterator

from .._vendors import registry
from .kernel_patterns import INIT, PCI, Meaning

MAX_LINE = 500
# recover.yml writes these into the log around its own reset, which a driver may log as it does a recovery from a hang.
RESET_BEGINS, RESET_ENDS = "accel-nodes: device reset begins", "accel-nodes: device reset ends"
PREFIX = re.compile(
    r"(?:<\d+>|\w+ ?: ?\w+ ?: )?"  # dmesg --raw and --decode
    r"(?:\[ ?\d+\.\d+\]|\[\w{3} \w{3} \d+ [\d:]{8} \d{4}\]|\[\w{3} ?\d+ \d\d:\d\d\]|\[ ?\+\d+\.\d+\]"
    r"|\d{4}-\d\d-\d\dT[\d:,.+Z-]+|\w{3} \d+ [\d:.]{8,15}(?= \S+ kernel:))"
    r"(?: (?:\S+ )?kernel:)? ?"
)
_ADDRESS = re.compile(r"([0-9a-fA-F]{4,8}):([0-9a-fA-F]{2}:[0-9a-fA-F]{2})(\.[0-7])?")
_DRIVERS = (PCI, *(vendor.messages for vendor in registry.VENDORS))
_PATTERNS = {each.driver: [(re.compile(pattern.text), pattern) for pattern in each.patterns] for each in _DRIVERS}
_STARTS = {each.driver: re.compile(each.start) for each in _DRIVERS if each.start}
_RESETS = [each.resets for each in _DRIVERS if each.resets]


@dataclass(frozen=True)
class Event:
    """One line that matters. `name` tells kinds of event apart within a check, such as `xid_79`."""

    check: str
    name: str
    is_fault: bool
    device: str | None
    text: str
    advice: str
    driver: str
    position: int  # of the line


def _device(message: str) -> str | None:
    """Return the first PCI address, as sysfs writes it. A driver may leave out the function."""
    found = _ADDRESS.search(message)
    return f"{int(found[1], 16):04x}:{found[2].lower()}{found[3] or '.0'}" if found else None


def _message(line: str) -> str:
    """Return a line without its time and origin, and cut to MAX_LINE."""
    line = " ".join(line[: 2 * MAX_LINE].split())
    prefix = PREFIX.match(line)
    return line[prefix.end() if prefix else 0 :][:MAX_LINE]


def _meanings(message: str) -> Iterator[tuple[str, Meaning]]:
    """Yield what each driver makes of a message, with that driver. The first counts."""
    for each in _DRIVERS:
        if each.decode and (meaning := each.decode(message)):
            yield each.driver, meaning
    for each in _DRIVERS:
        if any(subject in message for subject in each.subjects):
            for text, pattern in _PATTERNS[each.driver]:
                if text.search(message):
                    yield each.driver, Meaning(pattern.check, pattern.check, pattern.is_fault, pattern.advice, message)


def _event(message: str, position: int) -> Event | None:
    for driver, (check, name, is_fault, advice, source) in _meanings(message):
        return Event(check, name, is_fault, _device(source), message, advice, driver, position)
    return None


def is_event(line: str) -> bool:
    return _event(_message(line), 0) is not None


def _outlive(failed_starts: list[Event], message: str) -> list[Event]:
    """Return the failures to start that `message` does not make good."""
    if not any(start.search(message) for start in _STARTS.values()):
        return failed_starts
    device = _device(message)
    return [
        event
        for event in failed_starts
        if not _STARTS[event.driver].search(message) or (device and event.device not in (None, device))
    ]


def standing(lines: Iterable[str]) -> Iterator[Event]:
    """Yield the events that later lines have not cancelled.

    Those that could have been come late, out of their order.
    """
    failed_starts: list[Event] = []
    own_reset: list[Event] | None = None
    only_started = False  # a driver has started a device and begun no reset since, so lost memory is no fault
    for position, line in enumerate(lines):
        message = _message(line)
        probed = any(words.probe in message for words in _RESETS)
        reset_begun = any(words.begun in message for words in _RESETS)
        if RESET_BEGINS in message:
            yield from own_reset or ()
            own_reset = []
        elif RESET_ENDS in message:
            own_reset = None
        elif probed or reset_begun:
            only_started = probed
        elif failed_starts:
            failed_starts = _outlive(failed_starts, message)
        event = _event(message, position)
        memory_lost = any(words.memory_lost in message for words in _RESETS)
        if event is None or (only_started and memory_lost):
            continue
        if event.check == INIT:
            failed_starts.append(event)
        elif own_reset is not None and (reset_begun or memory_lost):
            own_reset.append(event)
        else:
            yield event
    yield from failed_starts
    yield from own_reset or ()
