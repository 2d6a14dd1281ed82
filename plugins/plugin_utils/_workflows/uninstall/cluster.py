"""The cluster's part of an uninstall. Its objects go with the last Node that needs them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from ..._core.text import some
from ..._flow.state import HostState
from ..._kube import node
from ..._kube.api import Api
from ..._plan import budgets
from ..._schedulers.kubernetes import obstacles
from ..._schedulers.kubernetes.scheduler import Kubernetes
from . import objects


def _staying(api: Api, leaving: Sequence[HostState]) -> list[str]:
    """Name the Nodes that go on needing the cluster's objects."""
    names = {host.placement.name for host in leaving}
    return [each.name for each in node.read_all(api) if node.STATE in each.annotations and each.name not in names]


def _refuse_drains_without_room(cluster: Kubernetes, hosts: Sequence[HostState]) -> None:
    """Refuse the hosts whose budgets are used up. Each is back before the next drains, so room for one is enough."""
    if not (drained := [host for host in hosts if host.is_pending and host.planned.disruption]):
        return
    members = budgets.census(cluster.budgets, cluster.capacity(), (host.placement for host in drained))
    usage = budgets.usage(cluster.budgets, members)
    room = usage.room
    for host in drained:
        full = [budget for budget in cluster.budgets(host.placement) if room[budget] < 1]
        if full and host.placement.available:
            host.refuse(usage.used_up(full[0]))


def reserve(cluster: Kubernetes, hosts: Sequence[HostState], *, check_mode: bool) -> list[str]:
    """Refuse what the cluster would refuse, and take its lock. Return the title of each removal that is due."""
    api = cluster.connection
    cluster.set_budgets(hosts)
    obstacles.review_pods(hosts, api)
    _refuse_drains_without_room(cluster, hosts)
    leaving = [host for host in hosts if host.is_pending]
    rights = [("patch", "", "nodes", "")]
    if any(host.planned.disruption for host in leaving):
        rights.append(("create", "", "pods/eviction", ""))
    api.require_rights(rights)
    removals = [] if _staying(api, leaving) else objects.removals(api, cluster.settings)[0]
    for task in removals:
        task.apply(api, dry_run=True)
    if not check_mode:
        cluster.lock(leaving, cluster.settings.accel_lock_takeover)
    return [task.title for task in removals]


def remove_objects(cluster: Kubernetes, say: Callable[[str], None]) -> Iterator[str]:
    """Remove the cluster's objects unless a Node still needs them, and unlock. Yield the title of each."""
    try:
        cluster.require_lock()
        if staying := _staying(cluster.connection, ()):
            say(f"The cluster's objects stay for {some(staying, 6)}.")
            return
        removals, hidden = objects.removals(cluster.connection, cluster.settings)
        if hidden:
            say(f"The kubeconfig may not list {', '.join(hidden)}. Any of the collection's are still there.")
        for task in removals:
            task.apply(cluster.connection, dry_run=False)
            yield task.title
    finally:
        cluster.unlock()
