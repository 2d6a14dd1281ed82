"""The OS release that the inventory declares, and the ways to it that the collection knows."""

from __future__ import annotations

from collections.abc import Collection

from ...module_utils._errors import Refusal
from ...module_utils._observation import Observation
from ...module_utils._packages.release import Release
from ...module_utils._system.platform import System
from . import kernel_release, manual, versions
from .settings import Settings

_DEBIAN_SUITES = {"12": "bookworm", "13": "trixie"}
ENTERPRISE = ("rhel", "rocky", "almalinux")


def due(settings: Settings, scope: Collection[str], observed: Observation) -> str | None:
    """Return the declared release if the node has another one. A run that leaves the kernel alone ignores it."""
    declared = settings.accel_os_release
    if not declared or "kernel" not in scope or versions.within(observed["platform"]["version"], declared):
        return None
    return declared


def as_upgraded(observed: Observation, version: str) -> Observation:
    """Return the observation with another release, by which the stack for that one resolves."""
    system, upgraded = observed["platform"], observed.copy()
    codename = _DEBIAN_SUITES.get(version, "") if system["distribution"] == "debian" else ""
    upgraded["platform"] = System(
        distribution=system["distribution"], version=version, codename=codename, architecture=system["architecture"]
    )
    return upgraded


def _is_built_in(distribution: str, old: str, new: str) -> bool:
    if distribution in ENTERPRISE:
        return old.partition(".")[0] == new.partition(".")[0]
    return distribution == "debian" and (old, new) == ("12", "13")


def _require_kernel(settings: Settings, new: str) -> None:
    kernel = settings.kernel_version
    if not kernel:
        found = f"accel_os_release is {new}, and no kernel is declared"
        raise Refusal(found, "", "Set kernel_version to a kernel of that release")
    if settings.accel_os_release_command and not kernel_release.is_exact(kernel):
        found = f"kernel_version is {kernel}, and the kernels of {new} are not known before the command has run"
        raise Refusal(found, "a whole release, as `uname -r` prints it", "Correct it")


def way_to(settings: Settings, distribution: str, old: str, new: str) -> Release:
    """Return how a node gets from one release to another, and refuse where it does not."""
    found = f"The node runs {distribution} {old}, and accel_os_release is {new}"
    if new.count(".") != old.count("."):
        raise Refusal(found, "a version in the form that /etc/os-release has it", "Correct accel_os_release")
    if versions.key(new) < versions.key(old):
        raise Refusal(found, "", "Correct accel_os_release, or reinstall the node: no upgrade goes back")
    by_command = bool(settings.accel_os_release_command)
    if not (by_command or _is_built_in(distribution, old, new)):
        remedy = f"Give the command that upgrades in accel_os_release_command; see {manual.page('os-releases.md')}"
        raise Refusal(found, "Debian 12 to 13, or a minor release of RHEL, Rocky Linux or AlmaLinux", remedy)
    _require_kernel(settings, new)
    return Release(version=new, suites=[_DEBIAN_SUITES.get(each, "") for each in (old, new)], by_command=by_command)
