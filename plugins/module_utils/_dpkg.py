"""What dpkg has installed and held, and who is using it."""

from __future__ import annotations

import fcntl
import os
import re
import struct
import time
from pathlib import Path
from typing import Iterable, Mapping, Sequence, TypedDict

from . import _journal
from ._errors import Refusal
from ._system import check, read_value

_DATABASE = Path("/var/lib/dpkg")
_LOCKS = (_DATABASE / "lock-frontend", _DATABASE / "lock")
_VERSIONED_KERNEL = re.compile(r"linux-(image|headers|modules)-(\D+-)?\d+\.\d+\.\d+.*")


class Database(TypedDict):
    versions: dict[str, str]
    held: list[str]
    broken: list[str]  # unpacked or half-configured
    torn: list[str]  # only a reinstall mends these
    interrupted: bool
    kernel_metapackages: list[str]
    stamp: str


class Selector(TypedDict):
    """Installed packages whose name and version match these regular expressions in full."""

    names: str
    versions: str


def select(versions: Mapping[str, str], selectors: Iterable[Selector]) -> set[str]:
    return {
        name
        for selector in selectors
        for name, version in versions.items()
        if re.fullmatch(selector["names"], name) and re.fullmatch(selector["versions"], version)
    }


def parse(listing: str, architecture: str) -> Database:
    database = Database(versions={}, held=[], broken=[], torn=[], interrupted=False, kernel_metapackages=[], stamp="")
    depends = {}
    for line in listing.splitlines():
        name, arch, version, status, needs = line.split("\t")
        want, flag, state = status.split()
        if state in ("not-installed", "config-files"):
            continue
        name = name if arch in (architecture, "all") else f"{name}:{arch}"
        database["versions"][name] = version
        if want == "hold":
            database["held"].append(name)
        if state != "installed" or flag != "ok":
            database["broken"].append(name)
        if state == "half-installed" or flag != "ok":
            database["torn"].append(name)
        if name.startswith("linux-"):
            depends[name] = set(re.findall(r"linux-[^\s,|(:]+", needs))
    database["kernel_metapackages"] = _metapackages(depends)
    return database


def _metapackages(depends: Mapping[str, set[str]]) -> list[str]:
    """Packages that follow the newest kernel, whatever the flavour calls them."""
    versioned = {name for name in depends if re.search(r"\d+\.\d+\.\d+", name)}
    found: set[str] = set()
    while True:
        more = {
            name
            for name, needs in depends.items()
            if name not in versioned and any(need in found or _VERSIONED_KERNEL.fullmatch(need) for need in needs)
        }
        if more == found:
            return sorted(found)
        found = more


def observe() -> Database:
    fields = "${Package}\t${Architecture}\t${Version}\t${Status}\t${Depends}\n"
    database = parse(check(["dpkg-query", "-W", "-f", fields]), check(["dpkg", "--print-architecture"]).strip())
    database["interrupted"] = bool(database["broken"]) or any((_DATABASE / "updates").glob("[0-9]*"))
    database["stamp"] = str((_DATABASE / "status").stat().st_mtime_ns)
    return database


def _lock_holder() -> int | None:
    layout = "hhqqi4x"  # struct flock
    for path in _LOCKS:
        if path.exists():
            with open(path) as stream:
                answer = fcntl.fcntl(stream, fcntl.F_GETLK, struct.pack(layout, fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0))
            kind, _, _, _, pid = struct.unpack(layout, answer)
            if kind != fcntl.F_UNLCK:
                return int(pid)
    return None


def wait_for_lock(*, seconds: int) -> None:
    deadline = time.monotonic() + seconds
    while (pid := _lock_holder()) is not None:
        if time.monotonic() >= deadline:
            raise Refusal(
                f"The apt lock is held by process {pid} ({read_value(f'/proc/{pid}/comm')})",
                f"it to be free within {seconds} s",
                "Let that process finish and run again, or raise accel_package_lock_timeout",
            )
        time.sleep(0.5)


def hold_changes(held: Iterable[str], owned: Iterable[str], wanted: set[str]) -> tuple[list[str], list[str]]:
    """The packages to hold and to let go. Someone else's hold is neither."""
    return sorted(wanted.difference(held)), sorted(set(owned).intersection(held) - wanted)


def hold(*, owner: str, selectors: Sequence[Selector], lock_timeout: int) -> None:
    wait_for_lock(seconds=lock_timeout)
    database, journal = observe(), _journal.load()
    owned = journal["owned"]["holds"].get(owner, [])
    wanted = select(database["versions"], selectors)
    add, drop = hold_changes(database["held"], owned, wanted)
    if drop:
        check(["apt-mark", "unhold", *drop])
    journal["owned"]["holds"][owner] = sorted({*add, *wanted.intersection(owned)})
    _journal.save(journal)
    if add:
        check(["apt-mark", "manual", *add])  # out of autoremove's reach
        check(["apt-mark", "hold", *add])
