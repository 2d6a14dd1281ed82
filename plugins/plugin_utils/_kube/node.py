"""A Kubernetes Node, and the record that the collection keeps on it."""

from __future__ import annotations

import copy
import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field

from ...module_utils._errors import Refusal
from ...module_utils._observation import Observation
from ...module_utils._state import shape
from .._core.clock import parse_timestamp
from .api import Api, Object, despite_conflicts

PREFIX = "accel.nodes/"
STATE = f"{PREFIX}state"
REASON = f"{PREFIX}reason"
MAINTENANCE = f"{PREFIX}maintenance"
AWAITED_BOOT = f"{PREFIX}awaited-boot"
VERIFIED = f"{PREFIX}verified"
POOL = f"{PREFIX}pool"
GATE_TAINT = {"key": f"{PREFIX}unverified", "effect": "NoSchedule"}
FORMAT = 1


@dataclass
class State:
    """The annotation accel.nodes/state."""

    gated: bool = False
    cordoned: bool = False  # by us
    failed: bool = False  # only a full verification lifts this gate
    paused: dict[str, str] = field(default_factory=dict)  # labels, with the values to restore
    labels: list[str] = field(default_factory=list)  # the user's, which we own
    taints: list[str] = field(default_factory=list)  # likewise, as key:Effect
    stack: dict[str, str] = field(default_factory=dict)
    evidence: str | None = None


_SHAPE = {
    **dict.fromkeys(("gated?", "cordoned?", "failed?"), bool),
    "paused?": {"*": str},
    "labels?": [str],
    "taints?": [str],
    "stack?": {"*": str},
    "evidence?": (str, None),
}


@dataclass
class Node:
    name: str
    uid: str = ""
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    taints: list[dict[str, str]] = field(default_factory=list)
    unschedulable: bool = False
    ready: bool = True
    machine_id: str = ""
    boot_id: str = ""
    allocatable: dict[str, str] = field(default_factory=dict)
    resource_version: str = ""
    ready_since: float = 0  # when it last became ready, or ceased to be, in seconds since the epoch

    @classmethod
    def parse(cls, raw: Object) -> Node:
        metadata, spec, status = raw["metadata"], raw.get("spec", {}), raw.get("status", {})
        ready: Object = next((each for each in status.get("conditions", []) if each["type"] == "Ready"), {})
        return cls(
            name=metadata["name"],
            uid=metadata["uid"],
            labels=metadata.get("labels", {}),
            annotations={key: text for key, text in metadata.get("annotations", {}).items() if key.startswith(PREFIX)},
            taints=spec.get("taints", []),
            unschedulable=spec.get("unschedulable", False),
            ready=ready.get("status") == "True",
            machine_id=status.get("nodeInfo", {}).get("machineID", ""),
            boot_id=status.get("nodeInfo", {}).get("bootID", ""),
            allocatable=status.get("allocatable", {}),
            resource_version=metadata["resourceVersion"],
            ready_since=parse_timestamp(since) if (since := ready.get("lastTransitionTime")) else 0,
        )

    @property
    def state(self) -> State:
        flaw = None
        try:
            stored = json.loads(self.annotations.get(STATE) or f'{{"format": {FORMAT}}}')
            if stored.pop("format") == FORMAT and not (flaw := shape.flaw(stored, _SHAPE)):
                return State(**stored)
        except (ValueError, KeyError, TypeError, AttributeError):
            pass
        raise Refusal(
            f"The annotation {STATE} of Node {self.name} cannot be read" + (f": {flaw}" if flaw else ""),
            f"JSON of format {FORMAT}",
            "Use the release that wrote it, or remove the annotation if it was edited by hand",
        )

    @state.setter
    def state(self, state: State) -> None:
        self.annotations[STATE] = json.dumps({"format": FORMAT, **asdict(state)}, sort_keys=True)

    @property
    def tainted(self) -> bool:
        return any(taint["key"] == GATE_TAINT["key"] for taint in self.taints)

    @property
    def gated(self) -> bool:
        """Whether it is gated, by a run or because it registered with the taint."""
        return self.state.gated or self.tainted

    @property
    def available(self) -> bool:
        return self.ready and not self.unschedulable and not self.tainted

    @property
    def advertised(self) -> set[str]:
        """The names of the resources that it has any of."""
        return {name for name, amount in self.allocatable.items() if amount != "0"}

    def advertises(self, prefixes: tuple[str, ...]) -> bool:
        """Tell whether it has any of a resource whose name starts so."""
        return any(name.startswith(prefixes) for name in self.advertised)

    @property
    def control_plane(self) -> bool:
        return any(f"node-role.kubernetes.io/{role}" in self.labels for role in ("control-plane", "master", "etcd"))


class Index:
    """Finds Nodes by identity, since inventory name, host name and Node name need not agree.

    Clones share a machine id.
    """

    def __init__(self, nodes: Sequence[Node]) -> None:
        self._by_boot: dict[str, list[Node]] = defaultdict(list)
        self._by_machine: dict[str, list[Node]] = defaultdict(list)
        for node in nodes:
            self._by_boot[node.boot_id].append(node)
            self._by_machine[node.machine_id].append(node)

    def find(self, observed: Observation, declared: str | None) -> Node:
        """Return a host's Node, or refuse. `declared` is the name that the inventory gives it, if any."""
        machine_id, boot_id, hostname = observed["machine_id"], observed["boot_id"], observed["hostname"].lower()
        names = (declared,) if declared else (hostname, hostname.split(".")[0])
        same_boot = self._by_boot[boot_id]
        same_machine = self._by_machine[machine_id] if machine_id else []
        found = same_boot or same_machine
        if declared or len(found) > 1 or (found and not same_boot and found[0].ready):
            # A Ready Node with another boot id is this host just after a reboot, or a clone of it.
            found = [node for node in found if node.name in names or node.name.split(".")[0] in names]
        if len(found) != 1:
            raise Refusal(
                f"This host has joined a cluster, but {len(found)} Nodes match its machine id {machine_id} and boot id"
                + (f" and the name {declared}" if declared else "")
                + "".join(f", {node.name}" for node in found),
                "exactly one",
                "Check that accel_kubeconfig names this host's cluster, or set accel_node_name",
            )
        return found[0]


def read(api: Api, name: str) -> Node:
    return Node.parse(api.request("GET", f"/api/v1/nodes/{name}"))


def read_all(api: Api) -> list[Node]:
    return [Node.parse(raw) for raw in api.items("/api/v1/nodes")]


def edited(node: Node, *edits: Callable[[Node], None]) -> Node:
    """Return a copy of the Node with these edits."""
    after = copy.deepcopy(node)
    for edit in edits:
        edit(after)
    return after


def _changes(before: dict[str, str], after: dict[str, str]) -> dict[str, str | None]:
    return {key: after.get(key) for key in {*before, *after} if before.get(key) != after.get(key)}


def update(api: Api, name: str, *edits: Callable[[Node], None]) -> Node:
    """Make these edits in one patch, and return the Node. Taints are one list, so it is a compare-and-swap."""

    def attempt() -> Node:
        before = read(api, name)
        after = edited(before, *edits)
        if after == before:
            return before
        metadata = {
            "resourceVersion": before.resource_version,
            "labels": _changes(before.labels, after.labels),
            "annotations": _changes(before.annotations, after.annotations),
        }
        spec = {"taints": after.taints or None, "unschedulable": after.unschedulable or None}
        return Node.parse(api.patch(f"/api/v1/nodes/{name}", {"metadata": metadata, "spec": spec}))

    return despite_conflicts(attempt)
