"""Resolves one node's declared stack as the playbooks do, and lists what it needs from outside."""

from __future__ import annotations

from ..plugin_utils._flow.calls import TaskResult
from ..plugin_utils._workflows.info import stack
from ..plugin_utils._workflows.info.action import InfoAction

ARGUMENT_SPEC: dict[str, dict[str, object]] = {}  # it reads the host's variables


class ActionModule(InfoAction):
    def read(self, host: str) -> TaskResult:
        return stack.info(self, host)
