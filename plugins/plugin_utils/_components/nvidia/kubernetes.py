"""NVIDIA's device plugin, the resources that it has to advertise, and the pods that prove them.

The pod's settings follow the Helm chart of NVIDIA/k8s-device-plugin v0.20.0.
"""

from __future__ import annotations

from collections import Counter

from ....module_utils._observation import Observation
from ..._core.model import Offer, Probe
from ..._core.settings import Settings
from ..._kube import manifests
from ..._kube.api import Object
from ..._schedulers.kubernetes.hami.values import MOUNTS
from ..base import Plugins
from . import catalogue, state, toolkit

PLUGIN = "nvidia-device-plugin"
HANDLER = "nvidia"
RESOURCE = "nvidia.com/gpu"
_SCRIPT = """
set -- /dev/nvidia[0-9]*
[ "$#" -eq "$DEVICES" ] || { echo "sees $* instead of $DEVICES GPUs"; exit 1; }
for device in /dev/nvidiactl "$@"; do
  [ -c "$device" ] && (exec 3<>"$device") || { echo "cannot open $device"; exit 1; }
done
"""


def is_plugin(image: str) -> bool:
    return "nvidia/k8s-device-plugin" in image


def uses_handler(settings: Settings) -> bool:
    """Otherwise the toolkit and the plugin are both someone else's, and so is the way from a pod to its GPUs."""
    return bool(settings.device_plugins_nvidia_enabled or settings.nvidia_toolkit_version)


def _container(settings: Settings) -> Object:
    strategy, compatible = (
        settings.device_plugins_nvidia_mig_strategy,
        settings.device_plugins_nvidia_compat_with_cpu_manager,
    )
    environment = {
        "MIG_STRATEGY": strategy,
        "FAIL_ON_INIT_ERROR": "true",
        "PASS_DEVICE_SPECS": str(compatible).lower(),
        "NVIDIA_VISIBLE_DEVICES": "all",
        "NVIDIA_DRIVER_CAPABILITIES": "compute,utility",
    }
    context: Object = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    if strategy != "none":
        environment["NVIDIA_MIG_MONITOR_DEVICES"] = "all"
    # The chart gives MIG only SYS_ADMIN, with which toolkits 1.18 to 1.20.0 withhold the monitor device.
    privileged = compatible or strategy != "none"
    return {
        "image": settings.device_plugins_nvidia_image or catalogue.load(settings).image("device_plugin"),
        "command": ["nvidia-device-plugin"],
        "env": [{"name": name, "value": value} for name, value in environment.items()],
        "securityContext": {"privileged": True} if privileged else context,
    }


def _daemon_set(settings: Settings, variant: str) -> Object:
    container = _container(settings)
    pod: Object = {"automountServiceAccountToken": False, "runtimeClassName": HANDLER}
    if variant:
        container["env"].append({"name": "DEVICE_LIST_STRATEGY", "value": "volume-mounts"})
        container["volumeMounts"], pod["volumes"] = [toolkit.ALL_GPUS], [toolkit.ALL_GPUS_VOLUME]
    mounts = {"plugins": "/var/lib/kubelet/device-plugins"}
    return manifests.daemon_set(settings, PLUGIN, container, mounts, pod, variant)


def plugins(settings: Settings, observed: Observation) -> Plugins:
    objects = manifests.runtime_class(HANDLER) if uses_handler(settings) else {}
    if not settings.device_plugins_nvidia_enabled:
        return Plugins(objects=objects)
    variant = toolkit.variant(settings, observed)
    if variant or toolkit.is_wanted_closed(settings, observed):
        # The node may move to the other one within the run, and a pod keeps the template that it was made from.
        objects |= manifests.by_path(_daemon_set(settings, "" if variant else MOUNTS))
    return Plugins({PLUGIN: _daemon_set(settings, variant)}, objects, variants={PLUGIN: variant})


def offers(settings: Settings, observed: Observation) -> tuple[Offer, ...]:
    strategy = settings.device_plugins_nvidia_mig_strategy
    runtime_class = HANDLER if uses_handler(settings) else None
    image = settings.nvidia_verify_image or catalogue.load(settings).image("cuda_sample")
    sample = Probe((), image, units=1, runtime_class=runtime_class)
    opening = Probe(("sh", "-c", _SCRIPT), runtime_class=runtime_class)
    gpus = state.gpus(observed)
    whole = sum(gpu.instances is None or strategy == "none" for gpu in gpus)
    slices = Counter(
        RESOURCE if strategy == "single" else f"nvidia.com/mig-{profile.replace('+', '.')}"
        for gpu in gpus
        for profile in (gpu.instances or () if strategy != "none" else ())
    )
    found = [Offer(RESOURCE, whole, (opening, sample))] if whole else []
    return (*found, *(Offer(resource, count, (sample,)) for resource, count in sorted(slices.items())))
