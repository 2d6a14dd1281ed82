"""Keeping the journal's record of a node's devices, ports and logged faults, against which a later loss shows."""

from __future__ import annotations

import contextlib

from ...module_utils._errors import Refusal
from .._components import health, logged_faults
from .._kube.lease import LeaseLost
from .session import Call, Session, Unreachable
from .store import Work


def _noted(keys: dict[str, object]) -> list[Call]:
    return [("note", {"top": keys})] if keys else []


def before_change(work: Work) -> list[Call]:
    """Give the calls that record what the node has now, so that it cannot lose any of it in its very first change."""
    if work.observed["journal"]["change"]:
        return []
    passes = not health.judge(work.settings, work.observed).faults
    return _noted(health.baseline(work.settings, work.observed, passes=passes))


def renew(session: Session) -> None:
    """Record the ports of a verified node that passes without a gate: it is new to this release, or was recabled."""
    work, plan = session.work, session.work.planned
    if session.ansible.check_mode or plan.gates or plan.faults or not work.observed["journal"]["evidence"]:
        return
    if plan.checks_host and (calls := _noted(health.baseline(work.settings, work.observed, passes=True))):
        try:
            session.call(*calls, ("unlock", {}))
            work.locked = False
        except (Unreachable, LeaseLost):
            raise
        except Refusal as refusal:  # such as a full disk, which is no reason to fail a node that needs no change
            session.entry.notes.append(f"its ports could not be recorded, so a loss may go unseen: {refusal.found}")


def remember_log(session: Session) -> None:
    """Record the kernel log's faults of a node that is kept out, so that a rotation of the log cannot release it."""
    work = session.work
    if calls := _noted(logged_faults.remembered(work.observed, health.by_provider(work.settings, work.observed))):
        with contextlib.suppress(Refusal):  # the disk may be what failed, and the verdict stands without it
            session.call(*calls)
