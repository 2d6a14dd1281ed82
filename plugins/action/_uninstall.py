"""Runs the steps for the tasks of uninstall.yml (private)."""

from __future__ import annotations

from collections.abc import Mapping

from ..plugin_utils._flow.calls import TaskResult
from ..plugin_utils._flow.play import PlayAction
from ..plugin_utils._workflows.uninstall import steps


class ActionModule(PlayAction):
    _VALID_ARGS = frozenset(("step",))

    def step(self, args: Mapping[str, str], host: str) -> TaskResult:
        match args["step"]:
            case "observe":
                return steps.observe_host(self, host)
            case "plan":
                return steps.plan_all(self)
            case "remove" | "drain_and_remove":
                return steps.remove(self, host, disruptive=args["step"] != "remove")
            case "finish":
                return steps.finish(self)
        return steps.verdict(host)
