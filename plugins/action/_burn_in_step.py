"""Runs the steps for burn-in's tasks (private)."""

from __future__ import annotations

from collections.abc import Mapping

from ..plugin_utils._flow.calls import TaskResult
from ..plugin_utils._flow.play import PlayAction
from ..plugin_utils._workflows.burn_in import steps


class ActionModule(PlayAction):
    _VALID_ARGS = frozenset(("step",))

    def step(self, args: Mapping[str, str], host: str) -> TaskResult:
        return steps.run_step(self, args["step"], host)
