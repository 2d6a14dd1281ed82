"""Lays the node's own /sys and /proc/sys over the host's, which stay read-only underneath."""

from __future__ import annotations

import subprocess
from contextlib import suppress
from pathlib import Path

from .model import RUNTIME, Boot
from .present import SYS

# What systemd, kubelet and the CNI plugins need of the real sysfs. The host's devices are not among it.
_REAL = ("fs/cgroup", "kernel", "class/net", "devices/system", "devices/virtual/net")
_MIXED = ("devices/system/cpu", "kernel/mm")  # where a kit may show files of its own among the real ones
_EMPTY = ("block", "dev/block", "dev/char", "class/block", "firmware")
_SYSCTL = RUNTIME / "sysctl"
_SYSCTL_TREES = ("kernel", "vm", "fs")
_NOT_COPIED = ("kernel/random", "fs/binfmt_misc", "vm/stat_refresh")
_DEFAULTS = {"kernel/numa_balancing": 1, "kernel/panic": 0, "kernel/tainted": 0, "vm/zone_reclaim_mode": 0}
_GLOBAL_NETWORK = ("rmem_max", "wmem_max", "rmem_default", "wmem_default")


def _mount(*arguments: str | Path) -> None:
    subprocess.run(["mount", "-n", *arguments], check=True)


def _mix(stage: Path, name: str) -> None:
    """Show the node's own directory in place of a real one, with links to whatever else the real one has."""
    own, real = SYS / name, Path("fs/host", name)
    (SYS / real).mkdir(parents=True)
    _mount("--rbind", f"/sys/{name}", stage / real)
    for directory in [own, *(path for path in own.iterdir() if path.is_dir())]:
        place = real / directory.relative_to(own)
        for entry in (stage / place).glob("*"):
            if not (directory / entry.name).exists():
                (directory / entry.name).symlink_to(Path("/sys", place, entry.name))
    _mount("-o", "bind,ro", own, stage / name)


def _own_sysfs() -> None:
    for line in Path("/proc/mounts").read_text().splitlines():
        _, point, kind, *_ = line.split()
        if kind == "cgroup":  # the cgroup namespace confines this to the node's own subtree
            _mount("-o", "remount,bind,rw", point)
    stage = RUNTIME / "stage"
    for directory in (stage, *(SYS / name for name in (*_REAL, *_EMPTY))):
        directory.mkdir(parents=True, exist_ok=True)
    _mount("-o", "bind,ro", SYS, stage)
    for name in _REAL:
        _mount("--rbind", f"/sys/{name}", stage / name)
    for name in _MIXED:
        if (SYS / name).is_dir():
            _mix(stage, name)
    subprocess.run(["umount", "-n", "--lazy", "/sys"], check=True)
    _mount("--move", stage, "/sys")


def _own_sysctls(boot: Boot, hostname: str) -> None:
    real = Path("/proc/sys")
    network = [name for key in _GLOBAL_NETWORK if (real / (name := f"net/core/{key}")).exists()]
    names = [str(path.relative_to(real)) for tree in _SYSCTL_TREES for path in (real / tree).rglob("*")]
    values: dict[str, object] = {}
    for name in names + network:
        with suppress(OSError):  # directories, and settings that can only be written
            if not name.startswith(_NOT_COPIED):
                values[name] = (real / name).read_text().rstrip("\n")
    values |= {**_DEFAULTS, "kernel/osrelease": boot.kernel, "kernel/hostname": hostname}
    if "numa_balancing=disable" in boot.cmdline.split():
        values["kernel/numa_balancing"] = 0
    for name, value in values.items():
        (_SYSCTL / name).parent.mkdir(parents=True, exist_ok=True)
        (_SYSCTL / name).write_text(f"{value}\n")
    (_SYSCTL / "kernel/random").mkdir()
    _mount("--rbind", real / "kernel/random", _SYSCTL / "kernel/random")
    for name in (*_SYSCTL_TREES, *network):
        _mount("--rbind", _SYSCTL / name, real / name)


def enter(boot: Boot, hostname: str) -> None:
    _mount("--make-rprivate", "/")
    _own_sysfs()
    _own_sysctls(boot, hostname)
    modules = "".join(f"{path.name} 16384 0 - Live 0x{0:016x}\n" for path in SYS.glob("module/*"))
    version = f"Linux version {boot.kernel} (buildd@lab) #1 SMP\n"
    for name, content in {"cmdline": f"{boot.cmdline}\n", "version": version, "modules": modules}.items():
        if Path("/proc", name).exists():
            (RUNTIME / name).write_text(content)
            _mount("-o", "bind,ro", RUNTIME / name, f"/proc/{name}")
    Path("/dev/kmsg").touch()  # a plain file: kubelet insists on opening it, and `dmesg` shows what is added to it
    _mount("--make-rshared", "/")
