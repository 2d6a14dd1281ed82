"""Unavailable budgets over synthetic Nodes."""

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._kube.node import GATE_TAINT, POOL, Node
from ansible_collections.accel.nodes.plugins.plugin_utils._plan import budgets
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.kubernetes.placement import NodePlacement

from tests.unit.controllers import host_state, kubernetes

VARIABLES = {
    "accel_pool": "a",
    "accel_max_unavailable": "2",
    "accel_zone_labels": ["rack"],
    "accel_max_unavailable_per_zone": "50%",
}


def usage(nodes, **moves):
    """Return the use of the budgets in a run whose one host has the Node `new`."""
    host = host_state("new", node=Node("new"), **VARIABLES)
    scheduler = kubernetes(None, host.settings)
    scheduler.set_budgets([host])
    return budgets.usage(scheduler.budgets, map(NodePlacement, nodes), **moves)


def node(name, pool="a", **fields):
    return Node(name, labels={POOL: pool, "rack": "r1"}, **fields)


@pytest.mark.parametrize("fields", [{"ready": False}, {"unschedulable": True}, {"taints": [GATE_TAINT]}])
def test_a_node_that_is_down_counts_though_it_is_not_in_the_run(fields):
    assert usage([node("1", **fields), node("2")]).room == {"pool a": 1, "rack=r1": 0}


def test_a_zone_spans_pools_and_leaves_out_unmanaged_nodes():
    nodes = [node("1"), node("2", "b", ready=False), Node("cpu", labels={"rack": "r1"}, ready=False)]
    assert usage(nodes).down == {"pool a": [], "rack=r1": ["2"]}


def test_a_node_of_the_run_counts_before_it_is_labelled():
    assert usage([Node("new", ready=False)]).room == {"pool a": 1}


def test_nodes_about_to_leave_or_return_are_counted_as_they_will_be():
    found = usage([node("1", unschedulable=True), node("2")], returning=["1"], leaving=["2"])
    assert found.describe("pool a") == "pool a may have 2 unavailable (accel_max_unavailable): 2"
