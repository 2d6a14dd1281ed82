"""Synthetic observations of an Ubuntu 22.04 node with two MI210s. No real node produced any of this."""

from __future__ import annotations

import copy

from ansible_collections.accel.nodes.plugins.module_utils._boot import trial
from ansible_collections.accel.nodes.plugins.module_utils._state import journal
from ansible_collections.accel.nodes.plugins.plugin_utils._components.registry import observed_stack
from ansible_collections.accel.nodes.plugins.plugin_utils._core import settings as _settings
from ansible_collections.accel.nodes.plugins.plugin_utils._core.operations import TrustKey, WriteFile
from ansible_collections.accel.nodes.plugins.plugin_utils._core.plans import Situation
from ansible_collections.accel.nodes.plugins.plugin_utils._plan import forward
from ansible_collections.accel.nodes.plugins.plugin_utils._plan.target import Fleet, Member

OLD, NEW = "6.8.0-52-generic", "6.8.0-60-generic"
BOOT, NEXT_BOOT = "11111111-0000-0000-0000-000000000000", "22222222-0000-0000-0000-000000000000"
ALL = frozenset(_settings.ROLES)
MIB = 1 << 20
DRIVER = "1:6.12.12.60403-2194681.22.04"
ROCM = {"amdgpu-dkms": DRIVER, "amdgpu-dkms-firmware": DRIVER, "rocminfo": "1.0.0.60403-128~22.04"}
INVENTORY = {"kernel_version": OLD, "rocm_version": "6.4.3", "kernel_vendor_args": False}


def settings(**variables):
    return _settings.load(variables)


def kernel_packages(release):
    return {f"linux-{part}-{release}": "1" for part in ("image", "headers", "modules-extra")}


def merged(base, changes):
    """A copy with the changes made. `boot__pinned` stands for ["boot"]["pinned"]."""
    result = copy.deepcopy(base)
    for path, value in changes.items():
        *parents, last = path.split("__")
        place = result
        for key in parents:
            place = place[key]
        place[last] = copy.deepcopy(value)
    return result


def bare(**changes):
    """Freshly installed: no driver, and nothing of the collection's."""
    gpu = {"vendor": "amd", "model": "MI210", "pci_id": "1002:740f", "numa_node": 0, "driver": None}
    observed = {
        "platform": {"distribution": "ubuntu", "version": "22.04", "codename": "jammy", "architecture": "x86_64"},
        "cpu_vendor": "amd",
        "machine": {"product": "", "uuid": "", "serial": "", "virtual": False, "slot_widths": {}, "graphics_cards": []},
        "machine_id": "machine-1",
        "boot_id": BOOT,
        "hostname": "gpu1",
        "accelerators": [{**gpu, "pci_address": f"0000:{bus}:00.0"} for bus in (11, 12)],
        "rdma_adapters": [],
        "vendors": {"amd": {"gpus": {}}},
        "kernel": OLD,
        "cmdline": ["root=/dev/sda1", "ro"],
        "modules": {"amdgpu": {"loaded": None, "on_disk": None}},
        "dkms": [],
        "signing": {
            "enforced": False,
            "certificate": "/var/lib/shim-signed/mok/MOK.der",
            "enrolled": False,
            "state": "absent",
            "answer": "",
        },
        "boot": {
            "obstacle": None,
            "one_shot_obstacle": None,
            "unreadable_defaults": [],
            "missing_tools": [],
            "modprobe": {"blacklisted": {}, "disabled": {}},
            "next_kernel": OLD,
            "next_args": ["root=/dev/sda1", "ro"],
            "pinned": False,
            "in_transition": False,
            "free_bytes": 900 * MIB,
            "image_bytes": 100 * MIB,
        },
        "packages": {
            "versions": {f"linux-image-{OLD}": "1", "linux-generic-hwe-22.04": "1"},
            "held": [],
            "broken": [],
            "torn": [],
            "interrupted": False,
            "kernel_metapackages": ["linux-generic-hwe-22.04"],
            "stamp": "1",
        },
        "foreign_sources": [],
        "automatic_updates": False,
        "files": {},
        "sysctls": {},
        "groups": {name: {"gid": gid, "members": [], "local": True} for name, gid in (("video", 44), ("render", 110))},
        "gid_owners": {},
        "users": [],
        "device_nodes": {},
        "containerd": {"owner": None, "binary": None},
        "activity": {"joined": True, "containers": 0, "control_plane": False},
        "journal": journal.empty(),
        "lock": None,
        "job_running": False,
    }
    return merged(observed, changes)


def situation(observed, *, scope=ALL, updates="none", transaction=None, **variables):
    chosen, scope = settings(**INVENTORY | variables), frozenset(scope)
    target = Fleet({"gpu1": Member(chosen, scope, observed)}, []).target("gpu1")
    return Situation(chosen, scope, observed, target, updates, transaction)


def converged(**changes):
    """As a run with INVENTORY leaves it."""
    kernel = sorted([*kernel_packages(OLD), "linux-generic-hwe-22.04"])
    observed = bare(
        packages__versions=dict.fromkeys(kernel, "1") | ROCM,
        packages__held=[*kernel, *ROCM],
        journal__owned__holds={"kernel": kernel, "rocm": sorted(ROCM)},
        journal__resolved={"kernel": OLD, "rocm": "6.4.3", "amdgpu": "6.4.3"},
        dkms=[{"name": "amdgpu", "version": "6.12.12", "kernel": OLD}],
        modules__amdgpu={"loaded": "6.12.12/A", "on_disk": "6.12.12/A"},
        boot__pinned=True,
        files={trial.DROP_IN: trial.drop_in([])},
    )
    for change in forward.plan(situation(observed)).changes:
        if isinstance(change.operation, WriteFile | TrustKey):
            observed["files"][change.operation.path] = change.operation.arguments.get("content", "")
    return merged(observed, changes)


def snapshot(**changes):
    """Of the converged node, taken before the kernel NEW was installed."""
    observed = converged()
    before = {
        "stack": observed_stack(observed),
        "working": True,
        "boot_id": BOOT,
        "cmdline": observed["cmdline"],
        "replaced_by": {"target": {"kernel": NEW}, "run": "one", "at": 1},
        "written": {},
        "dkms": ["amdgpu"],
        "roles": ["kernel", "packages"],
        "boot_managed": True,
        "packages": dict.fromkeys(kernel_packages(NEW)),
        "automatic": [],
        "drivers": [],
        "files": {},
        "owned": observed["journal"]["owned"],
        "resolved": observed["journal"]["resolved"],
    }
    return merged(before, changes)


def upgrading(**changes):
    """Part of the way from OLD to NEW: installed and pinned, and not yet rebooted."""
    observed = converged(boot__in_transition=True, boot__pinned=False)
    observed["packages"]["versions"] |= kernel_packages(NEW)
    observed["journal"]["change"] = {
        "direction": "forward",
        "phase": "boot",
        "scope": sorted(ALL),
        "target": {"kernel": NEW, "rocm": "6.4.3", "amdgpu": "6.4.3", "kernel_args": []},
        "reboot_from": BOOT,
        "trial": None,
        "failed": False,
        "reason": None,
        "before": snapshot(),
    }
    return merged(observed, changes)


def on_trial(**changes):
    """Booted into NEW, and not yet verified."""
    observed = upgrading(
        kernel=NEW,
        boot_id=NEXT_BOOT,
        cmdline=["ro", "panic=10", "accel_nodes.trial=abc"],
        dkms=[{"name": "amdgpu", "version": "6.12.12", "kernel": kernel} for kernel in (OLD, NEW)],
        journal__change__trial={"token": "abc", "boot_id": BOOT},
    )
    return merged(observed, changes)


def transaction(**fields):
    empty = {"install": {}, "remove": [], "replaced": {}, "automatic": [], "was_automatic": [], "drivers": []}
    return empty | {"updates": [], "stamp": "1"} | fields


def summaries(changes):
    return [change.summary for change in changes if change.summary]


def operations(changes, name):
    """The arguments of each node operation of that name."""
    return [each.operation.arguments for each in changes if getattr(each.operation, "name", None) == name]
