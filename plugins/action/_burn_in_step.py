"""The door from burn-in's tasks to its steps (private)."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._flow.play import PlayAction
from ..plugin_utils._workflows.burn_in import steps


class ActionModule(PlayAction):
    _VALID_ARGS = frozenset(("step",))

    def step(self, args: dict[str, Any], host: str) -> dict[str, Any]:
        if self._task.run_once:
            return steps.once(self, args["step"], self.batch)
        return steps.each(self, args["step"], host)
