"""The base of the private action plugins. It gives a step all that the `Ansible` protocol of calls.py promises."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleActionFail, AnsibleConnectionFailure, AnsibleError
from ansible.utils.display import Display

from ...module_utils._errors import Refusal, described
from .._core import redaction, settings
from .._core.clock import SYSTEM
from .._core.errors import Unreachable
from .._redfish import library
from .._redfish.client import Access, Transport
from .._schedulers.base import Scheduler
from .._schedulers.registry import create as create_schedulers
from . import forks
from .calls import ModuleResult, TaskResult, require_contact, require_success
from .contact import NodeAction
from .deadline import SILENCE
from .report import folded

_SLOWEST_UPLOAD = 50_000  # bytes a second
_ERROR_WIDTH = 96  # Ansible puts words of its own before a task's error
_NOTICE = 45  # seconds without a line about a host that is waited for

forks.prepare()  # Ansible imports a task's action before it forks the task's workers


def plain(value: object) -> Any:
    """Return a copy without Ansible's tagged, lazy and vaulted types."""
    return json.loads(
        json.dumps(value, default=lambda other: dict(other) if isinstance(other, Mapping) else str(other))
    )


class StepAction(NodeAction):
    """Runs one step, and shows nothing of its result or its failure that has not passed the redactor."""

    clock = SYSTEM
    _last_said = -math.inf

    def step(self, args: Mapping[str, str], host: str) -> TaskResult:
        """Run the step that the task's arguments name."""
        raise NotImplementedError

    def run(self, tmp: str | None = None, task_vars: dict[str, object] | None = None) -> TaskResult:
        super().run(tmp, task_vars)
        self._variables = task_vars or {}
        try:
            result = self.step(plain(self._task.args), self._host)
        except Exception as error:
            failure = str(error) if isinstance(error, Refusal) else described(error)
        else:
            if not self._task.diff:  # -vvv would print the files all the same
                result.pop("diff", None)
            if self.new_facts:
                result["ansible_facts"] = {**plain(result.get("ansible_facts", {})), **self.new_facts}
            return {key: redaction.scrubbed(value) for key, value in result.items()}
        finally:
            self.tidy_up()
        raise AnsibleActionFail(folded(failure, _ERROR_WIDTH))  # with no cause, which Ansible would print as it is

    @property
    def _host(self) -> str:
        return str(plain(self._variables["inventory_hostname"]))

    @property
    def batch(self) -> list[str]:
        return list(plain(self._variables["ansible_play_batch"]))

    @property
    def all_hosts(self) -> list[str]:
        """The hosts of the play, failed ones too."""
        return list(plain(self._variables["ansible_play_hosts_all"]))

    def read_variables(self) -> dict[str, object]:
        """Evaluate our variables and the tags. Every other name maps to None, for the spelling check."""
        found: dict[str, object] = dict.fromkeys(map(str, self._variables))
        for name in (*settings.options(), *settings.FOREIGN_VARIABLES, "ansible_run_tags", "ansible_skip_tags"):
            try:
                if (value := self._variables.get(name)) is not None:
                    value = self._templar.template(value) if value else value
                    settings.check_numbers(name, value, self._loader)
                    found[name] = plain(value)
            except AnsibleError as error:
                if settings.options().get(name, {}).get("no_log"):  # the error quotes the template
                    raise Refusal(f"{name} cannot be evaluated", "", "Tag it !unsafe if it has braces") from None
                raise Refusal(f"{name} cannot be evaluated: {error}", "", "Correct it") from error
        return found

    @property
    def check_mode(self) -> bool:
        return bool(self._task.check_mode)

    @property
    def is_local(self) -> bool:
        return bool(self._connection.transport == "local")

    def schedulers(self) -> list[Scheduler]:
        return create_schedulers()

    def module(self, name: str, args: Mapping[str, object], *, check: bool = False) -> ModuleResult:
        check_mode = self._task.check_mode
        self._task.check_mode = check_mode or check
        try:
            result = self.call_module(name, plain(args), self._variables)
        except AnsibleConnectionFailure as error:
            raise Unreachable(str(error)) from error
        finally:
            self._task.check_mode = check_mode
        answer: ModuleResult = plain(result)
        require_contact(answer)
        return answer

    def _built_in(
        self, name: str, args: Mapping[str, object], limit: float, quiet_for: Callable[[], float] | None = None
    ) -> ModuleResult:
        """Run one of Ansible's own actions within this task, with the deadlines of `deadline.bounded`."""
        task = self._task.copy()
        task.action, task.args = name, dict(args)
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
            result: ModuleResult = self.bounded(lambda: action.run(task_vars=self._variables), limit, quiet_for)
        except AnsibleConnectionFailure as error:
            raise Unreachable(str(error)) from error
        require_contact(result)
        return result

    def reboot(self, timeout: int) -> ModuleResult:
        args = {"reboot_timeout": timeout, "connect_timeout": 10}
        return self._built_in("ansible.builtin.reboot", args, limit=timeout + SILENCE)

    def upload(self, source: Path, destination: str) -> None:
        args = {"src": str(source), "dest": destination, "mode": "0600", "owner": "root", "decrypt": False}
        limit = SILENCE + source.stat().st_size / _SLOWEST_UPLOAD
        require_success(self._built_in("ansible.builtin.copy", args, limit=limit, quiet_for=self.node_quiet_for))

    def reach_bmc(self, access: Access) -> Transport:
        library.require()
        from .._redfish.https import Https

        return Https(access)

    def say(self, text: str) -> None:
        self._last_said = self.clock.monotonic()
        Display().display(folded(text))

    def waiting(self, seconds: float) -> None:
        if min(seconds, self.clock.monotonic() - self._last_said) >= _NOTICE:
            self.say(f"[{self._host}] no answer yet after {seconds:.0f} s")
