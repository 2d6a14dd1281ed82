"""Workloads that a change would leave with no node, since it takes away the resource name that they ask for."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property

from ..._components.mellanox import kubernetes as rdma
from ..._core.errors import NotDrained
from ..._kube import node, pods
from ..._kube.api import Api, Rejected
from ..._kube.pods import COMPONENT, Pod
from ..base import Host
from . import resource_names
from .placement import in_cluster, pods_of


class Names:
    """Finds what goes away on each node, and reads what several nodes share only once."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._configured: dict[str, list[str] | None] = {}

    def _read_config(self, path: str) -> list[str] | None:
        try:
            found = self._api.get(path) or {}
            resources = json.loads(found["data"]["config.json"])["configList"]
            return [f"{each['resourcePrefix']}/{each['resourceName']}" for each in resources]
        except Rejected as error:
            if error.status != 403:
                raise
        except (KeyError, TypeError, ValueError):
            pass
        return None

    def _of_rdma(self, host: Host) -> list[str]:
        """List the names of the RDMA plugin that runs there. Without its configuration, the usual prefix tells them."""
        found = []
        for pod in pods_of(host.placement):
            for name in pod.config_maps if pod.labels.get(COMPONENT) == rdma.COMPONENT else ():
                if (path := f"/api/v1/namespaces/{pod.namespace}/configmaps/{name}") not in self._configured:
                    self._configured[path] = self._read_config(path)
                usual = [each for each in in_cluster(host.placement).node.allocatable if each.startswith("rdma/")]
                found += self._configured[path] or usual
        return found

    def changes(self, host: Host) -> tuple[set[str], set[str]]:
        """Give the names that go away, and those that the node will offer."""
        situation, own = host.situation(), in_cluster(host.placement).node
        if situation.policy.removes_plugins:
            return set(), set()
        asked = {name for pod in pods_of(host.placement) for name in pod.claims}
        return resource_names.changes(situation, host.planned, own, asked, self._of_rdma(host))

    @cached_property
    def _unscheduled(self) -> list[Pod]:
        return pods.unscheduled(self._api)

    def queued_in_vain(self, losses: Sequence[tuple[Host, set[str]]]) -> list[Pod]:
        """List the unscheduled pods that ask for a name which no Node will have any more."""
        going = {host.placement.name: names for host, names in losses if names}
        lost = set[str]().union(*going.values())
        if not (lost and _asking(self._unscheduled, lost)):
            return []
        for each in node.read_all(self._api):
            lost -= {name for name, amount in each.allocatable.items() if amount != "0"} - going.get(each.name, set())
        return _asking(self._unscheduled, lost)


def _asking(found: Iterable[Pod], names: Collection[str]) -> list[Pod]:
    return [
        pod
        for pod in found
        if COMPONENT not in pod.labels and not pod.leaving and any(name in names for name in pod.claims)
    ]


def require_consent(host: Host, going: set[str], coming: set[str], queued: Sequence[Pod] = ()) -> list[str]:
    """Refuse to strand a workload unasked, and give the plan's remark on the names."""
    if not going:
        return []
    offered = ", ".join(sorted(coming)) or "no other"
    if (stranded := _asking([*pods_of(host.placement), *queued], going)) and not host.settings.accel_drain_force:
        asked = going.intersection(name for pod in stranded for name in pod.claims)
        raise NotDrained(
            f"{pods.names(stranded, most=20)} asks for {', '.join(sorted(asked))}, which this change takes from the "
            f"node. It will offer {offered}",
            "no workload to ask for a name that goes away",
            "Stop them or change what they ask for, or set accel_drain_force=true to let them stay Pending",
        )
    victims = f", so {pods.names(stranded, most=20)} may stay Pending" if stranded else ""
    return [f"{', '.join(sorted(going))} goes away{victims}; the node will offer {offered}"]
