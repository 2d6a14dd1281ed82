"""Waiting for the drivers that operators load, which come up only after the kubelet and may be built first."""

from __future__ import annotations

from collections.abc import Sequence

from ...._components import health, registry
from ...._components.operator_support import Presence
from ...._core.clock import until, wait_until
from ...._kube import gate, pods
from ..node_access import NodeAccess


def _awaited(access: NodeAccess) -> list[Presence]:
    return access.operators.without_driver(access.host.observed)


def _waits_at_the_gate(access: NodeAccess, presence: Presence) -> bool:
    """Tell whether the driver's pod has yet to get onto the Node. A driver that no label selects tolerates the gate."""
    has_pod = any(pods.paused_by(pod, [presence.driver_label]) and not pod.leaving for pod in access.pods)
    return bool(presence.driver_label) and not has_pod


def _let_in(access: NodeAccess, awaited: Sequence[Presence], reason: str) -> None:
    """Let the drivers' pods onto the Node, and keep the gate's taint on whenever they are there.

    The taint is all that holds meanwhile, since a driver's pod may lift any cordon as it starts.
    """
    edits = [gate.close(reason), gate.resume_only([each.driver_label for each in awaited])]
    if any(_waits_at_the_gate(access, each) for each in awaited):
        edits.append(gate.lift_taint)
    access.edit(*edits)


def patience(access: NodeAccess) -> int:
    """Return the seconds that the Node's operators get for their drivers."""
    allowances = (registry.vendor(each.vendor).operator.driver_timeout for each in access.operators.presences)
    return max(access.host.settings.accel_verify_timeout, *allowances)


def await_loaded(access: NodeAccess, reason: str) -> None:
    """Wait until each operator has loaded its driver, or fail the verification.

    Its other pods stay paused until then. The driver's pod writes their labels back as it found them when it started,
    which would undo a resumption in between.
    """
    if not _awaited(access):
        return
    clock, session = access.api.clock, access.session
    timeout = patience(access)
    limit = until(clock, timeout)

    def look_again() -> list[Presence]:
        access.refresh()
        _let_in(access, _awaited(access), reason)
        session.observe()
        if left := _awaited(access):
            session.report(f"waiting for the driver of {left[0].name}, {limit}")
        return left

    if left := wait_until(clock, look_again, lambda found: not found, timeout, pause=3):
        raise health.failure(f"driver: {left[0].name} has not loaded it within {timeout} s; read the log of its pod")
