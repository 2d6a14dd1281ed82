"""AMD's device plugin and labeller.

The pods' settings follow k8s-ds-amdgpu-dp.yaml and k8s-ds-amdgpu-labeller.yaml of ROCm/k8s-device-plugin (ed76468).
"""

from __future__ import annotations

from ..._core import catalogue
from ..._core.settings import Settings
from ..._kube import manifests
from ..base import Plugins

PLUGIN = "amd-device-plugin"
LABELLER = "amd-labeller"
_ACCOUNT = "accel-nodes-amd-labeller"


def is_plugin(image: str) -> bool:
    return "rocm/k8s-device-plugin" in image and "labeller" not in image


def plugins(settings: Settings) -> Plugins:
    if not settings.device_plugins_amd_enabled:
        return Plugins()
    images = catalogue.load(settings.accel_catalogue).images
    plugin = {"image": settings.device_plugins_amd_image or images["amd_device_plugin"]}
    mounts = {"plugins": "/var/lib/kubelet/device-plugins", "sys": "/sys"}
    found = {PLUGIN: manifests.daemon_set(settings, PLUGIN, plugin, mounts, {"automountServiceAccountToken": False})}
    if not settings.device_plugins_amd_labeller_enabled:
        return Plugins(found)
    labeller = {
        "image": settings.device_plugins_amd_labeller_image or images["amd_labeller"],
        "workingDir": "/root",
        "command": ["./k8s-node-labeller"],
        "args": ["-vram", "-cu-count", "-simd-count", "-device-id", "-family", "-product-name"],
        "env": [{"name": "DS_NODE_NAME", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}],
    }
    mounts = {"sys": "/sys", "dev": "/dev"}
    found[LABELLER] = manifests.daemon_set(settings, LABELLER, labeller, mounts, {"serviceAccountName": _ACCOUNT})
    rules = [{"apiGroups": [""], "resources": ["nodes"], "verbs": ["get", "list", "watch", "update"]}]
    return Plugins(found, manifests.account(settings, _ACCOUNT, rules))
