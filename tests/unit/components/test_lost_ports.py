"""A port or a rate that is lost since the last pass, on synthetic observations."""

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._components import health
from ansible_collections.accel.nodes.plugins.plugin_utils._components.ascend import hccn
from ansible_collections.accel.nodes.plugins.plugin_utils._components.base import Vendor
from ansible_collections.accel.nodes.plugins.plugin_utils._core.model import Health

from tests.unit import ascend_nodes
from tests.unit.observations import merged, settings
from tests.unit.rdma_nodes import down, node, port

PASSED = {"mellanox": {"0000:40:00.0/1": 400.0, "0000:41:00.0/1": 400.0}}
INBOX = {"mofed_version": "inbox", "device_plugins_rdma_enabled": False}


def lost(observed, record=PASSED, **variables):
    observed["journal"]["ports"] = record
    return [
        fault.device for fault in health.judge(settings(**variables), observed).faults if fault.check == "rdma_ports"
    ]


@pytest.mark.parametrize("variables", [{}, INBOX])
@pytest.mark.parametrize(
    ("ports", "expected"),
    [
        ([port(0), port(1)], []),
        ([port(0), port(1), down(2)], []),
        ([port(0), down(1)], ["mlx5_1:1"]),
        ([down(0), down(1)], ["mlx5_0:1", "mlx5_1:1"]),
        ([port(0), port(1, state="INIT")], ["mlx5_1:1"]),
        ([port(0), port(1, rate_gbps=100.0)], ["mlx5_1:1"]),
        ([port(0, rate_gbps=200.0), port(1, rate_gbps=200.0)], ["mlx5_0:1", "mlx5_1:1"]),
        ([port(0)], ["0000:41:00.0/1"]),
        ([port(0), down(1), port(2, management=True)], ["mlx5_1:1"]),
        ([port(0), down(1), port(2, rate_gbps=100.0)], ["mlx5_1:1"]),
        ([port(0), down(1), port(2)], []),  # the cable was moved
        ([port(0, device="ibp64s0"), port(1, device="ibp65s0")], []),  # another stack's names
    ],
)
def test_a_loss_is_a_fault_with_or_without_settings(ports, expected, variables):
    assert lost(node(*ports), **variables) == expected


def test_the_loss_of_every_adapter_or_of_their_driver_is_a_fault():
    assert len(lost(node(rdma_adapters=[], vendors={}))) == 2
    assert len(lost(node(vendors__mellanox__ports=[]))) == 2


def test_an_adapter_that_was_never_cabled_is_no_fault():
    observed = node(down(0), down(1), accelerators=[])
    del observed["vendors"]["amd"]
    assert health.judge(settings(), observed).faults == ()


@pytest.mark.parametrize(
    ("ports", "variables", "expected"),
    [
        ([port(0), down(1)], {"mofed_fabric_port_count": 1}, []),
        ([port(0), down(1)], {"mofed_fabric_ports": ["mlx5_0"]}, []),
        ([port(0), down(1)], {"mofed_fabric_rate": 400}, ["mlx5_1:1"]),
        ([port(0, rate_gbps=200.0), port(1, rate_gbps=200.0)], {"mofed_fabric_rate": 200}, []),
        ([port(0, rate_gbps=200.0), down(1)], {"mofed_fabric_port_count": 1}, ["mlx5_0:1"]),
        ([port(0, rate_gbps=200.0), port(1)], {"mofed_fabric_ports": ["mlx5_0"]}, ["mlx5_0:1"]),
    ],
)
def test_the_inventory_outranks_the_record_only_in_what_it_declares(ports, variables, expected):
    assert lost(node(*ports), **variables) == expected


@pytest.mark.parametrize(
    ("driver", "exclusive", "faults"), [("mlx5_core", True, 0), ("vfio-pci", False, 0), (None, True, 1)]
)
def test_an_adapter_that_a_pod_or_a_guest_has_is_not_lost(driver, exclusive, faults):
    observed = node(vendors__mellanox__ports=[port(0)], vendors__mellanox__exclusive=exclusive)
    observed["rdma_adapters"][1]["driver"] = driver
    assert len(lost(observed)) == faults


def test_virtual_functions_are_recorded_only_where_there_is_nothing_else():
    observed = node(port(0), port(1), port(2), journal__device_count=2)
    observed["rdma_adapters"][2]["virtual_function"] = True
    assert health.baseline(settings(), observed, passes=True)["ports"] == PASSED
    for adapter in observed["rdma_adapters"]:
        adapter["virtual_function"] = True
    assert len(health.baseline(settings(), observed, passes=True)["ports"]["mellanox"]) == 3


def test_only_a_pass_lowers_the_record():
    observed = node(port(0), down(1), journal__ports=PASSED, journal__device_count=2)
    assert health.baseline(settings(), observed, passes=False) == {}
    assert health.baseline(settings(), observed, passes=True)["ports"] == {"mellanox": {"0000:40:00.0/1": 400.0}}


def test_the_record_is_no_part_of_the_evidence():
    before, found = node(), Health(allocatable=2)
    assert health.evidence(before, found, None) == health.evidence(
        merged(before, {"journal__ports": PASSED}), found, None
    )


def npus(link="UP", speed="200000 Mb/s", **changes):
    answers = {"link 0": "link status: UP", "speed 0": "Speed: 200000 Mb/s"}
    answers |= {"link 1": f"link status: {link}", "speed 1": f"Speed: {speed}"}
    return ascend_nodes.working(npu__hccn=answers, **changes)


@pytest.mark.parametrize(
    ("state", "expected"), [({}, []), ({"link": "DOWN"}, ["port 1"]), ({"speed": "100000 Mb/s"}, ["port 1"])]
)
def test_a_chips_port_is_watched_though_hccn_conf_does_not_list_it(state, expected):
    observed = npus(journal__ports={"ascend": {"0": 200.0, "1": 200.0}}, **state)
    assert [fault.device for fault in hccn.faults(observed)] == expected


def test_a_chips_port_that_was_never_up_is_neither_recorded_nor_a_fault():
    observed = npus("DOWN", "Unknown!")
    assert health.baseline(settings(), observed, passes=True)["ports"] == {"ascend": {"0": 200.0}}
    assert hccn.faults(observed) == []


def test_a_vendor_that_has_no_judge_fails():
    class Forgetful(Vendor):
        name = "acme"
        burn_in = audit = None

        def reset_steps(self, observed):
            return []

    with pytest.raises(TypeError, match=r"abstract.*judge"):
        Forgetful()
