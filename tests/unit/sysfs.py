"""Builds synthetic sysfs trees."""

from __future__ import annotations

from pathlib import Path


def put(directory: Path, files: dict[str, object]) -> None:
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(f"{content}\n")


def link_files(speed: float, width: int, max_speed: float | None = None, max_width: int = 16) -> dict[str, object]:
    return {
        "current_link_speed": f"{speed:.1f} GT/s PCIe",
        "current_link_width": width,
        "max_link_speed": f"{max_speed or speed:.1f} GT/s PCIe",
        "max_link_width": max_width,
    }


def add_function(
    sysfs: Path, address: str, pci_id: str, device_class: str, *, driver: str | None = None, parent: Path | None = None
) -> Path:
    function = (parent or sysfs / "devices/pci0000:00") / address
    vendor, device = pci_id.split(":")
    put(function, {"vendor": f"0x{vendor}", "device": f"0x{device}", "class": f"0x{device_class}00", "numa_node": -1})
    if driver:
        (function / "driver").symlink_to(f"../../../bus/pci/drivers/{driver}")
    (sysfs / "bus/pci/devices").mkdir(parents=True, exist_ok=True)
    (sysfs / "bus/pci/devices" / address).symlink_to(function)
    return function
