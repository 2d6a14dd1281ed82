# Former names, until their callers have moved.
from .state import Port, all_ports, candidates, fabric_ports, host, members, named

__all__ = ["Port", "all_ports", "candidates", "fabric_ports", "host", "members", "named"]
