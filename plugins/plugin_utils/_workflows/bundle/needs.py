"""What each host needs, from the same supplies as a real run: for its stack, for burn-in, and for the way back."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from ....module_utils._errors import Refusal
from ....module_utils._packages.model import Request
from ..._components import registry
from ..._core import burn_in_levels
from ..._core.plans import Situation
from ..._core.settings import load
from ..._core.supplies import Supplies
from ..._flow.state import HostState
from ..._plan import packages
from ..._plan import supplies as host_supplies
from ..._plan.target import Fleet
from ..._schedulers.kubernetes import supplies as cluster_supplies
from ..burn_in import supplies as burn_in_supplies
from ..burn_in import tools


@dataclass(frozen=True)
class Need:
    supplies: Supplies
    request: Request
    extra: str = ""  # what it is for, if the bundle can do without it


def _need(situation: Situation, *parts: Supplies, extra: str = "") -> Need:
    supplies = Supplies.combined([host_supplies.of_host(situation), *parts])
    request = packages.whole_request(situation)
    request["sources"], request["wants"] = list(supplies.repositories), list(supplies.packages)
    return Need(supplies, request, extra)


def _for_burn_in(situation: Situation) -> Iterator[Need]:
    """Yield the stack with the tools of each level. Only those of the inventory's own level have to exist."""
    stack = registry.observed_stack(situation.observed) | situation.target.versions
    kept = tools.request(situation, stack, [])["families"]
    for level in burn_in_levels.LEVELS:
        at_level = replace(situation, settings=replace(situation.settings, burn_in_level=level))
        extra = "" if level == situation.settings.burn_in_level else "burn-in's tools"
        try:
            need = _need(situation, burn_in_supplies.of(at_level), extra=extra)
        except Refusal as refusal:
            if not extra:
                raise
            yield _left_out(situation, extra, refusal)
            continue
        need.request["families"] += [family for family in kept if family not in need.request["families"]]
        yield need


def _left_out(situation: Situation, extra: str, refusal: Refusal) -> Need:
    return _need(situation, Supplies(unlisted=(f"Left out {extra}: {refusal.found}.",)), extra=extra)


def _previous(host: HostState) -> Iterator[Need]:
    """Yield the stack that the node has now, as an inventory would declare it, if the new one replaces it."""
    situation, now = host.situation(), registry.observed_stack(host.observed)
    if all(
        now.get(part, version) == version for part, version in situation.target.versions.items() if part != "kernel"
    ):
        return
    declared: dict[str, Any] = {}
    for support in registry.audits_of(host.observed):
        for choices in filter(None, support.declarations(host.settings, host.observed)):
            declared |= {name: value for each in choices for name, value in each.items() if name.endswith("_version")}
    extra = "the previous stack"
    try:
        checked = load(declared | {"kernel_version": now["kernel"]})
        values: dict[str, Any] = {name: getattr(checked, name) for name in (*declared, "kernel_version")}
        settings = replace(host.settings, accel_allow_untested=True, **values)
        target = Fleet({host.name: replace(host.member(), settings=settings)}, []).target(host.name)
        yield _need(replace(situation, settings=settings, target=target, updates="none"), extra=extra)
    except Refusal as refusal:
        yield _left_out(situation, extra, refusal)


def of(host: HostState, kubernetes: str) -> list[Need]:
    """List a host's needs. `kubernetes` is its cluster's version, if that is known."""

    def cluster_version() -> str:
        if not kubernetes:
            raise Refusal("The description has none", "", "")
        return kubernetes

    situation = host.situation()
    in_a_cluster = cluster_supplies.of(host.member(), None, cluster_version)
    return [_need(situation, in_a_cluster), *_for_burn_in(situation), *_previous(host)]
