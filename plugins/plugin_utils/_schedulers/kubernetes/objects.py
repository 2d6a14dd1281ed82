"""What is due in the cluster itself, apart from its Nodes: the DaemonSets and other objects that a pool shares."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from ....module_utils._errors import Refusal
from ..._core.errors import refusing
from ..._core.plans import PLUGINS_ROLE, Member
from ..._core.settings import Settings, options
from ..._kube import manifests
from ..._kube.api import Api, Object
from ..._kube.manifests import ClusterTask, Manifest
from ..._kube.pods import COMPONENT, DIGEST
from ..base import Host, by_pool, has_work
from . import plugins, pull_secret
from .hami import cluster, offline
from .monitoring import monitored_nodes
from .placement import pods_of


@dataclass
class Shared:
    """The objects of each pool."""

    due: dict[str, list[ClusterTask]] = field(default_factory=dict)
    wanted: dict[str, dict[str, Object]] = field(default_factory=dict)  # by API path, whether they are due or not

    def tasks_for(self, pools: Iterable[str]) -> list[ClusterTask]:
        """List what is due for these pools. What they have in common comes once."""
        return list({task.title: task for pool in dict.fromkeys(pools) for task in self.due.get(pool, ())}.values())

    def needs_lock(self, pool: str) -> bool:
        """Tell whether anything but a registry's login is due. That restarts no pod, so it waits for no roll-out."""
        return not all(isinstance(task, Manifest) and task.body["kind"] == "Secret" for task in self.due.get(pool, ()))

    def drop_pending(self, hosts: Sequence[Host]) -> None:
        """Drop the plugins' new templates in each pool where no node changes, so that a lost pod returns as it was."""
        for pool, members in by_pool(hosts).items():
            if not any(map(has_work, members)):
                self.due[pool] = _without_new_templates(self.due.get(pool, ()), members)


def _without_new_templates(tasks: Sequence[ClusterTask], hosts: Sequence[Host]) -> list[ClusterTask]:
    running = {(pod.labels.get(COMPONENT), pod.labels.get(DIGEST)) for host in hosts for pod in pods_of(host.placement)}
    components = {component for component, _ in running}

    def is_new_template(task: ClusterTask) -> bool:
        spec = task.body.get("spec", {}) if isinstance(task, Manifest) else {}
        if spec.get("updateStrategy") != {"type": "OnDelete"}:
            return False
        labels = spec["template"]["metadata"]["labels"]
        return labels[COMPONENT] in components and (labels[COMPONENT], labels[DIGEST]) not in running

    return [task for task in tasks if not is_new_template(task)]


def require_agreement(hosts: Sequence[Host], names: Sequence[str], where: str) -> None:
    """Refuse hosts that differ in any of these variables. One that follows from a host's operator may differ."""
    first, *others = hosts
    for host in others:
        overridden = {*first.settings.operated.variables, *host.settings.operated.variables}
        for name in names:
            if name not in overridden and getattr(host.settings, name) != getattr(first.settings, name):
                raise Refusal(f"{name} differs between {first.name} and {host.name}", f"one value {where}", "Align it")


def _pool_wide_variables() -> list[str]:
    of_objects = [
        name
        for name in options()
        if name.startswith("device_plugins_")
        or (name.startswith("monitoring_") and name.endswith(("_image", "_labels")))
    ]
    return ["accel_max_unavailable", "accel_image_pull_secrets", *of_objects]


def _require_priority_class(api: Api, settings: Settings) -> None:
    name = settings.device_plugins_priority_class
    creates = settings.device_plugins_priority is not None
    if name and not creates and not api.get(f"/apis/scheduling.k8s.io/v1/priorityclasses/{name}"):
        raise Refusal(f"The cluster has no PriorityClass {name}", "an existing one", "Set device_plugins_priority")


def due(api: Api, settings: Settings, wanted: Mapping[str, Object]) -> list[ClusterTask]:
    """Return the objects of one pool that are missing or differ."""
    daemon_sets = [body for body in wanted.values() if body["kind"] == "DaemonSet"]
    if any("priorityClassName" in body["spec"]["template"]["spec"] for body in daemon_sets):
        _require_priority_class(api, settings)
    return manifests.due(api, wanted)


def _members(hosts: Iterable[Host]) -> list[Member]:
    return [Member(host.settings, host.scope, host.observed) for host in hosts]


def add_on_tasks(api: Api, hosts: Sequence[Host]) -> dict[str, list[ClusterTask]]:
    """Return by pool what the add-ons have to do for these hosts."""
    found: dict[str, list[ClusterTask]] = {}
    members = _members(host for host in hosts if PLUGINS_ROLE in host.scope)
    for tasks_of in (pull_secret.tasks, cluster.tasks):
        for pool, tasks in tasks_of(api, members).items():
            found.setdefault(pool, []).extend(tasks)
    return found


def _wanted_by(api: Api, pool: Sequence[Host]) -> dict[str, Object]:
    wanted: dict[str, Object] = {}
    for host in pool:
        if PLUGINS_ROLE in host.scope:
            with refusing(host):
                wanted |= plugins.objects(host.settings, host.observed)
    return wanted | monitored_nodes.objects(api, _members(pool))


def plan(api: Api, hosts: Sequence[Host]) -> Shared:
    """Work out each pool's objects, and refuse the hosts of a pool whose objects cannot be made."""
    shared = Shared()
    for pool, members in by_pool(hosts).items():
        with refusing(*members):
            require_agreement(members, _pool_wide_variables(), f"in the pool {pool}")
            wanted = _wanted_by(api, members)
            shared.due[pool] = due(api, members[0].settings, wanted)
            shared.wanted[pool] = wanted
    for pool, tasks in add_on_tasks(api, [host for host in hosts if host.is_pending]).items():
        offline.require_images_everywhere(api, tasks, {host.placement.name for host in hosts if host.is_pending})
        shared.due[pool] = [*tasks, *shared.due[pool]]
    return shared
