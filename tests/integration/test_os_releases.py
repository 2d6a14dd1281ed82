"""Upgrades to the next OS release with real dnf and apt, over stand-in packages. Light nodes have no LVM.

n1 is Rocky Linux and takes the built-in way. n2 is too, and n3 is Ubuntu; both are upgraded by a site's command.
"""

from dataclasses import replace

import pytest

from tests.lab import rpm_systems
from tests.lab.kits import debian13, rpm
from tests.lab.kits.rpm import ROCKY, Package
from tests.lab.os_packages import ORDINARY_PACKAGE, Kernel

pytestmark = pytest.mark.long

PROFILES = ["rocky9-mi210", "rocky9-mi210", "ubuntu2204-mi210"]
NEXT = replace(ROCKY, version="9.7", kernels=(Kernel("5.14.0-611.5.1.el9_7", "5.14.0-611.5.1.el9_7"),))
NEXT_KERNEL = NEXT.release(NEXT.kernels[0])
MINOR = {"accel_os_release": "9.7", "kernel_version": "5.14.0-611", "rocm_version": "7.0.2"}
CONSENT = {"accel_allow_no_snapshot": True}
TO_NOBLE = "sed -i 's/22.04/24.04/; s/jammy/noble/' /usr/lib/os-release"


@pytest.fixture(scope="module", autouse=True)
def next_releases(fleet):
    www = fleet.lab.web.root
    rpm_systems.publish(www, NEXT)
    identity = {"/usr/lib/os-release": rpm_systems.files(NEXT)["/usr/lib/os-release"]}
    NEXT.repository(www).add(
        [
            Package("rocky-release", "9.7-2.el9", files=identity, fields={"Provides": "system-release"}),
            Package("nano-next", "2.0-1.el9", fields={"Obsoletes": ORDINARY_PACKAGE}),
        ]
    )
    rpm.publish_rocm(www, rpm.RELEASES[-1], NEXT)
    debian13.publish_classic(www)
    for name in ("n1", "n2"):
        fleet.sh(name, "sed -i 's|/9.6$|/$releasever|' /etc/yum.repos.d/lab.repo; echo 9.6 >/etc/dnf/vars/releasever")
    fleet.succeed("node_setup")


def packages(fleet, name):
    return sorted(fleet.sh(name, "rpm -qa").split())


def assert_converged(fleet, name, version, **variables):
    assert fleet.sh(name, ". /etc/os-release; echo $VERSION_ID") == version
    assert fleet.node(name)["status"]["allocatable"]["amd.com/gpu"] == "2"
    assert fleet.journal(name)["os_upgrade"] is None
    assert fleet.succeed("node_setup", "--limit", name, **variables).changed == 0


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({}, "accel_allow_no_snapshot"),
        ({**CONSENT, "rocm_version": "6.4.1"}, "9.7"),
        ({**CONSENT, "kernel_version": rpm.ROCKY_KERNEL.replace("25", "26")}, "repositories have no kernel"),
    ],
)
def test_what_cannot_work_is_refused_untouched(fleet, variables, words):
    before = packages(fleet, "n1")
    run = fleet.play("rolling_upgrade", "--limit", "n1", **MINOR | variables)
    assert (run.verdicts, words in run.output) == ({"n1": "REFUSED"}, True)
    assert (packages(fleet, "n1"), fleet.is_gated("n1")) == (before, False)


def test_repositories_that_stay_at_the_old_release_are_refused(fleet):
    fleet.sh("n1", "sed -i.kept 's|$releasever|9.6|' /etc/yum.repos.d/lab.repo")
    run = fleet.play("rolling_upgrade", "--limit", "n1", **MINOR | CONSENT | {"kernel_version": rpm.ROCKY_KERNEL})
    fleet.sh("n1", "mv /etc/yum.repos.d/lab.repo.kept /etc/yum.repos.d/lab.repo")
    assert (run.verdicts, "give the release package 9.6-" in run.output) == ({"n1": "REFUSED"}, True)


def test_a_minor_release_is_reached_though_the_run_is_killed(fleet):
    fleet.succeed("rolling_upgrade", "--limit", "n1", "--check", **MINOR, **CONSENT)
    process = fleet.start("rolling_upgrade", "--limit", "n1", **MINOR, **CONSENT)
    seen = fleet.read_until(process, r"\] apply")
    fleet.wait(lambda: fleet.sh("n1", "cat /etc/dnf/vars/releasever") == "9.7", "the switch of repositories")
    fleet.kill(process, seen)
    assert fleet.succeed("rolling_upgrade", "--limit", "n1", **MINOR, **CONSENT).verdicts == {"n1": "verified"}
    assert fleet.stack("n1") == (NEXT_KERNEL, "7.0.2")
    after = packages(fleet, "n1")
    assert [name for name in after if name.startswith("nano")] == ["nano-next-2.0-1.el9.x86_64"]
    assert_converged(fleet, "n1", "9.7", **MINOR)
    fleet.sh("n1", "dnf -y upgrade")
    assert packages(fleet, "n1") == after


def test_a_sites_command_gets_the_rest_of_the_flow_with_dnf(fleet):
    variables = {**MINOR, **CONSENT, "kernel_version": NEXT_KERNEL}
    failed = fleet.play(
        "rolling_upgrade", "--limit", "n2", accel_os_release_command="echo Inhibited; false", **variables
    )
    assert (failed.verdicts, "Inhibited" in failed.output, fleet.is_gated("n2")) == ({"n2": "FAILED"}, True, True)
    command = "! rpm -q amdgpu-dkms\necho 9.7 >/etc/dnf/vars/releasever\ndnf -y upgrade"
    run = fleet.succeed("rolling_upgrade", "--limit", "n2", accel_os_release_command=command, **variables)
    assert (run.verdicts, fleet.stack("n2")) == ({"n2": "verified"}, (NEXT_KERNEL, "7.0.2"))
    assert_converged(fleet, "n2", "9.7", **variables)


def test_a_sites_command_gets_the_rest_of_the_flow_with_apt(fleet):
    variables = {"accel_os_release": "24.04", "rocm_version": "7.0.2", **CONSENT}
    command = f'test -z "$(apt-mark showhold; ls /etc/apt/sources.list.d | grep accel)"; {TO_NOBLE}'
    # Ansible discovers this one first, and the upgrade takes it away.
    fleet.sh("n3", "ln -s python3 /usr/bin/python3.12")
    variables["ansible_python_interpreter"], command = "auto_silent", f"{command}; rm /usr/bin/python3.12"
    boots = len(fleet.lab.node("n3").boots())
    run = fleet.succeed("rolling_upgrade", "--limit", "n3", accel_os_release_command=command, **variables)
    assert (run.verdicts, len(fleet.lab.node("n3").boots()) - boots) == ({"n3": "verified"}, 2)
    assert "Suites: noble" in fleet.sh("n3", "cat /etc/apt/sources.list.d/accel-nodes-rocm.sources")
    fleet.assert_serves("n3", "6.8.0-60-generic", "7.0.2")
    assert_converged(fleet, "n3", "24.04", **variables)
