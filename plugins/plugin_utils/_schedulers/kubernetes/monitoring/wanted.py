"""Whether a node is monitored, and what follows from that."""

from __future__ import annotations

from collections.abc import Sequence

from .....module_utils._observation import Observation
from ...._components.nvidia import toolkit
from ...._core.plans import Member
from ...._core.settings import Settings
from ...._kube.api import Api, Object
from ...._kube.node import Node
from . import exporters, prometheus

ROLE = "monitoring"


def decided(settings: Settings, scope: frozenset[str]) -> bool | None:
    """None leaves the node as it is."""
    if ROLE not in scope:
        return None
    return True if settings.monitoring_enabled is None and scope == {ROLE} else settings.monitoring_enabled


def is_on(settings: Settings, scope: frozenset[str], node: Node | None) -> bool:
    if (choice := decided(settings, scope)) is not None:
        return choice
    return not node.labels.keys().isdisjoint(exporters.LABELS) if node else bool(settings.monitoring_enabled)


def _vendors(observed: Observation) -> list[str]:
    return sorted({device["vendor"] for device in observed["accelerators"]})


def labels(observed: Observation) -> dict[str, str]:
    return {exporters.label(vendor): "true" for vendor in _vendors(observed)}


def objects(api: Api, members: Sequence[Member]) -> dict[str, Object]:
    """For the members of one pool."""
    monitored = [member for member in members if decided(member.settings, member.scope)]
    found: dict[str, Object] = {}
    closing = (
        each
        for each in members
        if toolkit.ROLE in each.scope and toolkit.is_wanted_closed(each.settings, each.observed)
    )
    if member := next(closing, None):  # whether or not the run is about monitoring
        found |= exporters.nvidia_as_deployed(api, member.settings)
    if not monitored:
        return found
    settings = monitored[0].settings
    found |= prometheus.plain(settings)
    if api.get(f"/apis/{prometheus.OPERATOR}"):
        found |= prometheus.for_operator(settings)
    for vendor in sorted({vendor for member in monitored for vendor in _vendors(member.observed)}):
        found |= exporters.OBJECTS[vendor](settings)
    return found
