"""The RDMA shared device plugin's pod, and its way onto nodes that run an earlier one. The nodes are synthetic."""

from ansible_collections.accel.nodes.plugins.plugin_utils._components.mellanox import kubernetes
from ansible_collections.accel.nodes.plugins.plugin_utils._core.model import Disruption
from ansible_collections.accel.nodes.plugins.plugin_utils._kube import manifests
from ansible_collections.accel.nodes.plugins.plugin_utils._kube.node import Node
from ansible_collections.accel.nodes.plugins.plugin_utils._kube.pods import COMPONENT, DIGEST, Pod
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.kubernetes import plugins

from tests.unit.observations import settings, situation
from tests.unit.rdma_nodes import node


def daemon_set():
    return (
        kubernetes.MellanoxKubernetes()
        .plugins(settings(mofed_version="inbox"), node())
        .daemon_sets[kubernetes.COMPONENT]
    )


def test_it_is_given_only_the_directory_that_every_kubelet_has():
    paths = [
        each["hostPath"]["path"] for each in daemon_set()["spec"]["template"]["spec"]["volumes"] if "hostPath" in each
    ]
    assert [path for path in paths if "kubelet" in path] == ["/var/lib/kubelet/device-plugins"]


def test_a_pod_that_has_the_registry_is_replaced_only_in_its_nodes_drain():
    body = daemon_set()
    earlier = body["spec"]["template"]["spec"]
    earlier["volumes"].insert(1, {"name": "registry", "hostPath": {"path": "/var/lib/kubelet/plugins_registry"}})
    pod = Pod("kube-system", "rdma", labels={COMPONENT: kubernetes.COMPONENT, DIGEST: manifests.digest(earlier)})
    (change,) = plugins.changes(situation(node(), mofed_version="inbox"), Node("n"), [pod])
    assert (change.summary, change.disruption) == ("replace kube-system/rdma", Disruption.RESTART)
    assert body["spec"]["updateStrategy"] == {"type": "OnDelete"}
