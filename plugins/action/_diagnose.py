"""The door from diagnose.yml's tasks to its steps (private)."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._flow.play import PlayAction
from ..plugin_utils._workflows.diagnose import steps


class ActionModule(PlayAction):
    _VALID_ARGS = frozenset(("step",))
    names = (*PlayAction.names, "diagnose")

    def step(self, args: dict[str, Any], host: str) -> dict[str, Any]:
        if args["step"] == "observe":
            return steps.observe(self, host, self.read_variables)
        return steps.explain(self, self.batch) if args["step"] == "explain" else steps.verdict(host)
