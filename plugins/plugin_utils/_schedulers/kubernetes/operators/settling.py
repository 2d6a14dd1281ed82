"""Waiting for what operators do once their pods are back on a Node: a driver's upgrade, and dividing the devices."""

from __future__ import annotations

from collections.abc import Sequence

from ...._components import health
from ...._components.operator_support import Operand
from ...._core.clock import until, wait_until
from ...._kube import drain
from ...._kube.node import Node
from ..node_access import NodeAccess
from . import drivers, operands
from .reboot_guard import RebootGuard

_DONE = "success"


def forget_results(access: NodeAccess) -> None:
    """Remove the label by which a stopped pod has reported the devices divided. Its next pod reports afresh."""
    if not (dividing := [each for each in access.operators.operands if each.result_label]):
        return
    access.refresh()
    stale = [each.result_label for each in dividing if not operands.pods_of([each], access.pods)]

    def forget(node: Node) -> None:
        node.labels = {key: value for key, value in node.labels.items() if not (key in stale and value == _DONE)}

    access.edit(forget)


def _unfinished(access: NodeAccess, dividing: Sequence[Operand]) -> list[str]:
    """List what the operators have yet to finish on the Node."""
    busy = [f"{each.name} {each.busy}" for each in access.operators.presences if each.busy]
    states = {each.result_label: access.node.labels.get(each.result_label, "not set") for each in dividing}
    return busy + [f"the devices are not divided ({key} is {state})" for key, state in states.items() if state != _DONE]


def _replace_plugins(access: NodeAccess) -> None:
    """Replace the plugins' pods that no label restarts, since they look for devices only as they start."""
    unlabelled = [each for each in access.operators.operands if each.is_plugin and not each.label]
    uids = {pod.uid for pod in operands.pods_of(unlabelled, access.pods)}
    timeout = access.host.settings.accel_drain_timeout
    drain.stop_daemon_pods(
        access.api, access.node.name, (), lambda pod: pod.uid in uids, timeout, access.session.report
    )


def await_settled(access: NodeAccess) -> None:
    """Wait until the operators have nothing left to do on the Node, and then observe the host again."""
    dividing = [each for each in access.operators.operands if each.result_label]
    if not (dividing or _unfinished(access, dividing)):
        return
    clock, timeout = access.api.clock, drivers.patience(access)
    limit, guard = until(clock, timeout), RebootGuard(access)

    def look_again() -> list[str]:
        access.refresh()
        guard.check()
        access.read_operators()
        if left := _unfinished(access, dividing):
            access.session.report(f"waiting for this to clear, {limit}: {left[0]}")
        return left

    if left := wait_until(clock, look_again, lambda found: not found, timeout, pause=3):
        raise health.failure(f"operator: after {timeout} s, {left[0]}")
    if dividing and access.host.planned.disruption:
        _replace_plugins(access)
    access.session.observe()
