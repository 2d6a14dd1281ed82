"""The executor: it journals the intent, and carries out changes with the lock held and the drain proven."""

from __future__ import annotations

from collections.abc import Sequence

from ...module_utils._errors import Refusal
from ...module_utils._state.journal import Snapshot
from .._components import health, registry
from .._core import snapshots
from .._core.errors import Unreachable
from .._core.model import Change
from .._core.operations import (
    BeginChange,
    DisarmTrial,
    Job,
    ModuleCall,
    NodeOperation,
    Note,
    RunJob,
    WaitForJob,
    WaitForPackageLock,
)
from .._core.ownership import Part
from .._core.plans import operations_of
from .._core.text import some
from .._plan import forward
from . import attempts, baseline, calls, power_cycle
from .session import Session


class _Batch:
    """Operations that wait to go to the node in one call, with the changes that they belong to."""

    def __init__(self, session: Session, operations: Sequence[NodeOperation]) -> None:
        self._session = session
        self.operations = list(operations)
        self.changes: list[Change] = []

    def send(self) -> None:
        """Run the operations, wait for a job at their end, and record the changes as done."""
        if not self.operations:
            return
        session = self._session
        session.report("; ".join(change.summary for change in self.changes[-2:] if change.summary))
        session.require_lock()
        try:
            self._run()
        except Unreachable:  # only the answer may be lost
            self._record([change for change in self.changes if change.disruption])
            raise
        self._record(self.changes)
        self.operations, self.changes = [], []

    def _record(self, changes: Sequence[Change]) -> None:
        for change in changes:
            if change.summary:
                self._session.did(change.role, change.diff)

    def _run(self) -> None:
        session = self._session
        *earlier, last = self.operations
        if not isinstance(last, Job):
            session.call(*self.operations)
        elif (status := session.follow(session.ask(last, earlier), WaitForJob()))["error"] is not None:
            raise Refusal(
                f"{status['step'].capitalize()} failed:\n{status['error']}",
                "",
                "Choose versions that work together, or correct the cause on the node",
            )


def carry_out(
    session: Session,
    changes: Sequence[Change],
    *,
    first: Sequence[NodeOperation] = (),
    last: Sequence[NodeOperation] = (),
) -> None:
    """Make the changes in order, between the operations `first` and `last`.

    The drain is proven anew before each disruptive one. Consecutive operations of the node module share one call, up
    to the next long job or proof.
    """
    batch = _Batch(session, first)
    for change in changes:
        if (operation := change.operation) is None:
            continue
        if change.disruption:
            if operation.needs_package_lock:  # or the wait would come between the proof and the packages
                batch.operations.append(WaitForPackageLock(session.settings.accel_package_lock_timeout))
            batch.send()
            session.scheduler.require_idle(session)
        if isinstance(operation, ModuleCall):
            batch.send()
            calls.require_success(session.ansible.module(operation.module, operation.arguments))
            session.did(change.role, change.diff)
        elif isinstance(operation, NodeOperation):
            batch.operations.append(operation)
            batch.changes.append(change)
            if operation.is_job:
                batch.send()
        else:
            raise TypeError(f"Nothing carries out {operation}")
    batch.operations += last
    batch.send()


def snapshot(session: Session) -> Snapshot:
    """Describe what the change is about to replace. The node adds the contents of the files."""
    host = session.host
    observed, changes = host.observed, host.planned.host.all_changes
    transaction = None if host.planned.host.release else host.transaction  # no package manager undoes a release
    has_operators_driver = Part.DRIVER in host.settings.operated.owners  # which the drain may have stopped
    before = Snapshot(
        stack=registry.observed_stack(observed),
        working=has_operators_driver or health.has_driver(host.health().faults),
        boot_id=observed["boot_id"],
        cmdline=observed["cmdline"],
        replaced_by=attempts.current(session),
        dkms=forward.modules_in_use(observed),
        roles=sorted({change.role for change in changes if change.summary}),
        boot_managed=any(operation.moves_boot for operation in operations_of(changes)),
        installers=any(isinstance(operation, RunJob) for operation in operations_of(changes)),
        packages=transaction["replaced"] if transaction else {},
        automatic=transaction["was_automatic"] if transaction else [],
        drivers=transaction["drivers"] if transaction else [],
        files={},
        written={},
        owned=observed["journal"]["owned"],
        resolved=observed["journal"]["resolved"],
    )
    if has_operators_driver:
        before["operators_driver"] = True
    return before


def _begin(session: Session) -> BeginChange:
    """Return the operation that opens the change in the journal, or takes up the one that is open."""
    host, plan = session.host, session.host.planned
    direction, earlier = plan.host.direction, host.observed["journal"]["change"]
    change: dict[str, object] = {
        "direction": direction,
        "phase": "apply",
        "scope": sorted(host.scope),
        "target": host.situation().target.record,
        "reboot_from": host.observed["boot_id"] if plan.host.reboot else None,
        "trial": None,
        "failed": False,
        "reason": plan.rollback_reason or snapshots.fell_back(host.observed),
    }
    if direction == "rollback":  # it keeps the target that it undoes
        change["target"] = earlier["target"] if earlier else {}
    if earlier and earlier["direction"] == direction:
        if not plan.host.reboot:  # it runs the earlier run's trial
            change["trial"] = earlier["trial"]
        if direction == "rollback":
            change["reason"] = earlier["reason"]
    return BeginChange(change, snapshot(session), operations_of(plan.host.changes))


def apply(session: Session) -> None:
    """The second step of a wave: open the change, and make all of it that comes before the reboot."""
    host, plan = session.host, session.host.planned
    earlier = host.observed["journal"]["change"]
    if not plan.touches_host and not earlier:
        return
    if any(change.disruption for change in plan.host.changes):
        session.scheduler.require_idle(session)
    first: list[NodeOperation] = [*baseline.before_change(host), _begin(session)]
    if earlier:
        first.append(DisarmTrial())  # contact is made; a reboot that is still owed arms its own trial
    if earlier and earlier["direction"] == "forward" and snapshots.fell_back(host.observed):
        first.insert(0, Note(top={"fell_back_from": earlier["target"]}))
    if any(operation.flashes_firmware for operation in operations_of(plan.host.changes)):
        first += power_cycle.note_firmware_step(host)
    host.begun = True
    next_phase = Note(change={"phase": "boot" if plan.host.reboot else "verify"})
    summaries = some([change.summary for change in plan.host.changes if change.summary], 2, separator="; ")
    with session.phase("apply" if plan.host.direction == "forward" else "roll back", summaries):
        carry_out(session, plan.host.changes, first=first, last=[next_phase])
