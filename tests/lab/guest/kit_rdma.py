"""Mellanox adapters, for a machine whose `hardware` lists "adapters". Each entry has the fields of `Adapter`."""

from __future__ import annotations

import os
import re
import struct
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from .model import RUNTIME, Boot, Fault, Machine
from .udev import Device

if TYPE_CHECKING:
    from .hardware import Hardware

FAULT_KINDS = ("port-down", "port-slow", "link-errors", "link-flapping", "adapter-missing", "adapter-pcie-degraded")

_OWN = RUNTIME / "rdma"
_BRIDGE = 0x060400
_RATES = {400: "4X NDR", 200: "2X NDR", 100: "4X EDR", 40: "4X QDR"}
_COUNTERS = (
    *("VL15_dropped", "excessive_buffer_overrun_errors", "link_downed", "link_error_recovery", "symbol_error"),
    *("local_link_integrity_errors", "port_rcv_constraint_errors", "port_rcv_data", "port_rcv_errors"),
    *("port_rcv_packets", "port_rcv_remote_physical_errors", "port_rcv_switch_relay_errors", "port_xmit_data"),
    *("port_xmit_constraint_errors", "port_xmit_discards", "port_xmit_packets", "port_xmit_wait"),
)
_HW_COUNTERS = (
    *("duplicate_request", "implied_nak_seq_err", "local_ack_timeout_err", "out_of_buffer", "out_of_sequence"),
    *("packet_seq_err", "req_cqe_error", "resp_cqe_error", "rnr_nak_retry_err", "roce_adp_retrans"),
)


@dataclass(frozen=True)
class Adapter:
    name: str
    netdev: str  # may hold {n}, the node's number
    gpu: int | None = None  # it shares this GPU's switch
    layer: str = "InfiniBand"
    rate: int = 400
    device_id: int = 0x1021
    cabled: bool = True
    management: bool = False


def adapters(machine: Machine) -> list[Adapter]:
    return [Adapter(**fields) for fields in machine.hardware.get("adapters", ())]


def _configuration(directory: str) -> str:
    return "\n".join(path.read_text() for path in sorted(Path("/etc", directory).glob("*.conf")))


def _modinfo(boot: Boot, module: str) -> dict[str, str]:
    output = subprocess.run(["modinfo", "-k", boot.kernel, module], capture_output=True, text=True, check=False)
    return dict(re.findall(r"^(\w+): *(.*)$", output.stdout, re.MULTILINE))


def _bare_metal() -> None:
    """The machine is to look like a server, whatever the lab runs on, and the kernel opens verbs to everyone."""
    _OWN.mkdir()
    (_OWN / "cpuinfo").write_text(Path("/proc/cpuinfo").read_text().replace(" hypervisor", ""))
    subprocess.run(["mount", "-n", "-o", "bind,ro", _OWN / "cpuinfo", "/proc/cpuinfo"], check=True)
    rules = Path("/run/udev/rules.d/00-kernel-rdma.rules")
    rules.parent.mkdir(parents=True, exist_ok=True)
    rules.write_text('KERNEL=="uverbs*|rdma_cm", MODE="0666"\n')


def at_boot(machine: Machine, boot: Boot) -> Boot:
    if not adapters(machine):
        return boot
    _bare_metal()
    core = _modinfo(boot, "mlx5_core")
    loaded = {"mlx5_core"}
    if _modinfo(boot, "mlx5_ib"):
        loaded |= {"ib_core", "mlx5_ib", "ib_uverbs", "rdma_ucm"}
        optional = {"ib_umad", "ib_ipoib"}
        infiniband = any(adapter.layer == "InfiniBand" for adapter in adapters(machine))
        loaded |= optional if infiniband else optional.intersection(_configuration("modules-load.d").split())
    modes = re.findall(r"^options ib_core .*netns_mode=(\w)", _configuration("modprobe.d"), re.MULTILINE)
    notes = {"shared": not modes or modes[-1] in "1Yy", "core": core, "modules": sorted(loaded)}
    return replace(
        boot, modules=boot.modules | {"mlx5_core": core.get("version", "")}, notes=boot.notes | {"rdma": notes}
    )


def _with_acs(hardware: Hardware, bridge: str) -> None:
    """Give a downstream port ACS with redirection on, in a file that the real setpci can write until the next boot."""
    config = _OWN / os.path.basename(bridge)
    header = hardware.files.pop(f"{bridge}/config", b"")
    if not config.exists() and isinstance(header, bytes):
        space = bytearray(header.ljust(4096, b"\0"))
        struct.pack_into("<H", space, 0x06, 0x0010)  # it has capabilities
        space[0x0E], space[0x34] = 1, 0x40
        struct.pack_into("<BBH", space, 0x40, 0x10, 0, 0x0062)  # PCI Express, a downstream port
        struct.pack_into("<I", space, 0x100, 0x148 << 20 | 1 << 16 | 0x0001)  # error reporting, then ACS
        struct.pack_into("<IHH", space, 0x148, 1 << 16 | 0x000D, 0x005F, 0x001D)
        config.write_bytes(space)
    hardware.links[f"{bridge}/config"] = str(config)


def _slot(hardware: Hardware, index: int, adapter: Adapter) -> tuple[str, int]:
    """The bridge above the adapter, and its bus."""
    if adapter.gpu is None:
        return hardware.root_port(0xC0 + 4 * index, 32), 0xC1 + 4 * index
    bus = 0x23 + 0x10 * adapter.gpu
    gpu = hardware.links.get(f"bus/pci/devices/0000:{bus:02x}:00.0")
    path = Path(os.path.normpath(f"bus/pci/devices/{gpu}"))
    if not gpu or len(path.parts) < 6:  # no switch above the GPU
        return hardware.root_port(bus + 1, 32), bus + 2
    port = hardware.pci(str(path.parents[1]), path.parent.name.replace(":00.0", ":01.0"), 0x1000, 0xC030, _BRIDGE, 32)
    for bridge in (str(path.parent), port):
        _with_acs(hardware, bridge)
    return port, bus + 2


def _gids(adapter: Adapter, guid: str, address: str, netdev: str) -> dict[str, object]:
    local = f"fe80:0000:0000:0000:{guid}"
    if adapter.layer == "InfiniBand":
        return {"gids/0": local}
    table: dict[str, object] = {}
    for index, gid in enumerate([local] * 2 + [f"0000:0000:0000:0000:0000:ffff:{address}"] * 2):
        kind = "RoCE v2" if index % 2 else "IB/RoCE v1"
        table |= {f"gids/{index}": gid, f"gid_attrs/types/{index}": kind, f"gid_attrs/ndevs/{index}": netdev}
    return table


def _port(adapter: Adapter, kinds: list[str]) -> dict[str, object]:
    up = adapter.cabled and "port-down" not in kinds
    rate = 40 if not up else 100 if "port-slow" in kinds else adapter.rate
    errors = 40 * kinds.count("link-errors")  # each further fault adds to the counters
    return {
        "state": "4: ACTIVE" if up else "1: DOWN",
        "phys_state": "5: LinkUp" if up else "2: Polling" if adapter.cabled else "3: Disabled",
        "rate": f"{rate} Gb/sec ({_RATES[rate]})",
        "link_layer": adapter.layer,
        **{f"counters/{name}": 0 for name in _COUNTERS},
        **{f"hw_counters/{name}": 0 for name in _HW_COUNTERS},
        "counters/symbol_error": errors,
        "counters/port_rcv_errors": errors,
        "counters/link_downed": 255 if "link-flapping" in kinds else 0,
    }


def _adapter(hardware: Hardware, machine: Machine, modules: list[str], index: int, kinds: list[str]) -> None:
    adapter = adapters(machine)[index]
    infiniband, netdev = adapter.layer == "InfiniBand", adapter.netdev.format(n=machine.number)
    bridge, bus = _slot(hardware, index, adapter)
    if "adapter-missing" in kinds:
        return
    path = hardware.pci(
        bridge, f"0000:{bus:02x}:00.0", 0x15B3, adapter.device_id, 0x020700 if infiniband else 0x020000, 32
    )
    if "adapter-pcie-degraded" in kinds:
        hardware.put(path, {"current_link_width": 8})
    hardware.bind(path, "mlx5_core")
    vendor_data = b"SMDL=SW_MNG" if adapter.management else b"MLX:MODL=CX755106A"
    keywords = {b"PN": b"MCX755106AS-HEAT    ", b"SN": f"MT2301X{bus:05}".encode(), b"VA": vendor_data}
    fields = b"".join(keyword + bytes([len(text)]) + text for keyword, text in keywords.items())
    hardware.files[f"{path}/vpd"] = b"\x82\x0a\0ConnectX-7\x90" + bytes([len(fields), 0]) + fields + b"\x78"
    if not infiniband or "ib_ipoib" in modules:
        hardware.put(f"{path}/net/{netdev}", {"type": 32 if infiniband else 1, "dev_port": 0, "mtu": 4092})
    if "mlx5_ib" not in modules:
        return
    device, guid = (
        hardware.class_device(path, "infiniband", adapter.name),
        f"a088:c203:{machine.number:04x}:{index:04x}",
    )
    identity = {"fw_ver": "28.41.1000", "hca_type": f"MT{adapter.device_id}", "board_id": "MT_0000000838"}
    hardware.put(device, {**identity, "node_guid": guid, "sys_image_guid": guid})
    gids = _gids(adapter, guid, f"c0a8:{index:02x}{machine.number:02x}", netdev)
    hardware.put(f"{device}/ports/1", _port(adapter, kinds) | gids)
    for subsystem, name in [("infiniband_verbs", "uverbs"), *[("infiniband_mad", "umad")] * ("ib_umad" in modules)]:
        hardware.put(hardware.class_device(path, subsystem, f"{name}{index}"), {"ibdev": adapter.name, "port": 1})
        hardware.devices.append(Device(f"/dev/infiniband/{name}{index}", subsystem, "mlx5_core", "0x15b3"))


def show(hardware: Hardware, machine: Machine, boot: Boot, faults: list[Fault]) -> None:
    if not adapters(machine):
        return
    notes = boot.notes["rdma"]
    for name in notes["modules"]:
        hardware.put(f"module/{name}", {"initstate": "live", "refcnt": 0})
    hardware.module("mlx5_core")
    hardware.put(
        "module/mlx5_core", {key: text for key, text in notes["core"].items() if key in ("version", "srcversion")}
    )
    if "ib_core" in notes["modules"]:
        hardware.put("module/ib_core/parameters", {"netns_mode": "Y" if notes["shared"] else "N"})
        hardware.devices.append(Device("/dev/infiniband/rdma_cm", "misc"))
    for index, adapter in enumerate(adapters(machine)):
        kinds = [f.kind for f in faults if f.value.partition(":")[0] == adapter.name or not (f.value or index)]
        _adapter(hardware, machine, notes["modules"], index, kinds)
