import re
from fnmatch import fnmatchcase

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._components.amd.packaging import installed_release
from ansible_collections.accel.nodes.plugins.plugin_utils._components.amd.stack import RocmRequest, resolve
from ansible_collections.accel.nodes.plugins.plugin_utils._core.model import Platform

from tests.unit.amd_catalogue import load

# AMD's version shapes. Not every build number is a real one.
INSTALLED = {
    "5.7.0": {
        "amdgpu-dkms": "1:6.2.4.50700-1652687.22.04",
        "amdgpu-core": "1:5.7.50700-1652687.22.04",
        "rocminfo": "1.0.0.50700-63~22.04",
    },
    "6.3.0": {
        "amdgpu-dkms": "1:6.10.5.60300-2084815.24.04",
        "amdgpu-dkms-firmware": "1:6.10.5.60300-2084815.24.04",
        "libdrm-amdgpu-amdgpu1": "1:2.4.123.60300-2084815.24.04",
        "hsa-rocr": "1.14.0.60300-39~24.04",
        "half": "1.12.0.60300-39~24.04",
    },
    "7.2.4": {
        "amdgpu-dkms": "1:6.16.13.30300400-2341068.24.04",
        "amdgpu-dkms-firmware": "30.30.4.0.30300400-2341068.24.04",
        "libdrm-amdgpu-dev": "1:2.4.125.07020400-2341098.24.04",
        "rocm-core": "7.2.4.70204-93~24.04",
    },
    "7.14.0": {
        "amdgpu-dkms": "1:6.19.14.31400000-2364437.24.04",
        "amdrocm-base7.14": "7.14.0-3",
        "amdrocm7.14-gfx942": "7.14.0-3",
        "amdrocm": "7.14.0-3",
    },
    "10.0.0": {
        "amdgpu-dkms": "1:7.1.3.31500000-2390945.24.04",
        "amdgpu-dkms-firmware": "1:31.50.0.0.31500000-2403767.24.04",
        "amdrocm-core10.0-gfx942": "10.0.0-4",
    },
}
FOREIGN = {
    "rocminfo": "5.7.1-3build1",
    "libhsakmt1": "5.2.3+dfsg-1",
    "libdrm-amdgpu1": "2.4.113-2~ubuntu0.22.04.1",
    "xserver-xorg-video-amdgpu": "23.0.0-1build1",
    "linux-image-6.8.0-60-generic": "6.8.0-60.63~22.04.1",
    "amdgpu-install": "31.50.0.0.31500000-2390945.24.04",
    "amdgpu-exporter": "1.5.1~24.04",
    "amdrocm-repo": "7.14.0-1",
    "amdrocm7-rvs": "1.5.0-1",
    "rocm-hip-runtime-dev7.2.4": "7.2.4.70204-93~24.04",
    "rocminfo6.3.0": "1.0.0.60300-39~24.04",
}


def wanted_by(release, name, version):
    """For each family that the package is a member of, whether it belongs to the release."""
    platform = Platform("ubuntu", "22.04", "jammy", "x86_64")
    request = RocmRequest(release, None, platform, "5.15.0-140-generic", ("MI210",), allow_yellow=True)
    return [
        fnmatchcase(version, family.wanted)
        for family in resolve(load(), request).driver.families
        if re.fullmatch(family.names, name) and re.fullmatch(family.versions, version)
    ]


@pytest.mark.parametrize("release", [row.version for row in load().releases])
def test_families_catch_every_release_and_want_only_their_own(release):
    for present, packages in INSTALLED.items():
        for name, version in packages.items():
            assert wanted_by(release, name, version) == [present == release], (name, version)
    assert [name for name, version in FOREIGN.items() if wanted_by(release, name, version)] == []


@pytest.mark.parametrize(
    ("release", "driver"),
    [("5.7.0", "5.7.0"), ("6.3.0", "6.3.0"), ("7.2.4", "30.30.4"), ("7.14.0", "31.40.0"), ("10.0.0", "31.50.0")],
)
def test_installed_release(release, driver):
    assert installed_release({**FOREIGN, **INSTALLED[release]}) == {"rocm": release, "amdgpu": driver}


def test_absent_parts_have_no_key():
    assert installed_release(FOREIGN) == {}
    assert installed_release({"amdgpu-dkms": "1:6.14.14.30100200-2226257.24.04"}) == {"amdgpu": "30.10.2"}


def test_rocminfo_speaks_for_a_mixed_install():
    packages = {"rocm-core": "7.2.4.70204-93~24.04", "rocminfo": "1.0.0.60300-39~24.04"}
    assert installed_release(packages) == {"rocm": "6.3.0"}
