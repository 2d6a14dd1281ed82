"""NVIDIA GPUs on a node: what loads at boot, what sysfs shows, and the figures that every stand-in tool reads."""

from __future__ import annotations

import json
import re
import subprocess
import uuid
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from .model import RUNTIME, Boot, Fault, Machine, load_faults
from .udev import Device

if TYPE_CHECKING:
    from .hardware import Hardware

FAULT_KINDS = (
    *("gpu-missing", "probe-failed", "ecc", "pcie-degraded", "pcie-replays", "remap-pending", "remap-failed"),
    *("thermal-slowdown", "hot", "nvlink-down", "fabric-down", "xid-fatal", "xid-application", "driver-mismatch"),
    *("cuda-broken", "mig-unsupported"),
)
CONTAINER_ROOT = Path("/run/nvidia/driver")  # of the GPU Operator's driver container
MANAGEMENT_SPEC = Path("/var/run/cdi/management.nvidia.com-gpu.yaml")  # written by its toolkit container
_STATE = RUNTIME / "nvidia.json"
_WARNING, _INFO = 4, 6


@dataclass(frozen=True)
class Model:
    product: str
    device_id: int
    memory: int  # MiB
    link_rate: float  # GB/s
    switch_id: int | None  # 0 where the board has NVLink 5, whose switches are not on the bus; None for a card
    mig_profiles: tuple[str, ...]


_H100_PROFILES = ("1g.10gb", "1g.20gb", "2g.20gb", "3g.40gb", "4g.40gb", "7g.80gb")
MODELS = {
    "h100": Model("NVIDIA H100 80GB HBM3", 0x2330, 81559, 26.562, 0x22A3, _H100_PROFILES),
    "h100-pcie": Model("NVIDIA H100 PCIe", 0x2331, 81559, 0.0, None, _H100_PROFILES),
    "b200": Model("NVIDIA B200", 0x2901, 183359, 53.125, 0, ("1g.23gb", "2g.45gb", "3g.90gb", "7g.180gb")),
}


@dataclass(frozen=True)
class Gpu:
    index: int  # of its slot
    model: Model
    uuid: str
    faults: dict[str, str]  # each kind with its value

    @property
    def bus(self) -> int:
        return 0x23 + 0x10 * self.index

    @property
    def address(self) -> str:
        return f"0000:{self.bus:02x}:00.0"

    def figure(self, kind: str, healthy: int, faulty: int) -> int:
        return int(self.faults[kind] or faulty) if kind in self.faults else healthy

    @property
    def temperature(self) -> int:
        return self.figure("hot", 88 if "thermal-slowdown" in self.faults else 31 + self.index, 95)

    @property
    def uncorrectable(self) -> int:
        return self.figure("ecc", 0, 2)

    @property
    def replays(self) -> int:
        return self.figure("pcie-replays", 0, 500)

    @property
    def link_width(self) -> int:
        return self.figure("pcie-degraded", 16, 8)


@dataclass
class State:
    """What nvidia-smi has set since the boot. `mig` has the instances of each slot whose MIG mode is on."""

    persistent: bool = False
    mig: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def load(cls) -> State:
        return cls(**json.loads(_STATE.read_text())) if _STATE.exists() else cls()

    def save(self) -> None:
        draft = _STATE.with_suffix(f".{uuid.uuid4().hex}")
        draft.write_text(json.dumps(asdict(self)))
        draft.replace(_STATE)

    def instances(self, gpu: Gpu) -> dict[str, str]:
        """The profile of each, by UUID."""
        profiles = self.mig.get(str(gpu.index), [])
        return {f"MIG-{uuid.uuid5(uuid.UUID(gpu.uuid[4:]), str(n))}": name for n, name in enumerate(profiles)}


def on_the_bus(machine: Machine, faults: list[Fault]) -> list[Gpu]:
    gpus = []
    for index in range(machine.gpu_count if machine.vendor == "nvidia" else 0):
        own = {fault.kind: fault.value for fault in faults if fault.gpu % machine.gpu_count == index}
        identity = uuid.uuid5(uuid.UUID(machine.machine_id), str(machine.unit(index)))
        if "gpu-missing" not in own:
            gpus.append(Gpu(index, MODELS[machine.gpu], f"GPU-{identity}", own))
    return gpus


def working() -> list[Gpu]:
    """The GPUs that the driver has at this moment."""
    boot = Boot.load()
    gpus = on_the_bus(Machine.load(), [fault for fault in load_faults() if fault.applies(boot)])
    return [gpu for gpu in gpus if "nvidia" in boot.modules and "probe-failed" not in gpu.faults]


def is_from_container(boot: Boot) -> bool:
    """Tell whether a driver container has loaded the module. The devices are then in its root, and not in /dev."""
    return bool(boot.notes.get("nvidia", {}).get("from_container"))


def _output(*argv: str) -> str:
    return subprocess.run(argv, capture_output=True, text=True, check=False).stdout.strip()


def _configured(directory: str, pattern: str) -> bool:
    text = "\n".join(path.read_text() for path in Path(directory).glob("*.conf"))
    return re.search(pattern, text, re.MULTILINE) is not None


def at_boot(machine: Machine, boot: Boot) -> Boot:
    def modinfo(key: str, module: str = "nvidia") -> str:
        return _output("modinfo", "-k", boot.kernel, "-F", key, module)

    def refused(reason: str) -> Boot:
        return replace(boot, notes=boot.notes | {"nvidia": {"log": [reason]}})

    if machine.vendor != "nvidia" or not modinfo("vermagic").startswith(f"{boot.kernel} "):
        return boot
    if not _configured("/etc/modprobe.d", r"^blacklist\s+nouveau\b"):
        return refused("NVRM: The NVIDIA probe routine was not called for any device: nouveau owns them.")
    if any(fault.kind == "secure-boot" for fault in load_faults()):
        signer = modinfo("signer")
        if not signer or signer not in _output("mokutil", "--list-enrolled"):
            return refused("Loading of module with unavailable key is rejected")
    version, log = modinfo("version"), []
    modules = {"nvidia": version, "nvidia_uvm": version}
    if _configured("/etc/modules-load.d", r"^nvidia[-_]peermem$"):
        cores = [str(path.readlink()) for path in Path("/var/lib/dkms").glob(f"mlnx-of*/kernel-{boot.kernel}-*")]
        if cores == [modinfo("rdma_core", "nvidia-peermem")]:
            modules["nvidia_peermem"] = version
        else:
            log.append("nvidia_peermem: disagrees about version of symbol ib_register_peer_memory_client")
    notes = {"log": log, "srcversion": modinfo("srcversion")}
    return replace(boot, modules=boot.modules | modules, notes=boot.notes | {"nvidia": notes})


def _xids(gpu: Gpu) -> list[str]:
    prefix = f"NVRM: Xid (PCI:{gpu.address[:-2]}):"
    lines = []
    if "xid-application" in gpu.faults:
        lines.append(f"{prefix} {gpu.figure('xid-application', 0, 43)}, pid=4242, name=python3, Ch 00000008")
    if "xid-fatal" in gpu.faults:
        lines.append(f"{prefix} {gpu.figure('xid-fatal', 0, 95)}, pid=4242, name=python3, Ch 00000008")
    return lines


def _switches(hardware: Hardware, model: Model) -> None:
    if model.switch_id:
        for bus in (0x05, 0x06):
            hardware.pci(hardware.root_port(0x04), f"0000:{bus:02x}:00.0", 0x10DE, model.switch_id, 0x068000)
    elif model.switch_id is not None:
        path = hardware.pci(hardware.root_port(0x04), "0000:05:00.0", 0x15B3, 0x1021, 0x020700)
        hardware.files[f"{path}/vpd"] = b"\x82\x0a\x00ConnectX-7\x90\x0e\x00VA\x0bSMDL=SW_MNG\x78"


def show(hardware: Hardware, machine: Machine, boot: Boot, faults: list[Fault]) -> None:
    if machine.vendor != "nvidia" or not machine.gpu_count:
        return
    notes, version = boot.notes.get("nvidia", {}), boot.modules.get("nvidia")
    hardware.log += [(_WARNING, line) for line in notes.get("log", ())]
    _switches(hardware, MODELS[machine.gpu])
    devices = []
    if version:
        hardware.module("nvidia")
        for name in (name for name in boot.modules if name.startswith("nvidia")):
            hardware.put(f"module/{name}", {"initstate": "live", "version": version, "srcversion": notes["srcversion"]})
        devices += ["nvidiactl", "nvidia-uvm"]
        hardware.log.append((_INFO, f"NVRM: loading NVIDIA UNIX x86_64 Kernel Module  {version}"))
    for gpu in on_the_bus(machine, faults):
        numa = {"numa_node": int(2 * gpu.index >= machine.gpu_count)}
        path = hardware.root_port(gpu.bus - 3, 32)
        hardware.put(path, {**numa})
        for bus in (gpu.bus - 2, gpu.bus - 1):
            path = hardware.pci(path, f"0000:{bus:02x}:00.0", 0x1000, 0xC030, 0x060400, 32)
            hardware.put(path, {**numa})
        hardware.slot(gpu.index + 1, gpu.bus)
        path = hardware.pci(path, gpu.address, 0x10DE, gpu.model.device_id, 0x030200, 32)
        hardware.put(path, {**numa, "current_link_width": gpu.link_width})
        if version:
            hardware.bind(path, "nvidia")
            devices.append(f"nvidia{gpu.index}")
            hardware.log += [(_WARNING, line) for line in _xids(gpu)]
        if version and "probe-failed" in gpu.faults:
            hardware.log.append((_WARNING, f"NVRM: GPU {gpu.address}: RmInitAdapter failed! (0x62:0x40:2015)"))
    if not is_from_container(boot):
        hardware.devices += [Device(f"/dev/{name}", "nvidia") for name in devices]
