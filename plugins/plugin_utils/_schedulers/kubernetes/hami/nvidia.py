"""What changes for NVIDIA GPUs in a pool that has chosen HAMi, whose chart brings a plugin of its own."""

from __future__ import annotations

from dataclasses import replace

from ...._components.base import Plugins
from ...._core.model import Health, Offer, Probe
from ...._core.settings import Settings
from . import catalogue, values

_MEMORY = "nvidia.com/gpumem"
_SLICE_MIB = 1024
_LIMITED = f"""
[ "$CUDA_DEVICE_MEMORY_LIMIT_0" = {_SLICE_MIB}m ] ||
  {{ echo "asked for {_SLICE_MIB} MiB, and the limit is '$CUDA_DEVICE_MEMORY_LIMIT_0'"; exit 1; }}
"""
# HAMi's library is otherwise preloaded into each process, and a plain shell image lacks what that links to.
_NO_PRELOAD = (("CUDA_DISABLE_CONTROL", "true"),)


def plugins(settings: Settings, nvidias: Plugins) -> Plugins:
    release = catalogue.release(settings)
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


def health(settings: Settings, nvidias: Health) -> Health:
    """The same pods prove the GPUs: the shell on all of them, and the CUDA sample within a slice."""
    if not (settings.device_plugins_hami_version and nvidias.offers):
        return nvidias
    (whole,) = nvidias.offers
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
    return replace(nvidias, offers=(offer,), warnings=(*nvidias.warnings, advice))
