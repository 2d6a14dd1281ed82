"""A joined host whose Node cannot be read is never reported as clean, and what stands open is warned of."""

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._flow.state import HostResult, HostState
from ansible_collections.accel.nodes.plugins.plugin_utils._reports.model import Status
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.audit import cluster, findings, steps

from tests.unit import api_server, nvidia_nodes
from tests.unit.audit_samples import hardware  # noqa: F401
from tests.unit.controllers import Controller
from tests.unit.observations import converged, settings
from tests.unit.placements import placed


@pytest.fixture(autouse=True)
def default_kubeconfig(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))


def statuses(observed=None, **variables):
    host = HostState(HostResult("n1"), settings(**variables), steps.POLICY, frozenset(), observed or converged())
    return [each.status for each in cluster.read(Controller(), [host], with_workloads=False).findings.values()]


@pytest.mark.parametrize("text", [None, "", "{"])
def test_a_missing_or_broken_kubeconfig_could_not_check(tmp_path, text):
    if text is not None:
        (tmp_path / "kubeconfig").write_text(text)
    assert statuses() == [Status.UNKNOWN]


@pytest.mark.parametrize("answer", [api_server.status(401, "expired"), (200, {"items": [], "metadata": {}})])
def test_an_expired_login_or_another_cluster_could_not_check(tmp_path, answer):
    with api_server.serving(tmp_path, lambda *_: answer):
        assert statuses() == [Status.UNKNOWN]


def test_the_cluster_is_left_out_on_request_and_for_a_host_in_none():
    assert statuses(audit_cluster=False) == []
    assert statuses(converged(activity__joined=False)) == []


def test_an_open_package_store_is_warned_of():
    results = findings.of_node(settings(), converged() | {"store_open": True}, placed())
    assert [each.check for each in results if each.status is Status.WARN] == ["configuration"]


@pytest.mark.parametrize("is_open", [True, False])
def test_gpus_without_a_request_are_warned_of(is_open):
    observed = nvidia_nodes.running(own__toolkit={"variable": is_open, "mounts": True, "ours": False})
    warnings = [each.summary for each in findings.of_node(settings(), observed, placed()) if each.status is Status.WARN]
    assert any("NVIDIA_VISIBLE_DEVICES" in text for text in warnings) == is_open
