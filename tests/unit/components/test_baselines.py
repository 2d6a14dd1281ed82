"""What the flow records for a later loss to show, on the simulation."""

import json

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._components.amd.vendor import Amd

from tests.simulation.history import Fault, Fleet, Run

JOURNAL = "/var/lib/accel-nodes/journal.json"
UNDECLARED = {"accel_device_count": None}


def test_a_short_node_is_refused_untouched_even_in_a_run_of_its_own(simulate):
    world = simulate(Fleet(("amd", "amd"), bare=True))
    world.machines["n2"].lose_device(until_reboot=False)
    before = world.machines["n2"].fingerprint()
    assert world.run(Run("node_setup"), **UNDECLARED).verdicts == {"n1": "verified", "n2": "REFUSED"}
    outcome = world.run(Run("node_setup", limit=1), **UNDECLARED)
    assert (outcome.verdicts, world.machines["n2"].fingerprint()) == ({"n2": "REFUSED"}, before)
    assert "accel_device_count" in outcome.reasons["n2"]
    assert not world.cluster.node("n2")["spec"].get("unschedulable")


def test_a_device_that_is_lost_during_the_first_set_up_fails_it(simulate):
    world = simulate(Fleet(("amd",), bare=True))
    outcome = world.run(Run("node_setup", faults=(Fault("lost device", "reboot", size=2),)), **UNDECLARED)
    assert (outcome.verdicts, "count" in outcome.reasons["n1"]) == ({"n1": "FAILED"}, True)


@pytest.mark.parametrize(
    ("bare", "check", "verdict", "recorded"),
    [(True, False, "verified", True), (False, False, "ok", True), (False, True, "ok", False)],
)
def test_a_pass_records_the_ports_with_or_without_a_gate(simulate, monkeypatch, bare, check, verdict, recorded):
    world = simulate(Fleet(("amd",), bare=bare))
    machine = world.machines["n1"]
    monkeypatch.setattr(Amd, "ports", lambda *_: {"0": 400.0} if machine.healthy() else {}, raising=False)
    assert world.run(Run("node_setup"), check=check).verdicts == {"n1": verdict}
    assert json.loads(machine.read(JOURNAL))["ports"] == ({"amd": {"0": 400.0}} if recorded else {})
