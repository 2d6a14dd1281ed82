"""The last step of a wave: verify the node, make its boot the default, and release it. Nothing passes by default."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from .._components import health, registry
from .._core import snapshots
from .._core.clock import until, wait_until
from .._core.model import Fault, FaultKind, Health
from .._core.operations import Note
from .._core.plans import BURN_IN_ROLE
from .._core.text import some
from .._plan import burn_in, drivers, forward
from . import apply, bundles, drain, release
from .checks import Check
from .session import Session
from .state import HostState, Verdict

_MAY_BE_STARTING = (FaultKind.DRIVER, FaultKind.STARTING, FaultKind.UNVERIFIABLE)


def _require_none(faults: Sequence[Fault]) -> None:
    """Raise for any faults. The first of each check comes first, so that a long list hides no check."""
    firsts = list({fault.check: fault for fault in reversed(faults)}.values())
    if ordered := sorted(faults, key=lambda fault: fault not in firsts):
        raise health.failure(some(list(map(str, ordered)), max(8, len(firsts)), separator="; "))


def _is_back_without_its_check(host: HostState, faults: Sequence[Fault]) -> bool:
    """Tell whether a rollback has returned the node to a stack that never had the program which verifies it."""
    plan = host.planned.host
    if plan.direction != "rollback" or {fault.kind for fault in faults} != {FaultKind.UNVERIFIABLE}:
        return False
    return registry.vendor(host.observed["accelerators"][0]["vendor"]).role not in plan.stack


def await_devices(session: Session) -> Health:
    """Return the verdict on the host. After a boot the devices get time, since they can come up well after SSH."""
    host, timeout = session.host, session.settings.accel_verify_timeout
    limit = until(session.clock, timeout)

    def is_final(verdict: Health) -> bool:
        kinds = {fault.kind for fault in verdict.faults}
        if not kinds or not kinds.issubset(_MAY_BE_STARTING) or _is_back_without_its_check(host, verdict.faults):
            return True
        session.report(f"waiting for this to clear, {limit}: {verdict.faults[0]}")
        return False

    def judge_again() -> Health:
        session.observe()
        return host.health()

    found = host.health()
    if not host.just_booted or is_final(found):
        return found
    return wait_until(session.clock, judge_again, is_final, timeout, pause=5)


def _judge_host(session: Session) -> Health:
    """Return the verdict on the host's devices, as far as the plan holds the run to it."""
    host = session.host
    if not host.planned.checks_host:
        return replace(host.health(), faults=(), warnings=())
    found = await_devices(session)
    if not _is_back_without_its_check(host, found.faults):
        return found
    # It goes back to work with no pass, as before.
    host.plan = replace(host.planned, checks_host=False, certifies=False)
    warning = f"not verified: the old stack has no {found.faults[0].check}"
    return replace(found, faults=(), warnings=(*found.warnings, warning))


def _wrong_drivers(host: HostState) -> list[str]:
    """Say how the loaded drivers differ from those that the node should run now."""
    observed, plan = host.observed, host.planned
    booted_for = (*plan.host.reboot.modules, *plan.host.reboot.loadable) if plan.host.reboot else ()
    not_reloaded = [
        f"{name} {module['loaded']} is loaded, and {module['on_disk']} is installed"
        for name, module in observed["modules"].items()
        if name in booted_for and module["loaded"] and module["on_disk"] not in (None, module["loaded"])
    ]
    if not_reloaded:
        return not_reloaded
    if plan.host.direction == "rollback" and (before := snapshots.to_return_to(observed["journal"])):
        return drivers.unlike_restored(observed, before)
    if host.policy.converges and not plan.rollback_reason:
        return drivers.unlike_declared(observed, host.situation().target.drivers)
    return drivers.unlike_installed(observed) if plan.checks_host else []


def _running_faults(host: HostState) -> list[Fault]:
    """Compare the running kernel and the loaded drivers with the planned ones."""
    running, planned = host.observed["kernel"], host.planned.host.kernel
    faults = [] if running == planned else [Fault("kernel", f"{running} runs instead of {planned}")]
    return faults + [Fault("driver", text, kind=FaultKind.DRIVER) for text in _wrong_drivers(host)]


def _stack_faults(host: HostState) -> list[Fault]:
    """Return what still differs from the goal: in what runs, in what is installed, or in the next boot."""
    plan = host.planned.host
    if plan.direction == "rollback":
        stack = registry.observed_stack(host.observed)
        return [] if stack == plan.stack else [Fault("stack", f"the node has {stack} instead of {plan.stack}")]
    # With the change taken as closed, a new plan has to be empty.
    closed = host.observed.copy()
    closed["journal"] = closed["journal"].copy()
    closed["journal"]["change"] = None
    left = forward.plan(replace(host.situation(), observed=closed, updates="none", transaction=None))
    return [Fault("stack", f"still has to {change.summary}") for change in left.all_changes if change.summary]


def _commit(session: Session) -> None:
    """Make the changes that wait for verification, such as the boot default, and require that none is left."""
    changes = session.host.planned.host.after_verification
    if any(change.disruption for change in changes):
        drain.evict(session, keep_plugins=True)
    if changes:
        apply.carry_out(session, changes, first=[Note(change={"phase": "commit", "trial": None})])
        session.observe()
        _require_none(_judge_host(session).faults)  # the pass is going to record the devices that are seen now
    if session.host.begun:
        _require_none(_stack_faults(session.host))


def _prove(session: Session) -> Health:
    host, plan = session.host, session.host.planned
    if host.begun and not plan.host.reboot:
        session.observe()
    bundles.load_images_again(session)
    session.scheduler.admit(session, session.gate_reason)
    if host.placement.has_gate:
        for change in plan.cluster_changes:
            if change.role != BURN_IN_ROLE:  # which says so itself, if it gets to run
                session.did(change.role, change.diff)
    found = _judge_host(session)
    _require_none([*_running_faults(host), *found.faults])
    _require_none(session.scheduler.verify(session, found.offers))
    _commit(session)
    host.notes.extend(found.warnings)
    return found


def prove(session: Session) -> Health:
    """Raise unless the host and then its scheduler find the node fit, and commit the change."""
    with session.phase("verify", "checking the devices"):
        return _prove(session)


def verify(session: Session, checks: Sequence[Check] = ()) -> None:
    """Verify the node, and then release it, hand it to a check that is due, or keep it out for a failed burn-in."""
    host, plan = session.host, session.host.planned
    check = next((each for each in checks if each.is_due(plan)), None)
    if check and check.is_under_way(plan):
        check.run(session)
        return
    found = prove(session)
    if plan.host.direction == "rollback":
        stack = ", ".join(f"{part} {version}" for part, version in plan.host.stack.items())
        session.scheduler.announce_rollback(session, f"Rolled back to {stack}. {plan.rollback_reason or ''}")
    if check:
        release.close_change(session)
        check.run(session)
    elif faults := burn_in.faults(host.observed, host.placement):
        release.close_change(session)
        session.scheduler.quarantine(session, str(faults[0]))
        session.end(Verdict.FAILED, "\n".join(filter(None, [plan.rollback_reason, str(faults[0])])))
    else:
        release.release(session, found)
