"""A boot that hangs, and a device that only a cold boot brings back, on simulated nodes with BMCs."""

import itertools
import pickle

import pytest

from tests.simulation import controller, runner
from tests.simulation.history import Fault, Fleet, Run
from tests.simulation.oracle import is_available

FLEET = Fleet(("amd",), bmcs=1)
HANG = Fault("hang", node=0, size=1)


def upgrade(*faults, **options):
    return Run("rolling_upgrade", 1, faults=(HANG, *faults), **options)


def serves(world):
    return is_available(world.cluster.node("n1"))


def test_a_trial_that_hangs_is_cycled_and_rolled_back(simulate):
    world = simulate(FLEET)
    before = world.machines["n1"].stack()
    outcome = world.run(upgrade())
    assert outcome.verdicts == {"n1": "ROLLED BACK"}
    assert "It hung, and was power-cycled" in outcome.reasons["n1"]
    assert (world.bmcs["n1"].service.resets, world.machines["n1"].stack()) == (["ForceOff", "On"], before)
    assert serves(world)
    assert "accel.nodes/awaited-boot" not in world.cluster.node("n1")["metadata"]["annotations"]


def test_without_an_address_the_bmc_is_never_asked(simulate):
    world = simulate(FLEET)
    world.bmcs["n1"].service.requests.clear()
    assert world.run(upgrade(), accel_bmc_address=None).verdicts == {"n1": "UNREACHABLE"}
    assert world.bmcs["n1"].service.requests == []


def test_another_hosts_bmc_is_refused_before_the_drain(simulate):
    world = simulate(Fleet(("amd", "amd"), bmcs=1))
    outcome = world.run(upgrade(limit=0), **world.bmcs["n2"].variables)
    assert (outcome.verdicts, world.oracle.evicted) == ({"n1": "REFUSED"}, [])
    assert "is another host's" in outcome.reasons["n1"]
    assert world.bmcs["n2"].service.resets == []


def test_a_node_goes_on_without_a_bmc_that_is_down(simulate):
    outcome = simulate(FLEET).run(Run("rolling_upgrade", 1, faults=(Fault("BMC down", node=0, size=2),)))
    assert outcome.verdicts == {"n1": "verified"}
    assert "it goes on without its BMC" in outcome.output


@pytest.mark.parametrize(
    "run",
    [
        upgrade(Fault("firmware update", node=0, size=1)),
        upgrade(Fault("firmware update", "reboot", on="is booting", call=3)),
        upgrade(hooks=True),
    ],
    ids=["scheduled", "begun in the boot", "after the hook drained"],
)
def test_no_cycle_cuts_into_firmware(simulate, run):
    world = simulate(FLEET)
    assert world.run(run).verdicts == {"n1": "UNREACHABLE"}
    assert world.bmcs["n1"].service.resets == []


def test_a_node_that_runs_and_only_lacks_ssh_is_not_cycled(simulate):
    world = simulate(FLEET)
    lose_ssh = Fault("lost SSH", "reboot", on="is booting", size=2)
    outcome = world.run(Run("rolling_upgrade", 1, faults=(lose_ssh,)), accel_reboot_timeout=200)
    assert "It has booted meanwhile" in outcome.reasons["n1"]
    assert world.bmcs["n1"].service.resets == []


def test_recovery_ends_with_a_cold_boot(simulate):
    world = simulate(FLEET)
    assert world.run(Run("recover", faults=(Fault("stuck device", node=0),))).verdicts == {"n1": "verified"}
    assert world.bmcs["n1"].service.resets == ["GracefulShutdown", "On"]


def test_a_cold_boot_that_does_not_help_is_not_repeated(simulate):
    world = simulate(FLEET)
    first = world.run(Run("recover", faults=(Fault("lost device", node=0, size=2),)))
    assert "and a power cycle did not mend it" in first.reasons["n1"]
    assert world.run(Run("recover")).verdicts == {"n1": "FAILED"}
    assert world.bmcs["n1"].service.resets == ["GracefulShutdown", "On"]


@pytest.mark.parametrize("after", [False, True])
@pytest.mark.parametrize(
    ("playbook", "cause"), [("rolling_upgrade", HANG), ("recover", Fault("stuck device", node=0))], ids=["hang", "cold"]
)
def test_a_run_that_is_killed_at_any_write_leaves_no_node_off(simulate, playbook, cause, after):
    for on in ("ResetType", "PATCH"):
        for call in itertools.count():
            world = simulate(FLEET)
            kill = Fault("kill", "reboot", on=on, call=call, after=after)
            if world.run(Run(playbook, 1, faults=(cause, kill))).status is not None:
                assert call >= 2
                break
            world.run(Run(playbook, 1, pause=400))
            assert world.machines["n1"].up, f"{kill}"
            runner.converge(world, Run("node_setup"))


def test_the_password_is_in_nothing_that_a_run_keeps(simulate, monkeypatch):
    world, kept = simulate(FLEET), []
    monkeypatch.setattr(controller.store, "_write", lambda *pair: (kept.append(pair), controller._put(*pair)))
    outcome = world.run(upgrade())
    everything = pickle.dumps((kept, outcome, world.cluster.node("n1"), world.machines["n1"].files.lasting()))
    assert b"n1-bmc.example" in everything
    assert world.bmcs["n1"].service.password.encode() not in everything
