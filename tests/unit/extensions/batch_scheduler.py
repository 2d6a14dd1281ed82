"""A made-up batch queue, and the `Scheduler` with which the collection drives it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import ClassVar

from ansible_collections.accel.nodes.plugins.plugin_utils._core.errors import LockLost, NotDrained
from ansible_collections.accel.nodes.plugins.plugin_utils._core.holder import Holder
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers import occupants
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.base import Placement, Scheduler, Survey


@dataclass(frozen=True)
class Worker:
    """The queue's record of one host."""

    state: str = "open"  # or gated, or quarantined; only an open one gets jobs
    reason: str = ""
    jobs: tuple[str, ...] = ()
    evidence: str = ""  # of its last pass


@dataclass
class Queue:
    """The queue's server. It knows nothing of the collection."""

    record: Callable[[str, str], None]  # takes an event and the worker's name
    max_down: int
    workers: dict[str, Worker] = field(default_factory=dict)
    pinned_jobs: set[str] = field(default_factory=set)  # that cannot be requeued
    locked_by: Holder | None = None

    def update(self, name: str, **fields) -> None:
        before = self.workers[name]
        self.workers[name] = replace(before, **fields)
        if self.workers[name].state != before.state:
            self.record(self.workers[name].state, name)

    def requeue_jobs(self, name: str) -> None:
        jobs = self.workers[name].jobs
        if not self.pinned_jobs.issuperset(jobs):
            self.update(name, jobs=tuple(job for job in jobs if job in self.pinned_jobs))
            self.record("evicted", name)


@dataclass(frozen=True)
class BatchPlacement(Placement):
    host: str
    worker: Worker

    @property
    def name(self):
        return self.host

    @property
    def available(self):
        return self.worker.state == "open"

    @property
    def gated_by_a_run(self):
        return self.worker.state != "open"

    @property
    def workloads(self):
        return list(self.worker.jobs)

    def has_evidence(self, evidence):
        return self.worker.evidence == evidence

    def require_drainable(self, situation):
        """Refuse nothing: the queue tells only on an attempt whether a job can move."""


class Batch(Scheduler):
    name = "batch"
    has_lock = True
    queue: ClassVar[Queue]  # a real one would connect; an instance's attributes are pickled between the steps

    def _placement(self, name: str) -> BatchPlacement:
        return BatchPlacement(name, self.queue.workers[name])

    def _update(self, session, **fields) -> None:
        session.require_lock()
        self.queue.update(session.host.placement.name, **fields)
        self.refresh(session)

    # Before the waves

    def claims(self, observed):
        return observed["hostname"] in self.queue.workers

    def begin(self, hosts, holder):
        self._holder = holder
        self._require_no_other_run()

    def survey(self, hosts, *, with_workloads=True):
        placements = {host.name: self._placement(host.observed["hostname"]) for host in hosts}
        return Survey(placements, members=self.capacity())

    # The budgets

    def set_budgets(self, hosts):
        """Take nothing from the inventory: the queue has its own limit."""

    def budgets(self, placement):
        return {"the queue": str(self.queue.max_down)}

    def capacity(self):
        return [self._placement(name) for name in self.queue.workers]

    # The lock

    _holder: Holder | None = None
    _took_lock = False

    def _require_no_other_run(self) -> None:
        if self.queue.locked_by not in (None, self._holder):
            raise self.queue.locked_by.refusal("The queue")

    @property
    def is_locked(self):
        return self._took_lock

    def lock(self, hosts, takeover=None):
        self._require_no_other_run()
        self.queue.locked_by, self._took_lock = self._holder, True

    def require_lock(self):
        if self._took_lock and self.queue.locked_by != self._holder:
            raise LockLost("The queue's lock is lost", "this run to hold it", "Run again")

    def unlock(self):
        if self.queue.locked_by == self._holder:
            self.queue.locked_by = None

    # In a wave

    def refresh(self, session):
        session.host.placement = self._placement(session.host.placement.name)

    def gate(self, session, reason, *, resume=False):
        if not self._is_quarantined(session):
            self._update(session, state="gated", reason=reason)

    def evict(self, session, *, keep_plugins=False):
        session.require_lock()
        self.queue.requeue_jobs(session.host.placement.name)
        self.refresh(session)

    def require_idle(self, session):
        self.refresh(session)
        host = session.host
        if host.placement.available:
            raise NotDrained("The worker is open", "it to be gated", "Run again")
        if jobs := host.placement.workloads:
            raise NotDrained(f"The queue cannot requeue {', '.join(jobs)}", "no job", "Let it end, and run again")
        occupants.refuse_open_devices(occupants.holders(host.settings, host.observed, session.activity()))

    def verify(self, session, offers):
        """Find no fault. A real one would run a test job here."""
        return []

    def release(self, session, evidence, stack):
        self._update(session, state="open", reason="", evidence=evidence)

    def reopen(self, session, *, verified):
        if not self._is_quarantined(session):
            self._update(session, state="open", reason="")

    def quarantine(self, session, reason, *, resume=False):
        self._update(session, state="quarantined", reason=reason, evidence="")

    def _is_quarantined(self, session) -> bool:
        self.refresh(session)
        return session.host.placement.worker.state == "quarantined"
