"""One node, killed or failing in each phase. Each test aims at the other of two stacks."""

import pytest

from tests.integration.fleet import KERNEL, NEW_KERNEL

pytestmark = pytest.mark.long

STACKS = {KERNEL: "6.4.1", NEW_KERNEL: "6.4.3"}


@pytest.fixture(scope="module", autouse=True)
def serving(fleet):
    fleet.succeed("node_setup", rocm_version=STACKS[KERNEL])
    fleet.deploy("serve", 1, gpus=1)


@pytest.fixture
def node(fleet):
    yield fleet.lab.node("n1")
    fleet.lab.node("n1").repair()


@pytest.fixture
def here(fleet):
    return fleet.stack("n1")


@pytest.fixture
def goal(here):
    (kernel,) = STACKS.keys() - {here[0]}
    return {"kernel_version": kernel, "rocm_version": STACKS[kernel]}


def assert_arrived(fleet, goal):
    fleet.assert_serves("n1", goal["kernel_version"], goal["rocm_version"])


def kill_when(fleet, playbook, goal, pattern, condition=lambda: True):
    process = fleet.start(playbook, **goal)
    seen = fleet.read_until(process, pattern)
    fleet.wait(condition, "the moment to kill")
    fleet.kill(process, seen)


def once(node, command):
    """Polled on the node, since some of these moments last only a second or two."""
    return lambda: node.run(["timeout", "120", "sh", "-c", f"until {command}; do sleep 0.05; done"]).returncode == 0


def in_dpkg(node):
    return once(node, "pgrep -f amdgpu-dkms[.]postinst")


def test_kill_in_each_phase_then_the_same_command(fleet, node, here, goal):
    """Each rerun has to get past the last kill to reach the next."""
    packages, boots = fleet.packages("n1"), len(node.boots())
    node.fault("slow-dpkg", seconds=12)
    kill_when(fleet, "rolling_upgrade", goal, "solving and downloading")
    assert not fleet.is_gated("n1")
    kill_when(fleet, "rolling_upgrade", goal, r"n1 .* drain")
    assert fleet.is_gated("n1")
    kill_when(fleet, "rolling_upgrade", goal, r"n1 .* apply", in_dpkg(node))
    kill_when(fleet, "rolling_upgrade", goal, r"reboot into", once(node, "grep -q trial /boot/grub/grubenv"))
    kill_when(fleet, "rolling_upgrade", goal, r"reboot into", lambda: len(node.boots()) > boots)
    node.wait_for_boot()
    kill_when(fleet, "rolling_upgrade", goal, r"n1 .* verify")
    assert fleet.is_gated("n1")
    kill_when(
        fleet, "rolling_upgrade", goal, r"n1 .* verify", once(node, "grep -qw commit /var/lib/accel-nodes/journal.json")
    )
    fleet.succeed("rolling_upgrade", **goal)
    assert_arrived(fleet, goal)
    assert len(node.boots()) == boots + 1

    # The record of the old stack has survived all of that, and so does a killed rollback.
    kill_when(fleet, "rollback", goal, r"n1 .* roll back", in_dpkg(node))
    run = fleet.succeed("rollback", **goal)
    assert "does not undo device firmware" in run.output
    fleet.assert_serves("n1", *here)
    assert fleet.packages("n1") == packages
    assert fleet.succeed("rollback", **goal).verdicts == {"n1": "skipped"}


@pytest.mark.parametrize("victim", ["^sshd: root", "^/usr/bin/python3[.0-9]*$"], ids=["ssh", "the task"])
def test_contact_lost_in_the_middle_of_dpkg_rolls_nothing_back(fleet, node, goal, victim):
    node.fault("slow-dpkg", seconds=6)
    process = fleet.start("rolling_upgrade", **goal)
    seen = fleet.read_until(process, r"n1 .* apply")
    fleet.wait(in_dpkg(node), "dpkg")
    node.console(f"timeout 20 sh -c 'until pkill -KILL -f \"{victim}\"; do sleep 0.05; done'")
    run = fleet.finish(process, seen)
    if run.status != 0:  # only a run that is already following the job takes it up again
        assert run.verdicts == {"n1": "UNREACHABLE"}
        fleet.succeed("rolling_upgrade", **goal)
    assert_arrived(fleet, goal)


def test_power_cut_in_the_middle_of_dpkg(fleet, node, here, goal):
    node.fault("slow-dpkg", seconds=30)
    kill_when(fleet, "rolling_upgrade", goal, r"n1 .* apply", in_dpkg(node))
    node.stop()
    node.repair()
    node.start()
    assert fleet.sh("n1", "uname -r") == here[0]
    assert "amdgpu-dkms" in fleet.sh("n1", "dpkg --audit")
    fleet.succeed("rolling_upgrade", **goal)
    assert_arrived(fleet, goal)


def test_module_that_does_not_build_under_the_drain_means_no_reboot(fleet, node, here, goal):
    node.fault("dkms-build-fails", when_kernel=goal["kernel_version"], when_driver=goal["rocm_version"])
    packages, boot_id = fleet.packages("n1"), fleet.boot_id("n1")
    run = fleet.play("rolling_upgrade", **goal, kernel_build_ahead=False)
    assert (run.status, run.verdicts) == (2, {"n1": "ROLLED BACK"})
    fleet.assert_serves("n1", *here)
    assert (fleet.packages("n1"), fleet.boot_id("n1")) == (packages, boot_id)


def test_fallback_that_the_controller_missed_is_rolled_back_and_needs_a_retry(fleet, node, here, goal):
    node.fault("no-network", when_kernel=goal["kernel_version"])
    boots = len(node.boots())
    kill_when(
        fleet, "rolling_upgrade", {**goal, "kernel_trial_timeout": 5}, "reboot into", lambda: len(node.boots()) > boots
    )
    node.wait_for_boot()
    assert [boot["kernel"] for boot in node.boots()[boots:]] == [goal["kernel_version"], here[0]]

    run = fleet.play("rolling_upgrade", **goal)
    assert (run.status, run.verdicts) == (2, {"n1": "ROLLED BACK"})
    assert "fell back" in run.output
    fleet.assert_serves("n1", *here)
    assert "accel_retry_failed=true" in fleet.play("rolling_upgrade", **goal).output
    assert fleet.succeed("rolling_upgrade", "--check", **goal, accel_retry_failed=True).verdicts == {
        "n1": "would change"
    }
