"""What the node's files and tools say, parsed."""

from __future__ import annotations

from typing import Any, cast

from ....module_utils._observation import Observation
from ....module_utils._vendors.ascend import State
from ..._core.variables.cann import release
from ..._tools import ascend_files, npu_smi
from ..._tools._report import Report, clean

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


def of(observed: Observation) -> State:
    return cast(State, observed["vendors"]["ascend"])


def record(observed: Observation, component: str) -> dict[str, Any]:
    return ascend_files.parse_version(of(observed)["records"].get(component, "")).facts


def installed(observed: Observation) -> dict[str, str]:
    """Versions on disk, by component."""
    records = {component: record(observed, component) for component in KEYS}
    return {
        component: facts["version"].lower()
        if component == "driver"
        else release(facts.get("version_dir", facts["version"]) if component == "kernels" else facts["version"])
        for component, facts in records.items()
        if facts
    }


def installation(observed: Observation) -> dict[str, Any]:
    return ascend_files.parse_install(of(observed)["install_info"]).facts


def is_for_all(observed: Observation) -> bool:
    if "driver" in installed(observed) and not is_unfinished(observed, "driver"):
        return bool(installation(observed).get("for_all"))
    return "for-all" in of(observed)["marks"]


def is_unfinished(observed: Observation, component: str) -> bool:
    return f"unfinished-{component}" in of(observed)["marks"]


def smi(observed: Observation, query: str) -> Report:
    return npu_smi.parse(clean(of(observed)["npu_smi"].get(query, "")))


def boards(observed: Observation) -> list[Report]:
    return [smi(observed, query) for query in of(observed)["npu_smi"] if query.startswith("board ")]


def running_firmware(observed: Observation) -> set[str]:
    cards = (card for board in boards(observed) for card in board.devices.values())
    return {card["firmware_version"] for card in cards if "firmware_version" in card}


def stale(observed: Observation) -> dict[str, str]:
    """For the driver and the firmware, how what runs differs from what is installed."""
    # A board may add the build to the driver's version, as in 24.1.0.b062.
    drivers = {board.facts["driver_version"].lower() for board in boards(observed) if "driver_version" in board.facts}
    found = {}
    for component, running in (("driver", drivers), ("firmware", running_firmware(observed))):
        version = record(observed, component).get("version", "").lower()
        if version and (others := sorted(v for v in running if version not in (v.lower(), v.rpartition(".b")[0]))):
            found[component] = f"{component} {others[0]} runs, and {version} is installed"
    return found
