"""Mellanox adapters in the flow. Where the inventory says nothing about them, it only watches for a loss."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ....module_utils._observation import Observation
from ....module_utils._state.journal import Snapshot
from ..._core.model import Artifact, Fault, Health
from ..._core.operations import JobStep
from ..._core.ownership import BY_DEFAULT, Part
from ..._core.plans import Member, Situation
from ..._core.settings import Settings
from ..._core.supplies import Supplies
from ..._core.variables.mofed import INBOX, runs_plugin
from ..base import Hosts, Peers, Resolution, Stages, Vendor
from . import catalogue, health, host, losses, stack, transition
from .audit import MellanoxAudit
from .burn_in import MellanoxBurnIn
from .kubernetes import MellanoxKubernetes, plugin_image
from .operator import NetworkOperator


def is_declared(settings: Settings) -> bool:
    """Tell whether the inventory asks for RDMA. Mirrors, keys and checksums alone ask for nothing."""
    fabric = (settings.mofed_fabric_ports, settings.mofed_fabric_port_count, settings.mofed_fabric_rate)
    options = (settings.mofed_device_gid, settings.mofed_memlock, settings.mofed_netns_mode, settings.mofed_disable_acs)
    return bool(settings.mofed_version) or runs_plugin(settings) or any(fabric) or set(options) != {None}


class Mellanox(Vendor):
    role = stack.ROLE
    name = losses.VENDOR
    title = "Mellanox"
    burn_in = MellanoxBurnIn()
    audit = MellanoxAudit()
    kubernetes = MellanoxKubernetes()
    operator = NetworkOperator()
    parts = (Part.RDMA_STACK, Part.RDMA_PLUGIN)
    slow_checks = frozenset((health.LINK, health.DEVICES, losses.CHECK))
    families = stack.NEVER_UPDATED
    base_modules = ("mlnx-ofed-kernel", "mlnx-ofa_kernel")

    def validate(self, settings: Settings) -> None:
        catalogue.load(settings)

    def reader_arguments(self, settings: Settings) -> dict[str, object]:
        may_be_declared = is_declared(settings) or bool(settings.audit_proposal or settings.audit_kinds)
        return super().reader_arguments(settings) | {"host": may_be_declared}

    def present(self, observed: Observation) -> bool:
        return bool(observed["rdma_adapters"] or stack.installed(observed) or losses.recorded(observed))

    def models(self, settings: Settings) -> Sequence[catalogue.AdapterModel]:
        return catalogue.load(settings).models

    def installed(self, observed: Observation) -> dict[str, str]:
        return stack.installed(observed)

    def wanted(self, settings: Settings) -> dict[Part, str]:
        found = {}
        if settings.mofed_version:  # inbox installs no module, so an operator's can take the place of the kernel's
            found[Part.RDMA_STACK] = BY_DEFAULT if settings.mofed_version == INBOX else "mofed_version"
        if runs_plugin(settings):
            found[Part.RDMA_PLUGIN] = (
                "device_plugins_rdma_enabled" if settings.device_plugins_rdma_enabled else BY_DEFAULT
            )
        return found

    def resolve(self, member: Member, peers: Peers) -> Resolution:
        version = member.settings.mofed_version
        if not (version and self.role in member.scope and member.observed["rdma_adapters"]):
            return Resolution()
        return stack.resolve(member.settings, member.observed, version, peers.kernel(member))

    def changes(self, situation: Situation) -> Stages:
        if not (
            self.role in situation.scope and situation.observed["rdma_adapters"] and is_declared(situation.settings)
        ):
            return Stages()
        return Stages.combined([transition.stages(situation), host.stages(situation)])

    def undo(self, situation: Situation, before: Snapshot) -> Stages:
        return replace(host.undo(before), rebuilt_modules=transition.rebuilt_on_rollback(situation, before))

    def supplies(self, situation: Situation) -> Supplies:
        tarball = situation.target.details.get(self.role)
        gets_plugin = situation.observed["rdma_adapters"] and runs_plugin(situation.settings)
        return Supplies(
            files=(tarball,) if isinstance(tarball, Artifact) else (),
            images=(plugin_image(situation.settings),) if gets_plugin else (),
        )

    def judge(self, settings: Settings, observed: Observation, count: int) -> Health:
        lost = tuple(losses.faults(settings, observed))
        if not is_declared(settings):
            return Health(faults=lost)
        if not observed["rdma_adapters"]:
            return Health(faults=(Fault("count", "no RDMA adapter on the PCI bus, where there was one"),))
        found = health.judge(settings, observed)
        return replace(found, faults=(*found.faults, *lost))

    def reset_steps(self, observed: Observation) -> list[JobStep]:
        return []  # an adapter is reset only by a reboot

    def shortages(self, hosts: Hosts) -> Iterator[tuple[str, Fault]]:
        return losses.shortages({host: each for host, each in hosts.items() if is_declared(each[0])})

    def ports(self, settings: Settings, observed: Observation) -> dict[str, float]:
        return losses.active(observed)

    def gids(self, settings: Settings, observed: Observation) -> list[int]:
        return host.gids(settings, observed)
