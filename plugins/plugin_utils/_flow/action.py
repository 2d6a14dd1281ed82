"""What the private action plugins share: reading variables, and reaching the node."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleActionFail, AnsibleConnectionFailure, AnsibleError
from ansible.utils.display import Display

from ...module_utils._errors import Refusal, described
from .._components import registry
from .._core import redaction
from .._core import settings as _settings
from .._core.clock import SYSTEM
from .._kube.api import Api
from .contact import NodeAction
from .deadline import SILENCE
from .report import printable
from .session import Unreachable, require_contact, require_success

_SLOWEST_UPLOAD = 50_000  # bytes a second
_NOTICE = 45  # seconds without a line about a host that is waited for

# Loaded before Ansible forks its workers, rather than once in each.
registry.validate(_settings.load({}))


def plain(value: Any) -> Any:
    """Without Ansible's tagged, lazy and vaulted types."""
    return json.loads(
        json.dumps(value, default=lambda other: dict(other) if isinstance(other, Mapping) else str(other))
    )


class StepAction(NodeAction):
    clock = SYSTEM
    _said = -math.inf

    def step(self, args: dict[str, Any], host: str) -> dict[str, Any]:
        raise NotImplementedError

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        self._variables = task_vars or {}
        try:
            result = self.step(plain(self._task.args), self._host)
        except Exception as error:
            failure = str(error) if isinstance(error, Refusal) else described(error)
        else:
            if not self._task.diff:  # -vvv would print the files all the same
                result.pop("diff", None)
            shown: dict[str, Any] = redaction.scrubbed(result)
            return shown
        finally:
            self.tidy_up()
        raise AnsibleActionFail(printable(failure))  # with no cause, which Ansible would print as it is

    @property
    def _host(self) -> str:
        host: str = plain(self._variables["inventory_hostname"])
        return host

    @property
    def batch(self) -> list[str]:
        hosts: list[str] = plain(self._variables["ansible_play_batch"])
        return hosts

    def read_variables(self) -> dict[str, Any]:
        """Ours and the tags, evaluated. Every other name maps to None, for the spelling check."""
        found = dict.fromkeys(map(str, self._variables))
        for name in (*_settings.options(), _settings.KUBESPRAY_NVIDIA, "ansible_run_tags", "ansible_skip_tags"):
            try:
                if (value := self._variables.get(name)) is not None:
                    value = self._templar.template(value) if value else value
                    _settings.check_numbers(name, value, self._loader)
                    found[name] = plain(value)
            except AnsibleError as error:
                if _settings.options().get(name, {}).get("no_log"):  # the error quotes the template
                    raise Refusal(f"{name} cannot be evaluated", "a value", "Tag it !unsafe if it has braces") from None
                raise Refusal(f"{name} cannot be evaluated: {error}", "a value", "Correct it") from error
        return found

    @property
    def check_mode(self) -> bool:
        return bool(self._task.check_mode)

    @property
    def is_local(self) -> bool:
        return bool(self._connection.transport == "local")

    def connect(self, settings: _settings.Settings, patience: float = 0) -> Api:
        return Api(settings, patience, self.clock)

    def module(self, name: str, args: dict[str, Any], *, check: bool = False) -> dict[str, Any]:
        check_mode = self._task.check_mode
        self._task.check_mode = check_mode or check
        try:
            result = self.call_module(name, plain(args), self._variables)
        except AnsibleConnectionFailure as error:
            raise Unreachable(str(error)) from error
        finally:
            self._task.check_mode = check_mode
        require_contact(result)
        answer: dict[str, Any] = plain(result)
        return answer

    def _built_in(self, name: str, args: dict[str, Any], **deadlines: Any) -> dict[str, Any]:
        task = self._task.copy()
        task.action, task.args = name, args
        action = self._shared_loader_obj.action_loader.get(
            name,
            task=task,
            connection=self._connection,
            play_context=self._play_context,
            loader=self._loader,
            templar=self._templar,
            shared_loader_obj=self._shared_loader_obj,
        )
        try:
            result: dict[str, Any] = self.bounded(lambda: action.run(task_vars=self._variables), **deadlines)
        except AnsibleConnectionFailure as error:
            raise Unreachable(str(error)) from error
        require_contact(result)
        return result

    def reboot(self, timeout: int) -> dict[str, Any]:
        args = {"reboot_timeout": timeout, "connect_timeout": 10}
        return self._built_in("ansible.builtin.reboot", args, limit=timeout + SILENCE)

    def upload(self, source: Path, destination: str) -> None:
        args = {"src": str(source), "dest": destination, "mode": "0600", "owner": "root", "decrypt": False}
        limit = SILENCE + source.stat().st_size / _SLOWEST_UPLOAD
        require_success(self._built_in("ansible.builtin.copy", args, limit=limit, quiet_for=self.node_quiet_for))

    def say(self, text: str) -> None:
        self._said = self.clock.monotonic()
        Display().display(printable(text))

    def waiting(self, seconds: float) -> None:
        if min(seconds, self.clock.monotonic() - self._said) >= _NOTICE:
            self.say(f"[{self._host}] no answer yet after {seconds:.0f} s")
