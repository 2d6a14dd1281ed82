"""perftest's sweep of message sizes: its command, its time, and its verdict."""

import shlex
from dataclasses import replace

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._reports.model import Status
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.burn_in.fabric import fabric_nodes, perftest
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.burn_in.fabric.model import Sample

from tests.unit.captures import capture
from tests.unit.fabric_simulation import HEALTHY, fleet, port, run

ALONE = {"burn_in_skip": ["load"]}
SWEEP = perftest.Benchmark("ib_read_bw", "mlx5_0:1", "mlx5_0:1", ("-a",), 200)


def benchmark(node, test):
    campaign, _ = fabric_nodes.campaign([node])
    return perftest.Benchmark.of(next(each for each in campaign.rail_tests if each.test == test), "n1", "n1")


def arguments(node, test, level="quick"):
    """The server's arguments after those that pick the port."""
    script = perftest.server_script(node, [benchmark(node, test)], level)
    (line,) = (line for line in script.splitlines() if line.startswith("serve "))
    return " ".join(shlex.split(line)[9:])


@pytest.mark.parametrize(
    ("variables", "test", "options", "expected"),
    [
        ({}, "ib_write_bw", "-q 2", "-s 1048576 -D 4 --report_gbits -q 2"),
        ({}, "ib_write_bw", "--all", "-n 11920 --report_gbits --all"),
        (ALONE, "ib_write_bw", "-q 4", "-n 2980 --report_gbits -a -q 4"),
        (ALONE, "ib_write_bw", "-a --iters=50", "--report_gbits -a --iters=50"),
        (ALONE, "ib_write_bw", "-s 4096", "-D 4 --report_gbits -s 4096"),
        (ALONE, "ib_read_lat", "-t 1", "-n 1000 -a -t 1"),
        ({}, "ib_read_lat", "--size=64 -n 50", "--size=64 -n 50"),
    ],
)
def test_a_sweep_has_no_duration_and_no_option_is_given_twice(variables, test, options, expected):
    (node,) = fleet(1, burn_in_fabric_options={test: options}, **variables)
    assert arguments(node, test) == f"-p 18515 -F {expected}"


def test_a_gid_index_in_the_options_replaces_the_ports_own():
    (node,) = fleet(1, burn_in_fabric_options={"ib_write_bw": "--gid-index=7"})
    words = arguments(replace(node, ports=(port(0, gid_index=3),)), "ib_write_bw").split()
    assert "-x" not in words and "--gid-index=7" in words


def test_a_sweeps_time_limit_follows_its_traffic():
    assert perftest.seconds([SWEEP], "soak") == perftest.seconds([replace(SWEEP, rate_gbps=400)], "soak") == 180
    assert perftest.seconds([replace(SWEEP, options=("-a", "-n", "1000000"))], "quick") > 10**6 * 2**27 / 200e9


def test_a_node_that_sweeps_is_no_partner_for_one_that_does_not():
    nodes = [*fleet(2, **ALONE), *fleet(4)[2:]]
    assert {(link.host > "n2", link.peer > "n2") for link in run(nodes).links} == {(False, False), (True, True)}


def read(text):
    log = "".join(f"0|{line}\n" for line in text.splitlines())
    return perftest.read([SWEEP], Sample("n1", "n2", 1), "", log)[0]


def test_a_real_sweep_is_judged_at_one_mib_and_only_if_it_is_whole():
    lines = [*capture("rdma/perftest/read-bw-hdr-sweep.log").rstrip().splitlines(), "exit 0"]
    rows = {int(line.split()[0]): line for line in lines if line.strip()[:1].isdigit()}
    whole = read("\n".join(lines))
    assert [size for size, _ in whole.sweep] == list(rows)
    assert whole.value == dict(whole.sweep)[2**20] != whole.sweep[-1][1]
    before_the_last = lines[: lines.index(rows[2**23])]
    for text in ([line for line in lines if line != rows[2**23]], [*before_the_last, "exit 137"], ["exit 137"]):
        short = read("\n".join(text))
        assert (short.value, short.problem, short.unreadable) == (None, "a sweep that was cut short", True)
    assert not read("\n".join([*before_the_last, " Completion with error at client", "exit 17"])).unreadable


def test_the_table_is_the_evidence_of_a_pass_and_follows_the_words_of_a_failure():
    def factor(rail_test, client, server, number):
        value = HEALTHY[rail_test.test] / (2 if "n3" in (client, server) else 1)
        return {"value": value, "evidence": "words", "sweep": ((2, 0.1), (2**20, value))}

    outcome = run(fleet(3, 1, **ALONE), factor)
    passed, failed = (outcome.of(host, "ib_write_bw") for host in ("n1", "n3"))
    assert (passed.status, passed.evidence) == (Status.PASS, "bytes Gb/s\n2 0.1\n1048576 390")
    assert (failed.status, failed.evidence) == (Status.FAIL, "words\nbytes Gb/s\n2 0.1\n1048576 195")
