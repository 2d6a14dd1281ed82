"""The door from the flow's tasks to its steps (private)."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Mapping
from typing import Any

from ansible.errors import AnsibleActionFail, AnsibleConnectionFailure, AnsibleError
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..module_utils._errors import Refusal
from ..plugin_utils import _catalogue, _settings
from ..plugin_utils._flow import steps
from ..plugin_utils._flow.report import printable
from ..plugin_utils._flow.session import Unreachable

# Loaded before Ansible forks its workers, rather than once in each.
_catalogue.load()
_settings.options()


def _plain(value: Any) -> Any:
    """Without Ansible's tagged, lazy and vaulted types."""
    return json.loads(
        json.dumps(value, default=lambda other: dict(other) if isinstance(other, Mapping) else str(other))
    )


class ActionModule(ActionBase):
    _VALID_ARGS = frozenset(("step", "mode", "role"))

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        self._variables = variables = task_vars or {}
        args, host = _plain(self._task.args), _plain(variables["inventory_hostname"])
        try:
            if args["step"] == "observe":
                return steps.first(self, host, self._read_variables, args["mode"], args["role"])
            if self._task.run_once:
                return steps.once(self, args["step"], _plain(variables["ansible_play_batch"]))
            return steps.each(self, args["step"], host)
        except Refusal as refusal:
            raise AnsibleActionFail(str(refusal)) from refusal
        finally:
            with contextlib.suppress(AnsibleConnectionFailure):  # the step has recorded the loss
                self._remove_tmp_path(self._connection._shell.tmpdir)  # type: ignore[no-untyped-call]

    def _read_variables(self) -> dict[str, Any]:
        found = {}
        for name in (*_settings.options(), "ansible_run_tags", "ansible_skip_tags"):
            try:
                value = self._variables.get(name)
                found[name] = _plain(self._templar.template(value)) if value else _plain(value)
            except AnsibleError as error:
                raise Refusal(f"{name} cannot be evaluated: {error}", "a value", "Correct it") from error
        return found

    @property
    def check_mode(self) -> bool:
        return bool(self._task.check_mode)

    @property
    def is_local(self) -> bool:
        return bool(self._connection.transport == "local")

    def module(self, name: str, args: dict[str, Any], *, check: bool = False) -> dict[str, Any]:
        check_mode = self._task.check_mode
        self._task.check_mode = check_mode or check
        try:
            result = self._execute_module(module_name=name, module_args=_plain(args), task_vars=self._variables)
        except AnsibleConnectionFailure as error:
            raise Unreachable(str(error)) from error
        finally:
            self._task.check_mode = check_mode
        # Ansible reports a connection that dies under a running module as that module's failure.
        if result.get("failed") and "module_stdout" in result and (result.get("rc") == 255 or result.get("rc", 0) < 0):
            raise Unreachable(str(result.get("module_stderr") or "the connection was lost"))
        plain: dict[str, Any] = _plain(result)
        return plain

    def reboot(self, timeout: int) -> dict[str, Any]:
        task = self._task.copy()
        task.action, task.args = "ansible.builtin.reboot", {"reboot_timeout": timeout, "connect_timeout": 10}
        action = self._shared_loader_obj.action_loader.get(
            "ansible.builtin.reboot",
            task=task,
            connection=self._connection,
            play_context=self._play_context,
            loader=self._loader,
            templar=self._templar,
            shared_loader_obj=self._shared_loader_obj,
        )
        try:
            result: dict[str, Any] = action.run(task_vars=self._variables)
        except AnsibleConnectionFailure as error:
            raise Unreachable(str(error)) from error
        return result

    def say(self, text: str) -> None:
        Display().display(printable(text))
