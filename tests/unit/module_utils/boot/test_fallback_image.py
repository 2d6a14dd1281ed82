"""The copy of the running initramfs that the fallback boots."""

import errno

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._boot import trial


def test_a_full_disk_keeps_no_part_of_the_copy(tmp_path, monkeypatch):
    def fill(_, destination):
        destination.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(trial, "PROVEN_IMAGE", tmp_path / "fallback.img")
    monkeypatch.setattr(trial.shutil, "copy2", fill)
    with pytest.raises(OSError, match="No space"):
        trial._copy_proven(tmp_path / "initrd.img")
    assert not list(tmp_path.iterdir())
