"""What Debian package scripts are kept from doing in a transaction, because the modules are built after it."""

from __future__ import annotations

import shlex
from typing import Sequence

from .._boot import initramfs
from .._boot.grub import FALLBACK
from .._boot.grub_debian import Debian
from .._state import journal
from .._system.commands import write
from .._vendors import registry

_GUARDS = journal.STATE / "bin"
_SYSTEM = "/usr/sbin:/usr/bin:/sbin:/bin"  # apt's own default for DPkg::Path
PATH = f"{_GUARDS}:{_SYSTEM}"
AFTERWARDS = [argv for vendor in registry.VENDORS for argv in vendor.after_apt]


def _guard(program: str, cases: Sequence[str]) -> str:
    """Return a script that stands before a program. `cases` are branches of a `case` on its arguments."""
    branches = "".join(f"{case} ;;\n" for case in cases)
    return f"""#!/bin/sh
PATH={_SYSTEM}
command -v {program} >/dev/null || exit 0
case "$*" in
{branches}esac
exec {program} "$@"
"""


def _without_initramfs(kernel: str) -> list[str]:
    """Return the cases with which no image of a kernel is made. A new one gets an empty file, for GRUB's entry."""
    image, release = shlex.quote(str(initramfs.path(kernel))), shlex.quote(kernel)
    return [
        f'"-c -k "{release} | "-c -k "{release}" -b /boot") exec touch {image}',
        f'"-u -k "{release}) exit 0',
        f'-u) [ "$(ls -v {initramfs.path("*")} | tail -n 1)" != {image} ] || exit 0',  # which means the newest
    ]


def guard(initramfs_follows: str | None = None) -> None:
    """Put programs on PATH that pass over the calls which would fail or be in vain, and run all others.

    A kernel's image is left to the build that follows only while the fallback keeps every boot from that kernel.
    """
    cases: dict[str, list[str]] = {"update-initramfs": []}
    for vendor in registry.VENDORS:
        for program, calls in vendor.skipped_calls.items():
            cases.setdefault(program, []).extend(f'"{arguments}") exit 0' for arguments in calls)
    if initramfs_follows and Debian().next_choice() == FALLBACK:
        cases["update-initramfs"] += _without_initramfs(initramfs_follows)
    for program, own in cases.items():
        write(_GUARDS / program, _guard(program, own), 0o755)
