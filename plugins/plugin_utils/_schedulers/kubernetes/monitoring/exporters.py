"""Each vendor's exporter as a DaemonSet, with the metrics that the rules need switched on.

The pods' settings follow the manifests that catalogue.yml cites.
"""

from __future__ import annotations

import json
from collections.abc import Callable

from ...._components.nvidia import toolkit
from ...._core import catalogue
from ...._core.catalogue.rows import Image
from ...._core.settings import Settings
from ...._kube import manifests
from ...._kube.api import Api, Object
from ...._kube.node import PREFIX

AMD_FIELDS = (
    *("GPU_HEALTH", "GPU_GFX_ACTIVITY", "GPU_USED_VRAM", "GPU_TOTAL_VRAM", "GPU_POWER_USAGE"),
    *("GPU_EDGE_TEMPERATURE", "GPU_JUNCTION_TEMPERATURE", "GPU_MEMORY_TEMPERATURE"),
    *("GPU_ECC_CORRECT_TOTAL", "GPU_ECC_UNCORRECT_TOTAL", "PCIE_REPLAY_COUNT", "GPU_XGMI_LINK_RX", "GPU_XGMI_LINK_TX"),
)
# dcgm-exporter's own file leaves the ECC, NVLink error, Xid count and health fields off.
DCGM_FIELDS = {
    "DCGM_FI_DEV_GPU_UTIL": "gauge",
    "DCGM_FI_DEV_FB_USED": "gauge",
    "DCGM_FI_DEV_FB_FREE": "gauge",
    "DCGM_FI_DEV_GPU_TEMP": "gauge",
    "DCGM_FI_DEV_MEMORY_TEMP": "gauge",
    "DCGM_FI_DEV_POWER_USAGE": "gauge",
    "DCGM_FI_DEV_SM_CLOCK": "gauge",
    "DCGM_FI_DEV_XID_ERRORS": "gauge",
    "DCGM_FI_DEV_ROW_REMAP_FAILURE": "gauge",
    "DCGM_FI_DEV_ECC_DBE_VOL_TOTAL": "counter",
    "DCGM_FI_DEV_PCIE_REPLAY_COUNTER": "counter",
    "DCGM_FI_DEV_NVLINK_BANDWIDTH_TOTAL": "gauge",  # MiB/s, although the stock file calls it a counter
    "DCGM_FI_DEV_NVLINK_CRC_FLIT_ERROR_COUNT_TOTAL": "counter",
    "DCGM_FI_DEV_NVLINK_RECOVERY_ERROR_COUNT_TOTAL": "counter",
    # From Blackwell on, NVLink counts its errors in these. The exporter leaves out what a GPU does not have.
    "DCGM_FI_DEV_NVLINK_COUNT_RX_ERRORS": "counter",
    "DCGM_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_EVENTS": "counter",
    "DCGM_EXP_XID_ERRORS_COUNT": "gauge",
    "DCGM_EXP_GPU_HEALTH_STATUS": "gauge",
}
_POD_RESOURCES = {"pod-resources": "/var/lib/kubelet/pod-resources"}
_NODE_NAME = {"name": "NODE_NAME", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}
_CONFIG = "/etc/metrics"


def label(vendor: str) -> str:
    """Return the label by which a vendor's exporter selects its Nodes."""
    return f"{PREFIX}{vendor}-exporter"


def _environment(**values: str) -> list[Object]:
    return [_NODE_NAME, *({"name": name, "value": value} for name, value in values.items())]


def _deployed(
    settings: Settings,
    vendor: str,
    port: int,
    container: Object,
    mounts: dict[str, str],
    pod: Object,
    files: dict[str, str],
) -> dict[str, Object]:
    """Return an exporter's DaemonSet, and the ConfigMap of its `files`, by API path."""
    images = catalogue.tables("monitoring", {"images": (Image, "name")}, settings.accel_catalogue)["images"]
    image = getattr(settings, f"monitoring_{vendor}_image") or next(r.reference for r in images if r.name == vendor)
    container = {**container, "image": image, "ports": [{"name": "metrics", "containerPort": port}]}
    found: dict[str, Object] = {}
    if files:
        name = f"accel-nodes-{vendor}-exporter-{manifests.digest(files)[:8]}"  # new content gives new pods
        found |= manifests.single("v1", "ConfigMap", name, settings.accel_namespace, data=files)
        container["volumeMounts"] = [{"name": "config", "mountPath": _CONFIG}, *container.get("volumeMounts", ())]
        pod = {**pod, "volumes": [{"name": "config", "configMap": {"name": name}}, *pod.get("volumes", ())]}
    body = manifests.daemon_set(settings, f"{vendor}-exporter", container, mounts, pod)
    # No workload notices an exporter's restart, and a node that is down must not hold up the others.
    body["spec"]["updateStrategy"] = {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": "25%"}}
    del body["spec"]["template"]["spec"]["priorityClassName"]
    return found | manifests.by_path(body)


def _amd(settings: Settings) -> dict[str, Object]:
    account = "accel-nodes-amd-exporter"
    rules = [
        {"apiGroups": [""], "resources": ["pods"], "verbs": ["get", "list", "watch"]},
        {"apiGroups": [""], "resources": ["nodes"], "verbs": ["get", "list", "watch", "update"]},
        {"apiGroups": [""], "resources": ["events"], "verbs": ["create"]},
    ]
    config = {"ServerPort": 5000, "CommonConfig": {"MetricsFieldPrefix": ""}, "GPUConfig": {"Fields": AMD_FIELDS}}
    container = {"env": _environment(METRICS_EXPORTER_PORT="5000")}
    mounts = {"dev": "/dev", "sys": "/sys", "modules": "/lib/modules", **_POD_RESOURCES}
    return manifests.account(settings.accel_namespace, account, rules) | _deployed(
        settings, "amd", 5000, container, mounts, {"serviceAccountName": account}, {"config.json": json.dumps(config)}
    )


def _nvidia(settings: Settings) -> dict[str, Object]:
    container = {
        "env": _environment(
            DCGM_EXPORTER_LISTEN=":9400",
            DCGM_EXPORTER_KUBERNETES="true",
            DCGM_EXPORTER_COLLECTORS=f"{_CONFIG}/counters.csv",
            NVIDIA_VISIBLE_DEVICES="all",
        ),
        # SYS_ADMIN is for the profiling fields, which are not collected.
        "securityContext": {"runAsUser": 0, "allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        "volumeMounts": [toolkit.ALL_GPUS],
    }
    pod = {"runtimeClassName": "nvidia", "automountServiceAccountToken": False, "volumes": [toolkit.ALL_GPUS_VOLUME]}
    counters = "".join(f"{name}, {kind}, DCGM field {name}\n" for name, kind in DCGM_FIELDS.items())
    return manifests.runtime_class("nvidia") | _deployed(
        settings, "nvidia", 9400, container, _POD_RESOURCES, pod, {"counters.csv": counters}
    )


def nvidia_as_deployed(api: Api, settings: Settings) -> dict[str, Object]:
    """Return the pool's dcgm-exporter, if it has one that a closed toolkit would leave without GPUs, mended."""
    ((path, ours),) = ((path, body) for path, body in _nvidia(settings).items() if body["kind"] == "DaemonSet")
    if not (live := api.get(path)):
        return {}
    pod = live["spec"]["template"]["spec"]
    if any(volume["name"] == toolkit.ALL_GPUS["name"] for volume in pod["volumes"]):
        return {}
    pod["volumes"].append(toolkit.ALL_GPUS_VOLUME)
    pod["containers"][0]["volumeMounts"].append(toolkit.ALL_GPUS)
    return {path: {**ours, "spec": live["spec"]}}


def _ascend(settings: Settings) -> dict[str, Object]:
    logs = "/var/log/mindx-dl/npu-exporter"
    options = f"-port=8082 -ip=0.0.0.0 -updateTime=5 -logFile={logs}/npu-exporter.log -containerMode=containerd"
    container = {"command": ["/bin/bash", "-c", f"umask 027; mkdir -p {logs}; exec npu-exporter {options}"]}
    mounts = {"driver": "/usr/local/Ascend/driver", "dcmi": "/usr/local/dcmi", "containerd": "/run/containerd"}
    return _deployed(settings, "ascend", 8082, container, mounts, {"automountServiceAccountToken": False}, {})


OBJECTS: dict[str, Callable[[Settings], dict[str, Object]]] = {"amd": _amd, "nvidia": _nvidia, "ascend": _ascend}
LABELS = tuple(map(label, OBJECTS))
