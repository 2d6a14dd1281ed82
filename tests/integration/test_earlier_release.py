"""Nodes that the code of release 0.2.0 has set up and changed, taken over by the present code."""

import pytest

from tests.integration.fleet import KERNEL, NEW_KERNEL
from tests.lab import LabError, earlier_release

pytestmark = pytest.mark.long

# That release cannot install amdgpu-dkms on Ubuntu.
PROFILES = ["rocky9-mi210", "ubuntu2204-h100", "ubuntu2204-910b"]
HOSTS = ("n1", "n2", "n3")
ONE = ("--limit", "n2")
OTHERS = ("--limit", "n1,n3")
OLD = {"kernel_version": KERNEL, "nvidia_driver_version": "580.105.08"}
NEW = {"kernel_version": NEW_KERNEL, "nvidia_driver_version": "580.178.04"}


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    try:
        return earlier_release.unpack(tmp_path_factory.mktemp("release"))
    except LabError as error:
        pytest.skip(str(error))


@pytest.fixture
def start_earlier(fleet, checkout):
    """Give a function that starts a playbook of the earlier release."""

    def start(playbook, *arguments, **variables):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("ANSIBLE_CONFIG", str(checkout / "ansible.cfg"))
            return fleet.start(checkout / "playbooks" / playbook, *arguments, **earlier_release.VARIABLES, **variables)

    return start


def assert_serves(fleet, stack):
    assert fleet.sh("n2", "uname -r; cat /sys/module/nvidia/version").split() == list(stack.values())
    assert fleet.node("n2")["metadata"]["labels"]["accel.nodes/verified"] == "true" and not fleet.is_gated("n2")
    assert fleet.journal("n2")["change"] is None


def test_nodes_that_it_set_up_need_no_reboot(fleet, start_earlier):
    # That release does not know that Huawei's installers need these.
    fleet.sh("n3", "apt-get update && apt-get install -y e2fsprogs python3-pip")
    assert fleet.finish(start_earlier("node_setup")).status == 0
    assert "ports" not in fleet.journal("n1")  # so it was the earlier code that ran
    boots = [fleet.boot_id(name) for name in HOSTS]
    run = fleet.succeed("node_setup", accel_allow_reboot=False)
    assert run.verdicts == dict.fromkeys(HOSTS, "ok")
    assert [fleet.boot_id(name) for name in HOSTS] == boots


def test_a_change_that_it_closed_is_rolled_back(fleet, start_earlier):
    assert fleet.finish(start_earlier("rolling_upgrade", *ONE, **NEW)).status == 0
    assert_serves(fleet, NEW)
    fleet.succeed("rollback", *ONE)
    assert_serves(fleet, OLD)


def test_a_change_that_it_left_open_is_finished(fleet, start_earlier):
    node = fleet.lab.node("n2")
    boots, process = len(node.boots()), start_earlier("rolling_upgrade", *ONE, **NEW)
    output = fleet.read_until(process, "reboot into")
    fleet.wait(lambda: len(node.boots()) > boots, "the trial boot")
    fleet.kill(process, output)
    node.wait_for_boot()
    assert fleet.journal("n2")["change"]["trial"] and fleet.is_gated("n2")
    fleet.succeed("rolling_upgrade", *ONE, **NEW)
    assert_serves(fleet, NEW)
    assert len(node.boots()) == boots + 1


def test_its_plugins_are_replaced_without_a_reboot(fleet):
    boots = [fleet.boot_id(name) for name in ("n1", "n3")]
    run = fleet.succeed("rolling_upgrade", *OTHERS, accel_allow_reboot=False)
    assert set(run.verdicts.values()) <= {"ok", "verified"}
    assert [fleet.boot_id(name) for name in ("n1", "n3")] == boots
    assert fleet.succeed("node_setup", *OTHERS, accel_allow_reboot=False).changed == 0
