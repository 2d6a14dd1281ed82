"""node_setup.yml on a mixed inventory: two AMD models, a host with no accelerator, and one in no cluster."""

import json

import pytest

from tests import console
from tests.integration.fleet import GATE, KERNEL, OLD_KERNEL
from tests.lab import images

PROFILES = ["ubuntu2204-mi210", "debian12-mi300x", "ubuntu2204-cpu"]
N1 = ("--limit", "n1")


@pytest.fixture(scope="module", autouse=True)
def first_run(fleet):
    fleet.lab.add()
    return fleet.everything("n3"), fleet.succeed("node_setup")


def test_bare_nodes_end_schedulable(fleet, first_run):
    cpu_host, run = first_run
    assert run.verdicts == {"n1": "verified", "n2": "verified", "n3": "skipped", "n4": "host verified, not released"}
    fleet.assert_serves("n1", KERNEL, "6.4.3")
    fleet.assert_serves("n2", "6.1.0-37-amd64", "6.4.3", gpus=8)
    assert fleet.stack("n4") == (KERNEL, "6.4.3")
    assert fleet.everything("n3") == cpu_host
    kernels = {f"linux-{part}-{release}" for part in ("modules", "headers") for release in (OLD_KERNEL, KERNEL)}
    for marked in ("showhold", "showmanual"):
        assert kernels <= set(fleet.sh("n1", f"apt-mark {marked}").split())


def test_the_output_fits_a_console_and_progress_stands_under_its_task(first_run):
    _, run = first_run
    assert console.too_wide(run.printed) == []
    assert "Reboot]" in run.printed.partition("] reboot into")[0].rpartition("\nTASK [")[2]


def test_second_run_changes_nothing_even_after_a_dist_upgrade(fleet):
    assert fleet.succeed("node_setup").changed == 0
    packages = {name: set(fleet.packages(name)) for name in ("n1", "n2")}
    fleet.lab.publish()
    for name, before in packages.items():
        fleet.sh(name, "apt-get -qq update && apt-get -qq -y dist-upgrade")
        moved = {line.split()[1] for line in set(fleet.packages(name)) - before}
        assert moved == {"rsync", "nano"}
    state = fleet.everything("n1"), fleet.everything("n2")
    run = fleet.succeed("node_setup")
    assert run.changed == 0
    assert (fleet.everything("n1"), fleet.everything("n2")) == state


def test_the_builds_that_are_observed_are_those_that_dkms_reports(fleet, tmp_path):
    arguments = {"sysctls": [], "groups": [], "gids": [], "users": [], "containerd_path": None, "vendors": {}}
    call = json.dumps({"operations": [{"name": "observe", "args": arguments}]})
    version = fleet.sh("n1", "ls /var/lib/dkms/amdgpu | grep -v ^kernel-")
    for verb, count in (("uninstall", 1), ("install", 2)):
        fleet.sh("n1", f"dkms {verb} amdgpu/{version} -k {OLD_KERNEL}")
        fleet.lab.run(["ansible", "n1", "-m", "accel.nodes._node", "-a", call, "--tree", tmp_path], check=True)
        builds = json.loads((tmp_path / "n1").read_text())["answers"][0]["dkms"]
        reported = fleet.sh("n1", "dkms status | grep ': installed' | cut -d, -f1,2").splitlines()
        assert [f"{each['name']}/{each['version']}, {each['kernel']}" for each in builds] == reported
        assert len(builds) == count


def test_host_that_joins_later_is_verified_before_it_counts(fleet):
    fleet.lab.node("n4").join()
    fleet.wait(lambda: "n4" in fleet.lab.kubectl("get", "nodes").stdout, "the Node")
    boot_id = fleet.boot_id("n4")
    assert fleet.succeed("node_setup", "--limit", "n4").verdicts == {"n4": "verified"}
    fleet.assert_serves("n4", KERNEL, "6.4.3")
    assert fleet.boot_id("n4") == boot_id


def test_harmless_drift_is_mended_under_a_running_pod(fleet):
    fleet.deploy("train", 1, gpus=2, nodeSelector=fleet.on("n1"))
    pods, boot_id = fleet.pods("train"), fleet.boot_id("n1")
    fleet.sh("n1", "apt-mark unhold amdgpu-dkms linux-generic; chmod 666 /dev/kfd; grub-set-default 0")
    fleet.kubectl_node("label", "n1", "theirs=1")
    fleet.kubectl_node("taint", "n1", "theirs=1:PreferNoSchedule")

    fleet.succeed("node_setup", *N1, node_labels_extra={"team": "a"}, node_labels_taints=["team=a:NoSchedule"])
    node = fleet.node("n1")
    assert node["metadata"]["labels"]["team"] == "a"
    assert [taint["key"] for taint in node["spec"]["taints"]] == ["theirs", "team"]
    assert fleet.sh("n1", "stat -c %a /dev/kfd") == "660"
    fleet.assert_serves("n1", KERNEL, "6.4.3")

    fleet.succeed("node_setup", *N1, "--tags", "node_labels")
    node = fleet.node("n1")
    assert ("team" in node["metadata"]["labels"], node["metadata"]["labels"]["theirs"]) == (False, "1")
    assert [taint["key"] for taint in node["spec"]["taints"]] == ["theirs"]
    assert (fleet.pods("train"), fleet.boot_id("n1")) == (pods, boot_id)
    fleet.clear_workloads()


def test_harmless_change_that_fails_leaves_a_healthy_node_in_service(fleet):
    run = fleet.play("node_setup", *N1, kernel_sysctls={"net.core.somaxconn": "many"})
    assert (run.status, run.verdicts) == (2, {"n1": "FAILED"})
    assert "accel" not in fleet.sh("n1", "ls /etc/sysctl.d")
    fleet.assert_serves("n1", KERNEL, "6.4.3")


@pytest.mark.parametrize(
    ("fault", "check"),
    [
        ("gpu-missing", "count"),
        ("probe-failed", "driver"),
        ("ecc", "ecc"),
        ("pcie-degraded", "pcie"),
        ("xgmi-down", "xgmi"),
        ("kernel-log", "kernel_log"),
        ("rocminfo-broken", "rocminfo"),
    ],
)
def test_fault_gates_the_node(fleet, fault, check):
    fleet.lab.node("n2").fault(fault)
    try:
        run = fleet.play("node_setup", "--limit", "n2")
    finally:
        fleet.lab.node("n2").repair()
    assert (run.status, run.verdicts) == (2, {"n2": "FAILED"})
    assert fleet.is_gated("n2")
    assert f"{check}: " in fleet.reason("n2")
    assert "accel.nodes/verified" not in fleet.node("n2")["metadata"]["labels"]


def test_repaired_node_is_released(fleet):
    fleet.succeed("node_setup", "--limit", "n2")
    fleet.assert_serves("n2", "6.1.0-37-amd64", "6.4.3", gpus=8)


def test_pod_that_cannot_open_the_devices_keeps_the_node_out(fleet):
    fleet.sh("n4", "chgrp root /dev/dri/renderD*")
    fleet.kubectl_node("label", "n4", "accel.nodes/verified-")
    run = fleet.play("node_setup", "--limit", "n4", "--skip-tags", "device_access")
    assert run.verdicts == {"n4": "FAILED"}
    assert "cannot open /dev/dri/renderD" in fleet.reason("n4")
    assert GATE in [taint["key"] for taint in fleet.node("n4")["spec"]["taints"]]


def test_new_plugin_image_reaches_only_the_drained_node(fleet):
    def plugin_images():
        pods = fleet.get("pods", "-n", "kube-system", "-l", "accel.nodes/component=amd-device-plugin")["items"]
        return {pod["spec"]["nodeName"][:2]: pod["spec"]["containers"][0]["image"] for pod in pods}

    fleet.deploy("serve", 1, gpus=1, nodeSelector=fleet.on("n1"))
    pods = fleet.pods("serve")
    budget = {"accel_max_unavailable": 2, "accel_allow_drain": True}
    fleet.succeed("node_setup", *N1, device_plugins_amd_image=images.NEWER_PLUGIN, **budget)
    assert plugin_images() == {"n1": images.NEWER_PLUGIN, "n2": images.PLUGIN, "n4": images.PLUGIN}
    assert fleet.pods("serve").keys().isdisjoint(pods)
