"""What is due in the cluster itself, apart from its Nodes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ....module_utils._errors import Refusal
from ..._components import registry
from ..._components.base import ClusterTask
from ..._core.plans import Member
from ..._core.settings import Settings
from ..._flow.store import Work
from ..._kube.api import Api, Object
from ..._kube.manifests import Manifest
from ..._kube.pods import COMPONENT, DIGEST
from . import plugins


def _require_priority_class(api: Api, settings: Settings) -> None:
    name = settings.device_plugins_priority_class
    creates = settings.device_plugins_priority is not None
    if name and not creates and not api.get(f"/apis/scheduling.k8s.io/v1/priorityclasses/{name}"):
        raise Refusal(f"The cluster has no PriorityClass {name}", "an existing one", "Set device_plugins_priority")


def vendor_tasks(api: Api, members: Sequence[Member]) -> dict[str, list[ClusterTask]]:
    """By pool."""
    found: dict[str, list[ClusterTask]] = {}
    for provider in registry.ALL:
        served = [member for member in members if plugins.ROLE in member.scope and provider.present(member.observed)]
        for pool, tasks in (provider.cluster_tasks(api, served) if served else {}).items():
            found.setdefault(pool, []).extend(tasks)
    return found


def due(api: Api, settings: Settings, wanted: Mapping[str, Object]) -> list[ClusterTask]:
    """The objects of one pool that are missing or differ."""
    if any(
        body["kind"] == "DaemonSet" and "priorityClassName" in body["spec"]["template"]["spec"]
        for body in wanted.values()
    ):
        _require_priority_class(api, settings)
    return [manifest for path, body in wanted.items() if (manifest := Manifest(path, body)).is_due(api)]


def without_pending(tasks: Sequence[ClusterTask], works: Sequence[Work]) -> list[ClusterTask]:
    """Drops the plugins' new templates in a pool where no node changes, so that a lost pod returns as it was."""
    if any(work.plan is None or not work.plan.is_empty or work.plan.host.request for work in works):
        return list(tasks)
    running = {(pod.labels.get(COMPONENT), pod.labels.get(DIGEST)) for work in works for pod in work.pods}
    components = {component for component, _ in running}

    def is_pending(task: ClusterTask) -> bool:
        spec = task.body.get("spec", {}) if isinstance(task, Manifest) else {}
        if spec.get("updateStrategy") != {"type": "OnDelete"}:
            return False
        labels = spec["template"]["metadata"]["labels"]
        return labels[COMPONENT] in components and (labels[COMPONENT], labels[DIGEST]) not in running

    return [task for task in tasks if not is_pending(task)]
