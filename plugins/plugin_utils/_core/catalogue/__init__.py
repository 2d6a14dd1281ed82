"""Knowledge as data: YAML files beside the code that uses them, extended by the inventory's `accel_catalogue`."""

from .loader import Schema, amended, tables
from .rows import Tables

__all__ = ["Schema", "Tables", "amended", "tables"]
