"""Nodes that are out of service before a roll-out, and that it may bring back. On the simulation."""

from tests.simulation.history import Fault, Fleet, Run

KILLED_IN_THE_SECOND_DRAIN = Run("node_setup", faults=(Fault("kill", "drain", turn=1),))


def test_a_gated_node_that_uses_up_the_budget_goes_first(simulate):
    world = simulate(Fleet(("nvidia", "nvidia"), bare=True))
    world.run(KILLED_IN_THE_SECOND_DRAIN)
    outcome = world.run(Run("rolling_upgrade"))
    assert outcome.verdicts == {"n1": "verified", "n2": "verified"}
    assert "Wave 1 of 2: n1\n" in outcome.output


def test_it_still_goes_last_where_the_others_have_room(simulate):
    world = simulate(Fleet(("amd", "amd"), budget=2))
    world.machines["n1"].lose_device(until_reboot=True)
    assert world.run(Run("node_setup")).verdicts == {"n1": "FAILED", "n2": "ok"}
    outcome = world.run(Run("rolling_upgrade", target=1))
    assert "Wave 1 of 2: n2\n" in outcome.output


def test_the_others_do_not_start_if_it_does_not_come_back(simulate):
    world = simulate(Fleet(("amd", "amd")))
    world.machines["n1"].lose_device(until_reboot=False)
    world.run(Run("node_setup"))
    assert world.run(Run("rolling_upgrade", target=1)).verdicts == {"n1": "FAILED", "n2": "NOT STARTED"}


def test_an_unfinished_node_that_serves_again_waits_for_its_gated_peer(simulate):
    world = simulate(Fleet(("amd", "amd")))
    world.run(Run("rolling_upgrade", handler="extra", limit=0, faults=(Fault("deleted Node", "verify"),)))
    world.run(Run("rolling_upgrade", handler="extra", limit=1, faults=(Fault("kill", "verify"),)))
    world.machines["n1"].power_cut()  # after which it registers, with no gate
    outcome = world.run(Run("node_setup", handler="extra", pause=400))
    assert (outcome.verdicts, world.oracle.violations) == ({"n1": "verified", "n2": "verified"}, [])


def test_an_unfinished_node_is_dealt_with_though_it_leaves_the_others_no_room(simulate):
    world = simulate(Fleet(("ascend", "ascend"), bare=True))
    world.run(Run("node_setup", faults=(Fault("deleted Node", "verify"),)))
    world.machines["n1"].power_cut()  # it falls back from its first trial, and has no stack to return to
    again = Run("rolling_upgrade", target=1, pause=400)
    assert world.run(again).verdicts == {"n1": "FAILED", "n2": "REFUSED"}
    assert world.run(again, accel_retry_failed=True).verdicts == {"n1": "verified", "n2": "verified"}
