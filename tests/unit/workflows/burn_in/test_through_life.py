"""The training check, expiry and falling figures through the real playbooks, on simulated nodes."""

import json

import pytest

from tests.simulation import faults
from tests.simulation.history import Fault, Fleet, Run

TRAIN = Run("burn_in", training=True)
TIMER = Run("burn_in", timer=True)
ANNOTATION = "accel.nodes/burn-in"


def record(world, host="n1"):
    return json.loads(world.cluster.node(host)["metadata"]["annotations"][ANNOTATION])


def is_out(world, host="n1"):
    return world.cluster.node(host)["spec"].get("unschedulable", False)


def words(outcome):
    return " ".join(outcome.output.split())


@pytest.mark.parametrize("vendor", ["amd", "nvidia", "ascend"])
def test_a_device_that_computed_wrongly_once_stays_out_until_it_is_replaced(simulate, vendor):
    world = simulate(Fleet((vendor,)))
    world.machines["n1"].burn_in.quirks[1] = "erratic"
    assert world.run(TRAIN).verdicts == {"n1": "FAILED"}
    world.machines["n1"].burn_in.quirks.clear()
    for run, variables in ((Run("burn_in"), {}), (TRAIN, {}), (TRAIN, {"burn_in_pytorch": None})):
        outcome = world.run(run, **variables)
        assert (outcome.verdicts, record(world)["training"]) == ({"n1": "FAILED"}, "wrong device")
        assert "0000:12:00.0: it computed wrong results in an earlier burn-in" in words(outcome)
    world.machines["n1"].replace_device()
    assert (world.run(TRAIN).verdicts, record(world)["training"]) == ({"n1": "verified"}, "none seen")


def test_skipping_the_check_overrules_it(simulate):
    world = simulate(Fleet(("ascend",)))
    world.machines["n1"].burn_in.quirks[1] = "erratic"
    world.run(TRAIN)
    assert world.run(TRAIN, burn_in_skip=["silent_corruption", "all_reduce"]).verdicts == {"n1": "verified"}
    assert (record(world)["training"], "corrupting" in record(world)) == ("not run", False)


@pytest.mark.parametrize("call", range(0, 12))
def test_no_kill_at_the_verdict_loses_a_wrong_result(simulate, call):
    world = simulate(Fleet(("amd",)))
    world.machines["n1"].burn_in.quirks[1] = "erratic"
    world.run(Run("burn_in", training=True, faults=(Fault("kill", "conclude", call=call, after=True),)))
    world.machines["n1"].burn_in.quirks.clear()
    for _ in range(2):
        assert (world.run(Run("burn_in", training=True, pause=400)).verdicts, is_out(world)) == ({"n1": "FAILED"}, True)


@pytest.mark.parametrize("playbook", ["burn_in", "node_setup"])
def test_the_first_node_of_a_wave_is_compared_with_the_later_ones(simulate, playbook):
    world = simulate(Fleet(("amd",) * 3, budget=3, bare=playbook == "node_setup"))
    world.machines["n1"].burn_in.quirks = dict.fromkeys(range(2), "wrong")
    outcome = world.run(Run(playbook, training=True, burn_in=True), accel_max_unavailable_per_zone=3)
    assert outcome.verdicts == {"n1": "FAILED", "n2": "verified", "n3": "verified"}
    assert "the host or its software, and no device" in outcome.reasons["n1"]
    alone = world.run(Run("burn_in", training=True, limit=0))
    assert (alone.verdicts, "compared with none now" in alone.reasons["n1"]) == ({"n1": "FAILED"}, True)


def test_a_canary_that_passed_alone_fails_the_run_if_the_next_wave_outvotes_it(simulate):
    world = simulate(Fleet(("amd",) * 3, budget=2))
    world.machines["n1"].burn_in.quirks = dict.fromkeys(range(2), "wrong")
    outcome = world.run(Run("rolling_upgrade", 2, training=True, burn_in=True), accel_max_unavailable_per_zone=2)
    assert outcome.verdicts == {"n1": "FAILED", "n2": "verified", "n3": "verified"}
    assert "later waves outvote it" in outcome.reasons["n1"]


def test_a_straggler_is_named_and_has_fallen_against_its_own_figure(simulate):
    world = simulate(Fleet(("amd", "amd"), budget=2))
    assert world.run(TRAIN, accel_max_unavailable_per_zone=2).status == 0
    world.machines["n1"].burn_in.quirks[0] = "slow"
    outcome = world.run(TRAIN, accel_max_unavailable_per_zone=2)
    assert outcome.verdicts == {"n1": "FAILED", "n2": "verified"}
    assert "n1 0000:11:00.0: 15% below 5, the median of 4 alike" in words(outcome)
    assert "n1 0000:11:00.0: training_speed is 15% below its own earlier 5 on" in words(outcome)


def test_a_figure_is_held_against_its_own_device_and_once_across_a_new_stack(simulate):
    world = simulate(Fleet(("amd",)))
    world.run(TRAIN)
    world.machines["n1"].burn_in.quirks = dict.fromkeys(range(2), "slow")
    world.machines["n1"].replace_device()
    for _ in range(2):  # a lower figure does not become the device's own
        outcome = world.run(TRAIN)
        assert (outcome.status, words(outcome).count("below its own")) == (0, 1)
        assert "n1 0000:11:00.0: training_speed is 15% below its own" in words(outcome)
    world.run(Run("rolling_upgrade", 2))
    assert "with another stack" in words(world.run(Run("burn_in", 2, training=True)))
    assert "below its own" not in words(world.run(Run("burn_in", 2, training=True)))


def test_a_timer_takes_only_idle_nodes_whose_pass_has_expired(simulate):
    world = simulate(Fleet(("amd",) * 2))
    world.run(Run("burn_in"))
    outcome = world.run(Run("burn_in", timer=True, idle=0, pause=60))
    assert (outcome.status, outcome.verdicts) == (0, {"n1": "skipped", "n2": "skipped"})
    outcome = world.run(Run("burn_in", timer=True, pause=4000))
    assert (outcome.status, outcome.verdicts) == (0, {"n1": "verified", "n2": "skipped"})
    assert "n2: It is due, and runs" in outcome.output
    assert "n1: Its pass holds" in world.run(TIMER).output


def test_a_weaker_pass_renews_an_expired_one(simulate):
    world = simulate(Fleet(("amd",)))
    world.run(TRAIN)
    assert world.run(Run("burn_in", timer=True, idle=0, pause=4000)).verdicts == {"n1": "verified"}
    assert (record(world)["level"], world.run(TIMER).verdicts) == ("quick", {"n1": "skipped"})


def test_age_alone_takes_no_node_out_in_a_set_up(simulate):
    world = simulate(Fleet(("amd",)))
    world.run(Run("burn_in"))
    assert world.run(Run("node_setup", burn_in=True, pause=4000), burn_in_max_age="1h").verdicts == {"n1": "ok"}


def test_the_audit_reports_an_expired_pass(simulate):
    world = simulate(Fleet(("amd",)))
    world.run(Run("burn_in"))
    assert "older than" not in world.run(Run("audit"), burn_in_max_age="1h").output
    assert "older than burn_in_max_age" in words(world.run(Run("audit", pause=4000), burn_in_max_age="1h"))


def test_a_timer_keeps_to_the_budget_and_leaves_a_failed_node_alone(simulate):
    world = simulate(Fleet(("amd",) * 2))
    world.machines["n1"].burn_in.quirks[0] = "erratic"
    world.run(Run("burn_in", training=True, limit=0))
    outcome = world.run(Run("burn_in", timer=True, idle=1, pause=60))
    assert (outcome.status, outcome.verdicts) == (0, {"n1": "skipped", "n2": "skipped"})
    assert ("n1: It is not in service" in outcome.output, "budget" in outcome.output) == (True, True)


@pytest.fixture
def quick_scheduler(monkeypatch):
    """Have arriving pods bound at once."""
    arrive = faults.KINDS["arriving pods"]

    def arrive_and_be_bound(world, *arguments):
        arrive(world, *arguments)
        world.timeline.advance(5)
        return True

    monkeypatch.setitem(faults.KINDS, "arriving pods", arrive_and_be_bound)


def test_a_pod_that_comes_before_the_gate_keeps_its_node(simulate, quick_scheduler):
    verdicts = set()
    for call in range(12):
        world = simulate(Fleet(("amd",)))
        arrival = Fault("arriving pods", "drain", call=call)
        outcome = world.run(Run("burn_in", timer=True, idle=0, pause=60, faults=(arrival,)))
        assert (outcome.status, is_out(world), world.oracle.evicted) == (0, False, [])
        verdicts.add(outcome.verdicts["n1"])
    assert verdicts == {"skipped", "verified"}


@pytest.mark.parametrize("step", ["start", "follow", "conclude"])
def test_the_timer_finishes_what_a_killed_one_began(simulate, step):
    world = simulate(Fleet(("amd",)))
    assert world.run(Run("burn_in", timer=True, idle=0, pause=60, faults=(Fault("kill", step),))).status is None
    assert (world.run(Run("burn_in", timer=True, pause=400)).verdicts, is_out(world)) == ({"n1": "verified"}, False)


def test_the_fabric_alone_skips_a_node_that_has_none_and_is_no_burn_in_for_a_set_up(simulate):
    world = simulate(Fleet(("amd",)))
    assert world.run(Run("burn_in"), burn_in_skip=["load"]).verdicts == {"n1": "skipped"}
    assert world.run(Run("node_setup", burn_in=True), burn_in_skip=["load"]).verdicts == {"n1": "REFUSED"}


def test_a_timer_leaves_alone_a_node_that_an_upgrade_has_gated(simulate):
    world = simulate(Fleet(("amd",)))
    world.run(Run("rolling_upgrade", 1, idle=0, pause=60, faults=(Fault("kill", "apply"),)))
    assert is_out(world)
    assert (world.run(Run("burn_in", timer=True, pause=400)).verdicts, is_out(world)) == ({"n1": "skipped"}, True)


@pytest.mark.parametrize("vendor", ["amd", "nvidia"])
@pytest.mark.parametrize("in_the_same_run", [True, False])
def test_a_wrong_device_is_remembered_while_it_is_off_the_bus(simulate, vendor, in_the_same_run):
    world = simulate(Fleet((vendor,)))
    machine = world.machines["n1"]
    machine.burn_in.quirks[1] = "erratic"
    if not in_the_same_run:
        world.run(TRAIN)
        machine.burn_in.quirks.clear()
    world.run(Run("burn_in", training=True, faults=(Fault("lost device", "follow", on="observe"),)))
    machine.repair()
    machine.burn_in.quirks.clear()
    assert "wrong results in an earlier burn-in" in world.run(TRAIN).reasons["n1"]


@pytest.mark.parametrize("playbook", ["burn_in", "node_setup"])
def test_a_run_that_is_taken_up_compares_with_the_nodes_that_passed_before_the_kill(simulate, playbook):
    world = simulate(Fleet(("amd",) * 3, budget=3, bare=playbook == "node_setup"))
    world.machines["n3"].burn_in.quirks = dict.fromkeys(range(2), "wrong")
    for struck in ((Fault("kill", "conclude", turn=2),), ()):
        run = Run(playbook, training=True, burn_in=True, pause=400, faults=struck)
        outcome = world.run(run, accel_max_unavailable_per_zone=3)
    assert "the host or its software" in outcome.reasons["n3"]


def test_a_released_node_that_the_next_one_disputes_does_not_pass_in_silence(simulate):
    world = simulate(Fleet(("amd",) * 2))
    world.machines["n1"].burn_in.quirks = dict.fromkeys(range(2), "wrong")
    outcome = world.run(TRAIN)
    assert outcome.verdicts == {"n1": "INTERRUPTED", "n2": "FAILED"}
    assert "no result has a majority" in outcome.reasons["n1"]


@pytest.mark.parametrize(
    ("rival", "verdicts"),
    [
        (Run("burn_in", timer=True, elsewhere=True), ("verified", "skipped")),
        (Run("burn_in", elsewhere=True), ("INTERRUPTED", "verified")),
    ],
)
def test_a_load_is_judged_by_one_run(simulate, monkeypatch, rival, verdicts):
    outcomes = []
    monkeypatch.setitem(faults.KINDS, "second controller", lambda world, *_: not outcomes.append(world.run(rival)))
    world = simulate(Fleet(("amd",)))
    first = world.run(Run("burn_in", faults=(Fault("second controller", "follow"),)))
    assert (first.verdicts["n1"], outcomes[0].verdicts["n1"], is_out(world)) == (*verdicts, False)


def test_a_timer_gives_back_a_busy_node_that_a_killed_one_has_gated(simulate, quick_scheduler):
    were_out = []
    for call in range(3, 10):
        world = simulate(Fleet(("amd",)))
        struck = Fault("arriving pods", "drain", call=call), Fault("kill", "drain", call=call, after=True)
        world.run(Run("burn_in", timer=True, idle=0, pause=60, faults=struck))
        were_out.append(is_out(world) and bool(world.cluster.workloads("n1")))
        assert (world.run(Run("burn_in", timer=True, pause=400)).status, is_out(world)) == (0, False)
    assert any(were_out)


def test_a_longer_pass_of_a_lower_level_satisfies_the_timer_that_asked_for_it(simulate):
    world = simulate(Fleet(("amd",)))
    world.run(TRAIN)
    verdicts = [world.run(Run("burn_in", timer=True, idle=0, pause=60), burn_in_duration=20).verdicts for _ in range(2)]
    assert verdicts == [{"n1": "verified"}, {"n1": "skipped"}]
