"""The node's sysfs entries, device nodes and kernel log, as a function of its boot and its faults."""

from __future__ import annotations

import os
import struct
import uuid

from . import gpus, kits, partitions
from .gpus import Gpu, Tree
from .model import Boot, Fault, Machine
from .partitions import Modes
from .udev import Device

_EFI_GLOBAL = "8be4df61-93ca-11d2-aa0d-00e098032b8c"
_BAD_PAGE_LIMIT = 128
_BRIDGE = 0x060400
ERROR, WARNING, INFO = 3, 4, 6


class Hardware:
    def __init__(self, machine: Machine, boot: Boot, faults: list[Fault]) -> None:
        self.files: Tree = {}
        self.links: dict[str, str] = {}
        self.served: dict[str, str] = {}  # the files that the driver itself answers, each with a name of its own
        self.devices: list[Device] = []
        self.log = [(INFO, f"Linux version {boot.kernel} (buildd@lab) #1 SMP"), (INFO, f"Command line: {boot.cmdline}")]
        self._boot = boot
        self._board(machine, secure_boot=any(fault.kind == "secure-boot" for fault in faults))
        if machine.gpu_count and "adapters" not in machine.hardware:
            self._network_adapter(machine)
        if machine.has_amd:
            self._amd(machine, boot, faults)
        for show in kits.attributes("show"):
            show(self, machine, boot, faults)

    def _amd(self, machine: Machine, boot: Boot, faults: list[Fault]) -> None:
        modes = Modes.of(boot)
        present = gpus.on_the_bus(machine, faults, modes)
        if any(fault.kind == "mxgpu-host" for fault in faults):
            self._mxgpu_host(present)
            return
        if boot.refusal:
            self.log.append((ERROR, boot.refusal))
        if boot.driver:
            self._driver([gpu for gpu in present if "probe-failed" not in gpu.faults and not modes.in_reset])
        for gpu in present:
            path = self._function(gpu)
            if boot.driver:
                self._probe(gpu, path, faults)

    def _mxgpu_host(self, present: list[Gpu]) -> None:
        """The module `gim` has the GPUs, and amdgpu none: gim_shim/gim_drv.c in amd/MxGPU-Virtualization@695afe2."""
        self.module("gim")
        for gpu in present:
            self.bind(self._function(gpu), "gim")

    def put(self, directory: str, attributes: dict[str, object]) -> None:
        self.files |= {f"{directory}/{name}": f"{value}\n" for name, value in attributes.items()}

    def link(self, path: str, target: str) -> None:
        self.links[path] = os.path.relpath(target, os.path.dirname(path))

    def pci(self, parent: str, address: str, vendor: int, device: int, kind: int, speed: int = 16) -> str:
        path = f"{parent}/{address}"
        identity = {"vendor": vendor, "device": device, "subsystem_vendor": vendor, "subsystem_device": device}
        self.put(path, {name: f"0x{value:04x}" for name, value in identity.items()})
        self.put(path, {"class": f"0x{kind:06x}", "revision": "0x02", "numa_node": 0, "irq": 0, "enable": 1})
        self.put(path, {"local_cpulist": "0-63", "resource": "\n".join([" ".join([f"0x{0:016x}"] * 3)] * 13)})
        for prefix in ("current", "max"):
            self.put(path, {f"{prefix}_link_speed": f"{speed}.0 GT/s PCIe", f"{prefix}_link_width": 16})
        self.files[f"{path}/config"] = struct.pack("<HHHHI", vendor, device, 6, 0, kind << 8 | 2).ljust(256, b"\0")
        self.link(f"bus/pci/devices/{address}", path)
        return path

    def root_port(self, bus: int, speed: int = 16) -> str:
        return self.pci(f"devices/pci0000:{bus:02x}", f"0000:{bus:02x}:01.1", 0x1022, 0x1483, _BRIDGE, speed)

    def slot(self, number: int, bus: int) -> None:
        """Add the slot of the first device on a bus, as `address_read_file` in Linux's drivers/pci/slot.c shows it."""
        self.put(f"bus/pci/slots/{number}", {"address": f"0000:{bus:02x}:00"})

    def module(self, name: str) -> None:
        self.put(f"module/{name}", {"initstate": "live", "refcnt": 0})
        self.link(f"module/{name}/drivers/pci:{name}", f"bus/pci/drivers/{name}")
        self.link(f"bus/pci/drivers/{name}/module", f"module/{name}")

    def bind(self, path: str, driver: str) -> None:
        self.link(f"{path}/driver", f"bus/pci/drivers/{driver}")
        self.link(f"bus/pci/drivers/{driver}/{os.path.basename(path)}", path)

    def class_device(self, parent: str, subsystem: str, name: str) -> str:
        path = f"{parent}/{subsystem}/{name}"
        self.link(f"{path}/device", parent)
        self.link(f"class/{subsystem}/{name}", path)
        return path

    def _drm(self, parent: str, name: str, minor: int, driver: str, vendor: str) -> None:
        self.put(self.class_device(parent, "drm", name), {"dev": f"226:{minor}"})
        self.devices.append(Device(f"/dev/dri/{name}", "drm", driver, vendor))

    def _board(self, machine: Machine, *, secure_boot: bool) -> None:
        product = f"light node {machine.gpu}".strip()  # one product for each model, as with real servers
        serial = f"S{machine.machine_id[-7:].upper()}"
        identity = {"sys_vendor": "accel.nodes lab", "product_name": product, "product_serial": serial}
        self.put("devices/virtual/dmi/id", {**identity, "product_uuid": uuid.UUID(machine.machine_id)})
        self.link("class/dmi/id", "devices/virtual/dmi/id")
        display = self.pci(self.root_port(0x00), "0000:02:00.0", 0x1A03, 0x2000, 0x030000)
        self.module("ast")
        self.bind(display, "ast")
        self._drm(display, "card0", 0, "ast", "0x1a03")
        if secure_boot:
            self.files[f"firmware/efi/efivars/SecureBoot-{_EFI_GLOBAL}"] = b"\x06\0\0\0\x01"
            self.files[f"firmware/efi/efivars/SetupMode-{_EFI_GLOBAL}"] = b"\x06\0\0\0\0"
            self.log.append((INFO, "secureboot: Secure boot enabled"))

    def _network_adapter(self, machine: Machine) -> None:
        path = self.pci(self.root_port(0xC0, 32), "0000:c1:00.0", 0x15B3, 0x1021, 0x020700, 32)
        self.module("mlx5_core")
        self.bind(path, "mlx5_core")
        adapter = self.class_device(path, "infiniband", "mlx5_0")
        self.put(adapter, {"fw_ver": "28.39.1002", "hca_type": "MT4129", "node_guid": f"a088:c203:0:{machine.number}"})
        port = {"state": "4: ACTIVE", "phys_state": "5: LinkUp", "rate": "400 Gb/sec (4X NDR)"}
        self.put(f"{adapter}/ports/1", {**port, "link_layer": "InfiniBand"})
        self.put(self.class_device(path, "infiniband_verbs", "uverbs0"), {"ibdev": "mlx5_0"})
        self.devices.append(Device("/dev/infiniband/uverbs0", "infiniband_verbs", "mlx5_core", "0x15b3"))

    def _driver(self, working: list[Gpu]) -> None:
        self.module("amdgpu")
        self.put("module/amdgpu", {"version": self._boot.module_version, "srcversion": self._boot.srcversion})
        self.put("module/amdgpu/parameters", {"bad_page_threshold": -1})
        self.files |= gpus.topology(working)
        self.link("class/kfd/kfd", "devices/virtual/kfd/kfd")
        self.devices.append(Device("/dev/kfd", "kfd"))
        taint = "amdkcl: module verification failed: signature and/or required key missing - tainting kernel"
        self.log += [(WARNING, taint), (INFO, "[drm] amdgpu kernel modesetting enabled.")]
        self.log += [(INFO, f"[drm] amdgpu version: {self._boot.module_version}")]
        self.log += [(INFO, "amdgpu: Topology: Add CPU node")]

    def _function(self, gpu: Gpu) -> str:
        model = gpu.model
        path = self.root_port(gpu.bus - 3, model.link_speed)
        self.slot(gpu.index + 1, gpu.bus - 2)
        for bus, bridge in ((gpu.bus - 2, 0x14C7), (gpu.bus - 1, 0x14C8)):  # the switch on the card itself
            path = self.pci(path, f"0000:{bus:02x}:00.0", 0x1002, bridge, _BRIDGE, model.link_speed)
        path = self.pci(path, gpu.address, 0x1002, model.device_id, model.pci_class, model.link_speed)
        self.put(path, {"subsystem_device": f"0x{model.subsystem_id:04x}"})
        if "pcie-degraded" in gpu.faults:
            self.put(path, {"current_link_speed": "8.0 GT/s PCIe", "current_link_width": 8})
        return path

    def _probe(self, gpu: Gpu, path: str, faults: list[Fault]) -> None:
        model = gpu.model
        prefix = f"amdgpu {gpu.address}: amdgpu:"
        ids = f"0x1002:0x{model.device_id:04X} 0x1002:0x{model.subsystem_id:04X} 0x02"
        self.log.append((INFO, f"{prefix} initializing kernel modesetting ({model.chip} {ids})."))
        if "probe-failed" in gpu.faults:
            self.log.append((ERROR, f"{prefix} Fatal error during GPU init"))
            self.log.append((WARNING, f"amdgpu: probe of {gpu.address} failed with error -12"))
            return
        self.log.append((INFO, f"kfd kfd: amdgpu: added device 1002:{model.device_id:x}"))
        if "kernel-log" in gpu.faults:
            fatal = "{1}uncorrectable hardware error(ERREVENT_ATHUB_INTERRUPT) detected!"
            self.log += [(ERROR, f"amdgpu {gpu.address}: {fatal}"), (INFO, f"{prefix} GPU reset begin!")]
        self.bind(path, "amdgpu")
        for number, minor in enumerate(gpu.all_render_minors):
            further = f"devices/platform/amdgpu_xcp_{gpu.index * (model.dies - 1) + number - 1}"
            parent, driver = (further, "amdgpu_xcp") if number else (path, "amdgpu")
            vendor = "" if number else "0x1002"  # a platform device has none
            self._drm(parent, f"card{minor - 127}", minor - 127, driver, vendor)
            self._drm(parent, f"renderD{minor}", minor, driver, vendor)
        self.put(path, _attributes(gpu))
        self._bad_pages(gpu, path)
        if model.dies > 1:
            offered = partitions.offered_memory_modes(self._boot, faults)
            modes = partitions.files(Modes.of(self._boot), gpu.address, gpu.compute, offered)
            self.put(path, {**modes})
            self.served |= {f"{path}/{name}": f"{gpu.address}/{name}".replace("/", "+") for name in modes}

    def _bad_pages(self, gpu: Gpu, path: str) -> None:
        """As amdgpu_ras.c and amdgpu_ras_eeprom.c show them (freebsd/drm-kmod@129bf0f). A worn GPU still starts.

        On a running node the host's /sys/kernel lies over the limit, as if debugfs were not mounted.
        """
        count = _BAD_PAGE_LIMIT + 16 if "bad-pages" in gpu.faults else 0
        pages = (f"0x{0x4000 + page:08x} : 0x00001000 : R\n" for page in range(count))
        self.files[f"{path}/ras/gpu_vram_bad_pages"] = "".join(pages)
        self.put(f"kernel/debug/dri/{gpu.render_minors[0] - 127}/ras", {"bad_page_cnt_threshold": _BAD_PAGE_LIMIT})
        if count:
            exceeded = f"RAS records:{count} exceed threshold:{_BAD_PAGE_LIMIT}"
            self.log.append((WARNING, f"amdgpu {gpu.address}: amdgpu: {exceeded}"))


def _attributes(gpu: Gpu) -> dict[str, object]:
    attributes: dict[str, object] = {
        "product_name": gpu.model.product,
        "product_number": "102-G30211-00",
        "vbios_version": gpu.model.vbios,
        "unique_id": f"{gpu.unique_id:016x}",
        "serial_number": f"69{gpu.unique_id % 10**10:010}",
        "mem_info_vram_total": gpu.model.vram,
        "pcie_replay_count": 0,
        "xgmi_hive_info/xgmi_hive_id": gpu.hive_id,
        "xgmi_device_id": gpu.unique_id,
        "xgmi_physical_id": gpu.index,
        "xgmi_error": 0,
        "ras/features": "feature mask: 0x3fff",
    }
    for block in gpu.model.ras_blocks:
        attributes |= gpu.model.ras_counts(block)
    if "ecc" in gpu.faults:
        attributes |= gpu.model.ras_counts("umc", ue=2, ce=17)
    return attributes
