# Former names, until their callers have moved.
from .losses import shortages

__all__ = ["shortages"]
