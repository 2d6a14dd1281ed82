"""Lists and counts as messages spell them, and the characters that no message may hold."""

from __future__ import annotations

import re
from collections.abc import Sequence

# Controls, marks that reorder or hide text, and what UTF-8 or XML cannot hold.
UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b-\u200f\u2028-\u202e\u2060-\u2069\ud800-\udfff\ufeff\ufffe\uffff]"
)


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, such as `1 node` or `1,024 nodes`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some(names: Sequence[str], limit: int, separator: str = ", ") -> str:
    """Join the first `limit` names, and say how many more there are."""
    shown = separator.join(names[:limit])
    if len(names) <= limit:
        return shown
    conjunction = " and" if separator == ", " else f"{separator}and"
    return f"{shown}{conjunction} {len(names) - limit:,} more"


def size(count: int) -> str:
    """Spell a number of bytes, such as `12 KiB` or `3.4 GiB`."""
    if count >= 1 << 30:
        return f"{count / (1 << 30):.1f} GiB"
    return f"{count / (1 << 20):.1f} MiB" if count >= 1 << 20 else f"{-(-count // 1024)} KiB"
