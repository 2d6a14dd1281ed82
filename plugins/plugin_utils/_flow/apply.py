"""Carrying out a plan's changes, with the intent journalled first."""

from __future__ import annotations

from collections.abc import Sequence

from ...module_utils._errors import Refusal
from ...module_utils._state.journal import Snapshot
from .._components import health
from .._core.model import Change, Disruption
from .._core.plans import NODE_MODULE
from .._plan import forward
from .._plan.node import fell_back
from .._plan.target import observed_stack
from . import attempts, baseline, drain
from .session import Call, Session, require_success

JOBS = ("transaction", "build", "job")


def _snapshot(session: Session) -> Snapshot:
    work = session.work
    observed, transaction, host = work.observed, work.transaction, work.planned.host
    everything = (*host.changes, *host.after_verification)
    return Snapshot(
        stack=observed_stack(observed),
        working=health.has_driver(health.judge(work.settings, observed).faults),
        boot_id=observed["boot_id"],
        cmdline=observed["cmdline"],
        replaced_by=attempts.current(session),
        dkms=forward.modules_in_use(observed),
        roles=sorted({change.role for change in everything if change.summary}),
        boot_managed=any(change.args.get("name") in ("pin", "commit") for change in everything),
        installers=any(change.args.get("name") == "job" for change in everything),
        packages=transaction["replaced"] if transaction else {},
        automatic=transaction["was_automatic"] if transaction else [],
        drivers=transaction["drivers"] if transaction else [],
        files={},
        written={},
        owned=observed["journal"]["owned"],
        resolved=observed["journal"]["resolved"],
    )


def _begin(session: Session) -> Call:
    work = session.work
    plan, earlier = work.planned, work.observed["journal"]["change"]
    if plan.host.direction == "rollback":
        target = earlier["target"] if earlier else {}
    else:
        target = work.situation().target.record
    resumes = earlier and earlier["direction"] == plan.host.direction and not plan.host.reboot
    goes_on = earlier and earlier["direction"] == plan.host.direction == "rollback"
    change = {
        "direction": plan.host.direction,
        "phase": "apply",
        "scope": sorted(work.scope),
        "target": target,
        "reboot_from": work.observed["boot_id"] if plan.host.reboot else None,
        "trial": earlier["trial"] if earlier and resumes else None,
        "failed": False,
        "reason": earlier["reason"] if earlier and goes_on else plan.undoing or fell_back(work.observed),
    }
    arguments = [each.args.get("args", each.args) for each in plan.host.changes]
    files = [args["path"] for args in arguments if args.get("path")]
    writes = [
        {"path": args["path"], key: args[key]} for args in arguments for key in ("content", "splices") if key in args
    ]
    return "begin", {"change": change, "before": _snapshot(session), "files": files, "writes": writes}


def carry_out(
    session: Session, changes: Sequence[Change], *, first: Sequence[Call] = (), last: Sequence[Call] = ()
) -> None:
    """Consecutive operations of the node module share one call, up to the next long job or proof of the drain."""
    calls = list(first)
    batch: list[Change] = []

    def flush() -> None:
        if calls:
            session.report("; ".join(change.summary for change in batch[-2:] if change.summary))
            session.fence()
            answer = session.call(*calls)
            if calls[-1][0] in JOBS and (status := session.follow(answer))["error"] is not None:
                raise Refusal(
                    f"{status['step'].capitalize()} failed:\n{status['error']}\n",
                    "it to succeed",
                    "Choose versions that work together, or mend the cause on the node",
                )
        for change in batch:
            if change.summary:
                session.did(change.role, change.diff)
        calls.clear()
        batch.clear()

    for change in changes:
        if not change.module:
            continue
        if change.disruption:
            if change.args.get("name") == "transaction":  # or the wait would come between the proof and the packages
                calls.append(("wait_for_apt", {"seconds": session.settings.accel_package_lock_timeout}))
            flush()
            drain.prove_drained(session)
        if change.module == NODE_MODULE:
            calls.append((change.args["name"], change.args["args"]))
            batch.append(change)
            if change.args["name"] in JOBS:
                flush()
        else:
            flush()
            require_success(session.ansible.module(change.module, change.args))
            session.did(change.role, change.diff)
    calls.extend(last)
    flush()


def apply(session: Session) -> None:
    work = session.work
    plan, earlier = work.planned, work.observed["journal"]["change"]
    if not plan.touches_host and not earlier:
        return
    if any(change.disruption > Disruption.NONE for change in plan.host.changes):
        drain.prove_drained(session)
    first = [*baseline.before_change(work), _begin(session)]
    if earlier:
        first.append(("disarm", {}))  # contact is made; a reboot that is still owed arms its own trial
    if earlier and earlier["direction"] == "forward" and fell_back(work.observed):
        first.insert(0, ("note", {"top": {"fell_back_from": earlier["target"]}}))
    work.begun = True
    with session.phase("apply" if plan.host.direction == "forward" else "roll back"):
        phase = "boot" if plan.host.reboot else "verify"
        carry_out(session, plan.host.changes, first=first, last=[("note", {"change": {"phase": phase}})])
