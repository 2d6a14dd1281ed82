"""Runs the steps for burn-in's fabric tasks (private)."""

from __future__ import annotations

from collections.abc import Mapping

from ..plugin_utils._flow.calls import TaskResult
from ..plugin_utils._flow.play import PlayAction
from ..plugin_utils._workflows.burn_in.fabric import steps


class ActionModule(PlayAction):
    _VALID_ARGS = frozenset(("step", "round"))

    def step(self, args: Mapping[str, str], host: str) -> TaskResult:
        if args["step"] in steps.WAVE_STEPS:
            return steps.for_the_wave(self, args["step"], self.batch)
        return steps.for_a_host(self, args["step"], host, int(args.get("round", 0)))
