"""HAMi's scheduler in the flow. The plugins for each vendor's devices have providers of their own."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from .....module_utils._errors import Refusal
from .....module_utils._observation import Observation
from ...._components.base import Component, Peers, Resolution
from ...._core.plans import Member
from ...._core.settings import Settings
from ...._kube.api import Api
from ...._kube.manifests import ClusterTask
from . import catalogue, cluster, values


class Hami(Component):
    role = "device_plugins"
    components = (values.NVIDIA_PLUGIN,)

    def present(self, observed: Observation) -> bool:
        return bool(observed["accelerators"])

    def validate(self, settings: Settings) -> None:
        catalogue.tables(settings)
        if release := catalogue.release(settings):
            values.build(settings, release, values.Fleet("v1.0.0", ascend=True, nvidia=True))

    def resolve(self, member: Member, peers: Peers) -> Resolution:
        if member.settings.device_plugins_hami_memory_scaling is not None and cluster.vendor(member) != "nvidia":
            raise Refusal(
                f"device_plugins_hami_memory_scaling is set for a node with {cluster.vendor(member)} devices",
                "NVIDIA GPUs: only HAMi's NVIDIA code reads it, and an Ascend slice is a fixed part of the chip",
                "Set it for NVIDIA pools only",
            )
        if (release := catalogue.release(member.settings)) and release.is_untested:
            note = f"untested: The catalogue has no HAMi {release.version}, and takes it to be like the one before it"
            return Resolution(notes=(note,))
        return Resolution()

    def cluster_tasks(self, api: Api, members: Sequence[Member]) -> Mapping[str, Sequence[ClusterTask]]:
        return cluster.tasks(api, members)
