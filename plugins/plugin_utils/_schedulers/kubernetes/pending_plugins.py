"""What only the collection's own new defaults ask of a node's plugins waits for consent to a drain."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from ..._components.amd import host as access
from ..._components.nvidia import toolkit
from ..._core.model import Change
from ..._core.plans import HostPlan, Situation
from ..._kube import pods
from ..._kube.node import Node
from ..._kube.pods import COMPONENT
from . import earlier_defaults, plugins

if TYPE_CHECKING:
    from ..._plan.node import Circumstances

_HOW = "That takes a drain: run rolling_upgrade.yml, or set accel_allow_drain=true"


def _may_wait(situation: Situation, around: Circumstances, node: Node) -> bool:
    """Tells whether the node serves, and the run has no consent to end that."""
    allowed = situation.settings.accel_allow_drain
    if around.mode in ("upgrade", "rollback") if allowed is None else allowed:
        return False
    return bool(around.workloads) or not (node.gated or node.labels.keys().isdisjoint(plugins.SELECTOR_LABELS))


def _is_tested(situation: Situation, host: HostPlan, in_cluster: tuple[Change, ...]) -> bool:
    """Tells whether a node that has passed gets the test pod all the same."""
    return (
        situation.open_change is not None
        or any(change.role == plugins.ROLE for change in in_cluster)
        or any(change.role == access.ROLE and change.diff for change in host.changes)
    )


def settle(
    situation: Situation, around: Circumstances, host: HostPlan, in_cluster: tuple[Change, ...], *, proven: bool
) -> tuple[HostPlan, tuple[Change, ...]]:
    """Gives both parts of the plan with those changes in them, or else with notes that they are pending.

    `proven` says that the node has passed as it is. A drain that is due anyway brings them along.
    """
    node, closing = around.node, []
    if node is None or plugins.ROLE not in situation.scope or host.direction != "forward":
        return host, in_cluster
    if around.mode != "rollback":
        host = replace(host, changes=(*host.changes, *toolkit.opening(situation)))
        closing = toolkit.closing(situation)
    whole = replace(host, changes=(*host.changes, *closing)), in_cluster
    if not _may_wait(situation, around, node):
        return whole
    rest = in_cluster
    if old := plugins.under_earlier_defaults(situation.settings, situation.observed, around.pods):
        others = (change for change in in_cluster if change.role != plugins.ROLE)
        rest = (*others, *plugins.changes(situation, node, around.pods, kept=old))
    unprovable = any(pod.labels[COMPONENT] in earlier_defaults.UNPROVABLE for pod in old)
    if any(change.disruption for change in (*host.changes, *host.after_verification, *rest)) or (
        unprovable and (not proven or _is_tested(situation, host, rest))
    ):
        return whole
    waiting = [change.summary for change in closing if change.summary]
    waiting += [f"replace {pods.names(old)}, whose defaults have changed"] if old else []
    return replace(host, notes=(*host.notes, *(f"pending: {text}. {_HOW}" for text in waiting))), rest
