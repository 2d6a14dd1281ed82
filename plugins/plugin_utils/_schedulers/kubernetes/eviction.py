"""Draining a gated Node, and proving that nothing runs on it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from ..._components import registry
from ..._components.operator_support import Operand
from ..._core.clock import retry
from ..._core.errors import NotDrained
from ..._kube import drain, drainable, gate, node, pods
from ..._kube.api import Api
from ..base import Host
from ..occupants import GRACE, holders
from . import occupants, plugins
from .monitoring import exporters
from .node_access import NodeAccess
from .operators import operands, settling, take_over
from .placement import drain_limits, in_cluster

_FRESH = 3  # seconds for which the cluster's part of a proof holds


def _require_cordoned(current: node.Node) -> None:
    if not current.unschedulable:
        raise NotDrained("Someone uncordoned the Node", "", "Run again")


def _plugin_pods(access: NodeAccess) -> list[pods.Pod]:
    """List the pods that hand out devices. One that a drain has spared may keep them open, to watch their health."""
    theirs = [operand for operand in access.operators.operands if operand.is_plugin]
    return [*plugins.own_pods(access.pods), *operands.pods_of(theirs, access.pods)]


def _require_unoccupied(access: NodeAccess, staying: Sequence[pods.Pod] | None = None) -> None:
    """Ask the host what uses it. Before the evictions, only the host's own processes and the `staying` pods count."""

    def ask_the_host() -> None:
        activity = access.session.activity()
        found = holders(access.host.settings, access.host.observed, activity)
        if staying is None:
            occupants.refuse(activity, occupants.outside(found, _plugin_pods(access)), access.pods)
        else:
            occupants.refuse(activity, occupants.surviving(found, staying), staying)

    retry(access.api.clock, ask_the_host, NotDrained, GRACE, pause=2)


def require_vacant(current: node.Node, running: Sequence[pods.Pod]) -> None:
    """Raise NotDrained unless the Node is cordoned, and none of its pods is a workload or holds a device."""
    _require_cordoned(current)
    foreign = [pod for pod in running if pods.COMPONENT not in pod.labels]
    if back := [pod for pod in foreign if pod.is_workload or pod.holds_device(registry.accelerators())]:
        raise NotDrained(f"{pods.names(back)} runs on the drained node", "", "Keep it off and run again")


def _require_no_pods(access: NodeAccess) -> None:
    access.session.require_lock()
    access.refresh()
    require_vacant(access.node, access.pods)


def require_idle(access: NodeAccess) -> None:
    """Ask the cluster and then the host. If the host takes long to answer, the cluster is asked once more."""
    started = access.api.clock.monotonic()
    _require_no_pods(access)
    _require_unoccupied(access)
    if access.api.clock.monotonic() - started > _FRESH:
        _require_no_pods(access)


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
        staying = access.placement.staying(access.host.settings, access.host.observed)
        drainable.refuse_staying(staying, registry.accelerators())
        _require_unoccupied(access, staying)

    attempt = drain.Drain(access.api, access.node.name, drain_limits(access.host.settings), session.report, waited)
    try:
        attempt.run(require_ours, require_vacable)
    finally:
        if attempt.evicted:
            session.lost(sorted(map(str, attempt.evicted.values())))
    return attempt.awaited


def _stop(access: NodeAccess, labels: Sequence[str], stopped: Sequence[Operand], *first: gate.Edit) -> None:
    """Stop the DaemonSets that select these labels, and these of the operators'. `first` goes in the same patch."""
    labels = [*labels, *operands.labels(stopped)]
    edits = [*first, gate.pause(labels)]
    if any(operand.daemon_set for operand in stopped):  # only the taint keeps those off, and verification lifts it
        edits.append(gate.close(access.node.annotations.get(node.REASON, "")))
    access.edit(*edits)
    timeout, is_evicted = access.host.settings.accel_drain_timeout, partial(operands.is_evicted, stopped)
    drain.stop_daemon_pods(
        access.api, access.node.name, [*labels, node.VERIFIED], is_evicted, timeout, access.session.report
    )


def _pause_daemon_sets(access: NodeAccess, *, keep_plugins: bool) -> None:
    """Stop the DaemonSets that use the devices. An operator's go in turn, since each needs the next in order to end."""
    settings, observed, operators = access.host.settings, access.host.observed, access.operators
    labels = [*plugins.foreign_pause_labels(settings, observed, access.pods), *exporters.LABELS]
    if not keep_plugins:
        labels += plugins.selector_labels()
    clients = [operand for operand in operators.operands if not operand.is_plugin]
    _stop(access, labels, clients, plugins.before_pause(settings, observed, access.pods))
    if keep_plugins:
        return
    settling.forget_results(access)
    if their_plugins := [operand for operand in operators.operands if operand.is_plugin]:
        _stop(access, (), their_plugins)
    if drivers := take_over.labels_to_pause(access.host.plan, operators.presences):
        _stop(access, drivers, ())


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
