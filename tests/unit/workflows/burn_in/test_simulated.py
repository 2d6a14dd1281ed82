"""Burn-in through the real playbooks, on simulated nodes."""

import json
import re

import pytest

from tests.simulation.history import Fault, Fleet, Run

VENDORS = ("amd", "nvidia", "ascend")
LABEL = "accel.nodes/burn-in"
QUICK = {"burn_in_level": "quick"}


def labels(world, host="n1"):
    return world.cluster.node(host)["metadata"]["labels"]


def is_out(world, host="n1"):
    return world.cluster.node(host)["spec"].get("unschedulable", False)


def journal(world, host="n1"):
    return json.loads(world.machines[host].read("/var/lib/accel-nodes/journal.json"))


def loads(world):
    return sum(text.startswith("n1 load") for _, text in world.log)


@pytest.mark.parametrize("vendor", VENDORS)
@pytest.mark.parametrize("playbook", ["burn_in", "node_setup"])
def test_a_healthy_node_passes_after_one_load(simulate, vendor, playbook):
    world = simulate(Fleet((vendor,)))
    assert world.run(Run(playbook), **QUICK).verdicts == {"n1": "verified"}
    assert (labels(world)[LABEL], labels(world)[f"{LABEL}-fabric"], loads(world)) == ("quick", "untested", 1)


def test_a_load_outlives_its_controller(simulate):
    world = simulate(Fleet(("amd",)))
    assert world.run(Run("burn_in", faults=(Fault("kill", "follow"),)), **QUICK).status is None
    assert (world.run(Run("burn_in"), **QUICK).verdicts, loads(world)) == ({"n1": "verified"}, 1)


@pytest.mark.parametrize("vendor", VENDORS)
@pytest.mark.parametrize(("fault", "reason"), [("lost device", "sensor"), ("power cut", "restarted")])
def test_a_fault_under_load_fails_the_node(simulate, vendor, fault, reason):
    world = simulate(Fleet((vendor,)))
    outcome = world.run(Run("burn_in", faults=(Fault(fault, "follow"),)), **QUICK)
    assert (outcome.verdicts, is_out(world)) == ({"n1": "FAILED"}, True)
    assert reason in outcome.output


def test_a_node_with_an_unfinished_change_is_refused_alone(simulate):
    world = simulate(Fleet(("amd", "amd"), budget=2))
    world.run(Run("rolling_upgrade", 1, faults=(Fault("kill", "reboot"),)))
    assert world.run(Run("burn_in")).verdicts == {"n1": "REFUSED", "n2": "verified"}


@pytest.mark.parametrize(
    ("tags", "skipped", "count"),
    [
        ("all", "", 1),
        ("all", "burn_in", 0),
        ("burn_in", "", 1),
        ("device_plugins", "", 0),
        ("all", "device_plugins", 1),
    ],
)
def test_tags_choose_the_burn_in_of_a_set_up(simulate, tags, skipped, count):
    world = simulate(Fleet(("amd",)))
    outcome = world.run(Run("node_setup"), ansible_run_tags=[tags], ansible_skip_tags=[skipped], **QUICK)
    assert (outcome.status, loads(world), is_out(world)) == (0, count, False)


def replaced(world):
    """Swap the last device, and give its old and its new serial number."""
    devices = world.machines["n1"].devices
    old = devices.serial(1)
    world.machines["n1"].replace_device()
    return old, devices.serial(1)


@pytest.mark.parametrize("vendor", VENDORS)
def test_a_replaced_device_keeps_a_burnt_in_node_out_until_it_passes_again(simulate, vendor):
    world = simulate(Fleet((vendor,)))
    world.run(Run("burn_in"))
    old, new = replaced(world)
    kind = "UUID" if vendor == "nvidia" else "serial number"
    for run in (Run("node_setup"), Run("rolling_upgrade", 1), Run("rollback")):
        outcome = world.run(run)
        assert (outcome.verdicts, is_out(world)) == ({"n1": "FAILED"}, True)
        said = f"0000:12:00.0 was replaced: its {kind} was .*{old} and is .*{new}.*burn_in.yml"
        assert re.search(said, outcome.reasons["n1"])
    assert (world.run(Run("burn_in")).verdicts, is_out(world)) == ({"n1": "verified"}, False)
    assert world.run(Run("node_setup")).verdicts == {"n1": "ok"}


def test_a_recovery_does_not_release_a_replaced_device(simulate):
    world = simulate(Fleet(("amd",)))
    world.run(Run("burn_in"))
    replaced(world)
    world.machines["n1"].lose_device(until_reboot=True)
    assert (world.run(Run("recover")).verdicts, is_out(world)) == ({"n1": "FAILED"}, True)
    assert "was replaced" in world.run(Run("node_setup")).reasons["n1"]


def test_a_set_up_that_asks_for_a_level_burns_the_new_device_in_itself(simulate):
    world = simulate(Fleet(("amd",)))
    world.run(Run("burn_in"))
    replaced(world)
    assert (world.run(Run("node_setup"), **QUICK).verdicts, loads(world)) == ({"n1": "verified"}, 2)


def test_a_node_that_was_never_burnt_in_is_released_with_both_serial_numbers_on_record(simulate):
    world = simulate(Fleet(("amd",)))
    old, new = replaced(world)
    outcome = world.run(Run("node_setup"))
    assert outcome.verdicts == {"n1": "verified"}
    assert f"0000:12:00.0 was replaced: its serial number was {old} and is {new}" in outcome.output
    assert [(each["old"], each["new"]) for each in journal(world)["replacements"]] == [(old, new)]


@pytest.mark.parametrize("vendor", VENDORS)
def test_a_new_driver_is_no_replacement(simulate, vendor):
    world = simulate(Fleet((vendor,)))
    world.run(Run("burn_in"))
    for run in (Run("rolling_upgrade", 2), Run("rollback")):
        outcome = world.run(run)
        assert (outcome.verdicts, "replaced" in outcome.output) == ({"n1": "verified"}, False)
