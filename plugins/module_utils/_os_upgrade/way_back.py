"""The script that returns a node to its snapshots and its old /boot, and the timer that runs it when no run does.

It is a shell script, since an upgrade that has failed may have left no Python.
"""

from __future__ import annotations

import os
import shlex
import shutil
from pathlib import Path
from typing import Sequence

from .._boot.grub import TRIAL
from .._state.journal import STATE
from .._system import job
from .._system.commands import check, write
from .volumes import SUFFIX

DIRECTORY = STATE / "os-upgrade"
SCRIPT = DIRECTORY / "return.sh"
# /boot is the one place that a return does not take back, so the record of the failure waits there.
REASON = Path("/boot/accel-nodes-return.txt")
LOG = REASON.with_suffix(".log")
_ROOM = REASON.with_suffix(".room")  # given up for those two, since a full /boot may be what has failed
_BOOT_COPY = DIRECTORY / "boot"
_SERVICE = job.RETURN_TIMER.with_suffix(".service")
_TIMER_LINK = job.RETURN_TIMER.parent / "sysinit.target.wants" / job.RETURN_TIMER.name
_NO_CONTACT = "No run made contact after a boot or a failed job, so the node returned by itself"

# The boot loader's own programs stay as they are. On BIOS, GRUB's modules must match the code before the first
# partition, and under Secure Boot a newer shim may have revoked the older one.
_SCRIPT = """#!/bin/sh
# Managed by accel.nodes. Returns to the system from before the OS upgrade at the next boot. $1 may say why.
set -eu
umask 077
PATH=$PATH:/usr/sbin:/usr/bin:/sbin:/bin
boot={boot} copy={copy} reason={reason} log={log}
state() {{ lvs --all --noheadings --options=lv_attr "$1{suffix}" 2>/dev/null | tr -d ' '; }}
files() {{ (cd "$1" && find . ! -type d ! -iname '*.efi' ! -path '*/i386-pc/*' ! -path '*-efi/*'); }}
remove_new_files() {{
  files "$boot" | while IFS= read -r file; do
    case $boot/${{file#./}} in "$reason" | "$log") continue ;; esac
    [ -e "$copy/$file" ] || [ -L "$copy/$file" ] || rm -f "$boot/$file"
  done
}}
mountpoint -q "$boot" || mount "$boot"
if [ ! -e "$reason" ]; then
  for volume in {volumes}; do
    case $(state "$volume") in s???[!IS]*) ;; *) echo "The snapshot of $volume is full or gone" >&2; exit 1 ;; esac
  done
  rm -f {room}
  tail -c 100000 {job_log} >"$log" || true
  if [ $# = 0 ]; then
    set -- "{no_contact}"
    [ "$(cat {job_result})" = 0 ] || set -- "$1. Its last job ended so:
$(tail -n 15 "$log")"
  fi
  printf '%s\\n' "$1" >"$reason"
fi
systemctl stop {trial}.timer 2>/dev/null || true
files "$copy" | while IFS= read -r file; do
  cmp -s "$copy/$file" "$boot/$file" && continue
  mkdir -p "$(dirname "$boot/$file")"
  if cp -a "$copy/$file" "$boot/$file~" && sync; then
    mv -f "$boot/$file~" "$boot/$file"
  else
    remove_new_files && rm -f "$boot/$file" && cp -a "$copy/$file" "$boot/$file"
  fi
done
remove_new_files
sync
no_backup='backup{{archive=0 backup=0}}'  # for which /etc may have no room
for volume in {volumes}; do
  case $(state "$volume") in s*) lvconvert --yes --merge "$volume{suffix}" --config "$no_backup" ;; esac
done
"""


def script(volumes: Sequence[str], boot: Path = REASON.parent, copy: Path = _BOOT_COPY) -> str:
    """Return the text of the script. It can be run again wherever it was cut off."""
    paths = {"boot": boot, "copy": copy, "reason": boot / REASON.name, "log": boot / LOG.name}
    paths.update(room=boot / _ROOM.name, job_log=job.LOG, job_result=job.RESULT)
    quoted = {name: shlex.quote(str(path)) for name, path in paths.items()}
    return _SCRIPT.format(volumes=shlex.join(volumes), suffix=SUFFIX, trial=TRIAL, no_contact=_NO_CONTACT, **quoted)


def prepare(volumes: Sequence[str]) -> None:
    """Copy /boot with the EFI partition below it, and write the script."""
    write(SCRIPT, script(volumes), 0o700)
    DIRECTORY.chmod(0o700)  # an initramfs can hold a disk's key
    check(["cp", "-a", str(REASON.parent), str(_BOOT_COPY)], timeout=1800)
    write(_ROOM, "\n" * 250_000, 0o600)


def arm(seconds: int) -> None:
    """Have the node return by itself so long after each later boot or failed job, unless a run stops the timer."""
    head = "[Unit]\nDescription=Return from an unconfirmed OS upgrade\nDefaultDependencies=no\n"
    commands = f'ExecStart=/bin/sh {SCRIPT}\nExecStart=/bin/sh -c "systemctl --no-block reboot"\n'
    write(_SERVICE, f"{head}ConditionPathExists={job.RETURN_TIMER}\n[Service]\nType=oneshot\n{commands}")
    write(job.RETURN_TIMER, f"{head}IgnoreOnIsolate=yes\n[Timer]\nOnActiveSec={seconds}\nAccuracySec=1\n")
    _TIMER_LINK.parent.mkdir(exist_ok=True)
    _TIMER_LINK.unlink(missing_ok=True)
    _TIMER_LINK.symlink_to(job.RETURN_TIMER)
    check(["sync"], timeout=600)


def go(*, reason: str) -> None:
    """Put /boot back, and have the next boot take the snapshots."""
    job.stop_return_timer()
    check(["sh", str(SCRIPT), reason], timeout=1800)


def remove() -> None:
    """Remove the timer, the script, the copy of /boot and the record of a return."""
    job.stop_return_timer()
    for path in filter(os.path.lexists, (_TIMER_LINK, job.RETURN_TIMER, _SERVICE, _ROOM, LOG, REASON)):
        path.unlink()
    shutil.rmtree(DIRECTORY, ignore_errors=True)
