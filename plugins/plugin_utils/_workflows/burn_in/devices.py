"""A node's devices as its load tools address them. Tools number devices differently, so the name is the PCI address."""

from __future__ import annotations

from collections import Counter

from ....module_utils._burn_in.specification import Device, LoadInspection
from ....module_utils._errors import Refusal
from ....module_utils._observation import Observation
from ..._components import registry
from ..._components.burn_in_support import BurnInSupport, WithoutAccelerators


def vendor(observed: Observation) -> str:
    """Name the vendor of a node's accelerators. The name is empty if it has none."""
    return str(observed["accelerators"][0]["vendor"]) if observed["accelerators"] else ""


def models(observed: Observation) -> list[str]:
    """Name the model of each of a node's accelerators."""
    return [device["model"] for device in observed["accelerators"]]


def support(name: str) -> BurnInSupport:
    """Return the part in burn-in of the vendor that `vendor` has named."""
    return registry.vendor(name).burn_in if name else WithoutAccelerators()


def find(observed: Observation, inspection: LoadInspection) -> list[Device]:
    """List the devices to load, and refuse a node whose driver lacks one that is on the PCI bus."""
    name = vendor(observed)
    functions = {device["pci_address"]: device for device in observed["accelerators"]}
    handles = [each for each in support(name).handles(observed, inspection["vendor"]) if each.address in functions]
    partitions = Counter(each.address for each in handles)
    if lost := (functions.keys() - partitions.keys()) | {each.address for each in handles if not each.handle}:
        raise Refusal(f"The driver does not list {', '.join(sorted(lost))}", "", "Run node_setup.yml")
    devices = []
    for address, index, handle, sensor, model in handles:
        function, parts = functions[address], partitions[address]
        known_as = model or function["model"]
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
