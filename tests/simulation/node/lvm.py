"""A root on LVM with a /boot of its own, and the collection's script that returns to its snapshot.

It follows lvs(8) and lvconvert(8): a merge into a mounted volume waits for the next activation, and a snapshot that has
run full is invalid. The script itself runs in tests/unit/module_utils/os_upgrade, and in the QEMU guest.
"""

from __future__ import annotations

import copy

from .filesystem import VOLATILE
from .shell import Failed, unknown

SCRIPT = "/var/lib/accel-nodes/os-upgrade/return.sh"
_COPY, _REASON = "/var/lib/accel-nodes/os-upgrade/boot", "/boot/accel-nodes-return.txt"
_SIZE, _FREE = 100 << 30, 50 << 30
# By part of the machine, what it keeps on the root volume beside its files
_ON_DISK = {
    "dpkg": ("versions", "unfinished", "holds", "automatic", "journal_left", "stamp"),
    "dkms": ("builds",),
    "job": ("step", "error"),
    "accounts": ("groups", "users"),
}


def _is_on_root(path: str) -> bool:
    return path != "/" and "/" + path.split("/")[1] not in (*VOLATILE, "/boot")


class Lvm:
    def __init__(self, machine) -> None:
        self.machine, self.files = machine, machine.files
        self.snapshot: tuple | None = None
        self.is_merging = self.is_full = False
        machine.shell.provide(lvs=self._lvs, lvcreate=self._create, lvremove=self._remove, cp=self._cp)
        machine.shell.script_files[SCRIPT] = self._return

    def _lvs(self, *_) -> str:
        origin = "O" if self.is_merging else "o" if self.snapshot else "-"
        rows = [f"  vg|root|{origin}wi-ao----|{_SIZE}|{0 if self.snapshot else _FREE}|254|0"]
        if self.snapshot:
            name, kind = ("[root-accel-nodes]", "S") if self.is_merging else ("root-accel-nodes", "s")
            rows.append(f"  vg|{name}|{kind}wi-{'I' if self.is_full else 'a'}-s---|{_FREE}|0|254|3")
        return "\n".join(rows)

    def _create(self, *_):
        if self.snapshot:
            raise Failed('Logical Volume "root-accel-nodes" already exists in volume group "vg"', 5)
        yield 1
        parts = {
            part: {name: getattr(getattr(self.machine, part), name) for name in own} for part, own in _ON_DISK.items()
        }
        inodes = {path: inode for path, inode in self.files.inodes.items() if _is_on_root(path)}
        self.snapshot, self.is_full = (inodes, set(self.files.children), copy.deepcopy(parts)), False
        yield 1

    def _remove(self, *_) -> None:
        if self.is_merging:
            raise Failed("Can't remove merging snapshot logical volume", 5)
        self.snapshot = None

    def _cp(self, option, source, target) -> None:
        if option != "-a":
            raise unknown("cp", option)
        self.files.copy(source, target)

    def _return(self, reason="No run made contact, so the node returned by itself"):
        files = self.files
        if not files.exists(_REASON):
            if not self.snapshot or self.is_full:
                raise Failed("The snapshot of vg/root is full or gone")
            files.write(_REASON, f"{reason}\n")
        list(self.machine.shell.call("systemctl", "stop", "accel-nodes-trial.timer"))
        files.copy(_COPY, "/boot")
        yield 1
        for path in [path for path in files.inodes if path.startswith("/boot/") and path != _REASON]:
            if not files.exists(_COPY + path.removeprefix("/boot")):
                files.remove(path)
        yield 1
        self.is_merging = bool(self.snapshot)

    def activate(self) -> None:
        """Do what the initramfs does: a pending merge takes the root back."""
        if not self.is_merging:
            return
        (inodes, directories, parts), files = self.snapshot, self.files
        read_only, files.read_only = files.read_only, set()
        for top in [f"/{name}" for name in files.children["/"] if _is_on_root(f"/{name}")]:
            files.remove(top)
        for path, inode in inodes.items():  # parents come before their children
            if path in directories:
                files.mkdir(path)
            files.put(path, inode)
        files.read_only = read_only
        for part, values in parts.items():
            vars(getattr(self.machine, part)).update(values)
        self.snapshot, self.is_merging = None, False
        self.machine.record("returned", self.machine.name)
