"""The roll-out of HAMi's scheduler, which Helm starts and does not wait for."""

from __future__ import annotations

from dataclasses import dataclass, field

from .....module_utils._errors import Refusal
from ...._core.settings import Settings
from ...._kube.api import Api, Object
from ...._kube.pods import Pod
from .values import SCHEDULER

LABEL = f"app.kubernetes.io/component={SCHEDULER}"
_REVISION = "deployment.kubernetes.io/revision"


def has_old_pods(deployment: Object) -> bool:
    status = deployment.get("status", {})
    return bool(status.get("replicas", 0) > status.get("updatedReplicas", 0))


def _is_finished(deployment: Object) -> bool:
    """Tell whether a new pod has taken over. One will do: further replicas only stand by, and may have no node."""
    status = deployment.get("status", {})
    is_current = status.get("observedGeneration", 0) >= deployment["metadata"]["generation"]
    return is_current and not has_old_pods(deployment) and status.get("availableReplicas", 0) > 0


def _make_room(api: Api, apps: str, deployment: Object) -> None:
    """Take one replica from an earlier ReplicaSet. A deleted pod would come back, and might win the place again."""
    current = deployment["metadata"]["annotations"][_REVISION]
    for each in api.items(f"{apps}/replicasets", label_selector=LABEL):
        if each["spec"]["replicas"] and int(each["metadata"]["annotations"][_REVISION]) < int(current):
            fewer = {"spec": {"replicas": each["spec"]["replicas"] - 1}}
            api.patch(f"{apps}/replicasets/{each['metadata']['name']}", fewer)
            return


@dataclass(frozen=True)
class Rollout:
    """The wait for the new scheduler.

    In charts 2.8 and 2.9 it cannot start on the old one's node until that has gone.
    """

    settings: Settings = field(repr=False)

    @property
    def title(self) -> str:
        return f"the roll-out of Deployment {SCHEDULER}"

    def apply(self, api: Api, *, dry_run: bool) -> None:
        if dry_run:
            return
        namespace, timeout = self.settings.accel_namespace, self.settings.accel_verify_timeout
        apps, deadline = f"/apis/apps/v1/namespaces/{namespace}", api.clock.monotonic() + timeout
        while not ((deployment := api.get(f"{apps}/deployments/{SCHEDULER}")) and _is_finished(deployment)):
            found = [Pod.parse(raw) for raw in api.items(f"/api/v1/namespaces/{namespace}/pods", label_selector=LABEL)]
            if not deployment or api.clock.monotonic() >= deadline:
                unready = "; ".join(f"{pod} {pod.waiting or 'is not ready'}" for pod in found if not pod.ready)
                raise Refusal(
                    f"HAMi's new scheduler has not taken over ({unready or 'it has no pod'})",
                    f"that within {timeout} s",
                    "Check device_plugins_hami_image_mirror and the scheduler's values, and run again",
                )
            if any("anti-affinity" in pod.waiting for pod in found) and not any(pod.leaving for pod in found):
                _make_room(api, apps, deployment)
            api.clock.sleep(1)
