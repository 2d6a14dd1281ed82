"""Narrowing down an all-reduce that fails only with more than two nodes, on simulated fleets."""

import random

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._reports.model import Status
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.burn_in.fabric import narrowing

from tests.unit.narrowing_simulation import HANGS, SLOW, bad_nodes, run, spoilt_by


def everybody(nodes):
    return {f"n{number}" for number in range(1, nodes + 1)}


def spoilt(nodes, bad, *, lose=None, **fault):
    return run(nodes, spoilt_by(bad, random.Random(1), **fault), lose=lose)


def assert_named(outcome, nodes, bad):
    assert (outcome.having(Status.FAIL), outcome.having(Status.PASS)) == (set(bad), everybody(nodes) - set(bad))


@pytest.mark.parametrize(("seed", "size"), enumerate([3, 40, 250, 251, 500]))
def test_one_bad_node_in_a_thousand_takes_at_most_fourteen_rounds(seed, size):
    bad, outcome = bad_nodes(seed, 1000, 1, sizes=(size, size))
    assert_named(outcome, 1000, bad)
    assert outcome.searched <= 14


@pytest.mark.parametrize("seed", range(6))
def test_three_bad_nodes_are_all_named(seed):
    bad, outcome = bad_nodes(seed, 100, 3)
    assert_named(outcome, 100, bad)


@pytest.mark.parametrize(("nodes", "size"), [(4, 3), (5, 3), (5, 4), (6, 3), (7, 3), (9, 4), (9, 7)])
def test_a_small_wave_names_its_bad_node_wherever_it_sits(nodes, size):
    for host in everybody(nodes):
        assert_named(spoilt(nodes, {host: size}), nodes, [host])


def test_the_results_say_what_was_compared():
    results = run(8, lambda group: SLOW if "n6" in group else 1).results
    assert results["n6"].summary.startswith("74.4 GB/s, then 74.4 GB/s across 4 nodes; expected at least 159.96 GB/s")
    assert results["n6"].evidence == "words"
    assert results["n1"].summary.endswith("across 7 nodes, without n6")


def test_a_suspect_leads_a_group_once_so_that_its_own_log_has_the_table():
    assert any(group[0] == "n7" for groups in spoilt(20, {"n7": 5}).rounds for group in groups)


def test_a_node_that_hangs_is_named():
    assert_named(spoilt(20, {"n7": 5}, effect=HANGS), 20, ["n7"])


def test_a_half_above_the_floor_is_followed_if_it_is_far_behind_the_other():
    outcome = run(64, lambda group: 0.8 if "n9" in group else 1, floor=138)
    assert_named(outcome, 64, ["n9"])
    assert outcome.searched <= 8
    assert "below the groups of that size" in outcome.results["n9"].summary


@pytest.mark.parametrize(("nodes", "size"), [(3, 3), (4, 3), (4, 4), (64, 3), (64, 20), (64, 40), (64, 64), (200, 3)])
def test_a_fault_of_scale_blames_nobody_and_releases_nobody(nodes, size):
    outcome = run(nodes, lambda group: SLOW if len(group) >= size else 1)
    assert outcome.having(Status.UNKNOWN) == everybody(nodes)
    assert ("too few" if nodes == 3 else "no single node to blame") in outcome.results["n1"].summary
    assert outcome.searched <= 14


@pytest.mark.parametrize(
    ("nodes", "ends"), [(4, {"n1", "n2"}), (6, {"n2", "n3"}), (40, {"n3", "n4"}), (40, {"n3", "n33"})]
)
def test_two_nodes_that_fail_only_together_are_not_blamed(nodes, ends):
    assert run(nodes, lambda group: SLOW if ends <= set(group) else 1).having(Status.UNKNOWN) == everybody(nodes)


def test_the_nodes_behind_a_bad_uplink_are_kept_out_but_not_blamed():
    leaf = {"n9", "n10", "n11", "n12"}
    outcome = run(64, lambda group: SLOW if leaf & set(group) and set(group) - leaf else 1)
    assert (outcome.having(Status.UNKNOWN), outcome.having(Status.PASS)) == (leaf, everybody(64) - leaf)
    assert "path" in outcome.results["n9"].summary


@pytest.mark.parametrize("number", range(1, 8))
@pytest.mark.parametrize("lost", ["n2", "n11"])
def test_the_search_goes_on_when_a_node_drops_out(lost, number):
    outcome = spoilt(16, {"n11": 3}, lose={number: lost})
    assert outcome.having(Status.PASS) >= everybody(16) - {"n11", lost}
    assert outcome.having(Status.FAIL) == {"n11"} - {lost}
    assert outcome.results[lost].status is Status.UNKNOWN


def test_one_bad_sample_of_everybody_starts_no_search():
    shares = iter([SLOW, 1])
    outcome = run(8, lambda _: next(shares))
    assert outcome.having(Status.PASS) == everybody(8)
    assert "tested again after 1 bad sample" in outcome.results["n1"].summary


def test_faults_that_come_and_go_and_flukes_blame_no_good_node():
    named = 0
    for seed in range(40):
        bad, outcome = bad_nodes(seed, 24, 1 + seed % 3, shows=0.7, flukes=0.03)
        assert outcome.having(Status.FAIL) <= bad
        named += len(outcome.having(Status.FAIL))
    assert named >= 20


def test_rounds_that_leave_no_sample_come_to_an_end():
    progress = narrowing.replay(sorted(everybody(8)), [narrowing.Outcome([None])] * narrowing.MOST_ROUNDS)
    assert (progress.groups, progress.cleared) == ([], ())
