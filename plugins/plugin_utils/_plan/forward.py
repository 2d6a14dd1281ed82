"""The changes that take one host to its target, in the order in which they are safe."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from ...module_utils._observation import Observation
from .. import _containerd
from .._components import registry
from .._components.base import Stages
from .._components.host import system
from .._core.model import Change, Disruption
from .._core.plans import HostPlan, Situation, operation
from . import boot, modprobe, os_family, packages, rollback, stages
from .drivers import reason_to_rebuild
from .target import observed_stack


def modules_in_use(observed: Observation) -> list[str]:
    builds = (*observed["dkms"], *observed.get("dkms_damaged", ()))
    return sorted({build["name"] for build in builds if build["kernel"] == observed["kernel"]})


def _goal(situation: Situation, vendors: Stages) -> boot.Goal:
    observed, target, change = situation.observed, situation.target, situation.open_change
    in_use = change["before"]["dkms"] if change else modules_in_use(observed)
    ours = [*observed["journal"]["owned"]["kernel_args"], *(change["target"].get("kernel_args", []) if change else [])]
    drivers = [*(driver.dkms_module for driver in target.drivers if driver.dkms_module), *vendors.dkms_modules]
    skipped = [*situation.settings.kernel_skip_modules, *vendors.dropped_modules]
    return boot.Goal(
        kernel=target.kernel,
        args=target.kernel_args,
        managed=target.pinned,
        stale_args=[arg for arg in dict.fromkeys(ours) if target.pinned and arg not in target.kernel_args],
        modules=boot.build_order([*in_use, *drivers], [name for name in skipped if name not in drivers]),
        loadable=[name for driver in target.drivers for name in driver.kernel_modules],
        fallback=change["before"]["stack"]["kernel"] if change else observed["kernel"],
        rebuilt=vendors.rebuilt_modules,
    )


def _reboot_reasons(situation: Situation, vendors: Stages, others: Sequence[Change]) -> list[str]:
    observed, change = situation.observed, situation.open_change
    reasons = [other.summary for other in others if other.disruption is Disruption.REBOOT]
    reasons += vendors.reboot_reasons
    for driver in (driver for driver in situation.target.drivers if driver.kernel_modules):
        release, name = driver.module_release, driver.kernel_modules[0]
        module = observed["modules"][name]
        if any(re.fullmatch(driver.module_packages, package) for package in packages.moving(situation)):
            reasons.append(f"{release} {observed_stack(observed).get(release, 'none')} -> {driver.versions[release]}")
        elif reason := reason_to_rebuild(observed, driver):
            reasons.append(reason)
        elif module["loaded"] != module["on_disk"]:
            reasons.append(f"the installed {name} is not the loaded one")
    if situation.transaction and situation.transaction["updates"]:
        reasons.append("OS updates")
    if packages.needs_repair(situation):
        reasons.append(f"{os_family.of(observed).installer} was interrupted")
    if (
        change
        and change["reboot_from"]
        and (change["reboot_from"] == observed["boot_id"] or change["phase"] == "apply")
    ):
        reasons = reasons or ["an earlier run did not get that far"]
    return reasons


def _runtime(situation: Situation) -> tuple[list[Change], tuple[str, ...]]:
    role, settings = "container_runtime", situation.settings
    if role not in situation.scope:
        return [], ()
    owned = situation.observed["journal"]["owned"]["handlers"]
    needs = [provider.runtime(situation) for provider in registry.present(situation.observed)]
    handlers = {name: binary for need in needs for name, binary in need.handlers.items()}
    cdi = (settings.container_runtime_cdi, *(need.cdi for need in needs))
    wanted = _containerd.Wanted(
        handlers=tuple(_containerd.Handler(*pair) for pair in (handlers | settings.container_runtime_handlers).items()),
        default=next(filter(None, (settings.container_runtime_default, *(need.default for need in needs))), None),
        cdi=next((value for value in cdi if value is not None), None),
        owned=tuple(owned),
        take_over=settings.container_runtime_take_over,
        restart_pending=situation.interrupted(role),
    )
    planned = _containerd.plan(situation.observed["containerd"], wanted)

    def note(now: Sequence[str], then: Sequence[str]) -> list[Change]:
        return [operation(role, "", "note", owned={"handlers": sorted(then)})] if set(now) != set(then) else []

    both = list({*owned, *planned.owned})
    return [*note(owned, both), *planned.changes, *note(both, planned.owned)], planned.notes


def _abandoned_kernels(situation: Situation, fallback: str | None) -> list[Change]:
    """Remove the kernels that an unfinished change installed for a target that has been given up."""
    observed, change, kernel = situation.observed, situation.open_change, situation.target.kernel
    if not change or not situation.target.pinned:
        return []
    family, database = os_family.of(observed), observed["packages"]
    kept = family.kernel_packages(filter(None, (kernel, fallback)))
    added = (name for name, old in change["before"]["packages"].items() if old is None and name in database["versions"])
    kernels = (name for name in added if re.fullmatch(family.never_update, name) and re.search(r"\d\.\d+\.\d", name))
    names = sorted(name for name in kernels if not re.fullmatch(kept, name))
    others_holds = set(database["held"]).difference(*observed["journal"]["owned"]["holds"].values())
    # A package that has followed the abandoned kernel would go with it, and take DKMS along.
    tied = any(
        version not in database["versions"][name] for name, version in family.followers(kernel, observed).items()
    )
    if not names or tied or not others_holds.isdisjoint(names):
        return []
    summary, timeout = f"remove the abandoned {', '.join(names)}", situation.settings.accel_package_lock_timeout
    nothing_else: dict[str, Any] = {"install": {}, "may_remove": [], "automatic": [], "lock_timeout": timeout}
    return [operation("kernel", summary, "transaction", Disruption.RESTART, remove=names, **nothing_else)]


def plan(situation: Situation) -> HostPlan:
    observed, target = situation.observed, situation.target
    untested = system.require_known_release(situation)
    vendors = stages.combined(provider.changes(situation) for provider in registry.present(observed))
    goal = _goal(situation, vendors)
    runtime, runtime_notes = _runtime(situation)
    configuration = [*vendors.configuration, *runtime]
    reasons = _reboot_reasons(situation, vendors, [*vendors.before_packages, *configuration])
    transition = boot.transition(situation, goal, reasons)
    loading, loading_notes = modprobe.plan(situation, goal, reboots=transition.reboot is not None)
    recorded = observed["journal"]["owned"]["fallback_kernel"]
    earlier = situation.open_change["before"]["owned"]["fallback_kernel"] if situation.open_change else recorded
    fallback = goal.fallback if target.pinned and goal.fallback != target.kernel else earlier
    resolved = {**observed["journal"]["resolved"], **target.versions}
    bookkeeping = []
    if fallback != recorded or resolved != observed["journal"]["resolved"]:
        bookkeeping.append(
            operation("kernel", "", "note", owned={"fallback_kernel": fallback}, top={"resolved": resolved})
        )
    notes = [*untested, *target.notes, *vendors.notes, *transition.notes, *loading_notes, *runtime_notes]
    if transition.reboot and target.drivers and goal.fallback != target.kernel:
        notes.append(f"if the driver does not build for {goal.fallback}, a fallback restores access only")
    if transition.reboot and not situation.settings.kernel_version:
        notes.append("the kernel is not pinned, so an OS update can outrun the driver; set kernel_version")
    if situation.transaction and any(situation.transaction["replaced"].values()):
        notes.append(rollback.IRREVERSIBLE)
    return HostPlan(
        kernel=target.kernel,
        changes=(
            *bookkeeping,
            *loading,  # before the fallback hides the regular entry's arguments from a run that resumes
            *transition.first,
            *system.changes(situation),
            *vendors.before_packages,
            *packages.repository_changes(situation),
            *packages.transaction_changes(situation),
            *packages.hold_changes(situation, fallback),
            *configuration,
            *transition.last,
        ),
        reboot=transition.reboot,
        after_verification=(*transition.after_verification, *_abandoned_kernels(situation, fallback)),
        request=packages.request(situation),
        artifacts=vendors.artifacts,
        preparation=vendors.preparation,
        notes=tuple(notes),
        stack={**observed_stack(observed), **target.versions},
    )
