"""Reads Acme's cards on the node. The controller judges what is read."""

from .._hardware import pci
from .._system.commands import read_value
from .declaration import Support


def observe(devices):
    """Return what the driver shows of each card, by PCI address. Without a driver the values are empty."""
    return {device["pci_address"]: _card(pci.function_at(device["pci_address"])) for device in devices}


def _card(directory):
    return {"serial": read_value(directory / "serial"), "self_test": read_value(directory / "self_test")}


def support():
    return Support(commands={}, devices=("/dev/acme*",))
