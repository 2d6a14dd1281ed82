"""The playbooks on a guest with real GRUB, kernels, DKMS and udev. The order of the scenarios only saves time."""

import re
import time
import uuid

from tests.lab.bmc import Service, Switch, serve
from tests.lab.network import GATEWAY
from tests.lab.vm import Fault, gpus
from tests.vm.bench import RENDER_GID, RENDER_GROUP

PANIC = "Kernel panic - not syncing"


def assert_serves(guest, stack):
    """The stack runs, is what the next boot takes, is held, and the Node is open for work."""
    assert guest.kernel() == stack.kernel
    assert guest.loaded_driver() == stack.driver
    assert guest.run("cat /opt/rocm/.info/version").startswith(f"{stack.rocm}-")
    built = guest.built_drivers()
    assert (stack.driver, stack.kernel) in built
    assert {driver for driver, _ in built} == {stack.driver}
    assert guest.run("dpkg --audit") == ""

    environment = guest.grub_environment()
    assert f"gnulinux-{stack.kernel}-advanced" in environment["saved_entry"]
    assert not environment.get("next_entry")
    held = {f"linux-image-{stack.kernel}", f"linux-headers-{stack.kernel}", "amdgpu-dkms", "rocminfo"}
    assert held <= guest.holds()

    devices = guest.run("stat --format='%G %g %a' /dev/kfd /dev/dri/renderD*").splitlines()
    assert devices == [f"{RENDER_GROUP} {RENDER_GID} 660"] * (1 + gpus.COUNT)

    node = guest.node()
    assert not node["spec"].get("unschedulable")
    assert "accel.nodes/unverified" not in [taint["key"] for taint in node["spec"].get("taints", [])]
    assert node["metadata"]["labels"].get("accel.nodes/verified") == "true"
    assert node["status"]["allocatable"].get("amd.com/gpu") == str(gpus.COUNT)
    assert node["status"]["nodeInfo"]["kernelVersion"] == stack.kernel


def assert_back_on_old(bench):
    assert_serves(bench.guest, bench.old)
    assert bench.guest.packages() == bench.old_packages()


def assert_fell_back(bench, run):
    assert run.status != 0
    assert "fell back" in run.output
    trial, *later = run.boots
    assert trial == bench.new.kernel
    assert set(later) == {bench.old.kernel}
    assert_back_on_old(bench)


def access_to(bmc):
    account = {"accel_bmc_username": bmc.service.username, "accel_bmc_password": bmc.service.password}
    return {"accel_bmc_address": bmc.url, "accel_bmc_ca_file": str(bmc.ca_file), **account}


def test_setup_pins_the_kernel_and_installs_the_driver(bench, guest):
    bench.set_up()

    assert_serves(guest, bench.old)
    assert "Inst linux-" not in guest.run("apt-get -qq update && apt-get --simulate dist-upgrade")

    boot_id, packages = guest.boot_id(), guest.packages()
    again = bench.play("node_setup.yml", bench.old)
    assert again.status == 0
    assert set(re.findall(r" changed=(\d+) ", again.output)) == {"0"}
    assert (guest.boot_id(), guest.packages()) == (boot_id, packages)


def test_failed_build_means_no_reboot(bench, guest):
    bench.start_from_old()
    guest.inject(Fault.BUILD, bench.new.kernel)
    boot_id = guest.boot_id()

    early = bench.play("rolling_upgrade.yml", bench.new)
    run = bench.play("rolling_upgrade.yml", bench.new, kernel_build_ahead=False)

    assert early.status != 0 and run.status != 0
    assert "does not compile" in early.output and "] drain" not in early.output
    assert all("drm_api_removed_in_this_kernel" in each.output for each in (early, run))  # only make.log names it
    assert "rolled back" in run.output
    assert guest.boot_id() == boot_id
    assert_back_on_old(bench)


def test_panic_falls_back(bench, guest):
    bench.start_from_old()
    guest.inject(Fault.PANIC, bench.new.kernel)

    run = bench.play("rolling_upgrade.yml", bench.new)

    assert PANIC in run.console
    assert_fell_back(bench, run)

    again = bench.play("rolling_upgrade.yml", bench.new)
    assert again.status != 0
    assert "accel_retry_failed" in again.output
    assert again.boots == []


def test_no_network_falls_back(bench, guest):
    bench.start_from_old()
    guest.inject(Fault.NO_NETWORK, bench.new.kernel)

    run = bench.play("rolling_upgrade.yml", bench.new, kernel_trial_timeout=60)

    assert PANIC not in run.console
    assert_fell_back(bench, run)


def test_hung_boot_is_power_cycled_and_rolled_back(bench, guest, tmp_path):
    bench.start_from_old()
    guest.inject(Fault.HANG, bench.new.kernel)
    neighbour = Service(Switch(), time.time, "dell", uuid=str(uuid.uuid4()), serial="7XK2Q93")

    with serve(neighbour, tmp_path, GATEWAY, network=bench.lab.network) as bmc:
        refused = bench.play("rolling_upgrade.yml", bench.new, **access_to(bmc))
    assert "is another host's" in refused.output
    assert [method for method, path in neighbour.requests if method != "GET" and "Sessions" not in path] == []
    assert refused.boots == []
    assert_back_on_old(bench)

    with guest.bmc("supermicro") as bmc:
        run = bench.play("rolling_upgrade.yml", bench.new, accel_reboot_timeout=300, **access_to(bmc))
    assert bmc.service.resets == ["ForceOff", "On"]
    assert PANIC not in run.console
    assert "ROLLED BACK" in run.output
    assert bmc.service.password not in run.output
    assert_fell_back(bench, run)


def test_blacklisted_driver_is_loaded_all_the_same(bench, guest):
    bench.start_from_old()

    run = bench.play("node_setup.yml", bench.old, kernel_args="modprobe.blacklist=amdgpu")

    assert run.status == 0
    assert "modprobe.blacklist=amdgpu" in guest.run("cat /proc/cmdline").split()
    assert guest.run("systemctl is-active accel-nodes-load-rocm-amdgpu") == "active"
    assert_serves(guest, bench.old)


def test_kernel_args_keep_their_order_and_are_rolled_back(bench, guest):
    first = "hugepagesz=2M hugepages=4 x.a=1 x.a=2 x.a=1 pci=disable_acs_redir=00:01.0;00:02.0"
    second = "pci=disable_acs_redir=00:01.0;00:02.0 x.a=2 x.a=1 x.a=1 hugepagesz=2M hugepages=4"

    def running():
        return " ".join(word for word in guest.run("cat /proc/cmdline").split() if re.search("huge|x.a=|acs", word))

    bench.start_from_old()
    for args in (first, second):
        run = bench.play("node_setup.yml", bench.old, kernel_args=args)
        assert (run.status, run.boots, running()) == (0, [bench.old.kernel], args)
        assert "panic=" in guest.run("cat /proc/cmdline")  # which only a trial has

    assert bench.play("rollback.yml", bench.old).status == 0
    guest.reboot()
    guest.wait_for_gpus()
    assert running() == first
    assert_serves(guest, bench.old)


def test_upgrade_survives_an_ordinary_reboot(bench, guest):
    run = bench.upgrade()

    assert run.boots == [bench.new.kernel]
    assert_serves(guest, bench.new)
    assert guest.built_drivers() == {(bench.new.driver, stack.kernel) for stack in (bench.old, bench.new)}

    guest.reboot()
    guest.wait_for_gpus()
    assert_serves(guest, bench.new)
    assert "panic=" not in guest.run("cat /proc/cmdline")


def test_rollback_returns_to_the_old_stack(bench):
    bench.start_from_new()

    run = bench.play("rollback.yml", bench.new)

    assert run.status == 0
    assert run.boots == [bench.old.kernel]
    assert_back_on_old(bench)
