"""What a node's files and tools say of its Ascend software and chips."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from ....module_utils._observation import Observation
from ....module_utils._vendors.ascend import SHARED_NODES, AscendState
from ..._core.variables.cann import release
from ..._tools import ascend_files, npu_smi
from ..._tools._report import ToolReport, clean

ROLE = "cann"
HANDLER = "ascend"  # of containerd
# The key of the stack for each component, in the order of installation. The firmware has none, since a rollback
# need not restore it.
KEYS = {
    "driver": "ascend-driver",
    "runtime": "ascend-runtime",
    "toolkit": "cann",
    "kernels": "cann-kernels",
    "toolbox": "ascend-toolbox",
}
_DUO = ("19e5:d500", "0110")  # PCI id and subsystem device of the Atlas 300I Duo


def of(observed: Observation) -> AscendState:
    """Return Ascend's part of the observation."""
    return cast(AscendState, observed["vendors"]["ascend"])


def record(observed: Observation, component: str) -> dict[str, str]:
    """Return the facts in a component's version file. There are none if it is not installed."""
    return ascend_files.parse_version(of(observed)["records"].get(component, "")).facts


def _version(component: str, facts: dict[str, str]) -> str:
    """Return the version in a component's record, spelt as the inventory and the catalogue do."""
    if component == "driver":
        return facts["version"].lower()
    return release(facts.get("version_dir", facts["version"]) if component == "kernels" else facts["version"])


def installed(observed: Observation) -> dict[str, str]:
    """Return the versions on disk, by component."""
    return {component: _version(component, facts) for component in KEYS if (facts := record(observed, component))}


def installation(observed: Observation) -> dict[str, str | bool]:
    """Return the user, the group and the mode with which the driver was installed."""
    return ascend_files.parse_install(of(observed)["install_info"]).facts


def is_for_all(observed: Observation) -> bool:
    """Tell whether the driver is, or was being, installed for all users."""
    if "driver" in installed(observed) and not is_unfinished(observed, "driver"):
        return bool(installation(observed).get("for_all"))
    return "for-all" in of(observed)["marks"]


def is_unfinished(observed: Observation, component: str) -> bool:
    """Tell whether a component's installer was started and did not succeed."""
    return f"unfinished-{component}" in of(observed)["marks"]


def smi(observed: Observation, query: str) -> ToolReport:
    """Return npu-smi's parsed answer to one query."""
    return npu_smi.parse(clean(of(observed)["npu_smi"].get(query, "")))


def boards(observed: Observation) -> list[ToolReport]:
    """Return npu-smi's report on each card."""
    return [smi(observed, query) for query in of(observed)["npu_smi"] if query.startswith("board ")]


def running_firmware(observed: Observation) -> set[str]:
    cards = (card for board in boards(observed) for card in board.devices.values())
    return {card["firmware_version"] for card in cards if "firmware_version" in card}


def stale(observed: Observation) -> dict[str, str]:
    """Say how the driver and the firmware that run differ from those that are installed."""
    # A board may add the build to the driver's version, as in 24.1.0.b062.
    drivers = {board.facts["driver_version"].lower() for board in boards(observed) if "driver_version" in board.facts}
    found = {}
    for component, running in (("driver", drivers), ("firmware", running_firmware(observed))):
        version = record(observed, component).get("version", "").lower()
        if version and (others := sorted(v for v in running if version not in (v.lower(), v.rpartition(".b")[0]))):
            found[component] = f"{component} {others[0]} runs, and {version} is installed"
    return found


@dataclass(frozen=True)
class Chip:
    """One NPU. A PCI function can have two, and so can a card."""

    name: str  # as npu-smi prints it, such as 910B3
    card: int
    chip: int
    logic_id: int
    pci_address: str


def family(observed: Observation) -> str:
    """Return the chips' model, such as 910B, from PCI alone. A mixture gives all of their names."""
    return "+".join(sorted({device["model"] for device in observed["accelerators"] if device["vendor"] == "ascend"}))


def on_the_bus(observed: Observation) -> dict[str, int]:
    """Count the chips of each PCI function."""
    subsystems = of(observed)["subsystems"]
    return {
        device["pci_address"]: 2 if (device["pci_id"], subsystems.get(device["pci_address"])) == _DUO else 1
        for device in observed["accelerators"]
    }


def chips(observed: Observation) -> list[Chip]:
    """List the chips by logic id. There are none while no driver runs."""
    table, mapping = smi(observed, "info"), smi(observed, "mapping").devices
    found = []
    for name, facts in table.devices.items():
        if "logic_id" in mapping.get(name, {}):
            card, chip = map(int, name.split("/"))
            logic_id = mapping[name]["logic_id"]
            found.append(Chip(facts.get("model", ""), card, chip, logic_id, facts.get("pci_address", "")))
    return sorted(found, key=lambda each: each.logic_id)


def shared_nodes(found: Sequence[Chip]) -> list[str]:
    """List the device nodes that serve all chips.

    The 950 has no devmm_svm (Ascend/mind-cluster v26.0.0, the runtime).
    """
    is_950 = any(chip.name.startswith("Ascend950") for chip in found)
    return [path for path in SHARED_NODES if not (is_950 and path.endswith("devmm_svm"))]
