"""Where a script runs: in a unit on the host, or in a pod that requests the RDMA resource. Both end by themselves."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from .....module_utils._burn_in.fabric import Inspection, Progress
from .....module_utils._errors import Refusal
from .....module_utils._hardware.rdma_ports import ETHERNET
from ...._core.clock import wait_until
from ...._core.operations import Answer, Query
from ...._core.variables.burn_in_fabric import TOOL
from ...._flow import calls, store
from ...._flow.calls import Ansible
from ...._flow.runner import OUTAGE_TIMEOUT
from ...._kube import manifests, pods, probe
from ...._kube.api import Api, Object
from ...._schedulers.base import Placement
from ...._schedulers.kubernetes.placement import node_of
from ...._schedulers.kubernetes.scheduler import Kubernetes
from .fabric_nodes import FabricNode

NEVER = "(?!)"


class _FabricQuery(Query[Answer]):
    module = "accel.nodes._fabric_node"


class ListAddresses(_FabricQuery[dict[str, str]]):
    name = "addresses"


@dataclass(frozen=True)
class InspectFabric(_FabricQuery[Inspection]):
    """End what an earlier test has left, and describe the node's ports, counters and addresses."""

    name = "inspect"
    programs: Sequence[str] = ()
    paths: Sequence[str] = ()


@dataclass(frozen=True)
class _StartScript(_FabricQuery[Progress]):
    name = "start"
    side: str
    script: str
    seconds: int
    until: str


@dataclass(frozen=True)
class _AwaitScript(_FabricQuery[Progress]):
    name = "wait"
    side: str
    until: str


@dataclass(frozen=True)
class _StopScript(_FabricQuery[str]):
    name = "stop"
    side: str


def node_name_of(placement: Placement) -> str | None:
    """Return the name of the Node on which a host's pods run, if it has one."""
    return node.name if (node := node_of(placement)) else None


class Runner(Protocol):
    """Runs one side's script on a node."""

    @property
    def address(self) -> str: ...

    def start(self, script: str, seconds: int, until: str = "") -> str:
        """Start the script, and return its log once that matches `until` or the script has ended."""

    def wait(self, until: str = NEVER) -> str:
        """Return the log once it matches `until` or the script has ended."""

    def stop(self) -> str:
        """End the script, and return its log."""


class UnitRunner:
    """Runs it in a unit on the host."""

    def __init__(self, ansible: Ansible, node: FabricNode, side: str) -> None:
        self._ansible = ansible
        self._side = side
        self.address = node.address

    def start(self, script: str, seconds: int, until: str = "") -> str:
        progress = calls.ask(self._ansible, _StartScript(self._side, script, seconds, until))
        return self._follow(progress, until)

    def wait(self, until: str = NEVER) -> str:
        return self._follow(calls.ask(self._ansible, _AwaitScript(self._side, until)), until)

    def linger(self) -> None:
        """Give the script a few seconds to end."""
        calls.ask(self._ansible, _AwaitScript(self._side, NEVER))

    def wait_up_to(self, deadline: float) -> None:
        """Wait for the script to end, but not far beyond a time on the controller's clock."""
        while self._ansible.clock.time() < deadline:
            if not calls.ask(self._ansible, _AwaitScript(self._side, NEVER))["running"]:
                return

    def _follow(self, progress: Progress, until: str) -> str:
        while progress["running"] and not re.search(until, progress["log"]):
            progress = calls.ask(self._ansible, _AwaitScript(self._side, until))
        return progress["log"]

    def stop(self) -> str:
        return calls.ask(self._ansible, _StopScript(self._side))


def manifest(node: FabricNode, side: str, script: str, seconds: int) -> Object:
    """Return the pod that runs one side's script for at most `seconds`, once it has started."""
    settings = node.settings
    container = {
        "name": TOOL,
        "image": settings.burn_in_images[TOOL],
        "imagePullPolicy": "IfNotPresent",
        "command": ["sh", "-c", script.replace("$", "$$")],  # the kubelet expands $(NAME), and halves $$
        "resources": {"limits": {settings.device_plugins_rdma_resource: "1"}},
        "securityContext": {
            "runAsUser": 0,  # an added capability has no effect for another user
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"], "add": ["IPC_LOCK"]},
        },
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"generateName": f"accel-nodes-fabric-{side}-", "labels": {pods.COMPONENT: f"fabric-{side}"}},
        "spec": {
            **manifests.pod_basics(settings),
            "nodeName": node.node_name,
            # A RoCE GID belongs to an interface, and works only in that interface's network namespace.
            "hostNetwork": any(port.link_layer == ETHERNET for port in node.ports),
            "restartPolicy": "Never",
            "activeDeadlineSeconds": seconds + settings.accel_verify_timeout,
            "automountServiceAccountToken": False,
            "enableServiceLinks": False,
            "terminationGracePeriodSeconds": 1,
            "containers": [container],
        },
    }


def connection(ansible: Ansible) -> Api:
    """Return the run's connection to the cluster."""
    cluster = next(each for each in store.RUN.require().schedulers if isinstance(each, Kubernetes))
    cluster.attach(ansible.clock, OUTAGE_TIMEOUT)
    return cluster.connection


class PodRunner:
    """Runs it in a pod."""

    def __init__(self, ansible: Ansible, node: FabricNode, side: str) -> None:
        self._node = node
        self._side = side
        self._api = connection(ansible)
        self._collection = probe.collection(node.settings)
        self._timeout = node.settings.accel_verify_timeout
        self.address = ""

    def _existing(self) -> list[Object]:
        label, field = f"{pods.COMPONENT}=fabric-{self._side}", f"spec.nodeName={self._node.node_name}"
        return list(self._api.items(self._collection, label_selector=label, field_selector=field))

    def start(self, script: str, seconds: int, until: str = "") -> str:
        self.remove()
        self._api.request("POST", self._collection, manifest(self._node, self._side, script, seconds))
        return self.wait(until) if until else ""

    def wait(self, until: str = NEVER) -> str:
        began = self._api.clock.monotonic()
        while found := self._existing():
            raw = found[0]
            waited = self._api.clock.monotonic() - began
            status, phase = raw["status"], raw["status"]["phase"]
            ended = phase in ("Succeeded", "Failed")
            if _has_run(raw):
                log = pods.log(self._api, pods.Pod.parse(raw).path)
                self.address = status.get("podIP", "")
                if ended or (self.address and re.search(until, log)):
                    return log
            elif ended or waited > self._timeout:
                raise self._refusal(f"did not start: {status.get('message') or pods.waiting_reason(raw) or phase}")
            if waited > raw["spec"]["activeDeadlineSeconds"] + self._timeout:
                raise self._refusal("has outlived its deadline")
            self._api.clock.sleep(min(0.5 + waited / 20, 5))
        raise self._refusal("was deleted")

    def stop(self) -> str:
        logs = [pods.log(self._api, pods.Pod.parse(raw).path) for raw in self._existing() if _has_run(raw)]
        self.remove()
        return "".join(logs)

    def _delete(self) -> bool:
        """Delete this side's pods, and tell whether they were gone already."""
        found = list(map(pods.Pod.parse, self._existing()))
        for pod in found:
            if not pod.leaving:
                self._api.delete(pod.path)
        return not found

    def remove(self) -> None:
        """Delete this side's pods and wait, because on the host's network the next pod needs the same TCP ports."""
        if not wait_until(self._api.clock, self._delete, bool, self._timeout, pause=0.3):
            raise self._refusal("does not end")

    def _refusal(self, what: str) -> Refusal:
        remedy = f"Check the image, the kubelet and {self._node.settings.device_plugins_rdma_resource} on the Node"
        return Refusal(f"The {TOOL} {self._side}'s pod {what}", "", remedy)


def _has_run(raw: Object) -> bool:
    states = [status["state"] for status in raw["status"].get("containerStatuses", [])]
    return any("running" in state or state.get("terminated", {}).get("containerID") for state in states)
