"""Burn-in's part of a node's plan."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ....module_utils._errors import Refusal
from ....module_utils._observation import Observation
from ..._core import burn_in_levels
from ..._core.model import Change, Disruption, Fault
from ..._core.plans import Situation
from ..._kube.node import Node
from ..._plan import forward
from ..._plan.target import observed_stack
from . import evidence, floors

ROLE = "burn_in"
_ATTACH = Change(ROLE, "attach to the burn-in that an earlier run started")


def _start(situation: Situation) -> Change:
    level, seconds = burn_in_levels.asked(situation.settings)
    floors.rows(situation.settings)  # bad rows are refused now
    return Change(ROLE, f"burn in: {level}, with {burn_in_levels.spell(seconds)} of sustained load", Disruption.RESTART)


def own(situation: Situation, node: Node | None, mode: str) -> Change:
    """For burn_in.yml, and for any run that meets a node under load."""
    if not evidence.recorded(situation.observed, node).running:
        if situation.open_change:
            raise Refusal("An earlier change is unfinished", "a settled stack to test", "Run node_setup.yml first")
        return _start(situation)
    if mode == burn_in_levels.MODE or (_asks(situation, mode) and not forward.plan(situation).changes):
        return _ATTACH
    raise Refusal(
        "A burn-in was started on this node and has not been judged",
        "its verdict before any other change",
        "Run burn_in.yml, which attaches to it. `systemctl stop accel-nodes-burn-in` on the node cuts it short",
    )


def _asks(situation: Situation, mode: str) -> bool:
    return ROLE in situation.scope and mode in ("setup", "upgrade") and situation.settings.burn_in_level is not None


def asked(situation: Situation, node: Node | None, mode: str, stack: Mapping[str, str]) -> tuple[Change, ...]:
    """For set-up and upgrade. `stack` is what the node will have."""
    if not _asks(situation, mode):
        return ()
    holds = stack == observed_stack(situation.observed) and evidence.suffices(
        situation.settings, situation.observed, node
    )
    return () if holds else (_start(situation),)


def failure(observed: Observation, node: Node | None) -> tuple[Fault, ...]:
    """What keeps the node out until it passes a burn-in: a failed one, or a device that came after its pass."""
    record = evidence.recorded(observed, node)
    if new := evidence.untested_devices(record, observed):
        remedy = f"The node passed {record.level} before that, and stays out until it passes again: run burn_in.yml"
        return (Fault("burn-in", f"{'; '.join(map(str, new))}. {remedy}"),)
    if record.outcome != "failed":
        return ()
    remedy = f"only burn_in.yml at that level or a higher one releases the node: {record.reason}"
    return (Fault("burn-in", f"{record.level} failed at {record.at}, and {remedy}"),)


def is_due(changes: Iterable[Change]) -> bool:
    return any(change.role == ROLE for change in changes)


def attaches(changes: Iterable[Change]) -> bool:
    return _ATTACH in changes
