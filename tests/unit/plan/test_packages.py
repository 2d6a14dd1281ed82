"""Wanted packages, repositories and holds, on synthetic observations."""

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._packages import model
from ansible_collections.accel.nodes.plugins.plugin_utils._core.model import Disruption
from ansible_collections.accel.nodes.plugins.plugin_utils._plan import packages

from tests.unit.observations import NEW, OLD, bare, converged, kernel_packages, operations, situation, summaries


def test_a_driver_asks_for_the_running_kernels_headers_and_no_other_kernel():
    wants = packages.request(situation(bare(), kernel_version=None, kernel_extra_modules=False))["wants"]
    assert [(want["name"], want["optional"]) for want in wants if want["name"].startswith("linux-")] == [
        (f"linux-headers-{OLD}", False)
    ]


def test_a_new_kernel_comes_with_headers_and_extra_modules():
    assert packages.moving(situation(converged(), kernel_version=NEW)) == sorted(kernel_packages(NEW))


def test_the_whole_family_moves_to_another_release():
    observed = converged()
    observed["packages"]["versions"] |= {"hsa-rocr": "1.15.0.60403-128~22.04", "curl": "7.81.0-1"}
    moving = packages.moving(situation(observed, rocm_version="6.4.1"))
    assert moving == ["amdgpu-dkms", "amdgpu-dkms-firmware", "hsa-rocr", "rocminfo"]


def test_any_transaction_is_disruptive():
    (change,) = packages.transaction_changes(situation(converged(), rocm_packages=["amd-smi-lib"]))
    assert change.disruption is Disruption.RESTART


def test_holds_cover_the_metapackage_the_target_and_the_fallback():
    (*_, hold) = operations(packages.hold_changes(situation(converged(), kernel_version=NEW), OLD), "hold")
    held = [*kernel_packages(OLD), *kernel_packages(NEW), "linux-generic-hwe-22.04", "linux-hwe-6.8-headers-6.8.0-60"]
    free = ["linux-image-6.8.0-600-generic", "linux-image-6.8.0-5-generic", "linux-firmware"]
    assert model.select(dict.fromkeys(held + free, "1"), hold["selectors"]) == set(held)


def test_a_lost_hold_is_put_back():
    observed = converged()
    observed["packages"]["held"].remove("rocminfo")
    assert summaries(packages.hold_changes(situation(observed), None)) == ["hold rocminfo"]


@pytest.mark.parametrize(
    ("name", "protected"),
    [("kubelet", True), ("linux-generic-hwe-22.04", True), ("amdgpu-dkms", True), ("openssl", False)],
)
def test_os_updates_leave_the_pins_alone(name, protected):
    request = packages.request(situation(converged(), updates="all"))
    assert bool(model.select({name: "1"}, request["never_update"])) is protected


def test_os_updates_leave_someone_elses_rocm_alone():
    observed = converged()
    request = packages.request(situation(observed, updates="all", rocm_version=None))
    assert "rocminfo" in model.select(
        observed["packages"]["versions"], [*request["never_update"], *request["families"]]
    )


def test_a_source_that_the_node_has_already_is_not_listed_twice():
    observed = bare(foreign_sources=[["https://repo.radeon.com/rocm/apt/6.4.3", "jammy"]])
    listing = operations(packages.repository_changes(situation(observed)), "file")[0]["content"]
    assert [line for line in listing.splitlines() if line.startswith("URIs")] == [
        "URIs: https://repo.radeon.com/amdgpu/6.4.3/ubuntu"
    ]
