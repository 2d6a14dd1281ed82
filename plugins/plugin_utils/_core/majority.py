"""What is usual among like servers."""

from __future__ import annotations

from collections import Counter
from typing import TypeVar

_Value = TypeVar("_Value", int, tuple[float, ...])


def usual_value(values: Counter[_Value], own: _Value) -> _Value:
    """Return the commonest value among the others than `own`, and of equally common ones the highest."""
    others = values - Counter([own])
    return max(others, key=lambda value: (others[value], value), default=own)
