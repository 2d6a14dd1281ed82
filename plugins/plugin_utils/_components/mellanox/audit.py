"""Mellanox adapters in both read-only playbooks: audit.yml and diagnose.yml."""

from __future__ import annotations

from collections import defaultdict
from typing import cast

from ....module_utils._observation import Observation
from ....module_utils._vendors import mellanox_settings
from ..._core.plans import platform
from ..._core.settings import Settings
from ..._core.text import counted
from ..audit_support import (
    SET_UP,
    AuditSupport,
    DeviceSettings,
    Firmware,
    FixRule,
    Rating,
    Variables,
    described,
)
from . import catalogue, stack, state


def _places(observed: Observation) -> dict[str, str]:
    """Name each function by its turn among those of its model, since like nodes may number their buses differently.

    The name has their count too, lest the adapters behind a lost one be compared with their neighbours.
    """
    models = defaultdict(list)
    for adapter in observed["rdma_adapters"]:
        if not adapter["virtual_function"]:
            models[adapter["pci_id"]].append(adapter["pci_address"])
    return {
        address: f"{model} {turn}/{len(addresses)}"
        for model, addresses in models.items()
        for turn, address in enumerate(addresses, 1)
    }


def _card(found: mellanox_settings.Firmware, address: str, place: str) -> DeviceSettings:
    tool, current = found["tool"], found["current"]
    changed = ", ".join(f"{name}={current[name]}" for name in found["changed"])
    return DeviceSettings(
        check="adapter settings",
        device=address,
        place=place,
        values=current,
        summary=f"{counted(len(current), 'setting')}; not at the default: {changed or 'none'}",
        next_step=f"Run `{tool} -d ADDRESS set {{name}}={{value}}` on the drained node, and reboot it",
        problem=found["problem"],
        remedy=f"Try `{tool} -d ADDRESS -e query` on the node" if tool else "Install mstflint, or NVIDIA's MFT",
        pending=found["pending"],
    )


def _port(found: mellanox_settings.Qos, place: str) -> DeviceSettings:
    return DeviceSettings(
        check="RoCE QoS",
        device=f"{found['device']}:{found['port']}",
        place=f"{place}:{found['port']}",
        values=found["values"],
        summary=described(found["values"]),
        next_step="Set the port as its switch expects, and again after each boot and each reload of the driver",
        problem=found["problem"],
        remedy="See that `mlnx_qos -i INTERFACE` or iproute2's `dcb pfc show dev INTERFACE` works on the node",
    )


class MellanoxAudit(AuditSupport):
    state_variables = ("mofed_",)
    independent_checks = ("rdma_", "acs")
    fix_rules = (
        FixRule("rdma_link", "check the", "network link", "{own}"),
        FixRule(
            "rdma_link|rdma_errors", "", "network link", "Check the port's cable and switch, and the declared ports"
        ),
        FixRule("rdma_driver", "", "wrong RDMA driver", f"{SET_UP}: it installs OFED's modules for this kernel"),
        FixRule(
            "rdma_devices|count",
            "mofed_fabric_ports",
            "wrong port",
            "Correct mofed_fabric_ports, or repair that adapter",
        ),
        FixRule("rdma_devices", "selector", "wrong selector", f"Correct the RDMA device plugin's selectors. {SET_UP}"),
        FixRule("rdma_devices", "exclusive", "RDMA namespace mode", f"Set mofed_netns_mode to shared. {SET_UP}"),
        FixRule("rdma_devices", "", "RDMA modules not loaded", f"Declare mofed_version. {SET_UP}"),
        FixRule("acs", "", "ACS is on", f"{SET_UP}. If it stays on, turn it off in the BIOS"),
    )

    def stack(self, observed: Observation) -> dict[str, str]:
        return {stack.ROLE: stack.vendor_release(observed["packages"]["versions"]) or "inbox"}

    def rating(self, settings: Settings, observed: Observation) -> Rating | None:
        versions = observed["packages"]["versions"]
        system = platform(observed)
        if not (version := stack.vendor_release(versions)):
            return None
        row = catalogue.release(settings, version, system)
        if row is None and version == stack.series(versions):  # the modules of a DOCA release that no package names
            return None
        own_download = catalogue.kind(version) == "mlnx_ofed"  # it is there, so a tarball for this system exists
        if reason := catalogue.ending(row, version) or catalogue.doubt(
            settings, version, system, own_download=own_download
        ):
            return Rating("yellow", reason, row.citation if row else "")
        return Rating("green", f"the catalogue has {catalogue.title(version)}", row.citation if row else "")

    def serves(self, settings: Settings, observed: Observation, version: str) -> Rating:
        """Rate no image as known to run. Nothing asks, since audit_images has no key for adapters."""
        return Rating("yellow", "an adapter has no runtime in images")

    def firmware(self, observed: Observation) -> list[Firmware]:
        kinds = {adapter["pci_address"]: adapter["pci_id"] for adapter in observed["rdma_adapters"]}
        found = (
            Firmware(port["device"], kinds[port["pci_address"]], "firmware", port["firmware"] or None)
            for port in state.all_ports(observed)
            if port["pci_address"] in kinds and not port["management"]
        )
        return list(dict.fromkeys(found))

    def device_settings(self, observed: Observation) -> list[DeviceSettings]:
        of_vendors = observed["host_settings"]["vendors"] if "host_settings" in observed else {}
        if not (read := cast("mellanox_settings.AdapterSettings | None", of_vendors.get("mellanox"))):
            return []
        places = _places(observed)
        cards = [_card(each, address, places[address]) for each in read["firmware"] for address in each["addresses"]]
        return [*cards, *(_port(each, places[each["pci_address"]]) for each in read["qos"])]

    def foreign_modules(self, observed: Observation) -> list[str]:
        return [] if stack.series(observed["packages"]["versions"]) else ["mlx5_core"]

    def declarations(self, settings: Settings, observed: Observation) -> list[list[Variables]]:
        """Declare a vendor's stack, without the plugin that it would switch on. The distribution's needs no hold."""
        release = stack.vendor_release(observed["packages"]["versions"])
        if not (release and observed["rdma_adapters"]):
            return []
        plain: Variables = {"mofed_version": release, "device_plugins_rdma_enabled": False}
        return [[plain, plain | {"mofed_memlock": False}]]
