"""What the fabric tests run, and what they make of real output."""

import contextlib
import shlex
from dataclasses import replace
from types import SimpleNamespace

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._core import settings
from ansible_collections.accel.nodes.plugins.plugin_utils._reports.model import Status
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.kubernetes.scheduler import Kubernetes
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.burn_in.fabric import (
    all_reduce,
    counters,
    fabric_nodes,
    perftest,
    runners,
)
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.burn_in.fabric.model import Sample

from tests.unit.captures import capture
from tests.unit.fabric_simulation import fleet, port

BLANK = Sample("n1", "n2", 1)
PORT = "mlx5_0:1"


def logged(text):
    return "".join(f"0|{line}\n" for line in text.splitlines())


def read(test, client, server=""):
    (sample,) = perftest.read([perftest.Benchmark(test, PORT, PORT)], BLANK, logged(server), logged(client))
    return sample


@pytest.mark.parametrize(
    ("test", "name", "value"),
    [
        ("ib_write_bw", "lab/ib_write_bw-4.5-client.txt", 0.15),
        ("ib_read_lat", "lab/ib_read_lat-4.5-client.txt", 480.53),
        ("ib_read_lat", "rdma/perftest/read-lat-hdr-2bytes.log", 5.5),
    ],
)
def test_only_a_whole_run_that_exits_0_has_a_value(test, name, value):
    text = capture(name).rstrip() + "\nexit 0"
    assert read(test, text).value == value
    assert read(test, text.replace("exit 0", "exit 1")).problem == "exit status 1"
    assert read(test, text.replace("exit 0", "exit 137")).problem == "no answer in time"
    assert [cut for cut in range(0, len(text), 7) if read(test, text[:cut]).value is not None] == []


def test_the_servers_figure_never_counts_and_its_complaint_is_quoted():
    assert read("ib_write_bw", "", capture("lab/ib_write_bw-4.5-server.txt") + "exit 0").value is None
    sample = read("ib_write_bw", " Unable to read to socket/rdma_cm\nexit 1", "Couldn't allocate MR\nexit 1")
    assert not sample.unreadable
    assert "server n2:\nCouldn't allocate MR" in sample.evidence


def test_a_client_is_bound_limited_and_sent_only_to_servers_that_listen():
    (node,) = fleet(1)
    node = replace(node, ports=(port(0, link_layer="Ethernet", gid_index=5), port(1)), cpus={"mlx5_0": "32-63"})
    benchmarks = [
        perftest.Benchmark("ib_read_lat", PORT, "mlx5_1:1"),
        perftest.Benchmark("ib_write_bw", PORT, PORT, ("-q", "4", "--tclass=106")),
    ]
    script = perftest.client_script(node, benchmarks, "quick", "10.0.0.2", "listening 1\n")
    assert [line for line in script.splitlines() if line.startswith("run ")] == [
        "run 1 32-63 timeout -s KILL 64 ib_write_bw -d mlx5_0 -i 1 -x 5 -p 18516 -F -s 1048576 -D 4 --report_gbits"
        " -q 4 --tclass=106 10.0.0.2"
    ]


def test_a_pod_asks_for_rdma_has_a_deadline_and_is_on_the_hosts_network_only_for_roce():
    (node,) = fleet(1, burn_in_images={"perftest": "example.org/perftest:1"}, accel_verify_timeout=50)
    spec = runners.manifest(node, "server", "true", 100)["spec"]
    assert spec["containers"][0]["resources"] == {"limits": {"rdma/ib": "1"}}
    assert (spec["activeDeadlineSeconds"], spec["hostNetwork"]) == (150, False)
    roce = replace(node, ports=(port(0, link_layer="Ethernet"),))
    assert runners.manifest(roce, "server", "true", 100)["spec"]["hostNetwork"]


@pytest.mark.parametrize("ends", [True, False])
def test_a_pod_is_removed_through_the_runs_own_connection(monkeypatch, ends):
    (node,) = fleet(1, accel_verify_timeout=3)
    pod = {"metadata": {"name": "p", "namespace": "n", "uid": "u"}, "spec": {"containers": []}, "status": {}}
    slept, deleted = [], []
    clock = SimpleNamespace(monotonic=lambda: sum(slept), sleep=slept.append)
    api = SimpleNamespace(items=lambda *_, **__: [] if ends and deleted else [pod], delete=deleted.append)
    cluster = Kubernetes(lambda _settings, _timeout, given: SimpleNamespace(clock=given, **vars(api)))
    cluster.settings = node.settings
    monkeypatch.setattr(runners.store, "RUN", SimpleNamespace(require=lambda: SimpleNamespace(schedulers=[cluster])))
    runner = runners.PodRunner(SimpleNamespace(clock=clock), node, "server")
    with contextlib.nullcontext() if ends else pytest.raises(Refusal, match="does not end"):
        runner.remove()
    assert set(deleted) == {"/api/v1/namespaces/n/pods/p"}


def reduce(name, nodes):
    return all_reduce.read(nodes, BLANK, f"launch 10.0.0.2 orted\n{capture(name).rstrip()}\nexit 0\n", {})


def test_an_all_reduce_counts_only_with_every_rank_and_checked_data():
    assert reduce("nvidia/nccl-tests/allreduce-2x8xh100.log", fleet(2)).value == 449.51
    assert "16 ranks, expected 24" in reduce("nvidia/nccl-tests/allreduce-2x8xh100.log", fleet(3)).problem
    assert "not checked" in reduce("nvidia/nccl-tests/allreduce-ipoib-no-rdma-slow.log", fleet(2)).problem
    ascend = [replace(node, vendor="ascend") for node in fleet(2)]
    assert "retcode: 7" in reduce("ascend/hccl_test/error-retcode-7.txt", ascend).problem
    assert reduce("ascend/hccl_test/all-reduce-8npu.txt", ascend).value is None  # it stops short of the judged size


def test_each_node_gets_its_own_daemon_and_its_own_ports():
    _, second, third = fleet(3, burn_in_fabric_all_reduce="/opt/test")
    log = 'a warning\nlaunch 10.0.0.20 orted "other"\nlaunch 10.0.0.2 orted "mine"\n'
    script = all_reduce.follower_script(second, log)
    assert shlex.split(script.splitlines()[-1]) == ["sh", "-c", 'orted "mine"']
    assert "NCCL_NET=IB NCCL_IB_HCA==mlx5_0:1,mlx5_1:1 /opt/test" in script
    assert all_reduce.follower_script(third, log) is None
    assert "-o sum -p 8" in all_reduce.follower_script(replace(second, vendor="ascend"), log)


CLEAN = {"link_downed": 3, "symbol_error": 100, "packet_seq_err": 0, "port_xmit_wait": 0}


@pytest.mark.parametrize(
    ("before", "after", "status"),
    [
        (CLEAN, CLEAN | {"port_xmit_wait": 10**6}, Status.PASS),
        (CLEAN, CLEAN | {"symbol_error": 110}, Status.WARN),
        (CLEAN, CLEAN | {"packet_seq_err": 500}, Status.WARN),
        (CLEAN, CLEAN | {"symbol_error": 111}, Status.FAIL),
        (CLEAN, CLEAN | {"link_downed": 4}, Status.FAIL),
        (CLEAN, CLEAN | {"symbol_error": 0}, Status.UNKNOWN),
        (CLEAN, {}, Status.UNKNOWN),
        ({}, {}, Status.UNKNOWN),
        (CLEAN | {"link_downed": 255}, CLEAN | {"link_downed": 255}, Status.UNKNOWN),
    ],
)
def test_counters_are_judged_by_their_growth(before, after, status):
    assert counters.judge("n1", PORT, before, after, counters.LIMIT).status is status


@pytest.mark.parametrize(
    "variables",
    [
        {"burn_in_fabric": "ring"},
        {"burn_in_fabric_address": "n1.example.org"},
        {"burn_in_fabric_all_reduce": "all_reduce_perf -b 8"},
        {"burn_in_fabric_options": {"ib_send_bw": "-q 4"}},
        {"burn_in_fabric_options": {"ib_write_bw": "-q 4; true"}},
        {"burn_in_fabric_options": {"ib_write_bw": "-q 4 -b"}},
        {"burn_in_fabric_options": {"ib_write_bw": "-Fb"}},
        {"burn_in_fabric_options": {"ib_write_bw": "--bidir"}},
        {"burn_in_fabric_options": {"ib_write_bw": "--ib-dev=mlx5_0"}},
        {"burn_in_fabric_options": {"ib_write_bw": "-a -s 4096"}},
        {"burn_in_fabric_options": {"ib_write_bw": "--size=4096 --all"}},
        {"burn_in_fabric_options": {"ib_write_bw": "-a -D 5"}},
        {"burn_in_fabric_options": {"ib_write_bw": "-a 5"}},
        {"burn_in_fabric_options": {"ib_write_bw": "-a --all"}},
        {"burn_in_limits": {"ib_read_bw": 350}},
    ],
)
def test_bad_variables_are_refused(variables):
    with pytest.raises(Refusal, match="burn_in_"):
        settings.load(variables)


def soft_roce(variables=None, **found):
    state = {"device": "rxe0", "port": 1, "pci_address": None, "netdev": "eth0", "link_layer": "Ethernet"}
    state |= {"state": "ACTIVE", "rate_gbps": 2.5, "gid_index": 1, "guid": "", "management": False}
    inspection = {
        "ports": [state],
        "cpus": {},
        "missing": [],
        "hostname": "n1",
        "addresses": {"10.0.0.1": "eth0"},
        **found,
    }
    chosen = settings.load({"mofed_fabric_ports": ["rxe0"], **(variables or {})})
    return fabric_nodes.describe(
        "n1", chosen, {"vendors": {}, "accelerators": [], "rdma_adapters": []}, None, inspection
    )


def test_a_declared_port_of_any_device_is_tested():
    assert [(each.name, each.gid_index) for each in soft_roce().ports] == [("rxe0:1", 1)]


@pytest.mark.parametrize(
    ("variables", "found", "reason"),
    [
        ({}, {"ports": []}, "rxe0 is missing"),
        ({}, {"missing": ["ib_read_lat"]}, "lacks ib_read_lat"),
        ({"burn_in_fabric_address": "10.0.0.9"}, {}, "10.0.0.9"),
        ({"burn_in_images": {"perftest": "example.org/perftest:1"}}, {}, "in no cluster"),
        ({"burn_in_fabric_all_reduce": "/opt/test"}, {}, "no accelerator"),
    ],
)
def test_a_node_that_cannot_be_tested_says_why(variables, found, reason):
    with pytest.raises(Refusal, match=reason):
        soft_roce(variables, **found)


def test_a_hanging_all_reduce_is_not_awaited_beyond_its_time(monkeypatch):
    waits = []
    monkeypatch.setattr(runners.calls, "ask", lambda *_: waits.append(20) or {"running": len(waits) < 99, "log": ""})
    ansible = SimpleNamespace(clock=SimpleNamespace(time=lambda: sum(waits)))
    runners.UnitRunner(ansible, fleet(1)[0], "client").wait_up_to(all_reduce.SECONDS)
    assert sum(waits) == all_reduce.SECONDS
