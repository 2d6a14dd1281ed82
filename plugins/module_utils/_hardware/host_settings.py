"""The kernel's settings around the accelerators, as they are in effect. Only the audit asks for them.

The paths are those of Linux's Documentation/ABI/testing: sysfs-devices-system-cpu at 001415e4e626, and
sysfs-kernel-iommu_groups at 62c9917d9c10.
"""

from __future__ import annotations

import os
import re
from collections import Counter
from pathlib import Path
from typing import Iterable, Sequence, TypedDict

from .._system.commands import numbers, read_value
from .._vendors import registry
from . import pci

IOMMU, ADAPTERS_IOMMU = "IOMMU", "IOMMU for the adapters"
NUMA_BALANCING, GOVERNOR, C_STATES = "NUMA balancing", "governor", "C-states"
HUGE_PAGES, DEFRAG, RESERVED = "transparent huge pages", "huge page defrag", "reserved huge pages"
NEW_MEMORY = "hot-plugged memory"
NAMES = (IOMMU, ADAPTERS_IOMMU, NUMA_BALANCING, GOVERNOR, C_STATES, HUGE_PAGES, DEFRAG, RESERVED, NEW_MEMORY)

_DOMAINS = {"identity": "passthrough", "DMA-FQ": "translated", "DMA": "translated strictly"}
_BALANCING = {"0": "disabled", "1": "enabled", "2": "for memory tiers", "3": "enabled, with memory tiers"}


class HostSettings(TypedDict):
    kernel: dict[str, str | None]  # by the names above; None for one that is not readable here
    vendors: dict[str, object]  # from each vendor's `settings_reader`


def _iommu(function: Path) -> str | None:
    """Return how a function's DMA is treated. Without a group there is no IOMMU, whatever the command line says."""
    if not os.path.lexists(function / "iommu_group"):
        return "disabled" if function.exists() else None
    domain = read_value(function / "iommu_group/type")
    return None if domain in ("", "unknown") else _DOMAINS.get(domain, domain)


def _together(values: Iterable[str | None]) -> str | None:
    """Name each value that could be read once. How many have it is left out, since like nodes may differ in that."""
    return " and ".join(sorted(set(filter(None, values)))) or None


def _governor(cpus: Path) -> str | None:
    """Return the governors. The policy of an offline CPU cannot be read, and a guest has no policy."""
    policies = [each for each in pci.entries(cpus / "cpufreq") if each.name.startswith("policy")]
    if not policies:
        return "none" if cpus.exists() else None
    return _together(read_value(policy / "scaling_governor") for policy in policies)


def _c_states(cpus: Path) -> str | None:
    """Name the idle states that the CPUs may enter. Their indexes mean different states under different drivers."""
    online = [
        cpu for cpu in pci.entries(cpus) if re.fullmatch(r"cpu\d+", cpu.name) and read_value(cpu / "online") != "0"
    ]
    names: dict[str, str] = {}
    enabled: Counter[str] = Counter()
    for cpu in online:
        for state in pci.entries(cpu / "cpuidle"):
            if state.name.startswith("state") and read_value(state / "disable") != "1":
                names[state.name] = names.get(state.name) or read_value(state / "name")
                enabled[state.name] += 1
    if not online or not all(names.values()):
        return None
    states = sorted(enabled, key=numbers)
    return ", ".join(names[state] + " on some CPUs" * (enabled[state] < len(online)) for state in states) or "none"


def _chosen(path: Path) -> str | None:
    """Return the word in brackets, as in `always [madvise] never`."""
    found = re.search(r"\[(\S+)\]", read_value(path))
    return found[1] if found else None


def _reserved(memory: Path) -> str | None:
    """Describe the pools of huge pages, without the surplus pages that come and go with the workloads."""
    pools = []
    for pool in sorted(pci.entries(memory / "hugepages"), key=lambda path: numbers(path.name)):
        total, surplus = read_value(pool / "nr_hugepages"), read_value(pool / "surplus_hugepages")
        if not (total.isdecimal() and surplus.isdecimal()):
            return None
        if count := int(total) - int(surplus):
            pools.append(f"{count} x {pool.name.partition('-')[2]}")
    return ", ".join(pools) or ("none" if memory.exists() else None)


def kernel(hardware: pci.Hardware, sysfs: Path = pci.SYSFS, proc: Path = Path("/proc")) -> dict[str, str | None]:
    """Read each of the kernel's settings, in words that do not depend on the number of CPUs or devices."""
    cpus, memory = sysfs / "devices/system/cpu", sysfs / "kernel/mm"
    groups: dict[str, Sequence[pci.PciDevice]] = {
        IOMMU: hardware["accelerators"],
        ADAPTERS_IOMMU: hardware["rdma_adapters"],
    }
    balancing = read_value(proc / "sys/kernel/numa_balancing")
    return {
        **{
            name: _together(_iommu(pci.function_at(device["pci_address"], sysfs)) for device in devices)
            for name, devices in groups.items()
            if devices
        },
        NUMA_BALANCING: _BALANCING.get(balancing, balancing) or None,
        GOVERNOR: _governor(cpus),
        C_STATES: _c_states(cpus),
        HUGE_PAGES: _chosen(memory / "transparent_hugepage/enabled"),
        DEFRAG: _chosen(memory / "transparent_hugepage/defrag"),
        RESERVED: _reserved(memory),
        NEW_MEMORY: read_value(sysfs / "devices/system/memory/auto_online_blocks") or None,
    }


def observe(hardware: pci.Hardware) -> HostSettings:
    """Read the settings of the kernel and of the devices, and change none."""
    vendors = {}
    for vendor in registry.VENDORS:
        own = [device for device in hardware[vendor.fact] if device["vendor"] == vendor.name]
        if own and vendor.settings_reader:
            vendors[vendor.name] = registry.load(vendor.settings_reader).observe(own)
    return HostSettings(kernel=kernel(hardware), vendors=vendors)
