"""Building an initramfs, and checking that it can reach the root disk before anything boots from it."""

from __future__ import annotations

import os
import re
from pathlib import Path

from .._errors import Refusal
from .._system import platform
from .._system.commands import check, read, which


def path(kernel: str) -> Path:
    return Path(f"/boot/initramfs-{kernel}.img" if platform.is_rpm() else f"/boot/initrd.img-{kernel}")


def _tools() -> tuple[str, str]:
    """Return the programs that build and list an image. Debian's dracut may bring an update-initramfs of its own."""
    builders, listers = ["dracut"], ["lsinitrd"]
    if not platform.is_rpm():
        builders, listers = ["update-initramfs", *builders], ["lsinitramfs", *listers]
    return next(filter(which, builders), builders[0]), next(filter(which, listers), listers[0])


def missing_tools() -> list[str]:
    return [name for name in _tools() if not which(name)]


def _has_image(kernel: str) -> bool:
    return path(kernel).exists() and path(kernel).stat().st_size > 0


def build(kernel: str) -> list[str]:
    """Return the command that builds the image of this kernel, and of no other."""
    if _tools()[0] == "dracut":
        return ["dracut", "--force", str(path(kernel)), kernel]
    return ["update-initramfs", "-u" if _has_image(kernel) else "-c", "-k", kernel]


def postponed() -> list[str]:
    """List the kernels whose image a transaction has left empty, for the build after it."""
    kernels = (image.name.partition("-")[2] for image in sorted(Path("/boot").glob("vmlinuz-*")))
    return [kernel for kernel in kernels if path(kernel).exists() and not _has_image(kernel)]


def _module_names(text: str) -> set[str]:
    return {name.replace("-", "_") for name in re.findall(r"([\w-]+)\.ko(?:\.\w+)?(?::|$)", text, re.MULTILINE)}


def _drivers(block: Path) -> set[str]:
    """Name the modules behind a block device, through device-mapper and RAID layers."""
    device = block.resolve()
    links = [parent / "driver/module" for parent in (device, *device.parents)]
    found = {link.resolve().name for link in links if link.exists()}
    return found.union(*map(_drivers, device.glob("slaves/*")))


def require_root_drivers(*, kernel: str) -> None:
    """Refuse a reboot into an image that lacks a driver of the root disk."""
    image = path(kernel)
    lister = _tools()[1]
    setting = "add_drivers in /etc/dracut.conf.d" if lister == "lsinitrd" else "/etc/initramfs-tools/modules"
    if not Path(f"/boot/vmlinuz-{kernel}").exists():
        return  # the node does not boot from /boot
    if kernel in postponed():
        raise Refusal(f"{image} is empty, so the node was not rebooted", "", f"Run `{' '.join(build(kernel))}`")
    device = os.stat("/").st_dev
    needed = _drivers(Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}"))
    if os.major(device):
        needed.update(re.findall(r"^\S+ / (\S+) ", read("/proc/mounts") or "", re.MULTILINE))
    loadable = _module_names(read(f"/lib/modules/{kernel}/modules.dep") or "")
    if missing := sorted(needed & loadable - _module_names(check([lister, str(image)], timeout=600))):
        raise Refusal(
            f"{image} lacks {', '.join(missing)}, so the node was not rebooted",
            "the drivers of the root disk",
            f"Add them to {setting}",
        )
