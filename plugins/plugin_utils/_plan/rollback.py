"""The changes that return one host to a snapshot from its journal."""

from __future__ import annotations

from ...module_utils._observation import Observation
from ...module_utils._state.journal import Journal, Snapshot
from .._components import registry
from .._components.amd import host
from .._components.host import system
from .._core.model import Change, Disruption
from .._core.plans import HostPlan, Situation, operation
from . import boot, drivers, packages, stages

ROLE = "rollback"
IRREVERSIBLE = (
    "a rollback does not undo device firmware other than Ascend's, group ids and members, "
    "and data that package scripts rewrote"
)


def snapshot(journal: Journal) -> Snapshot | None:
    """What the node can return to. A node that had no working driver has nothing worth returning to."""
    before = journal["change"]["before"] if journal["change"] else journal["previous"]
    if before and not journal["change"] and journal["last_attempt"] not in (None, before["replaced_by"]):
        return None  # a later roll-out found the node as it is now, and left it so
    return before if before and before["working"] else None


def shortfall(journal: Journal) -> str | None:
    """Say why undoing the open change does not undo the node's last roll-out, if it does not."""
    change, previous, last = journal["change"], journal["previous"], journal["last_attempt"]
    if (
        change
        and previous
        and previous["working"]
        and previous["replaced_by"] == last != change["before"]["replaced_by"]
    ):
        return "This run only undid an unfinished change of configuration. Run again to undo the last roll-out too."
    return None


def nothing_moved(observed: Observation) -> bool:
    """Tell whether the open change has got no further than the packages that it meant to move."""
    change, database = observed["journal"]["change"], observed["packages"]
    if not change or change["direction"] == ROLE:
        return bool(change and change.get("unmoved"))
    before = change["before"]
    built = {build["name"] for build in observed["dkms"] if build["kernel"] == observed["kernel"]}
    return (
        (change["phase"], before["boot_id"]) == ("apply", observed["boot_id"])
        and all(database["versions"].get(name) == version for name, version in before["packages"].items())
        and not (database["interrupted"] and not database["broken"])  # it cannot be told which package was cut
        and before["packages"].keys().isdisjoint(database["broken"])
        and built.issuperset(before["dkms"])  # a driver that went and came back has lost its build
    )


def replaced_packages(before: Snapshot) -> dict[str, str]:
    return {name: version for name, version in before["packages"].items() if version}


def _transaction(
    situation: Situation, before: Snapshot, summary: str, install: dict[str, str], remove: list[str]
) -> Change:
    return operation(
        ROLE,
        summary,
        "transaction",
        Disruption.RESTART,
        install=install,
        remove=remove,
        may_remove=[name for name, version in before["packages"].items() if version is None],
        automatic=[name for name in before["automatic"] if name in install],
        lock_timeout=situation.settings.accel_package_lock_timeout,
    )


def _restore_configuration(observed: Observation, before: Snapshot) -> list[Change]:
    files = before["files"]
    changes = [operation(ROLE, f"restore {len(files)} files", "restore_files")] if files else []
    if host.RULES_FILE in files:
        changes.append(host.reload_rules())
    if files.get(system.SYSCTL_FILE):
        changes.append(
            operation(ROLE, "set the old sysctls", "commands", commands=[["sysctl", "-p", system.SYSCTL_FILE]])
        )
    if "container_runtime" in before["roles"] and observed["containerd"].get("service"):
        restart = [["systemctl", "restart", "containerd"]]
        changes.append(operation(ROLE, "restart containerd", "commands", Disruption.RESTART, commands=restart))
    return changes


def _holds_stand(observed: Observation, role: str, names: list[str]) -> bool:
    return observed["journal"]["owned"]["holds"].get(role, []) == names and set(names) <= set(
        observed["packages"]["held"]
    )


def plan(situation: Situation, before: Snapshot) -> HostPlan:
    observed, change = situation.observed, situation.open_change
    if unmoved := nothing_moved(observed):
        before = before.copy()
        before["packages"] = {}
    owned, old = observed["journal"]["owned"], before["owned"]
    newer_args = [*owned["kernel_args"], *(change["target"].get("kernel_args", []) if change else [])]
    vendors = stages.combined(provider.undo(situation, before) for provider in registry.present(observed))
    goal = boot.Goal(
        kernel=before["stack"]["kernel"],
        args=old["kernel_args"],
        managed=before["boot_managed"],
        stale_args=[arg for arg in dict.fromkeys(newer_args) if arg not in (*old["kernel_args"], *before["cmdline"])],
        modules=boot.build_order(before["dkms"], vendors.dropped_modules),
        loadable=[],
        fallback=before["stack"]["kernel"] if change else observed["kernel"],
        rebuilt=vendors.rebuilt_modules,
        former_cmdline=before["cmdline"],
    )
    resumed = change if change and change["direction"] == ROLE and not change["failed"] else None
    restored = resumed is not None and resumed["phase"] != "apply"
    if restored:
        reboot = bool(resumed and resumed["reboot_from"] == observed["boot_id"])
    else:  # without a boot since the change began, the old modules are still the loaded ones
        reboot = bool(before["packages"]) and before["boot_id"] != observed["boot_id"]
    reasons = [*(["the previous packages"] if reboot else []), *(() if restored else vendors.reboot_reasons)]
    if change and change["reboot_from"] == observed["boot_id"] != before["boot_id"] and not unmoved:
        reasons = reasons or ["an earlier run did not get that far"]  # it may run the trial of a forgotten target
    if restored or not before["packages"] or (change and change["failed"] and change["direction"] == ROLE):
        reasons += drivers.unlike_restored(
            observed, before
        )  # otherwise the packages are not yet the ones to compare with
    transition = boot.transition(situation, goal, reasons)

    added = sorted(name for name, version in before["packages"].items() if version is None)
    restore = []
    if not restored:
        restore = _restore_configuration(observed, before)
        if before["packages"]:
            install = replaced_packages(before)
            broken = observed["packages"]["broken"] if observed["kernel"] == goal.kernel else []
            first = [name for name in added if name in before["drivers"] or name in broken]
            restore.insert(0, _transaction(situation, before, f"put back {len(install)} packages", install, first))
        restore = [*vendors.before_packages, *restore, *vendors.configuration]
        restore += [boot.build(goal)] if before["packages"] and not transition.reboot else []
    # The new kernel can go only when it no longer runs.
    tidy = [_transaction(situation, before, f"remove {len(added)} added packages", {}, added)] if added else []
    tidy += [
        packages.hold(situation, role, "", [packages.named(old["holds"].get(role, []))])
        for role in sorted({*old["holds"], *owned["holds"]})
        if before["packages"] or not _holds_stand(observed, role, old["holds"].get(role, []))
    ]
    bookkeeping = {
        "fallback_kernel": old["fallback_kernel"],
        "handlers": sorted({*old["handlers"], *owned["handlers"]}),
    }
    tidy.append(operation(ROLE, "", "note", owned=bookkeeping, top={"resolved": before["resolved"]}))
    remembered = [operation(ROLE, "", "note", change={"unmoved": True})] if unmoved else []
    return HostPlan(
        kernel=goal.kernel,
        direction=ROLE,
        changes=(*remembered, *transition.first, *restore, *transition.last),
        reboot=transition.reboot,
        after_verification=(*transition.after_verification, *tidy),
        notes=(
            *transition.notes,
            *vendors.notes,
            IRREVERSIBLE,
            "the inventory still decides what the next run installs",
        ),
        stack=before["stack"],
    )
