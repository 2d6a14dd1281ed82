"""Loading a driver that the node's boot would leave out, and refusing one that nothing can load."""

from __future__ import annotations

from collections.abc import Iterable

from ...module_utils._boot.modprobe import WHILE_CONFIGURING
from ...module_utils._errors import Refusal
from .._core.model import MANAGED, Change, Driver
from .._core.plans import Situation, file_change
from .boot import Goal

_UNITS = "/etc/systemd/system"
_BLACKLISTS = ("modprobe.blacklist", "rd.driver.blacklist")  # kmod's and dracut's
_KERNEL_BAN = "module_blacklist"


def _named(args: Iterable[str], *keys: str) -> dict[str, str]:
    """Return the modules that arguments with these keys list, each with its argument."""
    found: dict[str, str] = {}
    for arg in args:
        key, equals, names = arg.partition("=")
        if equals and key in keys:
            found |= {name.replace("-", "_"): f"the kernel argument {arg}" for name in names.split(",")}
    return found


def _bans(situation: Situation, goal: Goal) -> tuple[dict[str, str], dict[str, str]]:
    """Return what the next boot blacklists and what it disables, each with the place that says so."""
    observed, boot = situation.observed, situation.observed["boot"]
    present = boot["next_args"] or observed["cmdline"]
    coming = [*(arg for arg in present if arg not in goal.stale_args), *goal.args]
    # A package's own blacklist goes once that package is configured.
    lasting = {
        module: path
        for module, path in boot["modprobe"]["blacklisted"].items()
        if WHILE_CONFIGURING.get(path.rpartition("/")[2]) not in observed["packages"]["broken"]
    }
    return (
        _named(coming, *_BLACKLISTS) | lasting,
        _named(coming, _KERNEL_BAN) | boot["modprobe"]["disabled"],
    )


def _unit_files(role: str, module: str) -> dict[str, str]:
    """Return a unit that loads the module, and the drop-in that enables it. modules-load.d would obey the blacklist."""
    name = f"accel-nodes-load-{role}-{module}"
    return {
        f"{_UNITS}/{name}.service": (
            f"{MANAGED}[Unit]\nDescription=Load the blacklisted module {module}\nBefore=kubelet.service\n\n"
            f"[Service]\nType=oneshot\nRemainAfterExit=yes\nTimeoutStartSec=480\nExecStart=/sbin/modprobe {module}\n"
        ),
        f"{_UNITS}/multi-user.target.d/{name}.conf": f"{MANAGED}[Unit]\nWants={name}.service\n",
    }


def _modules(driver: Driver) -> list[str]:
    return [name.replace("-", "_") for name in driver.kernel_modules]


def _unit_changes(situation: Situation, driver: Driver, blacklisted: dict[str, str]) -> list[Change]:
    """Return the changes to the units that load a driver's blacklisted modules.

    A unit outlives its blacklist, which can end with a reboot, and goes only with its module.
    """
    observed, role = situation.observed, driver.role
    units = {module: _unit_files(role, module) for module in _modules(driver)}
    known = {path for files in units.values() for path in files}
    left_over = [path for path in observed["files"] if f"/accel-nodes-load-{role}-" in path and path not in known]
    files: dict[str, str | None] = dict.fromkeys(left_over)  # None removes a file
    for module in sorted(units.keys() & blacklisted.keys()):
        files |= units[module]
    return [change for path, content in files.items() for change in file_change(role, observed, path, content)]


def plan(situation: Situation, goal: Goal, *, reboots: bool) -> tuple[list[Change], list[str]]:
    """Return the changes that get banned drivers loaded, and notes. Someone else's driver gets only a note."""
    blacklisted, disabled = _bans(situation, goal)
    ours = [module for driver in situation.target.drivers for module in _modules(driver)]
    notes = []
    for module in dict.fromkeys([*ours, *situation.observed["modules"]]):
        if module in disabled and module in ours:
            found = f"{module} cannot be loaded at the next boot, because of {disabled[module]}"
            if situation.open_change:  # the next boot is the fallback, which says nothing about the target
                continue
            if reboots:
                raise Refusal(found, "", "Remove that, or use modprobe.blacklist=")
            notes.append(found)
        elif reboots and module not in ours and (place := disabled.get(module) or blacklisted.get(module)):
            notes.append(f"{place} bans {module}, so verification fails unless you load it after each boot")
    changes = [
        change for driver in situation.target.drivers for change in _unit_changes(situation, driver, blacklisted)
    ]
    return changes, notes
