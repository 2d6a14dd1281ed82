"""Planned maintenance on the simulation, whose oracle sees to it that no other run works on a node that is out."""

import pytest

from tests.simulation.history import MAINTENANCE, Fault, Fleet, Run
from tests.simulation.oracle import is_available

TWO = Fleet(("amd", "nvidia"))
OUT, BACK = Run("maintenance", limit=0, state="drained"), Run("maintenance", limit=0, state="released")


@pytest.mark.parametrize("playbook", MAINTENANCE)
@pytest.mark.parametrize("vendor", ["amd", "nvidia", "ascend"])
def test_a_node_goes_out_and_returns_verified(simulate, playbook, vendor):
    world = simulate(Fleet((vendor,)))
    assert world.run(Run(playbook, state="drained", check=True)).verdicts == {"n1": "would change"}
    assert world.run(Run(playbook, state="drained")).verdicts == {"n1": "drained"}
    again = world.run(Run(playbook, state="drained"))
    assert (again.verdicts, again.changed) == ({"n1": "drained"}, {"n1": []})
    world.machines["n1"].power_cut()
    world.timeline.advance(300)
    assert not world.cluster.workloads("n1")
    assert world.run(Run(playbook, state="released")).verdicts == {"n1": "verified"}
    assert is_available(world.cluster.node("n1"))
    assert world.run(Run(playbook, state="released")).verdicts == {"n1": "skipped"}
    assert world.run(Run("node_setup")).verdicts == {"n1": "ok"}


@pytest.mark.parametrize("playbook", ["node_setup", "rolling_upgrade", "rollback", "recover", "burn_in"])
def test_every_other_playbook_skips_it(simulate, playbook):
    world = simulate(TWO)
    world.run(OUT, accel_maintenance_reason="a new fan")
    outcome = world.run(Run(playbook, target=1, faults=(Fault("lost device", node=0),)))
    assert (outcome.status, outcome.verdicts["n1"], outcome.result_file["already_out"]) == (0, "skipped", ["n1"])
    assert "by ops@one: a new fan" in outcome.results["n1"]["reason"]


@pytest.mark.parametrize("fault", [Fault("lost SSH", node=0, size=2), Fault("deleted Node", node=0)])
def test_either_record_is_enough(simulate, fault):
    world = simulate(TWO)
    world.run(OUT)
    if fault.kind == "deleted Node":
        world.cluster.delete_node("n1")
        world.machines["n1"].power_cut()
    faults = (fault,) if fault.kind == "lost SSH" else ()
    outcome = world.run(Run("rolling_upgrade", target=1, pause=300, faults=faults))
    assert outcome.verdicts == {"n1": "skipped", "n2": "verified"}


def test_a_run_that_has_no_other_host_fails(simulate):
    world = simulate(TWO)
    world.run(OUT)
    outcome = world.run(Run("node_setup", limit=0))
    assert outcome.verdicts == {"n1": "REFUSED"} and "accel_maintenance=released" in outcome.reasons["n1"]


def test_more_nodes_than_the_budget_allows_are_all_refused(simulate):
    world = simulate(Fleet(("amd", "amd")))
    assert world.run(Run("maintenance", state="drained")).verdicts == {"n1": "REFUSED", "n2": "REFUSED"}


def test_a_node_that_has_lost_its_labels_counts_in_its_pool_while_it_is_out(simulate):
    world = simulate(Fleet(("amd", "amd")))
    world.cluster.delete_node("n1")
    world.machines["n1"].power_cut()
    assert world.run(Run("maintenance", state="drained", limit=0, pause=400)).verdicts == {"n1": "drained"}
    assert world.run(Run("maintenance", state="drained", limit=1)).verdicts == {"n2": "REFUSED"}


def test_a_node_that_returns_with_a_fault_stays_out_and_may_be_recovered(simulate):
    world = simulate(TWO)
    world.run(OUT)
    world.machines["n1"].lose_device(until_reboot=True)
    outcome = world.run(BACK)
    assert (outcome.verdicts, outcome.result_file["outcome"]) == ({"n1": "FAILED"}, "stopped")
    assert not is_available(world.cluster.node("n1"))
    assert world.run(Run("recover")).verdicts["n1"] == "verified"


def test_a_drain_that_was_interrupted_is_undone_by_a_return(simulate):
    world = simulate(TWO)
    world.cluster.remove("serve-n1")
    world.run(Run("maintenance", limit=0, state="drained", faults=(Fault("kill", "apply"),)))
    assert world.run(BACK).verdicts == {"n1": "verified"}


@pytest.mark.parametrize(
    ("fleet", "run", "cause"),
    [
        (TWO, Run("maintenance"), "accel_maintenance is not set"),
        (Fleet(("amd",), bare=True), OUT, "never been verified"),
    ],
)
def test_refusals(simulate, fleet, run, cause):
    outcome = simulate(fleet).run(run)
    assert outcome.verdicts["n1"] == "REFUSED" and cause in outcome.reasons["n1"]
