"""The boot default and the one-shot trial boot, on GRUB.

During a change the default is an owned copy of the running entry, with its own copy of the initramfs, so that
nothing a package script does can touch it. The new kernel and arguments boot once from a second owned entry.
"""

from __future__ import annotations

import os
import re
import shutil
from pathlib import Path
from typing import Sequence, TypedDict

from .._errors import Refusal
from .._state import journal
from .._system import job, platform
from .._system.commands import boot_id, check, kernel_words, read_value, run, write
from . import grub_config, initramfs, modprobe
from .grub import DROP_IN, FALLBACK, PROVEN_IMAGE, TRIAL, Grub, drop_in, token_argument, trial_marks
from .kernel_args import cut_at, quoted, received, without

__all__ = ["DROP_IN", "drop_in", "token_argument"]

_UNITS = Path("/etc/systemd/system")
_TIMER = _UNITS / f"{TRIAL}.timer"
_SERVICE = _UNITS / f"{TRIAL}.service"
_TIMER_LINK = _UNITS / "sysinit.target.wants" / _TIMER.name
_WRITABLE_BY_GRUB = ("ext2", "fat", "xfs")  # grub-probe calls ext3 and ext4 ext2


class Boot(TypedDict):
    obstacle: str | None  # why GRUB does not decide what this node boots
    one_shot_obstacle: str | None
    unreadable_defaults: list[str]
    missing_tools: list[str]  # for the initramfs
    modprobe: modprobe.Bans
    next_kernel: str | None
    next_args: list[str]  # as the kernel gets them
    cut_at: str | None  # an argument of the next boot whose bare `;` ends GRUB's command
    pinned: bool  # by id, to a regular entry
    in_transition: bool
    free_bytes: int
    image_bytes: int


def _running() -> str:
    return read_value("/proc/sys/kernel/osrelease")


def _grub() -> Grub:
    if platform.is_rpm():  # a node compiles what it imports on every call
        from .grub_rpm import find

        return find()
    from .grub_debian import Debian

    return Debian()


def _obstacle(grub: Grub) -> str | None:
    if obstacle := grub.obstacle():
        return obstacle
    if "BOOTIF=" in read_value("/proc/cmdline") or any(Path("/sys/firmware/efi/efivars").glob("LoaderEntrySelected-*")):
        return "it booted from the network or through systemd-boot"
    if not grub.regular(_running()):
        return f"GRUB has no entry for the running kernel {_running()}"
    return None


def _one_shot_obstacle(grub: Grub) -> str | None:
    directory = grub.environment_file.resolve().parent
    probes = [run([f"{grub.prefix}-probe", f"--target={target}", str(directory)]) for target in ("abstraction", "fs")]
    if any(probe.rc != 0 for probe in probes):
        return f"{grub.prefix}-probe cannot tell where {directory} is stored"
    layers, filesystem = (" ".join(probe.stdout.split()) for probe in probes)
    if layers or filesystem not in _WRITABLE_BY_GRUB:
        return f"{directory} is on {layers or filesystem}, where GRUB cannot clear a one-shot entry"
    return None


def observe() -> Boot:
    grub = _grub()
    choice = grub.next_choice()
    obstacle = _obstacle(grub)
    entry = None if obstacle else grub_config.select(grub.menu(), choice)
    words = grub.expand(entry.args) if entry else []
    images = [Path(f"/boot/vmlinuz-{_running()}"), initramfs.path(_running())]
    return Boot(
        obstacle=obstacle,
        one_shot_obstacle=obstacle or _one_shot_obstacle(grub),
        unreadable_defaults=grub.unreadable_defaults(),
        missing_tools=initramfs.missing_tools() if images[0].exists() else [],
        modprobe=modprobe.observe(),
        next_kernel=entry.kernel if entry else None,
        next_args=received(words),
        cut_at=cut_at(words),
        pinned=bool(entry and entry.path == choice and grub.is_pinned(entry)),
        in_transition=grub.has_owned_entries() or PROVEN_IMAGE.exists(),
        free_bytes=shutil.disk_usage("/boot").free if Path("/boot").is_dir() else 0,
        image_bytes=sum(image.stat().st_size for image in images if image.exists()),
    )


def _regular(grub: Grub, kernel: str) -> grub_config.Entry:
    entry = grub.regular(kernel)
    if entry is None:
        found = f"{grub.config} has no entry for {kernel}"
        raise Refusal(found, f"one from {grub.generator}", "Check /etc/grub.d and /boot")
    return entry


def _expect_next(grub: Grub, path: str) -> None:
    """Refuse unless the next boot takes this entry, and flush it to the disk."""
    entry = grub_config.select(grub.menu(), grub.next_choice())
    if entry is None or entry.path != path:
        raise Refusal(
            f"The next boot takes {entry.path if entry else 'no entry'}",
            path,
            f"Remove the GRUB_DEFAULT setting that overrides {DROP_IN}",
        )
    check(["sync"], timeout=600)


def _remove(*paths: Path) -> None:
    """Remove those that exist. On a read-only disk, unlinking a missing file fails too."""
    for path in filter(os.path.lexists, paths):
        path.unlink()


def _copy_proven(image: Path) -> None:
    """Copy the running initramfs. A part of it would make the node look as if a change had begun."""
    try:
        shutil.copy2(image, PROVEN_IMAGE)
    except OSError:
        _remove(PROVEN_IMAGE)
        raise


def pin() -> None:
    """Make the proven boot the default. A resumed change keeps the one that it saved first."""
    disarm()
    grub = _grub()
    if not grub.has_fallback():
        entry = _regular(grub, _running())
        image = initramfs.path(_running())
        grub.set_default(entry.path)
        if image.exists():
            _copy_proven(image)
        words = kernel_words(re.sub(r"^BOOT_IMAGE=\S+", "", read_value("/proc/cmdline")))
        args = quoted(without(words, trial_marks(words, grub.escapes)))
        grub.add_fallback(entry, args, image, journal.load()["owned"]["kernel_args"])
    grub.set_default(FALLBACK)
    _expect_next(grub, FALLBACK)


def trial_args(
    generated: Sequence[str],
    owned: Sequence[str],
    wanted: Sequence[str],
    token: str,
    escapes: Sequence[str] = Grub.escapes,
) -> list[str]:
    """Return the generated arguments with the owned ones exchanged for the wanted ones."""
    rest = without(generated, [*owned, *trial_marks(generated, escapes)])
    return [*rest, *quoted(wanted), *escapes, token_argument(token)]


def arm(*, kernel: str, args: list[str], token: str, timeout: int, one_shot: bool) -> None:
    """Send the next boot to the trial entry, with a timer that reboots it unless the controller makes contact."""
    grub = _grub()
    entry = _regular(grub, kernel)
    owned = journal.load()["owned"]["kernel_args"]
    grub.add_trial(entry, trial_args(grub.expand(entry.args), owned, args, token, grub.escapes))
    if one_shot:
        # No default dependencies: the timer has to fire in the emergency shell too.
        head = "[Unit]\nDescription=Leave an unconfirmed trial boot\nDefaultDependencies=no\n"
        # Not ExecCondition: a systemd before 243 ignores it, and would reboot the fallback too.
        action = f"! grep -qwF {token_argument(token)} /proc/cmdline || systemctl --no-block reboot"
        write(
            _SERVICE, f"{head}ConditionPathExists={_TIMER}\n[Service]\nType=oneshot\nExecStart=/bin/sh -c '{action}'\n"
        )
        write(_TIMER, f"{head}IgnoreOnIsolate=yes\n[Timer]\nOnActiveSec={timeout}\nAccuracySec=1\n")
        _TIMER_LINK.parent.mkdir(exist_ok=True)
        _TIMER_LINK.unlink(missing_ok=True)
        _TIMER_LINK.symlink_to(_TIMER)
        _expect_next(grub, FALLBACK)
        grub.boot_once(TRIAL)
    else:
        grub.set_default(TRIAL)
    _expect_next(grub, TRIAL)


def disarm() -> None:
    """Stop the trial's timer and withdraw a one-shot that has not been used."""
    if _TIMER.exists():
        run(["systemctl", "stop", _TIMER.name])
    _remove(_TIMER_LINK, _TIMER, _SERVICE)
    grub = _grub()
    if grub.environment().get("next_entry") == TRIAL:
        grub.edit_environment("unset", "next_entry")


def confirm(*, previous: str) -> str:
    """Return the boot id. If it is a new one, contact is made, and the timers that wait for it are stopped."""
    if boot_id() != previous:
        disarm()
        job.stop_return_timer()
    return boot_id()


def logged_boots() -> list[str]:
    """List the ids of the boots that systemd's journal has, oldest first and without dashes."""
    listing = run(["journalctl", "--list-boots", "--no-pager"]).stdout
    return re.findall(r"^ *-?\d+ +([0-9a-f]{32}) ", listing, re.MULTILINE)


def commit(*, kernel: str, args: list[str]) -> None:
    """Make a kernel and its arguments the default, and remove what the transition needed."""
    disarm()
    grub = _grub()
    entry = _regular(grub, kernel)
    owned = journal.load()["owned"]["kernel_args"]
    grub.settle(entry.path, owned, args)
    journal.note(owned={"kernel_args": args})
    _remove(PROVEN_IMAGE)
    _expect_next(grub, _regular(grub, kernel).path)
