"""Has the API server judge a run's rights, objects and pods at the survey, rather than after a drain."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from ....module_utils._errors import Refusal
from ..._components.base import ClusterTask
from ..._core import burn_in_levels
from ..._core.model import Probe
from ..._core.settings import Settings
from ..._flow.store import Run, Work
from ..._kube import manifests, probe
from ..._kube.api import Api, Object, Rejected
from ..._kube.manifests import Manifest
from . import plugins

# Admission looks these up, and a dry run does not create them.
_REFERENCES = {
    "serviceAccountName": "ServiceAccount",
    "priorityClassName": "PriorityClass",
    "runtimeClassName": "RuntimeClass",
}


def _require_rights(api: Api, works: Sequence[Work]) -> None:
    namespace = works[0].settings.accel_namespace
    rights = [("patch", "", "nodes", ""), ("delete", "", "pods", namespace)]
    if any(each.plan and each.plan.disruption for each in works):
        rights += [("create", "", "pods/eviction", ""), ("list", "policy", "poddisruptionbudgets", "")]
    if any(each.mode == burn_in_levels.MODE and each.settings.burn_in_images for each in works):
        rights.append(("get", "", "pods/log", namespace))
    api.require_rights([*rights, ("list", "apps", "daemonsets", "")])


def _daemon_sets(works: Sequence[Work], wanted: Mapping[str, Mapping[str, Object]]) -> Iterator[Object]:
    """Gives those of each pool. Where a chart runs the only plugin, one with a plugin's privileges stands for it."""
    for pool, work in {work.settings.accel_pool: work for work in works}.items():
        own = [body for body in wanted.get(pool, {}).values() if body["kind"] == "DaemonSet"]
        yield from own
        if not own and plugins.ROLE in work.scope and plugins.digests(work.settings, work.observed):
            container, mounts = (
                {"image": work.settings.accel_verify_image},
                {"plugins": "/var/lib/kubelet/device-plugins"},
            )
            body = manifests.daemon_set(work.settings, "device-plugin", container, mounts, {})
            del body["spec"]["template"]["spec"]["priorityClassName"]
            yield body


def _require_admission(api: Api, settings: Settings, daemon_set: Object, tasks: Sequence[ClusterTask]) -> None:
    """Pod Security and most other policies admit any DaemonSet, and then deny its pods."""
    name, template = daemon_set["metadata"]["name"], daemon_set["spec"]["template"]
    coming = {(task.body["kind"], task.body["metadata"]["name"]) for task in tasks if isinstance(task, Manifest)}
    spec = {key: value for key, value in template["spec"].items() if (_REFERENCES.get(key), str(value)) not in coming}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {**template["metadata"], "generateName": f"{name}-"}}
    try:
        api.request("POST", probe.collection(settings), {**pod, "spec": spec}, dry_run="All")
    except Rejected as error:
        raise Refusal(
            f"The namespace {settings.accel_namespace} admits no pod of {name}: {error.message}",
            "it to admit privileged pods with host paths",
            "Exempt it from that policy (for Pod Security, with the label "
            "pod-security.kubernetes.io/enforce=privileged), or set accel_namespace",
        ) from error


def rehearse(api: Api, run: Run, works: Sequence[Work], wanted: Mapping[str, Mapping[str, Object]]) -> None:
    """Tries all that `works` need as dry runs. `wanted` has each pool's objects, whether they are due or not."""
    first = works[0]
    _require_rights(api, works)
    if first.node:
        pod = probe.manifest(first.settings, first.node.name, "accel.nodes/rehearsal", 1, Probe(("true",)))
        api.request("POST", probe.collection(first.settings), pod, dry_run="All")
    tasks = list({task.title: task for due in run.cluster_tasks.values() for task in due}.values())
    for task in tasks:
        task.apply(api, dry_run=True)
    for daemon_set in _daemon_sets(works, wanted):
        _require_admission(api, first.settings, daemon_set, tasks)
