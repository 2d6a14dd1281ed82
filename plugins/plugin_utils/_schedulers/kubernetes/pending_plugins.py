"""What only the collection's own new defaults ask of a node's plugins waits for consent to a drain."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..._core.model import Change
from ..._core.plans import PLUGINS_ROLE, Plan, Situation
from ..._kube import pods
from ..._kube.node import Node
from ..._kube.pods import COMPONENT, Pod
from . import plugins

_HOW = "That takes a drain: run rolling_upgrade.yml, or set accel_allow_drain=true"


def _may_wait(situation: Situation, node: Node, running: Sequence[Pod]) -> bool:
    """Tell whether the node serves, and the run has no consent to end that."""
    if situation.policy.allows_drain(situation.settings):
        return False
    return any(pod.is_workload for pod in running) or (not node.gated and plugins.is_selected(node))


def _is_tested(situation: Situation, plan: Plan) -> bool:
    """Tell whether a node that has passed gets the test pod all the same."""
    changes_plugins = any(change.role == PLUGINS_ROLE for change in plan.cluster_changes)
    return situation.open_change is not None or changes_plugins or plan.host.changes_access


def _is_unprovable(pod: Pod) -> bool:
    """Tell whether the test pod would fail under this plugin, which has the earlier defaults."""
    component = pod.labels[COMPONENT]
    return component in plugins.components()[component].unprovable_as_before


def _with_host_changes(plan: Plan, changes: Sequence[Change]) -> Plan:
    return replace(plan, host=replace(plan.host, changes=(*plan.host.changes, *changes)))


def with_notes(plan: Plan, notes: Sequence[str]) -> Plan:
    return replace(plan, host=replace(plan.host, notes=(*plan.host.notes, *notes)))


def complete(situation: Situation, node: Node, running: Sequence[Pod], plan: Plan, *, proven: bool) -> Plan:
    """Return the plan with those changes in it, or else with notes that they are pending.

    `proven` says that the node has passed as it is. A drain that is due anyway brings them along.
    """
    if PLUGINS_ROLE not in situation.scope or plan.host.direction != "forward":
        return plan
    pending: list[Change] = []
    if not situation.policy.rolls_back:
        for support in plugins.all_supports():
            plan = _with_host_changes(plan, support.host_changes(situation))
            pending += support.pending_host_changes(situation)
    whole = _with_host_changes(plan, pending)
    if not _may_wait(situation, node, running):
        return whole

    waiting = [change.summary for change in pending if change.summary]
    if old := plugins.under_earlier_defaults(situation.settings, situation.observed, running):
        others = [change for change in plan.cluster_changes if change.role != PLUGINS_ROLE]
        plan = replace(plan, cluster_changes=(*others, *plugins.changes(situation, node, running, kept=old)))
        waiting.append(f"replace {pods.names(old)}, whose defaults have changed")
    if plan.disruption or (any(map(_is_unprovable, old)) and (not proven or _is_tested(situation, plan))):
        return whole
    return with_notes(plan, [f"pending: {text}. {_HOW}" for text in waiting])
