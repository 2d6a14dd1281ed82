"""The values of HAMi's chart, whose keys move from release to release."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from .....module_utils._errors import Refusal
from ...._components.nvidia.toolkit import MOUNTS, Obstacle
from ...._core import manual
from ...._core.settings import Settings
from ...._kube import manifests
from ...._kube.api import Object
from ...._kube.node import GATE_TAINT, PREFIX
from ...._kube.pods import COMPONENT, DIGEST
from . import catalogue
from .catalogue import HamiRelease

ValuePath = tuple[str, ...]  # of a value in the chart's tree

ASCEND_PLUGIN = "hami-ascend-plugin"
NVIDIA_PLUGIN = "hami-nvidia-plugin"
SCHEDULER = "hami-scheduler"
DEVICE_CONFIG = "hami-scheduler-device"
GPU_SLICES = 10
MOUNTS_PLUGIN = "accelNodesMounts"  # the values in which that one differs; see chart.py
OWNER: ValuePath = ("global", "annotations", f"{PREFIX}managed")
SCALING: ValuePath = ("devicePlugin", "deviceMemoryScaling")

GPU_RESOURCES = {
    "resourceName": "gpu",
    "resourceMem": "gpumem",
    "resourceMemPercentage": "gpumem-percentage",
    "resourceCores": "gpucores",
    "resourcePriority": "priority",
}
# A node is verified behind its gate, and on a first run every node is gated at once.
_TOLERATIONS = [
    {"key": key, "operator": "Exists", "effect": "NoSchedule"}
    for key in (GATE_TAINT["key"], "node.kubernetes.io/unschedulable", "node-role.kubernetes.io/control-plane")
]


@dataclass(frozen=True)
class ServedCluster:
    """What the one release has to serve, in this run or outside it."""

    kubernetes: str  # the API server's gitVersion
    ascend: bool
    nvidia: bool
    memory_scaling: float = 1


def leaves(tree: Mapping[str, Any], above: ValuePath = ()) -> Iterator[tuple[ValuePath, Any]]:
    """Yield each value of a tree with its path."""
    for key, value in tree.items():
        if isinstance(value, Mapping):
            yield from leaves(value, (*above, key))
        else:
            yield (*above, key), value


def nvidia_digest(settings: Settings, release: HamiRelease, memory_scaling: float, variant: str = "") -> str:
    """Return the digest of what reaches the NVIDIA plugin's pod. It is replaced, under a drain, when this changes."""
    extra = {key: value for key, value in settings.device_plugins_hami_values.items() if key != "scheduler"}
    image, secrets = catalogue.image(settings, "hami"), manifests.pull_secret_names(settings)
    parts = [release.version, image, secrets, float(memory_scaling), extra]
    return manifests.digest([*parts, variant] if variant else parts)


def obstacle_to_mounts(settings: Settings, release: HamiRelease) -> Obstacle | None:
    """Say why the NVIDIA plugin cannot be made to pass GPUs as mounts. Before 2.8 that code is commented out."""
    if not release.within("2.8.."):
        reason = f"the plugin of HAMi {release.version} passes GPUs in that variable alone, unlike that of 2.8"
        return Obstacle(reason, "Choose HAMi 2.8 or newer")
    own = settings.device_plugins_hami_values.get("devicePlugin")
    if isinstance(own, dict) and "deviceListStrategy" in own:
        return Obstacle("device_plugins_hami_values chooses how GPUs are passed")
    return None


def _images(settings: Settings, release: HamiRelease, kubernetes: str) -> Object:
    tag = re.split(r"[-+]", kubernetes)[0]  # no image has a tag such as v1.30.8-eks-2d5f260
    hami, scheduler, certgen = (catalogue.image(settings, name) for name in ("hami", "kube_scheduler", "certgen"))
    secrets = manifests.pull_secret_names(settings)
    if release.within("..2.6"):
        return {
            "scheduler.kubeScheduler.image": scheduler,
            **({"scheduler.kubeScheduler.imageTag": tag} if release.within("2.5..") else {}),
            "scheduler.extender.image": hami,
            "scheduler.patch.imageNew": certgen,
            "devicePlugin.image": hami,
            "imagePullSecrets": [{"name": name} for name in secrets],
        }

    def parts(reference: str) -> Object:
        registry, path = reference.split("/", 1)
        repository, _, tag = path.partition(":")
        return {"registry": registry, "repository": repository} | ({"tag": tag} if tag else {})

    return {
        "scheduler.kubeScheduler.image": parts(f"{scheduler}:{tag}"),
        "scheduler.extender.image": parts(hami),
        "scheduler.patch.imageNew": parts(certgen),
        "devicePlugin.image": parts(hami),
        "devicePlugin.monitor.image": parts(hami),
        "global.imagePullSecrets": secrets,
    }


def _ascend(release: HamiRelease, served: ServedCluster) -> Object:
    """Return the values for all of the release's chips, since a node without a driver cannot tell its own."""
    twins = ("", "-memory", "-core") if release.within("2.9..") else ("", "-memory")
    resources = sorted({chip.resource + twin for chip in release.chips.values() for twin in twins})
    found: Object = {"devices.ascend.enabled": served.ascend, "devices.ascend.customresources": resources}
    return found | ({"devices.ascend.runtimeClassName": "ascend"} if release.within("2.9..") else {})


def _nvidia(settings: Settings, release: HamiRelease, served: ServedCluster) -> Object:
    # The webhook claims every pod that asks for these names, also one that is meant for NVIDIA's own plugin.
    domain = "nvidia.com/" if served.nvidia else f"{PREFIX}unused-"
    selector = "nvidiaNodeSelector" if release.within("2.8..") else "nvidianodeSelector"
    found: Object = {key: domain + name for key, name in GPU_RESOURCES.items()}
    found[f"devicePlugin.{selector}"] = {"gpu": None, f"{PREFIX}{NVIDIA_PLUGIN}": "true"}
    if not served.nvidia:
        return found
    if not obstacle_to_mounts(settings, release):
        found[f"{MOUNTS_PLUGIN}.devicePlugin"] = {
            "deviceListStrategy": "volume-mounts",
            selector: {f"{PREFIX}{NVIDIA_PLUGIN}": MOUNTS},
            "podAnnotations": {DIGEST: nvidia_digest(settings, release, served.memory_scaling, MOUNTS)},
        }
    marks = {COMPONENT: NVIDIA_PLUGIN, DIGEST: nvidia_digest(settings, release, served.memory_scaling)}
    return found | {
        "devicePlugin.updateStrategy": {"type": "OnDelete", "rollingUpdate": None},
        "devicePlugin.podAnnotations": marks,
        "devicePlugin.tolerations": [{"operator": "Exists"}],
        "devicePlugin.runtimeClassName": "nvidia",
        "devicePlugin.deviceSplitCount": GPU_SLICES,
        ".".join(SCALING): served.memory_scaling,
    }


def _scheduler(settings: Settings, release: HamiRelease) -> Object:
    resources = settings.device_plugins_hami_scheduler_resources
    if resources and not release.within("2.5.."):
        raise Refusal(
            f"device_plugins_hami_scheduler_resources is set, and HAMi {release.version} has no such value",
            "HAMi 2.5 or newer",
            "Remove it, or choose a newer release",
        )
    found: Object = {
        "schedulerName": SCHEDULER,
        "fullnameOverride": "hami",
        "scheduler.defaultSchedulerPolicy.nodeSchedulerPolicy": settings.device_plugins_hami_node_policy,
        "scheduler.defaultSchedulerPolicy.gpuSchedulerPolicy": settings.device_plugins_hami_device_policy,
        "scheduler.kubeScheduler.resources": resources,
        "scheduler.extender.resources": resources,
        "scheduler.patch.tolerations": _TOLERATIONS,
    }
    if "tolerations" in (settings.device_plugins_hami_values.get("scheduler") or {}):
        return found
    # Evicted, it could come straight back. So it counts as ours, and a drain leaves it be.
    return found | {"scheduler.tolerations": _TOLERATIONS, "scheduler.podAnnotations": {COMPONENT: SCHEDULER}}


def _by_path(dotted: Object) -> dict[ValuePath, Any]:
    return {(*path[0].split("."), *path[1:]): value for path, value in leaves(dotted)}


def build(settings: Settings, release: HamiRelease, served: ServedCluster) -> Object:
    """Return the chart's values with the user's. Refuse those of the user's that the collection has to decide."""
    if not isinstance(settings.device_plugins_hami_values.get("scheduler", {}), dict):
        raise Refusal("device_plugins_hami_values.scheduler is no mapping", "", "Correct it")
    # A NodePort would offer the scheduler's /filter and /bind, which ask for no credentials, on every node's address.
    services = {f"{part}.service.type": "ClusterIP" for part in ("scheduler", "devicePlugin")}
    defaults = _by_path(_images(settings, release, served.kubernetes) | services)
    fixed = _by_path(_scheduler(settings, release) | _ascend(release, served) | _nvidia(settings, release, served))
    ours = {OWNER: "true"} | defaults | fixed
    theirs = dict(leaves(settings.device_plugins_hami_values))
    for path in theirs:
        is_free = path[-1] == "tolerations" or (path in defaults and isinstance(theirs[path], str))
        if not is_free and any(path[: len(own)] == own[: len(path)] for own in ours):
            raise Refusal(
                f"device_plugins_hami_values sets {'.'.join(path)}",
                "",
                f"Remove it; {manual.page('hami.md')} lists the collection's values and the variables behind them",
            )
    tree: Object = {}
    for (*above, key), value in (ours | theirs).items():
        branch = tree
        for name in above:
            branch = branch.setdefault(name, {})
        branch[key] = value
    return tree
