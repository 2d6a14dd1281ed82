"""Events on a Node, which `kubectl describe node` and `kubectl get events` show."""

from __future__ import annotations

from ...module_utils._system.secrets import scrub
from .._core.clock import timestamp
from .api import Api
from .node import Node

SOURCE = "accel-nodes"
_COLLECTION = "/api/v1/namespaces/default/events"  # where the kubelet posts a Node's Events too
_LONGEST = 1024  # characters of a message


def post(api: Api, node: Node, reason: str, message: str, *, is_warning: bool = False) -> None:
    """Post one Event. `reason` is its name, in CamelCase."""
    now = timestamp(api.server_time())
    event = {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"generateName": f"{SOURCE}-"},
        "involvedObject": {"apiVersion": "v1", "kind": "Node", "name": node.name, "uid": node.uid},
        "type": "Warning" if is_warning else "Normal",
        "reason": reason,
        "message": " ".join(scrub(message).split())[:_LONGEST],
        "source": {"component": SOURCE},
        "reportingComponent": SOURCE,
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
    api.request("POST", _COLLECTION, event)
