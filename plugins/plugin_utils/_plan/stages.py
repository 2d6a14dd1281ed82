"""The changes of all the providers of a node, as one."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import fields

from .._components.base import Stages


def combined(parts: Iterable[Stages]) -> Stages:
    every = list(parts)
    return Stages(**{f.name: tuple(item for part in every for item in getattr(part, f.name)) for f in fields(Stages)})
