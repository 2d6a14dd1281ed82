"""recover.yml: a fault that passes, one that lasts, one that keeps coming back, and too many at once."""

import pytest

from tests.integration.fleet import KERNEL

pytestmark = pytest.mark.long

PROFILES = ["ubuntu2204-mi210"] * 2
STACK = {"rocm_packages": ["amd-smi-lib"]}


@pytest.fixture(scope="module", autouse=True)
def serving(fleet):
    fleet.succeed("node_setup", **STACK)
    fleet.deploy("web", 1, nodeSelector=fleet.on("n1"))


def test_a_healthy_fleet_is_left_alone(fleet):
    before = fleet.everything("n1")
    run = fleet.succeed("recover")
    assert (run.verdicts, run.changed) == ({"n1": "ok", "n2": "ok"}, 0)
    assert fleet.everything("n1") == before


def test_nothing_is_touched_when_too_many_nodes_look_bad(fleet):
    fleet.lab.node("n1").fault("ecc", until="reset")
    fleet.lab.node("n2").fault("ecc", until="reboot")
    run = fleet.play("recover", accel_max_quarantined=1)
    assert run.verdicts == {"n1": "REFUSED", "n2": "REFUSED"}
    assert "2 serving nodes look faulty at once" in run.output
    assert not fleet.is_gated("n1") and not fleet.is_gated("n2")


def test_a_reset_is_tried_first_and_a_reboot_follows_only_where_it_was_not_enough(fleet):
    boots, pods = {name: fleet.boot_id(name) for name in ("n1", "n2")}, fleet.pods("web")
    run = fleet.succeed("recover", accel_max_quarantined=2, accel_max_unavailable=1)
    assert run.waves == [["n1"], ["n2"]]
    assert run.verdicts == {"n1": "verified", "n2": "verified"}
    assert [fleet.boot_id(name) == boot for name, boot in boots.items()] == [True, False]
    assert fleet.pods("web").keys().isdisjoint(pods)
    for name in boots:
        fleet.assert_serves(name, KERNEL, "6.4.3")
        assert [each["outcome"] for each in fleet.journal(name)["recoveries"]] == ["returned"]


def test_a_lasting_fault_stays_out_with_its_serial_and_is_not_rebooted_again(fleet):
    lost = fleet.sh("n2", "cat /sys/bus/pci/devices/0000:33:00.0/serial_number")
    fleet.lab.node("n2").fault("gpu-missing")
    assert fleet.play("recover").verdicts == {"n1": "ok", "n2": "FAILED"}
    assert fleet.is_gated("n2")
    assert f"Not answering: {lost}" in fleet.reason("n2")
    assert f"lost: 0000:33:00.0 with serial number {lost}" in fleet.reason("n2")
    assert "Cold power cycle, then replace" in fleet.reason("n2")
    boot = fleet.boot_id("n2")
    assert fleet.play("recover").verdicts["n2"] == "FAILED"
    assert "A reset and a reboot did not mend it" in fleet.reason("n2")
    assert fleet.boot_id("n2") == boot


def test_a_node_that_is_out_uses_up_the_budget(fleet):
    fleet.lab.node("n1").fault("ecc", until="reset")
    run = fleet.play("recover", "--limit", "n1", accel_max_unavailable=1)
    assert run.verdicts == {"n1": "REFUSED"}
    assert "budget is used up" in run.output


def test_a_repeat_offender_stays_out_although_a_reset_would_clear_it(fleet):
    assert fleet.play("recover", "--limit", "n1", accel_recover_attempts=1).verdicts == {"n1": "FAILED"}
    assert fleet.is_gated("n1")
    assert "recovered 1 time in 7 days" in fleet.reason("n1")
    assert all(serial in fleet.reason("n1") for serial in fleet.journal("n1")["serials"])
