"""The controller's view of the vendors' PCI ids. A new model is one more row in its vendor's declaration."""

from .._vendors.declaration import UNKNOWN
from .._vendors.nvidia_declaration import VENDOR as NVIDIA
from .._vendors.registry import BY_PCI_ID as VENDORS

__all__ = ["NVIDIA", "UNKNOWN", "VENDORS"]
