"""Plans for synthetic observations."""

from __future__ import annotations

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._containerd import Handler, Planned, Wanted, plan
from ansible_collections.accel.nodes.plugins.plugin_utils._core.model import Disruption

from tests.unit.containerd_samples import DOCKER, KUBEADM, NVIDIA, edited, observed

ADD = Wanted((NVIDIA,))
DONE = edited(KUBEADM, ADD)
EMBEDDED = {"binary": None, "version": None, "service": False, "active": False, "cri": None}


def summaries(state, wanted):
    return [change.summary for change in plan(state, wanted).changes]


@pytest.mark.parametrize("text", [KUBEADM, None, "", DONE])
def test_a_working_node_that_wants_nothing_plans_nothing(text):
    assert plan(observed(text, cgroup_driver="systemd"), Wanted()) == Planned()


def test_a_change_restarts():
    planned = plan(observed(KUBEADM), Wanted((NVIDIA,), default="nvidia", cdi=True))
    (change,) = planned.changes
    assert change.summary == "containerd: add runtime nvidia, make nvidia the default runtime, enable CDI"
    assert (change.role, change.operation.module) == ("container_runtime", "accel.nodes._containerd_config")
    assert change.disruption is Disruption.RESTART
    assert (change.operation.arguments["path"], change.operation.arguments["restart"]) == (
        "/etc/containerd/config.toml",
        True,
    )
    assert planned.owned == ("nvidia",)


def test_disabled_cri_is_enabled_and_a_cgroup_mismatch_is_named():
    planned = plan(observed(DOCKER, cri=False, cgroup_driver="systemd"), Wanted())
    assert [change.summary for change in planned.changes] == ["containerd: enable CRI"]
    assert "set SystemdCgroup = true" in planned.notes[0]


def test_only_owned_handlers_are_removed():
    assert plan(observed(DONE), ADD).owned == ()
    assert plan(observed(DONE), Wanted((NVIDIA,), owned=("nvidia",))) == Planned(owned=("nvidia",))
    assert summaries(observed(DONE), Wanted(owned=("nvidia", "gone"))) == ["containerd: remove runtime nvidia"]
    assert plan(observed(DONE), Wanted(owned=("nvidia", "gone"))).owned == ()


def test_no_containerd():
    bare = observed(None, **EMBEDDED)
    assert plan(bare, Wanted()) == Planned()
    with pytest.raises(Refusal, match="This node has no containerd"):
        plan(bare, ADD)


@pytest.mark.parametrize(
    ("state", "wanted", "expected"),
    [
        ({}, Wanted(restart_pending=True), ["containerd: finish an interrupted restart"]),
        ({"interrupted": True}, ADD, ["containerd: finish an interrupted restart"]),
        ({"stale": True}, ADD, ["containerd: restart, as the configuration is newer than the daemon"]),
        ({"stale": True}, Wanted(), []),
        ({"stale": True, "owner": "kubespray"}, ADD, []),
        ({"active": False, "cri": None}, ADD, ["containerd: start the service"]),
        ({"active": False, "cri": None}, Wanted(), []),
    ],
)
def test_restarts_without_an_edit(state, wanted, expected):
    assert summaries(observed(DONE, **state), wanted) == expected


@pytest.mark.parametrize(
    ("release", "cdi", "expected"),
    [
        ("1.6.20", False, []),
        ("1.7.24", False, []),
        ("1.7.24", True, ["containerd: enable CDI"]),
        ("2.1.9", True, []),
        ("2.1.9", False, ["containerd: disable CDI"]),
    ],
)
def test_cdi_follows_the_releases_default(release, cdi, expected):
    assert summaries(observed(KUBEADM, version=release), Wanted(cdi=cdi)) == expected


@pytest.mark.parametrize(
    ("state", "wanted", "message"),
    [
        ({"version": "1.6.20"}, Wanted(cdi=True), "containerd 1.7 or later"),
        ({}, Wanted(default="crun"), "Expected one of runc"),
        ({"cri": None}, ADD, "no ctr"),
        ({"path": "/data/config-v3.toml.tmpl"}, ADD, "is a template of k3s or RKE2"),
        ({"owner": "kubespray"}, ADD, '"SystemdCgroup": "true"}} to containerd_additional_runtimes'),
        ({"owner": "kubespray"}, Wanted((NVIDIA,), "nvidia"), "Set containerd_default_runtime: nvidia"),
        ({"owner": "kubespray"}, Wanted(cdi=True), "Set enable_cdi: true"),
        ({"owner": "k3s", **EMBEDDED}, ADD, "Put /usr/bin/nvidia-container-runtime first on the PATH of k3s"),
        ({"owner": "k3s", **EMBEDDED}, Wanted((NVIDIA,), take_over=True), "k3s generates"),
        ({"owner": "rke2", **EMBEDDED}, Wanted((NVIDIA,), "nvidia"), "default-runtime: nvidia in /etc/rancher/rke2/"),
        ({"owner": "rke2", **EMBEDDED}, Wanted((Handler("ascend", "/a"),)), 'config.toml.tmpl, below {{ template "b'),
    ],
)
def test_refusals_say_what_to_set(state, wanted, message):
    with pytest.raises(Refusal) as refusal:
        plan(observed(KUBEADM, **state), wanted)
    assert message in str(refusal.value)


@pytest.mark.parametrize("state", [{"owner": "kubespray"}, {"owner": "k3s", **EMBEDDED}, {"owner": "rke2", **EMBEDDED}])
def test_another_owners_file_that_is_right_needs_nothing(state):
    assert plan(observed(DONE, **state), ADD) == Planned()


def test_taking_over_from_kubespray():
    planned = plan(observed(KUBEADM, owner="kubespray"), Wanted((NVIDIA,), take_over=True))
    assert len(planned.changes) == 1
    assert planned.notes == ("Kubespray generates /etc/containerd/config.toml, and its next run undoes this edit.",)


NESTS = {
    "arrays": lambda depth: f"x = {'[' * depth}{']' * depth}",
    "inline tables": lambda depth: f"x = {'{a = ' * depth}1{'}' * depth}",
    "a header": lambda depth: f"[{'.'.join('a' * depth)}]",
    "a dotted key": lambda depth: f"{'.'.join('a' * depth)} = 1",
}


@pytest.mark.parametrize("depth", [60, 2000])
@pytest.mark.parametrize("nest", NESTS)
def test_a_file_that_is_nested_too_deeply_is_refused_by_its_name(nest, depth):
    with pytest.raises(Refusal, match=r"config\.toml is nested more than 50 levels deep"):
        plan(observed(f"version = 2\n{NESTS[nest](depth)}\n"), ADD)


@pytest.mark.parametrize("nest", NESTS)
def test_a_file_that_is_nested_less_is_edited(nest):
    assert summaries(observed(f"version = 2\n{NESTS[nest](45)}\n"), ADD) == ["containerd: add runtime nvidia"]
