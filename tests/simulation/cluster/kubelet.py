"""The kubelet of one machine: its Node, its pods and the devices that they register and hold.

Compared with, in pkg/kubelet/:
- kubelet_node_status.go at 00b88c14b077: it registers once for each start, and then restores its own labels and zeroes
  the extended resources
- nodestatus/setters.go at 014ce1608d33: capacity and allocatable
- cm/devicemanager/manager.go at b94367cabf3e and types.go at f5997fe537bd: the devices of a stopped plugin
- lifecycle/predicate.go at 0080b7701e77: admission, which lets a pod pass that asks for a resource that the node lacks
- active_deadline.go at 04791b490660

After a boot each pod is admitted again before any device plugin is back, so those that hold devices fail. Upstream
fixes no such order. Unchecked: the states and exit codes of containers, volumes, and how a pod stops. Left out:
unhealthy devices of a running plugin, a time in which the kubelet runs but is not ready, and graceful node shutdown.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from datetime import datetime
from functools import partial

from tests.simulation.cluster.admission import create
from tests.simulation.cluster.lifecycle import SILENCE, Lifecycle
from tests.simulation.cluster.matching import suits, untolerated
from tests.simulation.cluster.pods import conditions, devices, ended, ready, stopping
from tests.simulation.cluster.server import VERSION
from tests.simulation.cluster.store import WORK, Loop, Store, key

STARTING, RUNNING, CRASHING, STOPPING = "starting", "running", "crashing", "stopping"
START_SECONDS, RUN_SECONDS, STOP_SECONDS = 1, 1, 3
PLUGIN_GRACE = 300  # seconds for which the devices of a stopped plugin still count as capacity
READY = {"reason": "KubeletReady", "message": "kubelet is posting ready status"}
ORDINARY = {"cpu": "128", "memory": "1056964608Ki", "pods": "110"}


class Kubelet(Loop):
    def __init__(self, store: Store, lifecycle: Lifecycle, machine, labels: dict[str, str]) -> None:
        super().__init__(store)
        self.lifecycle, self.machine, self.labels = lifecycle, machine, dict(labels)
        self._boot = None  # the boot in which it started; None while it does not run
        self._silence = None
        self._pods: dict[str, str] = {}  # the state of each admitted pod, by uid
        self._offered: dict[str, str] = {}  # the counts of the running plugins, by resource
        self._withdrawn: dict[str, tuple[str, float]] = {}  # those of the stopped ones, and when each is forgotten
        machine.on_change.append(self._machine_changed)
        machine.holders = self.holders
        self.sync()

    def holders(self) -> list[dict]:
        return [
            {"name": key(pod)[1], "uid": pod["metadata"]["uid"]}
            for pod in self.store.pods_on(self.machine.name)
            if self._state(pod) in (RUNNING, STOPPING) and pod["status"]["phase"] == "Running" and devices(pod)
        ]

    def _is_running(self) -> bool:
        return self.machine.up and not getattr(self.machine, "kubelet_is_stopped", False)

    def configz(self) -> tuple[int, bytes]:
        """Return the API server's answer to a request for the kubelet's configuration."""
        if not self._is_running():
            return 503, b"{}"
        return 200, json.dumps({"kubeletconfig": self.machine.systemd.kubelet.settings}).encode()

    def sync(self) -> None:
        if not self._is_running():
            return
        if self._boot != self.machine.boot_id:
            self._register()
        elif self._silence:
            self._resume()
        pods = self.store.pods_on(self.machine.name)
        self._pods = {pod["metadata"]["uid"]: state for pod in pods if (state := self._state(pod)) and not ended(pod)}
        self._report()
        for pod in pods:
            state = self._state(pod)
            if stopping(pod):
                if not state:
                    self.store.remove(pod)
                elif state != STOPPING:
                    self._pods[pod["metadata"]["uid"]] = STOPPING
                    self._later(STOP_SECONDS, self.store.remove, pod)
            elif not state and not ended(pod):
                self._admit(pod)

    def _state(self, pod: dict) -> str | None:
        return self._pods.get(pod["metadata"]["uid"])

    def _later(self, seconds: float, action: Callable, pod: dict, *arguments: object) -> None:
        """Act on a pod later, unless it has gone or the machine has been down by then."""
        self.store.timeline.after(seconds, partial(self._act, self._boot, action, pod, *arguments))

    def _act(self, boot: str, action: Callable, pod: dict, *arguments: object) -> None:
        if boot == self._boot and (pod := self.store.current(pod)):
            action(pod, *arguments)

    def _machine_changed(self) -> None:
        if self._is_running():
            self._pods = {uid: state for uid, state in self._pods.items() if state != CRASHING}
            self.wake()
        elif self._boot is not None and not self._silence:
            self._silence = self.store.timeline.after(SILENCE, partial(self.lifecycle.lost, self.machine.name))
        if not self.machine.up:
            self._boot, self._pods = None, {}

    def _resume(self) -> None:
        """Report again after a restart within one boot, through which the pods have kept running."""
        self._silence.cancel()
        self._silence = None
        if node := self.store.get("nodes", self.machine.name):
            self.store.patch(node, {"status": {"conditions": conditions(self.store, node, "Ready", "True", **READY)}})
        for pod in self.store.pods_on(self.machine.name):
            if self._state(pod) == RUNNING:
                self.store.patch(pod, {"status": {"conditions": conditions(self.store, pod, "Ready", "True")}})

    def _register(self) -> None:
        machine = self.machine
        self._boot, self._pods = machine.boot_id, {}
        if self._silence:
            self._silence.cancel()
            self._silence = None
        own = {"kubernetes.io/hostname": machine.hostname, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
        node = self.store.get("nodes", machine.name) or create(
            self.store, {"kind": "Node", "metadata": {"name": machine.name, "labels": {**own, **self.labels}}}
        )
        info = {"machineID": machine.machine_id, "bootID": machine.boot_id, "kubeletVersion": VERSION["gitVersion"]}
        if hasattr(machine, "stack"):
            info["kernelVersion"] = machine.stack()["kernel"]
        status = {
            "nodeInfo": {**info, "operatingSystem": "linux", "architecture": "amd64"},
            "addresses": [{"type": "Hostname", "address": machine.hostname}],
            "conditions": conditions(self.store, node, "Ready", "True", **READY),
        }
        zeroes = {name: "0" for name in node["status"].get("capacity", ()) if "/" in name}
        status.update(capacity=zeroes, allocatable=zeroes)
        self.store.patch(node, {"metadata": {"labels": own}, "status": status})
        self._offered, self._withdrawn = dict.fromkeys((*self._offered, *self._withdrawn), "0"), {}

    def _report(self) -> None:
        """Publish the devices. Those of a stopped plugin leave allocatable at once and capacity later: both show 0."""
        now, offered = self.store.timeline.now, {}
        for pod in self.store.pods_on(self.machine.name):
            if self._state(pod) == RUNNING and key(pod)[0] != WORK:
                offered.update({name: str(count) for name, count in self.machine.advertises(pod).items()})
        if stopped := {name: count for name, count in self._offered.items() if name not in offered}:
            self._withdrawn.update({name: (count, now + PLUGIN_GRACE) for name, count in stopped.items()})
            self.store.timeline.after(PLUGIN_GRACE, self.wake)
        lingering = {name: count if now < end else "0" for name, (count, end) in self._withdrawn.items()}
        self._withdrawn = {
            name: each for name, each in self._withdrawn.items() if name not in offered and now < each[1]
        }
        self._offered = offered
        if node := self.store.get("nodes", self.machine.name):
            status = node["status"]
            capacity = {**status.get("capacity", {}), **ORDINARY, **lingering, **offered}
            allocatable = {**capacity, **dict.fromkeys(self._withdrawn, "0")}
            if (capacity, allocatable) != (status.get("capacity"), status.get("allocatable")):
                self.store.put({**node, "status": {**status, "capacity": capacity, "allocatable": allocatable}})

    def _admit(self, pod: dict) -> None:
        if not (node := self.store.get("nodes", self.machine.name)):
            return
        if deadline := pod["spec"].get("activeDeadlineSeconds"):
            started = datetime.fromisoformat(pod["status"].get("startTime") or self.store.stamp()).timestamp()
            self._later(max(0, started + deadline - self.store.timeline.now), self._expire, pod)
        if rejection := self._rejection(pod, node):
            why = {"reason": rejection[0], "message": f"Pod was rejected: {rejection[1]}"}
            self.store.patch(pod, {"status": {"phase": "Failed", "conditions": None, "containerStatuses": None, **why}})
        elif pod["status"]["phase"] == "Running" and pod["spec"]["restartPolicy"] == "Never":
            self._end(pod, 255, "")
        elif self._lacks_volume(pod):
            self._show(pod, "Pending", {"waiting": {"reason": "ContainerCreating"}})
        elif key(pod)[0] != WORK and (images := getattr(self.machine, "images", None)) and images.lacks(pod):
            self._show(pod, "Pending", {"waiting": {"reason": "ImagePullBackOff"}})
        else:
            self._pods[pod["metadata"]["uid"]] = STARTING
            if ready(pod):
                self._show(pod, "Running", {"terminated": {"exitCode": 255, "reason": "Unknown"}})
            self._later(START_SECONDS, self._start, pod)

    def _rejection(self, pod: dict, node: dict) -> tuple[str, str] | None:
        offered = node["status"]["allocatable"]
        for name, count in devices(pod).items():
            if name not in offered:
                continue
            used = devices(*filter(self._state, self.store.pods_on(self.machine.name))).get(name, 0)
            if count <= (free := max(0, int(offered[name]) - used)):
                continue
            if name not in self._offered and name not in self._withdrawn:
                return f"OutOf{name}", f"Node didn't have enough resource: {name}"
            if offered[name] == "0":
                problem = f"no healthy devices present; cannot allocate unhealthy devices {name}"
            else:
                problem = f"requested number of devices unavailable for {name}. Requested: {count}, Available: {free}"
            return "UnexpectedAdmissionError", f"Allocate failed due to {problem}, which is unexpected"
        if not suits(pod["spec"], node):
            return "NodeAffinity", "Predicate NodeAffinity failed: node(s) didn't match Pod's node affinity/selector"
        if untolerated(pod["spec"], node, ("NoExecute",)):
            return "TaintToleration", "Predicate TaintToleration failed"
        return None

    def _lacks_volume(self, pod: dict) -> bool:
        return any(
            not source.get("optional") and not self.store.get(plural, source[field], key(pod)[0])
            for volume in pod["spec"].get("volumes", ())
            for kind, plural, field in (("configMap", "configmaps", "name"), ("secret", "secrets", "secretName"))
            if (source := volume.get(kind))
        )

    def _start(self, pod: dict) -> None:
        if stopping(pod) or ended(pod):
            return
        uid = pod["metadata"]["uid"]
        self._pods[uid] = RUNNING
        self.store.logs[uid] = ""
        self._show(pod, "Running", {"running": {"startedAt": self.store.stamp()}})
        if key(pod)[0] == WORK:
            if (seconds := pod["spec"]["containers"][0]["command"][-1]) != "infinity":
                self._later(float(seconds), self._end, pod, 0, "")
        elif outcome := self.machine.execute(pod):
            self._later(RUN_SECONDS, self._end, pod, *outcome)

    def _expire(self, pod: dict) -> None:
        """Fail a pod at its deadline, whatever its restart policy and even if it never ran."""
        if not ended(pod) and not stopping(pod):
            self._pods.pop(pod["metadata"]["uid"], None)
            killed = {"exitCode": 137, "reason": "Error", "finishedAt": self.store.stamp()}
            self._show(pod, "Failed", {"terminated": killed})
            self.store.patch(pod, {"status": {"reason": "DeadlineExceeded"}})

    def _end(self, pod: dict, code: int, log: str) -> None:
        """Let a pod's container exit. One that is restarted keeps crashing until the machine changes."""
        if stopping(pod) or ended(pod):
            return
        uid, policy = pod["metadata"]["uid"], pod["spec"]["restartPolicy"]
        self.store.logs[uid] = log
        if policy == "Always" or (policy == "OnFailure" and code):
            self._pods[uid] = CRASHING
            self._show(pod, "Running", {"waiting": {"reason": "CrashLoopBackOff"}})
        else:
            self._pods.pop(uid, None)
            state = {"exitCode": code, "reason": "Error" if code else "Completed", "finishedAt": self.store.stamp()}
            if code and log and pod["spec"]["containers"][0].get("terminationMessagePolicy") == "FallbackToLogsOnError":
                state["message"] = log[-2048:]
            self._show(pod, "Failed" if code else "Succeeded", {"terminated": state})

    def _show(self, pod: dict, phase: str, state: dict) -> None:
        running = "running" in state
        earlier = pod["status"].get("containerStatuses", [{}])[0].get("restartCount", 0)
        restarts = earlier + (running and pod["status"]["phase"] == "Running")
        status = {
            "phase": phase,
            "startTime": pod["status"].get("startTime") or self.store.stamp(),
            "conditions": conditions(self.store, pod, "Ready", str(running)),
            "containerStatuses": [
                {
                    "name": each["name"],
                    "image": each["image"],
                    "ready": running,
                    "restartCount": restarts,
                    "state": state,
                }
                for each in pod["spec"]["containers"]
            ],
        }
        self.store.patch(pod, {"status": status})
