"""Which evictions fail a Job for good. The Jobs, pods and API are synthetic."""

from dataclasses import replace

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._kube import jobs
from ansible_collections.accel.nodes.plugins.plugin_utils._kube.pods import Pod

from tests.unit.kube.test_drain import raw

POD = Pod("ml", "p", "n1", "p", owner="Job", owner_name="j", owner_uid="j", owner_api="batch/v1", finishes=True)
EVICTION = {"onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]}


def job(status=None, rules=None, **spec):
    policy = {"podFailurePolicy": {"rules": rules}} if rules else {}
    selector = {"matchLabels": {"job": "j"}}
    return {"metadata": {"uid": "j"}, "spec": {"selector": selector, **policy, **spec}, "status": status or {}}


def on_codes(action, operator, *values):
    return {"action": action, "onExitCodes": {"operator": operator, "values": list(values)}}


@pytest.mark.parametrize(
    ("given", "fails"),
    [
        (job(backoffLimit=0), True),
        (job(backoffLimit=1), False),
        (job({"failed": 5}), False),
        (job({"failed": 6}), True),
        (job({"failed": 5, "uncountedTerminatedPods": {"failed": ["x"]}}), True),
        (job({"conditions": [{"type": "FailureTarget", "status": "True"}]}, backoffLimit=0), False),
        (job({"conditions": [{"type": "Suspended", "status": "False"}]}, backoffLimit=0), True),
        (job(rules=[{"action": "Ignore", **EVICTION}], backoffLimit=0), False),
        (job(rules=[{"action": "Count", **EVICTION}], backoffLimit=0), True),
        (job(rules=[{"action": "FailJob", **EVICTION}]), True),
        (job(rules=[{"action": "FailIndex", **EVICTION}], backoffLimitPerIndex=3), True),
        (job(rules=[{"action": "FailJob", "onPodConditions": [{"type": "ConfigIssue", "status": "True"}]}]), False),
        (job(rules=[on_codes("FailJob", "In", 42), {"action": "Ignore", **EVICTION}], backoffLimit=0), False),
        (job(rules=[on_codes("FailJob", "NotIn", 42), {"action": "Ignore", **EVICTION}]), True),
        (job(rules=[{"action": "Ignore", **EVICTION}, on_codes("FailJob", "NotIn", 42)]), False),
        (job(rules=[on_codes("Ignore", "In", 143)], backoffLimit=0), True),  # it may as well be killed
        (job(backoffLimitPerIndex=0, backoffLimit=2**31 - 1), True),
        (job(backoffLimitPerIndex=1, backoffLimit=2**31 - 1), False),
        (job(backoffLimitPerIndex=1, backoffLimit=0), True),
    ],
)
def test_an_eviction_is_counted_as_the_job_controller_counts_it(given, fails):
    assert bool(jobs.fatal({"j": given}, [POD])) is fails


def test_each_index_has_retries_of_its_own():
    tried = Pod.parse(raw("q", annotations={"batch.kubernetes.io/job-index-failure-count": "2"}))
    assert list(jobs.fatal({"j": job(backoffLimitPerIndex=2)}, [POD, tried])) == ["q"]


def test_a_node_needs_a_retry_for_each_of_its_pods():
    assert list(jobs.fatal({"j": job(backoffLimit=1)}, [POD, replace(POD, uid="q")])) == ["p", "q"]


def test_another_schedulers_job_is_waited_for_and_a_deleted_one_is_not():
    assert "volcano" in jobs.fatal({}, [replace(POD, owner_api="batch.volcano.sh/v1alpha1")])["p"]
    assert jobs.fatal({}, [POD]) == {}


class Server:
    """Has the Job with one retry, and a second pod of it on n2."""

    def __init__(self, cordoned=(), phase="Running", status=None, **metadata):
        owners = [{"kind": "Job", "uid": "j", "controller": True}]
        other = raw("q", ownerReferences=owners, **{"finalizers": ["batch.kubernetes.io/job-tracking"], **metadata})
        other["spec"]["nodeName"], other["status"] = "n2", {"phase": phase}
        self.lists = {
            "jobs": [job(status, backoffLimit=1, parallelism=2)],
            "pods": [other],
            "nodes": [{"metadata": {"name": name}} for name in ("n1", *cordoned)],
        }

    def items(self, path, **_):
        return self.lists[path.rpartition("/")[2]]


@pytest.mark.parametrize(
    ("server", "fails"),
    [
        (Server(), False),
        (Server(cordoned=["n2"]), True),
        (Server(cordoned=["n2"], phase="Succeeded"), False),
        (Server(deletionTimestamp="now"), True),
        (Server(phase="Failed"), True),
        (Server(phase="Failed", finalizers=[]), False),  # which the controller has dealt with
    ],
)
def test_a_retry_that_another_drain_is_spending_is_not_spent_again(server, fails):
    assert bool(jobs.fatal_now(server, [POD])) is fails
