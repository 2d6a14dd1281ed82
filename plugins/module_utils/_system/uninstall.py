"""The node's side of uninstall.yml."""

from __future__ import annotations

import contextlib
import os
import shutil
from pathlib import Path
from typing import TypedDict

from .._boot import grub_config, grub_debian, grub_rpm, trial
from .._boot.grub import DROP_IN
from .._build_ahead import control, specification
from .._state import journal, lock
from . import platform
from .commands import check, run, write

KEPT_DEFAULT = "/etc/default/grub.d/zz-saved-default.cfg"
LEAVING = f"{DROP_IN}.leaving"  # which GRUB does not read; the menu is still to be generated while it exists
_KEEP = "# Boots the entry that grub-set-default chose.\nGRUB_DEFAULT=saved\nGRUB_SAVEDEFAULT=false\n"


class Traces(TypedDict):
    state: bool
    files: list[str]
    units: list[str]  # of ours that are at work
    default_moves: bool  # without the drop-in, another kernel would be the default


def _foreign_default() -> str:
    """Return GRUB_DEFAULT as grub-mkconfig would find it without the drop-in."""
    files = [Path("/etc/default/grub"), *sorted(Path(DROP_IN).parent.glob("*.cfg"))]
    script = 'for file; do . "$file" >/dev/null; done; echo "${GRUB_DEFAULT:-0}"'
    return check(["sh", "-c", script, "sh", *(str(f) for f in files if f.is_file() and str(f) != DROP_IN)]).strip()


def _default_moves() -> bool:
    if platform.is_rpm() or not os.path.exists(DROP_IN):
        return False
    grub = grub_debian.Debian()
    choice = _foreign_default()
    saved = grub.environment().get("saved_entry") or "0"
    now, then = (grub_config.select(grub.menu(), each) for each in (saved, saved if choice == "saved" else choice))
    return bool(now and then and now.kernel != then.kernel)


def traces(*, files: list[str]) -> Traces:
    """Find what the collection has left on the node, of these files and otherwise."""
    listing = run(["systemctl", "list-units", "--plain", "--no-legend", "--state=running,start", "accel-nodes-*"])
    units = [line.split()[0] for line in listing.stdout.splitlines() if line.strip()]
    return Traces(
        state=any(journal.STATE.glob("*")),
        files=[path for path in files if os.path.lexists(path)],
        units=[unit for unit in units if unit != specification.UNIT],  # `forget` ends that one
        default_moves=_default_moves(),
    )


def release_boot() -> None:
    """Give GRUB back to the system.

    Wherever this is killed, the next boot takes the kernel that it would have before.
    """
    kernel = trial.observe()["next_kernel"]
    if kernel and journal.load()["owned"]["kernel_args"]:
        trial.commit(kernel=kernel, args=[])
    if platform.is_rpm():  # the default stays in grubenv
        grub_rpm.unhook()
        Path(DROP_IN).unlink(missing_ok=True)
        return
    if _default_moves():
        write(KEPT_DEFAULT, _KEEP)
    with contextlib.suppress(FileNotFoundError):
        os.replace(DROP_IN, LEAVING)
    grub = grub_debian.Debian()
    if not grub.obstacle():
        check(["update-grub"], timeout=900)
        check(["grub-script-check", str(grub.config)])
        if _foreign_default() != "saved":
            grub.edit_environment("unset", "saved_entry")
        check(["sync"], timeout=600)
    Path(LEAVING).unlink(missing_ok=True)


def remove_files(*, paths: list[str]) -> None:
    """Remove files, and the directory of a unit's drop-in if that leaves it empty."""
    for path in map(Path, paths):
        path.unlink(missing_ok=True)
        if path.parent.parent == Path("/etc/systemd/system"):
            with contextlib.suppress(OSError):  # someone else's drop-in is there too
                path.parent.rmdir()


def forget() -> None:
    """Delete the node's state and its lock. This comes last, since the journal says what is still to be undone."""
    control.stop()
    journal.JOURNAL.unlink(missing_ok=True)
    if journal.STATE.is_symlink() or os.path.ismount(journal.STATE):  # the administrator gave it a disk
        doomed = list(journal.STATE.iterdir())
    else:
        doomed = [journal.STATE] if journal.STATE.exists() else []
    for path in doomed:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
    lock.remove()
