"""Finding a host's Node and editing its gate. The Nodes are synthetic unless captured."""

import json

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._kube import gate
from ansible_collections.accel.nodes.plugins.plugin_utils._kube.api import Rejected
from ansible_collections.accel.nodes.plugins.plugin_utils._kube.node import (
    GATE_TAINT,
    VERIFIED,
    Index,
    Node,
    edited,
    update,
)

from tests.unit.captures import capture

THEIRS = {"key": "theirs", "effect": "NoSchedule"}


def test_a_captured_node_is_read():
    node = Node.parse(json.loads(capture("lab/k8s-node-with-amd-gpu.json")))
    assert (node.name, node.available, node.allocatable["amd.com/gpu"], node.annotations) == ("n1", True, "2", {})


def match(nodes, declared=None):
    known = [Node(name, machine_id=machine, boot_id=boot) for name, machine, boot in nodes]
    return Index(known).find({"machine_id": "m", "boot_id": "b", "hostname": "GPU1"}, declared).name


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        pytest.param([("gpu1", "x", "y"), ("ip-10-0-0-1", "m", "b")], "ip-10-0-0-1", id="identity beats the name"),
        pytest.param([("clone", "m", "y"), ("mine", "m", "b")], "mine", id="clones"),
        pytest.param([("gpu1.example", "m", "old"), ("gpu2.example", "m", "y")], "gpu1.example", id="just rebooted"),
    ],
)
def test_a_node_is_found_by_identity(nodes, expected):
    assert match(nodes) == expected


@pytest.mark.parametrize(
    ("nodes", "declared"),
    [
        pytest.param([("gpu1", "x", "y")], None, id="name alone"),
        pytest.param([("clone", "m", "y")], None, id="only a clone"),
        pytest.param([("a", "m", "b"), ("b", "m", "b")], None, id="several"),
        pytest.param([("a", "m", "b"), ("b", "x", "y")], "b", id="declared name of another machine"),
    ],
)
def test_anything_but_one_match_is_refused(nodes, declared):
    with pytest.raises(Refusal, match="exactly one"):
        match(nodes, declared)


@pytest.mark.parametrize("cordoned", [False, True])
def test_a_resumed_run_leaves_cordon_and_taints_as_it_found_them(cordoned):
    node = Node("n", unschedulable=cordoned, taints=[THEIRS], labels={VERIFIED: "true"})
    node = edited(node, gate.close("first run"), gate.close("second run"))
    assert (node.unschedulable, node.taints, node.labels) == (True, [THEIRS, GATE_TAINT], {})
    node = edited(node, gate.release(verified=True))
    assert (node.unschedulable, node.taints, node.labels) == (cordoned, [THEIRS], {VERIFIED: "true"})


def test_a_failure_voids_the_pass_and_gives_its_reason():
    node = edited(Node("n"), gate.record("abc", {}), gate.quarantine("ecc"))
    assert (node.state.failed, node.state.evidence, node.available) == (True, None, False)
    assert node.annotations["accel.nodes/reason"] == "ecc"


def test_pausing_twice_keeps_the_values_and_resuming_respects_a_new_one():
    node = edited(Node("n", labels={"a": "1", "b": "2"}), *[gate.pause(["a", "b", "absent"])] * 2)
    assert node.labels == {"a": "paused", "b": "paused"}
    node.labels["b"] = "3"
    assert edited(node, gate.resume).labels == {"a": "1", "b": "3"}


def test_a_taint_that_appears_during_the_patch_survives():
    class Api:
        def __init__(self):
            self.raw = {"metadata": {"name": "n", "uid": "u", "resourceVersion": "1"}}

        def request(self, *_):
            return self.raw

        def patch(self, path, body):
            if body["metadata"]["resourceVersion"] == "1":
                self.raw = {"metadata": self.raw["metadata"] | {"resourceVersion": "2"}, "spec": {"taints": [THEIRS]}}
                raise Rejected(409, "conflict", path)
            return {"metadata": self.raw["metadata"] | body["metadata"], "spec": body["spec"]}

    node = update(Api(), "n", gate.close("why"))
    assert (node.taints, node.unschedulable, node.state.cordoned) == ([THEIRS, GATE_TAINT], True, True)
