"""Runs the flow's steps for the tasks of the role `accel` (private)."""

from __future__ import annotations

from collections.abc import Mapping

from ..plugin_utils._flow.calls import TaskResult
from ..plugin_utils._flow.play import PlayAction
from ..plugin_utils._flow.steps import Flow
from ..plugin_utils._workflows.playbooks import WORKFLOWS


class ActionModule(PlayAction):
    _VALID_ARGS = frozenset(("step", "mode", "role"))

    def step(self, args: Mapping[str, str], host: str) -> TaskResult:
        flow = Flow(self, WORKFLOWS)
        match args["step"]:
            case "observe":  # from the play's variables, a template would cost each worker its compilation
                mode, role = (args.get(name) or self.read_variable(f"__accel_{name}") for name in ("mode", "role"))
                return flow.observe(host, str(mode or "role"), str(role or ""))
            case "survey":
                return flow.survey()
            case "prepare":
                return flow.prepare(host)
            case "schedule":
                return flow.schedule()
            case "start_build":
                return flow.start_build(host)
            case "await_build":
                return flow.await_build(host)
            case "lose_build":
                return flow.lose_build(host)
            case "open_wave":
                return flow.open_wave()
            case "wait":
                return flow.wait()
            case "finish":
                return flow.finish()
            case "report":
                return flow.report()
            case "verdict":
                return flow.verdict(host)
        return flow.in_wave(host, args["step"])
