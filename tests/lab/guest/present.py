"""Brings what the node shows in line with its faults: at boot, and when the lab changes them."""

from __future__ import annotations

import fcntl
import json
import os
import stat
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from . import udev
from .hardware import Hardware
from .model import RUNTIME, Boot, Fault, Machine, end_faults, load_faults

SYS = RUNTIME / "sys"  # the writable side of the node's /sys
FLAGS = RUNTIME / "flags"  # read by the stand-in tools and package scripts
_FAILING_BUILDS = Path("/usr/lib/lab/dkms-build-fails")
KERNEL_LOG = RUNTIME / "kernel-log.json"
SERVED = "fs/lab"  # below /sys: where amdgpu.py answers reads and writes
IS_SERVED = RUNTIME / "served"


def active_faults(boot: Boot) -> list[Fault]:
    return [fault for fault in load_faults() if fault.applies(boot)]


def current_hardware() -> Hardware:
    boot = Boot.load()
    return Hardware(Machine.load(), boot, active_faults(boot))


def _replace(path: Path, content: str | bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = RUNTIME / "draft"
    draft.write_bytes(content.encode() if isinstance(content, str) else content)
    draft.replace(path)


def _link_served_files(hardware: Hardware) -> None:
    for name, served_name in hardware.served.items():
        del hardware.files[name]
        hardware.link(name, f"{SERVED}/{served_name}")
        if not (SYS / name).is_symlink():
            (SYS / name).unlink(missing_ok=True)


def _show(hardware: Hardware) -> None:
    if IS_SERVED.exists():
        _link_served_files(hardware)
    wanted = {str(SYS / name) for name in (*hardware.files, *hardware.links)} | {d.path for d in hardware.devices}
    record = RUNTIME / "shown.json"
    for name in set(json.loads(record.read_text()) if record.exists() else ()) - wanted:
        Path(name).unlink(missing_ok=True)
        with suppress(OSError):
            os.removedirs(Path(name).parent)
    for name, target in hardware.links.items():
        if not (SYS / name).is_symlink():
            (SYS / name).parent.mkdir(parents=True, exist_ok=True)
            (SYS / name).symlink_to(target)
    for name, content in hardware.files.items():
        _replace(SYS / name, content)
    new = [device for device in hardware.devices if not os.path.exists(device.path)]
    for device in new:
        Path(device.path).parent.mkdir(exist_ok=True)
        os.mknod(device.path, stat.S_IFCHR | 0o600, os.makedev(1, 3))  # /dev/null: no driver of the host is reachable
    udev.apply(new, "add")
    _replace(record, json.dumps(sorted(wanted)))
    _replace(KERNEL_LOG, json.dumps(hardware.log))


def _raise_flags(active: list[Fault]) -> None:
    flags = {fault.kind: f"{fault.seconds}\n" for fault in active if fault.kind != "dkms-build-fails"}
    # This one is tied to the kernel and driver being built, not to those running. Like a compiler's, it is on the disk.
    builds = [f"{f.when_kernel},{f.when_driver}\n" for f in load_faults() if f.kind == "dkms-build-fails"]
    if builds:
        _FAILING_BUILDS.write_text("".join(builds))
    elif _FAILING_BUILDS.exists():
        _FAILING_BUILDS.unlink()
    for path in FLAGS.glob("*"):
        if path.name not in flags:
            path.unlink()
    for kind, content in flags.items():
        _replace(FLAGS / kind, content)


def _connect(machine: Machine, *, works: bool) -> None:
    steps = ["link set lo up", f"link set host0 {'up' if works else 'down'}"]
    if works:
        steps += [f"address replace {machine.address}/24 dev host0", f"route replace default via {machine.gateway}"]
    subprocess.run(["ip", "-batch", "-"], input="\n".join(steps) + "\n", text=True, check=True)


def refresh() -> None:
    """A stand-in tool that resets a device runs this with the argument `reset`."""
    os.umask(0o022)
    if not KERNEL_LOG.exists():
        end_faults("reset", "reboot")
    elif sys.argv[1:] == ["reset"]:
        end_faults("reset")
    with (RUNTIME / "refresh.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        active = active_faults(Boot.load())
        _show(current_hardware())
        _raise_flags(active)
    _connect(Machine.load(), works=all(fault.kind != "no-network" for fault in active))
