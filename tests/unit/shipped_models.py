"""Writes the copy of the catalogue's PCI ids that accelerator_facts and tool_result read."""

from __future__ import annotations

import json
from pathlib import Path

from ansible_collections.accel.nodes.plugins.plugin_utils._components import registry

from tests.unit.observations import settings

FILE = Path(__file__).parents[2] / "plugins/module_utils/_vendors/shipped_models.py"
_HEAD = '''"""The PCI ids of the shipped catalogues. Generated: docs/compatibility.md has the command.

Only accelerator_facts and tool_result read it, since gathering facts runs a module with no code on the controller.
The playbooks send a node the catalogue's own ids.
"""

from __future__ import annotations

from .declaration import Models

MODELS: dict[str, Models] = '''


def text() -> str:
    """Return the file as the catalogues have it, in the layout of `ruff format`."""
    models = {vendor.name: vendor.reader_arguments(settings())["models"] for vendor in registry.VENDORS}
    lines = json.dumps(models, indent=4, sort_keys=True).splitlines()
    body = (line if line.endswith(("{", "[", ",")) else f"{line}," for line in lines[:-1])
    return _HEAD + "\n".join(body) + "\n}\n"
