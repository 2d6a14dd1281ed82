"""Compute and storage adapters, offered as resources of their own. The nodes are synthetic."""

import json

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._components.mellanox.vendor import Mellanox

from tests.unit.observations import settings
from tests.unit.rdma_nodes import failing, judge, node, planned, port

EXTRA = "device_plugins_rdma_extra_resources"
STORAGE = {"mofed_version": "inbox", EXTRA: {"rdma/storage": {"ifNames": ["ib2"]}}}
THREE = (port(0), port(1), port(2))


def test_the_first_resource_leaves_out_the_adapters_of_the_others():
    (config_map,) = Mellanox.kubernetes.plugins(settings(**STORAGE), node(*THREE)).objects.values()
    entries = json.loads(config_map["data"]["config.json"])["configList"]
    assert [(each["resourceName"], each["selectors"]["ifNames"]) for each in entries] == [
        ("ib", ["ib0", "ib1"]),
        ("storage", ["ib2"]),
    ]
    assert not [text for text in judge(node(*THREE), **STORAGE).warnings if "selectors" in text]


def test_each_resource_has_a_test_pod_for_its_own_adapters():
    offers = Mellanox.kubernetes.offers(settings(**STORAGE), node(*THREE), 0).offers
    assert {offer.resource: offer.probes[0].command[5:] for offer in offers} == {
        "rdma/ib": ("uverbs0", "uverbs1"),
        "rdma/storage": ("uverbs2",),
    }


def test_a_resource_whose_adapter_has_gone_is_a_fault():
    assert failing(node(*THREE), **STORAGE) == []
    assert failing(node(port(0), port(1)), **STORAGE) == [("rdma_devices", None)]


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ({"rdma/storage": {"ifNames": ["ib7"]}}, f"{EXTRA}.rdma/storage .* matches no usable adapter"),
        ({"rdma/storage": {"vendors": ["15b3"]}}, "leaves no adapter to rdma/ib"),
        ({"rdma/storage": {}}, "selectors such as"),
        ({"rdma/storage": ["ib2"]}, "selectors such as"),
        ({"rdma/storage": {"names": ["ib2"]}}, "has the key names"),
        ({"storage": {"ifNames": ["ib2"]}}, "a resource such as"),
        ({"site.example/ib": {"ifNames": ["ib2"]}}, "the same name after the slash"),
    ],
)
def test_refusals(extra, message):
    with pytest.raises(Refusal, match=message):
        planned(node(*THREE), device_plugins_rdma_enabled=True, **{EXTRA: extra})
