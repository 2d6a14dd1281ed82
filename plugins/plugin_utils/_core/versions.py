"""Version text: accepting it from inventory, ordering it and matching it against spans."""

from __future__ import annotations

import re
from functools import lru_cache

from ...module_utils._errors import Refusal

Key = tuple[tuple[int, str], ...]


def clean(value: object, variable: str) -> str:
    """Return the version as plain text. Refuse a number, because its trailing zeros are already lost."""
    if not isinstance(value, str):
        if isinstance(value, int | float) and not isinstance(value, bool):
            found = f"{variable} was read as the number {value}, and a number drops zeros (6.10 becomes 6.1)"
        else:
            found = f"{variable} is {value!r}"
        raise Refusal(
            found,
            "a version as text",
            f'Quote it: {variable}: "6.10" in YAML, and {variable}=\'"6.10"\' (both kinds of quote) '
            "on an INI host line",
        )
    text = re.sub(r"^[vV](?=\d)", "", str(value).strip())
    if not text:
        raise Refusal(f"{variable} is empty", "", f"Give {variable} a version, or leave it unset")
    return text


@lru_cache(maxsize=4096)
def key(text: str) -> Key:
    """Return a sort key for a version or a name, in which 6.10 follows 6.9 and n10 follows n2.

    Separators are ignored, and a word precedes a number.
    """
    parts = re.findall(r"[0-9]+|[A-Za-z]+", text)
    return tuple((int(part), "") if part.isdigit() else (-1, part) for part in parts)


@lru_cache(maxsize=16384)
def within(version: str, span: str) -> bool:
    """Return whether a span covers the version.

    `6.4` covers all that begins with 6.4. `6.2..6.4` includes both ends in that sense, and either may be left out.
    """
    low, dots, high = span.partition("..")
    last = key(high if dots else low)
    actual = key(version)
    return key(low) <= actual and actual[: len(last)] <= last
