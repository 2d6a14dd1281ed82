"""The modules that `registry.load` finds by name. Ansible sends a node only those that it sees imported.

Nothing imports this at run time. Each module of the collection that needs them names it in a function that is never
called.
"""

from . import amd, amd_sensors, ascend, ascend_sensors, mellanox, mellanox_settings, nvidia, nvidia_sensors  # noqa: F401
