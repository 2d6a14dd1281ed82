"""NVIDIA's GPU Operator with everything in containers, and the machines that it runs on.

Compared with NVIDIA/gpu-operator@a22dbf671f (controllers/statemanager.go, assets/) and
NVIDIA/k8s-driver-manager@bd62ca7d4a (cmd/driver-manager/main.go). Its own upgrades are off, which is when the driver's
pod lifts any cordon as it starts. Left out: the validator, MIG, and the toolkit's edits of containerd's files.
"""

from __future__ import annotations

from functools import partial

from .cluster.admission import create
from .cluster.pods import ready
from .cluster.store import key
from .node.operated import OperatedNvidia

NAMESPACE, DEPLOY = "gpu-operator", "nvidia.com/gpu.deploy."
IMAGES = {
    "driver": "nvcr.io/nvidia/driver:550.163.01",
    "container-toolkit": "nvcr.io/nvidia/k8s/container-toolkit:v1.20.0",
    "device-plugin": "nvcr.io/nvidia/k8s-device-plugin:v0.20.0",
    "dcgm-exporter": "nvcr.io/nvidia/k8s/dcgm-exporter:4.5.3",
}
HOLDING = ("device-plugin", "dcgm-exporter")  # they keep the GPUs open, and request none
DISCOVERY_SECONDS, MANAGER_SECONDS, BUILD_SECONDS = 5, 10, 150


def operand(pod: dict) -> str | None:
    return pod["metadata"]["labels"]["app"] if key(pod)[0] == NAMESPACE else None


def _starts(pod: dict | None) -> int:
    """Count how often a pod's container has started."""
    return pod["status"]["containerStatuses"][0]["restartCount"] + 1 if pod and ready(pod) else 0


class GpuOperator:
    def __init__(self, world) -> None:
        self.world, self.store = world, world.cluster.store
        self.machines = {
            name: machine for name, machine in world.machines.items() if isinstance(machine.devices, OperatedNvidia)
        }
        self.store.watch(self._node_changed, "nodes")
        self.store.watch(self._pod_changed, "pods")
        create(self.store, {"kind": "Namespace", "metadata": {"name": NAMESPACE}})
        create(self.store, {"kind": "RuntimeClass", "metadata": {"name": "nvidia"}, "handler": "nvidia"})
        create(self.store, {"kind": "ClusterPolicy", "metadata": {"name": "cluster-policy"}, "spec": {}})
        for name, image in IMAGES.items():
            pod = {
                "nodeSelector": {f"{DEPLOY}{name}": "true"},
                "tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}],
                "containers": [{"name": name, "image": image}],
            }
            spec = {"selector": {"matchLabels": {"app": name}}, "updateStrategy": {"type": "OnDelete"}}
            spec["template"] = {"metadata": {"labels": {"app": name}}, "spec": pod}
            create(self.store, {"kind": "DaemonSet", "metadata": {"name": name, "namespace": NAMESPACE}, "spec": spec})
        for name, machine in self.machines.items():
            machine.holders = partial(self._holders, name, machine.holders)
            self._label(name)

    def labels(self, name: str) -> dict[str, str]:
        """Return the labels by which its DaemonSets select a Node."""
        labels = self.world.cluster.node(name)["metadata"]["labels"]
        return {key: value for key, value in labels.items() if key.startswith(DEPLOY)}

    def running(self, name: str) -> list[str]:
        return sorted(operand(pod) for pod in self.store.pods_on(name) if operand(pod) and ready(pod))

    def _holders(self, name: str, of_workloads) -> list[dict]:
        pods = self.store.pods_on(name) if self.machines[name].devices.loaded else ()
        own = [pod for pod in pods if operand(pod) in HOLDING and ready(pod)]
        return [*of_workloads(), *({"name": operand(pod), "uid": pod["metadata"]["uid"]} for pod in own)]

    def _set(self, name: str, patch: dict) -> None:
        if node := self.world.cluster.node(name):
            self.store.patch(node, patch)

    def _label(self, name: str) -> None:
        if self.world.cluster.node(name):
            labels = {"nvidia.com/gpu.present": "true"} | {f"{DEPLOY}{each}": "true" for each in IMAGES}
            self._set(name, {"metadata": {"labels": labels | self.labels(name)}})

    def _node_changed(self, old: dict | None, new: dict | None) -> None:
        if not old and key(new)[1] in self.machines:
            self.store.timeline.after(DISCOVERY_SECONDS, partial(self._label, key(new)[1]))

    def _pod_changed(self, old: dict | None, new: dict | None) -> None:
        if operand(pod := new or old) != "driver" or not (machine := self.machines.get(pod["spec"].get("nodeName"))):
            return
        if not new:
            machine.devices.stop_container()
        elif machine.up and _starts(new) > _starts(old) and self.world.cluster.node(machine.name):
            machine.later(MANAGER_SECONDS, partial(self.manage, new, self.labels(machine.name)))

    def manage(self, pod: dict, found: dict[str, str]) -> None:
        """Do as the init container of the driver's pod. It writes the clients' labels back as it found them."""
        name = pod["spec"]["nodeName"]
        if not self.store.current(pod):
            return
        if self.machines[name].devices.host_driver_answers:
            self._set(name, {"metadata": {"labels": {f"{DEPLOY}driver": "pre-installed"}}})
            return
        clients = {key: value for key, value in found.items() if key != f"{DEPLOY}driver"}
        facts = self.world.oracle.nodes[name]
        facts.opened(self.store.timeline.now, by_hand=facts.opened_by_hand)
        if (node := self.world.cluster.node(name)) and node["spec"].get("unschedulable"):
            facts.opened_by_operator = True
        self._set(name, {"metadata": {"labels": clients}, "spec": {"unschedulable": None}})
        self.machines[name].later(BUILD_SECONDS, partial(self._load, pod))

    def _load(self, pod: dict) -> None:
        if self.store.current(pod):
            self.machines[pod["spec"]["nodeName"]].devices.start_container()
