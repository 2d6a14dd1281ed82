"""What keeps an upgrade to another OS release from starting, and the room that its snapshots get."""

from __future__ import annotations

from ...module_utils._errors import Refusal
from ...module_utils._observation import Observation
from ...module_utils._os_upgrade import interfaces
from ...module_utils._os_upgrade.reader import Readiness
from ...module_utils._packages.release import Release
from .._core import versions
from .._core.plans import BURN_IN_ROLE, Situation
from .._core.settings import ROLES
from .._core.text import some

_GIB = 1 << 30
# From chapter 5 of Debian 13's release notes
_SAFE_SSHD = "1:9.2p1-2+deb12u7"
_BOOT_BYTES = 300 << 20


def _require_whole_run(situation: Situation, release: Release) -> None:
    system, change = situation.observed["platform"], situation.open_change
    if not situation.policy.os_updates or not situation.scope.issuperset(set(ROLES) - {BURN_IN_ROLE}):
        found = (
            f"The node runs {system['distribution']} {system['version']}, and accel_os_release is {release['version']}"
        )
        raise Refusal(found, "", "Run rolling_upgrade.yml, with no tags and no accel_roles")
    if change and "os" not in change["target"]:
        remedy = "Finish it with the old release's versions in the inventory, or undo it with rollback.yml"
        raise Refusal("An earlier change is unfinished", "", remedy)


def _require_ready_for_trixie(observed: Observation, ready: Readiness) -> None:
    sshd = observed["packages"]["versions"].get("openssh-server", "")
    if sshd.startswith("1:9.2p1-") and versions.key(sshd) < versions.key(_SAFE_SSHD):
        found = f"With openssh-server {sshd}, an interrupted upgrade can lock SSH out"
        raise Refusal(found, f"{_SAFE_SSHD} or later", "First run rolling_upgrade.yml with accel_os_updates=all")
    if keys := ready["sysctl_conf"]:
        found = f"Debian 13 does not read /etc/sysctl.conf, which sets {some(keys, 4)}"
        raise Refusal(found, "", "Move its lines to a file in /etc/sysctl.d")
    if (obstacle := ready["grub_disks"]) and "grub-pc" in observed["packages"]["versions"]:
        found = f"The upgrade of grub-pc would fail at the disks that it installs itself on: {obstacle}"
        raise Refusal(found, "", "Choose the boot disks with `dpkg-reconfigure grub-pc`")
    if (free := observed["boot"]["free_bytes"]) < _BOOT_BYTES:
        raise Refusal(f"/boot has {free >> 20} MiB free", "300 MiB", "Remove kernels that you no longer need")


def require_ready(situation: Situation, release: Release) -> None:
    """Refuse an upgrade that this run may not begin, or that the node would not survive as it is."""
    _require_whole_run(situation, release)
    observed, ready = situation.observed, situation.observed["os_readiness"]
    is_minor = situation.target.platform.family == "rpm" and not release["by_command"]  # which keeps the names
    if ready["interfaces_at_risk"] and not is_minor:
        found = f"The upgrade may rename {some(ready['interfaces_at_risk'], 4)}"
        raise Refusal(found, "", interfaces.REMEDY)
    if (observed["platform"]["distribution"], release["version"]) == ("debian", "13"):
        _require_ready_for_trixie(observed, ready)
    if (upcoming := observed["boot"]["next_kernel"]) not in (None, observed["kernel"]):
        found = f"A return from the upgrade would start kernel {upcoming}, which has not been tried"
        raise Refusal(found, "", "First run rolling_upgrade.yml with a kernel_version of the old release")
    if merging := [volume["name"] for volume in ready["layout"]["volumes"] if volume["merging"]]:
        raise Refusal(f"LVM is still merging a snapshot into {merging[0]}", "", "Run again when `lvs` shows it done")


def _share_out(ready: Readiness) -> tuple[dict[str, int], str | None]:
    """Divide each group's free room among its volumes, the smallest first, or say that it is too little."""
    volumes, sizes = ready["layout"]["volumes"], {}
    written = 2 * ready["installed_bytes"] + 2 * _GIB  # every package once, and the stack's downloads and builds
    for group in dict.fromkeys(volume["name"].partition("/")[0] for volume in volumes):
        own = sorted((each for each in volumes if each["name"].startswith(f"{group}/")), key=lambda each: each["size"])
        free = own[0]["free"]
        for number, volume in enumerate(own):
            whole = volume["size"] * 101 // 100 + (8 << 20)  # with which it cannot run full
            size = sizes[volume["name"]] = min(whole, free // (len(own) - number) >> 26 << 26)
            if size < min(whole, written):
                need = sum(min(each["size"] * 1.01, written) for each in own)
                return {}, f"{group} has {own[0]['free'] / _GIB:.1f} GiB free, and snapshots need {need / _GIB:.1f} GiB"
            free -= size
    return {volume["name"]: sizes[volume["name"]] for volume in volumes}, None


def snapshot_sizes(situation: Situation) -> tuple[dict[str, int], str | None]:
    """Return the room for each volume's snapshot, or why there is none. That takes the inventory's consent."""
    ready = situation.observed["os_readiness"]
    sizes, obstacle = ({}, ready["layout"]["obstacle"]) if ready["layout"]["obstacle"] else _share_out(ready)
    if obstacle and not situation.settings.accel_allow_no_snapshot:
        raise Refusal(
            f"A failed upgrade of the OS could not be undone: {obstacle}",
            "the system on LVM, with free extents",
            "Set accel_allow_no_snapshot=true if you can reinstall the node",
        )
    return sizes, obstacle
