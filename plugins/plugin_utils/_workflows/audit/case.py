"""One node under audit, and the stack that it is expected to have."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from ....module_utils._errors import Refusal
from ....module_utils._observation import Observation
from ..._components import owners, registry
from ..._components.audit_support import Unverifiable
from ..._core.model import Fault, Health
from ..._core.ownership import Owner, Part
from ..._core.plans import Member, Situation, Target
from ..._core.settings import ROLES, Settings, defaults, options
from ..._plan.target import Fleet
from ..._reports.model import Status
from ..._schedulers.base import Placement
from ..._schedulers.kubernetes import plugins
from ..._schedulers.kubernetes.placement import node_of

SCOPE = frozenset(ROLES)
_STATE_VARIABLES = ("kernel_", "device_access_", "container_runtime_", "kubelet_", "node_labels_")  # and vendors'
# Mirrors, keys, paths, limits and consents say how a node may be changed, and nothing of what it should be.
_MEANS = (
    "_url",
    "_sha256",
    "_fingerprints",
    "_path",
    "_timeout",
    "_take_over",
    "_renumber",
    "_no_fallback",
    "_skip_modules",
)


@dataclass(frozen=True)
class Finding:
    """One result of a check, before it is given its host and the check's name."""

    summary: str
    next_step: str = ""
    status: Status = Status.FAIL
    device: str = ""
    evidence: str = ""


def refused(refusal: Refusal, status: Status) -> Finding:
    """Return a refusal as a finding."""
    evidence = f"Expected {refusal.expected}" if refusal.expected else ""
    return Finding(refusal.found, refusal.remedy, status, evidence=evidence)


def fleet_of(hosts: Mapping[str, tuple[Settings, Observation]]) -> Fleet:
    """Return the fleet by which partial versions resolve. It allows an untested stack, which the audit rates."""
    running = sorted({observed["kernel"] for _, observed in hosts.values()})
    members = {
        host: Member(replace(settings, accel_allow_untested=True), SCOPE, observed, running)
        for host, (settings, observed) in hosts.items()
    }
    return Fleet(members, [])


class Case:
    """A node with its target. `inventory` has its variables as given, and `settings` those that it is judged by."""

    def __init__(
        self,
        host: str,
        inventory: Settings,
        fleet: Fleet,
        placement: Placement,
        shortage: Fault | None = None,
        *,
        observed_at: float = 0,
    ) -> None:
        self.observed_at = observed_at
        member = fleet.members[host]
        self.host = host
        self.inventory = inventory
        self.settings = member.settings
        self.observed = member.observed
        self.placement = placement
        self.node = node_of(placement)
        self.shortage = shortage  # of what its like servers have
        self.unresolved: Refusal | None = None
        self.unmet_kernel: str | None = None  # a partial version that no node runs
        try:
            fleet.kernel(member)
        except Refusal:
            self.unmet_kernel = member.declared_kernel
            self.settings = replace(self.settings, kernel_version=None)
            fleet = fleet_of({host: (self.settings, self.observed)})
        try:
            self.target = fleet.target(host)
        except Refusal as refusal:
            self.unresolved = refusal
            self.target = Target.unchanged(self.observed)

    @cached_property
    def stack(self) -> dict[str, str]:
        return registry.observed_stack(self.observed)

    @cached_property
    def whole_stack(self) -> dict[str, str]:
        """The stack, with the parts that the collection does not manage yet."""
        stack = dict(self.stack)
        for support in registry.audits_of(self.observed):
            stack |= support.stack(self.observed)
        return stack

    @cached_property
    def declared(self) -> bool:
        """Whether the inventory says what this node should be, so that the planner's changes are drift."""
        if self.unresolved or self.unmet_kernel:
            return False
        prefixes = (*_STATE_VARIABLES, *(each for vendor in registry.VENDORS for each in vendor.audit.state_variables))
        names = (name for name in options() if name.startswith(prefixes) and not name.endswith(_MEANS))
        given = (name for name in names if getattr(self.settings, name) != defaults()[name])
        return bool(self.target.versions) or any(name not in self.settings.operated.variables for name in given)

    @cached_property
    def expected(self) -> dict[str, str]:
        """The declared stack, or else the one that the collection last gave the node."""
        journal = self.observed["journal"]
        return self.target.versions or ({} if journal["change"] else journal["resolved"])

    @cached_property
    def expected_args(self) -> tuple[str, ...]:
        """The declared kernel arguments, or else those that the collection last set."""
        return (
            self.target.kernel_args if self.target.pinned else tuple(self.observed["journal"]["owned"]["kernel_args"])
        )

    @cached_property
    def health(self) -> Health:
        """The verdict on its devices, with its shortage. Plugins are judged even where the Node has not been read."""
        judge = plugins.judge if self.observed["activity"]["joined"] and not self.node else self.placement.judge
        found = judge(self.settings, self.observed)
        return replace(found, faults=tuple(dict.fromkeys(filter(None, (self.shortage, *found.faults)))))

    @cached_property
    def owners(self) -> dict[Part, Owner]:
        return owners.of_node(self.settings, self.observed)

    @property
    def unverifiable(self) -> dict[str, Unverifiable]:
        """The checks that the host has no software to run, by name."""
        found = (support.unverifiable(self.observed) for support in registry.audits_of(self.observed))
        return {each.check: each for each in found if each}

    @property
    def situation(self) -> Situation:
        return Situation(self.settings, SCOPE, self.observed, self.target)
