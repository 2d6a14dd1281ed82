"""Keeping the journal's record of a node's devices, ports and logged faults, against which a later loss shows."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping

from ...module_utils._errors import Refusal
from .._components import health, logged_faults
from .._core.errors import Outage
from .._core.operations import Note, Unlock
from . import bmc
from .session import Session
from .state import HostState


def before_change(host: HostState) -> list[Note]:
    """Return the note that records what the node has now, so that it cannot lose any of it in its very first change."""
    if host.is_unfinished:
        return []
    keys = health.baseline(host.settings, host.observed, passes=not host.health().faults)
    return [Note(top=keys)] if keys else []


def to_renew(host: HostState) -> Mapping[str, object]:
    """Return what to record of a verified node that passes with no gate: it is new to this release, or recabled."""
    plan = host.planned
    passes_as_it_is = plan.checks_host and not plan.gates and not plan.faults and host.observed["journal"]["evidence"]
    return health.baseline(host.settings, host.observed, passes=True) if passes_as_it_is else {}


def renew(session: Session) -> None:
    """Record the ports of such a node."""
    host = session.host
    if session.ansible.check_mode or not (keys := to_renew(host)):
        return
    try:
        session.call(Note(top=keys), Unlock())
        host.locked = False
    except Outage:
        raise
    except Refusal as refusal:  # such as a full disk, which is no reason to fail a node that needs no change
        host.notes.append(f"its ports could not be recorded, so a loss may go unseen: {refusal.found}")


def remember_log(session: Session) -> None:
    """Record the kernel log's faults of a node that is kept out, so that a rotation of the log cannot release it."""
    host = session.host
    if keys := logged_faults.remembered(host.observed, health.by_vendor(host.settings, host.observed)):
        with contextlib.suppress(Refusal):  # the disk may be what failed, and the verdict stands without it
            session.call(Note(top=keys))


def remember_bmc_log(session: Session) -> None:
    """Record what the event log of a released node's BMC has, so that a diagnosis shows only later entries."""
    if note := bmc.mark_log(session.ansible, session.host):
        with contextlib.suppress(Refusal):  # the node serves already
            session.call(*note, Unlock())
            session.host.locked = False
