"""What a run knows about itself and about each of its hosts. The store carries it from step to step."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from pathlib import Path

from ...module_utils._observation import Observation
from ...module_utils._packages.model import Transaction
from .._bundle.share import Share
from .._components import registry
from .._core import maintenance_record, os_releases
from .._core.clock import Clock
from .._core.holder import Holder
from .._core.maintenance_record import Maintenance
from .._core.model import Health
from .._core.plans import Member, Plan, Situation, Target
from .._core.policy import Policy
from .._core.settings import Settings
from .._plan import node
from .._plan.waves import Wave
from .._schedulers.base import Placement, Scheduler
from .._schedulers.standalone import StandalonePlacement

NO_ACCELERATOR = "It has no accelerator."


class Verdict(Enum):
    """How a host's run ended, in the words of the closing table."""

    UNCHANGED = "ok"
    SKIPPED = "skipped"
    WOULD_CHANGE = "would change"
    CONFIGURED = "configured"
    HOST_VERIFIED = "host verified, not released"
    VERIFIED = "verified"
    DRAINED = "drained"
    REFUSED = "REFUSED"
    UNREACHABLE = "UNREACHABLE"
    NOT_STARTED = "NOT STARTED"
    INTERRUPTED = "INTERRUPTED"
    ROLLED_BACK = "ROLLED BACK"
    FAILED = "FAILED"

    @property
    def good(self) -> bool:
        return self in _GOOD


# A verdict that is not listed here fails its host and stops a roll-out.
_GOOD = (
    Verdict.UNCHANGED,
    Verdict.SKIPPED,
    Verdict.WOULD_CHANGE,
    Verdict.CONFIGURED,
    Verdict.HOST_VERIFIED,
    Verdict.VERIFIED,
    Verdict.DRAINED,
)


@dataclass(eq=False)
class HostResult:
    """One host's line in the closing table. It has no verdict while there is work left."""

    name: str
    verdict: Verdict | None = None
    reason: str = ""
    state: HostState | None = None  # once the host has been observed
    done: list[str] = field(default_factory=list)  # the roles and steps that changed something
    notes: list[str] = field(default_factory=list)
    evicted: list[str] = field(default_factory=list)  # the names of the workloads that its drains have cost
    was_drained: bool = False  # this run has proven it idle
    was_out: bool = False  # for repair or maintenance, before the run began
    planned_wave: int | None = None
    planned_changes: list[str] = field(default_factory=list)  # as the plan showed them

    def end(self, verdict: Verdict, reason: object = "") -> None:
        self.verdict, self.reason = verdict, str(reason)

    def without_state(self) -> HostResult:
        """Return a copy that is small enough to hold for each host of a large fleet. It is not for saving."""
        return replace(self, state=None)

    def skip_for(self, maintenance: Maintenance) -> None:
        """End the host as skipped, because it is out for maintenance."""
        self.was_out = True
        self.end(Verdict.SKIPPED, f"{maintenance}. Return it with maintenance.yml -e accel_maintenance=released.")

    def refuse(self, reason: object) -> None:
        """End the host as refused, unless it has a verdict already."""
        if self.verdict is None:
            self.end(Verdict.REFUSED, reason)

    @property
    def succeeded(self) -> bool:
        return self.verdict is not None and self.verdict.good

    @property
    def failed(self) -> bool:
        """Whether it has ended badly. One that is still at work has neither failed nor succeeded."""
        return self.verdict is not None and not self.verdict.good

    @property
    def verdict_text(self) -> str:
        return self.verdict.value if self.verdict else "NO VERDICT"

    @property
    def has_no_accelerator(self) -> bool:
        return self.verdict is Verdict.SKIPPED and self.reason == NO_ACCELERATOR


@dataclass(frozen=True)
class BeforeTheGate:
    """What decides whether a node goes back to work when its drain is given up."""

    was_gated: bool
    had_passed: bool


@dataclass(eq=False)
class HostState:
    """All that is known about a host that has been observed, by the step that first knows it."""

    # observe
    result: HostResult = field(repr=False)
    settings: Settings
    policy: Policy
    scope: frozenset[str]  # the roles that the run covers
    observed: Observation
    planner: node.Planner = node.plan
    is_controller: bool = False
    observed_at: float = 0
    kernels_on_offer: list[str] = field(default_factory=list)
    packages_on_offer: dict[str, str] = field(default_factory=dict)
    bundle: Share | None = None  # once accel_bundle has been read
    # survey
    stack_before: dict[str, str] = field(default_factory=dict)  # it stays empty if the stack cannot be read
    scheduler: str = ""  # its name
    placement: Placement = field(default_factory=StandalonePlacement)
    dead_lock_holder: str | None = None  # of the node's lock, which this run may take
    hooks: dict[str, str] = field(default_factory=dict)  # the file of each that has yet to run
    images: list[str] = field(default_factory=list)  # that it needs in this run, if they come from a bundle
    target: Target | None = None
    plan: Plan | None = None
    # prepare
    transaction: Transaction | None = None
    has_bmc: bool = False  # that answers, and is its own
    locked: bool = False  # this run holds the node's lock
    started: float = 0  # when the present phase of its run began, for progress lines
    # schedule, and the waves
    budgets: tuple[str, ...] = ()  # that it uses up during its wave
    cut_off: tuple[Verdict, str] | None = None  # how it ends in its wave, since its build could not be followed
    wave: int = 0  # counted from 1, once that is open
    before_the_gate: BeforeTheGate | None = None  # once this run has gated it
    awaited: str = ""  # the workloads at which its drain has stopped
    waits: list[float] = field(default_factory=list)  # when it did so, each time, on the monotonic clock
    begun: bool = False  # this run has opened a change in the journal
    flashed_in: str = ""  # the boot in which this run may have written firmware
    just_booted: bool = False  # in this run, or in the one that it resumes
    failure: str | None = None  # of a step, for `on_failure`
    keeps_its_stack: bool = False  # its change has failed before any software moved
    awaits_release: bool = False  # it is verified, and its hook before_release is due

    def __post_init__(self) -> None:
        self.result.state = self

    @property
    def name(self) -> str:
        return self.result.name

    @property
    def notes(self) -> list[str]:
        return self.result.notes

    @property
    def is_pending(self) -> bool:
        return self.result.verdict is None

    def refuse(self, reason: object) -> None:
        self.result.refuse(reason)

    @property
    def is_unfinished(self) -> bool:
        """Whether its journal had an open change when it was last observed."""
        return self.observed["journal"]["change"] is not None

    @property
    def is_serving(self) -> bool:
        """Whether it runs workloads, or has been verified to take some."""
        return bool(self.placement.workloads or self.observed["journal"]["evidence"])

    @property
    def maintenance(self) -> Maintenance | None:
        """The record that it is out for maintenance, from its scheduler or else from its journal."""
        stored = self.observed["journal"].get("maintenance")
        return self.placement.maintenance or maintenance_record.parse(stored, "the node's journal")

    @property
    def keeps_to_its_window(self) -> bool:
        """Whether it has a maintenance window, and a disruption that can wait for it at no cost."""
        if not (self.settings.accel_maintenance_window and self.policy.keeps_to_windows and self.planned.disruption):
            return False
        is_out_already = self.is_unfinished or (self.placement.gated and not self.placement.workloads)
        return not is_out_already

    def seconds_waited(self, now: float) -> float:
        """Return how long its drain has waited for workloads to finish. `now` is on the monotonic clock."""
        return now - self.waits[0] if self.waits else 0

    @property
    def stack(self) -> dict[str, str]:
        """The stack that it was last seen with. In check mode it is the one that it would get."""
        if self.result.verdict is Verdict.WOULD_CHANGE:
            return self.planned.host.stack
        return registry.observed_stack(self.observed) if self.stack_before else {}

    def versions_on_the_way_to(self, stack: Mapping[str, str]) -> dict[str, tuple[str | None, str | None]]:
        """Return the old and the new version of each part in which this stack differs from `stack_before`."""
        pairs = {part: (self.stack_before.get(part), stack.get(part)) for part in {**self.stack_before, **stack}}
        return {part: (old, new) for part, (old, new) in pairs.items() if stack and old != new}

    def place(self, placement: Placement) -> None:
        """Take the placement that a survey has found, and with it leave other owners' parts alone."""
        self.placement = placement
        self.settings = placement.settings_here(self.settings, self.observed)

    def member(self) -> Member:
        release = os_releases.due(self.settings, self.scope, self.observed)
        observed = os_releases.as_upgraded(self.observed, release) if release else self.observed
        return Member(self.settings, self.scope, observed, self.kernels_on_offer, self.packages_on_offer, release)

    def health(self) -> Health:
        return self.placement.judge(self.settings, self.observed)

    def situation(self) -> Situation:
        return Situation(
            settings=self.settings,
            scope=self.scope,
            observed=self.observed,
            target=self.target or Target.unchanged(self.observed),
            updates=self.settings.accel_os_updates if self.policy.os_updates else "none",
            transaction=self.transaction,
            policy=self.policy,
            is_controller=self.is_controller,
            observed_at=self.observed_at,
        )

    def replan(self) -> Plan:
        plan = self.planner(self.situation(), self.placement)
        if plan.gates and not self.placement.gated_by_a_run:
            self.placement.require_free(self.settings, plan)
        self.plan = plan
        return plan

    @property
    def planned(self) -> Plan:
        """The plan, which is made now if there is none yet."""
        return self.plan or self.replan()

    @property
    def changes_stack(self) -> bool:
        """Whether the run puts something new to the test on it. Only then does its failure stop a roll-out."""
        plan = self.planned
        return not self.policy.only_tests and (plan.touches_host or bool(plan.disruption) or plan.burns_in)


@dataclass
class Run:
    """One playbook's run over some hosts."""

    holder: Holder
    hosts: list[str]
    schedulers: list[Scheduler]
    started: float = 0
    result_file: Path | None = None
    finished_hook: str = ""  # its file
    preparing: list[str] = field(default_factory=list)  # the hosts that have something to solve, fetch or record
    planned_waves: tuple[Wave, ...] = ()
    waves: tuple[Wave, ...] = ()  # that are to be run, and so none in check mode
    building: list[str] = field(default_factory=list)  # the hosts that build ahead while earlier waves are out
    settled: list[str] = field(default_factory=list)  # the hosts that need no further task
    shared: list[str] = field(default_factory=list)  # the title of each thing that was made in a scheduler
    opened: int = 0  # the number of the latest wave
    stopped: str | None = None  # why no further wave opens
    has_waited: bool = False  # with no lock, so that other runs may have worked on its hosts
    is_over: bool = False

    def attach(self, clock: Clock, outage_timeout: float = 0) -> None:
        """Make the schedulers ready for a step. `outage_timeout` is how long their requests wait out a downtime."""
        for scheduler in self.schedulers:
            scheduler.attach(clock, outage_timeout)

    def scheduler_of(self, host: HostState) -> Scheduler:
        return next(each for each in self.schedulers if each.name == host.scheduler)

    def by_scheduler(self, hosts: Iterable[HostState]) -> list[tuple[Scheduler, list[HostState]]]:
        """Group hosts by their scheduler. One that has none of them is left out."""
        every = list(hosts)
        groups = [(each, [host for host in every if host.scheduler == each.name]) for each in self.schedulers]
        return [(scheduler, members) for scheduler, members in groups if members]


def inspected(results: Iterable[HostResult]) -> list[HostState]:
    """List the hosts that have been observed, whatever their verdict."""
    return [result.state for result in results if result.state]


def pending(results: Iterable[HostResult]) -> list[HostState]:
    """List the hosts that have been observed, and have no verdict yet."""
    return [host for host in inspected(results) if host.is_pending]
