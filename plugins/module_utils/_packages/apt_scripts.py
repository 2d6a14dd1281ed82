"""What vendors' Debian package scripts need in order to succeed while DKMS builds nothing."""

from __future__ import annotations

from typing import Sequence

from .._state import journal
from .._system.commands import write
from .._vendors import registry

_GUARDS = journal.STATE / "bin"
_SYSTEM = "/usr/sbin:/usr/bin:/sbin:/bin"  # apt's own default for DPkg::Path
PATH = f"{_GUARDS}:{_SYSTEM}"
AFTERWARDS = [argv for vendor in registry.VENDORS for argv in vendor.after_apt]


def _guard(program: str, skipped: Sequence[str]) -> str:
    cases = " | ".join(f'"{arguments}"' for arguments in skipped)
    return f"""#!/bin/sh
case "$*" in {cases}) exit 0 ;; esac
PATH={_SYSTEM}
command -v {program} >/dev/null || exit 0
exec {program} "$@"
"""


def guard() -> None:
    """Put programs on PATH that pass over the calls at which a vendor's scripts would fail, and run all others."""
    for program in {program for vendor in registry.VENDORS for program in vendor.skipped_calls}:
        skipped = [call for vendor in registry.VENDORS for call in vendor.skipped_calls.get(program, ())]
        write(_GUARDS / program, _guard(program, skipped), 0o755)
