"""What uses a host where no drain reaches: Slurm's jobs, containers outside a cluster, and open devices."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from ...module_utils._observation import Observation
from ...module_utils._system.activity import Activity, DeviceHolder
from .._components import registry
from .._core.errors import NotDrained
from .._core.plans import Situation
from .._core.settings import Settings
from .._core.text import counted

GRACE = 10  # seconds in which a process that only looks at a device, or whose pod has stopped, lets go of it
SLURM_DRAINED = "Slurm to show it drained and without jobs"
# For a process, the name of the scheduler's workload that it belongs to and how to stop that, if it has one
Owner = Callable[[DeviceHolder], tuple[str, str] | None]


def holders(settings: Settings, observed: Observation, activity: Activity) -> list[DeviceHolder]:
    """List the processes with an open device, but for those that may keep it."""
    daemons = [name for vendor in registry.vendors_of(observed) for name in vendor.daemons]
    ignored = {name[:15] for name in (*settings.accel_drain_ignore_holders, *daemons)}  # the kernel keeps 15 characters
    return [holder for holder in activity.get("holders", ()) if holder["name"] not in ignored]


def lasting_holders(situation: Situation) -> list[DeviceHolder]:
    """List the holders that count in a plan: those in pods, and the host's own that are not just passing."""
    if situation.policy.mends_faults:  # a failed device traps its processes; the node is gated first, and refused then
        return []
    found = holders(situation.settings, situation.observed, situation.observed["activity"])
    return [holder for holder in found if holder["pod"] or holder["age"] >= GRACE]


def _is_drained(state: str) -> bool:
    """Judge a state of Slurm's. A reboot makes a drained node DOWN+DRAIN, and a mere DOWN can end by itself."""
    base, *flags = re.findall(r"[A-Z_]+", state) or [""]
    return base in ("IDLE", "DOWN") and "DRAIN" in flags and "COMPLETING" not in flags


def refuse_slurm_jobs(activity: Activity) -> None:
    """Refuse a host on which Slurm runs jobs, or could start one."""
    if not (slurm := activity.get("slurm")):
        return
    found = [f"shows {name} as {state}" for name, state in slurm["states"].items() if not _is_drained(state)]
    if slurm["jobs"]:
        found.append(f"has the job {', '.join(slurm['jobs'][:5])} on it")
    if slurm["error"]:
        found.append(f"cannot be asked ({slurm['error']})")
    if found:
        nodes = ",".join(slurm["states"]) or "NODE"
        raise NotDrained(
            f"The host is a Slurm node, and Slurm {' and '.join(found)}",
            SLURM_DRAINED,
            f"Run `scontrol update nodename={nodes} state=drain reason=accel.nodes`, let its jobs end, and run again",
        )


def refuse_open_devices(found: Sequence[DeviceHolder], owner_of: Owner = lambda _: None) -> None:
    """Refuse a host on which any of these processes runs."""
    places, remedies = [], []
    for holder in found[:5]:
        workload, remedy = owner_of(holder) or ("", f"Stop {holder['name']}")
        where = f", in {workload}" if workload else ""
        places.append(f"{holder['name']} (pid {holder['pid']}{where})")
        remedies.append(remedy)
    if places:
        raise NotDrained(
            f"A device is still open in {', '.join(places)}",
            "",
            f"{'. '.join(dict.fromkeys(remedies))}. A process that may keep it goes in accel_drain_ignore_holders",
        )


def refuse_unmanaged(activity: Activity, found: Sequence[DeviceHolder]) -> None:
    """Refuse a host in no cluster that is in use. `found` are the holders that count."""
    refuse_slurm_jobs(activity)
    if containers := activity["containers"]:
        raise NotDrained(
            f"The host is in no cluster, yet runs {counted(containers, 'container')}",
            "an idle host, since there is no way to drain it",
            "Stop them and run again",
        )
    refuse_open_devices(found)
