import pytest
from ansible_collections.accel.nodes.plugins.module_utils._boot import dkms
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal

from tests.unit.captures import capture
from tests.unit.sysfs import put


@pytest.mark.parametrize(
    ("name", "kernels"),
    [
        ("lab/dkms-added.txt", []),
        ("lab/dkms-status-new-kernel-no-headers.txt", ["6.1.0-47-amd64"]),
        (
            "amd/dkms/status-six-distros-30.10.2.txt",
            [
                "6.14.0-33-generic",
                "6.12.48+deb13-amd64",
                "6.12.0-55.38.1.el10_0.x86_64",
                "6.12.0-103.40.4.4.el10uek.x86_64",
                "5.14.0-570.49.1.el9_6.x86_64",
                "6.4.0-150700.53.16-default",
            ],
        ),
    ],
)
def test_captured_status(name, kernels):
    assert [build["kernel"] for build in dkms.parse_status(capture(name))] == kernels


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (
            "amdgpu, 6.2.4-1, 5.4.0-9, x86_64: installed",
            [{"name": "amdgpu", "version": "6.2.4-1", "kernel": "5.4.0-9"}],
        ),
        ("amdgpu/6.2.4-1, 5.4.0-9, x86_64: built", []),
        ("amdgpu/6.2.4-1, 5.4.0-9, x86_64: installed (WARNING! Missing some built modules!)", []),
        ("amdgpu/6.2.4-1: broken", []),
    ],
)
def test_synthetic_status(line, expected):
    assert dkms.parse_status(line) == expected


@pytest.mark.parametrize(
    ("built_for", "info", "message"),
    [
        pytest.param("old", {"signer": "distribution"}, "no module amdgpu for kernel new", id="only the in-tree one"),
        pytest.param("new", None, "no module amdgpu for kernel new", id="file lost"),
        pytest.param("new", {}, "is not signed", id="unsigned"),
    ],
)
def test_no_reboot_without_a_module_that_will_load(monkeypatch, built_for, info, message):
    monkeypatch.setattr(dkms, "builds", lambda: [{"name": "amdgpu", "version": "1", "kernel": built_for}])
    monkeypatch.setattr(dkms, "modinfo", lambda *_: info)
    with pytest.raises(Refusal, match=message):
        dkms.require(names=["amdgpu"], loadable=["amdgpu"], kernel="new", signed=True)


@pytest.mark.parametrize(
    ("lost", "kernels"),
    [
        ("", ["6.1", "6.8"]),
        ("dkms/amdgpu/kernel-6.1-x86_64", ["6.8"]),  # built, and not installed
        ("lib/6.8/updates/dkms/amdttm.ko.zst", ["asked"]),
        ("lib/6.8/modules.dep", ["asked"]),
    ],
)
def test_dkms_is_asked_only_when_its_records_leave_a_doubt(tmp_path, monkeypatch, lost, kernels):
    for name, place in (("_TREE", "dkms"), ("_MODULES", "lib"), ("_CONFIGURATION", "etc")):
        monkeypatch.setattr(dkms, name, tmp_path / place)
    monkeypatch.setattr(dkms, "which", str)
    monkeypatch.setattr(dkms, "builds", lambda: dkms.parse_status("amdgpu/1.0, asked, x86_64: installed"))
    monkeypatch.setattr(dkms.platform, "is_rpm", bool)
    for kernel in ("6.1", "6.8"):
        paths = [f"updates/dkms/{name}.ko.zst" for name in ("amdgpu", "amdttm")]
        put(tmp_path / "lib" / kernel, {**dict.fromkeys(paths), "modules.dep": ": a.ko\n".join(paths) + ":"})
        put(tmp_path / f"dkms/amdgpu/1.0/{kernel}/x86_64/module", dict.fromkeys(["amdgpu.ko", "amdttm.ko"]))
        (tmp_path / f"dkms/amdgpu/kernel-{kernel}-x86_64").symlink_to(f"1.0/{kernel}/x86_64")
    if lost:
        (tmp_path / lost).unlink()
    assert dkms.observe() == [{"name": "amdgpu", "version": "1.0", "kernel": kernel} for kernel in kernels]
