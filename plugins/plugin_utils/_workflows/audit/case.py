"""One node under audit, and the stack that it is expected to have."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from ....module_utils._errors import Refusal
from ....module_utils._observation import Observation
from ..._components import registry
from ..._core import settings as _settings
from ..._core.model import Fault, Health
from ..._core.plans import Member, Situation, Target
from ..._core.settings import Settings
from ..._plan.target import Fleet
from ..._reports.model import Status
from ..._schedulers.base import Placement
from ..._schedulers.kubernetes import plugins
from ..._schedulers.kubernetes.placement import node_of

SCOPE = frozenset(_settings.ROLES)
_STATE_VARIABLES = ("kernel_", "device_access_", "container_runtime_", "node_labels_", "mofed_", "nvidia_mig_")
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
    summary: str
    next_step: str = ""
    status: Status = Status.FAIL
    device: str = ""
    evidence: str = ""


def refused(refusal: Refusal, status: Status) -> Finding:
    return Finding(refusal.found, refusal.remedy, status, evidence=f"Expected {refusal.expected}")


def fleet_of(hosts: Mapping[str, tuple[Settings, Observation]]) -> Fleet:
    """Partial versions resolve to what the fleet has. An untested stack is rated here, and not refused."""
    running = sorted({observed["kernel"] for _, observed in hosts.values()})
    members = {
        host: Member(replace(settings, accel_allow_untested=True), SCOPE, observed, running)
        for host, (settings, observed) in hosts.items()
    }
    return Fleet(members, [])


class Case:
    def __init__(
        self, host: str, inventory: Settings, fleet: Fleet, placement: Placement, shortage: Fault | None = None
    ) -> None:
        member = fleet.members[host]
        self.inventory, self.shortage = inventory, shortage
        self.host, self.settings, self.observed = host, member.settings, member.observed
        self.placement, self.node = placement, node_of(placement)
        self.unresolved: Refusal | None = None
        self.unmet_kernel: str | None = None  # a partial version that no node runs
        try:
            fleet.kernel(member)
        except Refusal:
            self.unmet_kernel, self.settings = member.declared_kernel, replace(self.settings, kernel_version=None)
            fleet = fleet_of({host: (self.settings, self.observed)})
        try:
            self.target = fleet.target(host)
        except Refusal as refusal:
            self.unresolved, self.target = refusal, Target.unchanged(self.observed)

    @cached_property
    def stack(self) -> dict[str, str]:
        return registry.observed_stack(self.observed)

    @cached_property
    def whole_stack(self) -> dict[str, str]:
        return self.stack | {
            k: v for vendor in registry.audits_of(self.observed) for k, v in vendor.stack(self.observed).items()
        }

    @cached_property
    def declared(self) -> bool:
        """The inventory says what this node should be, so the planner's changes are drift."""
        given = (
            name for name in _settings.options() if name.startswith(_STATE_VARIABLES) and not name.endswith(_MEANS)
        )
        configured = any(getattr(self.settings, name) != _settings.defaults()[name] for name in given)
        return not (self.unresolved or self.unmet_kernel) and (bool(self.target.versions) or configured)

    @cached_property
    def expected(self) -> dict[str, str]:
        """Without a declared stack, the one that the collection last gave the node."""
        journal = self.observed["journal"]
        return self.target.versions or ({} if journal["change"] else journal["resolved"])

    @cached_property
    def expected_args(self) -> tuple[str, ...]:
        return (
            self.target.kernel_args if self.target.pinned else tuple(self.observed["journal"]["owned"]["kernel_args"])
        )

    @cached_property
    def health(self) -> Health:
        # A cluster's plugins are judged even where its Node has not been read.
        judge = plugins.judge if self.observed["activity"]["joined"] else self.placement.judge
        found = judge(self.settings, self.observed)
        return replace(found, faults=tuple(dict.fromkeys(filter(None, (self.shortage, *found.faults)))))

    @property
    def situation(self) -> Situation:
        return Situation(self.settings, SCOPE, self.observed, self.target)
