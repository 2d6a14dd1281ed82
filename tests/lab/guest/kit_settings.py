"""The settings in sysfs, for a machine whose `hardware` has "host_settings".

The files are those of Linux's Documentation/ABI/testing: sysfs-devices-system-cpu at 001415e4e626, and
sysfs-kernel-iommu_groups at 62c9917d9c10. `ecn` and `tc` follow `mlx5e_show_ecn_enable` and `traffic_class_show` in
copies of OFED's kernel source, whose release is not known.
"""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from .kit_rdma import adapters
from .model import Boot, Fault, Machine

if TYPE_CHECKING:
    from .hardware import Hardware

FAULT_KINDS = (
    *("powersave", "deep-idle", "huge-pages-never", "iommu-translates"),
    *("firmware-setting", "firmware-pending", "firmware-locked", "qos-lost"),
)
_CPU = "devices/system/cpu"


def at_boot(machine: Machine, boot: Boot) -> Boot:
    for name in ("mstconfig", "mlnx_qos", "dcb") if machine.hardware.get("host_settings") else ():
        program = Path("/usr/local/sbin", name)
        imports = f'import sys\nsys.path.insert(0, "/usr/lib/lab")\nfrom guest.adapter_tools import {name}'
        program.write_text(f"#!/usr/bin/python3 -I\n{imports}\n{name}()\n")
        program.chmod(0o755)
    return boot


def _processors(hardware: Hardware, kinds: set[str]) -> None:
    governor = "powersave" if "powersave" in kinds else "performance"
    for cpu in range(os.cpu_count() or 1):
        hardware.put(f"{_CPU}/cpufreq/policy{cpu}", {"scaling_governor": governor})
        for index, name in enumerate(("POLL", "C1", "C2")):
            disabled = name == "C2" and "deep-idle" not in kinds
            hardware.put(f"{_CPU}/cpu{cpu}/cpuidle/state{index}", {"name": name, "disable": int(disabled)})


def _iommu(hardware: Hardware, kind: str) -> None:
    """Give each function a group. They are kept outside /sys/kernel, which is the host's."""
    functions = [name.rpartition("/")[0] for name in hardware.files if name.endswith("/subsystem_vendor")]
    for number, function in enumerate(functions):
        group = f"devices/virtual/iommu_groups/{number}"
        hardware.put(group, {"type": kind})
        hardware.link(f"{function}/iommu_group", group)


def _roce(hardware: Hardware, machine: Machine, kinds: set[str]) -> None:
    for index, adapter in enumerate(adapters(machine)):
        suffix = f"/infiniband/{adapter.name}/fw_ver"
        for function in [name.removesuffix(suffix) for name in hardware.files if name.endswith(suffix)]:
            lost = index == 0 and "qos-lost" in kinds
            traffic_class = f"{function}/infiniband/{adapter.name}/tc/1/traffic_class"
            hardware.files[traffic_class] = "" if lost else "Global tclass=106\n"
            for point in ("roce_np", "roce_rp"):
                directory = f"{function}/net/{adapter.netdev.format(n=machine.number)}/ecn/{point}/enable"
                hardware.put(directory, dict.fromkeys("01234567", 1))


def show(hardware: Hardware, machine: Machine, boot: Boot, faults: list[Fault]) -> None:
    if not machine.hardware.get("host_settings"):
        return
    kinds = {fault.kind for fault in faults}
    _processors(hardware, kinds)
    enabled = "always madvise [never]" if "huge-pages-never" in kinds else "always [madvise] never"
    defrag = "always defer defer+madvise [madvise] never"
    hardware.put("kernel/mm/transparent_hugepage", {"enabled": enabled, "defrag": defrag})
    passes = "iommu=pt" in boot.cmdline.split() and "iommu-translates" not in kinds
    _iommu(hardware, "identity" if passes else "DMA-FQ")
    _roce(hardware, machine, kinds)
