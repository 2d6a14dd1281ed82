"""The sysctls of kernel_sysctls, in a file and in the running kernel."""

from __future__ import annotations

from ....module_utils._errors import Refusal
from ....module_utils._state.journal import Snapshot
from ..._core.model import MANAGED, Change
from ..._core.operations import RunCommands
from ..._core.plans import Situation, file_change
from ..._core.settings import Settings
from ..base import Component, Stages

FILE = "/etc/sysctl.d/99-zz-accel-nodes.conf"
_LOAD = RunCommands([["sysctl", "-p", FILE]])


class Sysctls(Component):
    role = "kernel"

    def observation_arguments(self, settings: Settings) -> dict[str, object]:
        return {"sysctls": list(settings.kernel_sysctls)}

    def changes(self, situation: Situation) -> Stages:
        if self.role not in situation.scope:
            return Stages()
        wanted, live = situation.settings.kernel_sysctls, situation.observed["sysctls"]
        if unknown := [key for key in wanted if live.get(key) is None]:
            found = f"The running kernel has no {', '.join(unknown)}"
            raise Refusal(found, "", "Correct kernel_sysctls")
        lines = "".join(f"{key} = {value}\n" for key, value in wanted.items())
        changes = file_change(self.role, situation.observed, FILE, MANAGED + lines if lines else None)
        if drifted := [f"{key}={value}" for key, value in wanted.items() if live[key] != " ".join(value.split())]:
            changes.append(Change(self.role, f"set {', '.join(drifted)}", operation=_LOAD))
        return Stages(system=tuple(changes))

    def undo(self, situation: Situation, before: Snapshot) -> Stages:
        if not before["files"].get(FILE):
            return Stages()
        return Stages(reloads=(Change("rollback", "set the old sysctls", operation=_LOAD),))
