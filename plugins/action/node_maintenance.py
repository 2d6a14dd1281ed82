"""Takes the task's host out of service for the user's own work, or verifies and returns it."""

from __future__ import annotations

from collections.abc import Mapping

from ..plugin_utils._flow.calls import TaskResult
from ..plugin_utils._flow.play import FlowAction
from ..plugin_utils._workflows.maintenance import task

ARGUMENT_SPEC: dict[str, dict[str, object]] = {
    "state": {"type": "str", "required": True, "choices": ["drained", "released"]},
    "reason": {"type": "str"},
}


class ActionModule(FlowAction):
    _own_variables: dict[str, object]

    @property
    def batch(self) -> list[str]:
        return [self._host]

    def read_variables(self) -> dict[str, object]:
        return super().read_variables() | self._own_variables

    def read_variable(self, name: str) -> object:
        return self._own_variables[name] if name in self._own_variables else super().read_variable(name)

    def run(self, tmp: str | None = None, task_vars: dict[str, object] | None = None) -> TaskResult:
        _, arguments = self.validate_argument_spec(ARGUMENT_SPEC)  # type: ignore[no-untyped-call]
        self._own_variables = {
            "accel_maintenance": str(arguments["state"]),
            "accel_maintenance_reason": arguments["reason"] and str(arguments["reason"]),
            # The user's play has its own tasks, results and tags.
            **dict.fromkeys(("accel_hooks", "accel_result_file", "accel_roles")),
            "ansible_run_tags": ["all"],
            "ansible_skip_tags": [],
        }
        return super().run(tmp, task_vars)

    def step(self, args: Mapping[str, str], host: str) -> TaskResult:
        return task.run(self, host)
