"""All that the node side knows of each vendor. Other code asks `registry`, and the controller judges what is read.

| File | Holds | Imported |
|---|---|---|
| `NAME_declaration.py` | The vendor's `Declaration` | On every node, so it is data and imports no reader |
| `NAME.py` | `observe(devices, **arguments)` and `support()` | Where its hardware is, and for a support archive |
| `NAME_sensors.py` | Its `Sensors`, if it makes accelerators | For burn-in |

A new vendor's declaration is listed in `registry`, and its other two files in `payload`.
"""
