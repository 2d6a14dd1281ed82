"""Ascend NPUs in both read-only playbooks: audit.yml and diagnose.yml."""

from __future__ import annotations

from dataclasses import replace

from ....module_utils._errors import Refusal
from ....module_utils._observation import Observation
from ..._core.model import Fault
from ..._core.plans import platform
from ..._core.settings import Settings
from ..._core.variables.cann import release
from ..audit_support import (
    FAULTY,
    RECOVER,
    REWRITE_RULES,
    SET_UP,
    AuditSupport,
    Firmware,
    FixRule,
    Rating,
    Variables,
)
from . import catalogue, installers, state
from .state import HANDLER


def _releases_of(settings: Settings, driver: str | None) -> list[catalogue.CannRelease]:
    """List the releases of CANN that Huawei pairs with a driver."""
    return [row for row in catalogue.load(settings).releases if driver in row.drivers]


class AscendAudit(AuditSupport):
    runtime = "cann"
    pod_handler = HANDLER
    plugin_words = ("ascend",)
    file_texts = ("hccn_conf", "dkms_conf", "install_info")
    fix_rules = (
        FixRule(
            "driver",
            "no Ascend driver",
            "no driver",
            f"Declare cann_version. {SET_UP}. If that is done, read dmesg.txt",
        ),
        FixRule(
            "version", "none is installed", "no driver", f"Do not reboot before the driver is installed again. {SET_UP}"
        ),
        FixRule("firmware", "", "firmware mismatch", f"Declare a matching pair of driver and firmware. {SET_UP}"),
        FixRule("devices", "has gid", "wrong gid", REWRITE_RULES),
        FixRule("hccn", "does not have", "network address", f"{SET_UP}: it gives the chips their addresses"),
        FixRule("hccn", "check the", "network link", "{own}"),
        FixRule("health", "", FAULTY, RECOVER),  # it ends with the chip's own description of the error, and no remedy
    )

    def rating(self, settings: Settings, observed: Observation) -> Rating | None:
        installed = state.installed(observed)
        if "driver" not in installed:
            return None
        try:
            catalogue.platform_notes(
                replace(settings, accel_allow_untested=False), platform(observed), state.family(observed)
            )
        except Refusal as refusal:
            return Rating("yellow", refusal.found)
        if "toolkit" in installed:
            return self.serves(settings, observed, installed["toolkit"])
        if rows := _releases_of(settings, installed["driver"]):
            return Rating("green", f"Huawei lists driver {installed['driver']} and this system", rows[-1].citation)
        return Rating("yellow", f"the catalogue has no driver {installed['driver']}")

    def serves(self, settings: Settings, observed: Observation, version: str) -> Rating:
        """Rate a pair that Huawei does not list yellow and not red, since its pairs are not the only valid ones."""
        if not (driver := state.installed(observed).get("driver")):
            return Rating("red", "no Ascend driver is installed")
        for row in _releases_of(settings, driver):
            if row.version == release(version):
                return Rating("green", f"Huawei pairs driver {driver} with CANN {row.version}", row.citation)
        return Rating("yellow", f"the catalogue does not pair driver {driver} with CANN {version}")

    def firmware(self, observed: Observation) -> list[Firmware]:
        return [
            Firmware(f"card {card}", f"Ascend {state.family(observed)}", "firmware", facts.get("firmware_version"))
            for board in state.boards(observed)
            for card, facts in board.devices.items()
        ]

    def stale(self, observed: Observation) -> list[str]:
        return [f"Ascend {text}" for text in state.stale(observed).values()]

    def mismatches(self, settings: Settings, observed: Observation) -> list[str]:
        """Name the default paths that the role would mend. A site may keep two toolkits of its own side by side."""
        present = state.installed(observed).get("toolkit")
        if not (present and settings.cann_version and "toolkit" in settings.cann_components):
            return []
        strays = installers.toolkits_in_the_way(observed, present)
        return [f"One default path leads to toolkit {present}, and another to {stray.name}" for stray in strays]

    def handlers(self, observed: Observation) -> list[str]:
        return [HANDLER] if "runtime" in state.installed(observed) else []

    def declarations(self, settings: Settings, observed: Observation) -> list[list[Variables]]:
        installed = state.installed(observed)
        account = state.of(observed)["account"]
        if "driver" not in installed:
            return []
        paired = [row.version for row in _releases_of(settings, installed["driver"])]
        releases = [installed["toolkit"]] if "toolkit" in installed else paired
        common: Variables = {"cann_driver_version": installed["driver"]}
        common |= {f"cann_{key}": account[key] for key in ("uid", "gid") if account[key] is not None}
        parts = [name for name in installed if name != "driver"]
        fewer = [[name for name in parts if name not in left] for left in (("toolbox",), ("toolbox", "runtime"))]
        return [
            [
                {"cann_version": version, **common, "cann_components": components}
                for components in (["firmware", *parts], parts, *fewer)
                for version in releases
            ]
        ]

    def is_mismatch(self, fault: Fault) -> bool:
        return super().is_mismatch(fault) or (fault.check == "version" and "reboot the node" in fault.message)
