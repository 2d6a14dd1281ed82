"""Where the adapters sit relative to the accelerators, and ACS on the way between them."""

from __future__ import annotations

import os
import struct
from pathlib import Path
from typing import Sequence

from . import pci, rdma_ports

DISTANCES = ("PIX", "PXB", "PHB", "NODE", "SYS")  # nearest first, in the words of `nvidia-smi topo`
_ACS_ID = 0x000D
_ACS_REDIRECTS = 0x000C  # of requests and of completions
_EXTENDED_SPACE = 0x100


def _crossed(one: Path, other: Path) -> set[Path] | None:
    """Return the bridges that only one of two functions is behind; None unless they share one."""
    first, second = set(pci.bridges(one)), set(pci.bridges(other))
    return first ^ second if first & second else None


def _host_bridge(function: Path) -> str | None:
    return next((part for part in Path(os.path.realpath(function)).parts if part.startswith("pci0")), None)


def distance(sysfs: Path, one: pci.PciDevice, other: pci.PciDevice) -> str:
    """Tell how far apart two devices are, as one of DISTANCES."""
    functions = pci.function_at(one["pci_address"], sysfs), pci.function_at(other["pci_address"], sysfs)
    if (crossed := _crossed(*functions)) is not None:
        return "PIX" if len(crossed) <= 2 else "PXB"
    if one["numa_node"] != other["numa_node"]:
        return "SYS"
    return "PHB" if _host_bridge(functions[0]) == _host_bridge(functions[1]) else "NODE"


def facts(hardware: pci.Hardware, sysfs: Path = pci.SYSFS) -> dict[str, object]:
    """Return the nearest active fabric ports of each accelerator, and all of those as NCCL wants them."""
    adapters = {adapter["pci_address"]: adapter for adapter in hardware["rdma_adapters"]}
    fabric = rdma_ports.likely_fabric(rdma_ports.ports(sysfs), hardware["rdma_adapters"]) if adapters else []
    active = [(port, adapters[port["pci_address"] or ""]) for port in fabric if rdma_ports.is_active(port)]
    topology = []
    names = []
    for accelerator in hardware["accelerators"]:
        distances = [distance(sysfs, accelerator, adapter) for _, adapter in active]
        best = min(distances, key=DISTANCES.index, default=None)
        nearest = [pair for pair, how_far in zip(active, distances) if how_far == best]
        ports = [
            {
                "name": rdma_ports.label(port),
                "netdev": port["netdev"],
                "pci_address": port["pci_address"],
                "numa_node": adapter["numa_node"],
                "distance": best,
            }
            for port, adapter in nearest
        ]
        topology.append(
            {"pci_address": accelerator["pci_address"], "numa_node": accelerator["numa_node"], "ports": ports}
        )
        names += [rdma_ports.label(port) for port, _ in nearest]
    # Without the sign NCCL matches prefixes, and mlx5_1 would bring in mlx5_10.
    return {"rdma_topology": topology, "nccl_ib_hca": f"={','.join(dict.fromkeys(names))}" if names else None}


def _acs_control(bridge: Path) -> int | None:
    try:
        space = (bridge / "config").read_bytes()
    except FileNotFoundError:
        return None
    offset, visited = _EXTENDED_SPACE, set()
    while _EXTENDED_SPACE <= offset <= len(space) - 8 and offset not in visited:
        visited.add(offset)
        header, _, control = struct.unpack_from("<IHH", space, offset)
        if header & 0xFFFF == _ACS_ID:
            return int(control)
        offset = header >> 20 & ~3
    return None


def acs(
    accelerators: Sequence[pci.PciDevice], adapters: Sequence[pci.PciDevice], sysfs: Path = pci.SYSFS
) -> dict[str, bool | None]:
    """Say whether each switch port with ACS between an accelerator and an adapter sends their traffic through the CPU.

    A port whose configuration space cannot be read has None.
    """
    pairs = (
        (pci.function_at(one["pci_address"], sysfs), pci.function_at(other["pci_address"], sysfs))
        for one in accelerators
        for other in adapters
    )
    bridges = {bridge for pair in pairs for bridge in _crossed(*pair) or ()}
    found: dict[str, bool | None] = {}
    for bridge in sorted(bridges, key=lambda bridge: bridge.name):
        try:
            if (control := _acs_control(bridge)) is not None:
                found[bridge.name] = bool(control & _ACS_REDIRECTS)
        except OSError:
            found[bridge.name] = None
    return found
