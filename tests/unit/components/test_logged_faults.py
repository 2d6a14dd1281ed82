"""A fault in the kernel log counts until the next boot, even once the log has rotated. On the simulation."""

import pytest

from tests.simulation.history import Fleet, Run
from tests.simulation.node.devices import CLEAN_LOG

XID = "[  100.000000] NVRM: Xid (PCI:0000:11:00): 79, pid=1, GPU has fallen off the bus."


@pytest.fixture
def node(simulate, monkeypatch):
    """Give a function that runs a playbook while the node's log reads as it is told."""
    world = simulate(Fleet(("nvidia",)))
    devices = world.machines["n1"].devices
    condition = devices.condition

    def run(playbook="node_setup", variables=None, **log):
        monkeypatch.setattr(devices, "kernel_log", lambda _: CLEAN_LOG | log)
        monkeypatch.setattr(devices, "condition", lambda: (*condition(), str(log)))  # or the last observation serves
        outcome = world.run(Run(playbook), **variables or {})
        run.reason = outcome.reasons.get("n1", "")
        return outcome.verdicts["n1"]

    return run


def test_a_rotation_does_not_mend_a_node(node):
    assert node(lines=[XID]) == "FAILED"
    for _ in range(2):
        assert node(wrapped=True) == "FAILED"
        assert (node.reason.count("pid=1"), node.reason.count("has since lost")) == (1, 1)


def test_a_recovery_that_may_not_reboot_remembers_too(node):
    assert node("recover", {"accel_allow_reboot": False}, lines=[XID]) == "FAILED"
    assert node(wrapped=True) == "FAILED"


def test_a_reboot_ends_the_fault(node):
    assert node(lines=[XID]) == "FAILED"
    assert node("recover", wrapped=True) == "verified"


@pytest.mark.parametrize(("variables", "wrapped"), [({"accel_verify_waive": ["kernel_log"]}, True), ({}, False)])
def test_a_waiver_or_a_whole_log_without_the_fault_ends_it_for_good(node, variables, wrapped):
    assert node(lines=[XID]) == "FAILED"
    assert node(variables=variables, wrapped=wrapped) == "verified"
    assert node(wrapped=True) == "ok"


def test_a_log_that_could_not_be_read_is_no_lasting_fault(node):
    assert node(source=None, error="synthetic") == "FAILED"
    assert node(wrapped=True) == "verified"
