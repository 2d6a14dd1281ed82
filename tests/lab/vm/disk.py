"""Turn a root tree into a BIOS disk with GRUB, without loop devices and without mounting the image."""

from __future__ import annotations

from pathlib import Path

from .. import host

ROOT_UUID = "acce1000-0000-4000-8000-000000000001"
_BOOT_UUID = "acce1000-0000-4000-8000-000000000002"
_SIZE_MIB = 12 * 1024  # sparse
_BOOT_MIB = 768


def _partition(image: Path, size: int, table: str) -> None:
    with image.open("wb") as file:
        file.truncate(size << 20)
    host.run(["sfdisk", "--quiet", image], input=table)


def _fill(image: Path, tree: Path, start: int, size: int, *options: str) -> None:
    """Write an ext4 file system with the files of `tree`. Its place is given in MiB."""
    # The file is all zeros already, so the guest need not clear inode tables in the background.
    extended = f"offset={start << 20},lazy_itable_init=0,lazy_journal_init=1"
    host.run(["mke2fs", "-q", "-F", "-t", "ext4", *options, "-E", extended, "-d", tree, image, f"{size}M"])


def _finish(boot: Path, release: str, images: list[Path], arguments: str) -> None:
    """Boot the first image once, into a script that installs GRUB."""
    arguments += " rw console=ttyS0 quiet norandmaps mitigations=off cryptomgr.notests panic=-1 no_timer_check"
    console = host.run(
        [
            "qemu-system-x86_64",
            *("-accel", "tcg", "-m", "1024", "-nodefaults", "-no-reboot", "-display", "none", "-serial", "stdio"),
            *(word for image in images for word in ("-drive", f"file={image},format=raw,if=virtio,cache=unsafe")),
            *("-kernel", f"{boot}/vmlinuz-{release}", "-initrd", f"{boot}/initrd.img-{release}"),
            *("-append", f"root=UUID={ROOT_UUID} {arguments}"),
        ],
        errors="replace",
        timeout=900,
    ).stdout
    if "GRUB is installed" not in console:
        raise host.LabError(f"GRUB could not be installed in the guest image:\n{console[-3000:]}")


def _plain(tree: Path, image: Path) -> None:
    (tree / "etc/fstab").write_text(f"UUID={ROOT_UUID} / ext4 noatime 0 0\n")
    _partition(image, _SIZE_MIB, "2048,,83,*\n")
    _fill(image, tree, 1, _SIZE_MIB - 1, "-U", ROOT_UUID)


def build(tree: Path, release: str, image: Path) -> None:
    """Write the raw disk `image` with one partition. `release` is the kernel of `tree`."""
    _plain(tree, image)
    _finish(tree / "boot", release, [image], "init=/usr/local/sbin/lab-install-grub")


def build_with_lvm(tree: Path, release: str, image: Path) -> None:
    """Write the raw disk `image` with a /boot, and with the root on a volume that takes less than half of its group."""
    installer, boot = image.with_name("installer.raw"), tree.with_name("boot")
    _plain(tree, installer)
    (tree / "boot").rename(boot)
    (tree / "boot").mkdir()
    (tree / "etc/fstab").write_text(
        f"/dev/mapper/vg-root / ext4 noatime 0 0\nUUID={_BOOT_UUID} /boot ext4 noatime 0 0\n"
    )
    _partition(image, 3 * _SIZE_MIB, f"2048,{_BOOT_MIB}M,83,*\n{(1 + _BOOT_MIB) * 2048},,8e\n")
    _fill(image, boot, 1, _BOOT_MIB, "-U", _BOOT_UUID)
    _fill(image, tree, 2 + _BOOT_MIB, _SIZE_MIB)
    _finish(boot, release, [installer, image], f"init=/usr/local/sbin/lab-install-lvm lab_root_size={_SIZE_MIB}m")
    installer.unlink()
