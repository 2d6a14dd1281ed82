"""The DaemonSet of a device plugin for Ascend.

Huawei's pod follows ascendplugin-910.yaml of Ascend/mind-cluster (v7.3.0).
"""

from __future__ import annotations

from ..._core.settings import Settings
from ..._kube import manifests
from ..._kube.api import Object
from ..kubernetes_support import Plugins
from . import plugin_catalogue
from .state import HANDLER

HUAWEI = "ascend-device-plugin"
LOGS = "/var/log/mindx-dl/devicePlugin"
_MOUNTS = {"plugins": "/var/lib/kubelet/device-plugins", "pod-resources": "/var/lib/kubelet/pod-resources"}
DRIVER_MOUNT = {"driver": "/usr/local/Ascend/driver"}
_RESOURCES = {kind: {"cpu": "500m", "memory": "500Mi"} for kind in ("requests", "limits")}
POD_RIGHTS = {"pods": "get list update watch patch"}


def _field(name: str, path: str) -> Object:
    return {"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}}


def plugin(
    settings: Settings,
    component: str,
    container: Object,
    *,
    created: dict[str, str],
    read_only: dict[str, str],
    rights: dict[str, str],
    volumes: tuple[Object, ...] = (),
    runtime_class: str | None = None,
) -> Plugins:
    """Return a plugin's DaemonSet and account.

    `created` and `read_only` are host paths by volume, and `rights` are verbs by resource.
    """
    account = f"accel-nodes-{component}"
    mounts: list[Object] = [{"name": name, "mountPath": path} for name, path in created.items()]
    mounts += [{"name": name, "mountPath": path, "readOnly": True} for name, path in read_only.items()]
    paths = [{"name": name, "hostPath": {"path": path, "type": "DirectoryOrCreate"}} for name, path in created.items()]
    paths += [{"name": name, "hostPath": {"path": path, "type": "Directory"}} for name, path in read_only.items()]
    container = container | {
        "resources": _RESOURCES,
        "securityContext": {"privileged": True},
        "env": [_field("NODE_NAME", "spec.nodeName"), *container["env"]],
        "volumeMounts": [*mounts, *container.get("volumeMounts", ())],
    }
    pod = {"serviceAccountName": account, "volumes": [*paths, *volumes]}
    if runtime_class:
        pod["runtimeClassName"] = runtime_class
    rules = [{"apiGroups": [""], "resources": [kind], "verbs": verbs.split()} for kind, verbs in rights.items()]
    return Plugins(
        {component: manifests.daemon_set(settings, component, container, _MOUNTS | {"tmp": "/tmp"}, pod)},
        manifests.account(settings.accel_namespace, account, rules),
    )


def huawei(settings: Settings) -> Plugins:
    """Return Huawei's plugin. Unless Huawei's runtime starts it, it gives pods device files and no libraries."""
    container = {
        "image": settings.device_plugins_ascend_image or plugin_catalogue.location(settings, "ascend_plugin"),
        "command": ["/bin/bash", "-c", "--"],
        "args": [f"device-plugin -logFile={LOGS}/devicePlugin.log -logLevel=0"],
        "env": [_field("HOST_IP", "status.hostIP")],
    }
    created = {"logs": LOGS, "lingqu-logs": "/var/log/lingqu", "data-trace": "/user/cluster-info/datatrace-config"}
    rights = POD_RIGHTS | {
        "nodes": "get patch",
        "nodes/proxy": "get",
        "nodes/status": "get patch update",
        "configmaps": "get create update list watch",
        "events": "create",
    }
    return plugin(
        settings, HUAWEI, container, created=created, read_only=DRIVER_MOUNT, rights=rights, runtime_class=HANDLER
    )
