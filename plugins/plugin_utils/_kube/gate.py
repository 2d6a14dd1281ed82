"""Edits that take a Node out of service and put it back. A cordon that was there already is never ours to lift."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from ...module_utils._system.secrets import scrub
from .._core.maintenance_record import Maintenance
from .node import GATE_TAINT, MAINTENANCE, POOL, REASON, VERIFIED, Node, edited

Edit = Callable[[Node], None]
_PAUSED = "paused"


def as_shown(reason: str) -> str:
    """Return a reason as a gated Node shows it."""
    return scrub(reason)[:2000]


def close(reason: str) -> Edit:
    """Return the edit that cordons and taints a Node, and records whether the cordon is ours."""

    def edit(node: Node) -> None:
        state = node.state
        registered_closed = node.tainted and not state.gated
        cordoned = state.cordoned or not node.unschedulable
        node.state = replace(state, gated=True, cordoned=cordoned, failed=state.failed or registered_closed)
        node.unschedulable = True
        put_taint(node)
        node.labels.pop(VERIFIED, None)
        node.annotations[REASON] = as_shown(reason)

    return edit


def put_taint(node: Node) -> None:
    """Give a Node the gate's taint."""
    if not node.tainted:
        node.taints.append(dict(GATE_TAINT))


def lift_taint(node: Node) -> None:
    """Remove the gate's taint, which lets DaemonSets in. They tolerate the cordon, which keeps other pods off."""
    node.taints = [taint for taint in node.taints if taint["key"] != GATE_TAINT["key"]]


def pause(keys: Sequence[str]) -> Edit:
    """Return the edit that makes the DaemonSets which select these labels leave, and records the labels' values."""

    def edit(node: Node) -> None:
        running = {key: node.labels[key] for key in keys if node.labels.get(key, _PAUSED) != _PAUSED}
        node.state = replace(node.state, paused=node.state.paused | running)
        node.labels.update(dict.fromkeys(running, _PAUSED))

    return edit


def resume_only(keys: Collection[str]) -> Edit:
    """Return the edit that gives these labels their values back, if they are paused."""

    def edit(node: Node) -> None:
        paused = node.state.paused
        node.labels.update({key: paused[key] for key in keys if key in paused and node.labels.get(key) == _PAUSED})
        node.state = replace(node.state, paused={key: value for key, value in paused.items() if key not in keys})

    return edit


def resume(node: Node) -> None:
    """Give all the paused labels their values back."""
    resume_only(node.state.paused)(node)


def unpause(keys: Collection[str]) -> Edit:
    """Return the edit that sets those of these labels to true that are paused, though no record says so."""

    def edit(node: Node) -> None:
        node.labels.update({key: "true" for key in keys if node.labels.get(key) == _PAUSED})

    return edit


def unpaused(node: Node) -> Node:
    """Return a Node as it would be with no label paused."""
    return edited(node, resume) if _PAUSED in node.labels.values() else node


def quarantine(reason: str) -> Edit:
    """Return the edit that closes the gate until a new pass is recorded."""

    def edit(node: Node) -> None:
        close(reason)(node)
        node.state = replace(node.state, failed=True, evidence=None)

    return edit


def require_new_pass(node: Node) -> None:
    """Quarantine a gated Node, and keep its reason."""
    quarantine(node.annotations.get(REASON, ""))(node)


def record_maintenance(record: Maintenance | None, pool: str) -> Edit:
    """Return the edit that records a maintenance, or its end. Either way the Node then needs a new pass."""

    def edit(node: Node) -> None:
        if record:
            quarantine(str(record))(node)
            node.labels.setdefault(POOL, pool)  # by which other runs count it, and which it lacks if it registered anew
            node.annotations[MAINTENANCE] = json.dumps(record.stored, sort_keys=True)
        else:
            require_new_pass(node)
            node.annotations.pop(MAINTENANCE, None)

    return edit


def record(evidence: str, stack: dict[str, str]) -> Edit:
    """Return the edit that records a pass."""

    def edit(node: Node) -> None:
        node.state = replace(node.state, failed=False, evidence=evidence, stack=stack)

    return edit


def release(*, verified: bool) -> Edit:
    """Return the edit that opens the gate, unless the Node is quarantined."""

    def edit(node: Node) -> None:
        resume(node)
        if node.state.failed:  # until a pass is recorded
            close(node.annotations.get(REASON, "It has not been verified"))(node)
            return
        lift_taint(node)
        if node.state.cordoned:
            node.unschedulable = False
        node.state = replace(node.state, gated=False, cordoned=False)
        node.annotations.pop(REASON, None)
        if verified:
            node.labels[VERIFIED] = "true"

    return edit
