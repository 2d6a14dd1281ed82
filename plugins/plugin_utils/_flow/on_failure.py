"""After a failed step: return the node to its previous stack if it had one, and else keep it out."""

from __future__ import annotations

import contextlib
from dataclasses import replace

from ...module_utils._errors import Refusal
from ...module_utils._observation import Observation
from ...module_utils._state.journal import Snapshot, changed_software
from .._components import registry
from .._core import snapshots
from .._core.errors import Interruption
from .._core.operations import CloseChange, DisarmTrial, Note, RestoreFiles, RunJob
from .._core.os_operations import EndOsUpgrade
from .._core.plans import operations_of
from .._plan import consent, os_upgrade, rollback
from .._plan.host import unchanged
from . import apply, baseline, drain, reboot, verify
from .session import Session
from .state import HostState, Verdict


def _mark_failed(session: Session) -> None:
    """Mark the open change as judged, and disarm its trial. The mark comes first, in case the disk refuses the rest."""
    if session.host.is_unfinished:
        session.call(Note(change={"failed": True}), DisarmTrial(), Note(change={"trial": None}))


def quarantine(session: Session, reason: str) -> None:
    """Fail a host, and keep it out until it passes again."""
    session.end(Verdict.FAILED, reason)
    session.scheduler.quarantine(session, reason)
    _mark_failed(session)
    baseline.remember_log(session)


def _quarantine_in_an_os_upgrade(session: Session, reason: str) -> None:
    """Fail a host. If it runs the system of its snapshots, its upgrade ends, so that a later run can mend it."""
    quarantine(session, reason)
    session.observe()
    if (record := os_upgrade.record_of(session.host.observed)) and record["phase"] == "snapshot":
        failed = bool(session.host.planned.rollback_reason)
        session.call(EndOsUpgrade(returned=True, failed=failed), Note(top={"os_upgrade": None}))


def _software(observed: Observation) -> tuple[object, ...]:
    return observed["boot_id"], observed["packages"]["versions"], observed["packages"]["broken"], observed["dkms"]


def _rollback_moves_nothing(host: HostState, before: Snapshot) -> bool:
    """Tell whether undoing the open change would take no package, installer or boot."""
    if not (before["working"] and rollback.nothing_moved(host.observed)):
        return False
    try:
        plan = rollback.plan(host.situation(), before)
    except Refusal:
        return False
    return not plan.reboot and not any(operation.is_job for operation in operations_of(plan.changes))


def _is_untouched(host: HostState, planned_from: Observation) -> bool:
    """Tell whether the change failed before any package, installer or boot."""
    change = host.observed["journal"]["change"]
    if not host.begun or host.just_booted:
        return False
    if change and change["direction"] == "forward":
        return _rollback_moves_nothing(host, change["before"])
    # It is a rollback, or the journal could not even be opened. Only one that this run began can be judged.
    if planned_from["journal"]["change"]:
        return False
    runs_installers = any(isinstance(each, RunJob) for each in operations_of(host.planned.host.changes))
    if change and (change["phase"] != "apply" or runs_installers):
        return False
    return _software(planned_from) == _software(host.observed)


def _return_as_it_is(session: Session, reason: str) -> None:
    """Verify and release a node that still has its stack, though its host refuses the change or its undoing."""
    host, journal = session.host, session.host.observed["journal"]
    with contextlib.suppress(Refusal):  # the disk may be the one that failed
        if host.policy.rolls_back and journal["previous"] == snapshots.to_return_to(journal):
            session.call(Note(top={"change": None}))  # or the next change would start from the older stack
        else:
            _mark_failed(session)
    session.observe()
    host.plan = replace(host.planned, host=unchanged(host.observed), cluster_changes=(), rollback_reason=reason)
    host.begun, host.keeps_its_stack = False, True
    try:
        verify.verify(session)
    except Interruption:
        raise
    except Refusal as refusal:
        quarantine(session, f"{reason}\n{refusal}")


def _leave_in_service(session: Session, reason: str) -> None:
    """Undo a harmless change. It reaches all nodes at once, so its failure must not gate a healthy one."""
    if session.host.is_unfinished:
        stack = registry.observed_stack(session.host.observed)
        session.call(RestoreFiles(), CloseChange(stack, session.run.holder.name, {}))
    session.end(Verdict.FAILED, f"{reason}\nIts files were restored, and it was left in service.")


def _way_back(host: HostState) -> Snapshot | None:
    """Return the snapshot to which this run may roll the node back, if there is one."""
    plan, journal = host.planned, host.observed["journal"]
    change, before = journal["change"], snapshots.to_return_to(journal)
    if not (host.begun and change and before and plan.host.direction == "forward"):
        return None
    # A rollback needs the drain that the change had, in this run or in the one that it resumes.
    drained_earlier = not plan.workloads and (changed_software(before) or change["trial"])
    return before if plan.disruption or drained_earlier else None


def _returns_to_volumes(host: HostState) -> bool:
    """Tell whether this run has worked on an OS upgrade that can be undone."""
    return host.begun and host.planned.host.direction == "forward" and os_upgrade.can_go_back(host.observed)


def _roll_back(session: Session, before: Snapshot | None, reason: str) -> None:
    """Take the node back through the same steps as any change: to the journal's snapshot, or else to LVM's."""
    host = session.host
    back = rollback.plan(host.situation(), before) if before else os_upgrade.way_back(host.situation(), reason)
    host.plan = replace(host.planned, host=back, cluster_changes=(), rollback_reason=reason)
    consent.require_for_the_host(host.situation(), host.plan)
    with session.phase("drain"):
        drain.evict(session)
    apply.apply(session)
    reboot.reboot(session)
    verify.verify(session)


def roll_back_or_quarantine(session: Session, reason: str) -> None:
    """Deal with a host whose step has failed for this reason, and give it its verdict."""
    host, gates, planned_from = session.host, session.host.planned.gates, session.host.observed
    if gates:
        session.scheduler.gate(session, reason)  # first, in case the host stops answering
    session.observe()
    if not gates and not host.health().faults:
        _leave_in_service(session, reason)
        return
    session.did("gate")
    if "os_progress" in host.observed and host.planned.host.direction == "forward":
        reason = host.observed["os_progress"]["return_reason"] or reason  # it has returned by itself, and knows why
    change = host.observed["journal"]["change"]
    if change and change["direction"] == "forward" and snapshots.fell_back(host.observed):
        session.call(Note(top={"fell_back_from": change["target"]}))

    give_up = _return_as_it_is if _is_untouched(host, planned_from) else quarantine
    if os_upgrade.record_of(host.observed):
        give_up = _quarantine_in_an_os_upgrade
    if not ((before := _way_back(host)) or _returns_to_volumes(host)):
        give_up(session, reason)
        return
    try:
        _roll_back(session, before, reason)
    except Interruption:
        raise
    except Refusal as refusal:
        give_up(session, f"{reason}\nThe rollback failed too: {refusal}")
