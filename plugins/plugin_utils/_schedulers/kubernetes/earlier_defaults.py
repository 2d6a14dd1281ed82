"""The plugin pods that earlier releases of the collection made of the same inventory.

A default that changes a plugin's pod gets a function here, which turns today's pod into the earlier one.
"""

from __future__ import annotations

import copy
from collections.abc import Callable

from ..._components.amd.kubernetes import PLUGIN as AMD
from ..._components.ascend.daemon_sets import VENDOR as HUAWEI
from ..._components.mellanox.kubernetes import COMPONENT as RDMA
from ..._components.nvidia.kubernetes import PLUGIN as NVIDIA
from ..._core.settings import Settings
from ..._kube import manifests
from ..._kube.api import Object

UNPROVABLE = frozenset({HUAWEI})  # its earlier pod gives the test pod none of the driver's libraries


def _has_own_row(settings: Settings, vendor: str, image: str) -> bool:
    return any(row.get("name") == image for row in settings.accel_catalogue.get(vendor, {}).get("images", ()))


def _amd(settings: Settings, pod: Object) -> None:
    if not (settings.device_plugins_amd_image or _has_own_row(settings, "amd", "amd_device_plugin")):
        pod["containers"][0]["image"] = "docker.io/rocm/k8s-device-plugin:1.31.0.9"


def _nvidia(settings: Settings, pod: Object) -> None:
    if not (settings.device_plugins_nvidia_image or _has_own_row(settings, "nvidia", "device_plugin")):
        pod["containers"][0]["image"] = "nvcr.io/nvidia/k8s-device-plugin:v0.20.0"


def _huawei(settings: Settings, pod: Object) -> None:
    del pod["runtimeClassName"]


def _rdma(settings: Settings, pod: Object) -> None:
    if not (settings.device_plugins_rdma_image or _has_own_row(settings, "mellanox", "rdma_device_plugin")):
        pod["containers"][0]["image"] = "ghcr.io/mellanox/k8s-rdma-shared-dev-plugin:v1.5.3"
    path = "/var/lib/kubelet/plugins_registry"
    pod["containers"][0]["volumeMounts"].insert(1, {"name": "registry", "mountPath": path})
    pod["volumes"].insert(1, {"name": "registry", "hostPath": {"path": path}})


_AS_BEFORE: dict[str, Callable[[Settings, Object], None]] = {AMD: _amd, NVIDIA: _nvidia, HUAWEI: _huawei, RDMA: _rdma}


def digest(settings: Settings, component: str, daemon_set: Object) -> str | None:
    """Gives the digest that the DaemonSet's pod had under the earlier defaults, where any of them has changed."""
    if component not in _AS_BEFORE:
        return None
    pod = copy.deepcopy(daemon_set["spec"]["template"]["spec"])
    _AS_BEFORE[component](settings, pod)
    return manifests.digest(pod)
