"""What only the collection's own new defaults ask of a node's plugins waits for consent to a drain."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..._components.nvidia import toolkit
from ..._core.model import Change
from ..._core.plans import Plan, Situation
from ..._kube import pods
from ..._kube.node import Node
from ..._kube.pods import COMPONENT, Pod
from . import earlier_defaults, plugins

_HOW = "That takes a drain: run rolling_upgrade.yml, or set accel_allow_drain=true"


def _may_wait(situation: Situation, node: Node, running: Sequence[Pod]) -> bool:
    """Tell whether the node serves, and the run has no consent to end that."""
    if situation.policy.allows_drain(situation.settings):
        return False
    return any(pod.is_workload for pod in running) or (not node.gated and plugins.is_selected(node))


def _is_tested(situation: Situation, plan: Plan) -> bool:
    """Tell whether a node that has passed gets the test pod all the same."""
    changes_plugins = any(change.role == plugins.ROLE for change in plan.cluster_changes)
    return situation.open_change is not None or changes_plugins or plan.host.changes_access


def _with_host_changes(plan: Plan, changes: Sequence[Change]) -> Plan:
    return replace(plan, host=replace(plan.host, changes=(*plan.host.changes, *changes)))


def complete(situation: Situation, node: Node, running: Sequence[Pod], plan: Plan, *, proven: bool) -> Plan:
    """Return the plan with those changes in it, or else with notes that they are pending.

    `proven` says that the node has passed as it is. A drain that is due anyway brings them along.
    """
    if plugins.ROLE not in situation.scope or plan.host.direction != "forward":
        return plan
    closing: list[Change] = []
    if not situation.policy.rolls_back:
        plan = _with_host_changes(plan, toolkit.opening(situation))
        closing = toolkit.closing(situation)
    whole = _with_host_changes(plan, closing)
    if not _may_wait(situation, node, running):
        return whole

    waiting = [change.summary for change in closing if change.summary]
    if old := plugins.under_earlier_defaults(situation.settings, situation.observed, running):
        others = [change for change in plan.cluster_changes if change.role != plugins.ROLE]
        plan = replace(plan, cluster_changes=(*others, *plugins.changes(situation, node, running, kept=old)))
        waiting.append(f"replace {pods.names(old)}, whose defaults have changed")
    unprovable = any(pod.labels[COMPONENT] in earlier_defaults.UNPROVABLE for pod in old)
    if plan.disruption or (unprovable and (not proven or _is_tested(situation, plan))):
        return whole
    notes = (*plan.host.notes, *(f"pending: {text}. {_HOW}" for text in waiting))
    return replace(plan, host=replace(plan.host, notes=notes))
