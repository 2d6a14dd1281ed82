"""AMD GPUs in both read-only playbooks: audit.yml and diagnose.yml."""

from __future__ import annotations

from collections.abc import Sequence

from ....module_utils._observation import Observation
from ....module_utils._packages import model
from ..._core import versions
from ..._core.plans import model_names, platform
from ..._core.settings import Settings
from ..audit_support import (
    LOAD_MODULE,
    RECOVER,
    REWRITE_RULES,
    SET_UP,
    AuditSupport,
    Cause,
    Firmware,
    FixRule,
    Rating,
    Requirement,
    Unverifiable,
    Variables,
)
from . import catalogue, host, matrix, packaging, stack, state

_KFD = "/dev/kfd"


def _is_loaded(observed: Observation) -> bool:
    return bool(observed["modules"].get("amdgpu", {"loaded": None})["loaded"])


def _rate(settings: Settings, observed: Observation, release: str, driver: str) -> Rating:
    """Rate a release of ROCm and a driver on the node's system, kernel and GPUs."""
    system = platform(observed)
    tables = catalogue.with_system(catalogue.load(settings), system)
    if tables.release(release) is None:
        return Rating("yellow", f"the catalogue does not know ROCm {release}")
    os = f"{system.distribution} {system.version}"
    rated = matrix.RocmStack(release, driver, os, system.architecture, observed["kernel"], model_names(observed))
    verdict = matrix.judge(tables, rated)
    return Rating(verdict.colour, verdict.rule, verdict.source)


class AmdAudit(AuditSupport):
    runtime = "rocm"
    state_variables = ("rocm_compute_partition", "rocm_memory_partition")
    module = "amdgpu"
    plugin_words = ("rocm/", "amd-")
    fix_rules = (
        FixRule(
            "driver", "bound to (?!no driver)", "driver not bound", "Take the device from the other driver, and reboot"
        ),
        FixRule("partitions", "expected", "wrong partitions", f"{SET_UP}: it reboots the node into the declared modes"),
        FixRule("gfx", "", "unsupported GPU", f"Declare a rocm_version that supports this GPU. {SET_UP}"),
        FixRule("rocminfo", "not found", "missing package", f"Declare rocm_version. {SET_UP}: it installs rocminfo"),
    )

    def rating(self, settings: Settings, observed: Observation) -> Rating | None:
        installed = stack.installed(observed)
        if "amdgpu" not in installed:
            return Rating("yellow", "the driver does not come from AMD's packages") if _is_loaded(observed) else None
        driver = installed["amdgpu"]
        home = next((row.version for row in catalogue.load(settings).releases if row.driver == driver), driver)
        return _rate(settings, observed, installed.get("rocm", home), driver)

    def serves(self, settings: Settings, observed: Observation, version: str) -> Rating:
        """Rate only the driver and the GPU, since an image brings its own OS."""
        tables = catalogue.load(settings)
        if not _is_loaded(observed):
            return Rating("red", "no amdgpu driver is loaded")
        release = ".".join([*version.split("."), "0", "0"][:3])
        models = model_names(observed)
        for rule in (*tables.overrides, *tables.support):
            about_the_gpu = rule.colour == "red" and not (rule.os or rule.kernels or rule.drivers)
            spanned = any(versions.within(release, span) for span in rule.releases)
            if about_the_gpu and spanned and not set(rule.models).isdisjoint(models):
                return Rating("red", rule.reason, rule.citation)
        if (driver := stack.installed(observed).get("amdgpu")) is None:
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

    def requirements(self, settings: Settings) -> Sequence[Requirement]:
        return catalogue.load(settings).host_settings

    def foreign_modules(self, observed: Observation) -> list[str]:
        return [] if "amdgpu" in stack.installed(observed) else ["amdgpu"]

    def mismatches(self, settings: Settings, observed: Observation) -> list[str]:
        packages = observed["packages"]["versions"]
        _, *user_space, _ = packaging.families(driver="*", user_space="*", graphics="*")
        names = model.select(packages, (model.Selector(names=f.names, versions=f.versions) for f in user_space))
        releases = {packaging.installed_release({name: packages[name]}).get("rocm", "") for name in names} - {""}
        mixed = len(releases) > 1 and not any(name.startswith("amdrocm") for name in names)  # those go side by side
        return [f"ROCm's packages are a mix of {' and '.join(sorted(releases, key=versions.key))}"] if mixed else []

    def unverifiable(self, observed: Observation) -> Unverifiable | None:
        if "rocm" in stack.installed(observed):
            return None
        step = "Set rocm_version, or list rocminfo in accel_verify_waive"
        return Unverifiable("rocminfo", "The host has no ROCm, so nothing has opened its GPUs", step)

    def declarations(self, settings: Settings, observed: Observation) -> list[list[Variables]]:
        installed = stack.installed(observed)
        if "amdgpu" not in installed:
            return []
        release = installed.get("rocm", installed["amdgpu"])
        return [[{"rocm_version": release}, {"rocm_version": release, "rocm_driver_version": installed["amdgpu"]}]]

    def driver_cause(self, observed: Observation) -> Cause | None:
        if _KFD in observed["device_nodes"]:
            return None
        found = f"There is no {_KFD}, through which ROCm reaches every GPU; amdgpu is"
        if _is_loaded(observed):
            fix = f"Look for the reason in dmesg.txt in the archive. {RECOVER}"
            return Cause(f"{_KFD} missing", f"{found} loaded", fix)
        return Cause(f"{_KFD} missing", f"{found} installed but not loaded", LOAD_MODULE)

    def access_cause(self, settings: Settings, observed: Observation) -> Cause | None:
        wanted = host.gids(settings, observed).get("render")
        for path, (gid, mode) in sorted(observed["device_nodes"].items()):
            if (path == _KFD or "/renderD" in path) and gid != wanted and mode & 0o006 != 0o006:
                found = f"{path} belongs to gid {gid}, while pods are told to join gid {wanted}"
                return Cause("wrong gid", f"{found}, so only root can open it", REWRITE_RULES)
        return None
