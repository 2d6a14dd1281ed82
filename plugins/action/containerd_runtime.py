"""Reads containerd's configuration on the node, plans the edit here, and has the node validate and write it."""

from __future__ import annotations

from typing import Any

from ..module_utils._errors import Refusal
from ..plugin_utils._containerd import MODULE, Handler, Wanted, edit
from ..plugin_utils._flow.contact import NodeAction

ARGUMENT_SPEC: dict[str, dict[str, object]] = {
    "name": {"type": "str", "required": True},
    "binary": {"type": "str", "required": True},
    "default": {"type": "bool", "default": False},
    "path": {"type": "str"},
    "backup": {"type": "bool", "default": False},
    "take_over": {"type": "bool", "default": False},
}


class ActionModule(NodeAction):
    def run(self, tmp: str | None = None, task_vars: dict[str, object] | None = None) -> dict[str, object]:
        super().run(tmp, task_vars)
        _, arguments = self.validate_argument_spec(ARGUMENT_SPEC)  # type: ignore[no-untyped-call]
        try:
            return self._converge(arguments, task_vars)
        except Refusal as refusal:
            return {"failed": True, "changed": False, "msg": str(refusal)}
        finally:
            self.tidy_up()

    def _converge(self, arguments: dict[str, Any], task_vars: dict[str, object] | None) -> dict[str, object]:
        """Edit the configuration if it has to change, have containerd validate it, and return the task's result."""
        wanted = Wanted(
            handlers=(Handler(arguments["name"], arguments["binary"]),),
            default=arguments["name"] if arguments["default"] else None,
            take_over=arguments["take_over"],
        )
        answer = self.call_module(MODULE, {"state": "observed", "path": arguments["path"]}, task_vars)
        if "observed" not in answer:
            return answer
        containerd = answer["observed"]
        planned = edit(containerd, wanted, take_over_option="take_over")
        path = containerd["path"]
        result: dict[str, object] = {"changed": False, "validated": False}
        if planned.changed or containerd["binary"]:
            result = self.call_module(MODULE, {**planned.args, "backup": arguments["backup"]}, task_vars)
            if result.get("failed"):
                return result
        notes = list(planned.notes)
        if not result["validated"]:
            result["msg"] = message = f"{path} was not validated: no containerd binary was found for it."
            if planned.changed:
                notes.append(message)
        for note in notes:
            self._display.warning(note)
        diff = {"before": planned.diff.before, "after": planned.diff.after, "before_header": path, "after_header": path}
        return {**result, "path": path, "diff": diff}
