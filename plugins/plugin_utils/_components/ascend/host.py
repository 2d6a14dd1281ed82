"""HwHiAiUser, the permissions of the device nodes, and the log directories."""

from __future__ import annotations

from ....module_utils._errors import Refusal
from ....module_utils._observation import Observation
from ....module_utils._vendors.ascend import ACCOUNT, LOG_DIRECTORIES
from ..._core.model import Change
from ..._core.operations import ModuleCall, RunCommands
from ..._core.plans import Situation
from . import state
from .state import ROLE


def device_nodes(observed: Observation) -> dict[str, list[int]]:
    """Return the uid, the gid and the mode of each device node."""
    return {path: inode for path, inode in state.of(observed)["inodes"].items() if path.startswith("/dev/")}


def _is_missing(kind: str, present: int | None, wanted: int, owner: str | None) -> bool:
    """Tell whether the account lacks its uid or gid. Refuse one that differs, or that someone else has."""
    if present is None and owner:
        raise Refusal(
            f"The {kind} {wanted} belongs to {owner}",
            "",
            f"Set cann_{kind} to one that is free on every node",
        )
    if present not in (None, wanted):
        raise Refusal(
            f"{ACCOUNT} has {kind} {present}",
            f"{wanted}, from cann_{kind}",
            f"Set cann_{kind}={present}, or renumber it and its files by hand",
        )
    return present is None


def account(situation: Situation) -> list[Change]:
    """Return the changes that create the driver's group and user."""
    settings, found = situation.settings, state.of(situation.observed)["account"]
    installation = state.installation(situation.observed)
    if installation and (installation["user"], installation["group"]) != (ACCOUNT, ACCOUNT):
        raise Refusal(
            f"The driver was installed for {installation['user']}:{installation['group']}",
            f"{ACCOUNT}:{ACCOUNT}",
            "Uninstall it, or leave cann_version unset",
        )
    changes = []
    if _is_missing("gid", found["gid"], settings.cann_gid, found["gid_owner"]):
        group = {"name": ACCOUNT, "gid": settings.cann_gid}
        changes.append(
            Change(ROLE, f"create the group {ACCOUNT}", operation=ModuleCall("ansible.builtin.group", group))
        )
    if _is_missing("uid", found["uid"], settings.cann_uid, found["uid_owner"]):
        user = {"name": ACCOUNT, "uid": settings.cann_uid, "group": ACCOUNT, "shell": "/sbin/nologin"}
        changes.append(Change(ROLE, f"create the user {ACCOUNT}", operation=ModuleCall("ansible.builtin.user", user)))
    return changes


def log_directories(observed: Observation) -> list[Change]:
    """Return the change that sets up the device plugin's log directories, if it is due."""
    inodes = state.of(observed)["inodes"]
    wrong = {path: mode for path, mode in LOG_DIRECTORIES.items() if inodes.get(path) != [0, 0, mode]}
    commands = [["install", "-d", "-o", "root", "-g", "root", "-m", f"{mode:o}", path] for path, mode in wrong.items()]
    return [Change(ROLE, "set up the device plugin's log directory", operation=RunCommands(commands))] if wrong else []


def permissions(situation: Situation) -> list[Change]:
    """Return the changes that give the device nodes what the driver's boot script sets.

    A udev rule would only race with that script.
    """
    settings, nodes = situation.settings, device_nodes(situation.observed)
    mode = 0o666 if settings.cann_install_for_all else 0o660
    accepted = {mode, 0o666 if state.is_for_all(situation.observed) else mode}  # none is opened to all unasked
    strangers = [path for path, (*ids, _) in nodes.items() if ids != [settings.cann_uid, settings.cann_gid]]
    misset = [path for path, (*_, found) in nodes.items() if found not in accepted]
    repairs = (
        (["chown", f"{ACCOUNT}:{ACCOUNT}"], strangers, f"to {ACCOUNT}"),
        (["chmod", f"{mode:o}"], misset, f"the mode {mode:04o}"),
    )
    return [
        Change(ROLE, f"give {', '.join(paths)} {what}", operation=RunCommands([[*command, *paths]]))
        for command, paths, what in repairs
        if paths
    ]
