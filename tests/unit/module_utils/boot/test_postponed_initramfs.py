"""A kernel's image is made once, after its modules. The calls are those of initramfs-tools 0.142's hook and trigger."""

import subprocess

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._boot import initramfs
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.module_utils._packages import apt_scripts

RAN = 7
OLD, NEW = "6.8.0-9-generic", "6.8.0-60-generic"


@pytest.fixture
def boot(tmp_path, monkeypatch):
    real = tmp_path / "update-initramfs"
    real.write_text(f"#!/bin/sh\nexit {RAN}\n")
    real.chmod(0o755)
    monkeypatch.setattr(apt_scripts, "_GUARDS", tmp_path / "bin")
    monkeypatch.setattr(apt_scripts, "_SYSTEM", f"{tmp_path}:/usr/bin:/bin")
    monkeypatch.setattr(apt_scripts.Debian, "next_choice", lambda _: "accel-nodes-fallback")
    monkeypatch.setattr(initramfs, "Path", lambda path: tmp_path / path.lstrip("/"))
    monkeypatch.setattr(initramfs, "which", str)
    monkeypatch.setattr(initramfs.platform, "is_rpm", bool)
    (tmp_path / "boot").mkdir()
    for name in (f"vmlinuz-{OLD}", f"initrd.img-{OLD}", f"vmlinuz-{NEW}"):
        (tmp_path / "boot" / name).write_text("content")
    return tmp_path / "boot"


def call(boot, arguments):
    return subprocess.run([boot.parent / "bin/update-initramfs", *arguments.split()], check=False).returncode


def test_a_new_kernel_gets_an_empty_image_which_cannot_be_booted_and_is_made_anew(boot):
    apt_scripts.guard(NEW)
    assert [call(boot, each) for each in (f"-c -k {NEW} -b /boot", "-u", f"-u -k {NEW}")] == [0, 0, 0]
    assert initramfs.postponed() == [NEW]
    assert initramfs.build(NEW) == ["update-initramfs", "-c", "-k", NEW]  # -u does nothing under update_initramfs=no
    with pytest.raises(Refusal, match="is empty"):
        initramfs.require_root_drivers(kernel=NEW)


@pytest.mark.parametrize("arguments", [f"-c -k {OLD}", f"-u -k {OLD}", "-u", "-u -k all", f"-d -k {NEW}"])
def test_the_images_of_other_kernels_are_made_as_asked(boot, arguments):
    apt_scripts.guard(NEW)
    assert call(boot, arguments) == RAN


def test_nothing_is_postponed_while_a_boot_could_take_the_kernel(boot, monkeypatch):
    monkeypatch.setattr(apt_scripts.Debian, "next_choice", lambda _: "0")
    apt_scripts.guard(NEW)
    assert call(boot, f"-c -k {NEW}") == RAN


def test_the_next_transaction_postpones_nothing(boot):
    apt_scripts.guard(NEW)
    apt_scripts.guard()
    assert call(boot, f"-c -k {NEW}") == RAN
