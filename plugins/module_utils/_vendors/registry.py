"""The vendors that a node knows."""

from __future__ import annotations

import importlib
from types import ModuleType

from . import amd_declaration, ascend_declaration, mellanox_declaration, nvidia_declaration

# A kernel message that is of two vendors gets its meaning from the first.
VENDORS = (amd_declaration.VENDOR, nvidia_declaration.VENDOR, mellanox_declaration.VENDOR, ascend_declaration.VENDOR)
BY_PCI_ID = {vendor.pci_id: vendor for vendor in VENDORS}


def load(name: str) -> ModuleType:
    """Import a vendor's module, such as its reader. A node compiles what it imports, so only those in use are."""
    return importlib.import_module(f"{__package__}.{name}")
