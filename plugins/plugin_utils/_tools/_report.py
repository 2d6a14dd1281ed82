"""What every parser returns, and the text handling that they share."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Sequence, Sized
from dataclasses import dataclass, field
from typing import Any

from .._core.model import Fault, Health

# The bounds keep a garbled run of digits from overflowing a float.
NUMBER = r"-?\d{1,30}(?:\.\d{1,30})?(?:[eE][-+]?\d{1,2})?"
PCI_ADDRESS = r"[0-9a-fA-F]{4,8}:[0-9a-fA-F]{2}:[0-9a-fA-F]{2}(?:\.[0-7])?"
UNREADABLE = "unreadable"

_ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_NUMBER = re.compile(NUMBER)
_QUANTITY = re.compile(rf"({NUMBER}) ?[A-Za-z%/°]*")
_ADDRESS = re.compile(PCI_ADDRESS)
_MAX_LINE = 2000
_DIAGONAL = ("0", "SELF", "X")


class Advisory(Fault):
    """Among a node's findings, one that is reported and does not fail it."""


@dataclass(frozen=True)
class Measurement:
    """One figure. `size` is the message size in bytes, for benchmarks that have one."""

    name: str
    device: str | None
    value: float
    unit: str
    size: int | None = None


@dataclass(frozen=True)
class ToolReport:
    """What one run of a tool says. `facts` describes the run, and `devices` each device that it names."""

    measurements: tuple[Measurement, ...] = ()
    faults: tuple[Fault, ...] = ()
    warnings: tuple[Fault, ...] = ()
    facts: dict[str, Any] = field(default_factory=dict)
    devices: dict[str, dict[str, Any]] = field(default_factory=dict)

    @property
    def status(self) -> str:
        """Return `fault`, `unreadable` or `ok`. A failure that the tool reported outranks what could not be read."""
        if any(fault.check != UNREADABLE for fault in self.faults):
            return "fault"
        return UNREADABLE if self.faults else "ok"


def verdict(findings: Sequence[Fault]) -> Health:
    """Return the health that a node's findings amount to: advisories warn, and the others are faults."""
    return Health(
        faults=tuple(each for each in findings if not isinstance(each, Advisory)),
        warnings=tuple(str(each) for each in findings if isinstance(each, Advisory)),
    )


def gap(found: str, expected: str, device: str | None = None) -> Fault:
    """Return the fault for something that a complete output has and this one lacks."""
    return Fault(UNREADABLE, f"found {found}, expected {expected}; run the tool again and pass all its output", device)


def cut_short(line: str) -> Fault:
    """Return the fault for a line that says why a run gave no whole result, and nothing about the devices."""
    return Fault(UNREADABLE, f"the run did not complete: {line[:300]}")


def unknown_layout(expected: str) -> Fault:
    """Return the fault for output that may well be whole, so that running the tool again would not help."""
    return Fault(
        UNREADABLE, f"found a layout that is not known, expected {expected}; check the options and the release"
    )


def unreadable(found: str, expected: str) -> ToolReport:
    """Return a report that holds nothing but one gap."""
    return ToolReport(faults=(gap(found, expected),))


def clean(text: str) -> str:
    """Return text without colour codes or a byte-order mark, and with one kind of line ending."""
    return _ESCAPE.sub("", text).lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def lines(text: str) -> list[str]:
    """Return the non-blank lines, with runs of blanks as one space. Their length is capped to bound matching."""
    return [" ".join(words)[:_MAX_LINE] for line in text.split("\n") if (words := line.split())]


def number(value: object) -> float | None:
    """Return a plain number. `N/A` and its relatives give None, never zero."""
    text = str(value).strip()
    if not _NUMBER.fullmatch(text):
        return None
    return int(text) if text.lstrip("-").isdigit() else float(text)


def quantity(value: object) -> float | None:
    """Return a number that may be followed by its unit, such as `52 C` or `16x`."""
    found = _QUANTITY.fullmatch(str(value).strip())
    return number(found[1]) if found else None


def measured(device: str | None, figures: Iterable[tuple[str, float | None, str]]) -> list[Measurement]:
    """Return measurements for those (name, value, unit) that have a value."""
    return [Measurement(name, device, value, unit) for name, value, unit in figures if value is not None]


def pci_address(value: object) -> str | None:
    """Return an address as sysfs writes it. NVIDIA pads the domain to eight digits and may leave out the function."""
    text = str(value).strip().lower()
    if not _ADDRESS.fullmatch(text):
        return None
    domain, _, rest = text.partition(":")
    return f"{int(domain, 16):04x}:{rest if '.' in rest else rest + '.0'}"


def json_document(text: str) -> object:
    """Return the JSON document that starts on a line of its own, after any warnings.

    None means that it is absent or cut short.
    """
    start = re.search(r"^[ \t]{0,80}(\{|\[\s{0,80}[{\]])", text, re.MULTILINE)
    try:
        return json.JSONDecoder().raw_decode(text, start.start(1))[0] if start else None
    except (ValueError, RecursionError):
        return None


def mapping(value: object) -> dict[str, object]:
    """Return a JSON object, or an empty one for anything else: vendors write `N/A` in place of whole sections."""
    return value if isinstance(value, dict) else {}


def error_lines(check: str, pattern: re.Pattern[str], text_lines: Iterable[str]) -> list[Fault]:
    """Return one fault for each distinct line that matches."""
    return [Fault(check, line) for line in dict.fromkeys(text_lines) if pattern.search(line)]


def device_count(devices: Sized) -> Measurement:
    return Measurement("device_count", None, len(devices), "count")


def known(**values: object) -> dict[str, object]:
    """Return facts, without those that the tool left empty."""
    return {key: value for key, value in values.items() if value is not None and str(value) not in ("", "N/A", "NA")}


def sequence(value: object) -> list[object]:
    """Return a JSON array, or an empty one for anything else."""
    return value if isinstance(value, list) else []


def link_table(text_lines: list[str], column: str) -> dict[str, dict[str, str]] | None:
    """Return the square table at the top of `text_lines`, as row to column to cell, without its diagonal.

    `column` matches the names of the columns. None means that a row or a cell is missing.
    """
    names = [word for word in "".join(text_lines[:1]).split() if re.fullmatch(column, word)]
    rows = [line.split() for line in text_lines[1 : len(names) + 1]]
    if not names or [row[0] for row in rows] != names or any(len(row) <= len(names) for row in rows):
        return None
    if any(row[index + 1] not in _DIAGONAL for index, row in enumerate(rows)):
        return None
    return {row[0]: {name: cell for name, cell in zip(names, row[1:], strict=False) if name != row[0]} for row in rows}
