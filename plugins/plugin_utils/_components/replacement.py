"""Telling which of a node's accelerators have been replaced, from the ids that were stored for them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from ...module_utils._observation import Observation
from .._core.burn_in_record import Ids
from . import registry

_KEPT = 100  # replacements in the journal


@dataclass(frozen=True)
class Replacement:
    device: str
    old: str | None  # None for a device that was added
    new: str
    id_name: str  # what the vendor calls such an id

    def __str__(self) -> str:
        if self.old is None:
            return f"{self.device} was added, with the {self.id_name} {self.new}"
        return f"{self.device} was replaced: its {self.id_name} was {self.old} and is {self.new}"


def _identified(observed: Observation) -> list[tuple[str, Ids]]:
    """List each device that shows an id, with its name."""
    if not observed["accelerators"]:
        return []
    support = registry.vendor(observed["accelerators"][0]["vendor"]).burn_in
    return [(name, ids) for name, ids in support.device_ids(observed) if ids]


def present(observed: Observation) -> tuple[Ids, ...]:
    """Return the ids of each device that shows any."""
    return tuple(ids for _, ids in _identified(observed))


def since(stored: Sequence[Ids], observed: Observation) -> list[Replacement]:
    """Find the devices that share no id with a stored one. One that has moved, or does not answer, is not new."""
    if not stored or not (devices := _identified(observed)):
        return []
    support = registry.vendor(observed["accelerators"][0]["vendor"]).burn_in
    if not support.are_comparable(stored, [ids for _, ids in devices]):
        return []
    before, now = {each for ids in stored for each in ids}, {each for _, ids in devices for each in ids}
    new = [(name, ids[0]) for name, ids in devices if before.isdisjoint(ids)]
    gone = [ids[0] for ids in stored if now.isdisjoint(ids)]
    # An id with no predecessor may only have become readable, unless the node has grown.
    added = max(0, len(observed["accelerators"]) - (observed["journal"]["device_count"] or len(stored)))
    new = new[: len(gone) + added]
    return [
        Replacement(name, old, serial, support.id_name) for (name, serial), old in zip_longest(new, gone[: len(new)])
    ]


def since_verification(observed: Observation) -> list[Replacement]:
    """Find the devices that have come since the node was last verified."""
    return since([(serial,) for serial in observed["journal"]["serials"]], observed)


def notes(observed: Observation) -> list[str]:
    """Say which devices have come since the node was last verified."""
    return list(map(str, since_verification(observed)))


def remembered(observed: Observation, at: float) -> dict[str, object]:
    """Return the journal's key that keeps the old serial numbers, for the write that replaces them."""
    new = [{"at": at, "device": each.device, "old": each.old, "new": each.new} for each in since_verification(observed)]
    return {"replacements": [*observed["journal"].get("replacements", ()), *new][-_KEPT:]} if new else {}
