"""Mellanox adapters in the flow. Where the inventory says nothing about them, it only watches for a loss."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ....module_utils._observation import Observation
from ....module_utils._state.journal import Snapshot
from ..._core.model import Change, Fault, Health
from ..._core.operations import JobStep
from ..._core.plans import Member, Situation
from ..._core.settings import Settings
from ..._core.variables.mofed import runs_plugin
from ..._kube import pods
from ..._kube.node import Node
from ..._kube.pods import Pod
from ..base import Hosts, Peers, Plugins, Resolution, Stages, Vendor
from . import catalogue, health, host, kubernetes, like_servers, losses, stack, transition
from .audit import MellanoxAudit
from .burn_in import MellanoxBurnIn


def is_declared(settings: Settings) -> bool:
    """Tell whether the inventory asks for RDMA. Mirrors, keys and checksums alone ask for nothing."""
    fabric = (settings.mofed_fabric_ports, settings.mofed_fabric_port_count, settings.mofed_fabric_rate)
    options = (settings.mofed_device_gid, settings.mofed_memlock, settings.mofed_netns_mode, settings.mofed_disable_acs)
    return bool(settings.mofed_version) or runs_plugin(settings) or any(fabric) or set(options) != {None}


def _applies(settings: Settings, observed: Observation) -> bool:
    return bool(observed["rdma_adapters"]) and is_declared(settings)


class Mellanox(Vendor):
    role = stack.ROLE
    name = losses.VENDOR
    title = "Mellanox"
    burn_in = MellanoxBurnIn()
    audit = MellanoxAudit()
    components = (kubernetes.COMPONENT,)
    slow_checks = frozenset((health.LINK, health.DEVICES, losses.CHECK))
    families = stack.NEVER_UPDATED
    base_modules = ("mlnx-ofed-kernel", "mlnx-ofa_kernel")

    def validate(self, settings: Settings) -> None:
        catalogue.tables(settings)

    def reader_arguments(self, settings: Settings) -> dict[str, object]:
        return {"host": True} if is_declared(settings) or settings.audit_proposal else {}

    def present(self, observed: Observation) -> bool:
        return bool(observed["rdma_adapters"] or stack.installed(observed) or losses.recorded(observed))

    def installed(self, observed: Observation) -> dict[str, str]:
        return stack.installed(observed)

    def resolve(self, member: Member, peers: Peers) -> Resolution:
        settings, observed = member.settings, member.observed
        if not _applies(settings, observed):
            return Resolution()
        manages, version = self.role in member.scope, settings.mofed_version
        if runs_plugin(settings) and "device_plugins" in member.scope:
            changes = manages and version not in (None, stack.installed(observed).get(self.role))
            kubernetes.refuse_unworkable(settings, observed, manages=manages, stack_changes=changes)
        return stack.resolve(settings, observed, version, peers.kernel(member)) if manages and version else Resolution()

    def changes(self, situation: Situation) -> Stages:
        if self.role not in situation.scope or not _applies(situation.settings, situation.observed):
            return Stages()
        return Stages.combined([transition.stages(situation), host.stages(situation)])

    def undo(self, situation: Situation, before: Snapshot) -> Stages:
        return replace(host.undo(before), rebuilt_modules=transition.rebuilt_on_rollback(situation, before))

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
        return like_servers.shortages({host: each for host, each in hosts.items() if is_declared(each[0])})

    def ports(self, settings: Settings, observed: Observation) -> dict[str, float]:
        return losses.active(observed)

    def gids(self, settings: Settings, observed: Observation) -> list[int]:
        return host.gids(settings, observed)

    def plugins(self, settings: Settings, observed: Observation) -> Plugins:
        return (
            kubernetes.plugins(settings, observed)
            if kubernetes.runs(settings, observed) and observed["rdma_adapters"]
            else Plugins()
        )

    def plugin_changes(self, situation: Situation, node: Node, running: Sequence[Pod]) -> list[Change]:
        if runs_plugin(situation.settings):
            pods.refuse_foreign_plugin(running, kubernetes.is_plugin, "RDMA", "device_plugins_rdma_enabled")
        return []
