"""Runs the steps for diagnose.yml's tasks (private)."""

from __future__ import annotations

from collections.abc import Mapping

from ..plugin_utils._flow.calls import TaskResult
from ..plugin_utils._flow.play import PlayAction
from ..plugin_utils._workflows.diagnose import steps


class ActionModule(PlayAction):
    _VALID_ARGS = frozenset(("step",))
    names = (*PlayAction.names, "diagnose")

    def step(self, args: Mapping[str, str], host: str) -> TaskResult:
        if args["step"] == "observe":
            return steps.observe_host(self, host)
        if args["step"] == "explain":
            return steps.explain(self, self.batch)
        return steps.verdict(host)
