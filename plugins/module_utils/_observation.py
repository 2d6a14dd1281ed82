"""Everything the planner needs to know about a node, read in one call and without changing anything."""

from __future__ import annotations

import contextlib
import grp
import os
import pwd
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any, Mapping, Sequence, TypedDict, cast

from ._boot import dkms, secure_boot, trial
from ._containerd import reader
from ._errors import Hung, Refusal
from ._hardware import machine, pci
from ._kubelet import record as kubelet_record
from ._packages import managers, private_store
from ._packages.model import Database
from ._state import journal, lock
from ._system import activity, job, platform, timeouts
from ._system.commands import boot_id, kernel_words, read, read_value
from ._vendors import registry
from ._vendors.declaration import Models

if TYPE_CHECKING:
    from ._bundle.images import Images
    from ._hardware.host_settings import HostSettings
    from ._kubelet.reader import Kubelet
    from ._os_upgrade.reader import Progress, Readiness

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
_FILES = (
    *(f"{directory[1:]}/*accel-nodes*" for directory in _OWNED_DIRECTORIES),
    "etc/accel-nodes-time-slicing.json",
    "etc/dnf/modules.d/*.module",
)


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
    dkms_damaged: list[dkms.Build]
    dkms_error: list[str] | None


class _OnDemand(TypedDict, total=False):
    kubelet: Kubelet
    images: Images | None  # None where containerd cannot be asked
    host_settings: HostSettings  # in an audit
    os_readiness: Readiness  # while another release is declared
    os_progress: Progress  # while an upgrade to one is open


class Observation(_Trouble, _OnDemand):
    platform: platform.System
    cpu_vendor: str
    machine_id: str
    boot_id: str
    hostname: str
    machine: machine.Machine
    accelerators: Sequence[Mapping[str, Any]]  # each a pci.PciDevice
    rdma_adapters: Sequence[Mapping[str, Any]]
    vendors: dict[str, dict[str, Any]]  # each vendor's own state, where its hardware is
    kernel: str
    cmdline: list[str]
    modules: dict[str, dkms.Module]
    dkms: list[dkms.Build]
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
    containerd: reader.Containerd
    activity: activity.Activity
    journal: journal.Journal
    lock: lock.Claim | None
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
    paths = [path for each in registry.VENDORS for pattern in each.access_nodes for path in Path("/dev").glob(pattern)]
    return {str(path): [path.stat().st_gid, path.stat().st_mode & 0o777] for path in paths}


def _owned_files() -> dict[str, str]:
    """Return the text of each of the collection's files. That of a key is left out."""
    paths = [path for pattern in _FILES for path in sorted(Path("/").glob(pattern))]
    return {str(path): "" if path.suffix in (".gpg", ".asc") else read(path) or "" for path in paths}


def _cpu_vendor() -> str:
    found = re.search(r"^vendor_id\s*: (\w+)", read("/proc/cpuinfo") or "", re.MULTILINE)
    return {"GenuineIntel": "intel", "AuthenticAMD": "amd"}.get(found[1] if found else "", "")


def _by_vendor(hardware: pci.Hardware) -> dict[str, list[pci.PciDevice]]:
    """Return the devices of each vendor that has some, in the registry's order."""
    found = {
        each.name: [device for device in hardware[each.fact] if device["vendor"] == each.name]
        for each in registry.VENDORS
    }
    return {name: devices for name, devices in found.items() if devices}


def _read_vendor(
    name: str, devices: list[pci.PciDevice], hardware: pci.Hardware, given: Mapping[str, object]
) -> dict[str, object]:
    """Return the state that a vendor's reader finds. One of adapters also gets the accelerators, which they serve."""
    arguments = {key: value for key, value in given.items() if key != "models"}
    if devices[0] in hardware["rdma_adapters"]:
        arguments["accelerators"] = hardware["accelerators"]
    return dict(registry.load(name).observe(devices, **arguments))


def _sysctl(key: str) -> str | None:
    value = read("/proc/sys/" + key.translate(str.maketrans("./", "/.")))
    return None if value is None else " ".join(value.split())


def _has_set_kubelet(record: journal.Journal) -> bool:
    """Tell whether the kubelet has settings of the collection's, or gets them back in a rollback."""
    snapshots = [record["previous"], record["change"]["before"] if record["change"] else None]
    saved = [path for snapshot in snapshots if snapshot for path in snapshot["files"]]
    return kubelet_record.PATH in saved or os.path.exists(kubelet_record.PATH)


def _add_os_upgrade(observed: Observation, declared: str | None) -> None:
    record = observed["journal"].get("os_upgrade")
    is_declared = declared and not f"{observed['platform']['version']}.".startswith(f"{declared}.")
    if record or is_declared:
        from ._os_upgrade.reader import progress, readiness  # a node compiles what it imports on every call

        if record:
            observed["os_progress"] = progress(record)
        if not record or record["phase"] == "snapshot":
            observed["os_readiness"] = readiness()


def observe(
    *,
    sysctls: list[str],
    groups: list[str],
    gids: list[int],
    users: list[str],
    containerd_path: str | None,
    vendors: Mapping[str, Mapping[str, object]],
    kubelet: bool = False,
    os_release: str | None = None,
    images: bool = False,
    host_settings: bool = False,
) -> Observation | None:
    """Observe the node. `vendors` holds each vendor's `models`, and further arguments for its reader.

    The kubelet is read if `kubelet` asks for that, or if the collection has changed it.
    Return None for an unsupported system that has no accelerator, which is no error.
    """
    if os.geteuid() != 0:
        raise Refusal(f"Tasks run as uid {os.geteuid()}", "root", "Connect as root, or as a user who may `become` it")
    system = platform.observe()
    hardware = pci.discover({name: cast(Models, own["models"]) for name, own in vendors.items()})
    if (inquiry := timeouts.current) and inquiry.files and not hardware["accelerators"]:  # it would count as none
        raise Hung(f"A read of {inquiry.files[0]} does not return", "", "Reboot the node")
    if refusal := platform.unsupported(system):
        if not hardware["accelerators"]:
            return None
        raise refusal
    packages = managers.reader()
    kernel = read_value("/proc/sys/kernel/osrelease")
    record = journal.load()
    present = _by_vendor(hardware)
    modules = [module for vendor in registry.VENDORS if vendor.name in present for module in vendor.modules]
    survey = dkms.survey()
    observed = Observation(
        platform=system,
        cpu_vendor=_cpu_vendor(),
        machine_id=read_value("/etc/machine-id"),
        boot_id=boot_id(),
        hostname=os.uname().nodename,
        machine=machine.observe(hardware["accelerators"]),
        accelerators=hardware["accelerators"],
        rdma_adapters=hardware["rdma_adapters"],
        vendors={name: _read_vendor(name, own, hardware, vendors.get(name, {})) for name, own in present.items()},
        kernel=kernel,
        cmdline=kernel_words(read_value("/proc/cmdline").replace("'", "")),
        modules={name: dkms.module(name, kernel) for name in modules},
        dkms=survey.builds,
        dkms_damaged=survey.damaged,
        dkms_error=survey.error,
        signing=secure_boot.signing(system["distribution"]),
        boot=trial.observe(),
        packages=packages.observe(),
        foreign_sources=packages.foreign_sources(),
        automatic_updates=packages.automatic_updates(),
        files=_owned_files(),
        sysctls={key: _sysctl(key) for key in sysctls},
        groups=_groups([*groups, *record["owned"]["members"]]),
        gid_owners=_gid_owners(gids),
        users=_existing_users(users),
        device_nodes=_device_nodes(),
        containerd=reader.observe(containerd_path),
        activity=activity.observe(),
        journal=journal.without_contents(record),
        lock=lock.observe(),
        job_running=job.running(),
        store_open=private_store.is_open(),
    )
    if kubelet or _has_set_kubelet(record):
        from ._kubelet.reader import observe as observe_kubelet  # a node compiles what it imports on every call

        observed["kubelet"] = observe_kubelet()
    if images:
        from ._bundle.images import observe as observe_images

        observed["images"] = observe_images()
    if host_settings:
        from ._hardware.host_settings import observe as observe_settings

        observed["host_settings"] = observe_settings(hardware)
    _add_os_upgrade(observed, os_release)
    if inquiry and (inquiry.files or inquiry.programs):
        observed["hung"] = Unanswered(files=inquiry.files, programs=inquiry.programs)
    return observed
