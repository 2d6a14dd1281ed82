"""A node's chips. One PCI function can have two, and so can one card."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ....module_utils._observation import Observation
from ....module_utils._vendors.ascend import SHARED_NODES
from . import state

_DUO = ("19e5:d500", "0110")  # PCI id and subsystem device of the Atlas 300I Duo


@dataclass(frozen=True)
class Chip:
    name: str  # as npu-smi prints it, such as 910B3
    card: int
    chip: int
    logic_id: int
    pci_address: str


def family(observed: Observation) -> str:
    """310P, 910, 910B or 910C, from PCI alone. Other models give their own name, and a mixture all of them."""
    return "+".join(sorted({device["model"] for device in observed["accelerators"] if device["vendor"] == "ascend"}))


def on_the_bus(observed: Observation) -> dict[str, int]:
    """How many chips each PCI function has."""
    subsystems = state.of(observed)["subsystems"]
    return {
        device["pci_address"]: 1 + ((device["pci_id"], subsystems.get(device["pci_address"])) == _DUO)
        for device in observed["accelerators"]
    }


def chips(observed: Observation) -> list[Chip]:
    """By logic id. Empty while no driver runs."""
    table, mapping = state.smi(observed, "info"), state.smi(observed, "mapping").devices
    found = []
    for name, facts in table.devices.items():
        if "logic_id" in mapping.get(name, {}):
            card, chip = map(int, name.split("/"))
            address, logic_id = facts.get("pci_address", ""), mapping[name]["logic_id"]
            model = facts.get("model", "")
            found.append(Chip(model, card, chip, logic_id, address))
    return sorted(found, key=lambda each: each.logic_id)


def shared_nodes(found: Sequence[Chip]) -> list[str]:
    """The device nodes that serve all chips. The 950 has no devmm_svm (Ascend/mind-cluster v26.0.0, the runtime)."""
    is_950 = any(chip.name.startswith("Ascend950") for chip in found)
    return [path for path in SHARED_NODES if not (is_950 and path.endswith("devmm_svm"))]
