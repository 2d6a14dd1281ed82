"""All that the node side knows of each vendor. Other code asks `registry`, and the controller judges what is read.

| File | Holds | Imported |
|---|---|---|
| `NAME_declaration.py` | The vendor's `Declaration` | On every node, so it is data and imports no reader |
| `NAME.py` | `observe(devices, **arguments)` and `support()` | Where its hardware is, and for a support archive |
| `NAME_sensors.py` | Its `Sensors`, if it makes accelerators | For burn-in |
| `NAME_settings.py` | `observe(devices)`, if its devices have settings to compare | For the audit |

The arguments of an adapter's `observe` include the node's `accelerators`.

A new vendor's declaration is listed in `registry`, and its other files in `payload`. Which model a PCI id is,
the controller's catalogue says. `shipped_models` is a generated copy, for the plugins that run without it.
"""
