"""The two device plugins for Ascend.

Huawei's pod follows ascendplugin-910.yaml of Ascend/mind-cluster (v7.3.0), and HAMi's ascend-device-plugin.yaml of
Project-HAMi/ascend-device-plugin at the tag in question.
"""

from __future__ import annotations

from ..._core.settings import Settings
from ..._kube import manifests
from ..._kube.api import Object
from ..._schedulers.kubernetes.hami import catalogue, values
from ..._schedulers.kubernetes.hami.catalogue import Release
from ..base import Plugins
from .state import HANDLER

VENDOR = "ascend-device-plugin"
HAMI = values.ASCEND_PLUGIN

_LOGS = "/var/log/mindx-dl/devicePlugin"
_MOUNTS = {"plugins": "/var/lib/kubelet/device-plugins", "pod-resources": "/var/lib/kubelet/pod-resources"}
_READ_ONLY = {"driver": "/usr/local/Ascend/driver"}
_RESOURCES = {kind: {"cpu": "500m", "memory": "500Mi"} for kind in ("requests", "limits")}
_PODS = {"pods": "get list update watch patch"}


def _field(name: str, path: str) -> Object:
    return {"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}}


def _plugin(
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
    pod |= {"runtimeClassName": runtime_class} if runtime_class else {}
    rules = [{"apiGroups": [""], "resources": [kind], "verbs": verbs.split()} for kind, verbs in rights.items()]
    return Plugins(
        {component: manifests.daemon_set(settings, component, container, _MOUNTS | {"tmp": "/tmp"}, pod)},
        manifests.account(settings, account, rules),
        rivals=(HAMI if component == VENDOR else VENDOR,),
    )


def vendor(settings: Settings) -> Plugins:
    """Huawei's plugin. Unless Huawei's runtime starts it, it gives pods device files and none of the libraries."""
    container = {
        "image": settings.device_plugins_ascend_image or catalogue.location(settings, "ascend_plugin"),
        "command": ["/bin/bash", "-c", "--"],
        "args": [f"device-plugin -logFile={_LOGS}/devicePlugin.log -logLevel=0"],
        "env": [_field("HOST_IP", "status.hostIP")],
    }
    created = {"logs": _LOGS, "lingqu-logs": "/var/log/lingqu", "data-trace": "/user/cluster-info/datatrace-config"}
    rights = _PODS | {
        "nodes": "get patch",
        "nodes/proxy": "get",
        "nodes/status": "get patch update",
        "configmaps": "get create update list watch",
        "events": "create",
    }
    return _plugin(
        settings, VENDOR, container, created=created, read_only=_READ_ONLY, rights=rights, runtime_class=HANDLER
    )


def hami(settings: Settings, release: Release) -> Plugins:
    image = f"{catalogue.image(settings, 'hami_ascend_plugin')}:{release.plugin.tag}"
    chips = manifests.digest(sorted((c.name, c.resource, c.memory, c.sizes) for c in release.chips.values()))
    container = {
        "image": settings.device_plugins_hami_ascend_image or image,
        "args": ["--config_file", "/device-config.yaml"],
        "env": [{"name": "CHIP_TABLE", "value": chips}],  # it reads the table once, so a new one needs a new pod
        "volumeMounts": [
            {"name": "config", "mountPath": "/device-config.yaml", "subPath": "device-config.yaml", "readOnly": True}
        ],
    }
    created, read_only = {"logs": _LOGS}, _READ_ONLY
    if release.within("2.9.."):
        created |= {name: f"/usr/local/{name}" for name in ("hami-shared-region", "hami-vnpu-core")}
        read_only = read_only | {"npu-smi": "/usr/local/sbin"}
    config = {"name": "config", "configMap": {"name": values.DEVICE_CONFIG}}
    rights = _PODS | {"nodes": "get update patch"}
    return _plugin(settings, HAMI, container, created=created, read_only=read_only, rights=rights, volumes=(config,))
