"""The operator's process: `python -m tests.lab.gpu_operator.controller LAB`, in the lab's namespace.

After NVIDIA/gpu-operator@a22dbf671f: controllers/{clusterpolicy_controller,nodelabeling_controller,active_config}.go.
"""

from __future__ import annotations

import sys

from ..lab import Lab
from . import labels, operands, policy, process
from .nfd import FeatureDiscovery
from .upgrades import Upgrades

POLICIES = "/apis/nvidia.com/v1/clusterpolicies"
DAEMON_SETS = f"/apis/apps/v1/namespaces/{policy.NAMESPACE}/daemonsets"
PODS = f"/api/v1/namespaces/{policy.NAMESPACE}/pods"
DIRECTORY = "gpu-operator"  # in the lab's state
_RUNTIME_CLASSES = "/apis/node.k8s.io/v1/runtimeclasses"
_AUTO_UPGRADE = "nvidia.com/gpu-driver-upgrade-enabled"


def _current_run(pod: dict) -> tuple[str, ...] | None:
    """Return the IDs of a running pod's init containers, or None if it is not running.

    Upstream sees each step from Pending to Running. After a reboot the pod is Pending for a second, which a
    reconciliation can miss, but its init containers have run anew.
    """
    if pod["status"]["phase"] != "Running":
        return None
    return tuple(each.get("containerID", "") for each in pod["status"].get("initContainerStatuses", ()))


class Controller:
    def __init__(self, lab: Lab) -> None:
        self.api = process.connect(lab)
        self._discovery = FeatureDiscovery(lab, self.api)
        self._directory = lab.state / DIRECTORY
        self._upgrades = Upgrades(self.api, self._directory)
        self._labelled_for: object = None
        self._seen_drivers: set[tuple[str, tuple[str, ...] | None]] = set()

    def reconcile(self) -> None:
        nodes = self._discovery.labelled_nodes()
        policies = self.api.items(POLICIES)
        if not policies:
            self._upgrades.reconcile({}, nodes, [], [])
            return
        active = min(policies, key=lambda each: (each["metadata"]["creationTimestamp"], each["metadata"]["name"]))
        spec = active["spec"]
        pods = self.api.items(PODS)
        self._label(active, nodes, pods)
        in_place = process.keep(self.api, _RUNTIME_CLASSES, active, operands.runtime_classes(spec))
        if any(labels.has_gpus(node["metadata"]["labels"]) for node in nodes):
            in_place &= process.keep(self.api, DAEMON_SETS, active, operands.daemon_sets(spec))
        daemon_sets = self.api.items(DAEMON_SETS)
        self._upgrades.reconcile(policy.upgrade_policy(spec), nodes, daemon_sets, pods)
        state = "ready" if in_place and all(map(process.is_rolled_out, daemon_sets)) else "notReady"
        for each in policies:
            status = {"state": state if each is active else "ignored", "namespace": policy.NAMESPACE}
            process.report(self.api, POLICIES, each, status)

    def _label(self, active: dict, nodes: list[dict], pods: list[dict]) -> None:
        """Label the nodes, but only after one of the events that upstream watches for."""
        drivers = {
            (pod["metadata"]["uid"], _current_run(pod))
            for pod in pods
            if pod["metadata"]["labels"].get("app") == operands.DRIVER
        }
        watched = [labels.watched(node["metadata"]["labels"]) for node in nodes]
        occasion = (active["metadata"]["uid"], active["metadata"]["generation"], watched)
        if occasion == self._labelled_for and drivers <= self._seen_drivers:
            return
        spec = active["spec"]
        is_automatic = policy.is_enabled(spec, "driver") and policy.upgrade_policy(spec).get("autoUpgrade")
        mark = "true" if is_automatic else None
        for node in nodes:
            process.relabel(self.api, node, labels.wanted(node["metadata"]["labels"], spec))
            is_marked = node["metadata"].get("annotations", {}).get(_AUTO_UPGRADE) == mark
            if labels.has_gpus(node["metadata"]["labels"]) and not is_marked:
                self.api.annotate(node["metadata"]["name"], _AUTO_UPGRADE, mark)
        self._labelled_for, self._seen_drivers = occasion, drivers


if __name__ == "__main__":
    controller = Controller(Lab(sys.argv[1]))
    process.run(controller.api, (POLICIES, "/api/v1/nodes", DAEMON_SETS, PODS), controller.reconcile)
