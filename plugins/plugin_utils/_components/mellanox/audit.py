"""Mellanox adapters in the audit."""

from __future__ import annotations

from typing import Any

from ....module_utils._observation import Observation
from ..._core.plans import platform
from ..._core.settings import Settings
from ..audit_support import AuditSupport, Firmware, Rating
from . import catalogue, stack, state


class MellanoxAudit(AuditSupport):
    def stack(self, observed: Observation) -> dict[str, str]:
        return {stack.ROLE: stack.vendor_release(observed["packages"]["versions"]) or "inbox"}

    def rating(self, settings: Settings, observed: Observation) -> Rating | None:
        versions, system = observed["packages"]["versions"], platform(observed)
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

    def firmware(self, observed: Observation) -> list[Firmware]:
        kinds = {adapter["pci_address"]: adapter["pci_id"] for adapter in observed["rdma_adapters"]}
        found = (
            Firmware(port["device"], kinds[port["pci_address"]], "firmware", port["firmware"] or None)
            for port in state.all_ports(observed)
            if port["pci_address"] in kinds and not port["management"]
        )
        return list(dict.fromkeys(found))

    def foreign_modules(self, observed: Observation) -> list[str]:
        return [] if stack.series(observed["packages"]["versions"]) else ["mlx5_core"]

    def declarations(self, settings: Settings, observed: Observation) -> list[list[dict[str, Any]]]:
        """The distribution's stack has nothing to hold. Declaring a vendor's would switch the device plugin on."""
        release = stack.vendor_release(observed["packages"]["versions"])
        if not (release and observed["rdma_adapters"]):
            return []
        plain = {"mofed_version": release, "device_plugins_rdma_enabled": False}
        limits: tuple[dict[str, bool], ...] = ({}, {"mofed_memlock": False})
        return [[plain | limit for limit in limits]]
