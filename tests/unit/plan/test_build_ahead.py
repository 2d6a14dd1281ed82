"""What a node is asked to build ahead, on synthetic observations."""

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._core.model import Change
from ansible_collections.accel.nodes.plugins.plugin_utils._core.operations import Build, PackageTransaction
from ansible_collections.accel.nodes.plugins.plugin_utils._core.plans import HostPlan
from ansible_collections.accel.nodes.plugins.plugin_utils._plan import build_ahead

from tests.unit.observations import NEW, OLD, converged, situation

NVIDIA, ROCM = "580.105.08-0ubuntu1", "2.4.0.60403-128~22.04"
READ = {
    f"linux-headers-{NEW}": "1",
    "kernel-modules-core-5.14.0-570.el9.x86_64": "1",  # which has the link to the headers
    "gcc-12": "12.3.0",
    "amdgpu-dkms": "1:6.12.12.60403-1",
    "nvidia-kernel-source-580-open": NVIDIA,
    "kmod-nvidia-open-dkms": "3:580.105.08-1.el9",
    "mlnx-ofa_kernel-source": "24.10-OFED.24.10",
}
UNREAD = {
    f"linux-image-{NEW}": "1",
    f"linux-modules-extra-{NEW}": "1",
    "amdgpu-dkms-firmware": "1:6.12.12.60403-1",
    "libnvidia-compute-580": NVIDIA,
    "composablekernel-dev": ROCM,
    "rocblas": ROCM,
}


def request(observed, install, *, kernel=NEW, names=("amdgpu",), rebuilt=(), remove=()):
    operations = PackageTransaction(install, remove, 1), Build(names, kernel, OLD, rebuilt)
    plan = HostPlan(kernel, changes=tuple(Change("kernel", "", operation=each) for each in operations))
    return build_ahead.request(situation(observed), plan, "run")


def test_only_what_a_build_can_read_is_unpacked():
    assert request(converged(), READ | UNREAD).unpack == READ


def test_the_fallback_is_due_only_if_it_has_no_build():
    asked = request(converged(), {})
    assert (asked.kernels, asked.due) == ([NEW, OLD], {"amdgpu": [NEW]})


def test_replaced_and_removed_packages_leave():
    assert request(converged(), READ, remove=["rocminfo"]).leaving == ["amdgpu-dkms", "rocminfo"]


@pytest.mark.parametrize(
    ("install", "rebuilt", "builds"),
    [({"rsync": "2"}, (), False), ({"amdgpu-dkms": "2"}, (), True), ({}, ["amdgpu"], True)],
)
def test_the_running_kernel_needs_a_build_only_for_a_new_source_or_on_demand(install, rebuilt, builds):
    assert bool(request(converged(), install, kernel=OLD, rebuilt=rebuilt)) is builds


def test_nothing_is_built_against_the_headers_of_an_rdma_driver_that_goes():
    observed = converged()
    observed["dkms"].append({"name": "mlnx-ofed-kernel", "version": "24.10", "kernel": OLD})
    assert request(observed, {}) is None
    assert request(observed, {}, names=["mlnx-ofed-kernel", "amdgpu"])


def test_a_plan_without_a_build_asks_for_none():
    assert build_ahead.request(situation(converged()), HostPlan(OLD), "run") is None
