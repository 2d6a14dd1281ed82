"""The pods that hold a node's RDMA resources through the tests. A drain leaves a DaemonSet's pods running."""

from __future__ import annotations

from collections.abc import Iterable

from ...._core.settings import Settings
from ...._kube import pods
from ...._reports.model import Result, Status

CHECK = "rdma_users"


def named(settings: Settings, running: Iterable[pods.Pod]) -> str:
    """Name others' pods that hold an RDMA resource, with what they hold. The text is empty if there are none."""
    resources = {settings.device_plugins_rdma_resource, *settings.device_plugins_rdma_extra_resources}
    users = [pod for pod in running if pods.COMPONENT not in pod.labels and resources & pod.claims.keys()]
    held = sorted({name for pod in users for name in resources & pod.claims.keys()})
    return f"{', '.join(held)} held by {pods.names(users)}" if users else ""


def warning(host: str, users: str) -> Result:
    remedy = "Their traffic can lower the figures. If one is low, stop them and run burn-in again."
    return Result(host, CHECK, Status.WARN, f"The fabric was tested with {users}", next_step=remedy)
