"""Reads one node and its place in the cluster, and judges them as the playbooks do."""

from __future__ import annotations

from collections.abc import Mapping

from ..plugin_utils._flow.calls import TaskResult
from ..plugin_utils._workflows.info import node_health
from ..plugin_utils._workflows.info.action import InfoAction

ARGUMENT_SPEC: dict[str, dict[str, object]] = {}  # it reads the host's variables


class ActionModule(InfoAction):
    def read(self, host: str) -> TaskResult:
        return node_health.info(self, host)

    def step(self, args: Mapping[str, str], host: str) -> TaskResult:
        return {"healthy": False} | super().step(args, host)  # for a play that ignores a failure or a lost node
