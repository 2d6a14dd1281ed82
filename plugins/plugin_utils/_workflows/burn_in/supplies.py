"""The packages and images of the burn-in that the inventory asks for."""

from __future__ import annotations

from ..._components import registry
from ..._core.plans import Situation
from ..._core.supplies import Supplies
from ..._core.variables.burn_in_fabric import TOOL
from . import loads, tools
from .fabric import needs


def of(situation: Situation) -> Supplies:
    """Return what burn_in_level needs on the target stack, for a host that has none of the tools."""
    return at_any_level(situation) if situation.settings.burn_in_level else Supplies()


def at_any_level(situation: Situation) -> Supplies:
    """Return the same for burn_in.yml, which has a level even if the inventory names none."""
    settings, observed = situation.settings, situation.observed
    programs = tools.host_programs(settings, observed)
    used = [load.tool for load in loads.chosen(settings, observed)]
    if observed["rdma_adapters"] and needs.perftests(settings):  # their ports may show only once they have a driver
        used.append(TOOL)
        if TOOL not in settings.burn_in_images:
            programs.append("ib_write_bw")

    without_packages = observed.copy()
    without_packages["packages"] = observed["packages"].copy()
    without_packages["packages"]["versions"] = {}
    stack = registry.observed_stack(observed) | situation.target.versions
    missing = tools.needed(settings, without_packages, stack, dict.fromkeys(programs))
    request = tools.request(situation, stack, missing.packages)
    return Supplies(
        repositories=tuple(request["sources"]),
        packages=tuple(request["wants"]),
        images=tuple(settings.burn_in_images[tool] for tool in used if tool in settings.burn_in_images),
    )
