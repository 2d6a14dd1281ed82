"""Notes about a host's pods. Each reads like any other note, and lets the plan add up the pods of many hosts."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TypeVar

_Note = TypeVar("_Note", bound="PodNote")
_POD = "\x00"  # stands for a name while a list of them is being removed


class PodNote(str):
    """A forecast for a host's drain."""

    pods: tuple[str, ...] = ()  # that it may name

    @classmethod
    def about(cls: type[_Note], pods: Iterable[object], text: str) -> _Note:
        note = cls(text)
        note.pods = tuple(sorted(map(str, pods)))
        return note

    def without_pods(self) -> str:
        """Return the note in words that hosts with other pods share."""
        marked = re.sub(r"[^\s,;]+", lambda word: _POD if word[0] in self.pods else word[0], self)
        return re.sub(rf"{_POD}(, {_POD})*( and [\d,]+ more)?", "its pods", marked)


class Evictions(PodNote):
    """The pods that a drain would evict."""


class Obstacle(PodNote):
    """Something that would block a drain, or make it wait."""
