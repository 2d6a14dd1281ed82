"""What the planner and the flow ask of whatever places work on the hosts.

A `Placement` is one host as its scheduler showed it when last read, and its methods are pure. A `Scheduler` does the
reading and the writing, and raises when it cannot know.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Protocol, TypeVar

from ...module_utils._errors import Refusal
from ...module_utils._observation import Observation
from ...module_utils._system.activity import Activity
from .._components import health
from .._components.hardware import Hardware
from .._core.awaited_boot import AwaitedBoot
from .._core.burn_in_record import Record
from .._core.clock import SYSTEM, Clock
from .._core.holder import Holder
from .._core.maintenance_record import Maintenance
from .._core.model import Change, Fault, Health, Offer
from .._core.plans import Member, Plan, Situation
from .._core.settings import Settings
from .._core.supplies import Supplies


class Placement(ABC):
    """One host's place in its scheduler. The defaults suit a scheduler that keeps no record of its hosts."""

    has_gate: ClassVar[bool] = True  # the scheduler can be told to keep work off the host

    @property
    @abstractmethod
    def name(self) -> str:
        """The scheduler's name for the host, which need not be the inventory's."""

    @property
    @abstractmethod
    def available(self) -> bool:
        """Whether it takes work. One that does not counts against the budgets."""

    @property
    @abstractmethod
    def gated_by_a_run(self) -> bool:
        """Whether `Scheduler.gate` or `Scheduler.quarantine` has closed it, in this run or an earlier one."""

    @property
    @abstractmethod
    def workloads(self) -> list[str]:
        """The names of what a drain would evict."""

    @abstractmethod
    def require_drainable(self, situation: Situation) -> None:
        """Refuse a host that a drain would not leave idle, or whose drain needs a consent that is not given."""

    @property
    def uid(self) -> str | None:
        """What tells this registration from an earlier one of the same name. It is part of the evidence."""
        return None

    @property
    def gated(self) -> bool:
        """Whether it is gated, by a run or because it registered so."""
        return self.gated_by_a_run

    @property
    def quarantined(self) -> bool:
        """Whether only a new pass lifts its gate."""
        return False

    @property
    def held_by_the_gate_alone(self) -> bool:
        """Whether lifting the gate would return it to service."""
        return self.gated

    @property
    def cordoned(self) -> bool:
        """Whether anyone has closed it to new work."""
        return self.gated

    @property
    def ready(self) -> bool:
        """Whether the scheduler's agent on it is up."""
        return True

    @property
    def control_plane(self) -> bool:
        return False

    @property
    def is_equipped(self) -> bool:
        """Whether the scheduler has been given what it needs to hand out the host's devices."""
        return True

    @property
    def is_released(self) -> bool:
        """Whether the scheduler shows it as verified and open."""
        return not self.gated

    @property
    def pool(self) -> str | None:
        """The pool that an earlier run recorded."""
        return None

    @property
    def stack(self) -> Mapping[str, str]:
        """The stack that an earlier run recorded."""
        return {}

    @property
    def hardware(self) -> Hardware | None:
        """What an earlier run recorded of its make, if it is verified."""
        return None

    @property
    def burn_in_record(self) -> Record:
        """The scheduler's copy of the journal's record."""
        return Record()

    @property
    def maintenance(self) -> Maintenance | None:
        """The scheduler's copy of the record that it is out for maintenance."""
        return None

    def settings_here(self, settings: Settings, observed: Observation) -> Settings:
        """Return the host's settings, less the parts of it that the scheduler shows to have another owner."""
        return settings

    def require_free(self, settings: Settings, plan: Plan) -> None:
        """Refuse a plan that gates a host which another owner is at work on."""

    @property
    def others_activity(self) -> list[str]:
        """What other owners of the host's parts are doing to it, or have yet to do."""
        return []

    def coming_driver(self, observed: Observation, now: float) -> str | None:
        """Name the other owner who has yet to load a driver after the host's boot, and still has time for that."""
        return None

    @property
    def reason(self) -> str:
        """Why it is gated, as far as the scheduler keeps that."""
        return ""

    def shows_reason(self, reason: str) -> bool:
        """Tell whether its gate still has this reason, as far as the scheduler keeps one. Each run has its own."""
        return True

    def has_evidence(self, evidence: str) -> bool:
        """Tell whether the scheduler's copy of the evidence, if it keeps one, is this."""
        return True

    def has_passed(self, observed: Observation, found: Health) -> bool:
        """Tell whether the journal and the scheduler both record a pass for exactly this machine and stack."""
        current, journal = health.evidence(observed, found, self.uid), observed["journal"]
        return not journal["change"] and journal["evidence"] == current and self.has_evidence(current)

    def judge(self, settings: Settings, observed: Observation) -> Health:
        """Return the verdict on the host, with what the scheduler has to offer of its devices."""
        return health.judge(settings, observed)

    def faults(self, observed: Observation, offers: Sequence[Offer]) -> list[Fault]:
        """Return what the scheduler's view shows to be wrong with a host that should serve."""
        return []

    def can_be_tested(self, offers: Sequence[Offer]) -> bool:
        """Tell whether the workloads leave a device of each offer free for verification."""
        return True

    def changes(self, situation: Situation, stack: Mapping[str, str]) -> tuple[Change, ...]:
        """Return what has to change in the scheduler for a host that will have this stack."""
        return ()

    def complete(self, situation: Situation, plan: Plan, *, proven: bool) -> Plan:
        """Add the scheduler's own changes to the host, and put off those that may wait for consent to a drain.

        `proven` says that the host has passed as it is.
        """
        return plan


class Host(Protocol):
    """One host of a run, as far as a scheduler deals with it."""

    settings: Settings
    scope: frozenset[str]
    observed: Observation
    placement: Placement
    plan: Plan | None  # None until an unfinished change is planned, under the node's lock
    begun: bool  # this run has written to its journal

    @property
    def name(self) -> str: ...

    @property
    def notes(self) -> list[str]: ...

    @property
    def is_pending(self) -> bool:
        """Whether it has no verdict yet."""

    @property
    def planned(self) -> Plan:
        """The plan, which is made now if there is none yet."""

    def situation(self) -> Situation: ...

    def refuse(self, reason: object) -> None: ...


class HostSession(Protocol):
    """A step that is at work on one host."""

    @property
    def host(self) -> Host: ...

    def require_lock(self) -> None: ...

    def observe(self) -> None:
        """Read the host's state again."""

    def activity(self) -> Activity:
        """Ask the host what runs on it."""

    def report(self, detail: str) -> None:
        """Say what the step is waiting for."""

    def did(self, what: str) -> None:
        """Record a change for the closing table."""

    def lost(self, workloads: Sequence[str]) -> None:
        """Record the workloads that a drain has evicted."""


class BootWatch(Protocol):
    """What a scheduler keeps and can prove about one host without asking it."""

    def require_lock(self) -> None:
        """Raise LockLost if another run may be at work on the host."""

    def read(self) -> AwaitedBoot | None:
        """Return the record of its awaited boot, unless it has come back since."""

    def write(self, record: AwaitedBoot | None) -> None: ...

    def require_vacant(self, *, silent: bool) -> None:
        """Raise NotDrained unless it is gated and has no workload. `silent` also requires that its agent is down."""


@dataclass
class Survey:
    """What a scheduler knows of some hosts."""

    placements: dict[str, Placement] = field(default_factory=dict)  # by inventory name
    refusals: dict[str, Refusal] = field(default_factory=dict)  # for those that it cannot find
    members: list[Placement] = field(default_factory=list)  # all that it has, perhaps without their workloads


class Scheduler(ABC):
    """One scheduler, for the length of a run. It is pickled between the steps.

    What keeps a disruption safe is abstract. The other methods do nothing by default.
    """

    name: ClassVar[str]
    has_lock: ClassVar[bool] = False  # one run at a time can be ensured there, and need not be on each host
    flap_timeout: ClassVar[float] = 0  # seconds for which a member that has gone down may just be flapping
    clock: Clock = SYSTEM
    outage_timeout: float = 0
    locked_by_another: Refusal | None = None  # as `begin` found it

    def attach(self, clock: Clock, outage_timeout: float = 0) -> None:
        """Give it the step's clock, and the seconds of its own downtime that a request waits out."""
        self.clock, self.outage_timeout = clock, outage_timeout

    def __getstate__(self) -> dict[str, object]:
        """Leave out what belongs to one step."""
        return {name: value for name, value in vars(self).items() if name not in ("clock", "connection")}

    # For every host of a run, since one that it does not claim may join it later

    def validate(self, settings: Settings) -> None:
        """Refuse variables that are wrong on any host."""

    def resolve(self, member: Member) -> list[str]:
        """Refuse a host whose devices it could not hand out as the inventory asks, and return notes for its target."""
        return []

    # Before the waves, for all its hosts at once

    @abstractmethod
    def claims(self, observed: Observation) -> bool:
        """Tell whether a host is one of its own."""

    def begin(self, hosts: Sequence[Host], holder: Holder) -> None:
        """Refuse a run that it cannot take, and find out whether another run has its lock."""

    @abstractmethod
    def survey(self, hosts: Sequence[Host], *, with_workloads: bool = True) -> Survey:
        """Find the hosts. This only reads."""

    def plan_shared(self, hosts: Sequence[Host]) -> None:
        """Work out what the hosts need in common, before each is planned."""

    def supplies(self, host: Host) -> Supplies:
        """Return the images that it runs on a host to hand out and to test the devices, and its charts."""
        return Supplies()

    def reserve(self, hosts: Sequence[Host], *, check_mode: bool) -> None:
        """Call `lock` if any plan has work in it. A scheduler may first try the rights that the work needs."""
        if not check_mode and (busy := [host for host in hosts if has_work(host)]):
            self.lock(busy, busy[0].settings.accel_lock_takeover)

    def review(self, hosts: Sequence[Host]) -> None:
        """Note what the planned drains would cost, and refuse the hosts that cannot be drained."""

    def apply_shared(self, hosts: Sequence[Host], *, check_mode: bool) -> Iterator[str]:
        """Make what these hosts need in common, and yield the title of each thing once it is made."""
        return iter(())

    # The budgets

    @abstractmethod
    def set_budgets(self, hosts: Sequence[Host]) -> None:
        """Take the limits from the variables of all its hosts in the run, refused ones too. It precedes `budgets`."""

    @abstractmethod
    def budgets(self, placement: Placement) -> dict[str, str]:
        """Return the budgets that a member counts against, each with its limit, such as `2` or `10%`."""

    @abstractmethod
    def capacity(self) -> list[Placement]:
        """Read the placement of every host that it has, also of those outside the run. These are its members."""

    def left_down(self, name: str) -> None:
        """Take note of a host that is out of service, where the scheduler cannot see that by itself."""

    # The lock

    @property
    def is_locked(self) -> bool:
        """Whether this run holds its lock."""
        return False

    def lock(self, hosts: Sequence[Host], takeover: str | None = None) -> None:
        """Take its lock, from the run `takeover` if need be. One that `has_lock` implements this section."""

    def require_lock(self) -> None:
        """Raise LockLost if this run has lost its lock, and renew it otherwise."""

    def unlock(self) -> None:
        """Give its lock up. This never raises: a lock expires by itself."""

    def open_wave(self) -> None:
        """Refuse to let a wave begin, for reasons other than the budgets."""
        self.require_lock()

    # In a wave, for one host. Each keeps the host's `placement` up to date.

    @abstractmethod
    def refresh(self, session: HostSession) -> None:
        """Read the host's placement again."""

    def review_again(self, session: HostSession) -> None:
        """Refuse a drain that has lost its consent since `review`."""

    @abstractmethod
    def gate(self, session: HostSession, reason: str, *, resume: bool = False) -> None:
        """Keep new work off the host. A quarantine stays one. `resume` also restarts what `evict` has paused."""

    def gate_after_boot(self, session: HostSession, reason: str) -> None:
        """Close the gate again if the reboot may have lost it."""

    @abstractmethod
    def evict(self, session: HostSession, *, keep_plugins: bool = False) -> None:
        """Move the workloads off a gated host, and raise NotDrained for one that does not leave.

        It also pauses the scheduler's own programs that hold devices, of which `keep_plugins` spares those that hand
        them out. `require_idle` always follows.
        """

    def evict_unless_waiting(self, session: HostSession, waited: float) -> str:
        """Do as `evict`, but stop where that would wait for workloads to finish, and then name them.

        `waited` is how many seconds the host has waited for them already.
        """
        self.evict(session)
        return ""

    def awaited(self, host: Host) -> str:
        """Name the workloads that a gated host's drain would still wait for. This only reads, and needs no lock."""
        return ""

    def resume(self, session: HostSession) -> None:
        """Restart what `evict` has paused. The gate stays."""

    @abstractmethod
    def require_idle(self, session: HostSession) -> None:
        """Raise NotDrained unless the host is out of service and nothing runs on it."""

    def admit(self, session: HostSession, reason: str) -> None:
        """Make the changes of `Placement.changes`, and let in what verification needs. Workloads still stay off."""

    @abstractmethod
    def verify(self, session: HostSession, offers: Sequence[Offer]) -> list[Fault]:
        """Check that a host which has passed its own checks can run work."""

    @abstractmethod
    def release(self, session: HostSession, evidence: str, stack: dict[str, str]) -> None:
        """Record a pass, and return the host to service."""

    @abstractmethod
    def reopen(self, session: HostSession, *, verified: bool) -> None:
        """Lift the gate without a new pass. `verified` says that its old pass holds. A quarantined host stays out."""

    @abstractmethod
    def quarantine(self, session: HostSession, reason: str, *, resume: bool = False) -> None:
        """Gate the host so that only a new pass lets it back. `resume` is as for `gate`."""

    def require_new_pass(self, session: HostSession) -> None:
        """Make a gated host's gate one that only a new pass lifts, since the user's own work on it begins."""

    def record_maintenance(self, session: HostSession, record: Maintenance | None) -> None:
        """Keep a copy of the journal's record of a maintenance, or remove it. The host then needs a new pass."""

    def announce_rollback(self, session: HostSession, text: str) -> None:
        """Tell the scheduler's users that a host has gone back to its previous stack."""

    def record_burn_in(self, session: HostSession, record: Record, failure: str | None = None) -> None:
        """Keep a copy of the journal's record of a burn-in, and quarantine the host if there is a `failure`."""
        if failure:
            self.quarantine(session, failure)

    # A boot that does not return. A host is power-cycled only if its scheduler implements this section.

    def watch_boot(self, session: HostSession) -> BootWatch | None:
        return None

    def find_awaited_boot(self, settings: Settings, host: str, holder: Holder) -> BootWatch | None:
        """Look for the record of a host that cannot be observed, by its inventory name. It precedes `begin`."""
        return None

    def forget_awaited_boot(self, session: HostSession) -> None:
        """Remove the record that an earlier run has left of a host which answers."""

    # After the waves

    def finish(self, verified: Sequence[Host]) -> list[str]:
        """Do what the waves have made due, and return the title of each thing. A change to a host is not kept."""
        return []


AnyHost = TypeVar("AnyHost", bound=Host)


def has_work(host: Host) -> bool:
    """Tell whether a host may be changed. One that has no plan yet has an unfinished change."""
    return host.plan is None or not host.plan.is_empty or host.plan.host.request is not None


def by_pool(hosts: Iterable[AnyHost]) -> dict[str, list[AnyHost]]:
    pools = defaultdict(list)
    for host in hosts:
        pools[host.settings.accel_pool].append(host)
    return pools
