"""What kind of machine the node is: the server's model, whether it is a guest, and the slots of its accelerators."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Sequence, TypedDict

from .._system.commands import read, read_value
from . import pci

CPUINFO = Path("/proc/cpuinfo")
# The files are those of systemd/systemd@009aa33 src/basic/virt.c, and so are the names up to the last line's.
_DMI_FILES = ("product_name", "sys_vendor", "board_vendor", "bios_vendor", "product_version")
_HYPERVISORS = (
    *("KVM", "OpenStack", "KubeVirt", "QEMU", "VMW", "VMware", "innotek GmbH", "VirtualBox", "Xen", "Bochs"),
    *("Parallels", "BHYVE", "Hyper-V", "Apple Virtualization", "Google Compute Engine"),
    *("SeaBIOS", "Alibaba Cloud", "Tencent Cloud", "DigitalOcean"),
)
_PLACEHOLDERS = ("system product name", "to be filled by o.e.m.", "default string", "not specified", "none", "unknown")


class _Additions(TypedDict, total=False):
    slots: dict[str, str]  # the name of each accelerator's slot, where the firmware gives one


class Machine(_Additions):
    product: str  # empty where it is a placeholder, or a hypervisor's name for guests of every size
    uuid: str  # by these two, a BMC is known to be this machine's
    serial: str
    virtual: bool
    slot_widths: dict[str, int]  # the lanes of the port above each accelerator, where it tells them
    graphics_cards: list[str]  # the accelerators that are desktop or workstation cards


def has_hypervisor_flag(cpuinfo: Path = CPUINFO) -> bool:
    """Tell whether the processor says that it is a guest's. Only x86 has the flag."""
    return re.search(r"^flags\s*:.* hypervisor\b", read(cpuinfo) or "", re.MULTILINE) is not None


def slots(functions: Sequence[Path], sysfs: Path = pci.SYSFS) -> dict[str, str]:
    """Name the slot of each function: its own, or that of its card's switch. Other bridges serve several cards."""
    names = {read_value(slot / "address"): slot.name for slot in pci.entries(sysfs / "bus/pci/slots")}
    found = {}
    for function in functions if names else ():
        places = (each.name.rpartition(".")[0] for each in pci.card_and_host(function)[0])
        if name := next((names[place] for place in places if place in names), None):
            found[function.name] = name
    return found


def observe(accelerators: Sequence[pci.PciDevice], sysfs: Path = pci.SYSFS, cpuinfo: Path = CPUINFO) -> Machine:
    dmi = {name: read_value(sysfs / "class/dmi/id" / name) for name in _DMI_FILES}
    product = dmi["product_name"]
    generic = any(text.startswith(_HYPERVISORS) for text in dmi.values())
    instance = dmi["sys_vendor"] == "Amazon EC2" and ".metal" not in product  # the product is the instance type
    functions = [pci.function_at(device["pci_address"], sysfs) for device in accelerators]
    return Machine(
        product="" if generic or product.lower() in _PLACEHOLDERS else product,
        uuid=read_value(sysfs / "class/dmi/id/product_uuid"),
        serial=read_value(sysfs / "class/dmi/id/product_serial"),
        virtual=generic or instance or has_hypervisor_flag(cpuinfo),
        slot_widths={
            function.name: int(width)
            for function in functions
            for port in pci.bridges(function)[:1]
            if (width := pci.link(port)["max_link_width"])
        },
        slots=slots(functions, sysfs),
        graphics_cards=[device["pci_address"] for device in accelerators if pci.is_graphics_card(device, sysfs)],
    )
