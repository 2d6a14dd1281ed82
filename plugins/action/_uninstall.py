"""The door from the tasks of uninstall.yml to its steps (private)."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._flow.play import PlayAction
from ..plugin_utils._workflows.uninstall import steps


class ActionModule(PlayAction):
    _VALID_ARGS = frozenset(("step",))

    def step(self, args: dict[str, Any], host: str) -> dict[str, Any]:
        match args["step"]:
            case "observe":
                return steps.first(self, host, self.read_variables)
            case "plan":
                return steps.plan_all(self, self.batch)
            case "remove" | "drain_and_remove":
                return steps.remove(self, host, disruptive=args["step"] != "remove")
            case "finish":
                return steps.finish(self)
        return steps.verdict(host)
