"""The changes that return one host to a snapshot from its journal."""

from __future__ import annotations

from ...module_utils._observation import Observation
from ...module_utils._state.journal import Journal, Snapshot
from .._components import registry
from .._components.base import Stages
from .._core.model import Change, Disruption
from .._core.operations import Note, PackageTransaction, RestoreFiles
from .._core.plans import HostPlan, Situation
from .._core.text import counted
from . import boot, drivers, packages

ROLE = "rollback"


def limits() -> str:
    """Return the note on what no rollback can undo."""
    owners = " or ".join(f"{vendor.title}'s" for vendor in registry.VENDORS if vendor.restores_firmware)
    firmware = f"device firmware other than {owners}" if owners else "device firmware"
    return f"a rollback does not undo {firmware}, group ids and members, and data that package scripts rewrote"


def why_incomplete(journal: Journal) -> str | None:
    """Say why undoing the open change does not undo the node's last roll-out, if it does not."""
    change, previous, last = journal["change"], journal["previous"], journal["last_attempt"]
    if not (change and previous and previous["working"]):
        return None
    if previous["replaced_by"] == last and change["before"]["replaced_by"] != last:
        return "This run only undid an unfinished change of configuration. Run again to undo the last roll-out too."
    return None


def nothing_moved(observed: Observation) -> bool:
    """Tell whether the open change was cut off before it moved any of its packages."""
    change, database = observed["journal"]["change"], observed["packages"]
    if not change:
        return False
    if change["direction"] == "rollback":
        return change.get("unmoved", False)
    before = change["before"]
    built = {build["name"] for build in observed["dkms"] if build["kernel"] == observed["kernel"]}
    return (
        change["phase"] == "apply"
        and before["boot_id"] == observed["boot_id"]
        and all(database["versions"].get(name) == version for name, version in before["packages"].items())
        and not (database["interrupted"] and not database["broken"])  # it cannot be told which package was cut
        and before["packages"].keys().isdisjoint(database["broken"])
        and built.issuperset(before["dkms"])  # a driver that went and came back has lost its build
    )


def replaced_packages(before: Snapshot) -> dict[str, str]:
    """Return the old version of each package that the change replaced or removed."""
    return {name: version for name, version in before["packages"].items() if version}


def _added_packages(before: Snapshot) -> list[str]:
    return [name for name, version in before["packages"].items() if version is None]


def _transaction(
    situation: Situation, before: Snapshot, summary: str, install: dict[str, str], remove: list[str]
) -> Change:
    transaction = PackageTransaction(
        install=install,
        remove=remove,
        may_remove=_added_packages(before),
        automatic=[name for name in before["automatic"] if name in install],
        lock_timeout=situation.settings.accel_package_lock_timeout,
    )
    return Change(ROLE, summary, Disruption.RESTART, transaction)


def _goal(situation: Situation, before: Snapshot, stages: Stages) -> boot.Goal:
    """Describe the boot that the node had."""
    observed, old_args = situation.observed, before["owned"]["kernel_args"]
    return boot.Goal(
        kernel=before["stack"]["kernel"],
        args=old_args,
        managed=before["boot_managed"],
        stale_args=[arg for arg in boot.own_arguments(observed) if arg not in (*old_args, *before["cmdline"])],
        modules=boot.build_order(before["dkms"], stages.dropped_modules),
        loadable=[],
        fallback=before["stack"]["kernel"] if situation.open_change else observed["kernel"],
        rebuilt=stages.rebuilt_modules,
        former_cmdline=before["cmdline"],
    )


def _is_restored(situation: Situation) -> bool:
    """Tell whether an earlier run has put the packages and files back, so that only the boot and the rest are left."""
    change = situation.open_change
    return bool(change and change["direction"] == "rollback" and not change["failed"] and change["phase"] != "apply")


def _reboot_reasons(situation: Situation, before: Snapshot, stages: Stages) -> list[str]:
    """List the reasons for a reboot, other than the kernel and its arguments."""
    observed, change, restored = situation.observed, situation.open_change, _is_restored(situation)
    owes_reboot = change is not None and change["reboot_from"] == observed["boot_id"]
    has_booted = before["boot_id"] != observed["boot_id"]  # otherwise the old modules are still the loaded ones
    if restored:
        reasons = ["the previous packages"] if owes_reboot else []
    else:
        reasons = ["the previous packages"] if before["packages"] and has_booted else []
        reasons += stages.reboot_reasons
    if not reasons and owes_reboot and has_booted and not nothing_moved(observed):
        reasons.append(boot.OWED)  # it may run the trial of a target that has been forgotten
    # The loaded drivers can be compared with the packages only once those are the old ones.
    has_failed_before = change is not None and change["direction"] == "rollback" and change["failed"]
    if restored or has_failed_before or not before["packages"]:
        reasons += drivers.unlike_restored(observed, before)
    return reasons


def _restore(situation: Situation, before: Snapshot, stages: Stages) -> list[Change]:
    """Return the changes that put the old packages and files back."""
    observed, changes = situation.observed, list(stages.before_packages)
    if before["packages"]:
        broken = observed["packages"]["broken"] if observed["kernel"] == before["stack"]["kernel"] else []
        in_the_way = sorted(name for name in _added_packages(before) if name in before["drivers"] or name in broken)
        install = replaced_packages(before)
        summary = f"put back {counted(len(install), 'package')}" if install else "ready the packages for the old stack"
        changes.append(_transaction(situation, before, summary, install, in_the_way))
    if before["files"]:
        changes.append(Change(ROLE, f"restore {counted(len(before['files']), 'file')}", operation=RestoreFiles()))
    return [*changes, *stages.reloads, *stages.configuration, *stages.after_boot]


def _tidy_up(situation: Situation, before: Snapshot) -> list[Change]:
    """Return the changes that wait for verification, since the new kernel can go only when it no longer runs."""
    owned, old = situation.observed["journal"]["owned"], before["owned"]
    held, changes = set(situation.observed["packages"]["held"]), []
    if added := sorted(_added_packages(before)):
        changes.append(_transaction(situation, before, f"remove {counted(len(added), 'added package')}", {}, added))
    for role in sorted({*old["holds"], *owned["holds"]}):
        names = old["holds"].get(role, [])
        if before["packages"] or owned["holds"].get(role, []) != names or not held.issuperset(names):
            changes.append(packages.hold(situation, role, "", [packages.named(names)]))
    records = {"fallback_kernel": old["fallback_kernel"], "handlers": sorted({*old["handlers"], *owned["handlers"]})}
    return [*changes, Change(ROLE, "", operation=Note(owned=records, top={"resolved": before["resolved"]}))]


def plan(situation: Situation, before: Snapshot) -> HostPlan:
    """Return what takes the host back to the snapshot, or what is left of that after an earlier run."""
    changes = []
    if nothing_moved(situation.observed):
        before = before.copy()
        before["packages"] = {}
        changes.append(Change(ROLE, "", operation=Note(change={"unmoved": True})))  # for a run that resumes
    stages = Stages.combined(component.undo(situation, before) for component in registry.present(situation.observed))
    goal = _goal(situation, before, stages)
    transition = boot.transition(situation, goal, _reboot_reasons(situation, before, stages))
    restores = not _is_restored(situation)
    changes += transition.first
    if restores:
        changes += _restore(situation, before, stages)
    if restores and before["packages"] and not transition.reboot:
        changes.append(boot.build(goal))
    return HostPlan(
        kernel=goal.kernel,
        direction="rollback",
        changes=(*changes, *transition.last),
        reboot=transition.reboot,
        continues_after_boot=restores and bool(stages.after_boot),
        after_verification=(*transition.after_verification, *_tidy_up(situation, before)),
        notes=(*transition.notes, *stages.notes, limits(), "the inventory still decides what the next run installs"),
        stack=before["stack"],
    )
