"""Refusing a node that is divided, shared or operated in such a way that the loads would not get its whole devices."""

from __future__ import annotations

from collections.abc import Sequence

from ....module_utils._errors import Refusal
from ..._components import registry
from ..._components.burn_in_support import Load
from ..._core import burn_in_levels
from ..._core.plans import Member, Plan, Situation
from ..._schedulers.base import Placement
from ..._schedulers.kubernetes.hami import add_on
from ..._schedulers.kubernetes.placement import NodePlacement
from . import devices, loads
from .fabric import needs


def _require_one_container(situation: Situation, from_images: Sequence[Load]) -> None:
    """Refuse several steps from images where the Job's containers cannot pass the devices on."""
    settings, observed = situation.settings, situation.observed
    count = len(observed["accelerators"])
    steps = sum(count if load.spread == "in turn" else 1 for load in from_images)
    if steps > 1 and (release := add_on.release_without_init_containers(Member(settings, situation.scope, observed))):
        raise Refusal(
            f"burn_in_images runs {steps} steps in one pod ({', '.join(load.check for load in from_images)}), "
            f"and HAMi {release} cannot pass the devices from one of its containers to the next",
            "at most one step from an image",
            "Run the other tools on the host, leave their checks out with burn_in_skip, or choose HAMi 2.10 or newer",
        )


def _require_plain_requests(situation: Situation, placement: Placement) -> None:
    """Refuse an operator or a DRA driver of which a Job cannot ask for each device once."""
    if not (isinstance(placement, NodePlacement) and (owner := placement.operators.with_plugin)):
        return
    offers = placement.judge(situation.settings, situation.observed).offers
    prefixes = registry.accelerators().resource_prefixes
    units = sum(offer.allocatable for offer in offers if offer.resource.startswith(prefixes))
    if owner.uses_claims or units > len(situation.observed["accelerators"]):
        how = "only by ResourceClaims" if owner.uses_claims else f"in {units} shares"
        raise Refusal(
            f"burn_in_images needs a pod with the whole devices, and {owner.name} hands them out {how}",
            "",
            "Run the tools on the host, or leave their checks out with burn_in_skip",
        )


def require_whole_devices(situation: Situation, placement: Placement, plan: Plan) -> None:
    """Refuse a node on which, after this plan, a load could not have each device to itself."""
    settings, observed = situation.settings, situation.observed
    if not observed["accelerators"] or (burn_in_levels.is_fabric_alone(settings) and not needs.all_reduce(settings)):
        return
    support = devices.support(devices.vendor(observed))
    support.require_loadable(situation, plan)
    chosen = loads.chosen(settings, observed)
    on_the_host = sorted({load.tool for load in chosen if load is not loads.HOST}.difference(settings.burn_in_images))
    if on_the_host and not support.has_host_libraries(situation):
        raise Refusal(
            f"The driver's libraries are in a container, so {', '.join(on_the_host)} cannot run on the host",
            "",
            "Name an image for each in burn_in_images, or leave its checks out with burn_in_skip",
        )
    if from_images := [load for load in chosen if load.tool in settings.burn_in_images]:
        _require_one_container(situation, from_images)
        _require_plain_requests(situation, placement)
