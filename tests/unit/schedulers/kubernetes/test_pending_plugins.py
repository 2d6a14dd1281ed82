"""Plugins that release 0.2.0 deployed, on synthetic nodes. The digests are what its code gives."""

from dataclasses import replace

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._core.model import Change, Disruption
from ansible_collections.accel.nodes.plugins.plugin_utils._core.plans import HostPlan, Plan, Situation, Target
from ansible_collections.accel.nodes.plugins.plugin_utils._kube.manifests import Manifest
from ansible_collections.accel.nodes.plugins.plugin_utils._kube.node import Node
from ansible_collections.accel.nodes.plugins.plugin_utils._kube.pods import COMPONENT, DIGEST, Pod
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.kubernetes import (
    objects,
    pending_plugins,
    plugins,
)

from tests.unit import ascend_nodes, nvidia_nodes, rdma_nodes
from tests.unit.controllers import host_state
from tests.unit.observations import ALL, OLD, converged, settings, summaries
from tests.unit.placements import placed, under
from tests.unit.plan.test_node import hardware, plan, released  # noqa: F401

AMD = {"amd-device-plugin": "65e3a12509f9125f", "amd-labeller": "8c6a67b4524f5ad6"}
DEPLOYED = {
    "amd": (converged, {}, AMD),
    "rdma": (rdma_nodes.node, {"mofed_version": "inbox"}, AMD | {"rdma-device-plugin": "5fae7b5884dc89d7"}),
    "nvidia": (nvidia_nodes.running, {}, {"nvidia-device-plugin": "82f2c9dee989e29f"}),
    "huawei": (ascend_nodes.working, {}, {"ascend-device-plugin": "50550501497d62f9"}),
}
JOB = Pod("ml", "train", owner="Job")


def pods_of(digests):
    return [
        Pod("kube-system", name, labels={COMPONENT: name, DIGEST: digest}, owner="DaemonSet", ready=True)
        for name, digest in digests.items()
    ]


def settled(kind, playbook="setup", *, proven=True, on_host=(), ready=True, **variables):
    observe, inventory, digests = DEPLOYED[kind]
    situation = under(
        playbook, Situation(settings(**inventory | variables), ALL, observe(), Target.unchanged(observe()))
    )
    node = Node("n1", labels=plugins.selected_labels(situation.settings, situation.observed))
    running = [JOB, *(replace(pod, ready=ready) for pod in pods_of(digests))]
    due = tuple(plugins.changes(situation, node, running))
    whole = Plan(HostPlan(OLD, changes=on_host), due)
    left = pending_plugins.complete(situation, node, running, whole, proven=proven)
    return summaries(left.cluster_changes), left.host.notes


def is_replaced(outcome):
    (summary,), notes = outcome
    return summary.startswith("replace kube-system/") and not notes


@pytest.mark.parametrize("kind", DEPLOYED)
def test_without_consent_a_plugin_is_left_and_reported(kind):
    left, (note,) = settled(kind)
    assert left == []
    assert note.startswith("pending: replace kube-system/")
    assert "accel_allow_drain=true" in note


@pytest.mark.parametrize("kind", DEPLOYED)
def test_with_consent_it_is_replaced(kind):
    assert is_replaced(settled(kind, accel_allow_drain=True))
    assert is_replaced(settled(kind, "upgrade"))


@pytest.mark.parametrize(
    "asked",
    [
        {"device_plugins_amd_image": "mirror.example/plugin:2"},
        {"accel_catalogue": {"amd": {"images": [{"name": "amd_device_plugin", "reference": "mirror.example/p:2"}]}}},
        {"accel_image_pull_secrets": ["registry"]},
        {"ready": False},
        {"on_host": (Change("kernel", "reboot", Disruption.REBOOT),)},
    ],
)
def test_nothing_waits_that_the_inventory_asks_for_or_that_is_broken_or_drained_anyway(asked):
    assert is_replaced(settled("amd", **asked))


def test_a_node_is_verified_with_the_plugin_that_it_keeps_unless_that_cannot_pass():
    assert settled("amd", proven=False)[0] == []
    assert plugins.digests(settings(), converged(), pods_of(AMD)) == AMD != plugins.digests(settings(), converged())
    assert is_replaced(settled("huawei", proven=False))


def test_hamis_plugins_are_as_they_were():
    hami = settings(device_plugins_hami_version="2.9.0")
    assert plugins.digests(hami, nvidia_nodes.running()) == {"hami-nvidia-plugin": "a94c24eb7cb67b93"}
    assert plugins.digests(hami, ascend_nodes.working()) == {"hami-ascend-plugin": "2fcc3c0275d62fb2"}


@pytest.mark.parametrize("gates", [False, True])
def test_the_daemon_set_changes_only_once_a_node_of_the_pool_gets_its_pod(gates):
    tasks = [Manifest(path, body) for path, body in plugins.objects(settings(), converged()).items()]
    host = host_state("n1", plan=Plan(HostPlan(OLD), gates=gates))
    host.placement = placed(Node("n1"), pods_of(AMD))
    shared = objects.Shared(due={"default": list(tasks)})
    shared.drop_pending([host])
    dropped = [task.title for task in tasks if task not in shared.due["default"]]
    assert dropped == ([] if gates else ["DaemonSet accel-nodes-amd-device-plugin-default"])


@pytest.mark.usefixtures("hardware")
def test_the_set_up_of_a_busy_node_with_the_earlier_plugin_has_nothing_to_do():
    observed = converged()
    node = released(observed)
    node.labels |= plugins.selected_labels(settings(), observed)
    found = plan(observed, node, pods=[JOB, *pods_of(AMD)], device_plugins_amd_enabled=True)
    assert found.is_empty
    assert [note for note in found.host.notes if note.startswith("pending: ")]
