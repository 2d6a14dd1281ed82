"""Makes what nodes wrote fit to show. Each format adds its own quoting."""

from __future__ import annotations

import math
import re
from dataclasses import replace
from functools import lru_cache
from typing import Any

from ...module_utils._system.secrets import scrub
from .._core import versions
from .._core.text import UNPRINTABLE
from .model import Record, Report, by_name

_LINE_LIMIT = 1000
_BLOCK_LIMIT = 4000
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")


def _printable(raw: str) -> str:
    shown = UNPRINTABLE.sub("\ufffd", _COLOURS.sub("", raw).replace("\r\n", "\n").replace("\r", "\n"))
    return scrub(shown)


def shortened(words: str, limit: int) -> str:
    """Return the text without its middle if it is too long. A tool says what it does first and what went wrong last."""
    half = (limit - 5) // 2
    return words if len(words) <= limit else f"{words[:half]} ... {words[-half:]}"


@lru_cache(maxsize=2**16)
def line(raw: str) -> str:
    """Return a node's text as one printable line of bounded length, without secrets."""
    return shortened(" ".join(_printable(raw).split()), _LINE_LIMIT)


def block(raw: str) -> str:
    """Return a node's text as printable lines of bounded length, without secrets."""
    return shortened(_printable(raw).strip("\n"), _BLOCK_LIMIT) if raw else raw


def _tidy(value: object) -> Any:
    if isinstance(value, str):
        return line(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, tuple):
        return tuple(map(_tidy, value))
    if isinstance(value, dict):
        return {line(str(key)): line(str(item)) for key, item in value.items()}
    return value


def _record(record: Record) -> Record:
    raw = by_name(record)
    fields: dict[str, Any] = {name: block(value) if name == "evidence" else _tidy(value) for name, value in raw.items()}
    return record if fields == raw else replace(record, **fields)


def _records(records: tuple[Record, ...]) -> tuple[Record, ...]:
    """Return the records made fit to show. Where all of them are so already, no copy is made."""
    first = next((index for index, record in enumerate(records) if _record(record) is not record), None)
    return records if first is None else records[:first] + tuple(map(_record, records[first:]))


def tidied(report: Report) -> Report:
    """Return the report without control characters, passwords, endless text, or numbers that are not finite."""
    return replace(
        report,
        subjects=_records(report.subjects),
        results=_records(report.results),
        links=_records(report.links),
        parameters=_tidy(report.parameters),
        methods=_tidy(report.methods),
    )


def number(value: float | None, unit: str = "") -> str:
    """Return a figure with its unit: whole from 1,000 up, and otherwise to four digits."""
    if value is None:
        return "no value"
    digits = f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return f"{digits} {unit}".rstrip()


@lru_cache(maxsize=2**14)
def natural(name: str) -> tuple[versions.Key, str]:
    """Return a sort key that puts n2 before n10. The name itself orders such as n-1 and n1, which would tie."""
    return versions.key(name), name
