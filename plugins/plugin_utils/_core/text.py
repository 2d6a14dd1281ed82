"""Lists and counts as messages spell them."""

from __future__ import annotations

from collections.abc import Sequence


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
