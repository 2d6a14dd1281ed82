"""The cluster's half of verification: Node, plugin, allocatable, and a non-root pod that opens the devices."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Protocol

from .._core.model import Fault, FaultKind, Offer, Probe
from . import manifests, node, pods, split_probe
from .api import Api, Object, Rejected, quantity
from .pod_wait import PodWait
from .pods import COMPONENT

_COMPONENT = "test-pod"
_NOBODY = 65534
_PAST_HAMI = {"hami.io/webhook": "ignore"}  # its webhook denies a pod that has a device and a nodeName


class ProbeOptions(manifests.PodOptions, Protocol):
    @property
    def accel_verify_image(self) -> str: ...

    @property
    def accel_verify_timeout(self) -> int: ...


def _placement(node_name: str, probe: Probe) -> Object:
    if probe.scheduler is None:
        return {"nodeName": node_name}  # past the scheduler, and so past the gate
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node_name]}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    return {"schedulerName": probe.scheduler, "affinity": {"nodeAffinity": required}}


def manifest(options: ProbeOptions, node_name: str, resource: str, devices: int, probe: Probe) -> Object:
    """Return the test pod that claims this many devices on a Node."""
    labels = {COMPONENT: _COMPONENT} | ({} if probe.scheduler else _PAST_HAMI)
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"generateName": "accel-nodes-test-", "labels": labels},
        "spec": {
            **manifests.pod_basics(options),
            **_placement(node_name, probe),
            **({"runtimeClassName": probe.runtime_class} if probe.runtime_class else {}),
            "restartPolicy": "Never",
            "automountServiceAccountToken": False,
            "terminationGracePeriodSeconds": 1,
            "securityContext": {
                "runAsNonRoot": True,
                "runAsUser": _NOBODY,
                "runAsGroup": _NOBODY,
                "supplementalGroups": list(probe.gids),
            },
            "containers": [
                {
                    "name": "open-devices",
                    "image": probe.image or options.accel_verify_image,
                    "imagePullPolicy": "IfNotPresent",
                    **({"command": list(probe.command)} if probe.command else {}),
                    "env": [
                        {"name": n, "value": value} for n, value in (("DEVICES", str(devices)), *probe.environment)
                    ],
                    "resources": {"limits": {resource: str(devices), **dict(probe.other_limits)}},
                    "securityContext": {
                        "allowPrivilegeEscalation": False,
                        "capabilities": {"drop": ["ALL"], "add": list(probe.capabilities)},
                    },
                    "terminationMessagePolicy": "FallbackToLogsOnError",
                }
            ],
        },
    }


def collection(options: manifests.PodOptions) -> str:
    """Return the API path of the pods in the collection's namespace."""
    return f"/api/v1/namespaces/{options.accel_namespace}/pods"


def free_devices(offer: Offer, running: Sequence[pods.Pod]) -> int:
    """Count the units that workloads leave for a test pod. There are none if they may hold all of a shared device."""
    claimed = sum(pod.claims.get(offer.resource, 0) for pod in running if COMPONENT not in pod.labels)
    if offer.replicas > 1 and claimed >= offer.replicas:
        return 0
    return 0 if claimed and offer.sliced else offer.allocatable - claimed


def node_faults(current: node.Node, boot_id: str, offers: Sequence[Offer]) -> list[Fault]:
    """Return the faults of a Node that is not Ready for this boot, or does not advertise its offers."""
    if not current.ready or current.boot_id != boot_id:
        return [Fault("node", "the kubelet does not report Ready for this boot", kind=FaultKind.AGENT)]
    return [
        Fault("allocatable", f"{offer.resource} is {found}, expected {offer.allocatable}")
        for offer in offers
        if (found := quantity(current.allocatable.get(offer.resource, "0"))) != offer.allocatable
    ]


def _has_ended(raw: Object) -> bool:
    return raw["status"]["phase"] in ("Succeeded", "Failed")


def _outcome(raw: Object) -> tuple[list[Fault], bool]:
    """Return a test pod's faults, and whether they are final. One that the kubelet has refused is tried again."""
    status = raw["status"]
    if status["phase"] == "Succeeded":
        return [], True
    if status["phase"] != "Failed":
        return [Fault("pod", f"the test pod is still {status['phase']} {pods.waiting_reason(raw)}".strip())], True
    ended = [container["state"].get("terminated", {}) for container in status.get("containerStatuses", [])]
    if ran := [end for end in ended if end.get("reason") == "Error"]:
        return [Fault("pod", f"a non-root pod failed: {' '.join(ran[0].get('message', '').split())}")], True
    return [Fault("pod", f"the test pod did not start: {status.get('message') or ended}")], False


def run_pod(
    api: Api, namespace_pods: str, body: Object, wait: PodWait, on_creation: Callable[[Object], None] = lambda _: None
) -> tuple[list[Fault], bool]:
    """Create a test pod, wait for its outcome, and delete it."""
    try:
        created = api.request("POST", namespace_pods, body)
    except Rejected as error:
        return [Fault("pod", f"the test pod was not admitted: {error.message}")], False
    path = f"{namespace_pods}/{created['metadata']['name']}"
    try:
        on_creation(created)
        return _outcome(wait.for_state(path, _has_ended))
    finally:
        api.delete(path)


def _test(
    api: Api, options: ProbeOptions, pod_for: Callable[[int], Object], devices: int, wait: PodWait
) -> tuple[list[Fault], bool]:
    """Test this many devices in one pod, or in several if the kubelet's topology manager turns that one away."""
    faults, final = run_pod(api, collection(options), pod_for(devices), wait)
    if devices == 1 or not split_probe.is_rejected(faults):
        return faults, final
    parts = split_probe.SplitProbe(api, collection(options), options.accel_verify_image, pod_for, _outcome)
    return parts.run(devices, wait)


def verify(
    api: Api,
    options: ProbeOptions,
    name: str,
    *,
    boot_id: str,
    offers: Sequence[Offer],
    plugins: Mapping[str, str],
    report: Callable[[str], None],
    meanwhile: Callable[[], None] = lambda: None,
) -> list[Fault]:
    """Wait for the Node and its plugins, run each offer's test pods, and return the faults.

    With no offers the Node only has to be Ready. `plugins` has the digest of each pod that must run.
    `meanwhile` is called at each look at the Node or at a test pod.
    """
    wait = PodWait(api, options.accel_verify_timeout, meanwhile)
    for left in api.items(
        collection(options), label_selector=f"{COMPONENT}={_COMPONENT}", field_selector=f"spec.nodeName={name}"
    ):
        api.delete(pods.Pod.parse(left).path)
    owed = [(offer, probe) for offer in offers for probe in offer.probes]
    while True:
        current, running = node.read(api, name), pods.live(api, name)
        meanwhile()
        absent = pods.not_running(running, plugins) if offers else []
        faults = node_faults(current, boot_id, ()) or [Fault("plugin", text) for text in absent]
        faults = faults or node_faults(current, boot_id, offers)
        final = False
        while owed and not faults:
            offer, probe = owed[0]
            if (free := free_devices(offer, running)) < 1:
                return [Fault("pod", "workloads hold every device, so the test pod cannot run")]
            report(f"waiting for the test pod for {offer.resource}, {wait.limit}")
            pod_for = partial(manifest, options, name, offer.resource, probe=probe)
            faults, final = _test(api, options, pod_for, probe.units or free, wait)
            if not faults:
                owed.pop(0)
        if not faults or final or wait.seconds_left <= 0:
            return faults
        report(f"waiting for this to clear, {wait.limit}: {faults[0]}")
        api.clock.sleep(1)
