"""The main job on Debian's own kernels and NVIDIA driver. Each test starts where the one before it ended."""

import os
import signal
from typing import NamedTuple

import pytest

from tests.integration.fleet import Fleet
from tests.lab import Lab, profiles, real_debian


class Modules(NamedTuple):
    package: str
    dkms_name: str
    licence: str


KINDS = {
    "open": Modules("nvidia-open-kernel-dkms", "nvidia-current-open", "Dual MIT/GPL"),
    "proprietary": Modules("nvidia-kernel-dkms", "nvidia-current", "NVIDIA"),
}


@pytest.fixture(scope="module", params=["debian12", "debian13"])
def profile(request):
    return f"{request.param}-real"


@pytest.fixture(scope="module")
def fleet(profile):
    lab = Lab(profile)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the lab is taken down then too
    lab.down()
    try:
        lab.up(1, profile)
        yield Fleet(lab)
    finally:
        if os.environ.get("ACCEL_LAB_KEEP") != "1":
            lab.down()


@pytest.fixture
def parts(fleet, profile):
    return real_debian.parts(profiles.find(profile).system)


def play(fleet, playbook, **variables):
    run = fleet.succeed(playbook, **variables)
    assert run.verdicts == {"n1": "verified"}
    return run


def module_type(fleet):
    return profiles.find(fleet.lab.node("n1").profile).variables["nvidia_module_type"]


def assert_serves(fleet, kernel, driver):
    package, module, licence = KINDS[module_type(fleet)]
    node = fleet.node("n1")
    assert not node["spec"].get("unschedulable")
    assert node["status"]["allocatable"]["nvidia.com/gpu"] == "2"
    assert node["metadata"]["labels"]["accel.nodes/nvidia"] == driver
    assert fleet.sh("n1", "uname -r; cat /sys/module/nvidia/version").split() == [kernel, driver]
    assert f"{module}/{driver}, {kernel}, x86_64: installed" in fleet.sh("n1", "dkms status").splitlines()
    assert fleet.sh("n1", f"modinfo -F license {module}") == licence
    assert int(fleet.sh("n1", f"modprobe --dump-modversions $(modinfo -n {module}) | wc -l")) > 100  # it has code
    assert fleet.sh("n1", "dpkg --search $(realpath /usr/bin/nvidia-smi)").startswith("nvidia-smi: ")
    query = "nvidia-smi --query-gpu=driver_version,persistence_mode --format=csv,noheader"
    assert fleet.sh("n1", query).splitlines() == [f"{driver}, Enabled"] * 2
    held = set(fleet.sh("n1", "apt-mark showhold").split())
    assert {package, "nvidia-smi", "libcuda1", f"linux-image-{kernel}"} <= held
    assert fleet.sh("n1", "dpkg --audit") == ""
    assert fleet.journal("n1")["change"] is None


def test_a_bare_node_ends_verified(fleet, parts):
    assert fleet.sh("n1", "command -v dkms gcc nvidia-smi || true") == ""
    (other,) = KINDS.keys() - {module_type(fleet)}
    planned = fleet.succeed("node_setup", "--check", "--diff", nvidia_module_type=other).output
    assert f"+{KINDS[other].package} {parts.driver}-" in planned
    play(fleet, "node_setup")
    assert_serves(fleet, parts.old_kernel, parts.driver)


def test_a_second_run_changes_nothing(fleet):
    before = fleet.everything("n1")
    run = fleet.succeed("node_setup")
    assert (run.verdicts, run.changed) == ({"n1": "ok"}, 0)
    assert fleet.everything("n1") == before


def test_the_audit_finds_every_package_of_the_driver_held(fleet, tmp_path):
    output = fleet.succeed("audit", audit_report_dir=tmp_path).output
    assert "1 of 1 node clean" in output
    assert "WARN  holds" not in output


def test_another_kernel_and_the_way_back(fleet, parts):
    before = fleet.packages("n1")
    assert "not all was built ahead" not in play(fleet, "rolling_upgrade", kernel_version=parts.new_kernel).output
    logs = fleet.sh("n1", "grep -l ' -c ' /var/lib/dkms/*/[0-9]*/*/*/log/make.log")  # those in which a compiler ran
    assert parts.old_kernel in logs and parts.new_kernel not in logs
    assert_serves(fleet, parts.new_kernel, parts.driver)
    play(fleet, "rollback")
    assert_serves(fleet, parts.old_kernel, parts.driver)
    assert fleet.packages("n1") == before
