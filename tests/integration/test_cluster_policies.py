"""Clusters that are not set up as kubeadm does it: Pod Security, a namespace on its way out, another kubelet root."""

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._kube import drain
from ansible_collections.accel.nodes.plugins.plugin_utils._kube.api import Api
from ansible_collections.accel.nodes.plugins.plugin_utils._kube.pods import Pod
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.kubernetes.placement import drain_limits

from tests.unit.observations import settings

pytestmark = pytest.mark.long

PROFILES = ["ubuntu2204-mi210-roce"]


def namespace(name, **metadata):
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, **metadata}}


def test_an_eviction_in_a_namespace_that_is_being_deleted_is_tried_again(fleet):
    pod = fleet.pod_template("last", nodeSelector={"no-such": "node"})
    pod["metadata"] |= {"name": "last", "namespace": "going", "finalizers": ["example.com/keep"]}
    fleet.apply(namespace("going"))
    fleet.wait(lambda: fleet.get("serviceaccounts", "-n", "going")["items"], "the default account")
    fleet.apply({"apiVersion": "v1", "kind": "Pod", **pod})
    fleet.lab.kubectl("delete", "namespace", "going", "--wait=false")
    with fleet.lab.network.entered():
        api = Api(settings(accel_kubeconfig=str(fleet.lab.kubeconfig)))
        assert "is being terminated" in drain.Drain(api, "n1", drain_limits(settings()), print)._evict(
            Pod("going", "last")
        )


def test_a_namespace_that_admits_no_plugin_is_refused_before_any_change(fleet):
    fleet.apply(namespace("guarded", labels={"pod-security.kubernetes.io/enforce": "baseline"}))
    before = fleet.everything("n1")
    run = fleet.play("node_setup", accel_namespace="guarded")
    assert run.verdicts == {"n1": "REFUSED"}
    assert "violates PodSecurity" in run.output
    assert fleet.everything("n1") == before


def test_the_rdma_plugin_registers_with_a_kubelet_that_has_another_root(fleet):
    fleet.sh(
        "n1",
        "sed -i 's|--node-ip|--root-dir=/var/lib/kubelet/elsewhere &|' /etc/systemd/system/kubelet.service"
        " && systemctl daemon-reload && systemctl restart kubelet",
    )
    assert fleet.play("node_setup", accel_verify_timeout=60).verdicts == {"n1": "verified"}
    assert fleet.node("n1")["status"]["allocatable"]["rdma/ib"] == "63"
