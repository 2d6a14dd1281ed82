"""NVIDIA's driver from Debian's own archive. Names and versions are those of the real packages."""

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.module_utils._packages.model import strays
from ansible_collections.accel.nodes.plugins.plugin_utils._components.nvidia import stack
from ansible_collections.accel.nodes.plugins.plugin_utils._plan import packages

from tests.unit.nvidia_nodes import bare, situation

VERSION = "535.261.03"
SHARED = dict.fromkeys(("nvidia-smi", "libcuda1", "nvidia-alternative", "firmware-nvidia-gsp"), f"{VERSION}-1") | {
    "nvidia-modprobe": "535.309.01-0+deb12u1",
    "nvidia-persistenced": "535.171.04-1~deb12u1",
    "nvidia-kernel-common": "20220217+3~deb12u1",
}
OPEN = dict.fromkeys(("nvidia-open-kernel-dkms", "nvidia-open-kernel-support"), f"{VERSION}-1")
PROPRIETARY = dict.fromkeys(("nvidia-kernel-dkms", "nvidia-kernel-support"), f"{VERSION}-1")


def node(release="12", **changes):
    platform = {"distribution": "debian", "version": release, "codename": "", "architecture": "x86_64"}
    return bare("2331", platform=platform, **{"own__fabric": None} | changes)


def planned(observed, **variables):
    usual = {"nvidia_driver_source": "distribution", "nvidia_driver_version": VERSION, "kernel_version": None}
    return situation(observed, **usual | variables)


@pytest.mark.parametrize(("release", "version"), [("12", VERSION), ("13", "550.163.01")])
@pytest.mark.parametrize(
    ("kind", "package", "dkms"),
    [
        ("open", "nvidia-open-kernel-dkms", "nvidia-current-open"),
        ("proprietary", "nvidia-kernel-dkms", "nvidia-current"),
    ],
)
def test_it_needs_no_repository_and_no_consent(release, version, kind, package, dkms):
    driver = planned(node(release), nvidia_driver_version=version, nvidia_module_type=kind).target.drivers[0]
    exact = dict.fromkeys((package, "nvidia-smi", "libcuda1"), f"{version}-*")
    apart = dict.fromkeys(("nvidia-persistenced", "nvidia-modprobe"), "*")
    assert {each.name: each.version for each in driver.packages} == exact | apart
    assert (driver.repositories, driver.dkms_module) == ((), dkms)


@pytest.mark.parametrize(("kind", "going"), [("open", PROPRIETARY), ("proprietary", OPEN)])
def test_the_other_kind_of_module_goes_and_tools_with_their_own_versions_stay(kind, going):
    tesla = {"nvidia-tesla-535-kernel-dkms": f"{VERSION}-1"}
    observed = node(packages__versions=SHARED | OPEN | PROPRIETARY | tesla)
    families = packages.request(planned(observed, nvidia_module_type=kind))["families"]
    assert strays(families, observed["packages"]) == dict.fromkeys(going | tesla, "none")


def test_the_wanted_build_counts_where_both_kinds_are_built():
    builds = [{"name": name, "version": VERSION, "kernel": "k"} for name in ("nvidia-current", "nvidia-current-open")]
    observed = node(packages__versions=SHARED | OPEN | PROPRIETARY, dkms=builds)
    assert planned(observed, nvidia_module_type="open").target.drivers[0].dkms_module == "nvidia-current-open"


@pytest.mark.parametrize("package", ["nvidia-open-kernel-dkms", "nvidia-kernel-dkms", "nvidia-tesla-535-kernel-dkms"])
def test_each_module_package_tells_the_installed_driver(package):
    assert stack.installed(node(packages__versions={package: f"{VERSION}-1"})) == {"nvidia": VERSION}


def test_a_node_with_switches_is_refused_for_want_of_a_fabric_manager():
    with pytest.raises(Refusal, match="nvidia_driver_source=nvidia"):
        planned(node(own__fabric="nvswitch"))
    assert planned(node(own__fabric="nvswitch"), nvidia_fabric_manager=False).target.drivers
