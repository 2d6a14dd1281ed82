"""The door from the audit's tasks to its steps (private)."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._flow.action import plain
from ..plugin_utils._flow.play import PlayAction
from ..plugin_utils._workflows.audit import steps


class ActionModule(PlayAction):
    _VALID_ARGS = frozenset(("step",))
    names = (*PlayAction.names, "audit")

    def step(self, args: dict[str, Any], host: str) -> dict[str, Any]:
        if args["step"] == "observe":
            return steps.first(self, host, self.read_variables)
        if args["step"] == "report":
            return steps.report(self, plain(self._variables["ansible_play_hosts_all"]), self.read_variables)
        return steps.verdict(host)
