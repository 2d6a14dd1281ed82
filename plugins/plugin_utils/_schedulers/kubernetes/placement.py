"""A Node and its pods, as the planner sees them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from ....module_utils._errors import Refusal
from ....module_utils._observation import Observation
from ..._components import owners, registry
from ..._components.hardware import Hardware
from ..._core import maintenance_record, ownership
from ..._core.burn_in_record import Record
from ..._core.maintenance_record import Maintenance
from ..._core.model import Change, Fault, Health, Offer
from ..._core.ownership import Part
from ..._core.plans import Plan, Situation
from ..._core.settings import Settings
from ..._kube import drainable, gate, probe, resource_slices
from ..._kube.node import MAINTENANCE, POOL, REASON, VERIFIED, Node
from ..._kube.pods import Pod
from ..base import Placement
from ..occupants import lasting_holders
from . import labels, occupants, pending_plugins, plugins
from .operators import operands, take_over, variables
from .operators.reading import Operators


@dataclass(frozen=True)
class NodePlacement(Placement):
    node: Node
    pods: Sequence[Pod] = ()
    operators: Operators = field(default_factory=Operators)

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

    def settings_here(self, settings: Settings, observed: Observation) -> Settings:
        return variables.beside(settings, observed, self.operators)

    def require_free(self, settings: Settings, plan: Plan) -> None:
        for presence in self.operators.presences:
            # A faulty node must not stay in service for as long as an operator stalls.
            if activity := presence.busy or ("" if plan.faults or plan.stays_out else presence.stalled):
                remedy = "Run again once that has ended, or leave the node out with --limit"
                raise Refusal(f"{presence.name} {activity}", "", remedy)
            if presence.gate_obstacle and not plan.quarantine_reason:
                raise presence.gate_obstacle.with_traceback(None)
        if self.operators.owners != settings.operated.owners:
            raise Refusal("An operator has taken or given up a part of the node since the plan", "", "Run again")

    @property
    def others_activity(self) -> list[str]:
        return [
            f"{each.name} {each.busy or each.stalled}" for each in self.operators.presences if each.busy or each.stalled
        ]

    def coming_driver(self, observed: Observation, now: float) -> str | None:
        for presence in self.operators.without_driver(observed):
            if now - self.node.ready_since < registry.vendor(presence.vendor).operator.driver_timeout:
                return presence.name
        return None

    @property
    def reason(self) -> str:
        return self.node.annotations.get(REASON, "")

    def shows_reason(self, reason: str) -> bool:
        return self.reason == gate.as_shown(reason)

    def has_evidence(self, evidence: str) -> bool:
        return self.node.state.evidence == evidence

    def judge(self, settings: Settings, observed: Observation) -> Health:
        found = plugins.judge(settings, observed)
        if not (presence := self.operators.with_plugin):
            return found
        offers = registry.vendor(presence.vendor).operator.offers(presence, found.offers, self.node, observed)
        return replace(found, offers=tuple(offers))

    def faults(self, observed: Observation, offers: Sequence[Offer]) -> list[Fault]:
        advertised = [offer for offer in offers if not offer.claim]
        of_claims = [fault for offer in offers for fault in resource_slices.faults(offer, self.operators.published)]
        return probe.node_faults(self.node, observed["boot_id"], advertised) or of_claims

    def can_be_tested(self, offers: Sequence[Offer]) -> bool:
        # A pod does not show how many devices its claims hold.
        is_used = any(pod.is_workload and pod.holds_device(registry.accelerators()) for pod in self.pods)
        return all(not is_used if offer.claim else probe.free_devices(offer, self.pods) >= 1 for offer in offers)

    def labelling(
        self, settings: Settings, scope: frozenset[str], observed: Observation, stack: Mapping[str, str]
    ) -> gate.Edit:
        """Return the edit that gives the Node its labels, but for those that its operators write."""
        theirs = [key for presence in self.operators.presences for key in presence.own_labels]
        return labels.edit(settings, scope, observed, stack, theirs)

    def changes(self, situation: Situation, stack: Mapping[str, str]) -> tuple[Change, ...]:
        take_over.require_way_back(situation, self.operators.presences)
        edit = self.labelling(situation.settings, situation.scope, situation.observed, stack)
        return (
            *take_over.changes(situation, self.node, self.operators.presences),
            *labels.changes(self.node, edit),
            *plugins.changes(situation, self.node, self.pods),
        )

    def complete(self, situation: Situation, plan: Plan, *, proven: bool) -> Plan:
        plan = pending_plugins.complete(situation, self.node, self.pods, plan, proven=proven)
        return pending_plugins.with_notes(plan, _notes_on_owners(situation, plan))

    def pause_labels(self, settings: Settings, observed: Observation) -> list[str]:
        """List the selector labels of other owners' DaemonSets that a drain stops."""
        return [*plugins.foreign_pause_labels(settings, observed, self.pods), *operands.labels(self.operators.operands)]

    def staying(self, settings: Settings, observed: Observation) -> list[Pod]:
        """List the pods that a drain leaves running."""
        paused, stopped = self.pause_labels(settings, observed), self.operators.operands
        return [pod for pod in self.pods if drainable.stays(pod, paused) and not operands.is_evicted(stopped, pod)]

    def require_drainable(self, situation: Situation) -> None:
        settings, observed, now = situation.settings, situation.observed, situation.observed_at
        limits = drain_limits(settings)
        evicted = drainable.to_evict(self.pods, drainable.awaited(self.pods, limits, now, {}))
        # Whether a Job's pod is evicted at all is judged once its Job has been read.
        drainable.refuse_evictions([pod for pod in evicted if not (pod.owner == "Job" and pod.finishes)], limits, now)
        staying = self.staying(settings, observed)
        drainable.refuse_staying(staying, registry.accelerators())
        occupants.refuse(observed["activity"], occupants.surviving(lasting_holders(situation), staying), staying)


def _notes_on_owners(situation: Situation, plan: Plan) -> list[str]:
    """Say what a plan that disrupts the node leaves to its operators, and the risk in that."""
    others = owners.of_others(situation.settings, situation.observed)
    if not (plan.disruption and others and situation.settings.operated.owners):
        return []
    notes = [f"left to their owners: {ownership.describe(others)}"]
    if plan.host.kernel != situation.observed["kernel"] and others.keys() & {Part.DRIVER, Part.RDMA_STACK}:
        notes.append(f"whether the operator's driver builds for {plan.host.kernel} shows only after the reboot")
    return notes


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
