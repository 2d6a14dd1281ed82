"""The boot default and the one-shot trial boot, on GRUB.

During a change the default is an owned copy of the running entry, with its own copy of the initramfs, so that
nothing a package script does can touch it. The new kernel and arguments boot once from a second owned entry.
"""

from __future__ import annotations

import re
import shlex
import shutil
from pathlib import Path
from typing import Sequence, TypedDict

from . import _grub_config, _journal
from ._errors import Refusal
from ._system import check, read, read_value, run, which, write

DROP_IN = "/etc/default/grub.d/zz-accel-nodes.cfg"
FALLBACK = "accel-nodes-fallback"
TRIAL = "accel-nodes-trial"
_CONFIG = Path("/boot/grub/grub.cfg")
_ENVIRONMENT = Path("/boot/grub/grubenv")
_ENTRIES = Path("/etc/grub.d/49_accel_nodes")
_PROVEN_IMAGE = Path("/boot/accel-nodes-fallback.img")
_UNITS = Path("/etc/systemd/system")
_TIMER = _UNITS / f"{TRIAL}.timer"
_SERVICE = _UNITS / f"{TRIAL}.service"
_TIMER_LINK = _UNITS / "sysinit.target.wants" / _TIMER.name
_PANIC = "panic=10"
_WRITABLE_BY_GRUB = ("ext2", "fat", "xfs")  # grub-probe calls ext3 and ext4 ext2


class Boot(TypedDict):
    obstacle: str | None  # why GRUB does not decide what this node boots
    one_shot_obstacle: str | None
    next_kernel: str | None
    next_args: list[str]
    pinned: bool  # by id, to a regular entry
    in_transition: bool
    free_bytes: int
    image_bytes: int


def token_argument(token: str) -> str:
    return f"accel_nodes.trial={token}"


def drop_in(args: Sequence[str]) -> str:
    text = "# Managed by accel.nodes.\nGRUB_DEFAULT=saved\nGRUB_SAVEDEFAULT=false\n"
    if args:
        text += f'GRUB_CMDLINE_LINUX_DEFAULT="$GRUB_CMDLINE_LINUX_DEFAULT {" ".join(args)}"\n'
    return text


def _running() -> str:
    return read_value("/proc/sys/kernel/osrelease")


def _menu() -> list[_grub_config.Entry]:
    return _grub_config.entries(read(_CONFIG) or "")


def _next_choice() -> str:
    env = _grub_config.environment(read(_ENVIRONMENT) or "")
    return env.get("next_entry") or _grub_config.default(read(_CONFIG) or "", env)


def _obstacle(menu: Sequence[_grub_config.Entry]) -> str | None:
    if not menu or not which("update-grub"):
        return f"it has no GRUB menu at {_CONFIG}"
    if "BOOTIF=" in read_value("/proc/cmdline") or any(Path("/sys/firmware/efi/efivars").glob("LoaderEntrySelected-*")):
        return "it booted from the network or through systemd-boot"
    if not _grub_config.regular_entry(menu, _running()):
        return f"GRUB has no entry for the running kernel {_running()}"
    return None


def _one_shot_obstacle() -> str | None:
    probes = [run(["grub-probe", f"--target={target}", str(_CONFIG.parent)]) for target in ("abstraction", "fs")]
    if any(probe.rc != 0 for probe in probes):
        return f"grub-probe cannot tell where {_CONFIG.parent} is stored"
    layers, filesystem = (" ".join(probe.stdout.split()) for probe in probes)
    if layers or filesystem not in _WRITABLE_BY_GRUB:
        return f"{_CONFIG.parent} is on {layers or filesystem}, where GRUB cannot clear a one-shot entry"
    return None


def observe() -> Boot:
    menu, choice = _menu(), _next_choice()
    obstacle = _obstacle(menu)
    entry = None if obstacle else _grub_config.select(menu, choice)
    images = [Path(f"/boot/{name}-{_running()}") for name in ("vmlinuz", "initrd.img")]
    return Boot(
        obstacle=obstacle,
        one_shot_obstacle=obstacle or _one_shot_obstacle(),
        next_kernel=entry.kernel if entry else None,
        next_args=entry.args if entry else [],
        pinned=bool(entry and entry.path == choice and f"-{entry.kernel}-advanced-" in choice),
        in_transition=_ENTRIES.exists() or _PROVEN_IMAGE.exists(),
        free_bytes=shutil.disk_usage("/boot").free if Path("/boot").is_dir() else 0,
        image_bytes=sum(image.stat().st_size for image in images if image.exists()),
    )


def _regular(kernel: str) -> _grub_config.Entry:
    entry = _grub_config.regular_entry(_menu(), kernel)
    if entry is None:
        raise Refusal(f"{_CONFIG} has no entry for {kernel}", "one from update-grub", "Check /etc/grub.d and /boot")
    return entry


def _generate(owned_entries: str | None) -> None:
    if owned_entries:
        write(_ENTRIES, f'#!/bin/sh\nexec tail -n +3 "$0"\n{owned_entries}', 0o755)
    else:
        _ENTRIES.unlink(missing_ok=True)
    check(["update-grub"], timeout=900)
    check(["grub-script-check", str(_CONFIG)])


def _set_default(path: str) -> None:
    check(["grub-set-default", path])  # also clears a pending one-shot


def _expect_next(path: str) -> None:
    entry = _grub_config.select(_menu(), _next_choice())
    if entry is None or entry.path != path:
        raise Refusal(
            f"The next boot takes {entry.path if entry else 'no entry'}",
            path,
            f"Remove the GRUB_DEFAULT setting that overrides {DROP_IN}",
        )
    check(["sync"], timeout=600)


def _fallback_entry() -> str | None:
    found = re.search(rf"^menuentry [^\n]*'{FALLBACK}' {{\n.*?^}}\n", read(_ENTRIES) or "", re.MULTILINE | re.DOTALL)
    return found[0] if found else None


def pin() -> None:
    """Make the proven boot the default. A resumed change keeps the one that it saved first."""
    disarm()
    if not any(entry.path == FALLBACK for entry in _menu()) or not _fallback_entry():
        kernel = _running()
        entry = _regular(kernel)
        _set_default(entry.path)
        image = Path(f"/boot/initrd.img-{kernel}")
        if image.exists():
            shutil.copy2(image, _PROVEN_IMAGE)
        cmdline = re.sub(rf"^BOOT_IMAGE=\S+| {_PANIC} {token_argument('')}\w+", "", read_value("/proc/cmdline"))
        args = [shlex.quote(arg) for arg in shlex.split(cmdline)]
        write(DROP_IN, drop_in(_journal.load()["owned"]["kernel_args"]))
        _generate(entry.render(FALLBACK, f"Fallback: {kernel}", args).replace(image.name, _PROVEN_IMAGE.name))
    _set_default(FALLBACK)
    _expect_next(FALLBACK)


def trial_args(generated: Sequence[str], owned: Sequence[str], wanted: Sequence[str], token: str) -> list[str]:
    """The generated arguments with the owned ones, which come last, exchanged for the wanted ones."""
    args = list(reversed(generated))
    for arg in owned:
        if arg in args:
            args.remove(arg)
    return [*reversed(args), *wanted, _PANIC, token_argument(token)]


def arm(*, kernel: str, args: list[str], token: str, timeout: int, one_shot: bool) -> None:
    """Send the next boot to the trial entry, with a timer that reboots it unless the controller makes contact."""
    entry = _regular(kernel)
    cmdline = trial_args(entry.args, _journal.load()["owned"]["kernel_args"], args, token)
    _generate((_fallback_entry() or "") + entry.render(TRIAL, f"Trial: {kernel}", cmdline))
    if one_shot:
        # No default dependencies: the timer has to fire in the emergency shell too.
        head = "[Unit]\nDescription=Leave an unconfirmed trial boot\nDefaultDependencies=no\n"
        condition = f"ExecCondition=/bin/grep -qwF {token_argument(token)} /proc/cmdline"
        action = "ExecStart=/bin/systemctl --no-block reboot"
        write(_SERVICE, f"{head}ConditionPathExists={_TIMER}\n[Service]\nType=oneshot\n{condition}\n{action}\n")
        write(_TIMER, f"{head}IgnoreOnIsolate=yes\n[Timer]\nOnActiveSec={timeout}\nAccuracySec=1\n")
        _TIMER_LINK.parent.mkdir(exist_ok=True)
        _TIMER_LINK.unlink(missing_ok=True)
        _TIMER_LINK.symlink_to(_TIMER)
        _expect_next(FALLBACK)
        check(["grub-reboot", TRIAL])
    else:
        _set_default(TRIAL)
    _expect_next(TRIAL)


def disarm() -> None:
    """Stop the trial's timer and withdraw a one-shot that has not been used."""
    if _TIMER.exists():
        run(["systemctl", "stop", _TIMER.name])
    for path in (_TIMER_LINK, _TIMER, _SERVICE):
        path.unlink(missing_ok=True)
    if _grub_config.environment(read(_ENVIRONMENT) or "").get("next_entry") == TRIAL:
        check(["grub-editenv", str(_ENVIRONMENT), "unset", "next_entry"])


def confirm(*, previous: str) -> str:
    """The boot id. If it is a new one, contact is made and the trial's timer is no longer needed."""
    boot_id = read_value("/proc/sys/kernel/random/boot_id")
    if boot_id != previous:
        disarm()
    return boot_id


def commit(*, kernel: str, args: list[str]) -> None:
    """Make a kernel and its arguments the default, and remove what the transition needed."""
    disarm()
    _set_default(_regular(kernel).path)
    write(DROP_IN, drop_in(args))
    _generate(None)
    _journal.note(owned={"kernel_args": args})
    _PROVEN_IMAGE.unlink(missing_ok=True)
    _expect_next(_regular(kernel).path)
