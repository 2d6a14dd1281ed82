"""A stand-in for a server's BMC: a Redfish service in six vendors' shapes. See docs/lab.md.

The docstrings name their sources by these words, and say "assumed" where no source settles a behaviour. None of it
has been compared with a running BMC.

    libredfish  NVIDIA/libredfish@c094c9e683. A "recorded" tree is one of its tests/mockups
    bmcweb      openbmc/bmcweb@7debb8928f, from which the GB200's service derives
    bmclib      bmc-toolbox/bmclib@89df130f5d
    iDRAC       dell/iDRAC-Redfish-Scripting@e7ba763466, under "Redfish Python"
    iLOrest     HewlettPackard/python-redfish-utility@71e7eb1ce6, under ilorest/extensions
    Tacklebox   DMTF/Redfish-Tacklebox@5c6db12915
"""

from .https import Endpoint, serve
from .power import Server, Switch
from .service import Service
from .shapes import SHAPES
from .wire import Dropped, Response, Unreachable

__all__ = ["SHAPES", "Dropped", "Endpoint", "Response", "Server", "Service", "Switch", "Unreachable", "serve"]
