"""What the package managers have in common: the data that they exchange with the planner, and the rules on it."""

from __future__ import annotations

import fcntl
import os
import re
import shutil
import struct
import time
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import Callable, Iterable, Mapping, Sequence, TypedDict

from .._boot import dkms
from .._errors import Refusal
from .._state import journal
from .._system.commands import eviction_margin, read_value

KEYS = journal.STATE / "keys"
STORE = journal.STATE / "packages"
_BUILD_SPACE = 1 << 30


class Database(TypedDict):
    versions: dict[str, str]
    held: list[str]
    broken: list[str]  # unpacked or half-configured
    torn: list[str]  # only a reinstall mends these
    interrupted: bool
    kernel_metapackages: list[str]
    holds_need: list[str]  # packages that are missing, and without which a hold does nothing
    stamp: str


class Selector(TypedDict):
    """Installed packages whose name and version match these regular expressions in full."""

    names: str
    versions: str


@lru_cache(maxsize=256)
def _matching(pattern: str, names: tuple[str, ...]) -> tuple[str, ...]:
    """Return the names that match. A plan asks this many times, and the nodes of a fleet have the same packages."""
    return tuple(filter(re.compile(pattern).fullmatch, names))


def select(versions: Mapping[str, str], selectors: Iterable[Selector]) -> set[str]:
    """Name the packages that any of the selectors matches."""
    return {
        name
        for selector in selectors
        for name in _matching(selector["names"], tuple(versions))
        if re.fullmatch(selector["versions"], versions[name])
    }


class Source(TypedDict):
    role: str
    name: str
    url: str
    suite: str
    components: list[str]
    key_url: str
    key_path: str
    fingerprints: list[str]
    foreign: bool  # the node has it already, and apt rejects one source with two keyrings


class Want(TypedDict):
    name: str
    version: str  # a glob
    optional: bool
    variable: str  # the one to correct when the package does not exist


class Family(Selector):
    """The packages of one driver, whose versions all have to match the glob `wanted`."""

    wanted: str
    anchor: str  # see anchors.py


class Request(TypedDict):
    sources: list[Source]
    wants: list[Want]
    families: list[Family]
    module_streams: list[str]
    updates: str  # none, security or all
    never_update: list[Selector]


class Transaction(TypedDict):
    install: dict[str, str]
    remove: list[str]
    replaced: dict[str, str | None]
    automatic: list[str]  # afterwards
    was_automatic: list[str]
    drivers: list[str]
    updates: list[str]
    stamp: str


def satisfied(want: Want, database: Database) -> bool:
    version = database["versions"].get(want["name"])
    return version is not None and fnmatchcase(version, want["version"])


def strays(families: Sequence[Family], database: Database) -> dict[str, str]:
    """Return the installed members of another release, each with the glob of the wanted one."""
    versions = database["versions"]
    return {
        name: family["wanted"]
        for family in families
        for name in sorted(select(versions, [family]))
        if not fnmatchcase(versions[name], family["wanted"])
    }


def hold_changes(held: Iterable[str], owned: Iterable[str], wanted: set[str]) -> tuple[list[str], list[str]]:
    """Return the packages to hold and to let go. Someone else's hold is neither."""
    return sorted(wanted.difference(held)), sorted(set(owned).intersection(held) - wanted)


def vendor_versions(offered: Iterable[tuple[str, str]], request: Request, database: Database) -> dict[str, str]:
    """Choose one version of each package of the wanted release, from offers that come oldest first.

    An installed one stays, so that a rerun never moves it.
    """
    globs = [family["wanted"] for family in request["families"]]
    versions = {name: version for name, version in offered if any(fnmatchcase(version, glob) for glob in globs)}
    moving = {*database["torn"], *strays(request["families"], database)}
    for name, version in database["versions"].items():
        if name in versions and name not in moving and any(fnmatchcase(version, glob) for glob in globs):
            versions[name] = version
    return versions


def not_on_offer(want: Want, available: Sequence[str], errors: str) -> Refusal:
    """Return the refusal for a wanted package that no repository has."""
    name = want["name"]
    offered = f"only {name} {', '.join(available)}" if available else f"no {name}"
    return Refusal(
        f"The node's repositories have {offered}" + (f" ({errors})" if errors else ""),
        "" if want["version"] == "*" else f"{name} {want['version']}",
        f"Correct {want['variable']}, or add the package to your mirror",
    )


def vet(
    install: Mapping[str, str],
    remove: Sequence[str],
    request: Request,
    database: Database,
    named: set[str],
    *,
    manager: str,
    image: str,
    hold: str,
) -> None:
    """Refuse a solution that reaches beyond what was asked. `image` matches the names of kernel images."""
    if foreign := sorted(set(remove) - select(database["versions"], request["families"])):
        raise Refusal(
            f"{manager} would remove {', '.join(foreign)}",
            "",
            "Remove them yourself if the node does not need them",
        )
    unasked = select(install, request["never_update"]) - select(install, request["families"]) - named
    # Headers and modules come with the kernel that was asked for; another image does not.
    if dragged := sorted(name for name in unasked if re.fullmatch(image, name) or name in database["versions"]):
        raise Refusal(
            f"{manager} would also change {', '.join(dragged)}",
            "",
            f"Hold back the package that needs them with `{hold}`",
        )


def require_space(*, packed: int, unpacked: int) -> None:
    """Refuse a transaction that does not fit.

    It lands on a node that serves, and must not make the kubelet evict pods.
    """
    stored = 2 * packed + eviction_margin("/var/lib")  # the old packages are kept too
    needs = {"/usr": unpacked, "/opt": unpacked, "/var/lib": max(stored, 2 * packed + unpacked + _BUILD_SPACE)}
    for directory, need in needs.items():
        if os.path.isdir(directory) and (free := shutil.disk_usage(directory).free) < need:
            raise Refusal(f"{directory} has {free >> 20} MiB free", f"{need >> 20} MiB", "Free some space there")


def weak_key_remedy(role: str, policy: str) -> str:
    return (
        "The system's policy rejects the key itself, as it does one that is signed with SHA-1. Choose a release that "
        f"the vendor signs for this system, or a mirror with a key of its own ({role}_repo_url, {role}_key_url and "
        f"{role}_key_fingerprints), or relax the policy in {policy}"
    )


def require_kernels(releases: list[str], errors: str) -> list[str]:
    """Return the kernels on offer, unless there are none because a repository did not answer."""
    if errors and not releases:
        found = f"The kernels on offer cannot be listed: {errors}"
        raise Refusal(found, "", "Fix the node's repositories, or check accel_proxy")
    return releases


def lock_holder(paths: Iterable[Path]) -> int | None:
    """Return the process that has locked one of these files, if one has."""
    layout = "hhqqi4x"  # struct flock
    for path in paths:
        if path.exists():
            with open(path) as stream:
                answer = fcntl.fcntl(stream, fcntl.F_GETLK, struct.pack(layout, fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0))
            kind, _, _, _, pid = struct.unpack(layout, answer)
            if kind != fcntl.F_UNLCK:
                return int(pid)
    return None


def await_lock(manager: str, holder: Callable[[], int | None], seconds: int) -> None:
    """Wait until `holder` names no process, and refuse after `seconds`."""
    deadline = time.monotonic() + seconds
    while (pid := holder()) is not None:
        if time.monotonic() >= deadline:
            raise Refusal(
                f"The {manager} lock is held by process {pid} ({read_value(f'/proc/{pid}/comm')})",
                f"it to be free within {seconds} s",
                "Let that process finish and run again, or raise accel_package_lock_timeout",
            )
        time.sleep(0.5)


def require_files(install: Mapping[str, str], path: Callable[[str, str], Path]) -> None:
    """Refuse unless the store has the file of each package."""
    if missing := [f"{name} {version}" for name, version in install.items() if not path(name, version).exists()]:
        raise Refusal(
            f"{STORE} lacks {', '.join(missing)}",
            "the files that were stored before the change",
            "Put the wanted versions in the inventory and run rolling_upgrade.yml",
        )


def prune_store(installed: Mapping[str, str], path: Callable[[str, str], Path]) -> None:
    """Keep only what is installed and what the last change replaced."""
    dkms.resume_autoinstall()  # a change that ends with no build may have been cut too
    previous = journal.load()["previous"]
    needed = [*installed.items(), *(previous["packages"].items() if previous else ())]
    kept = {path(name, version) for name, version in needed if version}
    for file in STORE.glob("*"):
        if file.is_dir():
            shutil.rmtree(file)
        elif file not in kept:
            file.unlink()
