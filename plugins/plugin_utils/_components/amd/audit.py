"""AMD GPUs in the audit."""

from __future__ import annotations

from typing import Any

from ....module_utils._observation import Observation
from ....module_utils._packages import model
from ..._core import versions as _versions
from ..._core.plans import platform
from ..._core.settings import Settings
from ..audit_support import AuditSupport, Firmware, Rating
from . import catalogue, matrix, packaging, stack, state
from .state import model_names


def _tables(settings: Settings) -> catalogue.AmdCatalogue:
    return catalogue.load(settings)


def _installed(observed: Observation) -> dict[str, str]:
    return stack.installed(observed)


def _rate(settings: Settings, observed: Observation, release: str, driver: str) -> Rating:
    system = platform(observed)
    tables = catalogue.with_system(_tables(settings), system)
    if tables.release(release) is None:
        return Rating("yellow", f"the catalogue does not know ROCm {release}")
    os = f"{system.distribution} {system.version}"
    rated = matrix.RocmStack(
        release, driver, os, system.architecture, observed["kernel"], model_names(settings, observed)
    )
    verdict = matrix.judge(tables, rated)
    return Rating(verdict.colour, verdict.rule, verdict.source)


class AmdAudit(AuditSupport):
    runtime = "rocm"

    def rating(self, settings: Settings, observed: Observation) -> Rating | None:
        installed = _installed(observed)
        if "amdgpu" not in installed:
            return Rating("yellow", "the driver does not come from AMD's packages") if _loaded(observed) else None
        driver = installed["amdgpu"]
        home = next((row.version for row in _tables(settings).releases if row.driver == driver), driver)
        return _rate(settings, observed, installed.get("rocm", home), driver)

    def serves(self, settings: Settings, observed: Observation, version: str) -> Rating:
        """An image brings its own OS, so only the driver and the GPU count."""
        tables, driver = _tables(settings), _installed(observed).get("amdgpu")
        if not _loaded(observed):
            return Rating("red", "no amdgpu driver is loaded")
        release = ".".join([*version.split("."), "0", "0"][:3])
        models = model_names(settings, observed)
        for rule in (*tables.overrides, *tables.support):
            about_the_gpu = rule.colour == "red" and not (rule.os or rule.kernels or rule.drivers)
            spanned = any(_versions.within(release, span) for span in rule.releases)
            if about_the_gpu and spanned and not set(rule.models).isdisjoint(models):
                return Rating("red", rule.reason, rule.citation)
        if driver is None:
            return Rating("yellow", "the driver does not come from AMD's packages")
        verdict = matrix.pairing(tables, matrix.RocmStack(release, driver, "", "", "", models))
        return Rating(verdict.colour, verdict.rule, verdict.source)

    def firmware(self, observed: Observation) -> list[Firmware]:
        gpus = state.of(observed).get("gpus", {})
        return [
            Firmware(address, f"{device['model']} ({device['pci_id']})", "VBIOS", gpus[address].get("vbios"))
            for device in observed["accelerators"]
            if (address := device["pci_address"]) in gpus
        ]

    def foreign_modules(self, observed: Observation) -> list[str]:
        return [] if "amdgpu" in _installed(observed) else ["amdgpu"]

    def mismatches(self, settings: Settings, observed: Observation) -> list[str]:
        versions = observed["packages"]["versions"]
        _, *user_space, _ = packaging.families(driver="*", user_space="*", graphics="*")
        names = model.select(versions, (model.Selector(names=f.names, versions=f.versions) for f in user_space))
        releases = {packaging.installed_release({name: versions[name]}).get("rocm", "") for name in names} - {""}
        mixed = len(releases) > 1 and not any(name.startswith("amdrocm") for name in names)  # those go side by side
        return [f"ROCm's packages are a mix of {' and '.join(sorted(releases, key=_versions.key))}"] if mixed else []

    def declarations(self, settings: Settings, observed: Observation) -> list[list[dict[str, Any]]]:
        installed = _installed(observed)
        if "amdgpu" not in installed:
            return []
        release = installed.get("rocm", installed["amdgpu"])
        return [[{"rocm_version": release}, {"rocm_version": release, "rocm_driver_version": installed["amdgpu"]}]]


def _loaded(observed: Observation) -> bool:
    return bool(observed["modules"].get("amdgpu", {"loaded": None})["loaded"])
