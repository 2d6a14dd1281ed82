"""Runs the steps around one of the user's hooks (private)."""

from __future__ import annotations

from collections.abc import Mapping

from ..plugin_utils._flow import hooks, lost_contact
from ..plugin_utils._flow.calls import TaskResult
from ..plugin_utils._flow.play import PlayAction


class ActionModule(PlayAction):
    _VALID_ARGS = frozenset(("step", "hook", "task"))

    def step(self, args: Mapping[str, str], host: str) -> TaskResult:
        if args["step"] == "failed":  # only the task's name is kept, since its message may hold a secret
            hooks.FAILURE.of(host).put(f"failed in the task '{args['task']}'" if args["task"] else "failed")
            return {}
        if args["step"] == "begin":
            lost_contact.require_listening()
        return hooks.run_step(self, host, args["step"], args["hook"])
