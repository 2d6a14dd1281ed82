"""When the Helm release and the pull secret are due, against a synthetic API."""

import base64
import gzip
import json
import sys
from unittest import mock

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._core.clock import SYSTEM
from ansible_collections.accel.nodes.plugins.plugin_utils._core.plans import Member
from ansible_collections.accel.nodes.plugins.plugin_utils._kube import manifests
from ansible_collections.accel.nodes.plugins.plugin_utils._kube.api import Rejected
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.kubernetes import pull_secret
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.kubernetes.hami import cluster, helm

from tests.lab.kits import hami as kit
from tests.unit.observations import ALL, bare, settings

ASCEND, NVIDIA = ({f"accel.nodes/hami-{vendor}-plugin": "true"} for vendor in ("ascend", "nvidia"))
LOGIN = {"device_plugins_pull_registry": "r.example", "device_plugins_pull_username": "me"}


def member(vendor="ascend", model="910B", version="2.9.0", **variables):
    chosen = {"accel_pool": vendor, "device_plugins_hami_helm": sys.executable, "device_plugins_hami_version": version}
    return Member(settings(**chosen | variables), ALL, bare(accelerators=[{"vendor": vendor, "model": model}]))


class Api:
    clock = SYSTEM

    def __init__(self, version="v1.31.1"):
        self.version, self.requests = version, 0
        self.lists, self.objects = {"secrets": [], "nodes": [], "deployments": []}, {}

    def items(self, path, **_):
        self.requests += 1
        return self.lists[path.rpartition("/")[2]]

    def get(self, path):
        self.requests += 1
        return self.objects.get(path.rpartition("/")[2])

    def request(self, *_):
        self.requests += 1
        return {"gitVersion": self.version}

    def node(self, labels, allocatable=()):
        metadata = {"name": "other", "uid": "u", "resourceVersion": "1", "labels": labels}
        self.lists["nodes"].append({"metadata": metadata, "status": {"allocatable": dict(allocatable)}})

    def record(self, version, config, status="deployed"):
        release = {"info": {"status": status}, "chart": {"metadata": {"version": version}}, "config": config}
        data = base64.b64encode(base64.b64encode(gzip.compress(json.dumps(release).encode())))
        labels = {"version": str(len(self.lists["secrets"]) + 9)}
        self.lists["secrets"].append({"metadata": {"name": "s", "labels": labels}, "data": {"release": data}})

    def install(self, *members, status="deployed"):
        (task,) = due(self, *members)
        self.record(task.release.version, task.values, status)
        self.lists["deployments"] = [{"metadata": {"namespace": "kube-system", "name": "hami-scheduler"}}]
        self.objects["hami-scheduler-device"] = {"data": {}}
        return self


def due(api, *members):
    """Return the first pool's tasks, whether or not their chart can be had."""
    with mock.patch.object(helm.Upgrade, "require_chart"):
        return next(iter(cluster.tasks(api, members).values()), [])


def test_a_converged_run_needs_no_helm_and_as_many_requests_for_any_fleet():
    api, counts = Api().install(member()), set()
    for size in (1, 300):
        api.requests = 0
        assert due(api, *[member(device_plugins_hami_helm="/nowhere/helm")] * size) == []
        counts.add(api.requests)
    assert counts == {5}


@pytest.mark.parametrize(
    "drift",
    [
        lambda api: api.lists["deployments"].clear(),
        lambda api: api.objects.clear(),
        lambda api: setattr(api, "version", "v1.32.0"),
        lambda api: api.install(member(device_plugins_hami_node_policy="spread")),
        lambda api: api.install(member(version="2.8.3")),
        lambda api: api.objects.clear() or api.install(member(), status="pending-upgrade"),
        lambda api: api.objects.clear() or api.install(member(), status="failed"),
    ],
)
def test_drift_makes_the_release_due(drift):
    api = Api().install(member())
    drift(api)
    assert [task.title for task in due(api, member())] == ["Helm release hami 2.9.0"]


def test_only_the_pools_that_chose_hami_wait_for_it(monkeypatch):
    monkeypatch.setattr(helm.Upgrade, "require_chart", lambda _: None)
    assert list(cluster.tasks(Api(), [member("amd", "MI210"), member(), member("nvidia", version=None)])) == ["ascend"]


def test_a_limited_run_keeps_what_the_other_pool_needs():
    gpus = member("nvidia", "H100", device_plugins_hami_memory_scaling=1.5)
    api = Api().install(member(), gpus)
    api.node(ASCEND)
    api.node(NVIDIA)
    assert due(api, member()) == due(api, gpus) == []


def test_the_release_goes_with_its_last_node_and_only_if_it_is_ours():
    api, leaving = Api().install(member()), member(version=None)
    api.node({"accel.nodes/hami-ascend-plugin": "paused"})
    assert due(api, leaving) == []
    api.lists["nodes"].clear()
    assert [type(task) for task in due(api, leaving)] == [helm.Removal]
    api.record("2.9.0", {})
    assert due(api, leaving) == []


def test_the_vendors_plugin_needs_no_right_to_secrets():
    class Forbidding(Api):
        def items(self, path, **_):
            raise Rejected(403, "forbidden", path)

    assert due(Forbidding(), member(version=None)) == []


def test_someone_elses_hami_is_refused_unless_it_is_left_in_charge():
    by_helm, elsewhere = Api(), Api()
    by_helm.record("2.9.0", {"devices": {"ascend": {"enabled": True}}})
    elsewhere.lists["deployments"].append({"metadata": {"namespace": "hami", "name": "hami-scheduler"}})
    for api in (by_helm, elsewhere):
        with pytest.raises(Refusal, match="Someone else has installed HAMi"):
            due(api, member())
        assert due(api, member(device_plugins_ascend_enabled=False)) == []


@pytest.mark.parametrize(
    ("user", "other", "resource"),
    [
        (member(version="2.10.0"), member("amd", "MI210", None), "amd.com/gpu"),
        (member(), member("ascend", "310P", None, accel_pool="b"), "huawei.com/Ascend310P"),
        (member("nvidia", "H100"), member("nvidia", "H100", None, accel_pool="b"), "nvidia.com/gpu"),
    ],
)
def test_a_webhook_that_would_strand_another_pools_pods_is_refused(user, other, resource):
    with pytest.raises(Refusal, match=f"capture the pods that ask for {resource}"):
        due(Api(), user, other)
    api = Api()
    api.node({"accel.nodes/pool": "b"}, {resource: "8"})
    with pytest.raises(Refusal, match="could not place them on other"):
        due(api, user)


def test_what_the_webhook_does_not_strand_is_accepted():
    api = Api()
    api.node({"accel.nodes/pool": "ascend"}, {"huawei.com/Ascend310P": "8"})  # its turn is still to come
    api.node({}, {"amd.com/gpu": "8", "nvidia.com/gpu": "8", "huawei.com/Ascend910": "8"})
    assert due(api, member())
    narrowed = {"scheduler": {"admissionWebhook": {"whitelistNamespaces": ["rocm"]}}}
    assert due(api, member(version="2.10.0", device_plugins_hami_values=narrowed))


@pytest.mark.parametrize(
    ("api", "members", "message"),
    [
        (Api(), [member(), member(version="2.8.3", accel_pool="b")], "_version differs between the pools ascend and b"),
        (Api(), [member(), member(accel_pool="b", accel_image_pull_secrets=["x"])], "pull secrets differs"),
        (Api(), [member("nvidia", "H100", "2.4.1")], "on all nodes at once"),
        (Api("v1.31.1+k3s1"), [member(version="2.4.1")], r"tag v1.31.1\+k3s1"),
        (Api(), [member(device_plugins_hami_helm="no-such-helm")], "has no no-such-helm"),
        (Api(), [member(device_plugins_hami_chart="/nowhere/hami.tgz")], "is not HAMi's chart"),
    ],
)
def test_refusals(api, members, message):
    with pytest.raises(Refusal, match=message):
        due(api, *members)


def test_an_archive_has_to_be_of_the_chosen_release(tmp_path):
    (archive := tmp_path / "hami.tgz").write_bytes(kit.chart("2.6.1"))
    (task,) = due(Api(), member(version="2.6.1", device_plugins_hami_chart=str(archive)))
    assert task.source == str(archive)
    with pytest.raises(Refusal, match=r"is the chart of HAMi 2\.6\.1"):
        due(Api(), member(device_plugins_hami_chart=str(archive)))


@pytest.mark.parametrize("version", ["v2.17.0", "v3.12.3+g3a31588", "v5.0.0", "usage"])
def test_another_helm_is_refused(tmp_path, version):
    (program := tmp_path / "helm").write_text(f"#!/bin/sh\necho {version}\n")
    program.chmod(0o755)
    (task,) = due(Api(), member(device_plugins_hami_helm=str(program)))
    with pytest.raises(Refusal, match=r"3\.13 or newer"):
        task.apply(Api(), dry_run=True)


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ('echo \'chart "hami" version "2.9.0" not found\' >&2; exit 1', 'helm pull failed: chart "hami" version'),
        ('echo changed > "$8/hami.tgz"', "has the SHA256"),
    ],
)
def test_a_chart_that_cannot_be_had_is_refused_at_the_plan_and_so_in_check_mode(tmp_path, script, message):
    (program := tmp_path / "helm").write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    with pytest.raises(Refusal, match=message):
        cluster.tasks(Api(), [member(device_plugins_hami_helm=str(program))])


def test_a_new_password_changes_the_secret_and_no_pod():
    old, new = (member("amd", "MI210", None, **LOGIN, device_plugins_pull_password=word) for word in ("p:1", "hunter2"))
    api = Api()
    (task,) = pull_secret.tasks(api, [old])["amd"]
    config = json.loads(base64.b64decode(task.body["data"][".dockerconfigjson"]))
    assert base64.b64decode(config["auths"]["r.example"]["auth"]) == b"me:p:1"
    api.objects["accel-nodes-registry"] = task.body
    assert pull_secret.tasks(api, [old]) == {"amd": []}
    (rotation,) = pull_secret.tasks(api, [new])["amd"]
    assert manifests.pod_basics(new.settings) == manifests.pod_basics(old.settings)
    assert manifests.pod_basics(new.settings)["imagePullSecrets"] == [{"name": "accel-nodes-registry"}]
    shown = repr((rotation, rotation.title, new.settings))
    assert "hunter2" not in shown
    assert rotation.body["data"][".dockerconfigjson"] not in shown


def test_a_partial_or_contested_login_is_refused_without_showing_it():
    pools = [member(accel_pool=name, **LOGIN, device_plugins_pull_password=f"hunter2{name}") for name in "ab"]
    for attempt, message in (
        (lambda: pull_secret.tasks(Api(), pools), "pools a and b"),
        (lambda: settings(device_plugins_pull_password="hunter2"), "lacks device_plugins_pull_registry"),
    ):
        with pytest.raises(Refusal, match=message) as caught:
            attempt()
        assert "hunter2" not in str(caught.value)
