"""What the fabric tests say beside their verdicts: figures, methods, logs and the adapters' other users."""

from dataclasses import replace

from ansible_collections.accel.nodes.plugins.plugin_utils._core import settings
from ansible_collections.accel.nodes.plugins.plugin_utils._kube import pods
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.burn_in.fabric import (
    console,
    counters,
    logs,
    methods,
    rdma_users,
)
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.burn_in.fabric.model import RailTest, Reach, Sample

from tests.unit.captures import capture
from tests.unit.fabric_simulation import HEALTHY, fleet, run, slow_cables

WRITES = ["ib_read_bw", "ib_write_lat", "ib_read_lat"]


def figures(nodes):
    def factor(rail_test, client, server, number):
        value = HEALTHY[rail_test.test] - (10 if rail_test.rail == "rail 2" else 0)
        return {"value": value, "sweep": ((2, 0.125), (2**20, value))}

    outcome = run(fleet(nodes, burn_in_skip=["load", *WRITES]), factor)
    text = console.figures(outcome.campaign.rail_tests, outcome.results)
    return [" ".join(line.split()) for line in text.splitlines()]


def test_a_few_nodes_get_their_figures_by_port_and_many_only_the_ranges():
    few, many = figures(2), figures(50)
    assert {"ib_write_bw (Gb/s) 380 385 390 4 ports", "n2 mlx5_1:1 380", "2 bytes 0.125", "1 MiB 385"} <= set(few)
    assert "ib_write_bw (Gb/s) 380 385 390 100 ports" in many
    assert len(many) == len(figures(5)) < len(few)


def test_the_method_names_the_place_the_command_and_the_size_but_no_node():
    nodes = fleet(3, burn_in_images={"perftest": "example.org/perftest:1"}, burn_in_fabric_all_reduce="/opt/test")
    found = methods.describe(run(nodes).campaign.rail_tests, {each.host: each for each in nodes}, "standard")
    assert found["ib_write_bw"] == (
        "In pods of example.org/perftest:1: ib_write_bw -d DEVICE -i PORT -p TCP_PORT -F -s 1048576 -D 10"
        " --report_gbits SERVER; judged at 1 MiB"
    )
    assert found["ib_read_lat_loopback"].endswith("-s 2 -n 10000 SERVER; judged at 2 bytes")
    assert found["all_reduce_nodes_all"].startswith("On the hosts: mpirun")
    assert found["all_reduce_nodes_all"].endswith("/opt/test -b 512M -e 1G -f 2 -c 1 -g 1; judged at 1 GiB")


def test_only_bad_samples_leave_logs():
    outcome = run(fleet(4, burn_in_skip=WRITES), slow_cables({("n2", "mlx5_1:1")}, 0.5))
    bad = outcome.campaign.bad_samples()
    assert {(rail_test.rail, "n2" in (each.client, each.server)) for rail_test, each in bad} == {("rail 2", True)}


def collected(test, device, text, rounds=(2,)):
    nodes = {each.host: replace(each, hostname=f"gpu-{each.host}.example.org") for each in fleet(2)}
    rail_test = RailTest(test, Reach.PAIR, "rail 1", dict.fromkeys(nodes, device), 0, "")
    return logs.collect([logs.Output(rail_test, Sample("n1", "n2", each), {"n1": text}) for each in rounds], nodes)


def test_a_log_keeps_its_own_address_and_loses_its_partners():
    text = capture("lab/ib_write_bw-4.5-client.txt")
    own, remote = (line for line in text.splitlines() if " GID: " in line)
    found = collected("ib_write_bw", "mlx5_1:1", f"{text}Couldn't connect to 10.0.0.2:18515 from 10.0.0.1")
    log = found["n1"]["ib_write_bw-mlx5_1-round-2.log"]
    assert own in log and remote not in log and "remote address" not in log
    assert log.endswith("Couldn't connect to PARTNER:18515 from 10.0.0.1\n")


def test_the_log_of_an_all_reduce_has_no_line_of_another_node():
    own = "gpu-n1:7:7 [0] NCCL WARN NET/IB : Got completion from peer 10.0.0.2<4711> with error 12\n"
    others = "launch 10.0.0.2 orted\n#  Rank  8 Group  0 Pid 7 on gpu-n device 0\ngpu-n2: Test NCCL failure\n"
    found = collected("all_reduce_nodes", "", others + own)
    assert found == {"n1": {"all_reduce_nodes-round-2.log": own.replace("10.0.0.2", "PARTNER")}}


def test_logs_are_bounded():
    (files,) = collected("ib_write_bw", "mlx5_1:2", "word\n" * 4000, range(1, 31)).values()
    assert (len(files), list(files)[-1]) == (24, "ib_write_bw-mlx5_1_2-round-30.log")
    assert max(map(len, files.values())) <= 2**14


def test_counters_that_do_not_pass_show_both_readings():
    result = counters.judge("n1", "mlx5_0:1", {"link_downed": 3}, {"link_downed": 4}, counters.LIMIT)
    assert result.evidence == "link_downed 3, then 4"


def test_only_others_pods_with_an_rdma_resource_are_named():
    running = [
        pods.Pod("storage", "client", claims={"rdma/ib": 1}),
        pods.Pod("ours", "server", labels={pods.COMPONENT: "fabric-server"}, claims={"rdma/ib": 1}),
        pods.Pod("other", "exporter", claims={"example.org/fuse": 1}),
    ]
    assert rdma_users.named(settings.load({}), running) == "rdma/ib held by storage/client"
    assert rdma_users.named(settings.load({}), running[1:]) == ""
