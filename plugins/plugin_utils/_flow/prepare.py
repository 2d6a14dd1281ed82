"""The third step: solve and download while the node still serves."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import PurePosixPath

from ...module_utils._packages.model import Transaction
from ...module_utils._state.journal import STATE
from ...module_utils._system.job import JobStatus
from .._components import replacement
from .._core import snapshots
from .._core.clock import until
from .._core.operations import (
    DisarmTrial,
    ModuleCall,
    NodeOperation,
    PackageTransaction,
    Query,
    RequireStoredPackages,
    RequireWritable,
    SolvePackages,
    WaitForJob,
    WaitForPackageLock,
)
from .._core.os_operations import SolveRelease, StopReturnTimer
from .._core.plans import HostPlan, Plan, operations_of
from .._plan import packages, rollback
from .._schedulers.base import has_work
from . import artifacts, baseline, bundles, calls, power_cycle
from .checks import Check
from .session import Session
from .state import HostState


def refresh(session: Session) -> Plan:
    """Plan again from the present state, once whatever an earlier run left running has ended."""
    host = session.host
    session.observe()
    if host.observed["job_running"]:
        with session.phase("attaching to an earlier run's job"):
            session.follow(JobStatus(running=True, step="", error=None), WaitForJob())
        session.observe()
    change = host.observed["journal"]["change"]
    if change and change["trial"] and change["trial"]["boot_id"] != host.observed["boot_id"]:
        session.call(DisarmTrial())  # contact is made, however long this node now waits for its wave
        host.just_booted = True
    if "os_progress" in host.observed:
        session.call(StopReturnTimer())
    session.scheduler.refresh(session)
    if host.transaction and host.transaction["stamp"] != host.observed["packages"]["stamp"]:
        host.transaction = None  # someone has changed a package since it was solved
    return host.replan()


def _written_directories(plan: HostPlan) -> list[str]:
    found = {str(STATE)}
    for operation in operations_of(plan.all_changes):
        found.update(operation.directories, (str(PurePosixPath(path).parent) for path in operation.files))
    if plan.release or any(change.role == packages.ROLE for change in plan.all_changes):  # even before they are solved
        found.update(PackageTransaction.directories)
    return sorted(found)


def _preconditions(session: Session) -> list[NodeOperation]:
    """Return the operations that refuse now what would otherwise fail after the drain."""
    plan = session.host.planned.host
    found: list[NodeOperation] = []
    if plan.all_changes:
        found.append(RequireWritable(_written_directories(plan)))
    uses_packages = any(each.needs_package_lock for each in operations_of(plan.all_changes))
    if (plan.request or plan.release_request or uses_packages) and not session.ansible.check_mode:
        found.append(WaitForPackageLock(session.settings.accel_package_lock_timeout))
    if plan.direction == "rollback" and (before := snapshots.to_return_to(session.host.observed["journal"])):
        found.append(RequireStoredPackages(rollback.replaced_packages(before)))
    return found


def _deliver_files(session: Session, plan: HostPlan) -> None:
    """Bring the node the installers that the plan needs, and have it unpack them."""
    if session.ansible.check_mode:
        artifacts.preview(session, plan.artifacts)
        return
    artifacts.deliver(session, plan.artifacts)
    if unpacking := [each for each in operations_of(plan.preparation) if isinstance(each, NodeOperation)]:
        session.call(*unpacking)


def _lock_wait(session: Session, preconditions: Sequence[NodeOperation]) -> str:
    """Say how long another package manager on the node would be waited for."""
    if not any(isinstance(each, WaitForPackageLock) for each in preconditions):
        return ""
    limit = until(session.clock, session.settings.accel_package_lock_timeout)
    return f"if another package manager is at work, waiting {limit}"


def _solving(plan: HostPlan, *, download: bool) -> Query[Transaction] | None:
    if plan.release_request:
        return SolveRelease(plan.release_request, download)
    return SolvePackages(plan.request, download) if plan.request else None


def solve(session: Session) -> Plan:
    """Get all that the plan needs onto the node, and return the plan with its packages solved."""
    host, plan, check_mode = session.host, session.host.planned, session.ansible.check_mode
    if preconditions := _preconditions(session):
        session.require_lock()  # also renews the lock, through what may be a long queue of hosts
    _deliver_files(session, plan.host)
    solving = _solving(plan.host, download=not check_mode)
    if solving and check_mode and plan.host.preparation:
        host.notes.append("availability not checked, since some of the packages come in a download")
    elif solving and host.transaction is None:
        with session.phase("solving packages" if check_mode else "solving and downloading packages"):
            host.transaction = session.ask(solving, preconditions, **bundles.download_options(host))
        return host.replan()
    if preconditions:
        with session.phase("checking packages", _lock_wait(session, preconditions)):
            session.call(*preconditions)
    return plan


def is_needed(host: HostState) -> bool:
    """Tell whether `prepare` has anything to ask of a host. One that needs nothing is spared a task of its own."""
    if has_work(host) or host.settings.accel_bundle:
        return True
    return bool(host.planned.host.artifacts or host.planned.host.preparation or baseline.to_renew(host))


def prepare(session: Session, checks: Sequence[Check]) -> None:
    """Do all that can be done or refused for one host before it leaves service."""
    host = session.host
    host.started = session.clock.time()
    if host.plan is None:
        refresh(session)
    bundles.require_images(host, session.scheduler, checks)
    host.notes.extend(replacement.notes(host.observed))
    for operation in operations_of(host.planned.changes):
        if isinstance(operation, ModuleCall) and operation.is_rehearsed:
            calls.require_success(session.ansible.module(operation.module, operation.arguments, check=True))
    plan = solve(session)
    power_cycle.check(session)
    for check in checks:
        if check.is_due(plan):
            check.prepare(session)
    if not session.scheduler.locked_by_another:  # which may be at work on this node
        bundles.load_images(session)
        baseline.renew(session)
