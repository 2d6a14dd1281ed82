"""A boot that hangs, and a device that only a cold boot brings back, on simulated nodes with BMCs."""

import itertools
import pickle

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._core.errors import Hung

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


def test_no_cycle_follows_a_maintenance_in_which_the_node_was_booted(simulate):
    world = simulate(FLEET)
    world.run(Run("maintenance", state="drained", limit=0))
    world.machines["n1"].power_cut()
    assert world.run(Run("maintenance", state="released", limit=0, pause=400)).verdicts == {"n1": "verified"}
    assert (world.run(upgrade()).verdicts, world.bmcs["n1"].service.resets) == ({"n1": "UNREACHABLE"}, [])


def test_a_bmc_that_falls_silent_with_the_power_off_is_outlasted(simulate):
    world = simulate(FLEET)
    outcome = world.run(upgrade(Fault("BMC down", "reboot", on="ForceOff", after=True, size=1)))
    assert (outcome.verdicts, world.bmcs["n1"].service.resets) == ({"n1": "ROLLED BACK"}, ["ForceOff", "On"])


def test_a_bmc_that_is_lost_in_a_hang_is_not_blamed_on_ssh(simulate):
    outcome = simulate(FLEET).run(upgrade(Fault("BMC down", "reboot", on="is booting", call=3, size=2)))
    assert ("does not answer" in outcome.reasons["n1"], "ssh:" in outcome.reasons["n1"]) == (True, False)


def test_a_rerun_cuts_no_boot_that_applies_bios_changes(simulate):
    world = simulate(FLEET)
    world.run(upgrade(Fault("kill", "reboot", on="is booting", call=3)))
    world.timeline.advance(4000)
    world.bmcs["n1"]._boots = world.machines["n1"].boots  # or the boot that hangs would apply the change
    world.bmcs["n1"].service.stage_bios("Sriov", "Disabled")
    assert "pending BIOS changes" in world.run(Run("rolling_upgrade", 1)).reasons["n1"]
    assert world.bmcs["n1"].service.resets == []


def test_a_reboot_in_which_ssh_connects_and_blocks_is_cycled_too(simulate, monkeypatch):
    reboot = controller._Task.reboot

    def block(task, timeout):
        if (result := reboot(task, timeout)).get("failed"):
            raise Hung("It has not finished a call")
        return result

    monkeypatch.setattr(controller._Task, "reboot", block)
    assert simulate(FLEET).run(upgrade()).verdicts == {"n1": "ROLLED BACK"}


def test_a_control_plane_host_gets_no_cold_start(simulate):
    world = simulate(FLEET)
    world.cluster.node("n1")["metadata"]["labels"]["node-role.kubernetes.io/control-plane"] = ""
    outcome = world.run(Run("recover", faults=(Fault("stuck device", node=0),)), accel_allow_control_plane=True)
    assert ("it is a control-plane host" in outcome.output, world.bmcs["n1"].service.resets) == (True, [])


@pytest.mark.parametrize("moment", ["BMC", "n1 transaction"])
def test_no_load_starts_under_a_pod_that_came_while_the_burn_in_got_ready(simulate, moment):
    world = simulate(Fleet(("amd",), bmcs=4))
    world.run(Run("burn_in", faults=(Fault("arriving pods", "start", size=2, on=moment),)))
    assert (world.struck, world.oracle.violations) == (["arriving pods"], [])
