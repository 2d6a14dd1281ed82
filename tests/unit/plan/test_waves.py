import random
from collections import Counter

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._plan.budgets import limit
from ansible_collections.accel.nodes.plugins.plugin_utils._plan.waves import Candidate, regroup_for_pair_tests, schedule


@pytest.mark.parametrize(
    ("setting", "members", "expected"), [("10%", 5, 1), ("10%", 29, 2), ("100%", 7, 7), ("3", 2, 3)]
)
def test_a_percentage_rounds_down_to_at_least_one(setting, members, expected):
    assert limit(setting, members) == expected


def test_batches_double_up_to_the_budget():
    fleet = [Candidate(str(n), "MI210", ("pool",)) for n in range(20)]
    assert [len(wave) for wave in schedule(fleet, {"pool": 5}).waves] == [1, 2, 4, 5, 5, 3]


def test_unfinished_nodes_lead_and_faulty_and_control_plane_nodes_trail():
    fleet = [
        Candidate("control", "a", alone=True),
        Candidate("faulty", "a", healthy=False),
        Candidate("a1", "a"),
        Candidate("a2", "a"),
        Candidate("b1", "b"),
        Candidate("resumed", "a", first=True),
    ]
    assert schedule(fleet, {}).waves == (("resumed",), ("a1", "b1"), ("a2",), ("faulty",), ("control",))


def random_fleet(seed):
    rng = random.Random(seed)
    room = {name: rng.choice([-1, 0, 1, 1, 2, 3, 5, 40]) for name in ("p1", "p2", "z1", "z2", "z3")}
    fleet = [
        Candidate(
            host=str(n),
            kind=rng.choice("aaabbc"),
            budgets=(rng.choice(["p1", "p2"]), rng.choice(["z1", "z2", "z3"]))[: rng.choice([0, 1, 2, 2])],
            first=rng.random() < 0.1,
            alone=rng.random() < 0.05,
            healthy=rng.random() < 0.9,
        )
        for n in range(rng.randrange(80))
    ]
    result = schedule(fleet, room)
    return fleet, room, result.blocked, [[fleet[int(host)] for host in wave] for wave in result.waves]


SEEDS = range(300)


def test_each_node_is_in_one_wave_or_blocked_by_a_full_budget():
    for seed in SEEDS:
        fleet, room, blocked, waves = random_fleet(seed)
        assert all(waves), seed
        assert sorted([*blocked, *(c.host for wave in waves for c in wave)]) == sorted(c.host for c in fleet), seed
        assert all(room[budget] < 1 and budget in fleet[int(host)].budgets for host, budget in blocked.items()), seed


def test_no_wave_exceeds_a_budget():
    for seed in SEEDS:
        _, room, _, waves = random_fleet(seed)
        for wave in waves:
            assert all(n <= room[budget] for budget, n in Counter(b for c in wave for b in c.budgets).items()), seed


def test_control_plane_nodes_go_alone():
    for seed in SEEDS:
        assert all(len(wave) == 1 for wave in random_fleet(seed)[3] if any(c.alone for c in wave)), seed


def test_each_hardware_class_has_a_canary_before_any_other_paced_node():
    for seed in SEEDS:
        paced = [[c for c in wave if not c.first and not c.alone] for wave in random_fleet(seed)[3]]
        untried = {c.kind for wave in paced for c in wave if c.healthy}
        for wave in paced:
            for candidate in wave if untried else ():
                assert candidate.healthy and candidate.kind in untried, seed
                untried.remove(candidate.kind)


@pytest.mark.parametrize(
    ("repaired", "serving", "budget", "sizes"),
    [(1, 2, 3, [3]), (1, 12, 10, [3, 7, 3]), (1, 2, 1, [1, 1, 1]), (0, 11, 10, [8, 3]), (0, 3, 2, [2, 1])],
)
def test_a_burn_in_leaves_no_node_alone_that_can_have_company(repaired, serving, budget, sizes):
    fleet = [Candidate(f"r{n}", f"r{n}", first=True) for n in range(repaired)]
    fleet += [Candidate(f"s{n}", f"s{n}", ("pool",)) for n in range(serving)]
    waves = regroup_for_pair_tests(
        schedule(fleet, {"pool": budget}).waves, fleet, {"pool": budget}, {"pool": budget - repaired}
    )
    assert list(map(len, waves)) == sizes


@pytest.mark.parametrize("seed", range(100))
def test_company_breaks_no_budget_and_loses_no_node(seed):
    fleet, room, *_ = random_fleet(seed)
    by_host, before = {candidate.host: candidate for candidate in fleet}, schedule(fleet, room).waves
    waves = regroup_for_pair_tests(before, fleet, room, room)
    assert sorted(host for wave in waves for host in wave) == sorted(host for wave in before for host in wave)
    for wave in waves:
        used = Counter(budget for host in wave for budget in by_host[host].budgets)
        assert all(count <= room[budget] for budget, count in used.items())
        assert len(wave) == 1 or not any(by_host[host].alone for host in wave)
