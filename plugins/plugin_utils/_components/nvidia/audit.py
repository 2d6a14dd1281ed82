"""NVIDIA GPUs in both read-only playbooks: audit.yml and diagnose.yml."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from ....module_utils._observation import Observation
from ..._core import versions
from ..._core.catalogue import loader
from ..._core.catalogue.rows import Row
from ..._core.model import Fault
from ..._core.settings import Settings
from ..audit_support import (
    RECOVER,
    SET_UP,
    AuditSupport,
    Firmware,
    FixRule,
    Rating,
    Requirement,
    Variables,
)
from . import catalogue, handler, stack, state


@dataclass(frozen=True, kw_only=True)
class Cuda(Row):
    """A release or a series of CUDA, with the first branch of the driver that serves it."""

    SHAPES: ClassVar[Mapping[str, tuple[str, str]]] = {
        "version": (r"\d+(\.\d+)?", "a quoted version such as '12.8'"),
        "branch": (r"\d{3}", "a quoted branch such as '580'"),
    }

    version: str
    branch: str
    dropped: tuple[str, ...] = ()  # models


_SCHEMA: dict[str, tuple[type[Row], str]] = {"releases": (Cuda, "version"), "series": (Cuda, "version")}


def _has_operator(observed: Observation) -> bool:
    return bool(state.of(observed)["other_owner"] == "operator")


class NvidiaAudit(AuditSupport):
    runtime = "cuda"
    state_variables = ("nvidia_mig_",)
    module = "nvidia"
    pod_handler = handler.HANDLER
    plugin_words = ("nvidia",)
    fix_rules = (
        FixRule(
            "driver",
            "nouveau has",
            "driver not loaded",
            f"Declare nvidia_driver_version, which keeps nouveau out. {SET_UP}",
        ),
        FixRule("toolkit", "", "missing package", f"Declare nvidia_toolkit_version. {SET_UP}"),
        FixRule("mig", "no instance", "no MIG instance", f"Declare nvidia_mig_layout. {SET_UP}"),
        FixRule(
            "mig_layout", "", "wrong MIG layout", f"Check that the GPU has the profiles of nvidia_mig_layout. {SET_UP}"
        ),
        FixRule("peermem", "", "module not built", f"{SET_UP}: it builds the driver against the OFED that runs"),
        FixRule("service", "", "service down", "{own}"),
        FixRule(
            "fabric",
            "expected the driver's",
            "fabric manager mismatch",
            f"No restart can help. {SET_UP}: it installs the fabric manager of the driver's version",
        ),
        FixRule(
            "fabric",
            r"^(?:nvidia-fabricmanager\S*|fabric\.state) is",
            "fabric manager down",
            "Run `systemctl restart nvidia-fabricmanager`. If it stops again, read its log in the archive",
        ),
        FixRule("fabric", "", "fabric not ready", f"Read the fabric manager's log in the archive. {RECOVER}"),
        FixRule("slowdown", "", "slowed down", "{own}"),
    )

    def rating(self, settings: Settings, observed: Observation) -> Rating | None:
        """Rate the driver's branch, since NVIDIA publishes no matrix of kernels."""
        if not (version := state.module_version(observed, "loaded") or stack.installed(observed).get(state.DRIVER)):
            return None
        tables = catalogue.load(settings)
        for model in tables.models_of(observed["accelerators"]):
            if not versions.within(version, model.branches):
                return Rating("red", f"driver {version} does not drive the {model.name}", model.citation)
        doubts = [*catalogue.driver_doubts(tables, observed, version), *catalogue.system_doubts(tables, observed)]
        if release := stack.installed(observed).get(state.TOOLKIT):
            doubts += catalogue.toolkit_doubts(tables, release)
        citation = row.citation if (row := tables.branch(version)) else ""
        if doubts:
            return Rating("yellow", "; ".join(doubts), citation)
        return Rating("green", f"branch {version.partition('.')[0]} is maintained", citation)

    def serves(self, settings: Settings, observed: Observation, version: str) -> Rating:
        if not (driver := state.module_version(observed, "loaded")):
            return Rating("red", "no nvidia driver is loaded")
        tables = loader.tables("cuda", _SCHEMA, settings.accel_catalogue)
        asked = versions.key(version)[:2]
        series = next((row for row in tables["series"] if versions.within(version, row.version)), None)
        if series and (gone := {device["model"] for device in observed["accelerators"]}.intersection(series.dropped)):
            return Rating("red", f"CUDA {series.version} has dropped the {min(gone)}", series.citation)
        served = [row for row in tables["releases"] if versions.within(driver, f"{row.branch}..")]
        newest = max(served, key=lambda row: versions.key(row.version), default=None)
        if newest and asked <= versions.key(newest.version):
            return Rating("green", f"driver {driver} serves CUDA up to {newest.version}", newest.citation)
        if series and not versions.within(driver, f"{series.branch}.."):
            reason = f"CUDA {series.version} needs driver {series.branch} or later, or cuda-compat in the image"
            return Rating("red", f"{reason}, and the node has {driver}", series.citation)
        if series and any(asked <= versions.key(row.version) for row in tables["releases"]):
            reason = f"driver {driver} runs CUDA {version} only by minor version compatibility, with fewer features"
            return Rating("yellow", reason, series.citation)
        return Rating("yellow", f"the catalogue does not know CUDA {version}")

    def firmware(self, observed: Observation) -> list[Firmware]:
        return [
            Firmware(address, f"10de:{facts.get('device_id')}", "VBIOS", facts.get("firmware_version"))
            for address, facts in state.answer(observed, "query").devices.items()
        ]

    def requirements(self, settings: Settings) -> Sequence[Requirement]:
        return catalogue.load(settings).host_settings

    def foreign_modules(self, observed: Observation) -> list[str]:
        return ["nvidia"] if _has_operator(observed) else []

    def handlers(self, observed: Observation) -> list[str]:
        return [handler.HANDLER] if state.of(observed)["runtime"] or _has_operator(observed) else []

    def declarations(self, settings: Settings, observed: Observation) -> list[list[Variables]]:
        installed = stack.installed(observed)
        sources: tuple[Variables, ...] = ({}, {"nvidia_driver_source": "distribution"})
        kinds: tuple[Variables, ...] = ({}, {"nvidia_module_type": "open"}, {"nvidia_module_type": "proprietary"})
        driver: Variables = {"nvidia_driver_version": installed.get(state.DRIVER)}
        drivers = [driver | source | kind for source in sources for kind in kinds]
        return [
            drivers if state.DRIVER in installed else [],
            [{"nvidia_toolkit_version": installed[state.TOOLKIT]}] if state.TOOLKIT in installed else [],
        ]

    def is_mismatch(self, fault: Fault) -> bool:
        return super().is_mismatch(fault) or (fault.check == "gpus" and "mismatch" in fault.message)

    def redundant(self, faults: Sequence[Fault]) -> list[Fault]:
        """List all faults of the fabric but one. It is one cause, and the fabric manager's fault explains the GPUs'."""
        fabric = [fault for fault in faults if fault.check == "fabric"]
        return sorted(fabric, key=lambda fault: bool(fault.device))[1:]
