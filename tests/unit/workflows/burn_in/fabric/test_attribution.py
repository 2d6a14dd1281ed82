"""Pairing and the attribution of faults, on simulated fleets."""

import itertools
import random
from collections import Counter
from dataclasses import replace

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._core import settings
from ansible_collections.accel.nodes.plugins.plugin_utils._reports.model import Status
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.burn_in.fabric.model import Reach

from tests.unit.fabric_simulation import NO_FLOORS, fleet, port, run, slow_cables, thousand_nodes

PORT, OTHER = "mlx5_0:1", "mlx5_1:1"
ALL_REDUCE = {"burn_in_fabric_all_reduce": "/opt/all_reduce_perf"}


def test_a_thousand_nodes_name_their_slow_ports_in_four_rounds():
    """Without floors, and with the loopback round counted, which is the harder reading of both."""
    slow, named, faulty, undecided = thousand_nodes(1, burn_in_limits=NO_FLOORS)
    assert named >= 0.99 * slow
    assert faulty + undecided <= 0.001 * (8000 - slow)


@pytest.mark.parametrize("nodes", [2, 3, 4, 7, 9, 16])
def test_every_port_of_a_healthy_fleet_passes_in_loopback_and_with_a_partner(nodes):
    outcome = run(fleet(nodes))
    assert outcome.not_passed == set()
    assert Counter(result.host for result in outcome.results) == {f"n{n + 1}": 2 * 8 for n in range(nodes)}
    assert len(outcome.rounds[1]) == nodes // 2
    assert len(outcome.rounds) <= 4


@pytest.mark.parametrize(("nodes", "bad"), [(n, bad) for n in (3, 4, 5, 9) for bad in range(1, n + 1)])
def test_a_port_ten_per_cent_slow_is_found_above_the_floor_wherever_it_sits(nodes, bad):
    outcome = run(fleet(nodes, burn_in_limits=NO_FLOORS), slow_cables({(f"n{bad}", OTHER)}, 0.9))
    assert outcome.not_passed == outcome.with_status(Status.FAIL) == {(f"n{bad}", OTHER)}
    result = outcome.of(f"n{bad}", "ib_write_bw", OTHER)
    assert (result.value, result.limit) == (351, 362.7)
    assert "below the median" in result.summary and "cable" in result.next_step


@pytest.mark.parametrize("seed", range(60))
def test_random_faults_end_in_disjoint_rounds_and_no_wrong_verdict(seed):
    chance = random.Random(seed)
    nodes = fleet(chance.randint(2, 14), chance.randint(1, 3))
    ports = [(node.host, each.name) for node in nodes for each in node.ports]
    slow = set(chance.sample(ports, chance.randint(0, len(ports))))
    outcome = run(nodes, slow_cables(slow, 0.5))
    assert len(outcome.rounds) < 40
    for pair_tests in outcome.rounds:
        hosts = [host for pair_test in pair_tests for host in {pair_test.server, *pair_test.clients}]
        assert len(hosts) == len(set(hosts))
    assert (
        outcome.with_status(Status.FAIL)
        <= slow
        <= outcome.with_status(Status.FAIL) | outcome.with_status(Status.UNKNOWN)
    )
    for rail in {name for _, name in ports}:
        bad = {each for each in slow if each[1] == rail}
        if len(bad) <= len(nodes) / 3:
            assert {each for each in outcome.not_passed if each[1] == rail} == bad
            assert bad <= outcome.with_status(Status.FAIL)


@pytest.mark.parametrize("bad", ["n1", "n2", "n8", "n9"])
def test_a_port_that_is_slow_in_one_direction_cannot_clear_itself_in_the_other(bad):
    def factor(rail_test, client, server, number):
        receiver = {"ib_write_bw": server, "ib_read_bw": client}.get(rail_test.test)
        return 0.5 if client != server and receiver == bad else 1

    outcome = run(fleet(9, 1), factor)
    assert outcome.not_passed == outcome.with_status(Status.FAIL) == {(bad, PORT)}


def test_high_latency_is_blamed_on_its_port_alone():
    outcome = run(
        fleet(4),
        lambda rail_test, *ends: 3 if rail_test.unit == "us" and rail_test.rail == "rail 1" and "n3" in ends else 1,
    )
    assert {(r.host, r.device, r.check) for r in outcome.results if r.status is not Status.PASS} == {
        ("n3", PORT, f"ib_{verb}_lat{reach}") for verb in ("write", "read") for reach in ("", "_loopback")
    }


@pytest.mark.parametrize(("nodes", "check", "noisy"), [(1, "_loopback", 1), (2, "", 2), (10, "", 2)])
def test_one_noisy_sample_is_retried_and_the_retry_is_recorded(nodes, check, noisy):
    def factor(rail_test, client, server, number):
        return 0.5 if (rail_test.test, client, number) == ("ib_write_bw", "n1", noisy) else 1

    outcome = run(fleet(nodes, 1), factor)
    result = outcome.of("n1", f"ib_write_bw{check}")
    assert (result.status, result.attempts[0], result.attempts[-1]) == (Status.PASS, 195, 390)
    assert "tested again" in result.summary
    assert all(each.status.good for each in outcome.results)


def test_a_bad_path_between_good_ports_is_a_warning_on_both():
    outcome = run(fleet(10, 1), lambda rail_test, *ends: 0.5 if ends[:2] == ("n3", "n4") and rail_test.gap else 1)
    assert outcome.not_passed == outcome.with_status(Status.WARN) == {("n3", PORT), ("n4", PORT)}
    assert "path between them" in outcome.of("n3", "ib_read_bw").summary


@pytest.mark.parametrize("nodes", [2, 12])
def test_a_pool_that_is_slow_all_over_does_not_pass_and_names_nobody(nodes):
    outcome = run(
        fleet(nodes, 1), lambda rail_test, client, server, _: 0.5 if client != server and rail_test.gap else 1
    )
    assert outcome.with_status(Status.UNKNOWN) == {(f"n{n + 1}", PORT) for n in range(nodes)}
    assert not outcome.with_status(Status.FAIL)
    assert "not compared" in run(fleet(2, 1)).of("n1", "ib_write_bw").summary


def test_between_two_nodes_loopback_names_the_culprit_and_the_other_stays_unproven():
    outcome = run(fleet(2, 1), lambda rail_test, *ends: "'Failed status 12'" if "n2" in ends else 1)
    assert (outcome.with_status(Status.FAIL), outcome.with_status(Status.UNKNOWN)) == ({("n2", PORT)}, {("n1", PORT)})


@pytest.mark.parametrize(
    ("problem", "firewall"), [("'Couldn't connect to 10.0.0.2:18515'", True), ("exit status 127", False)]
)
def test_a_test_that_never_ran_blames_no_port_and_only_tcp_points_at_the_firewall(problem, firewall):
    broken = {"problem": problem, "unreadable": True}
    outcome = run(fleet(6, 1), lambda rail_test, *ends: broken if "n2" in ends else 1)
    assert outcome.not_passed == outcome.with_status(Status.UNKNOWN) == {("n2", PORT)}
    assert ("firewall" in outcome.of("n2", "ib_write_bw").next_step) == firewall


def test_the_partner_of_a_lost_node_gets_another():
    outcome = run(fleet(10, 1), lose={2: "n2"})
    assert outcome.not_passed == outcome.with_status(Status.UNKNOWN) == {("n2", PORT)}


def test_the_matrix_tests_every_pair_on_every_rail_once():
    outcome = run(fleet(7, burn_in_fabric="matrix"), slow_cables({("n5", OTHER)}, 0.8))
    tested = Counter((x.rail, x.host, x.peer) for x in outcome.links if x.check == "ib_write_lat")
    pairs = list(itertools.combinations([f"n{n + 1}" for n in range(7)], 2))
    assert tested == {(rail, *pair): 1 for rail in ("rail 1", "rail 2") for pair in pairs}
    assert outcome.not_passed == {("n5", OTHER)}


@pytest.mark.parametrize(("mode", "status"), [("auto", Status.WARN), ("pairs", Status.UNKNOWN), ("loopback", None)])
def test_a_node_on_its_own(mode, status):
    outcome = run(fleet(1, burn_in_fabric=mode))
    assert [result.status for result in outcome.results if result.check == "fabric"] == [status] * bool(status)
    assert len(outcome.links) == 8


def test_pools_do_not_meet_and_a_port_of_another_rate_or_down_does_not_pass():
    nodes = fleet(6)
    nodes[0] = replace(nodes[0], ports=(port(0), port(1, rate_gbps=100)))
    nodes[1] = replace(nodes[1], ports=(port(0, active=False, rate_gbps=0), port(1)))
    nodes[4:] = [replace(node, settings=settings.load({"accel_pool": "other"})) for node in nodes[4:]]
    outcome = run(nodes)
    assert (outcome.with_status(Status.UNKNOWN), outcome.with_status(Status.FAIL)) == ({("n1", "")}, {("n2", PORT)})
    assert all((link.host > "n4") == (link.peer > "n4") for link in outcome.links)


def test_limits_are_set_per_test_and_tests_can_be_left_out():
    outcome = run(fleet(2, 1, burn_in_limits={"ib_write_bw": 99, "ib_read_lat": 9}, burn_in_skip=["ib_write_lat"]))
    limits = {
        result.check: (result.limit, result.status.good) for result in outcome.results if "loop" not in result.check
    }
    assert limits == {"ib_write_bw": (396, False), "ib_read_bw": (340, True), "ib_read_lat": (9, True)}


def test_the_all_reduce_blames_a_node_on_sockets_and_joins_the_rest():
    def factor(rail_test, client, server, number):
        if rail_test.test == "all_reduce_nodes":
            return 3.15 / 180 if "n2" in (client, server) else 1
        return slow_cables({("n6", PORT)}, 0.5)(rail_test, client, server, number)

    outcome = run(fleet(6, **ALL_REDUCE), factor)
    assert outcome.with_status(Status.FAIL) == {("n2", ""), ("n6", PORT)}
    assert outcome.with_status(Status.UNKNOWN) == {("n6", "")}
    (last,) = outcome.rounds[-1]
    assert (last.server, *last.clients) == ("n1", "n3", "n4", "n5")
    assert outcome.of("n5", "all_reduce_nodes_all", "").status is Status.PASS


def test_an_all_reduce_that_fails_only_with_everybody_releases_nobody():
    outcome = run(
        fleet(4, **ALL_REDUCE), lambda rail_test, *_: "no answer in time" if rail_test.reach is Reach.ALL else 1
    )
    assert outcome.not_passed == outcome.with_status(Status.UNKNOWN) == {(f"n{n + 1}", "") for n in range(4)}


def test_slow_nodes_that_touch_most_pairs_do_not_become_the_median():
    slow = {(host, PORT) for host in ("n1", "n3", "n5")}
    outcome = run(fleet(8, 1, burn_in_limits=NO_FLOORS), slow_cables(slow, 0.5))
    assert outcome.not_passed == outcome.with_status(Status.FAIL) == slow


def test_a_limit_that_one_pair_meets_does_not_queue_the_fleet_behind_it():
    def factor(rail_test, client, server, number):
        return 2 if rail_test.test == "ib_write_lat" and client != server and {client, server} != {"n1", "n2"} else 1

    assert len(run(fleet(120, 1), factor).rounds) <= len(run(fleet(60, 1), factor).rounds) < 30


def test_the_odd_node_meets_a_neighbour_on_its_own_switch():
    def factor(rail_test, client, server, number):
        return 1.8 if rail_test.test == "ib_write_lat" and (int(client[1:]) > 32) != (int(server[1:]) > 32) else 1

    assert run(fleet(65, 1), factor).not_passed == set()
