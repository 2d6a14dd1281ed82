"""Everything the planner needs to know about a node, read in one call and without changing anything."""

from __future__ import annotations

import contextlib
import grp
import importlib
import os
import pwd
import re
from pathlib import Path
from typing import Any, TypedDict

from ._boot import dkms as _dkms
from ._boot import secure_boot, trial
from ._containerd import reader as _containerd
from ._errors import Hung, Refusal
from ._hardware import machine as _machine
from ._hardware import pci
from ._packages import managers, private_store
from ._packages.model import Database
from ._state import journal as _journal
from ._state import lock as _lock
from ._system import activity as _activity
from ._system import job, timeouts
from ._system import platform as _platform
from ._system.commands import boot_id, kernel_words, read, read_value
from ._vendors import amd as _amdgpu

# A file in these directories is the collection's own when its name says so.
_OWNED_DIRECTORIES = (
    "/etc/apt/apt.conf.d",
    "/etc/apt/keyrings",
    "/etc/apt/preferences.d",
    "/etc/apt/sources.list.d",
    "/etc/default/grub.d",
    "/etc/modprobe.d",
    "/etc/modules-load.d",
    "/etc/pki/rpm-gpg",
    "/etc/sysctl.d",
    "/etc/systemd/system",
    "/etc/systemd/system/*.d",
    "/etc/tmpfiles.d",
    "/etc/udev/rules.d",
    "/etc/yum.repos.d",
)
_FILES = (*(f"{directory[1:]}/*accel-nodes*" for directory in _OWNED_DIRECTORIES), "etc/dnf/modules.d/*.module")
_VENDORS = ("nvidia", "mellanox", "ascend")  # packed by _operations


class Group(TypedDict):
    gid: int
    members: list[str]
    local: bool


class Unanswered(TypedDict):
    files: list[str]  # of devices
    programs: list[str]


class _Trouble(TypedDict, total=False):
    hung: Unanswered
    store_open: bool  # to other users than root
    dkms_damaged: list[_dkms.Build]
    dkms_error: list[str] | None


class Observation(_Trouble):
    platform: dict[str, str]
    cpu_vendor: str
    machine_id: str
    boot_id: str
    hostname: str
    machine: _machine.Machine
    accelerators: list[dict[str, Any]]
    rdma_adapters: list[dict[str, Any]]
    amdgpu: dict[str, Any] | None
    vendors: dict[str, dict[str, Any]]  # the others' own state, where their hardware is
    kernel: str
    cmdline: list[str]
    modules: dict[str, _dkms.Module]
    dkms: list[_dkms.Build]
    signing: secure_boot.Signing
    boot: trial.Boot
    packages: Database
    foreign_sources: list[list[str]]
    automatic_updates: bool
    files: dict[str, str]
    sysctls: dict[str, str | None]
    groups: dict[str, Group]
    gid_owners: dict[str, str]
    users: list[str]
    device_nodes: dict[str, list[int]]  # gid and mode
    containerd: dict[str, Any]
    activity: _activity.Activity
    journal: _journal.Journal
    lock: dict[str, Any] | None
    job_running: bool


def _groups(names: list[str]) -> dict[str, Group]:
    local = set(re.findall(r"^[^:\n]+", read("/etc/group") or "", re.MULTILINE))
    groups = {}
    for name in names:
        with contextlib.suppress(KeyError):
            entry = grp.getgrnam(name)
            groups[name] = Group(gid=entry.gr_gid, members=list(entry.gr_mem), local=name in local)
    return groups


def _gid_owners(gids: list[int]) -> dict[str, str]:
    owners = {}
    for gid in gids:
        with contextlib.suppress(KeyError):
            owners[str(gid)] = grp.getgrgid(gid).gr_name
    return owners


def _existing_users(names: list[str]) -> list[str]:
    users = []
    for name in names:
        with contextlib.suppress(KeyError):
            users.append(pwd.getpwnam(name).pw_name)
    return users


def _device_nodes() -> dict[str, list[int]]:
    paths = [*Path("/dev").glob("kfd"), *Path("/dev/dri").glob("renderD*"), *Path("/dev/dri").glob("card*")]
    return {str(path): [path.stat().st_gid, path.stat().st_mode & 0o777] for path in paths}


def _sysctl(key: str) -> str | None:
    value = read("/proc/sys/" + key.translate(str.maketrans("./", "/.")))
    return None if value is None else " ".join(value.split())


def observe(
    *,
    sysctls: list[str],
    groups: list[str],
    gids: list[int],
    users: list[str],
    containerd_path: str | None,
    vendors: dict[str, dict[str, Any]],
) -> Observation | None:
    """None for an unsupported system that has no accelerator, which is no error."""
    if os.geteuid() != 0:
        raise Refusal(f"Tasks run as uid {os.geteuid()}", "root", "Connect as root, or as a user who may `become` it")
    platform, hardware = _platform.observe(), pci.discover()
    if (inquiry := timeouts.current) and inquiry.files and not hardware["accelerators"]:  # it would count as none
        raise Hung(f"A read of {inquiry.files[0]} does not return", "the PCI bus to answer", "Reboot the node")
    if refusal := _platform.unsupported(platform):
        if not hardware["accelerators"]:
            return None
        raise refusal
    manager = managers.current()
    kernel, journal = read_value("/proc/sys/kernel/osrelease"), _journal.load()
    amd = any(device["vendor"] == "amd" for device in hardware["accelerators"])
    devices = [*hardware["accelerators"], *hardware["rdma_adapters"]]
    own = {name: mine for name in _VENDORS if (mine := [device for device in devices if device["vendor"] == name])}
    readers = {name: importlib.import_module(f"{__package__}._vendors.{name}") for name in own}
    modules = [*(["amdgpu"] if amd else []), *(module for reader in readers.values() for module in reader.MODULES)]
    cpu = re.search(r"^vendor_id\s*: (\w+)", read("/proc/cpuinfo") or "", re.MULTILINE)
    dkms = _dkms.survey()
    observed = Observation(
        platform=platform,
        cpu_vendor={"GenuineIntel": "intel", "AuthenticAMD": "amd"}.get(cpu[1] if cpu else "", ""),
        machine_id=read_value("/etc/machine-id"),
        boot_id=boot_id(),
        hostname=os.uname().nodename,
        machine=_machine.observe(hardware["accelerators"]),
        accelerators=[dict(device) for device in hardware["accelerators"]],
        rdma_adapters=[dict(device) for device in hardware["rdma_adapters"]],
        amdgpu=dict(_amdgpu.observe()) if amd else None,
        vendors={name: readers[name].observe(mine, **vendors.get(name, {})) for name, mine in own.items()},
        kernel=kernel,
        cmdline=kernel_words(read_value("/proc/cmdline").replace("'", "")),
        modules={name: _dkms.module(name, kernel) for name in modules},
        dkms=dkms.builds,
        dkms_damaged=dkms.damaged,
        dkms_error=dkms.error,
        signing=secure_boot.signing(platform["distribution"]),
        boot=trial.observe(),
        packages=manager.observe(),
        foreign_sources=manager.foreign_sources(),
        automatic_updates=manager.automatic_updates(),
        files={
            str(path): "" if path.suffix in (".gpg", ".asc") else read(path) or ""
            for pattern in _FILES
            for path in sorted(Path("/").glob(pattern))
        },
        sysctls={key: _sysctl(key) for key in sysctls},
        groups=_groups([*groups, *journal["owned"]["members"]]),
        gid_owners=_gid_owners(gids),
        users=_existing_users(users),
        device_nodes=_device_nodes(),
        containerd=dict(_containerd.observe(containerd_path)),
        activity=_activity.observe(),
        journal=_journal.without_contents(journal),
        lock=_lock.observe(),
        job_running=job.running(),
        store_open=private_store.is_open(),
    )
    if inquiry and (inquiry.files or inquiry.programs):
        observed["hung"] = Unanswered(files=inquiry.files, programs=inquiry.programs)
    return observed
