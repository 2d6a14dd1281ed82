import json

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._components.mellanox.state import fabric_ports
from ansible_collections.accel.nodes.plugins.plugin_utils._components.mellanox.vendor import Mellanox

from tests.unit import observations
from tests.unit.observations import settings
from tests.unit.rdma_nodes import DOCA, down, failing, judge, logged, node, planned, port

INBOX = {"mofed_version": "inbox"}
NAMED = {"mofed_fabric_ports": ["mlx5_0", "ib1"]}
SIDE = {"link_layer": "Ethernet", "rate_gbps": 100.0}


def selectors(observed, **variables):
    (config_map,) = Mellanox.kubernetes.plugins(settings(**INBOX, **variables), observed).objects.values()
    return json.loads(config_map["data"]["config.json"])["configList"][0]["selectors"]


@pytest.mark.parametrize("declared", [{}, NAMED, {"mofed_fabric_port_count": 2}, {"mofed_fabric_rate": 400}])
def test_unused_and_management_ports_are_no_fault(declared):
    observed = node(port(0), port(1), down(2), port(3, management=True, rate_gbps=100.0), port(4, **SIDE))
    assert failing(observed, **INBOX, **declared) == []
    assert [each.name for each in fabric_ports(settings(**declared), observed)] == ["mlx5_0:1", "mlx5_1:1"]


@pytest.mark.parametrize(
    ("ports", "declared", "faults"),
    [
        ([port(0), down(1)], NAMED, [("rdma_link", "mlx5_1:1")]),
        ([port(0), port(1, state="INIT")], NAMED, [("rdma_link", "mlx5_1:1")]),
        ([port(0), port(1, rate_gbps=200.0)], NAMED, [("rdma_link", "mlx5_1:1")]),
        ([port(0, rate_gbps=0.0)], INBOX, [("rdma_link", "mlx5_0:1")]),
        ([port(0, rate_gbps=200.0)], {"mofed_fabric_rate": 400}, [("rdma_link", "mlx5_0:1")]),
        ([port(0), down(1), port(2, management=True)], {"mofed_fabric_port_count": 2}, [("rdma_link", None)]),
        ([port(0), port(1, rate_gbps=200.0)], {"mofed_fabric_port_count": 2}, [("rdma_link", "mlx5_1:1")]),
        ([port(0), port(1, rate_gbps=200.0)], {"mofed_fabric_port_count": 1}, []),
        ([down(0), port(1, **SIDE)], INBOX, [("rdma_link", None)]),
        ([port(0)], NAMED, [("rdma_devices", "ib1")]),
        ([port(0), port(1, management=True)], NAMED, [("rdma_devices", "ib1")]),
    ],
)
def test_the_fabric_has_to_be_active_at_its_rate(ports, declared, faults):
    assert failing(node(*ports), **declared) == faults


def test_a_fabric_that_is_down_does_not_give_way_to_the_storage_adapter():
    storage = port(2, pci_id="15b3:101b", rate_gbps=200.0)
    observed = node(port(0, state="INIT"), port(1, state="INIT"), storage)
    assert failing(observed, **INBOX) == [("rdma_link", None)]
    assert selectors(observed) == selectors(node(port(0), port(1), storage))


def test_the_count_tells_an_older_fabric_from_a_newer_storage_adapter():
    observed = node(port(0, pci_id="15b3:101b"), port(1, pci_id="15b3:101b"), port(2))
    assert selectors(observed, mofed_fabric_port_count=2)["deviceIDs"] == ["101b"]


def test_a_lost_adapter_is_a_wrong_count_and_keeps_its_rail():
    observed = node(port(1), journal__resolved={"mofed": "inbox"})
    assert failing(observed, **INBOX, **NAMED) == [("count", "mlx5_0")]
    assert [(p.device, p.active) for p in fabric_ports(settings(**NAMED), observed)] == [
        ("mlx5_0", False),
        ("mlx5_1", True),
    ]
    observed["rdma_adapters"] = []
    assert Mellanox().present(observed)
    assert failing(observed, **INBOX) == [("count", None)]


@pytest.mark.parametrize(("rate", "faults"), [(400.0, [("pcie", "mlx5_0:1")]), (200.0, [])])
def test_a_narrow_slot_is_a_fault_when_the_port_is_faster(rate, faults):
    observed = node(port(0, rate_gbps=rate))
    observed["rdma_adapters"][0]["current_link_width"] = 8
    assert failing(observed, **INBOX) == faults


@pytest.mark.parametrize(("loaded", "faults"), [("25.10-1.7.1/B", []), ("/A", [("rdma_driver", None)])])
def test_the_vendors_module_has_to_be_the_loaded_one(loaded, faults):
    observed = node(modules__mlx5_core__loaded=loaded)
    observed["packages"]["versions"] |= DOCA
    assert failing(observed, mofed_version="3.2.1") == faults


def test_acs_memlock_and_the_kernel_log_warn():
    line = "[ 9.1] mlx5_core 0000:40:00.0: mlx5_pcie_event: Detected insufficient power on the PCIe slot (27W)."
    memlock = {"configured": True, "running": False, "stale": False}
    found = judge(node(host={"acs": {"0000:22:00.0": True}, "memlock": memlock, "kernel_log": logged(line)}), **INBOX)
    assert (found.faults, [text.partition(":")[0] for text in found.warnings]) == ((), ["acs", "memlock", "power"])


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        (port(1), {"deviceIDs": ["1021"]}),
        (down(1), {"deviceIDs": ["1021"]}),
        (port(1, pci_id="15b3:101b", rate_gbps=200.0), {"deviceIDs": ["1021"]}),
        (port(1, **SIDE), {"deviceIDs": ["1021"], "linkTypes": ["infiniband"]}),
        (port(1, management=True, netdev=None), {"deviceIDs": ["1021"], "linkTypes": ["infiniband"]}),
        (port(1, management=True), {"ifNames": ["ib0"]}),
    ],
)
def test_the_selectors_are_the_broadest_that_choose_the_fabric(other, expected):
    assert selectors(node(port(0), other)) == {"vendors": ["15b3"], **expected}


def test_other_interface_names_give_another_daemon_set_and_a_down_port_does_not():
    def name(*ports):
        found = Mellanox.kubernetes.plugins(settings(**INBOX, mofed_fabric_ports=["mlx5_0"]), node(*ports, port(1)))
        return found.daemon_sets["rdma-device-plugin"]["metadata"]["name"]

    assert name(port(0)) == name(down(0)) != name(port(0, netdev="ibs11"))


def test_the_test_pod_opens_the_shared_devices_alone():
    variables = {"device_plugins_rdma_resource": "example.org/hca", "device_plugins_rdma_hca_max": 8}
    (offer,) = Mellanox.kubernetes.offers(
        settings(**INBOX, **variables), node(port(0), port(1, management=True)), 0
    ).offers
    assert (offer.resource, offer.allocatable) == ("example.org/hca", 8)
    assert (offer.probes[0].command[4:], offer.probes[0].capabilities) == (("rdma_cm", "uverbs0"), ("IPC_LOCK",))


@pytest.mark.parametrize(
    "given",
    [
        {"deviceIDs": ["101b"]},
        {"ifNames": ["mlx5_0"]},
        {"ifNames": ["ib0"], "linkTypes": ["ether"]},
        {"devices": ["1021"]},
        {"deviceIDs": ["0x101B"]},
    ],
)
def test_a_selector_that_matches_nothing_is_refused(given):
    with pytest.raises(Refusal, match="device_plugins_rdma_selectors"):
        planned(node(), device_plugins_rdma_enabled=True, device_plugins_rdma_selectors=given)


def test_names_are_judged_once_the_new_stack_gives_them():
    variables = {**INBOX, "device_plugins_rdma_selectors": {"ifNames": "ibs11"}}
    assert planned(node(), **variables).changes
    assert failing(node(), **variables) == [("rdma_devices", None)]


def test_selectors_may_list_the_names_of_other_nodes():
    given = {"deviceIDs": [1021], "ifNames": ["ib0", "ibs11"]}
    assert selectors(node(), device_plugins_rdma_selectors=given) == {
        "deviceIDs": ["1021"],
        "ifNames": ["ib0", "ibs11"],
    }


def test_a_rollback_to_an_unmanaged_stack_needs_no_plugin():
    change = observations.upgrading()["journal"]["change"] | {"direction": "rollback"}
    observed = node(host={"loaded": ["mlx5_ib"]}, journal__resolved={"mofed": "3.2.1"})
    assert failing(observed, mofed_version="3.2.1") == [("rdma_devices", None)]
    observed["journal"]["change"] = change
    assert (failing(observed, mofed_version="3.2.1"), Mellanox().installed(observed)) == ([], {})


def test_dead_firmware_and_a_log_that_cannot_be_read_are_faults():
    line = "mlx5_core 0000:4b:00.0: poll_health:825:(pid 0): device's health compromised - reached miss count"
    for log, device in ((logged(line), "0000:4b:00.0"), (logged(source=None), None)):
        assert failing(node(host={"kernel_log": log}), **INBOX) == [("kernel_log", device)]
