"""What changes for NVIDIA GPUs in a pool that has chosen HAMi, whose chart brings a plugin of its own."""

from __future__ import annotations

from dataclasses import replace

from .....module_utils._observation import Observation
from ...._components.kubernetes_support import Plugins
from ...._components.nvidia.kubernetes import NvidiaKubernetes
from ...._components.nvidia.toolkit import Obstacle
from ...._core.model import Health, Offer, Probe
from ...._core.settings import Settings
from ...._kube.node import PREFIX, Node
from . import catalogue, values

_MEMORY = "nvidia.com/gpumem"
_SLICE_MIB = 1024
_LIMITED = f"""
[ "$CUDA_DEVICE_MEMORY_LIMIT_0" = {_SLICE_MIB}m ] ||
  {{ echo "asked for {_SLICE_MIB} MiB, and the limit is '$CUDA_DEVICE_MEMORY_LIMIT_0'"; exit 1; }}
"""
# HAMi's library is otherwise preloaded into each process, and a plain shell image lacks what that links to.
_NO_PRELOAD = (("CUDA_DISABLE_CONTROL", "true"),)


def _sliced(whole: Offer) -> Health:
    """Return the offer of slices. The same pods prove it: the shell on all GPUs, and the CUDA sample within a slice."""
    shell, sample = (replace(probe, scheduler=values.SCHEDULER) for probe in whole.probes)

    def in_a_slice(probe: Probe) -> Probe:
        return replace(probe, units=1, other_limits=((_MEMORY, str(_SLICE_MIB)),))

    shell = replace(shell, units=whole.allocatable, environment=_NO_PRELOAD)
    probes = (shell, in_a_slice(replace(shell, command=("sh", "-c", _LIMITED))), in_a_slice(sample))
    advice = (
        f"workloads ask for {whole.resource} (GPUs, {whole.allocatable} on the node); "
        f"for one of up to {values.GPU_SLICES} slices of each, add {_MEMORY} (any number of MiB)"
    )
    offer = Offer(whole.resource, whole.allocatable * values.GPU_SLICES, probes, sliced=True)
    return Health(offers=(offer,), warnings=(advice,))


class NvidiaWithHami(NvidiaKubernetes):
    """NVIDIA's plugin or HAMi's, as the pool chooses, and never both."""

    components = (*NvidiaKubernetes.components, values.NVIDIA_PLUGIN)

    def obstacle_to_mounts(self, settings: Settings) -> Obstacle | None:
        if obstacle := super().obstacle_to_mounts(settings):
            return obstacle
        release = catalogue.release(settings)
        return values.obstacle_to_mounts(settings, release) if release else None

    def plugins(self, settings: Settings, observed: Observation) -> Plugins:
        nvidias, release = super().plugins(settings, observed), catalogue.release(settings)
        if not (release and nvidias.daemon_sets):
            return replace(nvidias, rivals=(values.NVIDIA_PLUGIN,))
        (variant,) = nvidias.variants.values()
        digest = values.nvidia_digest(settings, release, settings.device_plugins_hami_memory_scaling or 1, variant)
        return Plugins(
            objects={path: body for path, body in nvidias.objects.items() if body["kind"] != "DaemonSet"},
            charted={values.NVIDIA_PLUGIN: digest},
            rivals=tuple(nvidias.daemon_sets),
            variants={values.NVIDIA_PLUGIN: variant},
        )

    def offers(self, settings: Settings, observed: Observation, allocatable: int) -> Health:
        nvidias = super().offers(settings, observed, allocatable)
        return _sliced(*nvidias.offers) if settings.device_plugins_hami_version and nvidias.offers else nvidias

    def retired_resources(self, settings: Settings, node: Node) -> set[str]:
        if f"{PREFIX}{values.NVIDIA_PLUGIN}" not in node.labels or settings.device_plugins_hami_version:
            return set()
        return {f"nvidia.com/{name}" for name in values.GPU_RESOURCES.values() if name != "gpu"}
