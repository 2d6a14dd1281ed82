"""After a failure: return the node to its previous stack if it had one, and else keep it out."""

from __future__ import annotations

import contextlib
from dataclasses import replace

from ...module_utils._errors import Refusal
from ...module_utils._observation import Observation
from ...module_utils._state.journal import changed_software
from .._components import health
from .._core.plans import HostPlan
from .._kube import gate
from .._plan import consent, rollback
from .._plan import node as planner
from .._plan.target import observed_stack
from . import apply, baseline, drain, reboot, verify
from .session import Call, Session
from .store import Verdict, Work


def _mark_failed(session: Session) -> None:
    """The mark comes first: if the disk refuses the rest, the next run must still know that this one was judged."""
    if session.work.observed["journal"]["change"]:
        failed: Call = ("note", {"change": {"failed": True}})
        session.call(failed, ("disarm", {}), ("note", {"change": {"trial": None}}))


def _keep_out(session: Session, reason: str) -> None:
    session.entry.end(Verdict.FAILED, reason)
    session.edit_node(gate.condemn(reason))
    _mark_failed(session)
    baseline.remember_log(session)


def _moves_software(host: HostPlan) -> bool:
    return bool(host.reboot) or any(change.args.get("name") in apply.JOBS for change in host.changes)


def _is_untouched(work: Work, start: Observation) -> bool:
    """Tell whether the change failed before any package, installer or boot. `start` is what it was planned from."""
    observed, change = work.observed, work.observed["journal"]["change"]
    if not work.begun or work.just_booted:
        return False
    if change and change["direction"] == "forward":
        before = change["before"]
        if not (before["working"] and rollback.nothing_moved(observed)):
            return False
        try:
            return not _moves_software(rollback.plan(work.situation(), before))
        except Refusal:
            return False
    installers = any(each.args.get("name") == "job" for each in work.planned.host.changes)
    if start["journal"]["change"] or (change and (change["phase"] != "apply" or installers)):
        return False
    return _software(start) == _software(observed)


def _software(observed: Observation) -> tuple[object, ...]:
    return observed["boot_id"], observed["packages"]["versions"], observed["packages"]["broken"], observed["dkms"]


def _return_as_it_is(session: Session, reason: str) -> None:
    """Verify and release a node that still has its stack, though its host refuses the change or its undoing."""
    work = session.work
    with contextlib.suppress(Refusal):  # the disk may be the one that failed
        if work.mode == "rollback" and work.observed["journal"]["previous"] == rollback.snapshot(
            work.observed["journal"]
        ):
            session.call(("note", {"top": {"change": None}}))  # or the next change would start from the older stack
        else:
            _mark_failed(session)
    session.observe()
    host = HostPlan(work.observed["kernel"], stack=observed_stack(work.observed))
    work.plan, work.begun = replace(work.planned, host=host, cluster_changes=(), undoing=reason), False
    try:
        verify.verify(session)
    except Refusal as refusal:
        if drain.is_interruption(refusal):
            raise
        return _keep_out(session, f"{reason}\n{refusal}")
    if session.entry.verdict is Verdict.ROLLED_BACK:
        remedy = "Mend the host, and run again."
        session.entry.end(Verdict.FAILED, f"{reason}\nNo software had moved, so the node keeps its stack. {remedy}")
    return None


def _leave_in_service(session: Session, reason: str) -> None:
    """A harmless change reaches all nodes at once, so its failure must not gate a healthy one."""
    if session.work.observed["journal"]["change"]:
        closing = {"stack": observed_stack(session.work.observed), "by": session.run.holder.name, "top": {}}
        session.call(("restore_files", {}), ("close", closing))
    session.entry.end(Verdict.FAILED, f"{reason}\nIts files were restored, and it was left in service.")


def recover(session: Session, reason: str) -> None:
    work = session.work
    failed, start = work.planned, work.observed
    if failed.gates:
        session.edit_node(gate.close(reason))  # first, in case the host stops answering
    session.observe()
    if not failed.gates and not health.judge(work.settings, work.observed).faults:
        return _leave_in_service(session, reason)
    session.did("gate")
    journal = work.observed["journal"]
    change, before = journal["change"], rollback.snapshot(journal)
    if change and change["direction"] == "forward" and planner.fell_back(work.observed):
        session.call(("note", {"top": {"fell_back_from": change["target"]}}))
    give_up = _return_as_it_is if _is_untouched(work, start) else _keep_out
    if not (work.begun and change and before and failed.host.direction == "forward"):
        return give_up(session, reason)
    # A rollback needs the drain that the change had, in this run or in the one that it resumes.
    if not failed.disruption and (failed.workloads or not (changed_software(before) or change["trial"])):
        return give_up(session, reason)
    try:
        host = rollback.plan(work.situation(), before)
        work.plan = replace(failed, host=host, cluster_changes=(), undoing=reason)
        consent.require_consent(
            work.situation(), replace(work.circumstances(), pods=()), replace(work.plan, workloads=0)
        )
        with session.phase("drain"):
            drain.empty(session)
        for step in (apply.apply, reboot.reboot, verify.verify):
            step(session)
    except Refusal as refusal:
        if drain.is_interruption(refusal):
            raise
        give_up(session, f"{reason}\nThe rollback failed too: {refusal}")
    return None
