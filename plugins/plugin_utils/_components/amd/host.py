"""Groups, members and udev rules for the device nodes of AMD's GPUs."""

from __future__ import annotations

from ....module_utils._errors import Refusal
from ....module_utils._observation import Observation
from ....module_utils._state.journal import Snapshot
from ..._core.model import MANAGED, Change, Disruption
from ..._core.operations import ModuleCall, Note, RunCommands
from ..._core.plans import ACCESS_ROLE, Situation, file_change
from ..._core.settings import Settings
from ..base import Component, Hosts, Stages

ROLE = ACCESS_ROLE
RULES_FILE = "/etc/udev/rules.d/99-accel-nodes.rules"
_MODE = 0o660


def _wanted_groups(settings: Settings) -> dict[str, int | None]:
    """Return the video and the render group by name, each with its declared gid, if any."""
    return {
        "video": settings.device_access_video_gid,
        settings.device_access_render_group: settings.device_access_render_gid,
    }


def gids(settings: Settings, observed: Observation) -> dict[str, int]:
    """Return the gids that the node has or will get, as video and render."""
    found = {}
    for kind, (name, gid) in zip(("video", "render"), _wanted_groups(settings).items(), strict=True):
        if gid is not None or name in observed["groups"]:
            found[kind] = gid or observed["groups"][name]["gid"]
    return found


def _reload_rules() -> Change:
    trigger = ["udevadm", "trigger", "--subsystem-match=kfd", "--subsystem-match=drm"]
    commands = [["udevadm", "control", "--reload"], trigger, ["udevadm", "settle"]]
    return Change(ROLE, "apply the udev rules", operation=RunCommands(commands))


def _group(situation: Situation, name: str, gid: int | None) -> list[Change]:
    """Return the change that creates or renumbers a group, if one is due."""
    existing = situation.observed["groups"].get(name)
    variable = "device_access_video_gid" if name == "video" else "device_access_render_gid"
    if existing and gid in (None, existing["gid"]):
        return []
    if owner := situation.observed["gid_owners"].get(str(gid)):
        raise Refusal(f"The gid {gid} belongs to the group {owner}", "", f"Change {variable}")
    call = ModuleCall("ansible.builtin.group", {"name": name, "gid": gid, "system": True})
    if not existing:
        return [Change(ROLE, f"create the group {name}", operation=call)]
    found, remedy = f"The group {name} has gid {existing['gid']}", "Name a new group in device_access_render_group"
    if not existing["local"]:
        raise Refusal(f"{found} in a directory service", f"{gid}, from {variable}", remedy)
    if not situation.settings.device_access_renumber:
        remedy += ", or set device_access_renumber=true to renumber it with a reboot"
        raise Refusal(found, f"{gid}, from {variable}", remedy)
    summary = f"renumber {name} from {existing['gid']} to {gid}"
    return [Change(ROLE, summary, Disruption.REBOOT, call)]


def _gpasswd(flag: str, user: str, group: str) -> Change:
    summary = f"add {user} to {group}" if flag == "--add" else f"remove {user} from {group}"
    return Change(ROLE, summary, operation=RunCommands([["gpasswd", flag, user, group]]))


def _members(situation: Situation) -> list[Change]:
    """Return the changes of membership. Only a user whom the collection has added is ever removed."""
    observed, users = situation.observed, situation.settings.device_access_members
    if unknown := [user for user in users if user not in observed["users"]]:
        raise Refusal(f"The node has no user {', '.join(unknown)}", "", "Correct device_access_members")
    owned, groups = observed["journal"]["owned"]["members"], _wanted_groups(situation.settings)
    adding, leaving, ours = [], [], {}
    for group in dict.fromkeys([*groups, *owned]):
        present = observed["groups"][group]["members"] if group in observed["groups"] else []
        wanted = users if group in groups else []
        added = owned.get(group, [])
        adding += [_gpasswd("--add", user, group) for user in wanted if user not in present]
        leaving += [_gpasswd("--delete", user, group) for user in added if user in present and user not in wanted]
        if mine := [user for user in wanted if user not in present or user in added]:
            ours[group] = mine
    record = [Change(ROLE, "", operation=Note(owned={"members": ours}))] if ours != owned else []
    return [*leaving, *record, *adding]


def changes(situation: Situation) -> list[Change]:
    """Return the changes that give the device nodes their groups, and the groups their members."""
    settings, observed = situation.settings, situation.observed
    if ROLE not in situation.scope or "amd" not in observed["vendors"]:
        return []
    render = settings.device_access_render_group
    rules = MANAGED + (
        f'KERNEL=="kfd", GROUP="{render}", MODE="0660"\n'
        f'SUBSYSTEM=="drm", KERNEL=="renderD*", GROUP="{render}", MODE="0660"\n'
        'SUBSYSTEM=="drm", KERNEL=="card*", GROUP="video", MODE="0660"\n'
    )
    found = [change for name, gid in _wanted_groups(settings).items() for change in _group(situation, name, gid)]
    found += file_change(ROLE, observed, RULES_FILE, rules)
    expected = gids(settings, observed)
    wrong = [
        path
        for path, (gid, mode) in observed["device_nodes"].items()
        if (gid, mode) != (expected.get("video" if "/card" in path else "render"), _MODE)
    ]
    if found or wrong or situation.interrupted(ROLE):
        found.append(_reload_rules())
    return found + _members(situation)


class DeviceAccess(Component):
    """The role device_access. It is always present, so that a rollback reaches a node whose GPUs are gone."""

    role = ROLE

    def observation_arguments(self, settings: Settings) -> dict[str, object]:
        groups = _wanted_groups(settings)
        numbers = [gid for gid in groups.values() if gid is not None]
        return {"groups": list(groups), "gids": numbers, "users": settings.device_access_members}

    def changes(self, situation: Situation) -> Stages:
        return Stages(configuration=tuple(changes(situation)))

    def undo(self, situation: Situation, before: Snapshot) -> Stages:
        return Stages(reloads=(_reload_rules(),) if RULES_FILE in before["files"] else ())

    def disagreements(self, pool: str, hosts: Hosts) -> dict[str, str]:
        found = {
            host: tuple(gids(settings, observed).values())
            for host, (settings, observed) in hosts.items()
            if "amd" in observed["vendors"]
        }
        if len(set(found.values())) < 2:
            return {}
        return {next(iter(found)): f"gids differ within the pool {pool}; see device_access_render_gid"}
