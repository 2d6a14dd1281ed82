# Former names, until their callers have moved.
from .catalogue import driver_doubts, system_doubts, toolkit_doubts

__all__ = ["driver_doubts", "system_doubts", "toolkit_doubts"]
