"""Runs the steps for bundle.yml's tasks (private)."""

from __future__ import annotations

from collections.abc import Mapping

from ..plugin_utils._flow.calls import TaskResult
from ..plugin_utils._flow.play import PlayAction
from ..plugin_utils._workflows.bundle import steps


class ActionModule(PlayAction):
    _VALID_ARGS = frozenset(("step",))
    _requires_connection = False
    names = (*PlayAction.names, "bundle")

    def step(self, args: Mapping[str, str], host: str) -> TaskResult:
        return steps.read_host(self, host) if args["step"] == "read" else steps.build(self, self.all_hosts)
