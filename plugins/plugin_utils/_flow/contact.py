"""An action whose calls to its node have deadlines, and whose node's answers stay out of verbose output."""

from __future__ import annotations

import contextlib
import copy
import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, TypeVar, cast

from ansible import constants
from ansible.errors import AnsibleConnectionFailure
from ansible.plugins.action import ActionBase

from ...module_utils._system.commands import NOT_FOUND
from ...module_utils._system.watchdog import ALIVE
from .._core.errors import Hung
from . import deadline

_T = TypeVar("_T")
_PRINTS_ANSWERS = 3  # the verbosity from which the ssh connection does
_TIDY_UP_TIMEOUT = 15
_PYTHON = "discovered_interpreter_python"


def _has_lost_its_python(result: Mapping[str, object], task_vars: Mapping[str, object]) -> bool:
    """Forget the interpreter that Ansible has discovered if it is gone, as after an OS upgrade. Tell whether so."""
    facts = task_vars.get("ansible_facts")
    is_gone = result.get("rc") == NOT_FOUND and "module_stdout" in result
    return is_gone and isinstance(facts, dict) and facts.pop(_PYTHON, None) is not None


class NodeAction(ActionBase):
    """The base of every action that calls a node."""

    new_facts: Mapping[str, str | None] = {}  # for the play's later tasks

    def waiting(self, seconds: float) -> None:
        """Show that a call is slow. This is called now and then while it is."""

    def _ask(self, command: str) -> list[bytes]:
        """Run a command beside the call in progress, as the user who logs in, and return its words."""
        words: list[bytes] = copy.copy(self._connection).exec_command(command, sudoable=False)[1].split()
        return words

    def _module_quiet_for(self) -> float:
        """Return the seconds since the module that runs on the node last showed a sign of life."""
        *_, beat, now = self._ask(f"cat {ALIVE} && date +%s")
        return abs(float(now) - float(beat))

    def node_quiet_for(self) -> float:
        """Return 0 if the node answers a command, and infinity otherwise."""
        return 0 if self._ask("date") else math.inf

    def bounded(
        self, call: Callable[[], _T], limit: float = math.inf, quiet_for: Callable[[], float] | None = None
    ) -> _T:
        """Return the result of a call to the node, or raise Hung as `deadline.bounded` does."""
        try:
            return deadline.bounded(call, limit=limit, quiet_for=quiet_for, waiting=self.waiting)
        except Hung:
            self._connection._shell.tmpdir = None  # or Ansible would hang as it removes the directory
            raise

    @contextlib.contextmanager
    def _unlogged(self) -> Iterator[None]:
        """Keep the node's answers out of -vvv, which would print its configuration before the redactor has seen it."""
        context = self._connection._play_context
        verbosity = max(self._display.verbosity, getattr(constants, "LOG_VERBOSITY", None) or 0)
        if verbosity < _PRINTS_ANSWERS or context.no_log:
            yield
            return
        context.no_log = True
        try:
            yield
        except AnsibleConnectionFailure:
            context.no_log = False
            with contextlib.suppress(Hung):  # the reason was withheld too, so provoke it again with logging on
                self.bounded(self.node_quiet_for, limit=deadline.PROBE_EVERY)
            raise
        finally:
            context.no_log = False

    def call_module(self, name: str, args: Mapping[str, object], task_vars: dict[str, object] | None) -> dict[str, Any]:
        """Return the result of one of the collection's modules. Raises Hung."""
        call = partial(self._execute_module, module_name=name, module_args=args, task_vars=task_vars)
        with self._unlogged():
            result: dict[str, Any] = self.bounded(call, quiet_for=self._module_quiet_for)
            if _has_lost_its_python(result, task_vars or {}):
                result = self.bounded(call, quiet_for=self._module_quiet_for)
                self.new_facts = {_PYTHON: cast("dict[str, dict[str, str]]", task_vars)["ansible_facts"].get(_PYTHON)}
        result.pop("invocation", None)
        # From ansible-core 2.19, this is all that an uncaught exception leaves.
        if (event := getattr(result.get("exception"), "event", None)) and not result.get("msg"):
            result["msg"] = event.msg
        return result

    def tidy_up(self) -> None:
        """Remove the task's directory from the node, unless the node is lost, which the step has recorded."""
        if directory := self._connection._shell.tmpdir:
            with contextlib.suppress(AnsibleConnectionFailure, Hung):
                self.bounded(partial(self._remove_tmp_path, directory), limit=_TIDY_UP_TIMEOUT)
