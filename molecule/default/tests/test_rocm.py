import re


def test_the_release_is_installed_and_held(host, held):
    for name in ("amdgpu-dkms", "amdgpu-dkms-firmware", "rocm-core", "rocminfo", "amd-smi-lib"):
        assert ".60403-" in host.package(name).version
        assert name in held


def test_the_repository_is_signed(host):
    sources = host.file("/etc/apt/sources.list.d/accel-nodes-rocm.sources").content_string
    keys = re.findall(r"^Signed-By: (\S+)$", sources, re.MULTILINE)
    assert len(keys) == sources.count("URIs:") > 0
    assert all(host.file(key).size for key in keys)


def test_the_driver_is_built_and_loaded(host):
    assert host.check_output("dkms status -m amdgpu -k %s", host.check_output("uname -r")).count(": installed") == 1
    assert host.file("/sys/module/amdgpu/version").content_string.strip() == "6.12.12"


def test_user_space_sees_both_gpus(host):
    assert len(re.findall(r"Name: +gfx90a\b", host.check_output("/opt/rocm/bin/rocminfo"))) == 2
