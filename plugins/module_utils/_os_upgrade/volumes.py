"""The logical volumes that hold the system, and LVM's snapshots of them."""

from __future__ import annotations

import os
from typing import NamedTuple, Sequence, TypedDict

from .._state.journal import STATE
from .._system.commands import check, which

SUFFIX = "-accel-nodes"  # of a snapshot's name
# All that packages write. The journal's volume comes last, so that it records a return until all others have returned.
_SYSTEM = ("/", "/etc", "/usr", "/usr/local", "/opt", "/var", "/var/lib/dpkg", "/var/lib/rpm", "/var/lib", str(STATE))
_ETCD = ("/var/lib/etcd/member", "/var/lib/rancher/k3s/server/db/etcd", "/var/lib/rancher/rke2/server/db/etcd")
_FIELDS = "vg_name,lv_name,lv_attr,lv_size,vg_free,lv_kernel_major,lv_kernel_minor"


class Volume(TypedDict):
    name: str  # GROUP/VOLUME
    size: int
    free: int  # in its group
    merging: bool  # an earlier return has not been written back yet


class Layout(TypedDict):
    volumes: list[Volume]
    obstacle: str | None  # why no snapshot can take the system back


class _Row(NamedTuple):
    """A line of `lvs`. lvs(8) explains the letters of `attributes`."""

    name: str
    attributes: str
    size: int
    free: int
    device: tuple[int, int]

    @property
    def group(self) -> str:
        return self.name.partition("/")[0]

    @property
    def is_sound_snapshot(self) -> bool:
        return self.attributes[0] in "sS" and self.attributes[4] not in "IS"


def _rows() -> list[_Row]:
    if not which("lvs"):
        return []
    argv = ["lvs", "--all", "--noheadings", "--units=b", "--nosuffix", "--separator=|", f"--options={_FIELDS}"]
    lines = (line.strip().split("|") for line in check(argv).splitlines() if "|" in line)
    return [
        _Row(f"{group}/{name.strip('[]')}", attributes, int(size), int(free), (int(major), int(minor)))
        for group, name, attributes, size, free, major, minor in lines
    ]


def device_of(path: str) -> tuple[int, int]:
    """Return the major and the minor number of the device that holds a file."""
    number = os.stat(path).st_dev
    return os.major(number), os.minor(number)


def _obstacle(places: dict[str, _Row | None]) -> str | None:
    for path, row in places.items():
        if row is None:
            return f"{path} is not directly on an LVM volume"
        if row.attributes[0] not in "-oOr":
            return f"{path} is on {row.name}, which is a thin or cached volume"
    devices = {row.device for row in places.values() if row}
    if not os.path.isdir("/boot") or device_of("/boot") in devices:
        return "/boot is no file system of its own"
    if etcd := [path for path in _ETCD if os.path.exists(path) and device_of(path) in devices]:
        return f"a return would take {etcd[0]} back too, which etcd does not survive"
    return None


def layout() -> Layout:
    """Find the system's volumes. The room of snapshots that a killed run has left counts as free."""
    rows = _rows()
    by_device = {row.device: row for row in rows}
    places = {path: by_device.get(device_of(path)) for path in _SYSTEM if os.path.exists(path)}
    if obstacle := _obstacle(places):
        return Layout(volumes=[], obstacle=obstacle)
    last_first = dict.fromkeys(filter(None, reversed(list(places.values()))))
    volumes = []
    for row in reversed(list(last_first)):
        left = sum(each.size for each in rows if each.group == row.group and each.name.endswith(SUFFIX))
        volumes.append(Volume(name=row.name, size=row.size, free=row.free + left, merging=row.attributes[0] == "O"))
    return Layout(volumes=volumes, obstacle=None)


def has_snapshots(names: Sequence[str]) -> bool:
    """Tell whether each of these volumes has its snapshot. LVM gives up one that has run full."""
    sound = {row.name for row in _rows() if row.is_sound_snapshot}
    return sound.issuperset(name + SUFFIX for name in names)


def take_snapshots(sizes: dict[str, int]) -> None:
    for name, size in sizes.items():
        snapshot = name.partition("/")[2] + SUFFIX
        check(["lvcreate", "--yes", "--snapshot", f"--size={size >> 20}m", f"--name={snapshot}", name], timeout=600)


def drop_snapshots() -> None:
    """Remove the collection's snapshots. One that is being merged goes by itself, once LVM watches it."""
    for row in _rows():
        if row.name.endswith(SUFFIX) and row.attributes[0] == "s":
            check(["lvremove", "--yes", row.name], timeout=600)
        elif row.name.endswith(SUFFIX):
            check(["lvchange", "--poll=y", row.name[: -len(SUFFIX)]])
