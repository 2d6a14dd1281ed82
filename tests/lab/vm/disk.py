"""Turn a root tree into a BIOS disk with GRUB, without loop devices and without mounting the image."""

from __future__ import annotations

from pathlib import Path

from .. import host

ROOT_UUID = "acce1000-0000-4000-8000-000000000001"
_SIZE_MIB = 12 * 1024  # sparse


def build(tree: Path, release: str, image: Path) -> None:
    """Write the raw disk `image`, and boot the kernel `release` of `tree` once to install GRUB on it."""
    (tree / "etc/fstab").write_text(f"UUID={ROOT_UUID} / ext4 noatime 0 0\n")
    with image.open("wb") as file:
        file.truncate(_SIZE_MIB << 20)
    host.run(["sfdisk", "--quiet", image], input="2048,,83,*\n")
    # The file is all zeros already, so the guest need not clear inode tables in the background.
    options = "offset=1048576,lazy_itable_init=0,lazy_journal_init=1"
    mke2fs = ["mke2fs", "-q", "-t", "ext4", "-U", ROOT_UUID, "-E", options]
    host.run([*mke2fs, "-d", tree, image, f"{_SIZE_MIB - 1}M"])

    arguments = f"root=UUID={ROOT_UUID} rw console=ttyS0 quiet norandmaps mitigations=off cryptomgr.notests panic=-1"
    console = host.run(
        [
            "qemu-system-x86_64",
            *("-accel", "tcg", "-m", "1024", "-nodefaults", "-no-reboot", "-display", "none", "-serial", "stdio"),
            *("-drive", f"file={image},format=raw,if=virtio,cache=unsafe"),
            *("-kernel", f"{tree}/boot/vmlinuz-{release}", "-initrd", f"{tree}/boot/initrd.img-{release}"),
            *("-append", f"{arguments} no_timer_check init=/usr/local/sbin/lab-install-grub"),
        ],
        errors="replace",
        timeout=900,
    ).stdout
    if "GRUB is installed" not in console:
        raise host.LabError(f"GRUB could not be installed in the guest image:\n{console[-3000:]}")
