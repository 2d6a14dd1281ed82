"""The lock's mark on a Node, by which runs in different namespaces see each other.

A run may have rights to the Leases of its own namespace only, but every run may read and patch Nodes. The mark is a
label, which finds it, and an annotation, which describes it. Both lie outside the prefix of a Node's own record.
"""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

from ...module_utils._state import shape
from .._core.holder import Holder
from .api import Api, Object

KEY = "lock.accel.nodes/holder"
NODES = "/api/v1/nodes"
DURATION = 300  # seconds for which the cluster's lock outlasts its last renewal


def annotation(item: Object, key: str) -> dict[str, Any]:
    """Return the JSON object in an annotation, or an empty one if there is anything else."""
    try:
        stored = json.loads((item["metadata"].get("annotations") or {}).get(key, ""))
    except ValueError:
        return {}
    return stored if isinstance(stored, dict) else {}


@dataclass(frozen=True)
class Mark:
    holder: Holder
    namespace: str  # of its Lease
    renewed: float  # by the API server's clock


def read(node: Object) -> Mark | None:
    """Return a Node's mark. One that cannot be read counts as long expired."""
    if KEY not in (node["metadata"].get("labels") or {}):
        return None
    stored = annotation(node, KEY)
    if shape.flaw(stored, {"id": str, "namespace": str, "renewed": int}):
        return Mark(Holder("", ""), "", 0)
    return Mark(Holder.of_record(stored["id"], stored), stored["namespace"], stored["renewed"])


def find(api: Api) -> list[tuple[Object, Mark]]:
    """List the Nodes that have a mark, each with it."""
    return [(node, mark) for node in api.items(NODES, label_selector=KEY) if (mark := read(node))]


def write(api: Api, node: Object, mark: Mark | None) -> None:
    """Set or remove the mark. The server answers 409 if the Node has changed since it was read."""
    record = mark.holder.record(namespace=mark.namespace, renewed=int(mark.renewed)) if mark else None
    metadata = {
        "resourceVersion": node["metadata"]["resourceVersion"],
        "labels": {KEY: "true" if mark else None},
        "annotations": {KEY: record},
    }
    api.patch(f"{NODES}/{node['metadata']['name']}", {"metadata": metadata})
