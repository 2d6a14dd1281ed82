"""Draining a gated Node, and proving that nothing runs on it."""

from __future__ import annotations

from collections.abc import Sequence

from ..._components import registry
from ..._core.clock import retry
from ..._core.errors import NotDrained
from ..._kube import drain, drainable, gate, node, pods
from ..._kube.api import Api
from ..base import Host
from ..occupants import GRACE, holders
from . import occupants, plugins
from .monitoring import exporters
from .node_access import NodeAccess
from .placement import drain_limits, in_cluster

_FRESH = 3  # seconds for which the cluster's part of a proof holds


def _require_cordoned(current: node.Node) -> None:
    if not current.unschedulable:
        raise NotDrained("Someone uncordoned the Node", "", "Run again")


def _require_unoccupied(access: NodeAccess, staying: Sequence[pods.Pod] | None = None) -> None:
    """Ask the host what uses it. Before the evictions, only the host's own processes and the `staying` pods count."""

    def ask_the_host() -> None:
        activity = access.session.activity()
        found = holders(access.host.settings, access.host.observed, activity)
        if staying is None:
            occupants.refuse(activity, found, access.pods)
        else:
            occupants.refuse(activity, occupants.surviving(found, staying), staying)

    retry(access.api.clock, ask_the_host, NotDrained, GRACE, pause=2)


def _require_no_pods(access: NodeAccess) -> None:
    access.session.require_lock()
    access.refresh()
    _require_cordoned(access.node)
    foreign = [pod for pod in access.pods if pods.COMPONENT not in pod.labels]
    if back := [pod for pod in foreign if pod.is_workload or pod.holds_device(registry.accelerators())]:
        raise NotDrained(f"{pods.names(back)} runs on the drained node", "", "Keep it off and run again")


def require_idle(access: NodeAccess) -> None:
    """Ask the cluster and then the host. If the host takes long to answer, the cluster is asked once more."""
    started = access.api.clock.monotonic()
    _require_no_pods(access)
    _require_unoccupied(access)
    if access.api.clock.monotonic() - started > _FRESH:
        _require_no_pods(access)


def _foreign_pause_labels(access: NodeAccess) -> list[str]:
    return plugins.foreign_pause_labels(access.host.settings, access.host.observed, access.pods)


def _evict_workloads(access: NodeAccess, waited: float | None = None) -> str:
    """Evict the workloads, and record those that it has cost, whatever ends it. `waited` is as for `Drain`."""
    session = access.session

    def require_ours() -> None:
        session.require_lock()
        current = node.read(access.api, access.node.name)
        _require_cordoned(current)
        if current.state.gated and not current.tainted:  # verification lifts it, and many pods tolerate a cordon
            access.edit(gate.close(current.annotations.get(node.REASON, "")))

    def require_vacable() -> None:
        access.refresh()
        paused = _foreign_pause_labels(access)
        drainable.refuse_staying(access.pods, paused, registry.accelerators())
        _require_unoccupied(access, [pod for pod in access.pods if drainable.stays(pod, paused)])

    attempt = drain.Drain(access.api, access.node.name, drain_limits(access.host.settings), session.report, waited)
    try:
        attempt.run(require_ours, require_vacable)
    finally:
        if attempt.evicted:
            session.lost(sorted(map(str, attempt.evicted.values())))
    return attempt.awaited


def _pause_daemon_sets(access: NodeAccess, *, keep_plugins: bool) -> None:
    settings = access.host.settings
    labels = _foreign_pause_labels(access)
    if not keep_plugins:
        labels += plugins.selector_labels()
    labels += exporters.LABELS
    access.edit(plugins.before_pause(settings, access.host.observed, access.pods), gate.pause(labels))
    drain.await_paused(
        access.api, access.node.name, [*labels, node.VERIFIED], settings.accel_drain_timeout, access.session.report
    )


def evict(access: NodeAccess, *, keep_plugins: bool) -> None:
    """Evict the workloads, and then pause the DaemonSets that hold the devices."""
    _evict_workloads(access)
    _pause_daemon_sets(access, keep_plugins=keep_plugins)


def evict_unless_waiting(access: NodeAccess, waited: float) -> str:
    """Do as `evict`, but stop at workloads that are left to finish, and then name them."""
    if not (names := _evict_workloads(access, waited)):
        _pause_daemon_sets(access, keep_plugins=False)
    return names


def awaited(api: Api, host: Host) -> str:
    """Name the workloads that are left to finish. There are none once someone has opened or taken over the gate."""
    gated = in_cluster(host.placement).node
    current = node.read(api, gated.name)
    if not current.unschedulable or current.annotations.get(node.REASON) != gated.annotations.get(node.REASON):
        return ""
    workloads = [pod for pod in pods.live(api, gated.name) if pod.is_workload]
    return drainable.describe(workloads, drain.awaited(api, workloads, drain_limits(host.settings)))
