"""A node's devices as its load tools address them. Tools number devices differently, so the name is the PCI address."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import Any

from ....module_utils._burn_in.specification import Device
from ....module_utils._errors import Refusal
from ....module_utils._observation import Observation
from ..._components import registry as _providers
from ..._core.settings import Settings
from ..._tools import registry

_Unit = tuple[str, int, str, str, str]  # PCI address, index, handle, sensor, and model if the tool knows better


def vendor(observed: Observation) -> str:
    return str(observed["accelerators"][0]["vendor"]) if observed["accelerators"] else ""


def _amd(observed: Observation, look: Mapping[str, Any]) -> list[_Unit]:
    nodes = observed["vendors"].get("amd", {}).get("kfd", [])
    return [
        (node["pci_address"], index, look["kfd_ids"].get(str(node["node"]), ""), node["pci_address"], "")
        for index, node in enumerate(nodes)
    ]


def _nvidia(observed: Observation, look: Mapping[str, Any]) -> list[_Unit]:
    addresses = [device["pci_address"] for device in observed["accelerators"]]
    return [(address, index, str(index), address, "") for index, address in enumerate(addresses)]


def _ascend(observed: Observation, look: Mapping[str, Any]) -> list[_Unit]:
    table, mapping = (registry.parse(text, "npu-smi").devices for text in look["npu_smi"])
    ids = {chip: int(facts["logic_id"]) for chip, facts in mapping.items() if "logic_id" in facts}
    return [
        (facts.get("pci_address", ""), ids.get(chip, 0), str(ids.get(chip, "")), chip, facts.get("model", ""))
        for chip, facts in table.items()
    ]


def find(settings: Settings, observed: Observation, look: Mapping[str, Any]) -> list[Device]:
    if not (name := vendor(observed)):
        return []
    functions = {device["pci_address"]: device for device in observed["accelerators"]}
    every = {"amd": _amd, "nvidia": _nvidia, "ascend": _ascend}[name](observed, look)
    units = [unit for unit in every if unit[0] in functions]
    if lost := functions.keys() - {unit[0] for unit in units} | {unit[0] for unit in units if not unit[2]}:
        raise Refusal(f"The driver does not list {', '.join(sorted(lost))}", "every device", "Run node_setup.yml")
    sharing = Counter(unit[0] for unit in units)
    devices = []
    for address, index, handle, sensor, model in units:
        function, parts = functions[address], sharing[address]
        known_as = model or _providers.vendor(name).model(settings, function)
        devices.append(
            Device(
                name=address if parts == 1 else f"{address}/{index}",
                address=address,
                index=index,
                handle=handle,
                sensor=sensor,
                model=known_as if parts == 1 else f"{known_as} (1 of {parts})",
                pci_id=function["pci_id"],
                whole=parts == 1 and not function.get("virtual_function"),
            )
        )
    return devices
