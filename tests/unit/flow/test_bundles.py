"""Runs with accel_bundle, on simulated nodes that can pull no image."""

import itertools
import pickle

import pytest

from tests.simulation import runner
from tests.simulation.history import Fault, Fleet, Run
from tests.simulation.oracle import is_available

FLEET = Fleet(("amd",), offline=True)
BUSYBOX = "docker.io/library/busybox:1.37.0"
COLLECTED = Fault("collected images", node=0)


def test_each_vendors_bare_node_gets_its_images(simulate):
    world = simulate(Fleet(("amd", "nvidia", "ascend"), bare=True, offline=True))
    planned = world.run(Run("node_setup", check=True))
    assert ("it would get from the bundle" in planned.output, world.machines["n1"].images.names) == (True, set())
    assert set(world.run(Run("node_setup")).verdicts.values()) == {"verified"}


def test_without_the_variable_such_a_node_cannot_be_verified(simulate):
    world = simulate(Fleet(("amd",), bare=True, offline=True))
    assert world.run(Run("node_setup"), accel_bundle=None).verdicts == {"n1": "FAILED"}


def test_a_converged_node_gets_a_collected_image_with_no_drain(simulate):
    world = simulate(FLEET)
    outcome = world.run(Run("node_setup", faults=(COLLECTED,)), accel_allow_drain=False)
    assert (outcome.status, outcome.changed, world.oracle.evicted) == (0, {"n1": ["images"]}, [])
    assert BUSYBOX in world.machines["n1"].images.names


def test_a_damaged_bundle_is_refused_before_the_drain(simulate):
    world = simulate(Fleet(("amd", "nvidia"), offline=True))
    outcome = world.run(Run("rolling_upgrade", 1, faults=(Fault("damaged bundle", node=0),)))
    assert (set(outcome.verdicts.values()), world.oracle.evicted) == ({"REFUSED"}, [])
    assert "images/sha256/" in outcome.reasons["n1"]


def test_an_image_that_the_bundle_lacks_is_refused_unless_the_node_has_it(simulate):
    world = simulate(FLEET)
    world.bundle.images -= {BUSYBOX}
    assert world.run(Run("rolling_upgrade", 1)).verdicts == {"n1": "verified"}
    outcome = world.run(Run("rolling_upgrade", 2, faults=(COLLECTED,)))
    assert (outcome.verdicts, f"lacks the image {BUSYBOX}" in outcome.reasons["n1"]) == ({"n1": "REFUSED"}, True)


def test_age_only_warns(simulate):
    outcome = simulate(FLEET).run(Run("rolling_upgrade", 1, pause=400 * 86400))
    assert (outcome.verdicts, "the bundle is 400 days old" in outcome.output) == ({"n1": "verified"}, True)


def test_a_rollback_does_without_the_server(simulate):
    world = simulate(Fleet(("amd",), upgraded=True, offline=True))
    assert world.run(Run("rollback", 1, faults=(Fault("bundle down", node=0, size=2),))).verdicts == {"n1": "verified"}


def test_images_that_are_collected_during_the_change_return_for_the_verification(simulate):
    outcome = simulate(FLEET).run(Run("rolling_upgrade", 1, faults=(Fault("collected images", "apply"),)))
    assert (outcome.verdicts, "images" in outcome.changed["n1"]) == ({"n1": "verified"}, True)


def test_a_server_that_fails_then_undoes_nothing(simulate):
    world = simulate(FLEET)
    faults = (Fault("collected images", "apply"), Fault("bundle down", "apply", size=2))
    assert world.run(Run("rolling_upgrade", 1, faults=faults)).verdicts == {"n1": "INTERRUPTED"}
    assert world.run(Run("rolling_upgrade", 1, pause=4000)).verdicts == {"n1": "verified"}


def test_another_os_release_is_refused(simulate):
    world = simulate(Fleet(("amd",), system="ubuntu", offline=True))
    outcome = world.run(Run("rolling_upgrade", next_os=True))
    assert (outcome.verdicts, world.oracle.evicted) == ({"n1": "REFUSED"}, [])
    assert "a bundle cannot hold" in outcome.reasons["n1"]


@pytest.mark.parametrize("after", [False, True])
def test_a_kill_at_each_image_is_finished_by_the_same_command(simulate, after):
    bare = pickle.dumps(simulate(Fleet(("nvidia",), bare=True, offline=True)))
    for call in itertools.count():
        world = pickle.loads(bare)
        if world.run(Run("node_setup", faults=(Fault("kill", "prepare", 0, call, after, "load_image"),))).status == 0:
            break
        runner.converge(world, Run("node_setup"))
        assert (world.oracle.violations, is_available(world.cluster.node("n1"))) == ([], True)
    assert call >= 3
