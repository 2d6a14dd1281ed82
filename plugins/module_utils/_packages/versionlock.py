"""Holds, as lines of the list that dnf's versionlock plugin reads."""

from __future__ import annotations

import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Iterable, Sequence

from .._errors import Refusal
from .._state import journal
from .._system.commands import read, write
from . import rpm
from .model import Database, Selector, hold_changes, select
from .rpm import Rpm

PLUGIN = "python3-dnf-plugin-versionlock"
_SETTINGS = Path("/etc/dnf/plugins/versionlock.conf")


def _setting(path: Path, key: str) -> str:
    values = re.findall(rf"^{key}\s*=\s*(\S+)", read(path) or "", re.MULTILINE)
    return str(values[-1]) if values else ""


def _list() -> Path:
    return Path(_setting(_SETTINGS, "locklist") or _SETTINGS.with_suffix(".list"))


def _lines() -> list[str]:
    text = read(_list())
    if text is None and _list().exists():
        raise Refusal(f"{_list()} cannot be read", "", "Correct that file and run again")
    return [line.strip() for line in (text or "").splitlines()]


def require_enabled() -> None:
    """Refuse a node on which dnf would pay no heed to the list."""
    for path, key in ((_SETTINGS, "enabled"), (Path("/etc/dnf/dnf.conf"), "plugins")):
        if _setting(path, key).lower() in ("0", "false", "no", "off"):
            raise Refusal(f"{path} turns dnf's versionlock plugin off", "", f"Set {key}=1 there")


def entry(package: Rpm) -> str:
    """Return the line that holds a package. A bare name that is not installed would lock every version, and so none."""
    return f"{package.name}-{'' if ':' in package.version else '0:'}{package.version}.*"


def _spellings(package: Rpm) -> list[str]:
    name, arch = package.name, package.arch
    epoch, _, plain = package.version.rpartition(":")
    versions = [f"{prefix}{text}" for prefix in ("", f"{epoch or 0}:") for text in (plain, plain.rpartition("-")[0])]
    named = [name, *(f"{name}-{version}" for version in versions), f"{epoch or 0}:{name}-{plain}"]
    return [*named, *(f"{text}.{arch}" for text in named)]


def _covers(line: str, package: Rpm) -> bool:
    return any(fnmatchcase(text, line) for text in _spellings(package))


def _name(line: str) -> str:
    """Return the name, which may be a glob, in a line of any form that the plugin takes."""
    line = re.sub(r"^\d+:", "", line)
    found = re.fullmatch(r"(.+)-\d+:.*|(.+)-\d[^-]*-[\d*][^-]*|(.+)-\d[^-]*", line)
    return next(filter(None, found.groups())) if found else line


class Locks:
    def __init__(self, lines: Iterable[str]) -> None:
        rules = [line for line in lines if line and not line.startswith("#")]
        self._excluded = [line[1:] for line in rules if line.startswith("!")]
        self._locked = [(_name(line), line) for line in rules if not line.startswith("!")]
        self._names = re.compile("|".join(re.escape(n).replace(r"\*", ".*") for n, _ in self._locked) or "(?!)")

    def _of(self, package: Rpm) -> list[str]:
        if not self._names.fullmatch(package.name):
            return []
        return [line for name, line in self._locked if fnmatchcase(package.name, name)]

    def holds(self, package: Rpm) -> bool:
        """Tell whether a line locks the package at its version."""
        return any(line != _name(line) and _covers(line, package) for line in self._of(package))

    def forbids(self, package: Rpm) -> bool:
        """Tell whether the list keeps this version from being installed."""
        lines = self._of(package)
        return any(_covers(line, package) for line in self._excluded) or (
            bool(lines) and not any(_covers(line, package) for line in lines)
        )


def _is_of(line: str, keys: Iterable[str]) -> bool:
    """Tell whether this is a line that `entry` gives for one of these packages, at whichever version it then had."""
    found = re.fullmatch(r"([^!#].*)-\d+:([^-]+-[^-]+)\.\*", line)
    return bool(
        found
        and any(found[1] == key.partition(":")[0] or f"{found[1]}-{found[2]}" == key.rpartition(".")[0] for key in keys)
    )


def foreign() -> Locks:
    """Return the locks that are not the collection's."""
    ours = {key for keys in journal.load()["owned"]["holds"].values() for key in keys}
    return Locks(line for line in _lines() if not _is_of(line, ours))


def _observe(packages: Sequence[Rpm]) -> Database:
    database, locks = rpm.observe(packages), Locks(_lines())
    database["held"] = sorted({package.key for package in packages if locks.holds(package)})
    if not any(Path("/usr/lib").glob("python3*/*-packages/dnf-plugins/versionlock.py")):
        database["holds_need"] = [PLUGIN]
    return database


def observe() -> Database:
    return _observe(rpm.installed())


def hold(*, owner: str, selectors: Sequence[Selector], lock_timeout: int) -> None:
    """Hold the selected packages for a role, and release its others. Someone else's locks stay as they are."""
    rpm.wait_for_lock(seconds=lock_timeout)
    packages = rpm.installed()
    database = _observe(packages)
    stored = journal.load()
    owned = stored["owned"]["holds"].get(owner, [])
    wanted = select(database["versions"], selectors)
    if wanted:
        require_enabled()
    ours = {*hold_changes(database["held"], owned, wanted)[0], *wanted.intersection(owned)}

    def record(keys: set[str]) -> None:
        stored["owned"]["holds"][owner] = sorted(keys)
        journal.save(stored)

    record(ours.union(owned))  # whenever this is killed, the journal covers each owned line
    old = _lines()
    new = [line for line in old if not _is_of(line, owned)]
    new += sorted({entry(package) for package in packages if package.key in ours})
    if sorted(new) != sorted(old):
        write(_list(), "".join(f"{line}\n" for line in new))
    record(ours)
