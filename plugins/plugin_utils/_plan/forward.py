"""The changes that take one host to its target, in the order in which they are safe."""

from __future__ import annotations

import re

from ...module_utils._errors import Refusal
from ...module_utils._observation import Observation
from ...module_utils._system import platform
from .._components import registry
from .._components.base import Stages
from .._core.model import Change, Disruption, Driver
from .._core.operations import Note, PackageTransaction
from .._core.plans import HostPlan, Situation
from . import boot, drivers, modprobe, os_family, packages, rollback


def modules_in_use(observed: Observation) -> list[str]:
    """List the DKMS packages that have a build for the running kernel, even a damaged one."""
    builds = (*observed["dkms"], *observed.get("dkms_damaged", ()))
    return sorted({build["name"] for build in builds if build["kernel"] == observed["kernel"]})


def require_known_release(situation: Situation) -> list[str]:
    """Refuse a system that is newer than the collection, or with consent return a note that says so."""
    system = situation.target.platform
    if not platform.is_newer(system.distribution, system.version):
        return []
    found = f"{system.distribution} {system.version} is newer than the systems that the collection knows"
    if not situation.settings.accel_allow_untested:
        raise Refusal(found, platform.SUPPORTED, "To try it, set accel_allow_untested=true")
    return [f"untested: {found}"]


def _goal(situation: Situation, stages: Stages) -> boot.Goal:
    """Describe the boot that the node should end up with."""
    observed, target, change = situation.observed, situation.target, situation.open_change
    in_use = change["before"]["dkms"] if change else modules_in_use(observed)
    needed = [*(driver.dkms_module for driver in target.drivers if driver.dkms_module), *stages.dkms_modules]
    skipped = {*situation.settings.kernel_skip_modules, *stages.dropped_modules}.difference(needed)
    own_args = boot.own_arguments(observed) if target.pinned else []
    return boot.Goal(
        kernel=target.kernel,
        args=target.kernel_args,
        managed=target.pinned,
        stale_args=[arg for arg in own_args if arg not in target.kernel_args],
        modules=boot.build_order([*in_use, *needed], skipped),
        loadable=[name for driver in target.drivers for name in driver.kernel_modules],
        fallback=change["before"]["stack"]["kernel"] if change else observed["kernel"],
        rebuilt=stages.rebuilt_modules,
    )


def _reason_to_reload(situation: Situation, driver: Driver) -> str | None:
    """Say why a driver's kernel module has to be loaded anew, if it has to."""
    observed, release, name = situation.observed, driver.module_release, driver.kernel_modules[0]
    if any(re.fullmatch(driver.module_packages, package) for package in packages.moving(situation)):
        return f"{release} {registry.observed_stack(observed).get(release, 'none')} -> {driver.versions[release]}"
    if reason := drivers.reason_to_rebuild(observed, driver):
        return reason
    module = observed["modules"][name]
    return f"the installed {name} is not the loaded one" if module["loaded"] != module["on_disk"] else None


def _owes_reboot(situation: Situation) -> bool:
    """Tell whether an earlier run planned a reboot, and was cut off before it."""
    change = situation.open_change
    if not change or not change["reboot_from"]:
        return False
    return change["reboot_from"] == situation.observed["boot_id"] or change["phase"] == "apply"


def _reboot_reasons(situation: Situation, stages: Stages) -> list[str]:
    """List the reasons for a reboot, other than the kernel and its arguments."""
    changes = (*stages.before_packages, *stages.configuration, *stages.services)
    reasons = [change.summary for change in changes if change.disruption is Disruption.REBOOT]
    reasons += stages.reboot_reasons
    for driver in situation.target.drivers:
        if driver.kernel_modules and (reason := _reason_to_reload(situation, driver)):
            reasons.append(reason)
    if situation.transaction and situation.transaction["updates"]:
        reasons.append("OS updates")
    if packages.needs_repair(situation):
        reasons.append(f"{os_family.of(situation.target).installer} was interrupted")
    if not reasons and _owes_reboot(situation):
        reasons.append(boot.OWED)
    return reasons


def _kept_kernel(situation: Situation, goal: boot.Goal) -> str | None:
    """Return the older kernel that stays installed and held after this change, if any."""
    if situation.target.pinned and goal.fallback != situation.target.kernel:
        return goal.fallback
    change = situation.open_change
    owned = change["before"]["owned"] if change else situation.observed["journal"]["owned"]
    return owned["fallback_kernel"]


def _bookkeeping(situation: Situation, kept_kernel: str | None) -> list[Change]:
    """Return the change that records the resolved versions and the kept kernel, unless the journal has them."""
    journal = situation.observed["journal"]
    resolved = journal["resolved"] | situation.target.versions
    if kept_kernel == journal["owned"]["fallback_kernel"] and resolved == journal["resolved"]:
        return []
    return [Change("kernel", "", operation=Note(owned={"fallback_kernel": kept_kernel}, top={"resolved": resolved}))]


def _abandoned_kernels(situation: Situation, kept_kernel: str | None) -> list[str]:
    """List the kernel packages that an unfinished change installed for a target that has been given up."""
    change, family = situation.open_change, os_family.of(situation.target)
    if not change or not situation.target.pinned:
        return []
    wanted = family.kernel_packages(filter(None, (situation.target.kernel, kept_kernel)))
    installed = situation.observed["packages"]["versions"]
    added = [name for name, old in change["before"]["packages"].items() if old is None and name in installed]
    kernels = [name for name in added if re.fullmatch(family.never_update, name) and re.search(r"\d\.\d+\.\d", name)]
    return sorted(name for name in kernels if not re.fullmatch(wanted, name))


def _remove_abandoned_kernels(situation: Situation, kept_kernel: str | None) -> list[Change]:
    """Return the change that removes those, unless someone else holds one or DKMS would go with it."""
    if not (names := _abandoned_kernels(situation, kept_kernel)):
        return []
    observed, database = situation.observed, situation.observed["packages"]
    others_holds = set(database["held"]).difference(*observed["journal"]["owned"]["holds"].values())
    # A package that has followed the abandoned kernel would go with it, and take DKMS along.
    followers = os_family.of(situation.target).followers(situation.target.kernel, observed)
    has_followed = any(version not in database["versions"][name] for name, version in followers.items())
    if has_followed or not others_holds.isdisjoint(names):
        return []
    removal = PackageTransaction(install={}, remove=names, lock_timeout=situation.settings.accel_package_lock_timeout)
    return [Change("kernel", f"remove the abandoned {', '.join(names)}", Disruption.RESTART, removal)]


def _cautions(situation: Situation, goal: boot.Goal, *, reboots: bool) -> list[str]:
    """List the risks that the plan cannot remove."""
    notes = []
    if reboots and situation.target.drivers and goal.fallback != goal.kernel:
        notes.append(f"if the driver does not build for {goal.fallback}, a fallback restores access only")
    if reboots and not situation.settings.kernel_version:
        notes.append("the kernel is not pinned, so an OS update can outrun the driver; set kernel_version")
    if situation.transaction and any(situation.transaction["replaced"].values()):
        notes.append(rollback.limits())
    return notes


def plan(situation: Situation) -> HostPlan:
    """Return what takes the host to its target. There are no changes once it has converged."""
    observed, target = situation.observed, situation.target
    untested = require_known_release(situation)
    stages = Stages.combined(component.changes(situation) for component in registry.present(observed))
    goal = _goal(situation, stages)
    transition = boot.transition(situation, goal, _reboot_reasons(situation, stages))
    reboots = transition.reboot is not None
    loading, loading_notes = modprobe.plan(situation, goal, reboots=reboots)
    kept_kernel = _kept_kernel(situation, goal)
    return HostPlan(
        kernel=target.kernel,
        artifacts=stages.artifacts,
        preparation=stages.preparation,
        request=packages.request(situation),
        changes=(
            *_bookkeeping(situation, kept_kernel),
            *loading,  # before the fallback hides the regular entry's arguments from a run that resumes
            *transition.first,
            *stages.system,
            *stages.before_packages,
            *packages.repository_changes(situation),
            *packages.transaction_changes(situation, goal.kernel if reboots else None),
            *packages.hold_changes(situation, kept_kernel),
            *stages.configuration,
            *stages.after_boot,
            *stages.services,
            *transition.last,
        ),
        reboot=transition.reboot,
        continues_after_boot=bool(stages.after_boot),
        after_verification=(*transition.after_verification, *_remove_abandoned_kernels(situation, kept_kernel)),
        notes=(
            *untested,
            *target.notes,
            *stages.notes,
            *transition.notes,
            *loading_notes,
            *_cautions(situation, goal, reboots=reboots),
        ),
        stack=registry.observed_stack(observed) | target.versions,
    )
