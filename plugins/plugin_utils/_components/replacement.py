"""Telling which of a node's accelerators have been replaced, from the ids that were stored for them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from itertools import zip_longest

from ...module_utils._observation import Observation
from .._core.burn_in_record import Ids
from .amd import state as amd
from .ascend import chips
from .ascend import state as ascend
from .nvidia import state as nvidia

_KEPT = 100  # replacements in the journal


@dataclass(frozen=True)
class Replacement:
    device: str
    old: str | None  # None for a device that was added
    new: str

    def __str__(self) -> str:
        kind = "UUID" if self.new.startswith("GPU-") else "serial number"  # NVIDIA's is not the number on the board
        if self.old is None:
            return f"{self.device} was added, with the {kind} {self.new}"
        return f"{self.device} was replaced: its {kind} was {self.old} and is {self.new}"


def _amd(observed: Observation) -> list[tuple[str, Ids]]:
    found = []
    for gpu in (amd.join(entry, observed["vendors"].get("amd", {}), {}) for entry in observed["accelerators"]):
        ids = (gpu.serial, gpu.state.get("unique_id"), *(node["unique_id"] for node in gpu.nodes[:1]))
        found.append((gpu.address, tuple(dict.fromkeys(each for each in ids if each and each.strip("0")))))
    return found


def _nvidia(observed: Observation) -> list[tuple[str, Ids]]:
    uuids, addresses = nvidia.uuids(observed), [device["pci_address"] for device in observed["accelerators"]]
    names = addresses if len(addresses) == len(uuids) else [f"GPU {index}" for index in range(len(uuids))]
    return [(name, (uuid,)) for name, uuid in zip(names, uuids, strict=True)]


def _ascend(observed: Observation) -> list[tuple[str, Ids]]:
    cards = sorted(
        (card for board in ascend.boards(observed) for card in board.devices.items()), key=lambda card: card[0]
    )
    addresses = {str(chip.card): chip.pci_address for chip in reversed(chips.chips(observed))}
    return [(addresses.get(name) or f"NPU {name}", (facts["serial"],)) for name, facts in cards if "serial" in facts]


_READERS = {"amd": _amd, "nvidia": _nvidia, "ascend": _ascend}


def _identified(observed: Observation) -> list[tuple[str, Ids]]:
    """Each device that shows an id, with its name."""
    devices = _READERS[observed["accelerators"][0]["vendor"]](observed) if observed["accelerators"] else []
    return [(name, ids) for name, ids in devices if ids]


def present(observed: Observation) -> tuple[Ids, ...]:
    return tuple(ids for _, ids in _identified(observed))


def _forms(devices: Iterable[Ids]) -> set[bool]:
    """Which of AMD's two forms occur. A driver that cannot read the board's serial number gives 16 hex digits."""
    return {bool(re.fullmatch(r"[0-9a-f]{16}", each)) for ids in devices for each in ids}


def since(stored: Sequence[Ids], observed: Observation) -> list[Replacement]:
    """Find the devices that share no id with a stored one. One that has moved, or does not answer, is not new."""
    devices = _identified(observed) if stored else []
    if "amd" in observed["vendors"] and _forms(stored).isdisjoint(_forms(ids for _, ids in devices)):
        return []
    before, now = {each for ids in stored for each in ids}, {each for _, ids in devices for each in ids}
    new = [(name, ids[0]) for name, ids in devices if before.isdisjoint(ids)]
    gone = [ids[0] for ids in stored if now.isdisjoint(ids)]
    # An id with no predecessor may only have become readable, unless the node has grown.
    added = max(0, len(observed["accelerators"]) - (observed["journal"]["device_count"] or len(stored)))
    new = new[: len(gone) + added]
    return [Replacement(name, old, serial) for (name, serial), old in zip_longest(new, gone[: len(new)])]


def since_verification(observed: Observation) -> list[Replacement]:
    return since([(serial,) for serial in observed["journal"]["serials"]], observed)


def notes(observed: Observation) -> list[str]:
    return list(map(str, since_verification(observed)))


def remembered(observed: Observation, at: float) -> dict[str, object]:
    """Give the journal's key that keeps the old serial numbers, for the write that replaces them."""
    new = [{"at": at, **asdict(each)} for each in since_verification(observed)]
    return {"replacements": [*observed["journal"].get("replacements", ()), *new][-_KEPT:]} if new else {}
