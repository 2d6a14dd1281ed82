"""What rpm has installed, how it orders versions, and who is using it."""

from __future__ import annotations

import hashlib
import json
import os
import re
import time
from collections import Counter
from pathlib import Path
from typing import Iterable, NamedTuple, Sequence

from .._errors import Refusal
from .._state import journal
from .._system.commands import TIMED_OUT, check, read, read_value, run, tail
from .model import Database, await_lock, lock_holder

# Several versions of these are installed at once.
KERNEL_PACKAGE = r"kernel(-(64k|rt|debug))*(-(core|devel|modules(-[a-z]+)?|uki-virt))?"
# Lists what a running transaction touches. rpm keeps no such record, and runs its scripts after it has listed them.
UNFINISHED = journal.STATE / "rpm-transaction.json"
_DNF_LOCK = Path("/var/lib/dnf/rpmdb_lock.pid")


class Rpm(NamedTuple):
    name: str
    version: str  # [epoch:]version-release
    arch: str

    @property
    def is_kernel(self) -> bool:
        return re.fullmatch(KERNEL_PACKAGE, self.name) is not None

    @property
    def key(self) -> str:
        """Return a name that no other installed package has.

        As on Debian, it holds a kernel's release or a foreign architecture.
        """
        if self.is_kernel:
            return f"{self.name}-{self.version.rpartition(':')[2]}.{self.arch}"
        return self.name if self.arch in ("noarch", os.uname().machine) else f"{self.name}:{self.arch}"

    @property
    def spec(self) -> str:
        return f"{self.name}-{self.version}.{self.arch}"


def query_format(*more: str) -> str:
    return "\t".join(f"%{{{tag}}}" for tag in ("name", "epoch", "version", "release", "arch", *more))


def parse(listing: str) -> list[tuple[Rpm, list[str]]]:
    """Parse the lines of `query_format`, each with its further fields."""
    rows = (line.split("\t") for line in listing.splitlines() if line.count("\t") >= 4)
    return [
        (Rpm(name, ("" if epoch in ("0", "(none)") else f"{epoch}:") + f"{version}-{release}", arch), more)
        for name, epoch, version, release, arch, *more in rows
        if name != "gpg-pubkey"
    ]


def order(version: str) -> list[list[tuple[int, int, str]]]:
    """Return a sort key that agrees with rpmvercmp: ~ is before the end, then ^, letters and numbers."""
    epoch, _, rest = version.rpartition(":")
    ranks = {"~": 0, "^": 2}
    return [
        [
            *(
                (4, int(p), "") if p.isdigit() else (ranks.get(p, 3), 0, p)
                for p in re.findall(r"\d+|[A-Za-z]+|[~^]", part)
            ),
            (1, 0, ""),
        ]
        for part in (epoch or "0", *rest.rsplit("-", 1))
    ]


def _query(*arguments: str, may_miss: bool = False) -> str:
    """Ask rpm's database. rpm skips a damaged entry and exits with 0, and else counts what it has not found."""
    output = run(["rpm", *arguments], timeout=600)
    if re.search(r"^error: ", output.stderr, re.MULTILINE) or output.rc not in range(TIMED_OUT if may_miss else 1):
        found = f"rpm cannot read its database: {tail(output.stderr, 4)}"
        raise Refusal(found, "", "Repair rpm's database, if need be with `rpm --rebuilddb`, and run again")
    return output.stdout


def installed() -> list[Rpm]:
    """List the packages in the order of installation."""
    rows = parse(_query("-qa", "--qf", query_format("installtid") + "\n"))
    return [package for package, _ in sorted(rows, key=lambda row: (int(row[1][0]), row[0]))]


def database(
    packages: Sequence[Rpm], unfinished: Iterable[Sequence[str]] | None, side_by_side: Iterable[str]
) -> Database:
    """Describe the packages, and find the torn ones.

    An interrupted upgrade leaves both versions listed, and an interrupted install may have skipped its scripts.
    """
    versions = {package.key: package.version for package in packages}
    torn = {key for key, count in Counter(package.key for package in packages).items() if count > 1}
    torn.difference_update(side_by_side)
    torn.update(key for key, version in unfinished or () if versions.get(key) == version)
    return Database(
        versions=versions,
        held=[],
        broken=sorted(torn),
        torn=sorted(torn),
        interrupted=bool(torn) or unfinished is not None,
        kernel_metapackages=[],
        holds_need=[],
        stamp=hashlib.sha256(repr(sorted(packages)).encode()).hexdigest(),
    )


def unfinished() -> list[list[str]] | None:
    """Return the key and version of each package that an interrupted transaction touches, or None without one."""
    text = read(UNFINISHED)
    return None if text is None else list(json.loads(text)["packages"])


def observe(packages: Sequence[Rpm]) -> Database:
    capabilities = [f"installonlypkg({kind})" for kind in ("kernel", "kernel-module", "vm")]
    side_by_side = _query("-q", "--qf", "%{name}\n", "--whatprovides", "kernel", *capabilities, may_miss=True)
    return database(packages, unfinished(), side_by_side.splitlines())


def _dnf_lock_holder() -> int | None:
    """Return the process that holds dnf's lock. The file outlasts a power cut, and its number then goes to another."""
    pid = read_value(_DNF_LOCK)
    try:
        written = _DNF_LOCK.stat().st_mtime
        status = Path(f"/proc/{int(pid)}/stat").read_text()
    except (OSError, ValueError):
        return None
    name, _, fields = status.rpartition(")")
    age = time.clock_gettime(time.CLOCK_BOOTTIME) - int(fields.split()[19]) / os.sysconf("SC_CLK_TCK")
    if time.time() - age > written + 2 and not re.search(r"dnf|yum", name):
        _DNF_LOCK.unlink(missing_ok=True)  # dnf would wait for that process too
        return None
    return int(pid)


def wait_for_lock(*, seconds: int) -> None:
    database_lock = Path(check(["rpm", "--eval", "%{_rpmlock_path}"]).strip())
    await_lock("dnf", lambda: _dnf_lock_holder() or lock_holder([database_lock]), seconds)
