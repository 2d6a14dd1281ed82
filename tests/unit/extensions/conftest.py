"""Registers Acme. Each patch stands for a line that a real vendor adds to the product."""

import importlib
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._vendors import registry as node_registry
from ansible_collections.accel.nodes.plugins.plugin_utils._components import registry
from ansible_collections.accel.nodes.plugins.plugin_utils._core import settings
from ansible_collections.accel.nodes.plugins.plugin_utils._flow import observe
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.audit import case

from tests.simulation.node import sandbox
from tests.unit.extensions import acme_site, acme_vendor


@dataclass(frozen=True, kw_only=True)
class SettingsWithAcme(settings.Settings):
    acme_version: str | None


def _register_on_the_node(patch, vendors) -> None:
    """Stand for the two files in module_utils/_vendors, and the entry in its registry.py."""
    package = sys.modules[vendors.__package__]
    patch.setattr(package, "__path__", [*package.__path__, str(Path(__file__).with_name("acme_node"))])
    declaration = importlib.import_module(f"{package.__name__}.acme_declaration").VENDOR
    patch.setattr(vendors, "VENDORS", (*vendors.VENDORS, declaration))
    patch.setitem(vendors.BY_PCI_ID, declaration.pci_id, declaration)


def _register_the_role(patch) -> None:
    """Stand for the role's argument_specs.yml, and its entries in _core/settings.py: in `Settings` and in `ROLES`."""
    patch.setitem(settings.defaults(), "acme_version", None)
    patch.setitem(settings.options(), "acme_version", {"type": "str"})
    patch.setattr(settings, "Settings", SettingsWithAcme)
    patch.setattr(observe, "ROLES", (*settings.ROLES, "acme"))  # these two have their own copy of it
    patch.setattr(case, "SCOPE", frozenset(observe.ROLES))


@pytest.fixture(scope="module")
def acme():
    """Add Acme to the product and to the simulation."""
    sandbox.load("_observation")  # the tables that it builds on import would keep Acme for later tests
    with pytest.MonkeyPatch.context() as patch, acme_site.simulated():
        _register_on_the_node(patch, node_registry)
        _register_on_the_node(patch, sandbox.load("_vendors.registry"))  # the simulated nodes' copy
        _register_the_role(patch)
        patch.setattr(registry, "VENDORS", (*registry.VENDORS, acme_vendor.Acme()))
        yield
