"""Modules are compiled while the node serves, on the simulation."""

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._flow import build_ahead

from tests.simulation.history import Fault, Fleet, Run
from tests.simulation.oracle import is_available

ONE, THREE = Fleet(("amd",)), Fleet(("amd",) * 3)
DAY = 24 * 3600


def upgrade(*faults, **more):
    return Run("rolling_upgrade", target=3, faults=faults, **more)


def events(world, *words):
    return [
        text for _, text in world.log if not text.startswith(("RUN", "FAULT", " ")) and any(w in text for w in words)
    ]


def building(world):
    return [name for name, machine in world.machines.items() if machine.ahead.is_active]


def test_a_driver_that_does_not_compile_is_refused_before_the_gate(simulate):
    world = simulate(THREE)
    world.machines["n1"].failing_builds = 1
    outcome = world.run(upgrade(hooks=True))
    assert outcome.verdicts == {"n1": "REFUSED", "n2": "NOT STARTED", "n3": "NOT STARTED"}
    assert "does not compile for kernel" in outcome.reasons["n1"]
    assert (world.oracle.evicted, is_available(world.cluster.node("n1"))) == ([], True)
    assert [(hook, host) for hook, host, _ in outcome.hooks] == [("on_failure", "n1"), ("finished", "n1")]


def test_later_waves_build_before_the_first_is_out_and_nothing_is_left(simulate):
    world = simulate(THREE)
    assert set(world.run(upgrade()).verdicts.values()) == {"verified"}
    began = [text.split()[:2] for text in events(world, "build ahead", "evict")]
    assert began[:4] == [["n2", "build"], ["n3", "build"], ["n1", "build"], ["n1", "evict"]]
    assert (len(events(world, "build ahead")), building(world)) == (3, [])


def test_the_drain_compiles_nothing(simulate):
    world = simulate(ONE)
    world.run(upgrade(Fault("failed build", "drain", size=2)))
    assert (world.outcomes[-1][1].verdicts, world.machines["n1"].failing_builds) == ({"n1": "verified"}, 3)


@pytest.mark.parametrize(("step", "on"), [("start_build", "start_build"), ("await_build", "wait_build")])
def test_a_run_that_is_killed_in_the_early_build_leaves_it_to_the_next(simulate, step, on):
    world = simulate(THREE)
    assert world.run(upgrade(Fault("kill", step, on=on, after=True))).status is None
    assert building(world) and world.oracle.evicted == []
    assert set(world.run(upgrade()).verdicts.values()) == {"verified"}
    assert len(events(world, "build ahead")) == 3


@pytest.mark.parametrize(("window", "lifetime"), [(False, DAY), (True, 8 * DAY)])
def test_an_abandoned_roll_out_leaves_nothing_for_long(simulate, window, lifetime):
    world = simulate(THREE)
    world.run(upgrade(Fault("kill", "open_wave"), window=window))
    world.timeline.advance(lifetime - 2 * 3600)
    assert building(world) == ["n1", "n2", "n3"]
    world.timeline.advance(2 * 3600)
    assert building(world) == []


def test_a_failure_that_no_wave_has_seen_is_tried_again_by_the_next_run(simulate):
    world = simulate(THREE)
    for machine in world.machines.values():
        machine.failing_builds = 1
    assert world.run(upgrade()).verdicts["n2"] == "NOT STARTED"
    assert set(world.run(upgrade()).verdicts.values()) == {"verified"}


def test_a_build_that_a_power_cut_ends_is_left_to_the_drain(simulate):
    world = simulate(ONE)
    outcome = world.run(upgrade(Fault("power cut", "await_build", on="wait_build")))
    assert outcome.verdicts == {"n1": "verified"}
    assert "not all was built ahead: the build was ended" in outcome.results["n1"]["notes"]


def test_a_wave_does_not_wait_for_ever(simulate, monkeypatch):
    monkeypatch.setattr(build_ahead, "_PATIENCE", 1)
    world = simulate(ONE)
    outcome = world.run(upgrade())
    assert outcome.verdicts == {"n1": "verified"}
    assert any("had not ended" in note for note in outcome.results["n1"]["notes"])


@pytest.mark.parametrize("options", [{"check": True}, {"kernel_build_ahead": False}, {"accel_allow_drain": False}])
def test_nothing_is_built_ahead_unless_the_run_may_go_on(simulate, options):
    world = simulate(THREE)
    world.run(upgrade(), **options)
    assert events(world, "build ahead") == []


def test_a_new_kernel_argument_needs_no_build(simulate):
    world = simulate(ONE)
    assert world.run(Run("rolling_upgrade", args="quiet_boot")).verdicts == {"n1": "verified"}
    assert events(world, "build ahead") == []


def test_removal_ends_a_build_that_was_left(simulate):
    world = simulate(ONE)
    world.run(upgrade(Fault("kill", "open_wave")))
    assert (building(world), world.run(Run("uninstall")).verdicts) == (["n1"], {"n1": "removed"})
    assert building(world) == []


def test_a_node_whose_build_could_not_be_followed_is_not_drained(simulate):
    world = simulate(ONE)
    outcome = world.run(upgrade(Fault("lost SSH", "await_build", size=0), window=True))
    assert (outcome.verdicts, world.oracle.evicted) == ({"n1": "UNREACHABLE"}, [])


@pytest.mark.parametrize("fault", [Fault("failed build"), Fault("kill", "await_build", on="wait_build")])
def test_a_rollback_after_a_roll_out_that_ended_in_its_build_does_not_undo_the_one_before(simulate, fault):
    world = simulate(Fleet(("amd",), upgraded=True))
    stack = world.machines["n1"].stack()
    assert world.run(Run("rolling_upgrade", target=2, faults=(fault,))).status != 0
    assert (world.run(Run("rollback", target=1)).verdicts, world.machines["n1"].stack()) == ({"n1": "skipped"}, stack)
