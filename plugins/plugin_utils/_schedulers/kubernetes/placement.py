"""A Node and its pods, as the planner sees them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ....module_utils._observation import Observation
from ..._components import registry
from ..._components.hardware import Hardware
from ..._core import maintenance_record
from ..._core.burn_in_record import Record
from ..._core.maintenance_record import Maintenance
from ..._core.model import Change, Fault, Health, Offer
from ..._core.plans import Plan, Situation
from ..._core.settings import Settings
from ..._kube import drainable, gate, probe
from ..._kube.node import MAINTENANCE, POOL, REASON, VERIFIED, Node
from ..._kube.pods import Pod
from ..base import Placement
from ..occupants import lasting_holders
from . import labels, occupants, pending_plugins, plugins


@dataclass(frozen=True)
class NodePlacement(Placement):
    node: Node
    pods: Sequence[Pod] = ()

    @property
    def name(self) -> str:
        return self.node.name

    @property
    def uid(self) -> str:
        return self.node.uid

    @property
    def available(self) -> bool:
        return self.node.available

    @property
    def ready(self) -> bool:
        return self.node.ready

    @property
    def control_plane(self) -> bool:
        return self.node.control_plane

    @property
    def workloads(self) -> list[str]:
        return sorted(str(pod) for pod in self.pods if pod.is_workload)

    @property
    def gated_by_a_run(self) -> bool:
        return self.node.state.gated

    @property
    def gated(self) -> bool:
        return self.node.gated

    @property
    def quarantined(self) -> bool:
        return self.node.state.gated and self.node.state.failed

    @property
    def cordoned(self) -> bool:
        return self.node.unschedulable

    @property
    def held_by_the_gate_alone(self) -> bool:
        return self.node.state.cordoned or (self.node.tainted and not self.node.unschedulable)

    @property
    def is_equipped(self) -> bool:
        return bool(self.node.state.evidence) or plugins.is_selected(self.node)

    @property
    def is_released(self) -> bool:
        return not self.node.gated and self.node.labels.get(VERIFIED) == "true"

    @property
    def pool(self) -> str | None:
        return self.node.labels.get(POOL)

    @property
    def stack(self) -> Mapping[str, str]:
        return self.node.state.stack

    @property
    def hardware(self) -> Hardware | None:
        return labels.recorded_hardware(self.node)

    @property
    def burn_in_record(self) -> Record:
        return labels.recorded_burn_in(self.node)

    @property
    def maintenance(self) -> Maintenance | None:
        where = f"the annotation {MAINTENANCE} of Node {self.name}"
        return maintenance_record.parse(self.node.annotations.get(MAINTENANCE), where)

    def shows_reason(self, reason: str) -> bool:
        return self.node.annotations.get(REASON) == gate.as_shown(reason)

    def has_evidence(self, evidence: str) -> bool:
        return self.node.state.evidence == evidence

    def judge(self, settings: Settings, observed: Observation) -> Health:
        return plugins.judge(settings, observed)

    def faults(self, observed: Observation, offers: Sequence[Offer]) -> list[Fault]:
        return probe.node_faults(self.node, observed["boot_id"], offers)

    def can_be_tested(self, offers: Sequence[Offer]) -> bool:
        return all(probe.free_devices(offer, self.pods) >= 1 for offer in offers)

    def changes(self, situation: Situation, stack: Mapping[str, str]) -> tuple[Change, ...]:
        edit = labels.edit(situation.settings, situation.scope, situation.observed, stack)
        return (*labels.changes(self.node, edit), *plugins.changes(situation, self.node, self.pods))

    def complete(self, situation: Situation, plan: Plan, *, proven: bool) -> Plan:
        return pending_plugins.complete(situation, self.node, self.pods, plan, proven=proven)

    def require_drainable(self, situation: Situation) -> None:
        settings, observed, now = situation.settings, situation.observed, situation.observed_at
        paused = plugins.foreign_pause_labels(settings, observed, self.pods)
        limits = drain_limits(settings)
        evicted = drainable.to_evict(self.pods, drainable.awaited(self.pods, limits, now, {}))
        # Whether a Job's pod is evicted at all is judged once its Job has been read.
        drainable.refuse_evictions([pod for pod in evicted if not (pod.owner == "Job" and pod.finishes)], limits, now)
        drainable.refuse_staying(self.pods, paused, registry.accelerators())
        staying = [pod for pod in self.pods if drainable.stays(pod, paused)]
        occupants.refuse(observed["activity"], occupants.surviving(lasting_holders(situation), staying), staying)


def drain_limits(settings: Settings) -> drainable.Limits:
    return drainable.Limits(
        timeout=settings.accel_drain_timeout,
        wait_timeout=settings.accel_drain_wait_timeout,
        wait_labels=settings.accel_drain_wait_labels,
        force=settings.accel_drain_force,
        delete_emptydir=settings.accel_drain_delete_emptydir,
    )


def in_cluster(placement: Placement) -> NodePlacement:
    """Return the placement of a host whose Node has been found."""
    if not isinstance(placement, NodePlacement):
        raise TypeError(f"{placement.name} has no Node")
    return placement


def node_of(placement: Placement) -> Node | None:
    """Return the host's Node, or None if it has none or that has not been read."""
    return placement.node if isinstance(placement, NodePlacement) else None


def pods_of(placement: Placement) -> Sequence[Pod]:
    return placement.pods if isinstance(placement, NodePlacement) else ()
