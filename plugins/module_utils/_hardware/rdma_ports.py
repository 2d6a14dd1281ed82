"""RDMA ports as sysfs shows them, and which of them look like the compute fabric."""

from __future__ import annotations

import os
import re
from collections import Counter
from pathlib import Path
from typing import Any, Mapping, Sequence, TypedDict

from .._system.commands import read_bytes, read_value
from .pci import ADDRESS, SYSFS, entries, numbered

INFINIBAND, ETHERNET = "InfiniBand", "Ethernet"
LINK_ERRORS = (
    "link_downed",
    "link_error_recovery",
    "symbol_error",
    "port_rcv_errors",
    "local_link_integrity_errors",
    "port_rcv_remote_physical_errors",
    "excessive_buffer_overrun_errors",
)
# Device ids rise with the generation. The Lx and Dx models and the BlueFields rank as the ConnectX of their speed.
_RANKS = {
    **dict.fromkeys(("1015", "101f"), "1012"),
    **dict.fromkeys(("101d", "a2d6"), "101b"),
    **dict.fromkeys(("a2d9", "a2dc"), "1021"),
    "a2d2": "1017",
    "a2df": "1025",
}
_IPV4_GID = "0000:0000:0000:0000:0000:ffff:"


class PortState(TypedDict):
    device: str
    port: int
    pci_address: str | None  # none for a software device
    netdev: str | None
    link_layer: str
    state: str
    physical_state: str
    rate_gbps: float  # a port that is down reports one too
    gid_index: int | None  # of RoCE v2 over IPv4
    guid: str
    firmware: str
    management: bool  # leads to the NVSwitches, not to a network
    errors: dict[str, int]
    unreadable: list[str]  # the files behind `management` and `errors` that are there and gave an error


def _texts(paths: Sequence[Path]) -> tuple[dict[str, str], list[str]]:
    """Return each file's text by name, and the errors. A kind of device that has no such file is no error."""
    texts, errors = {}, []
    for path in paths:
        try:
            texts[path.name] = read_bytes(path).decode(errors="replace").strip()
        except FileNotFoundError:
            continue
        except OSError as error:
            errors.append(f"{path.name} ({error.strerror})")
    return texts, errors


def _integers(texts: dict[str, str]) -> dict[str, int]:
    """Keep the texts that are numbers. A counter can read `N/A (no PMA)`."""
    return {name: int(text) for name, text in texts.items() if text.isdecimal()}


def _gid_index(port: Path) -> int | None:
    for gid in numbered(port / "gids"):
        if read_value(gid).startswith(_IPV4_GID) and read_value(port / "gid_attrs/types" / gid.name) == "RoCE v2":
            return int(gid.name)
    return None


def _netdev(device: Path, port: Path) -> str | None:
    if named := read_value(port / "gid_attrs/ndevs/0"):
        return named
    own = [
        net.name for net in entries(device / "device/net") if read_value(net / "dev_port") == str(int(port.name) - 1)
    ]
    return min(own, key=len, default=None)  # a partition's interface has its parent's name and a suffix


def _port(device: Path, port: Path, management: bool, unreadable: list[str]) -> PortState:
    parent = os.path.basename(os.path.realpath(device / "device"))
    layer = read_value(port / "link_layer")
    rate = re.match(r"\d+(\.\d+)?", read_value(port / "rate"))
    errors, lost = _texts([port / "counters" / name for name in LINK_ERRORS])
    return PortState(
        device=device.name,
        port=int(port.name),
        pci_address=parent if ADDRESS.fullmatch(parent) else None,
        netdev=_netdev(device, port),
        link_layer=layer,
        state=read_value(port / "state").partition(": ")[2],
        physical_state=read_value(port / "phys_state").partition(": ")[2],
        rate_gbps=float(rate[0]) if rate else 0.0,
        gid_index=_gid_index(port) if layer == ETHERNET else None,
        guid=read_value(device / "node_guid"),
        firmware=read_value(device / "fw_ver"),
        management=management,
        errors=_integers(errors),
        unreadable=[*unreadable, *lost],
    )


def ports(sysfs: Path = SYSFS) -> list[PortState]:
    """List the ports in the order of PCI addresses, which unlike the names is the same on like machines."""
    found = []
    for device in entries(sysfs / "class/infiniband"):
        product, unreadable = _texts([device / "device/vpd"])
        management = "SW_MNG" in product.get("vpd", "")
        found += [_port(device, port, management, unreadable) for port in numbered(device / "ports")]
    return sorted(found, key=lambda port: (len(address := port["pci_address"] or ""), address))


def label(port: PortState) -> str:
    """Name a port as in `mlx5_0:1`."""
    return f"{port['device']}:{port['port']}"


def is_active(port: PortState) -> bool:
    return port["state"] == "ACTIVE"


def counters(sysfs: Path = SYSFS) -> dict[str, dict[str, int]]:
    """Return every readable counter of every port, by `mlx5_0:1`."""
    return {
        f"{device.name}:{port.name}": _integers(
            _texts([*entries(port / "counters"), *entries(port / "hw_counters")])[0]
        )
        for device in entries(sysfs / "class/infiniband")
        for port in numbered(device / "ports")
    }


def likely_fabric(every: Sequence[PortState], adapters: Sequence[Mapping[str, Any]], count: int = 0) -> list[PortState]:
    """Pick the ports of the newest adapter model that has `count`: InfiniBand before Ethernet, physical before virtual.

    Link state plays no part, or a fabric that is down would give way to the storage adapter.
    """
    by_address = {adapter["pci_address"]: adapter for adapter in adapters}
    found = [(port, by_address[port["pci_address"]]) for port in every if port["pci_address"] in by_address]
    found = [(port, adapter) for port, adapter in found if not port["management"]]
    found = [(port, adapter) for port, adapter in found if port["link_layer"] == INFINIBAND] or found
    found = [(port, adapter) for port, adapter in found if not adapter.get("virtual_function")] or found
    sizes = Counter(adapter["pci_id"][5:] for _, adapter in found)
    best = max(sizes, key=lambda model: (sizes[model] >= count, _RANKS.get(model, model), sizes[model]), default="")
    return [port for port, adapter in found if adapter["pci_id"][5:] == best]
