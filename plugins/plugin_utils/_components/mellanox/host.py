"""The host's settings: modules, device permissions, locked memory, the namespace mode and ACS."""

from __future__ import annotations

from ....module_utils._errors import Refusal
from ....module_utils._observation import Observation
from ....module_utils._state.journal import Snapshot
from ....module_utils._vendors.mellanox import MEMLOCK_FILE
from ..._core.model import MANAGED, Change, Disruption
from ..._core.operations import RunCommands
from ..._core.plans import Situation, file_change
from ..._core.settings import Settings
from ..._core.text import counted
from ..._core.variables.mofed import runs_plugin
from ..base import Stages
from . import state
from .stack import ROLE

MODULES_FILE = "/etc/modules-load.d/accel-nodes-mofed.conf"
RULES_FILE = "/etc/udev/rules.d/99-accel-nodes-mofed.rules"
OPTIONS_FILE = "/etc/modprobe.d/accel-nodes-mofed.conf"
ACS_UNIT = "/etc/systemd/system/accel-nodes-acs.service"
# A drop-in rather than a link, so that a rollback restores it like any file.
ACS_WANTED = "/etc/systemd/system/multi-user.target.d/accel-nodes-acs.conf"
_DRIVERS = {"mlx4_core": "mlx4_ib", "mlx5_core": "mlx5_ib"}


def _file(situation: Situation, path: str, lines: list[str]) -> list[Change]:
    """Return the change that gives a file these lines, or removes it if there are none."""
    return file_change(
        ROLE, situation.observed, path, MANAGED + "".join(f"{line}\n" for line in lines) if lines else None
    )


def _half_done(situation: Situation, path: str) -> bool:
    """Tell whether an interrupted run wrote the file, and may not have made it take effect."""
    change = situation.open_change
    return bool(change and situation.interrupted(ROLE) and path in change["before"]["files"])


def _modules(observed: Observation) -> list[str]:
    """List the modules to load at boot.

    udev leaves ib_umad out on RoCE, and the device plugin needs it. Its selectors need ib_ipoib's interfaces.
    """
    drivers = {_DRIVERS.get(adapter["driver"], "mlx5_ib") for adapter in observed["rdma_adapters"]}
    infiniband = any(function["infiniband"] for function in state.host(observed)["functions"].values())
    return [*sorted(drivers), "ib_uverbs", "rdma_ucm", "ib_umad", *(["ib_ipoib"] if infiniband else [])]


def unloaded(observed: Observation) -> list[str]:
    """List the needed modules that are not loaded."""
    return [name for name in _modules(observed) if name not in state.host(observed)["loaded"]]


def wants_memlock(settings: Settings) -> bool | None:
    """Tell whether containerd's limit on locked memory is to be lifted. None leaves it alone."""
    if settings.mofed_memlock is None and settings.mofed_version:
        return True
    return settings.mofed_memlock


def _verbs_nodes(observed: Observation) -> dict[str, list[int]]:
    nodes = state.host(observed)["device_nodes"]
    return {name: access for name, access in nodes.items() if name.startswith(("uverbs", "rdma_cm"))}


def gids(settings: Settings, observed: Observation) -> list[int]:
    """List the groups with which a pod opens the devices: the declared one, or else those that the site has set."""
    if settings.mofed_device_gid:
        return [settings.mofed_device_gid]
    if not (runs_plugin(settings) and observed["rdma_adapters"]):
        return []
    return sorted({gid for gid, mode in _verbs_nodes(observed).values() if mode & 0o066 == 0o060})


def _require_openable(settings: Settings, observed: Observation) -> None:
    """Refuse devices that the device plugin's pods could open only as root."""
    shut = [
        name for name, (_, mode) in _verbs_nodes(observed).items() if mode & 0o006 != 0o006 and mode & 0o060 != 0o060
    ]
    if shut and runs_plugin(settings):
        raise Refusal(
            f"Only the owner of {', '.join(shut)} may open them",
            "devices that a pod without root can open",
            "Set mofed_device_gid, or device_plugins_rdma_enabled=false",
        )


def _reload_rules() -> Change:
    trigger = ["udevadm", "trigger", "--sysname-match=uverbs*", "--sysname-match=rdma_cm"]
    commands = [["udevadm", "control", "--reload"], trigger, ["udevadm", "settle"]]
    return Change(ROLE, "apply the udev rules of the RDMA devices", operation=RunCommands(commands))


def _permissions(situation: Situation) -> list[Change]:
    """Return the changes that give the device nodes to mofed_device_gid."""
    settings, gid = situation.settings, situation.settings.mofed_device_gid
    if not gid:
        _require_openable(settings, situation.observed)
        # A rule of ours that opens them to everyone hides the site's, which then holds from the next boot.
        widens = 'MODE="0666"' in situation.observed["files"].get(RULES_FILE, "")
        return _file(situation, RULES_FILE, []) if widens else []
    grant = f'GROUP="{gid}", MODE="0660"'
    rules = [f'SUBSYSTEM=="infiniband_verbs", KERNEL=="uverbs*", {grant}', f'KERNEL=="rdma_cm", {grant}']
    found = _file(situation, RULES_FILE, rules)
    differs = any(access != [gid, 0o660] for access in _verbs_nodes(situation.observed).values())
    due = found or differs or _half_done(situation, RULES_FILE)
    return [*found, _reload_rules()] if due else []


def _restart_containerd() -> Change:
    commands = [["systemctl", "daemon-reload"], ["systemctl", "try-restart", "containerd.service"]]
    summary = "restart containerd with its new limit on locked memory"
    return Change(ROLE, summary, Disruption.RESTART, RunCommands(commands))


def _memlock(situation: Situation) -> list[Change]:
    """Return the changes to containerd's limit on locked memory."""
    wanted, limit = wants_memlock(situation.settings), state.host(situation.observed)["memlock"]
    ours = MEMLOCK_FILE in situation.observed["files"]
    if wanted is None or limit is None or (wanted and limit["configured"] and not ours):
        return []
    found = _file(situation, MEMLOCK_FILE, ["[Service]", "LimitMEMLOCK=infinity"] if wanted else [])
    if found or _half_done(situation, MEMLOCK_FILE) or (limit["stale"] and not limit["running"]):
        return [*found, _restart_containerd()]
    if wanted and not limit["configured"] and not limit["stale"]:
        raise Refusal(
            f"Another drop-in of containerd.service overrides {MEMLOCK_FILE}",
            "LimitMEMLOCK=infinity",
            "Remove that setting, or set mofed_memlock=false",
        )
    return []


def _netns_mode(situation: Situation) -> tuple[list[Change], list[str]]:
    """Return the change of the RDMA namespace mode, and the reason for a reboot if one is due."""
    wanted, host = situation.settings.mofed_netns_mode, state.host(situation.observed)
    if wanted is None:
        return [], []
    if others := [path for path, mode in host["foreign_netns_modes"].items() if mode != wanted]:
        raise Refusal(f"{others[0]} sets another netns_mode", f"{wanted}, from mofed_netns_mode", "Remove that option")
    found = _file(situation, OPTIONS_FILE, [f"options ib_core netns_mode={int(wanted == 'shared')}"])
    running = host["netns_mode"]
    return found, [f"RDMA namespace mode {running} -> {wanted}"] if running not in (None, wanted) else []


def unread_bridges(observed: Observation) -> str:
    """Name the switch ports whose ACS cannot be read."""
    return ", ".join(address for address, redirects in state.host(observed)["acs"].items() if redirects is None)


def _acs(situation: Situation) -> list[Change]:
    """Return the changes that turn ACS off, now and at each boot, or that remove our unit."""
    wanted, host = situation.settings.mofed_disable_acs, state.host(situation.observed)
    if wanted is None:
        return []
    if wanted and host["acs_obstacle"]:
        found = f"The node needs ACS, since {host['acs_obstacle']}"
        raise Refusal(found, "bare metal that keeps its devices", "Unset mofed_disable_acs for this node")
    if wanted and (unread := unread_bridges(situation.observed)):
        raise Refusal(f"ACS on {unread} cannot be read", "", "Read the kernel log")
    bridges = host["acs"] if wanted else {}
    if bridges and not host["has_setpci"]:
        raise Refusal("The node has no setpci", "it, for mofed_disable_acs", "Install pciutils")
    commands = {address: ["setpci", "-s", address, "ECAP_ACS+0x6.w=0000"] for address in bridges}
    unit = [
        *("[Unit]", "Description=Turn ACS off between accelerators and RDMA adapters"),
        *("Before=containerd.service kubelet.service", "[Service]", "Type=oneshot", "RemainAfterExit=yes"),
        *(f"ExecStart=-{' '.join(argv)}" for argv in commands.values()),
    ]
    changes = [
        *_file(situation, ACS_UNIT, unit if bridges else []),
        *_file(situation, ACS_WANTED, ["[Unit]", "Wants=accel-nodes-acs.service"] if bridges else []),
    ]
    if due := [commands[address] for address, redirects in bridges.items() if redirects]:
        summary = f"turn ACS off on {counted(len(due), 'switch port')}"
        changes.append(Change(ROLE, summary, Disruption.RESTART, RunCommands(due)))
    return changes


def stages(situation: Situation) -> Stages:
    """Return the changes to the host's settings."""
    settings, observed = situation.settings, situation.observed
    changes, reasons = _netns_mode(situation)
    if settings.mofed_version:
        changes += _file(situation, MODULES_FILE, _modules(observed))
        if missing := unloaded(observed):
            reasons.append(f"loading {', '.join(missing)}")
    changes += [*_permissions(situation), *_acs(situation), *_memlock(situation)]
    return Stages(configuration=tuple(changes), reboot_reasons=tuple(reasons))


def undo(before: Snapshot) -> Stages:
    """Return what makes the restored files take effect."""
    actions = {RULES_FILE: _reload_rules(), MEMLOCK_FILE: _restart_containerd()}
    return Stages(
        configuration=tuple(change for path, change in actions.items() if path in before["files"]),
        reboot_reasons=("the previous RDMA namespace mode",) if OPTIONS_FILE in before["files"] else (),
    )
