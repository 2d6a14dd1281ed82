"""Check that an initramfs can reach the root disk before anything boots from it."""

from __future__ import annotations

import os
import re
from pathlib import Path

from ._errors import Refusal
from ._system import check, read


def _module_names(text: str) -> set[str]:
    return {name.replace("-", "_") for name in re.findall(r"([\w-]+)\.ko(?:\.\w+)?(?::|$)", text, re.MULTILINE)}


def _drivers(block: Path) -> set[str]:
    """The modules behind a block device, through device-mapper and RAID layers."""
    device = block.resolve()
    links = [parent / "driver/module" for parent in (device, *device.parents)]
    found = {link.resolve().name for link in links if link.exists()}
    return found.union(*map(_drivers, device.glob("slaves/*")))


def require_root_drivers(*, kernel: str) -> None:
    image = Path(f"/boot/initrd.img-{kernel}")
    if not Path(f"/boot/vmlinuz-{kernel}").exists():
        return  # the node does not boot from /boot
    device = os.stat("/").st_dev
    needed = _drivers(Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}"))
    if os.major(device):
        needed.update(re.findall(r"^\S+ / (\S+) ", read("/proc/mounts") or "", re.MULTILINE))
    loadable = _module_names(read(f"/lib/modules/{kernel}/modules.dep") or "")
    if missing := sorted(needed & loadable - _module_names(check(["lsinitramfs", str(image)], timeout=600))):
        raise Refusal(
            f"{image} lacks {', '.join(missing)}, so the node was not rebooted",
            "the drivers of the root disk",
            "Add them to /etc/initramfs-tools/modules",
        )
