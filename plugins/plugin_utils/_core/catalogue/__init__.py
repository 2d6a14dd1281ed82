"""Knowledge as data: YAML files beside the code that uses them, extended by the inventory's `accel_catalogue`."""

from .loader import Schema, amended, tables
from .rows import Tables

__all__ = ["Schema", "Tables", "amended", "tables"]


# Former names, until their callers have moved.
import importlib  # isort: skip
from types import SimpleNamespace  # isort: skip
from typing import Any  # isort: skip


def __getattr__(name: str) -> Any:
    if name not in ("matrix", "newer"):
        raise AttributeError(name)
    return importlib.import_module(f"..._components.amd.{name.replace('newer', 'catalogue')}", __package__)


def load(extra_rows: Any = None) -> Any:
    found = __getattr__("newer").load(SimpleNamespace(accel_catalogue=extra_rows or {}))
    former = type("Former", (type(found),), {"vendors": {"amd": found}})
    return former(**vars(found) | {"images": {row.name: row.reference for row in found.images}})
