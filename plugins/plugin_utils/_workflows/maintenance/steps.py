"""What maintenance does between the drain and the verification: it writes its record, or removes it."""

from __future__ import annotations

from ....module_utils._errors import Refusal
from ..._core.clock import timestamp
from ..._core.errors import Outage
from ..._core.maintenance_record import Maintenance
from ..._core.operations import Note
from ..._flow import on_failure, power_cycle
from ..._flow.session import Session
from ..._flow.state import Verdict
from .planning import ROLE


def _hold(session: Session) -> None:
    """Record that a drained node is out, so that other runs leave it alone."""
    host, earlier = session.host, session.host.maintenance
    reason = host.settings.accel_maintenance_reason or (earlier.reason if earlier else "")
    record = earlier
    if record is None or record.reason != reason:
        by = session.run.holder.name.partition(" ")[0]
        record = Maintenance(host.name, by, timestamp(session.clock.time()), reason)
        session.did(ROLE)
    session.scheduler.record_maintenance(session, record)
    try:
        session.call(Note(top={"maintenance": record.stored}), *power_cycle.note_firmware_step(host))
    except Refusal as refusal:  # the disk may be what is to be repaired
        if isinstance(refusal, Outage) or not host.placement.has_gate:
            raise
        host.notes.append(f"its journal could not record the maintenance: {refusal.found}")
    session.scheduler.require_idle(session)
    session.end(Verdict.DRAINED)


def _end_hold(session: Session) -> None:
    """Remove the record. The node is quarantined until it passes, and any playbook may work on it again."""
    session.scheduler.record_maintenance(session, None)
    if session.host.observed["journal"].get("maintenance"):
        session.call(Note(top={"maintenance": None}), *power_cycle.note_firmware_step(session.host))
    session.host.just_booted = True  # it may have been switched on a moment ago


def record(session: Session) -> None:
    """Hold a drained node, or let one go on to its verification."""
    if session.settings.accel_maintenance == "drained":
        _hold(session)
    else:
        _end_hold(session)


def keep_out(session: Session, reason: str) -> None:
    """Quarantine a node that has failed. If it was to return, its maintenance ends, so that a playbook can mend it."""
    if session.settings.accel_maintenance == "released":
        _end_hold(session)
    on_failure.quarantine(session, reason)
