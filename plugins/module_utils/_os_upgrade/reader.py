"""Reading whether a node is ready for an OS upgrade, and how far one has come."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TypedDict

from .._state.journal import OsUpgrade
from .._system import platform
from .._system.commands import check, read, read_value
from . import interfaces, volumes, way_back

COMMAND_DONE = way_back.DIRECTORY / "command-done"  # has the id of the boot in which it succeeded


class Readiness(TypedDict):
    layout: volumes.Layout
    installed_bytes: int  # of all packages
    interfaces_at_risk: list[str]
    sysctl_conf: list[str]  # the keys that only /etc/sysctl.conf sets
    has_crypttab: bool
    grub_disks: str | None  # why grub-pc could not install itself


class Progress(TypedDict):
    has_crypttab: bool
    can_return: bool
    return_reason: str | None  # once a return has begun
    command_boot: str  # in which the site's command succeeded


def _installed_bytes() -> int:
    if platform.is_rpm():
        return sum(map(int, check(["rpm", "-qa", "--qf", "%{SIZE}\n"]).split()))
    return 1024 * sum(map(int, check(["dpkg-query", "-W", "-f", "${Installed-Size}\n"]).split()))


def _sysctl_keys(text: str) -> set[str]:
    return set(re.findall(r"^\s*-?([\w./*-]+)\s*=", text, re.MULTILINE))


def _only_in_sysctl_conf() -> list[str]:
    others = [read(path) or "" for path in Path("/etc/sysctl.d").glob("*.conf") if not path.is_symlink()]
    return sorted(_sysctl_keys(read("/etc/sysctl.conf") or "") - _sysctl_keys("\n".join(others)))


def _has_crypttab() -> bool:
    return bool(re.search(r"^\s*[^#\s]", read("/etc/crypttab") or "", re.MULTILINE))


def grub_disks_obstacle(answers: str) -> str | None:
    """Judge what `debconf-show grub-pc` prints, as the postinst of Debian 13's grub-pc 2.12 does."""
    values = dict(re.findall(r"^[* ] grub-pc/(\w+):(.*)$", answers, re.MULTILINE))
    disks = values.get("install_devices", "").replace(",", " ").split()
    if gone := [disk for disk in disks if not Path(disk).exists()]:
        return f"{gone[0]} does not exist"
    return None if disks or values.get("install_devices_empty", "").strip() == "true" else "none is chosen"


def _grub_disks() -> str | None:
    installs = Path("/boot/grub/i386-pc/core.img").exists() and Path("/var/lib/dpkg/info/grub-pc.list").exists()
    return grub_disks_obstacle(check(["debconf-show", "grub-pc"])) if installs else None


def readiness() -> Readiness:
    return Readiness(
        layout=volumes.layout(),
        installed_bytes=_installed_bytes(),
        interfaces_at_risk=interfaces.at_risk(),
        sysctl_conf=_only_in_sysctl_conf(),
        has_crypttab=_has_crypttab(),
        grub_disks=_grub_disks(),
    )


def progress(record: OsUpgrade) -> Progress:
    reason = read(way_back.REASON)
    return Progress(
        has_crypttab=_has_crypttab(),
        can_return=bool(record["volumes"]) and volumes.has_snapshots(record["volumes"]),
        return_reason=record["reason"] if reason is None else reason.strip() or "It was returned to its snapshot",
        command_boot=read_value(COMMAND_DONE),
    )
