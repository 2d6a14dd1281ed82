"""Causes that lie in a pod's own specification."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence

from ....module_utils._observation import Observation
from ..._components import registry
from ..._components.audit_support import Cause
from ..._core.settings import Settings
from ..._kube.api import Object, quantity
from ..._kube.node import GATE_TAINT, Node
from ..._kube.pods import Pod
from ..._schedulers.kubernetes.hami import add_on
from . import host

# The scheduler gives a reason for each group of nodes that it rejects.
_GATE = re.escape(GATE_TAINT["key"])
_SCHEDULER_FIXES = {
    r"Insufficient \S+/": "Free a device, or ask for fewer",
    r"Insufficient (?:cpu|memory)": "Ask for less CPU or memory, or free some",
    _GATE: "Run diagnose.yml on the nodes that are gated",
    rf"taint(?!\S* \{{(?:{_GATE}|node\.kubernetes\.io/))": "Give the pod a toleration for the nodes' taint",
    r"affinity|selector": "Match the pod's selector and affinity to the nodes' labels",
    r"were unschedulable": "Find out why the nodes are cordoned",
}


def advertised(nodes: Sequence[Node]) -> dict[str, int]:
    """Return the most of each extended resource on any one Node."""
    most: dict[str, int] = {}
    for node in nodes:
        for name, amount in node.allocatable.items():
            if "/" in name:
                most[name] = max(most.get(name, 0), quantity(amount))
    return most


def _nearest(name: str, offered: Mapping[str, int]) -> str | None:
    """Return the name on offer that is most like one of which no Node has any.

    The kubelet keeps a name that a plugin has given up, with the amount 0. Only the same vendor's can have replaced it.
    """
    others = [each for each, most in offered.items() if most]
    if name in offered:
        others = [each for each in others if each.partition("/")[0] == name.partition("/")[0]]
    return next(iter(difflib.get_close_matches(name, others, n=1, cutoff=0.4)), None)


def unschedulable(raw: Object, offered: Mapping[str, int]) -> Iterator[Cause]:
    """Yield a cause for each request of a Pending pod that no Node could meet."""
    pod = Pod.parse(raw)
    if pod.node:
        return
    for name, amount in pod.claims.items():
        if amount <= offered.get(name, 0) or add_on.accounts_for(raw["spec"].get("schedulerName", ""), name):
            continue
        nearest = None if offered.get(name) else _nearest(name, offered)
        if nearest or name not in offered:
            fix = f"Ask for {nearest} instead" if nearest else "No Node advertises anything like it; run node_setup.yml"
            yield Cause("wrong resource name", f"{pod} is Pending because no Node has the resource {name}", fix)
        else:
            found = f"{pod} asks for {amount} of {name}, and no Node has more than {offered[name]}"
            yield Cause("too many devices", found, "Ask for fewer, or repair the nodes that have lost theirs")


def scheduler_says(raw: Object) -> Iterator[Cause]:
    """Yield the scheduler's own reason for leaving a pod Pending, with a fix for each of its parts."""
    for condition in raw.get("status", {}).get("conditions", []):
        if (condition["type"], condition["status"]) == ("PodScheduled", "False"):
            said = condition.get("message", condition.get("reason", ""))
            fix = ". ".join(fix for reason, fix in _SCHEDULER_FIXES.items() if re.search(reason, said))
            yield Cause("not scheduled", f"The scheduler says: {said}", fix or "See `kubectl describe pod`")


def _outside_group(pod: Pod, spec: Object, gids: Sequence[int]) -> Cause | None:
    """Return the cause for a container that has neither root nor the last of `gids`, which owns the devices."""
    for container in spec["containers"]:
        context = spec.get("securityContext", {}) | container.get("securityContext", {})
        groups = {*context.get("supplementalGroups", []), context.get("runAsGroup"), context.get("fsGroup")}
        if gids and gids[-1] not in groups and (context.get("runAsUser") or context.get("runAsNonRoot")):
            found = f"{pod} runs without root and outside gid {gids[-1]}, which owns the devices on its node"
            return Cause("wrong gid", found, f"Set securityContext.supplementalGroups: {gids}")
    return None


def on_its_node(raw: Object, settings: Settings, observed: Observation, handlers: Mapping[str, str]) -> Iterator[Cause]:
    """Yield the causes of a pod that has been scheduled to this host. `handlers` are by RuntimeClass."""
    pod = Pod.parse(raw)
    holds_device = pod.holds_device(registry.accelerators())
    if not holds_device:
        yield Cause("no request", f"{pod} asks for no accelerator", "Add the resource to its container's limits")
    if (handler := handlers.get(raw["spec"].get("runtimeClassName", ""))) and not host.has_handler(observed, handler):
        yield host.missing_handler(observed, handler)
    vendor = host.accelerators_vendor(observed)
    needed = vendor.audit.pod_handler if vendor else ""
    if needed and holds_device and not pod.device_claims and needed not in (handler, host.default_handler(observed)):
        found = f"{pod} does not use the runtime {needed}, which puts the driver's libraries into a container"
        yield Cause("no RuntimeClass", found, f"Set runtimeClassName: {needed}")
    gids = [gid for each in registry.vendors_of(observed) for gid in each.gids(settings, observed)]
    if cause := _outside_group(pod, raw["spec"], gids):
        yield cause
