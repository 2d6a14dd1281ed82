"""A real Debian 12 guest on LVM goes to Debian 13, and returns from its snapshot. It has a lab of its own."""

import json
import re

import pytest

from tests.lab.vm import Fault
from tests.vm.bench import Stack, opened
from tests.vm.test_scenarios import assert_back_on_old, assert_serves


@pytest.fixture(scope="module")
def bench():
    with opened("vm-release", on_lvm=True) as made:
        yield made


@pytest.fixture
def trixie(guest):
    return Stack(guest.next_release.kernel, "7.0.2")


def choose_boot_disk(guest):
    """Answer as Debian's installer does. A disk image has no answer."""
    guest.run("echo grub-pc grub-pc/install_devices multiselect /dev/vda | debconf-set-selections")


def boot_files(guest):
    return guest.run("find /boot -type f ! -path '*/i386-pc/*' | sort | xargs md5sum")


def assert_returned(bench, run, boot, words):
    guest = bench.guest
    assert (run.status, "ROLLED BACK" in run.output, words in run.output) == (2, True, True)
    assert guest.run("cat /etc/debian_version").startswith("12.")
    assert_back_on_old(bench)
    assert boot_files(guest) == boot
    last = json.loads(guest.run("cat /var/lib/accel-nodes/journal.json"))["history"][-1]
    assert (last["direction"], words in last["reason"]) == ("rollback", True)
    guest.run("timeout 900 sh -c 'while lvs --all | grep -q accel-nodes; do sleep 5; done'")


def test_os_release_a_failed_command_is_undone_by_the_run(bench, guest, trixie):
    bench.start_from_old()
    choose_boot_disk(guest)
    boot = boot_files(guest)
    command = "touch /etc/half-done /boot/half-done; echo No space left on device; false"

    run = bench.play("rolling_upgrade.yml", trixie, accel_os_release="13", accel_os_release_command=command)

    assert_returned(bench, run, boot, "No space left on device")
    assert guest.run("ls /etc/half-done", check=False) == ""
    assert "No space left" in guest.run("cat /var/lib/accel-nodes/os-upgrade.log")


def test_os_release_is_reached_and_converged(bench, guest, trixie):
    bench.start_from_old()
    refused = bench.play("rolling_upgrade.yml", trixie, accel_os_release="13")
    assert ("REFUSED" in refused.output, "dpkg-reconfigure grub-pc" in refused.output) == (True, True)
    choose_boot_disk(guest)

    run = bench.play("rolling_upgrade.yml", trixie, accel_os_release="13", ansible_python_interpreter="auto_silent")

    assert (run.status, run.boots) == (0, [trixie.kernel])
    assert re.search(r"^vm1 +verified ", run.output, re.MULTILINE)
    assert guest.run("cat /etc/debian_version").startswith("13.")
    assert_serves(guest, trixie)
    assert guest.run("lvs --all --noheadings --options=lv_name") == "root"
    again = bench.play("node_setup.yml", trixie, accel_os_release="13")
    assert (again.status, set(re.findall(r" changed=(\d+) ", again.output))) == (0, {"0"})


def test_os_timer_returns_a_node_that_cannot_be_reached(bench, guest, trixie):
    bench.start_from_old()
    choose_boot_disk(guest)
    boot = boot_files(guest)
    guest.inject(Fault.NO_NETWORK, trixie.kernel)

    run = bench.play("rolling_upgrade.yml", trixie, accel_os_release="13", kernel_trial_timeout=120)

    assert run.boots == [trixie.kernel, bench.old.kernel]
    assert_returned(bench, run, boot, "returned by itself")
