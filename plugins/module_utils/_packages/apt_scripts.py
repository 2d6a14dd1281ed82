"""What vendors' Debian package scripts need in order to succeed while DKMS builds nothing.

The postinst of amdgpu-dkms runs `update-initramfs -u -k KERNEL` for each line of `dkms status`, and lists those kernels
for its postrm. It takes no output for one line with no kernel, and `added` for a kernel, and fails at either.
"""

from __future__ import annotations

from .._state import journal
from .._system.commands import write

_GUARDS = journal.STATE / "bin"
_SYSTEM = "/usr/sbin:/usr/bin:/sbin:/bin"  # apt's own default for DPkg::Path
PATH = f"{_GUARDS}:{_SYSTEM}"
_GUARD = f"""#!/bin/sh
case "$*" in "-u -k" | "-u -k added") exit 0 ;; esac
PATH={_SYSTEM}
command -v update-initramfs >/dev/null || exit 0
exec update-initramfs "$@"
"""
# Afterwards, so that the postrm also succeeds when someone else's apt runs it.
TIDY = ["sh", "-c", '[ ! -f "$0" ] || sed -i -e "/^$/d" -e "/^added$/d" "$0"', "/var/tmp/amdgpu-dkms-kernels"]


def guard() -> None:
    """Put an update-initramfs on PATH that passes over those two calls. The build step makes the real image."""
    write(_GUARDS / "update-initramfs", _GUARD, 0o755)
