"""Plans for the RPM family, on synthetic observations."""

from dataclasses import replace

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.module_utils._packages.model import select
from ansible_collections.accel.nodes.plugins.plugin_utils._components.amd import packaging, stack
from ansible_collections.accel.nodes.plugins.plugin_utils._components.base import Stages
from ansible_collections.accel.nodes.plugins.plugin_utils._components.host.updates import AutomaticUpdates
from ansible_collections.accel.nodes.plugins.plugin_utils._components.registry import VENDORS
from ansible_collections.accel.nodes.plugins.plugin_utils._core import kernel_release
from ansible_collections.accel.nodes.plugins.plugin_utils._core.model import Platform
from ansible_collections.accel.nodes.plugins.plugin_utils._plan import packages

from tests.unit.amd_catalogue import load
from tests.unit.observations import bare, operations, situation

OLD, NEW = "5.14.0-570.17.1.el9_6.x86_64", "5.14.0-570.25.1.el9_6.x86_64"
STREAM = "/etc/dnf/modules.d/driver.module"


def rhel(installed=("kernel", "kernel-core", "kernel-modules"), variables=None, **changes):
    observed = bare(
        platform={"distribution": "rhel", "version": "9.6", "codename": "", "architecture": "x86_64"},
        kernel=OLD,
        packages__versions={f"{name}-{OLD}": "1" for name in installed},
        packages__kernel_metapackages=[],
        packages__holds_need=["python3-dnf-plugin-versionlock"],
        **changes,
    )
    return situation(observed, **{"kernel_version": NEW, **(variables or {})})


def resolved(version, os="rhel 9.6", rows=None):
    request = stack.RocmRequest(version, None, Platform(*os.split(), "", "x86_64"), OLD, ("MI300X",), allow_yellow=True)
    return stack.resolve(load(rows), request).driver


@pytest.mark.parametrize("parts", [("kernel", "kernel-core", "kernel-modules"), ("kernel-core",), ("kernel",)])
def test_a_new_kernel_gets_the_parts_that_the_running_one_has(parts):
    expected = {*(f"{part}-{NEW}" for part in (*parts, "kernel-devel")), "python3-dnf-plugin-versionlock"}
    assert set(packages.moving(rhel(parts, {"rocm_version": None}))) == expected


def test_a_kernel_with_64k_pages_has_packages_of_its_own():
    release = "5.14.0-570.el9.aarch64"
    moving = packages.moving(rhel(variables={"rocm_version": None, "kernel_version": f"{release}+64k"}))
    assert {f"kernel-64k-core-{release}", f"kernel-64k-devel-{release}"} < set(moving)


def test_every_part_of_the_target_and_the_fallback_is_held():
    (*_, hold) = operations(packages.hold_changes(rhel(), OLD), "hold")
    held = [
        f"kernel{part}-{k}" for part in ("", "-core", "-modules-core", "-modules-extra", "-devel") for k in (OLD, NEW)
    ]
    free = ["kernel-core-5.14.0-427.el9.x86_64", "kernel-headers", "linux-firmware"]
    assert select(dict.fromkeys(held + free, "1"), hold["selectors"]) == set(held)


def test_os_updates_leave_the_kernel_the_release_and_kubernetes_alone():
    pinned = ["kernel-headers", "redhat-release", "kubelet"]
    assert select(dict.fromkeys([*pinned, "openssl"], "1"), packages.request(rhel())["never_update"]) == set(pinned)


@pytest.mark.parametrize(
    ("partial", "expected"), [("5.14", NEW), ("5.14.0-570.17", OLD), ("5.14.0-570.17.1.el9_6", OLD)]
)
def test_partial_kernel_versions(partial, expected):
    offers = [OLD, NEW, "5.14.0-570.99.1.el9_6.x86_64+debug"]
    assert not kernel_release.is_exact(partial) and kernel_release.is_exact(expected)
    assert kernel_release.choose(partial, "x86_64", [], ["4.18.0-1.el8.x86_64"], [offers]) == expected


@pytest.mark.parametrize(("stream", "switched"), [("570", True), ("590", True), ("580", False)])
def test_a_module_stream_is_switched_either_way(stream, switched):
    now = rhel(files={STREAM: f"[driver]\nname=driver\nstream={stream}\nprofiles=default\nstate=enabled\n"})
    driver = replace(now.target.drivers[0], module_streams=("driver:580",))
    now = replace(now, target=replace(now.target, drivers=(driver,)))
    written = {args["path"]: args["content"] for args in operations(packages.repository_changes(now), "file")}
    assert ("stream=580\n" in written.get(STREAM, "")) is switched
    assert packages.request(now)["module_streams"] == ["driver:580"]


def test_dnf_automatic_is_stopped_without_a_reload_unless_it_is_wanted():
    updates = AutomaticUpdates(VENDORS)
    changes = updates.changes(rhel(automatic_updates=True)).system
    assert len(operations(changes, "file")) == 2 and not any(change.disruption for change in changes)
    assert operations(changes, "commands") == [{"commands": [["systemctl", "stop", "dnf-automatic*.timer"]]}]
    wanted = rhel(variables={"kernel_disable_auto_updates": False}, automatic_updates=True)
    assert updates.changes(wanted) == Stages()


@pytest.mark.parametrize(
    ("version", "os", "paths"),
    [
        ("6.4.3", "rocky 9.6", ["amdgpu/6.4.3/el/9.6/main/x86_64", "rocm/el9/6.4.3/main"]),
        (
            "7.0.0",
            "rhel 8.10",
            ["amdgpu/30.10/el/8.10/main/x86_64", "rocm/el8/7.0/main", "graphics/7.0/el/8.10/main/x86_64"],
        ),
        (
            "7.2.1",
            "rhel 8.10",
            ["amdgpu/30.30.1/el/8/main/x86_64", "rocm/el8/7.2.1/main", "graphics/7.2.1/el/8/main/x86_64"],
        ),
        ("7.14.0", "almalinux 10.0", ["amdgpu/31.40/el/10/main/x86_64", "rocm/packages-multi-arch/rhel10/x86_64"]),
    ],
)
def test_amds_repositories(version, os, paths):
    assert [repository.url.split("/", 3)[3] for repository in resolved(version, os).repositories] == paths


def test_the_drivers_release_is_told_by_its_build():
    installed = {"amdgpu-dkms": "1:6.12.12-2187269.el8", "rocminfo": "1.0.0.60402-120.el8"}
    assert packaging.installed_release(installed) == {"amdgpu": "6.4.2", "rocm": "6.4.2"}
    with pytest.raises(Refusal, match=r"build number of driver 6\.1\.5"):
        resolved("6.1.5")
    rows = {"amd": {"releases": [{"version": "6.1.5", "driver_build": 1234567}]}}
    driver = resolved("6.1.5", rows=rows)
    assert driver.packages[0].version == "*-1234567.el*"
    assert driver.versions["amdgpu"] == packaging.installed_release({"amdgpu-dkms": "1:6.7.0-1234567.el9"})["amdgpu"]


def test_rocm_is_refused_where_amd_publishes_nothing():
    with pytest.raises(Refusal, match="no repository is known for openeuler"):
        resolved("6.4.3", "openEuler 22.03")
