"""A kit is what the lab stands in for from one vendor or tool. Each module here may define:

PROFILES            kinds of node, by name
publish(www)        fill the package server
PUBLISH_WITH        more functions like that, each by the name of another kit that the lab must have too
images()            container images, by name
variables()         what the inventory needs in order to use them

A lab gets a kit when a node's profile names it, or from `Lab.use`. The node's side of a kit is `guest/kit_NAME.py`.
"""

from __future__ import annotations

import importlib
import pkgutil
from types import ModuleType


def load(name: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{name}")


def every() -> list[ModuleType]:
    return [load(module.name) for module in pkgutil.iter_modules(__path__)]
