"""Labels and taints of a synthetic Node."""

import re

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._components import hardware
from ansible_collections.accel.nodes.plugins.plugin_utils._core.model import Disruption
from ansible_collections.accel.nodes.plugins.plugin_utils._kube.node import Node, edited
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.kubernetes import labels

from tests.unit.observations import ALL, OLD, converged, settings


def edit(**variables):
    return labels.edit(settings(**variables), ALL, converged(), {"kernel": OLD})


def test_label_values_are_valid_and_stay_apart():
    texts = ["6.12+deb13", "6.12~deb13", "6.12-deb13", "Instinct MI210", "x" * 64, "x" * 65, "+", "a" * 53 + ".+b"]
    values = [hardware.label_value(text) for text in texts]
    assert len(set(values)) == len(texts)
    assert [value for value in values if not re.fullmatch(r"[^\W_]([\w.-]{0,61}[^\W_])?", value)] == []
    assert values[2] == "6.12-deb13"


def test_hardware_stack_and_gids_are_published_once():
    node = edited(Node("n", labels={"accel.nodes/rocm": "5.7.0"}), edit())
    assert {key.removeprefix("accel.nodes/"): value for key, value in node.labels.items()} == {
        "pool": "default",
        "vendor": "amd",
        "model": "MI210",
        "gfx": "gfx90a",
        "device-count": "2",
        "rdma-adapters": "0",
        "kernel": OLD,
        "video-gid": "44",
        "render-gid": "110",
        "amd-device-plugin": "true",
        "amd-labeller": "true",
    }
    assert node.annotations["accel.nodes/supplemental-groups"] == "44,110"
    assert labels.changes(node, edit()) == []


def test_what_leaves_the_inventory_is_removed_only_if_it_was_added_here():
    theirs = {"key": "theirs", "effect": "NoSchedule"}
    first = edit(node_labels_extra={"ours": "1", "theirs": "1"}, node_labels_taints="ours:NoSchedule,theirs:NoSchedule")
    node = edited(Node("n", labels={"theirs": "1"}, taints=[theirs]), first)
    assert (node.labels["ours"], len(node.taints)) == ("1", 2)
    node = edited(node, edit())
    assert ([key for key in node.labels if "/" not in key], node.taints) == (["theirs"], [theirs])


@pytest.mark.parametrize("variables", [{"node_labels_extra": {"k": "2"}}, {"node_labels_taints": ["k=2:NoSchedule"]}])
def test_someone_elses_value_is_not_overwritten(variables):
    node = Node("n", labels={"k": "1"}, taints=[{"key": "k", "value": "1", "effect": "NoSchedule"}])
    with pytest.raises(Refusal, match="Someone else set"):
        edited(node, edit(**variables))


@pytest.mark.parametrize(("effect", "disruption"), [("NoSchedule", Disruption.NONE), ("NoExecute", Disruption.RESTART)])
def test_a_taint_that_evicts_needs_a_drain(effect, disruption):
    assert labels.changes(Node("n"), edit(node_labels_taints=[f"k:{effect}"]))[0].disruption is disruption
