"""The resource names that a change of plugin or of MIG layout takes from a node."""

from __future__ import annotations

import re
from collections.abc import Collection

from ..._components.mellanox import kubernetes as rdma
from ..._components.nvidia import host as nvidia
from ..._components.nvidia import mig
from ..._components.nvidia.kubernetes import RESOURCE as NVIDIA_GPU
from ..._core import snapshots
from ..._core.model import Offer
from ..._core.plans import Plan, Situation
from ..._kube.node import PREFIX, Node
from . import plugins
from .hami.values import NVIDIA_PLUGIN as HAMI_PLUGIN

# The vendors' domains also have names of adapters, which other plugins offer.
_ACCELERATOR = re.compile(r"nvidia\.com/(gpu|mig-.+)|huawei\.com/Ascend.+")
_OF_HAMI = re.compile(r"nvidia\.com/(gpumem|gpumem-percentage|gpucores|priority)")  # that no Node advertises


def replaces_plugin(plan: Plan) -> bool:
    return any(change.role == plugins.ROLE and change.disruption for change in plan.cluster_changes)


def _new_layout(situation: Situation, plan: Plan) -> dict[int, tuple[str, ...]] | None:
    """Give the MIG layout that the plan makes, if it makes one."""
    settings, observed = situation.settings, situation.observed
    if not (plan.host.reboot and any(device["vendor"] == "nvidia" for device in observed["accelerators"])):
        return None
    declared = settings.nvidia_mig_layout is not None and nvidia.ROLE in situation.scope
    wanted, present = mig.wanted(settings, observed) if declared else None, mig.in_the_units(observed)
    if plan.host.direction == "forward" or not (before := snapshots.to_return_to(observed["journal"])):
        return wanted
    if before["files"].keys().isdisjoint(unit.path for unit in mig.units({0: ()})):
        return None
    # The old layout is on the node alone. An inventory that has been taken back tells it; else no instance is sure.
    return wanted if wanted not in (None, present) else {}


def _nvidia_names(situation: Situation, layout: dict[int, tuple[str, ...]]) -> set[str]:
    if situation.settings.device_plugins_nvidia_mig_strategy != "mixed":
        return {NVIDIA_GPU}
    names = {f"nvidia.com/mig-{profile.replace('+', '.')}" for profiles in layout.values() for profile in profiles}
    whole = not all(map(layout.get, range(len(situation.observed["accelerators"]))))
    return names | {NVIDIA_GPU} if whole else names


def _keeps_rdma_plugin(situation: Situation, plan: Plan) -> bool:
    settings = situation.settings
    taken_back = plan.host.direction == "rollback" and "mofed" not in plan.host.stack
    return rdma.runs(settings, situation.observed) and bool(settings.device_plugins_rdma_enabled or not taken_back)


def _is_part_of(name: str, offers: Collection[Offer]) -> bool:
    return any(offer.sliced and name.rpartition("-")[0] == offer.resource for offer in offers)


def changes(
    situation: Situation, plan: Plan, node: Node, asked: Collection[str], of_rdma: Collection[str]
) -> tuple[set[str], set[str]]:
    """Give the names that go away, and those that the node will offer.

    `asked` are those that its pods hold, and `of_rdma` those of the collection's RDMA plugin as it runs now.
    """
    settings, layout = situation.settings, _new_layout(situation, plan)
    if layout is None and not (replaces_plugin(plan) or of_rdma):
        return set(), set()
    present = {name for name, amount in node.allocatable.items() if amount != "0"}.union(asked)
    offers = plugins.judge(settings, situation.observed).offers
    coming = {offer.resource for offer in offers if _ACCELERATOR.fullmatch(offer.resource)}
    coming = coming if layout is None else _nvidia_names(situation, layout)
    going: set[str] = set()
    if coming and (layout is not None or replaces_plugin(plan)):  # a driver that is down tells no names
        going = {name for name in present - coming if _ACCELERATOR.fullmatch(name) and not _is_part_of(name, offers)}
    if f"{PREFIX}{HAMI_PLUGIN}" in node.labels and not settings.device_plugins_hami_version:
        going.update(filter(_OF_HAMI.fullmatch, present))
    if _keeps_rdma_plugin(situation, plan) and of_rdma:
        coming.add(settings.device_plugins_rdma_resource)
    if replaces_plugin(plan) or plan.host.direction == "rollback":
        going.update(present.intersection(of_rdma) - coming)
    return going, coming
