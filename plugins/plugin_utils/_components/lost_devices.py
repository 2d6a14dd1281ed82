"""Naming the accelerators that no longer answer, from the addresses and ids that the last pass recorded."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ...module_utils._observation import Observation
from ...module_utils._state.journal import Device
from .._core.model import Fault, FaultKind
from . import registry, replacement


def remembered(observed: Observation) -> dict[str, object]:
    """Return the journal's key that records the devices of a node that passes, unless it has them."""
    if not observed["accelerators"]:
        return {}
    known = registry.vendor(observed["accelerators"][0]["vendor"]).burn_in.identities(observed)
    addresses = [each["pci_address"] for each in observed["accelerators"]]
    devices = [Device(address=address, ids=known.get(address, {})) for address in addresses]
    return {} if devices == observed["journal"].get("devices") else {"devices": devices}


def _ids_text(device: Device) -> str:
    """Spell out a device's ids, with the serial number first."""
    names = sorted(device["ids"], key=lambda name: name != "serial number")
    return ", ".join(f"{name} {device['ids'][name]}" for name in names)


def _off_the_bus(observed: Observation, silent: Sequence[Device]) -> list[Device]:
    """Return the recorded devices that have left the bus, or none if they cannot be told.

    The ids decide where they can, since a boot without one device may give the others new addresses.
    """
    recorded = observed["journal"].get("devices", [])
    on_the_bus = {each["pci_address"] for each in observed["accelerators"]}
    absent = [device for device in recorded if device["address"] not in on_the_bus]
    silent_and_absent = [device for device in absent if device in silent]
    for candidates in (silent, silent_and_absent, absent):
        if len(candidates) == len(recorded) - len(on_the_bus):
            return list(candidates)
    return []


def _lost(observed: Observation, silent: Sequence[Device], answering: set[str]) -> list[str]:
    """Describe each device that has left the bus."""
    journal = observed["journal"]
    if "devices" in journal:
        lost = _off_the_bus(observed, silent)
        return [f"{each['address']} with {_ids_text(each)}" if each["ids"] else each["address"] for each in lost]
    # Release 0.2.0 recorded the ids alone.
    gone = [serial for serial in journal["serials"] if serial not in answering]
    if len(gone) > journal["device_count"] - len(observed["accelerators"]):
        return []
    return [f"{serial}, whose PCI address is not on record" for serial in gone]


def _with_lost(fault: Fault, lost: Sequence[str]) -> Fault:
    """Name the lost devices in a fault's message, before the remedy with which that may end."""
    found, separator, remedy = fault.message.partition("; ")
    return replace(fault, message=f"{found} (lost: {' and '.join(lost)}){separator}{remedy}")


def named(observed: Observation, faults: Sequence[Fault]) -> list[Fault]:
    """Return the faults with the address and the ids of each device that they find missing or silent."""
    recorded = observed["journal"].get("devices", [])
    if not faults or not (recorded or observed["journal"]["serials"]):
        return list(faults)
    present = replacement.present(observed)
    answering = {each for ids in present for each in ids}
    silent = [device for device in recorded if answering.isdisjoint(device["ids"].values())]
    lost = _lost(observed, silent, answering)
    # After a device has been exchanged, the record no longer says what is at an address.
    known = {each for device in recorded for each in device["ids"].values()}
    is_current = not any(known.isdisjoint(ids) for ids in present)
    identities = {device["address"]: _ids_text(device) for device in silent if is_current}

    result = []
    for fault in faults:
        if fault.device:
            result.append(replace(fault, identity=identities.get(fault.device, "")))
        elif lost and fault.kind is FaultKind.COUNT and "adapter" not in fault.message:
            result.append(_with_lost(fault, lost))
        else:
            result.append(fault)
    return result
