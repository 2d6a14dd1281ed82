# Former names, until their callers have moved.
from .state import Chip, chips, family, on_the_bus, shared_nodes

__all__ = ["Chip", "chips", "family", "on_the_bus", "shared_nodes"]
