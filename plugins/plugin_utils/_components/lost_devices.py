"""Naming the accelerators that no longer answer, from the addresses and ids that the last pass recorded."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ...module_utils._observation import Observation
from ...module_utils._state.journal import Device
from .._core.model import Fault, FaultKind
from . import parts, replacement


def remembered(observed: Observation) -> dict[str, object]:
    """Return the journal's key that records the devices of a node that passes, unless it has them."""
    devices = parts.on_the_bus(observed)
    return {} if not devices or devices == observed["journal"].get("devices") else {"devices": devices}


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


def _lost(observed: Observation, silent: Sequence[Device], answering: set[str]) -> list[Device]:
    """Return each device that has left the bus. Release 0.2.0 recorded the ids alone, without an address."""
    journal = observed["journal"]
    if "devices" in journal:
        return _off_the_bus(observed, silent)
    gone = [serial for serial in journal["serials"] if serial not in answering]
    if len(gone) > journal["device_count"] - len(observed["accelerators"]):
        return []
    return [Device(address="", ids={"id": serial}) for serial in gone]


def _described(lost: Device) -> str:
    if not lost["address"]:
        return f"{lost['ids']['id']}, whose PCI address is not on record"
    return f"{lost['address']} with {_ids_text(lost)}" if lost["ids"] else lost["address"]


def _silent_and_lost(observed: Observation) -> tuple[dict[str, Device], list[Device]]:
    """Return by address the recorded devices that no longer answer, and those that have left the bus."""
    recorded = observed["journal"].get("devices", [])
    present = replacement.present(observed)
    answering = {each for ids in present for each in ids}
    silent = [device for device in recorded if answering.isdisjoint(device["ids"].values())]
    # After a device has been exchanged, the record no longer says what is at an address.
    known = {each for device in recorded for each in device["ids"].values()}
    is_current = not any(known.isdisjoint(ids) for ids in present)
    return {device["address"]: device for device in silent if is_current}, _lost(observed, silent, answering)


def present_and_lost(observed: Observation) -> tuple[list[Device], list[Device]]:
    """Describe the devices on the bus, from the journal where one does not answer, and those that have left it."""
    silent, lost = _silent_and_lost(observed)
    there = {address: device for address, device in silent.items() if device not in lost}
    return [each if each["ids"] else there.get(each["address"], each) for each in parts.on_the_bus(observed)], lost


def _with_lost(fault: Fault, lost: Sequence[str]) -> Fault:
    """Name the lost devices in a fault's message, before the remedy with which that may end."""
    found, separator, remedy = fault.message.partition("; ")
    return replace(fault, message=f"{found} (lost: {' and '.join(lost)}){separator}{remedy}")


def named(observed: Observation, faults: Sequence[Fault]) -> list[Fault]:
    """Return the faults with the address and the ids of each device that they find missing or silent."""
    if not faults or not (observed["journal"].get("devices") or observed["journal"]["serials"]):
        return list(faults)
    silent, gone = _silent_and_lost(observed)
    identities = {address: _ids_text(device) for address, device in silent.items()}
    lost = list(map(_described, gone))

    result = []
    for fault in faults:
        if fault.device:
            result.append(replace(fault, identity=identities.get(fault.device, "")))
        elif lost and fault.kind is FaultKind.COUNT and "adapter" not in fault.message:
            result.append(_with_lost(fault, lost))
        else:
            result.append(fault)
    return result
