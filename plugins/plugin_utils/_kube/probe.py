"""The cluster's half of verification: Node, plugin, allocatable, and a non-root pod that opens the devices."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence

from .._model import Fault
from .._settings import Settings
from . import device_plugins, node, pods
from .api import Api, Object, Rejected
from .pods import COMPONENT, RESOURCE

_COMPONENT = "test-pod"
_NOBODY = 65534
_SCRIPT = """
set -- /dev/dri/renderD*
[ "$#" -eq "$DEVICES" ] || { echo "sees $# render nodes instead of $DEVICES"; exit 1; }
for device in /dev/kfd "$@"; do
  [ -c "$device" ] && (exec 3<>"$device") || { echo "cannot open $device"; exit 1; }
done
"""


def manifest(settings: Settings, node_name: str, devices: int, gids: Sequence[int]) -> Object:
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"generateName": "accel-nodes-test-", "labels": {COMPONENT: _COMPONENT}},
        "spec": {
            **device_plugins.pod_basics(settings),
            "nodeName": node_name,  # past the scheduler, and so past the gate
            "restartPolicy": "Never",
            "automountServiceAccountToken": False,
            "terminationGracePeriodSeconds": 1,
            "securityContext": {
                "runAsNonRoot": True,
                "runAsUser": _NOBODY,
                "runAsGroup": _NOBODY,
                "supplementalGroups": list(gids),
            },
            "containers": [
                {
                    "name": "open-devices",
                    "image": settings.accel_verify_image,
                    "imagePullPolicy": "IfNotPresent",
                    "command": ["sh", "-c", _SCRIPT],
                    "env": [{"name": "DEVICES", "value": str(devices)}],
                    "resources": {"limits": {RESOURCE: str(devices)}},
                    "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
                    "terminationMessagePolicy": "FallbackToLogsOnError",
                }
            ],
        },
    }


def collection(settings: Settings) -> str:
    return f"/api/v1/namespaces/{settings.accel_namespace}/pods"


def free_devices(allocatable: int, running: Sequence[pods.Pod]) -> int:
    return allocatable - sum(pod.devices for pod in running if COMPONENT not in pod.labels)


def node_faults(seen: node.Node, boot_id: str, allocatable: int | None) -> list[Fault]:
    if not seen.ready or seen.boot_id != boot_id:
        return [Fault("node", "the kubelet does not report Ready for this boot")]
    if allocatable and (found := seen.allocatable.get(RESOURCE, "0")) != str(allocatable):
        return [Fault("allocatable", f"{RESOURCE} is {found}, expected {allocatable}")]
    return []


def _run_pod(api: Api, settings: Settings, body: Object, deadline: float) -> tuple[list[Fault], bool]:
    """The faults, and whether they are final. A pod that the kubelet refuses is tried again."""
    try:
        path = f"{collection(settings)}/{api.request('POST', collection(settings), body)['metadata']['name']}"
    except Rejected as error:
        return [Fault("pod", f"the test pod was not admitted: {error.message}")], False
    try:
        while True:
            raw = api.get(path) or {"status": {"phase": "Failed", "message": "it was deleted"}}
            status = raw["status"]
            if status["phase"] == "Succeeded":
                return [], True
            if status["phase"] == "Failed":
                ended = [c["state"].get("terminated", {}) for c in status.get("containerStatuses", [])]
                if ran := [end for end in ended if end.get("reason") == "Error"]:
                    return [Fault("pod", f"a non-root pod failed: {' '.join(ran[0].get('message', '').split())}")], True
                return [Fault("pod", f"the test pod did not start: {status.get('message') or ended}")], False
            if time.monotonic() >= deadline:
                return [
                    Fault("pod", f"the test pod is still {status['phase']} {pods.waiting_reason(raw)}".strip())
                ], True
            time.sleep(0.5)
    finally:
        api.delete(path)


def verify(
    api: Api,
    settings: Settings,
    name: str,
    *,
    boot_id: str,
    allocatable: int,
    gids: Sequence[int],
    own_plugin: bool,
    report: Callable[[str], None],
) -> list[Fault]:
    """With `allocatable` 0 the Node only has to be Ready."""
    deadline = time.monotonic() + settings.accel_verify_timeout
    for left in api.items(
        collection(settings), label_selector=f"{COMPONENT}={_COMPONENT}", field_selector=f"spec.nodeName={name}"
    ):
        api.delete(pods.Pod.parse(left).path)
    while True:
        seen, running = node.read(api, name), pods.live(api, name)
        absent = device_plugins.not_running(running, settings) if own_plugin and allocatable else []
        faults = node_faults(seen, boot_id, None) or [Fault("plugin", text) for text in absent]
        faults, final = faults or node_faults(seen, boot_id, allocatable), False
        if not faults and allocatable:
            if (free := free_devices(allocatable, running)) < 1:
                return [Fault("pod", "workloads hold every device, so the test pod cannot run")]
            report("test pod")
            faults, final = _run_pod(api, settings, manifest(settings, name, free, gids), deadline)
        if not faults or final or time.monotonic() >= deadline:
            return faults
        report(str(faults[0]))
        time.sleep(1)
