"""The base of the two action plugins."""

from __future__ import annotations

from collections.abc import Mapping

from ....module_utils._errors import Refusal
from ..._core.errors import Unreachable, anything_is_a_refusal
from ..._flow.action import StepAction
from ..._flow.calls import ModuleResult, TaskResult
from ..._flow.report import printable


class InfoAction(StepAction):
    """A task that reads one host by itself, and so suits any play, strategy and tags."""

    def read(self, host: str) -> TaskResult:
        """Return what the task has found out, or refuse."""
        raise NotImplementedError

    def module(self, name: str, args: Mapping[str, object], *, check: bool = False) -> ModuleResult:
        """Run a module in check mode, in which the node turns down a call that would take its lock."""
        return super().module(name, args, check=True)

    def step(self, args: Mapping[str, str], host: str) -> TaskResult:
        try:
            if args:
                raise Refusal(f"The task takes no options, and got {', '.join(args)}", "", "Put variables under `vars`")
            with anything_is_a_refusal():
                return {"changed": False, **self.read(host)}
        except Refusal as refusal:
            outcome = "unreachable" if isinstance(refusal, Unreachable) else "failed"
            return {"changed": False, outcome: True, "msg": printable(str(refusal))}
