"""What uses a host where a drain does not reach: Slurm's jobs, containers outside a cluster, and open devices."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ...module_utils._observation import Observation
from ...module_utils._system.activity import Activity, Holder
from ...module_utils._system.slurm import Slurm
from .._components import registry
from .._core.settings import Settings
from .._kube import drainable
from .._kube.drainable import NotDrained
from .._kube.pods import Pod

GRACE = 10  # seconds in which a process that only looks at a device, or whose pod has stopped, lets go of it


def _is_drained(state: str) -> bool:
    """A reboot makes a drained node DOWN+DRAIN. One that is only DOWN can return to service by itself."""
    base, *flags = re.findall(r"[A-Z_]+", state) or [""]
    return base in ("IDLE", "DOWN") and "DRAIN" in flags and "COMPLETING" not in flags


def _refuse_slurm(slurm: Slurm, staying: Sequence[Pod]) -> None:
    busy = {name: state for name, state in slurm["states"].items() if not _is_drained(state)}
    found = [f"shows {name} as {state}" for name, state in busy.items()]
    found += [f"has the job {', '.join(slurm['jobs'][:5])} on it"] if slurm["jobs"] else []
    found += [f"cannot be asked ({slurm['error']})"] if slurm["error"] else []
    expected = "Slurm to show it drained and without jobs"
    if found:
        nodes = ",".join(slurm["states"]) or "NODE"
        raise NotDrained(
            f"The host is a Slurm node, and Slurm {' and '.join(found)}",
            expected,
            f"Run `scontrol update nodename={nodes} state=drain reason=accel.nodes`, let its jobs end, and run again",
        )
    for pod in staying:
        if {pod.uid, pod.static_uid} & set(slurm["pods"]):
            raise NotDrained(f"slurmd runs in {pod}, and would go on taking jobs", expected, drainable.how_to_stop(pod))


def holders(settings: Settings, observed: Observation, activity: Activity) -> list[Holder]:
    """List the processes with an open device, but for those that may keep it."""
    names = [*settings.accel_drain_ignore_holders, *(n for each in registry.present(observed) for n in each.daemons)]
    ignored = {name[:15] for name in names}  # the kernel keeps 15 characters
    return [holder for holder in activity.get("holders", ()) if holder["name"] not in ignored]


def pod_of(holder: Holder, running: Sequence[Pod]) -> Pod | None:
    return next((pod for pod in running if holder["pod"] and holder["pod"] in (pod.uid, pod.static_uid)), None)


def lasting(found: Sequence[Holder], staying: Sequence[Pod], min_age: float = 0) -> list[Holder]:
    """Keep the holders that a drain would not end: those of the pods that stay, and the host's own of that age."""
    return [each for each in found if (pod_of(each, staying) if each["pod"] else each["age"] >= min_age)]


def labels_to_pause(settings: Settings, observed: Observation, running: Sequence[Pod]) -> list[str]:
    """Find for each DaemonSet that keeps a device a label that would pause it, and no pod that keeps none."""
    staying = [pod for pod in running if drainable.stays(pod, ())]
    open_in = [pod_of(holder, staying) for holder in holders(settings, observed, observed["activity"])]
    holding = [pod for pod in staying if pod.devices or pod in open_in]
    needed = {key for pod in staying if pod not in holding for key in pod.node_selector}
    choices = ([key for key in drainable.pause_labels(pod) if key not in needed] for pod in holding)
    return sorted({keys[0] for keys in choices if keys})


def refuse(activity: Activity, found: Sequence[Holder], staying: Sequence[Pod], *, in_cluster: bool) -> None:
    """Refuse a host that is in use. `found` are the holders that count, and `staying` the pods that a drain leaves."""
    if slurm := activity.get("slurm"):
        _refuse_slurm(slurm, staying)
    if not in_cluster and (containers := activity["containers"]):
        raise NotDrained(
            f"The host is in no cluster, yet runs {containers} containers",
            "an idle host, since there is no way to drain it",
            "Stop them and run again",
        )
    places, remedies = [], []
    for holder in found[:5]:
        pod = pod_of(holder, staying)
        places.append(f"{holder['name']} (pid {holder['pid']}{f', in {pod}' if pod else ''})")
        remedies.append(drainable.how_to_stop(pod) if pod else f"Stop {holder['name']}")
    if places:
        raise NotDrained(
            f"A device is still open in {', '.join(places)}",
            "no device in use",
            f"{'. '.join(dict.fromkeys(remedies))}. A process that may keep it goes in accel_drain_ignore_holders",
        )
