"""AMD's device plugin and labeller, as one DaemonSet each for a pool.

The pods' settings follow k8s-ds-amdgpu-dp.yaml and k8s-ds-amdgpu-labeller.yaml of ROCm/k8s-device-plugin (ed76468).
The update strategy is OnDelete, so a new image reaches a node only in that node's own drain.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence

from ...module_utils._errors import Refusal
from .. import _catalogue
from .._settings import Settings
from .api import Api, Object
from .node import POOL, PREFIX
from .pods import COMPONENT, DIGEST, Pod, names

PLUGIN = "amd-device-plugin"
LABELLER = "amd-labeller"
SELECTOR_LABELS = (f"{PREFIX}{PLUGIN}", f"{PREFIX}{LABELLER}")
_ACCOUNT = "accel-nodes-amd-labeller"
_RBAC = "rbac.authorization.k8s.io"


def pod_basics(settings: Settings) -> Object:
    return {
        "tolerations": [{"operator": "Exists"}],
        "imagePullSecrets": [{"name": name} for name in settings.accel_image_pull_secrets],
    }


def _daemon_set(settings: Settings, component: str, container: Object, mounts: dict[str, str], pod: Object) -> Object:
    selector = {COMPONENT: component, POOL: settings.accel_pool}
    spec = {
        **pod_basics(settings),
        **pod,
        "nodeSelector": {POOL: settings.accel_pool, f"{PREFIX}{component}": "true"},
        "priorityClassName": settings.device_plugins_priority_class,
        "containers": [
            {
                **container,
                "name": component,
                "imagePullPolicy": "IfNotPresent",
                "securityContext": {"privileged": True, "capabilities": {"drop": ["ALL"]}},
                "volumeMounts": [{"name": name, "mountPath": path} for name, path in mounts.items()],
            }
        ],
        "volumes": [{"name": name, "hostPath": {"path": path}} for name, path in mounts.items()],
    }
    digest = hashlib.sha256(json.dumps(spec, sort_keys=True).encode()).hexdigest()[:16]
    return {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": f"accel-nodes-{component}-{settings.accel_pool}", "namespace": settings.accel_namespace},
        "spec": {
            "selector": {"matchLabels": selector},
            "updateStrategy": {"type": "OnDelete"},
            "template": {"metadata": {"labels": {**selector, DIGEST: digest}}, "spec": spec},
        },
    }


def daemon_sets(settings: Settings) -> dict[str, Object]:
    """By component."""
    if not settings.device_plugins_amd_enabled:
        return {}
    images = _catalogue.load(settings.accel_catalogue or None).images
    plugin = {"image": settings.device_plugins_amd_image or images["amd_device_plugin"]}
    mounts = {"plugins": "/var/lib/kubelet/device-plugins", "sys": "/sys"}
    found = {PLUGIN: _daemon_set(settings, PLUGIN, plugin, mounts, {"automountServiceAccountToken": False})}
    if settings.device_plugins_amd_labeller_enabled:
        labeller = {
            "image": settings.device_plugins_amd_labeller_image or images["amd_labeller"],
            "workingDir": "/root",
            "command": ["./k8s-node-labeller"],
            "args": ["-vram", "-cu-count", "-simd-count", "-device-id", "-family", "-product-name"],
            "env": [{"name": "DS_NODE_NAME", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}],
        }
        mounts = {"sys": "/sys", "dev": "/dev"}
        found[LABELLER] = _daemon_set(settings, LABELLER, labeller, mounts, {"serviceAccountName": _ACCOUNT})
    return found


def manifests(settings: Settings) -> dict[str, Object]:
    """Everything that the pool needs, by API path, in the order of creation."""
    found: dict[str, Object] = {}
    sets, namespace = daemon_sets(settings), settings.accel_namespace

    def add(collection: str, version: str, kind: str, name: str, **fields: object) -> None:
        found[f"{collection}/{name}"] = {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **fields}

    if sets and settings.device_plugins_priority is not None:
        version, name = "scheduling.k8s.io/v1", settings.device_plugins_priority_class
        add(f"/apis/{version}/priorityclasses", version, "PriorityClass", name, value=settings.device_plugins_priority)
    if LABELLER in sets:
        add(f"/api/v1/namespaces/{namespace}/serviceaccounts", "v1", "ServiceAccount", _ACCOUNT)
        rules = [{"apiGroups": [""], "resources": ["nodes"], "verbs": ["get", "list", "watch", "update"]}]
        add(f"/apis/{_RBAC}/v1/clusterroles", f"{_RBAC}/v1", "ClusterRole", _ACCOUNT, rules=rules)
        add(
            f"/apis/{_RBAC}/v1/clusterrolebindings",
            f"{_RBAC}/v1",
            "ClusterRoleBinding",
            f"{_ACCOUNT}-{namespace}",
            roleRef={"apiGroup": _RBAC, "kind": "ClusterRole", "name": _ACCOUNT},
            subjects=[{"kind": "ServiceAccount", "name": _ACCOUNT, "namespace": namespace}],
        )
    for manifest in sets.values():
        found[f"/apis/apps/v1/namespaces/{namespace}/daemonsets/{manifest['metadata']['name']}"] = manifest
    return found


def contains(live: object, wanted: object) -> bool:
    """The server adds defaults and drops empty values."""
    if isinstance(wanted, dict) and isinstance(live, dict):
        return all(contains(live.get(key), value) for key, value in wanted.items())
    if isinstance(wanted, list) and isinstance(live, list):
        return len(live) == len(wanted) and all(map(contains, live, wanted))
    return live == wanted or (live is None and wanted in ("", [], {}))


def outdated(api: Api, settings: Settings) -> dict[str, Object]:
    name = settings.device_plugins_priority_class
    needs_class = name and settings.device_plugins_amd_enabled and settings.device_plugins_priority is None
    if needs_class and not api.get(f"/apis/scheduling.k8s.io/v1/priorityclasses/{name}"):
        raise Refusal(f"The cluster has no PriorityClass {name}", "an existing one", "Set device_plugins_priority")
    return {path: manifest for path, manifest in manifests(settings).items() if not contains(api.get(path), manifest)}


def apply(api: Api, path: str, manifest: Object, *, dry_run: bool = False) -> None:
    api.request(
        "PATCH",
        path,
        manifest,
        content_type="application/apply-patch+yaml",
        field_manager="accel.nodes",
        force_conflicts="true",
        dry_run="All" if dry_run else None,
    )


def _digests(settings: Settings) -> dict[str, str]:
    return {name: ds["spec"]["template"]["metadata"]["labels"][DIGEST] for name, ds in daemon_sets(settings).items()}


def stale(pods: Sequence[Pod], settings: Settings) -> list[Pod]:
    """Our pods that are not what the inventory asks for."""
    digests = _digests(settings)
    ours = [pod for pod in pods if pod.labels.get(COMPONENT) in (PLUGIN, LABELLER) and not pod.leaving]
    return [pod for pod in ours if pod.labels.get(DIGEST) != digests.get(pod.labels[COMPONENT])]


def not_running(pods: Sequence[Pod], settings: Settings) -> list[str]:
    found = []
    for component, digest in _digests(settings).items():
        mine = [pod for pod in pods if pod.labels.get(DIGEST) == digest and not pod.leaving]
        if not any(pod.ready for pod in mine):
            found.append(f"{mine[0]} is not ready {mine[0].waiting}".strip() if mine else f"no {component} pod")
    return found


def refuse_foreign(pods: Sequence[Pod]) -> None:
    def is_plugin(image: str) -> bool:
        return "rocm/k8s-device-plugin" in image and "labeller" not in image

    if foreign := [pod for pod in pods if COMPONENT not in pod.labels and any(map(is_plugin, pod.images))]:
        raise Refusal(
            f"Another AMD device plugin runs here: {names(foreign)}",
            "one plugin on a node",
            "Remove it, or leave it in charge with device_plugins_amd_enabled=false",
        )
