"""Turning off the system's automatic updates, which would move a pinned stack."""

from __future__ import annotations

from collections.abc import Sequence

from ....module_utils._errors import Refusal
from ....module_utils._observation import Observation
from ....module_utils._packages.dnf_sources import UPDATE_TIMERS
from ..._core.model import MANAGED, Change
from ..._core.operations import RunCommands
from ..._core.plans import Situation, file_change, platform
from ..base import Component, Stages, Vendor

_APT_FILE = "/etc/apt/apt.conf.d/zz-accel-nodes"
_NO_UPDATES = '// Managed by accel.nodes.\nAPT::Periodic::Unattended-Upgrade "0";\n'


class AutomaticUpdates(Component):
    role = "kernel"

    def __init__(self, vendors: Sequence[Vendor]) -> None:
        self._vendors = vendors

    def changes(self, situation: Situation) -> Stages:
        choice = situation.settings.kernel_disable_auto_updates
        if self.role not in situation.scope or (choice is None and not self._pins_a_version(situation)):
            return Stages()
        switch = self._dnf_automatic if platform(situation.observed).family == "rpm" else self._unattended_upgrades
        return Stages(system=tuple(switch(situation.observed, off=choice is not False)))

    def _pins_a_version(self, situation: Situation) -> bool:
        if situation.settings.kernel_version or situation.target.versions:
            return True
        return any(vendor.stops_automatic_updates(situation.settings) for vendor in self._vendors)

    def _dnf_automatic(self, observed: Observation, *, off: bool) -> list[Change]:
        """Keep the timers from starting by a condition. Masking them would reload systemd under the workloads."""
        changes = []
        for timer in UPDATE_TIMERS:
            path = f"/etc/systemd/system/{timer}.d/zz-accel-nodes.conf"
            text = f"{MANAGED}[Unit]\nConditionPathExists=!{path}\n"
            changes += file_change(self.role, observed, path, text if off else None)
        if off and observed["automatic_updates"]:
            stop = RunCommands([["systemctl", "stop", "dnf-automatic*.timer"]])
            changes.append(Change(self.role, "stop dnf-automatic", operation=stop))
        return changes

    def _unattended_upgrades(self, observed: Observation, *, off: bool) -> list[Change]:
        changes = file_change(self.role, observed, _APT_FILE, _NO_UPDATES if off else None)
        if off and not changes and observed["automatic_updates"]:
            raise Refusal(
                f"Another apt setting overrides {_APT_FILE} and keeps unattended upgrades on",
                'APT::Periodic::Unattended-Upgrade "0"',
                "Remove that setting, or set kernel_disable_auto_updates=false",
            )
        return changes
