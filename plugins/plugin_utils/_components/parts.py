"""What a vendor asks about an accelerator before it takes it back: its ids, its slot, its part number and firmware."""

from __future__ import annotations

from ...module_utils._observation import Observation
from ...module_utils._state.journal import Device
from . import registry


def ids(observed: Observation) -> dict[str, dict[str, str]]:
    """Return by PCI address the ids of the accelerators that answer, under the vendor's names for them."""
    if not observed["accelerators"]:
        return {}
    return registry.vendor(observed["accelerators"][0]["vendor"]).burn_in.identities(observed)


def on_the_bus(observed: Observation) -> list[Device]:
    """Describe each accelerator, as far as it answers."""
    if not observed["accelerators"]:
        return []
    known = ids(observed)
    described = registry.vendor(observed["accelerators"][0]["vendor"]).burn_in.descriptions(observed)
    slots = observed["machine"].get("slots", {})
    found = []
    for each in observed["accelerators"]:
        address = each["pci_address"]
        facts = {"model": each["model"], **({"slot": slots[address]} if address in slots else {})}
        found.append(Device(address=address, ids=known.get(address, {}), facts=facts | described.get(address, {})))
    return found
