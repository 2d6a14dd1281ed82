"""The third step: solve and download while the node still serves."""

from __future__ import annotations

from pathlib import PurePosixPath

from ...module_utils._state.journal import STATE
from ...module_utils._system.job import Status
from .. import _containerd
from .._plan import rollback
from .._plan.node import Plan
from .._workflows.burn_in import planning, replacement
from . import artifacts, baseline
from .session import Call, Session, proxy_options, require_success


def _waits_for_apt(plan: Plan) -> bool:
    names = {change.args.get("name") for change in plan.everything}
    return plan.host.request is not None or not names.isdisjoint(("hold", "transaction"))


def _written_directories(plan: Plan) -> list[str]:
    found = {str(STATE)}
    for change in (*plan.host.changes, *plan.host.after_verification):
        if path := change.args.get("args", change.args).get("path"):
            found.add(str(PurePosixPath(path).parent))
        if change.args.get("name") in ("pin", "commit", "build"):
            found |= {"/etc", "/boot"}
        if change.role == "packages" or change.args.get("name") in ("transaction", "job"):
            found |= {"/etc", "/usr", "/var/lib"}
    return sorted(found)


def refresh(session: Session) -> Plan:
    """Plan again from the present state, once whatever an earlier run left running has ended."""
    work = session.work
    session.observe()
    if work.observed["job_running"]:
        with session.phase("attaching to an earlier run's job"):
            session.follow(Status(running=True, step="", error=None))
        session.observe()
    change = work.observed["journal"]["change"]
    if change and change["trial"] and change["trial"]["boot_id"] != work.observed["boot_id"]:
        session.call(("disarm", {}))  # contact is made, however long this node now waits for its wave
        work.just_booted = True
    session.read_cluster()
    if work.transaction and work.transaction["stamp"] != work.observed["packages"]["stamp"]:
        work.transaction = None
    return work.replan()


def solve(session: Session) -> Plan:
    work, check_mode = session.work, session.ansible.check_mode
    plan = work.planned
    calls: list[Call] = []
    if plan.touches_host:
        calls.append(("require_writable", {"paths": _written_directories(plan)}))
    if _waits_for_apt(plan) and not check_mode:
        calls.append(("wait_for_apt", {"seconds": work.settings.accel_package_lock_timeout}))
    if plan.host.direction == "rollback" and (before := rollback.snapshot(work.observed["journal"])):
        calls.append(("require_stored", {"install": rollback.replaced_packages(before)}))
    if calls:
        session.fence()  # also renews the lock, through what may be a long queue of hosts
    if check_mode:
        artifacts.preview(session, plan.host.artifacts)
    else:
        artifacts.deliver(session, plan.host.artifacts)
        if steps := [(change.args["name"], change.args["args"]) for change in plan.host.preparation]:
            session.call(*steps)
    if check_mode and plan.host.request and plan.host.preparation:
        session.entry.notes.append("availability not checked, since some of the packages come in a download")
    elif plan.host.request and work.transaction is None:
        with session.phase("solving packages" if check_mode else "solving and downloading packages"):
            request = {"request": plan.host.request, "download": not check_mode}
            work.transaction = session.call(*calls, ("prepare", request), **proxy_options(work.settings))
        return work.replan()
    if calls:
        with session.phase("checking packages"):
            session.call(*calls)
    return plan


def prepare(session: Session) -> None:
    session.work.started = session.clock.time()
    if session.work.plan is None:
        refresh(session)
    session.entry.notes += replacement.notes(session.work.observed)
    for change in session.work.planned.changes:
        if change.module == _containerd.MODULE:  # only the real binary can judge the edit
            require_success(session.ansible.module(change.module, change.args, check=True))
    if planning.is_due(solve(session).cluster_changes):
        from .._workflows.burn_in import node as burn_in

        burn_in.prepare(session)
    baseline.renew(session)
