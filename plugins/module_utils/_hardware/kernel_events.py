"""Turns the lines of a kernel log, from dmesg or journalctl in any of their time formats, into events."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Iterable, Iterator

from .._vendors import nvidia_xids
from . import kernel_patterns as known

MAX_LINE = 500
# recover.yml writes these into the log around its own reset, which amdgpu logs just as it does a recovery from a hang.
RESET_BEGINS, RESET_ENDS = "accel-nodes: device reset begins", "accel-nodes: device reset ends"
PREFIX = re.compile(
    r"(?:<\d+>|\w+ ?: ?\w+ ?: )?"  # dmesg --raw and --decode
    r"(?:\[ ?\d+\.\d+\]|\[\w{3} \w{3} \d+ [\d:]{8} \d{4}\]|\[\w{3} ?\d+ \d\d:\d\d\]|\[ ?\+\d+\.\d+\]"
    r"|\d{4}-\d\d-\d\dT[\d:,.+Z-]+|\w{3} \d+ [\d:.]{8,15}(?= \S+ kernel:))"
    r"(?: (?:\S+ )?kernel:)? ?"
)
_ADDRESS = re.compile(r"([0-9a-fA-F]{4,8}):([0-9a-fA-F]{2}:[0-9a-fA-F]{2})(\.[0-7])?")
_XID = re.compile(r"\b(S?Xid) \([^()]{0,60}\): (\d{1,6})\b,? ?(.*)")  # with MIG, the instances follow the address
_XID_START = re.compile(r"NVRM: Xid\b|nvidia-nvswitch\d*: SXid\b")
_AMD_PROBE = "initializing kernel modesetting"
_RESET_BEGUN, _VRAM_LOST = "GPU reset begin", "VRAM is lost"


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
    """The first PCI address, as sysfs writes it. NVIDIA may leave out the function."""
    found = _ADDRESS.search(message)
    return f"{int(found[1], 16):04x}:{found[2].lower()}{found[3] or '.0'}" if found else None


def _message(line: str) -> str:
    line = " ".join(line[: 2 * MAX_LINE].split())
    prefix = PREFIX.match(line)
    return line[prefix.end() if prefix else 0 :][:MAX_LINE]


def _event(message: str, position: int) -> Event | None:
    if found := _XID.search(message):
        kind, code = found[1].lower(), int(found[2])
        verdict = nvidia_xids.of_switch(found[3]) if kind == "sxid" else nvidia_xids.of_gpu(code, found[3])
        name = f"{kind}_{code}"
        return Event(kind, name, verdict.is_fault, _device(found[0]), message, verdict.advice, known.NVIDIA, position)
    if _XID_START.search(message):
        return Event("xid", "xid", True, None, message, "an Xid line that cannot be read", known.NVIDIA, position)
    for driver, patterns in known.PATTERNS.items():
        if any(subject in message for subject in known.SUBJECTS[driver]):
            for each in patterns:
                if each.text.search(message):
                    device = _device(message)
                    return Event(each.check, each.check, each.is_fault, device, message, each.advice, driver, position)
    return None


def is_event(line: str) -> bool:
    return _event(_message(line), 0) is not None


def _outlive(failed_starts: list[Event], message: str) -> list[Event]:
    """The failures to start that `message` does not make good."""
    device = _device(message)
    return [
        event
        for event in failed_starts
        if not known.STARTS[event.driver].search(message) or (device and event.device not in (None, device))
    ]


def standing(lines: Iterable[str]) -> Iterator[Event]:
    """The events that later lines have not cancelled. Those that could have been come late, out of their order."""
    failed_starts: list[Event] = []
    own_reset: list[Event] | None = None
    # amdgpu resets a GPU that it finds in use at its start, and then logs the loss of VRAM with no reset begun.
    only_started = False
    for position, line in enumerate(lines):
        message = _message(line)
        if RESET_BEGINS in message:
            yield from own_reset or ()
            own_reset = []
        elif RESET_ENDS in message:
            own_reset = None
        elif _AMD_PROBE in message or _RESET_BEGUN in message:
            only_started = _AMD_PROBE in message
        elif failed_starts and any(start.search(message) for start in known.STARTS.values()):
            failed_starts = _outlive(failed_starts, message)
        event = _event(message, position)
        if event is None or (only_started and _VRAM_LOST in message):
            continue
        if event.check == known.INIT:
            failed_starts.append(event)
        elif own_reset is not None and (_RESET_BEGUN in message or _VRAM_LOST in message):
            own_reset.append(event)
        else:
            yield event
    yield from failed_starts
    yield from own_reset or ()
