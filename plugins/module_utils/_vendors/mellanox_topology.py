"""Where the adapters sit relative to the accelerators, and ACS on the way between them."""

from __future__ import annotations

import os
import struct
from pathlib import Path
from typing import Any, Sequence

from .._hardware import pci
from . import mellanox_ports

DISTANCES = ("PIX", "PXB", "PHB", "NODE", "SYS")  # nearest first, in the words of `nvidia-smi topo`
_ACS_ID = 0x000D
_ACS_REDIRECTS = 0x000C  # of requests and of completions
_EXTENDED_SPACE = 0x100


def _function(sysfs: Path, device: dict[str, Any]) -> Path:
    return sysfs / "bus/pci/devices" / str(device["pci_address"])


def _crossed(one: Path, other: Path) -> set[Path] | None:
    """The bridges that only one of two functions is behind; None unless they share one."""
    first, second = set(pci.bridges(one)), set(pci.bridges(other))
    return first ^ second if first & second else None


def _host_bridge(function: Path) -> str | None:
    return next((part for part in Path(os.path.realpath(function)).parts if part.startswith("pci0")), None)


def distance(sysfs: Path, one: dict[str, Any], other: dict[str, Any]) -> str:
    functions = _function(sysfs, one), _function(sysfs, other)
    if (crossed := _crossed(*functions)) is not None:
        return "PIX" if len(crossed) <= 2 else "PXB"
    if one["numa_node"] != other["numa_node"]:
        return "SYS"
    return "PHB" if _host_bridge(functions[0]) == _host_bridge(functions[1]) else "NODE"


def facts(hardware: dict[str, list[dict[str, Any]]], sysfs: Path = pci.SYSFS) -> dict[str, Any]:
    """The nearest active fabric ports of each accelerator, and all of those as NCCL wants them."""
    adapters = {adapter["pci_address"]: adapter for adapter in hardware["rdma_adapters"]}
    fabric = mellanox_ports.likely_fabric(mellanox_ports.ports(sysfs), hardware["rdma_adapters"]) if adapters else []
    topology, names = [], []
    for accelerator in hardware["accelerators"]:
        reachable = [
            {
                "name": mellanox_ports.label(port),
                "netdev": port["netdev"],
                "pci_address": port["pci_address"],
                "numa_node": adapters[port["pci_address"]]["numa_node"],
                "distance": distance(sysfs, accelerator, adapters[port["pci_address"]]),
            }
            for port in filter(mellanox_ports.is_active, fabric)
        ]
        best = min((port["distance"] for port in reachable), key=DISTANCES.index, default=None)
        nearest = [port for port in reachable if port["distance"] == best]
        topology.append({**{key: accelerator[key] for key in ("pci_address", "numa_node")}, "ports": nearest})
        names += [port["name"] for port in nearest]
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
    accelerators: Sequence[dict[str, Any]], adapters: Sequence[dict[str, Any]], sysfs: Path = pci.SYSFS
) -> dict[str, bool | None]:
    """Says whether each switch port with ACS between an accelerator and an adapter sends their traffic through the CPU.

    A port whose configuration space cannot be read has None.
    """
    pairs = ((_function(sysfs, one), _function(sysfs, other)) for one in accelerators for other in adapters)
    bridges = {bridge for pair in pairs for bridge in _crossed(*pair) or ()}
    found: dict[str, bool | None] = {}
    for bridge in sorted(bridges, key=lambda bridge: bridge.name):
        try:
            if (control := _acs_control(bridge)) is not None:
                found[bridge.name] = bool(control & _ACS_REDIRECTS)
        except OSError:
            found[bridge.name] = None
    return found
