"""The roll-out of HAMi's scheduler, against a synthetic API that has one node for it."""

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal

from tests.unit.schedulers.kubernetes.hami.test_release import Api, due, member

REVISION = "deployment.kubernetes.io/revision"
BESIDE_THE_OLD = "0/1 nodes are available: 1 node(s) didn't match pod anti-affinity rules."


class Stuck(Api):
    """The new pod is unschedulable for as long as the old ReplicaSet has a replica, or for ever with another reason."""

    def __init__(self, reason):
        super().__init__()
        self.reason, self.old = reason, 1
        self.install(member())
        self._show()

    def _show(self):
        runs = not self.old and self.reason == BESIDE_THE_OLD
        metadata = {"namespace": "kube-system", "name": "hami-scheduler", "generation": 2}
        status = {"observedGeneration": 2, "replicas": 1 + self.old, "updatedReplicas": 1}
        deployment = {"metadata": metadata | {"annotations": {REVISION: "10"}}, "spec": {"replicas": 1}}
        deployment["status"] = status | {"availableReplicas": self.old + runs}
        self.lists["deployments"], self.objects["hami-scheduler"] = [deployment], deployment
        self.lists["replicasets"] = [
            {"metadata": {"name": name, "annotations": {REVISION: revision}}, "spec": {"replicas": replicas}}
            for name, revision, replicas in (("first", "8", 0), ("new", "10", 1), ("old", "9", self.old))
        ]
        condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": self.reason}
        pod = {"metadata": metadata | {"uid": "u"}, "spec": {"containers": []}, "status": {"conditions": [condition]}}
        self.lists["pods"] = [] if runs else [pod]

    def patch(self, path, body):
        assert path == "/apis/apps/v1/namespaces/kube-system/replicasets/old"
        self.old = body["spec"]["replicas"]
        self._show()


def test_a_scheduler_that_waits_for_its_predecessors_place_gets_it_without_helm():
    api, chosen = Stuck(BESIDE_THE_OLD), member(device_plugins_hami_helm="/nowhere/helm")
    (task,) = due(api, chosen)
    task.apply(api, dry_run=True)
    assert api.old == 1
    task.apply(api, dry_run=False)
    assert (api.old, due(api, chosen)) == (0, [])


def test_the_old_scheduler_stays_if_its_place_would_not_help():
    api = Stuck("0/1 nodes are available: 1 Insufficient memory.")
    (task,) = due(api, member(accel_verify_timeout=1))
    with pytest.raises(Refusal, match="Insufficient memory"):
        task.apply(api, dry_run=False)
    assert api.old == 1
