"""After a failure: return the node to its previous stack if it had one, and else keep it out."""

from __future__ import annotations

from dataclasses import replace

from ...module_utils._errors import Refusal
from .._kube import gate
from .._plan import node as planner
from .._plan import rollback
from . import apply, disrupt, reboot, verify
from .session import Session
from .store import Verdict


def _keep_out(session: Session, reason: str) -> None:
    session.entry.end(Verdict.FAILED, reason)
    session.edit_node(gate.condemn(reason))
    if session.work.seen["journal"]["change"] or session.work.begun:
        session.call(("disarm", {}), ("note", {"change": {"failed": True, "trial": None}}))


def recover(session: Session, reason: str) -> None:
    work = session.work
    failed = work.planned
    # The Node goes out first, in case the host stops answering.
    session.edit_node(gate.condemn(reason))
    session.did("gate")
    session.observe()
    journal = work.seen["journal"]
    change, before = journal["change"], rollback.snapshot(journal)
    if change and change["direction"] == "forward" and planner.fell_back(work.seen):
        session.call(("note", {"top": {"fell_back_from": change["target"]}}))
    if not (work.begun and change and before and failed.host.direction == "forward"):
        return _keep_out(session, reason)
    # A rollback needs the drain that the change had, in this run or in the one that it resumes.
    if not failed.disruption and (failed.workloads or not (before["packages"] or change["trial"])):
        return _keep_out(session, reason)
    try:
        host = rollback.plan(work.situation(), before)
        work.plan = replace(failed, host=host, cluster_changes=(), undoing=reason)
        planner.require_consent(
            work.situation(), replace(work.circumstances(), pods=()), replace(work.plan, workloads=0)
        )
        disrupt.empty(session)
        for step in (apply.apply, reboot.reboot, verify.verify):
            step(session)
    except Refusal as refusal:
        if disrupt.is_interruption(refusal):
            raise
        _keep_out(session, f"{reason}\nThe rollback failed too: {refusal}")
    return None
