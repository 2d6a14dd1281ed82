"""What is running on a node, judged from the node alone."""

from __future__ import annotations

import contextlib
import os
import re
import time
from pathlib import Path
from typing import TypedDict

from .._hardware.pci import entries
from .._vendors import registry
from . import slurm
from .commands import read_value

_CREDENTIALS = (
    "/etc/kubernetes/kubelet.conf",
    "/etc/kubernetes/bootstrap-kubelet.conf",
    "/var/lib/kubelet/kubeconfig",
    "/var/lib/kubelet/pki/kubelet-client-current.pem",
    "/var/lib/rancher/k3s/agent/kubelet.kubeconfig",
    "/var/lib/rancher/rke2/agent/kubelet.kubeconfig",
    "/var/lib/k0s/kubelet.conf",
    "/var/snap/microk8s/current/credentials/kubelet.config",
)
_KUBELETS = {"kubelet", "kubelite", "k3s-agent", "k3s-server"}
_CONTROL_PLANE = {"kube-apiserver", "etcd", "k3s-server"}
_SHIMS = {"containerd-shim", "conmon"}
# Of every vendor, whatever the bus shows: a process keeps a device open after it has left the bus.
_DEVICE = re.compile("|".join(f"/dev/(?:{node})" for vendor in registry.VENDORS for node in vendor.compute_nodes))
_POD = re.compile(r"\bpod([0-9a-f]{8}(?:[-_]?[0-9a-f]{4}){4}[0-9a-f]{8})")  # systemd's slices have _ for -
_PROC = Path("/proc")


class DeviceHolder(TypedDict):
    """A process that has a compute device open."""

    pid: int
    name: str
    pod: str  # its UID; empty for a process of the host
    age: float  # in seconds


class Activity(TypedDict):
    joined: bool
    containers: int
    control_plane: bool
    holders: list[DeviceHolder]
    slurm: slurm.Slurm | None


def _processes() -> dict[int, str]:
    return {int(path.name): read_value(path / "comm") for path in entries(_PROC) if path.name.isdecimal()}


def _on_host_network(pid: int) -> bool:
    try:
        return os.readlink(f"{_PROC}/{pid}/ns/net") == os.readlink(f"{_PROC}/self/ns/net")
    except OSError:
        return Path(f"{_PROC}/{pid}").exists()


def _pod(pid: int) -> str:
    """Find the UID of a process's pod in its cgroup. The node may itself be in a pod, and a pod may run a kubelet."""
    own, found = (_POD.findall(read_value(f"{_PROC}/{each}/cgroup")) for each in ("self", pid))
    return next((str(uid).replace("_", "-") for uid in found if uid not in own), "")


def _age(pid: int) -> float:
    """Return the seconds since a process started."""
    started = read_value(f"{_PROC}/{pid}/stat").rpartition(")")[2].split()[19:20]
    return time.clock_gettime(time.CLOCK_BOOTTIME) - int(started[0]) / os.sysconf("SC_CLK_TCK") if started else 0


def _holds_device(pid: int) -> bool:
    with contextlib.suppress(OSError):  # ended meanwhile
        for descriptor in os.listdir(f"{_PROC}/{pid}/fd"):
            with contextlib.suppress(OSError):  # closed meanwhile
                if _DEVICE.fullmatch(os.readlink(f"{_PROC}/{pid}/fd/{descriptor}")):
                    return True
    return False


def _device_holders() -> list[DeviceHolder]:
    """List the processes that have a compute device open."""
    pids = (int(path.name) for path in entries(_PROC) if path.name.isdecimal())
    return [
        DeviceHolder(pid=pid, name=read_value(f"{_PROC}/{pid}/comm"), pod=_pod(pid), age=_age(pid))
        for pid in filter(_holds_device, pids)
    ]


def observe() -> Activity:
    """Find out whether the node is in a cluster, and what runs on it."""
    processes = _processes()
    # A workload can run an etcd or an API server of its own, but not in the host's network.
    names = [name for pid, name in processes.items() if name in _KUBELETS | _CONTROL_PLANE and _on_host_network(pid)]
    slurms = {_PROC / str(pid): (name, _pod(pid)) for pid, name in processes.items() if name in slurm.PROGRAMS}
    return Activity(
        joined=any(map(os.path.exists, _CREDENTIALS)) or not _KUBELETS.isdisjoint(names),
        containers=sum(name in _SHIMS for name in processes.values()),
        control_plane=not _CONTROL_PLANE.isdisjoint(names),
        holders=_device_holders(),
        slurm=slurm.observe(slurms),
    )
