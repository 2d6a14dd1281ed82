"""What dpkg has installed and held, and who is using it."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Collection, Mapping, Sequence

from .._errors import Refusal
from .._state import journal
from .._system.commands import check, run, tail
from .model import Database, Selector, await_lock, hold_changes, lock_holder, select

_DATABASE = Path("/var/lib/dpkg")
_LOCKS = (_DATABASE / "lock-frontend", _DATABASE / "lock")
_VERSIONED_KERNEL = re.compile(r"linux-(image|headers|modules)-(\D+-)?\d+\.\d+\.\d+.*")


def parse(listing: str, architecture: str) -> Database:
    database = Database(
        versions={}, held=[], broken=[], torn=[], interrupted=False, kernel_metapackages=[], holds_need=[], stamp=""
    )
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
    """List the packages that follow the newest kernel, whatever the flavour calls them."""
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


def dkms_sources(names: Collection[str]) -> str:
    """Return the path of each dkms.conf that these packages have, one to a line."""
    output = run(["dpkg-query", "--search", "/usr/src/*/dkms.conf"], timeout=600)
    if output.rc not in (0, 1):  # 1: no package has one
        raise Refusal(f"dpkg-query cannot search: {tail(output.stderr)}", "", "Repair dpkg's database")
    rows = re.findall(r"^([^\s:,]+).*: (/usr/src/.*)$", output.stdout, re.MULTILINE)
    return "".join(f"{path}\n" for owner, path in rows if owner in names)


def marked_for_removal() -> list[str]:
    """Return the packages that are selected for removal, whether or not any of them is still there."""
    rows = re.findall(r"^(\S+)\s+(?:deinstall|purge)$", check(["dpkg", "--get-selections"]), re.MULTILINE)
    native = f":{check(['dpkg', '--print-architecture']).strip()}"
    return [name[: -len(native)] if name.endswith(native) else name for name in rows]


def wait_for_lock(*, seconds: int) -> None:
    await_lock("apt", lambda: lock_holder(_LOCKS), seconds)


def hold(*, owner: str, selectors: Sequence[Selector], lock_timeout: int) -> None:
    """Hold the selected packages for a role, and release its others. Someone else's holds stay as they are."""
    wait_for_lock(seconds=lock_timeout)
    database = observe()
    record = journal.load()
    owned = record["owned"]["holds"].get(owner, [])
    wanted = select(database["versions"], selectors)
    add, drop = hold_changes(database["held"], owned, wanted)
    if drop:
        check(["apt-mark", "unhold", *drop])
    record["owned"]["holds"][owner] = sorted({*add, *wanted.intersection(owned)})
    journal.save(record)
    if add:
        check(["apt-mark", "manual", *add])  # out of autoremove's reach
        check(["apt-mark", "hold", *add])
