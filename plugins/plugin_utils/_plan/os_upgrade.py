"""The changes that take one host to another OS release, and those that return it to its snapshots.

They end where the node has the new release's packages. It is then planned again, as for any other stack.
"""

from __future__ import annotations

from dataclasses import replace
from fnmatch import fnmatchcase

from ...module_utils._errors import Refusal
from ...module_utils._observation import Observation
from ...module_utils._os_upgrade.reader import COMMAND_DONE
from ...module_utils._packages.release import Release
from ...module_utils._state.journal import OsUpgrade
from .._components import registry
from .._core import os_releases, snapshots
from .._core.model import Change, Diff, Disruption
from .._core.operations import PackageTransaction, PinFallback
from .._core.os_operations import (
    BeginOsUpgrade,
    RequireSameInterfaces,
    ReturnToSnapshots,
    RunUpgradeCommand,
    SwitchRepositories,
)
from .._core.plans import HostPlan, Reboot, Situation, file_change
from .._core.text import counted, some
from . import os_packages, os_refusals, packages

ROLE = "os_release"
_OWN_SOURCES = ("/etc/apt/sources.list.d/*", "/etc/apt/preferences.d/*", "/etc/yum.repos.d/*")
_UNDONE = "This run only undid an OS upgrade that an earlier run began. Run again to apply the inventory."


def record_of(observed: Observation) -> OsUpgrade | None:
    """Return the upgrade that has begun on the node and has not ended."""
    return observed["journal"].get("os_upgrade")


def release_for(situation: Situation) -> Release | None:
    """Return the release whose packages the node has yet to get. Refuse an inventory that gives up one half way."""
    settings, observed, record = situation.settings, situation.observed, record_of(situation.observed)
    distribution = observed["platform"]["distribution"]
    if not record or record["phase"] == "snapshot":
        new = os_releases.due(settings, situation.scope, observed)
        return os_releases.way_to(settings, distribution, observed["platform"]["version"], new) if new else None
    if settings.accel_os_release != record["new"]:
        found = f"The upgrade to {distribution} {record['new']} is unfinished"
        raise Refusal(found, "", f"Set accel_os_release to {record['new']} again, or run rollback.yml")
    if record["phase"] == "stack":
        return None
    return os_releases.way_to(settings, distribution, record["old"], record["new"])


def afterwards(situation: Situation, release: Release) -> Situation:
    """Return the situation in which the upgrade will leave the node, as far as that is known."""
    observed = os_releases.as_upgraded(situation.observed, release["version"])
    gone, database = os_packages.leaving(situation, release), observed["packages"].copy()
    database["versions"] = {name: version for name, version in database["versions"].items() if name not in gone}
    observed["packages"] = database
    return replace(situation, observed=observed, transaction=None, updates="none")


def _begin(situation: Situation, release: Release) -> tuple[Change, tuple[str, ...]]:
    """Return the change that takes the snapshots, and a note where there can be none."""
    os_refusals.require_ready(situation, release)
    observed, (sizes, obstacle) = situation.observed, os_refusals.snapshot_sizes(situation)
    record = OsUpgrade(
        phase="snapshot",
        old=observed["platform"]["version"],
        new=release["version"],
        stack=registry.observed_stack(observed),
        volumes=list(sizes),
        vital=os_packages.vital(observed),
        reason=None,
    )
    timeout = situation.settings.kernel_trial_timeout * 9 // 10  # before the trial's own timer, which only reboots
    summary = f"take a snapshot of {', '.join(sizes)}, and copy /boot" if sizes else ""
    change = Change(ROLE, summary, Disruption.RESTART, BeginOsUpgrade(record, sizes, timeout))
    return change, (f"no way back from the OS upgrade: {obstacle}",) if obstacle else ()


def _lift(situation: Situation) -> list[Change]:
    """Return the changes that remove the collection's holds and repositories, which belong to the old release."""
    observed = situation.observed
    changes = [packages.hold(situation, role, "", []) for role in observed["journal"]["owned"]["holds"]]
    for path in observed["files"]:
        if any(fnmatchcase(path, pattern) for pattern in _OWN_SOURCES):
            changes += file_change(ROLE, observed, path, None)
    return changes


def _transaction(situation: Situation, title: str) -> list[Change]:
    if (solved := situation.transaction) is None:
        return [Change(ROLE, title, Disruption.RESTART)]
    install, remove = solved["install"], solved["remove"]
    parts = [f"install {counted(len(install), 'package')}"] if install else []
    parts += [f"remove {some(sorted(remove), 12)}"] if remove else []
    timeout = situation.settings.accel_package_lock_timeout
    operation = PackageTransaction(install=install, remove=remove, automatic=solved["automatic"], lock_timeout=timeout)
    diff = Diff("packages", packages.listing(solved["replaced"].items()), packages.listing(install.items()))
    return [
        Change(ROLE, f"{title}: {', '.join(parts) or 'nothing is left to do'}", Disruption.RESTART, operation, diff)
    ]


def _by_the_package_manager(situation: Situation, release: Release) -> list[Change]:
    observed = situation.observed
    pin = Change("kernel", f"keep {observed['kernel']} as the fallback", operation=PinFallback())
    return [
        *([] if observed["boot"]["one_shot_obstacle"] else [pin]),  # before the upgrade rebuilds its initramfs
        *_lift(situation),
        Change(ROLE, f"point the repositories at {release['version']}", operation=SwitchRepositories(release)),
        *_transaction(situation, f"upgrade to {observed['platform']['distribution']} {release['version']}"),
    ]


def _by_the_command(situation: Situation, release: Release) -> list[Change]:
    """Return the changes up to the command. On the new release it would go on to the next, so it is left out."""
    observed = situation.observed
    succeeded_in = observed["os_progress"]["command_boot"] if "os_progress" in observed else ""
    has_the_name = observed["platform"]["version"] == release["version"]
    if has_the_name and not succeeded_in:
        found = "accel_os_release_command has ended half way, and there is no snapshot to return to"
        raise Refusal(found, "", f"Finish the upgrade by hand, run `echo done >{COMMAND_DONE}` there, and run again")
    if has_the_name or succeeded_in == observed["boot_id"]:
        return []
    command = RunUpgradeCommand(str(situation.settings.accel_os_release_command))
    summary = (
        f"upgrade to {observed['platform']['distribution']} {release['version']} by the site's command, and reboot"
    )
    return [
        *_lift(situation),
        *_transaction(situation, "make way for the upgrade"),
        Change(ROLE, summary, Disruption.RESTART, command),
    ]


def plan(situation: Situation, release: Release, stack: HostPlan) -> HostPlan:
    """Return what takes the host to the release. `stack` is the plan that is expected to follow there."""
    record, changes, notes = record_of(situation.observed), [], stack.notes
    if not record or record["phase"] == "snapshot":
        snapshot, cautions = _begin(situation, release)
        changes.append(snapshot)
        notes = (*cautions, *notes)
    changes += (_by_the_command if release["by_command"] else _by_the_package_manager)(situation, release)
    versions = ", ".join(f"{part} {version}" for part, version in situation.target.versions.items())
    changes.append(Change(ROLE, "", operation=RequireSameInterfaces()))
    changes.append(Change(ROLE, f"install {versions} for the new release, and boot into that", Disruption.REBOOT))
    solves = any(
        isinstance(change.operation, PackageTransaction) or change.operation is None for change in changes[:-1]
    )
    return HostPlan(
        kernel=stack.kernel,
        artifacts=stack.artifacts,
        preparation=stack.preparation,
        release=release,
        release_request=os_packages.request(situation, release) if solves else None,
        changes=tuple(changes),
        reboot=stack.reboot or Reboot(stack.kernel, (), ()),
        notes=notes,
        stack=stack.stack,
    )


def can_go_back(observed: Observation) -> bool:
    """Tell whether the open upgrade can be undone: it has its snapshots, has changed nothing, or is returning."""
    record, progress = record_of(observed), observed.get("os_progress")
    if not (record and progress):
        return False
    return progress["can_return"] or progress["return_reason"] is not None or record["phase"] == "snapshot"


def reason_to_go_back(situation: Situation) -> str | None:
    """Say why a run that finds an open upgrade undoes it unasked, if it does."""
    observed, record, change = situation.observed, record_of(situation.observed), situation.open_change
    if not (record and change and can_go_back(observed)):
        return None
    progress = observed["os_progress"]
    if reason := progress["return_reason"] or snapshots.fell_back(observed):
        return reason
    if change["direction"] == "rollback" and not change["failed"]:
        return change["reason"] or _UNDONE
    if record["phase"] == "snapshot":
        return None if os_releases.due(situation.settings, situation.scope, observed) else _UNDONE
    is_half_way = record["phase"] == "upgrade" and observed["platform"]["version"] != record["old"]
    if is_half_way and situation.settings.accel_os_release_command and not progress["command_boot"]:
        return "accel_os_release_command failed or was cut off half way"
    return None


def way_back(situation: Situation, reason: str | None) -> HostPlan:
    """Return what takes the host back to its snapshots, or what is left of that once it runs them."""
    observed, record = situation.observed, record_of(situation.observed)
    if not (record and can_go_back(observed)):
        remedy = "Finish it with rolling_upgrade.yml, or reinstall the node"
        raise Refusal("Its OS upgrade is unfinished, and has no snapshot to return to", "", remedy)
    kernel, system = record["stack"]["kernel"], f"{observed['platform']['distribution']} {record['old']}"
    if record["phase"] == "snapshot":
        closing = Change(ROLE, f"end the upgrade on {system}")
        return HostPlan(kernel, "rollback", changes=(closing,), stack=record["stack"])
    operation = ReturnToSnapshots(reason or "rollback.yml undid the unfinished upgrade")
    changes = (
        Change(ROLE, f"return {', '.join(record['volumes'])} and /boot to {system}", Disruption.RESTART, operation),
        Change(ROLE, f"reboot into {system}", Disruption.REBOOT),
    )
    reboot = Reboot(kernel, (), (), is_checked=False)
    return HostPlan(kernel, "rollback", changes=changes, reboot=reboot, stack=record["stack"])
