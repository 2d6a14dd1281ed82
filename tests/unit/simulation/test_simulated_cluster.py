"""The simulation's Kubernetes, on synthetic machines and objects."""

import json
import pickle

import pytest

from tests.simulation.cluster import Cluster
from tests.simulation.timeline import Timeline

GPU = "example.com/gpu"
MERGE = {"content_type": "application/merge-patch+json"}
APPLY = {"content_type": "application/apply-patch+yaml", "field_manager": "test"}
PLUGIN = "/apis/apps/v1/namespaces/kube-system/daemonsets/plugin"
PODS = "/api/v1/namespaces/default/pods"
JOBS = "/apis/batch/v1/namespaces/default/jobs"
TRAIN = "/apis/batch/v1/namespaces/work/jobs/train"
LEASES = "/apis/coordination.k8s.io/v1/namespaces/default/leases"


class Machine:
    def __init__(self, name):
        self.name = self.hostname = self.machine_id = self.boot_id = name
        self.up, self.on_change = True, []

    def power(self, up):
        self.up, self.boot_id = up, self.boot_id + "+" * up
        for callback in self.on_change:
            callback()

    def advertises(self, pod):
        return {GPU: 2} if pod["spec"]["containers"][0]["image"].startswith("plugin") else {}

    def execute(self, pod):
        return (3, "one\ntwo\n") if pod["spec"]["containers"][0]["image"] == "test" else None


class World:
    def __init__(self):
        self.timeline, self.events = Timeline(), []
        self.cluster = Cluster(self.timeline, self.record)
        self.machines = {name: Machine(name) for name in "ab"}
        for machine in self.machines.values():
            self.cluster.join(machine, {"pool": "gpu"})
        self.apply_plugin("plugin:1")
        self.wait()

    def record(self, kind, node, **facts):
        self.events.append((kind, node))

    def wait(self, seconds=15):
        self.timeline.advance(seconds)

    def ask(self, method, path, body=None, expect=(200, 201), **options):
        code, answer = self.cluster.request(method, path, body, **options)
        assert code in expect, answer
        return json.loads(answer)

    def apply_plugin(self, image, strategy="OnDelete", **spec):
        spec = {"nodeSelector": {"pool": "gpu"}, "containers": [{"name": "main", "image": image}], **spec}
        template = {"metadata": {"labels": {"app": "plugin"}}, "spec": spec}
        spec = {"selector": {"matchLabels": {"app": "plugin"}}, "updateStrategy": {"type": strategy}}
        body = {"metadata": {"name": "plugin"}, "spec": {**spec, "template": template}}
        return self.ask("PATCH", PLUGIN, json.dumps(body), **APPLY)

    def plugins(self):
        pods = self.ask("GET", "/api/v1/pods", label_selector="app in (plugin, other),!absent")["items"]
        return {pod["spec"].get("nodeName"): pod["spec"]["containers"][0]["image"] for pod in pods}

    def evict(self, pod, expect=(201,), **options):
        name = pod["metadata"]["name"]
        body = {"metadata": {"name": name}, "deleteOptions": options}
        return self.ask("POST", f"/api/v1/namespaces/work/pods/{name}/eviction", body, expect)

    def pod(self, name, expect=(201,), devices=0, **spec):
        container = {"name": "main", "image": "idle", "resources": {"limits": {GPU: devices}}}
        return self.ask("POST", PODS, {"metadata": {"name": name}, "spec": {"containers": [container], **spec}}, expect)

    def status(self, path):
        return self.ask("GET", path)["status"]

    def taint(self, node, expect=(200,), **taint):
        self.ask("PATCH", f"/api/v1/nodes/{node}", {"spec": {"taints": [taint]}}, expect, **MERGE)

    def gpus(self, node):
        return self.cluster.node(node)["status"]["allocatable"].get(GPU)

    def taints(self, node):
        return [taint["key"].split("/")[-1] for taint in self.cluster.node(node)["spec"].get("taints", ())]


@pytest.fixture
def world():
    return pickle.loads(pickle.dumps(World()))


def test_writes_conflict_and_carry_the_servers_time(world):
    lease = {"metadata": {"name": "lock"}, "spec": {"holderIdentity": "one"}}
    world.ask("POST", LEASES, lease, dry_run="All")
    first = world.ask("POST", LEASES, lease)
    assert world.ask("POST", LEASES, lease, [409])["reason"] == "AlreadyExists"
    world.wait(60)
    second = world.ask("PUT", f"{LEASES}/lock", {**first, "spec": {"holderIdentity": "two"}})
    assert second["metadata"]["managedFields"][0]["time"] > second["metadata"]["creationTimestamp"]
    assert world.ask("PUT", f"{LEASES}/lock", first, [409])["reason"] == "Conflict"
    world.ask("DELETE", f"{LEASES}/lock", {"preconditions": {"uid": "another"}}, [409])
    world.ask("DELETE", LEASES)
    world.ask("PUT", f"{LEASES}/lock", second, [409])
    world.ask("GET", f"{LEASES}/lock", expect=[404])


def test_only_a_real_change_is_recorded(world):
    world.events.clear()
    world.apply_plugin("plugin:1")
    world.ask("PATCH", "/api/v1/nodes/a", {"spec": {"unschedulable": False, "taints": []}}, **MERGE)
    world.ask("PATCH", "/api/v1/nodes/a", {"spec": {"unschedulable": True}}, dry_run="All", **MERGE)
    world.ask("PATCH", "/api/v1/nodes/a", {"metadata": {"labels": {"x": "a b"}}}, [422], **MERGE)
    assert not world.events
    world.ask("PATCH", "/api/v1/nodes/a", {"spec": {"unschedulable": True}}, **MERGE)
    assert world.events == [("node", "a"), ("write", "a")]


def test_lists_come_in_pages_and_unknown_requests_get_no_answer(world):
    first = world.ask("GET", "/api/v1/nodes", limit=1)
    rest = world.ask("GET", "/api/v1/nodes", limit=1, _continue=first["metadata"]["continue"])
    assert [node["metadata"]["name"] for node in first["items"] + rest["items"]] == ["a", "b"]
    assert "continue" not in rest["metadata"]
    assert len(world.ask("GET", "/api/v1/pods", field_selector="spec.nodeName=a,status.phase!=Failed")["items"]) == 1
    world.ask("GET", "/apis/example.com/v1/things", expect=[404])
    with pytest.raises(NotImplementedError):
        world.ask("GET", "/api/v1/endpoints")


def test_a_budget_holds_an_eviction_until_the_replacement_is_ready(world):
    world.cluster.deploy("web", replicas=2, resource=GPU)
    world.cluster.budget("web", 1)
    world.wait()
    (first,), (second,) = world.cluster.workloads("a"), world.cluster.workloads("b")
    assert first["metadata"]["ownerReferences"][0]["kind"] == "ReplicaSet"
    world.cluster.cordon("a")
    world.evict(first, [409], preconditions={"uid": "another"})
    world.evict(first)
    world.evict(second, [429])
    assert world.machines["a"].holders() == [{"name": first["metadata"]["name"], "uid": first["metadata"]["uid"]}]
    world.wait()
    assert (world.machines["a"].holders(), len(world.cluster.workloads("b"))) == ([], 2)
    world.evict(second)
    world.wait()
    assert not world.cluster.workloads("a")


@pytest.mark.parametrize(("limit", "failed"), [(0, ["train"]), (1, [])])
def test_an_eviction_counts_against_a_jobs_limit(world, limit, failed):
    world.cluster.deploy("train", kind="Job", node="a", backoff_limit=limit, seconds=100)
    world.wait()
    world.evict(*world.cluster.workloads("a"))
    world.wait()
    assert (world.cluster.failed_jobs, len(world.cluster.workloads("a"))) == (failed, limit)
    world.wait(100)
    job = world.ask("GET", TRAIN)
    assert job["status"]["conditions"][-1]["type"] == ("Failed" if failed else "Complete")


def test_an_outage_keeps_pods_stopping_and_devices_away_until_the_plugin_is_back(world):
    world.cluster.deploy("db", kind="StatefulSet", node="a", resource=GPU)
    world.wait()
    world.machines["a"].power(False)
    world.wait(30)
    assert world.taints("a") == []
    world.wait(400)
    assert world.taints("a") == ["unreachable", "unreachable"]
    assert "deletionTimestamp" in world.cluster.workloads("a")[0]["metadata"]
    world.machines["a"].power(True)
    world.wait(1)
    assert world.gpus("a") == "0"
    world.wait()
    assert (world.taints("a"), world.gpus("a"), len(world.machines["a"].holders())) == ([], "2", 1)


def test_a_taint_keeps_new_daemon_pods_off_and_a_lost_label_removes_them(world):
    world.ask("PATCH", "/api/v1/nodes/a", {"spec": {"taints": [{"key": "gate", "effect": "NoSchedule"}]}}, **MERGE)
    world.ask("PATCH", "/api/v1/nodes/b", {"metadata": {"labels": {"pool": None}}}, **MERGE)
    world.wait()
    assert (world.plugins(), world.gpus("b")) == ({"a": "plugin:1"}, "0")
    world.ask("DELETE", "/api/v1/namespaces/kube-system/pods")
    world.wait()
    assert world.plugins() == {}


def test_a_daemonset_rolls_one_node_at_a_time_and_only_if_asked(world):
    assert world.apply_plugin("plugin:2", hostPID=True)["metadata"]["generation"] == 2
    world.wait()
    assert world.plugins() == {"a": "plugin:1", "b": "plugin:1"}
    assert "hostPID" not in world.apply_plugin("plugin:2", "RollingUpdate")["spec"]["template"]["spec"]
    for _ in range(30):
        world.wait(1)
        assert "2" in (world.gpus("a"), world.gpus("b"))
    assert world.plugins() == {"a": "plugin:2", "b": "plugin:2"}
    assert world.ask("GET", PLUGIN)["status"]["updatedNumberScheduled"] == 2


def test_a_pod_with_a_node_name_passes_a_cordon_but_not_the_kubelet(world):
    world.cluster.cordon("a")
    for name, count in (("fits", 2), ("greedy", 3)):
        container = {"name": "main", "image": "test", "resources": {"limits": {GPU: count}}}
        spec = {"nodeName": "a", "restartPolicy": "Never", "containers": [container]}
        world.ask("POST", PODS, {"metadata": {"name": name}, "spec": spec})
    world.wait()
    assert world.ask("GET", f"{PODS}/greedy")["status"]["reason"] == "UnexpectedAdmissionError"
    assert world.ask("GET", f"{PODS}/fits")["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"] == 3
    assert world.cluster.request("GET", f"{PODS}/fits/log", query_params=[("tailLines", 1)]) == (200, b"two\n")


def test_a_deleted_node_comes_back_bare_at_the_next_boot(world):
    before = world.ask("PATCH", "/api/v1/nodes/a", {"metadata": {"annotations": {"x": "y"}}}, **MERGE)
    world.cluster.cordon("a")
    world.cluster.delete_node("a")
    world.wait(60)
    assert (world.cluster.node("a"), list(world.plugins())) == (None, ["b"])
    world.machines["a"].power(False)
    world.machines["a"].power(True)
    world.wait()
    node = world.cluster.node("a")
    assert node["metadata"]["uid"] != before["metadata"]["uid"]
    assert (node["spec"], node["metadata"].get("annotations"), world.gpus("a")) == ({}, None, "2")


def test_a_job_ends_at_its_deadline_and_leaves_its_pods_when_deleted(world):
    for name, image in (("hangs", "idle"), ("fails", "test")):
        container = {"name": "main", "image": image, "terminationMessagePolicy": "FallbackToLogsOnError"}
        template = {"spec": {"restartPolicy": "Never", "containers": [container]}}
        spec = {"backoffLimit": 0, "activeDeadlineSeconds": 60, "template": template}
        world.ask("POST", JOBS, {"metadata": {"name": name}, "spec": spec})
    world.wait(70)
    reasons = [job["status"]["conditions"][0]["reason"] for job in world.ask("GET", JOBS)["items"]]
    assert (reasons, world.cluster.failed_jobs) == (["BackoffLimitExceeded", "DeadlineExceeded"], [])
    world.ask("DELETE", JOBS)
    (pod,) = world.ask("GET", PODS)["items"]
    assert pod["status"]["containerStatuses"][0]["state"]["terminated"]["message"] == "one\ntwo\n"


def job(name="check", policy="Never", image="idle", **spec):
    pod = {"restartPolicy": policy, "containers": [{"name": "main", "image": image}]}
    return {"metadata": {"name": name}, "spec": {"template": {"metadata": {"labels": {"a": "b"}}, "spec": pod}, **spec}}


def test_a_job_is_not_failed_while_its_pod_is_stopping(world):
    world.cluster.deploy("train", kind="Job", node="a", backoff_limit=0)
    world.wait()
    world.machines["a"].power(False)
    world.evict(*world.cluster.workloads("a"))
    world.wait()
    assert [each["type"] for each in world.status(TRAIN)["conditions"]] == ["FailureTarget"]
    world.machines["a"].power(True)
    world.wait()
    assert [each["type"] for each in world.status(TRAIN)["conditions"]] == ["FailureTarget", "Failed"]


def test_a_job_waits_ever_longer_to_replace_a_pod(world):
    world.cluster.deploy("train", kind="Job", node="a")
    world.wait()
    for pause in (10, 20, 40):
        world.evict(*world.cluster.workloads("a"))
        world.wait(pause - 1)
        assert "active" not in world.status(TRAIN)
        world.wait(6)
        assert world.status(TRAIN)["ready"] == 1


def test_a_parallel_job_without_completions_runs_all_its_pods_once(world):
    world.machines["a"].execute = world.machines["b"].execute = lambda pod: (0, "")
    world.ask("POST", JOBS, job(parallelism=3))
    world.wait()
    status = world.status(f"{JOBS}/check")
    assert (status["succeeded"], "completionTime" in status) == (3, True)
    assert [each["type"] for each in status["conditions"]] == ["SuccessCriteriaMet", "Complete"]


def test_a_job_labels_its_pods_and_lets_them_go_when_deleted(world):
    assert world.ask("POST", JOBS, job())["metadata"].get("labels") == {"a": "b"}
    world.wait()
    world.ask("DELETE", JOBS)
    pods = world.ask("GET", PODS, label_selector="job-name=check")["items"]
    assert [pod["metadata"].get("finalizers") for pod in pods] == [None]


def test_a_job_needs_a_short_name_an_end_and_a_fixed_template(world):
    world.ask("POST", JOBS, job("x" * 64), [422])
    world.ask("POST", JOBS, job(policy="Always"), [422])
    world.ask("POST", JOBS, job())
    world.ask("PATCH", f"{JOBS}/check", job(image="other"), [422], **MERGE)


def test_a_statefulset_replaces_no_pod_while_an_earlier_one_is_missing(world):
    world.cluster.deploy("db", kind="StatefulSet", replicas=2, node="a")
    world.wait()
    world.cluster.cordon("a")
    for pod in world.cluster.workloads("a"):
        world.evict(pod)
    world.wait()
    assert [pod["metadata"]["name"] for pod in world.ask("GET", "/api/v1/namespaces/work/pods")["items"]] == ["db-0"]
    world.cluster.uncordon("a")
    world.wait()
    assert len(world.cluster.workloads("a")) == 2


def test_a_percentage_of_a_jobs_pods_cannot_be_counted(world):
    world.cluster.deploy("train", kind="Job", replicas=2, node="a")
    world.wait()
    world.cluster.budget("train", "50%")
    assert (
        "still being processed"
        in world.evict(world.cluster.workloads("a")[0], [429])["details"]["causes"][0]["message"]
    )
    world.cluster.budget("train", 1)
    world.evict(world.cluster.workloads("a")[0])


def test_a_daemon_pod_outlasts_an_outage_whatever_its_template_says(world):
    brief = {"key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute"}
    world.apply_plugin("plugin:2", "RollingUpdate", tolerations=[{**brief, "tolerationSeconds": 5}])
    world.wait(30)
    world.machines["a"].power(False)
    world.wait(100)
    (pod,) = world.cluster.store.pods_on("a")
    assert "deletionTimestamp" not in pod["metadata"]


def test_a_daemon_pod_on_the_hosts_network_needs_no_other(world):
    world.apply_plugin("plugin:2", "RollingUpdate", hostNetwork=True)
    world.wait(30)
    (pod,) = world.cluster.store.pods_on("a")
    assert "node.kubernetes.io/network-unavailable" in [each["key"] for each in pod["spec"]["tolerations"]]


def test_the_pod_of_a_deleted_node_is_not_misscheduled(world):
    world.cluster.delete_node("a")
    world.wait()
    assert world.status(PLUGIN)["numberMisscheduled"] == 0


def test_a_node_is_unreachable_after_fifty_seconds(world):
    world.machines["a"].power(False)
    world.wait(49)
    assert world.taints("a") == []
    world.wait(2)
    assert "unreachable" in world.taints("a")


def test_a_node_registers_with_a_taint(world):
    world.cluster.delete_node("a")
    world.machines["a"].power(True)
    world.wait(1)
    assert world.taints("a") == ["not-ready"]
    world.wait(1)
    assert world.taints("a") == []


def test_a_boot_restores_only_the_kubelets_own_labels(world):
    world.ask(
        "PATCH", "/api/v1/nodes/a", {"metadata": {"labels": {"kubernetes.io/hostname": "x", "pool": "x"}}}, **MERGE
    )
    world.machines["a"].power(True)
    world.wait()
    labels = world.cluster.node("a")["metadata"]["labels"]
    assert (labels["kubernetes.io/hostname"], labels["pool"]) == ("a", "x")


def test_the_devices_of_a_stopped_plugin_stay_capacity_for_five_minutes(world):
    world.ask("DELETE", PLUGIN)
    for name, capacity, reason in (("early", "2", "UnexpectedAdmissionError"), ("late", "0", f"OutOf{GPU}")):
        world.wait(200)
        assert (world.gpus("a"), world.cluster.node("a")["status"]["capacity"][GPU]) == ("0", capacity)
        world.pod(name, devices=1, nodeName="a")
        world.wait()
        assert world.status(f"{PODS}/{name}")["reason"] == reason


def test_a_resource_that_no_plugin_offers_lasts_until_the_next_boot(world):
    world.ask("PATCH", "/api/v1/nodes/a/status", {"status": {"capacity": {"example.com/key": "4"}}}, **MERGE)
    world.pod("any", nodeName="a")
    world.wait()
    assert world.cluster.node("a")["status"]["allocatable"].get("example.com/key") == "4"
    world.machines["a"].power(True)
    world.wait()
    assert world.cluster.node("a")["status"]["allocatable"]["example.com/key"] == "0"


@pytest.mark.parametrize("volumes", [[], [{"name": "absent", "configMap": {"name": "absent"}}]])
def test_a_pods_deadline_holds_through_a_boot_and_without_a_start(world, volumes):
    world.pod("slow", nodeName="a", activeDeadlineSeconds=60, volumes=volumes)
    world.wait(40)
    world.machines["a"].power(True)
    world.wait(25)
    status = world.status(f"{PODS}/slow")
    assert (status["phase"], status.get("reason")) == ("Failed", "DeadlineExceeded")


def test_the_more_urgent_pod_gets_the_last_devices(world):
    world.cluster.cordon("b")
    world.pod("first", devices=2)
    world.pod("urgent", devices=2, priorityClassName="system-node-critical")
    world.wait()
    assert [pod["spec"].get("nodeName") for pod in world.ask("GET", PODS)["items"]] == [None, "a"]


def test_a_soft_taint_sends_pods_elsewhere(world):
    world.taint("a", key="soft", effect="PreferNoSchedule")
    world.cluster.deploy("web", replicas=2)
    world.wait()
    assert len(world.cluster.workloads("b")) == 2


def test_the_scheduler_names_a_cordon_or_a_taint_before_a_selector(world):
    world.cluster.cordon("a")
    world.taint("b", key="gate", effect="NoSchedule")
    world.pod("lost", nodeSelector={"pool": "none"})
    world.wait()
    assert "selector" not in world.status(f"{PODS}/lost")["conditions"][0]["message"]


def test_a_runtime_class_adds_its_selector_and_tolerations(world):
    scheduling = {"nodeSelector": {"pool": "gpu"}, "tolerations": [{"key": "gpu", "operator": "Exists"}]}
    body = {"metadata": {"name": "gpu"}, "handler": "gpu", "scheduling": scheduling}
    world.ask("POST", "/apis/node.k8s.io/v1/runtimeclasses", body)
    spec = world.pod("fits", runtimeClassName="gpu")["spec"]
    assert (spec.get("nodeSelector"), spec["tolerations"][-1]["key"]) == ({"pool": "gpu"}, "gpu")
    world.pod("torn", [403], runtimeClassName="gpu", nodeSelector={"pool": "cpu"})


@pytest.mark.parametrize("field", ["runtimeClassName", "priorityClassName"])
def test_no_class_is_called_default(world, field):
    world.pod("any", [403], **{field: "default"})


def test_any_toleration_of_an_outage_displaces_the_default_one(world):
    spec = world.pod("any", tolerations=[{"key": "node.kubernetes.io/unreachable", "value": "never"}])["spec"]
    assert [each["key"].split("/")[1] for each in spec["tolerations"]] == ["unreachable", "not-ready"]


@pytest.mark.parametrize(
    "toleration",
    [
        {"effect": "NoSchedule"},
        {"key": "a", "operator": "Exists", "value": "b"},
        {"key": "a", "operator": "exists"},
        {"key": "a", "effect": "Never"},
        {"key": "a", "tolerationSeconds": 0},
    ],
)
def test_a_malformed_toleration_is_refused(world, toleration):
    world.pod("any", [422], tolerations=[toleration])
    world.ask("PATCH", PLUGIN, {"spec": {"template": {"spec": {"tolerations": [toleration]}}}}, [422], **MERGE)


def test_a_taint_needs_a_known_effect(world):
    world.taint("a", [422], key="gate", effect="Never")


def test_a_lease_is_replaced_only_by_version(world):
    lease = {"metadata": {"name": "lock"}, "spec": {"holderIdentity": "one"}}
    world.ask("PUT", f"{LEASES}/lock", lease, [201])
    world.ask("PUT", f"{LEASES}/lock", lease, [422])
