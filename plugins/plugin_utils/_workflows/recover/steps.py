"""recover.yml's steps between the drain and the verification: a device reset, a reboot, and last a power cycle."""

from __future__ import annotations

from dataclasses import replace

from ....module_utils._errors import Refusal
from ....module_utils._observation import Observation
from ..._components import fixes, registry
from ..._core import recoveries
from ..._core.model import FaultKind, Health
from ..._core.operations import JobStep, Note, RunJob, WaitForJob
from ..._core.plans import Reboot
from ..._core.text import some
from ..._flow import baseline, power_cycle, reboot, verify
from ..._flow.session import Session
from ..._flow.state import HostState, Verdict
from ..._plan import forward
from . import advice, planning


def reset_steps(observed: Observation) -> list[JobStep]:
    """Return the resets of each vendor whose driver has a device."""
    driven = {device["vendor"] for device in observed["accelerators"] if device["driver"]}
    return [step for vendor in registry.VENDORS if vendor.name in driven for step in vendor.reset_steps(observed)]


def reset(session: Session) -> None:
    """Reset the devices. Whether that worked is judged from the devices, not from the vendor's exit code."""
    host, plan = session.host, session.host.planned
    if not plan.disruption:
        return
    session.call(Note(top={"recoveries": recoveries.begun(host.observed, plan.faults, session.clock.time())}))
    session.scheduler.require_idle(session)
    if plan.faults and (steps := reset_steps(host.observed)):
        with session.phase("reset"):
            session.follow(session.ask(RunJob(steps)), WaitForJob())
        session.did("reset")
    session.observe()


def _needs_reboot(host: HostState) -> bool:
    """Tell whether a fault is left. A kubelet that is down, or a plugin without devices, is not visible on the host."""
    return bool(host.health().faults) or any(fault.kind is FaultKind.AGENT for fault in host.planned.faults)


def reboot_if_needed(session: Session) -> None:
    """Reboot into the running kernel if a fault is left, and cycle the power if it outlasts that."""
    host, plan = session.host, session.host.planned
    if not _needs_reboot(host):
        return
    if obstacle := planning.reboot_obstacle(host.situation()):
        fault = (host.health().faults or plan.faults)[0]
        raise Refusal(f"{fault}. {planning.not_rebooted(obstacle)}", "", "")
    wanted = Reboot(host.observed["kernel"], tuple(forward.modules_in_use(host.observed)), ())
    host.plan = replace(plan, host=replace(plan.host, reboot=wanted))
    reboot.reboot(session)
    if host.has_bmc and power_cycle.STEP not in host.result.done:
        with session.phase("verify", "checking the devices"):
            faults = verify.await_devices(session).faults
        if faults and not any(map(fixes.is_worn_out, faults)):
            reboot.cold_boot(session)


def for_repair(observed: Observation, health: Health) -> str:
    """Name the serial numbers that a repair needs: of the devices that answer, and of those that no longer do."""
    missing = sorted(set(observed["journal"]["serials"]) - set(health.serials))
    present = ", ".join(health.serials) or "none can be read"
    gone = f" Not answering: {', '.join(missing)}." if missing else ""
    return f"Serial numbers for repair, in the order of the devices: {present}.{gone}"


def _what_happened(host: HostState, failure: str) -> str:
    """Say why the node stays out. Where that is a fault which recovery could not end, it is not to be run again."""
    if host.planned.quarantine_reason:
        return f"{host.planned.quarantine_reason}."
    if host.just_booted and (faults := host.health().faults):
        tried = planning.CYCLED_IN_VAIN if power_cycle.STEP in host.result.done else planning.IN_VAIN
        return f"{some(list(map(str, faults)), 8, separator='; ')}. {tried}."
    return failure


def _outcome(host: HostState) -> str:
    """Return how the node's last attempt ends, or how it has ended."""
    if not recoveries.is_open(host.observed):
        return recoveries.last_outcome(host.observed) or recoveries.KEPT_OUT
    if power_cycle.STEP in host.result.done:
        return recoveries.CYCLED_IN_VAIN
    is_barred = _needs_reboot(host) and planning.reboot_obstacle(host.situation())
    return recoveries.NOT_REBOOTED if is_barred else recoveries.KEPT_OUT


def keep_out(session: Session, reason: str) -> None:
    """Quarantine a node that nothing has mended, and say what to do next."""
    host = session.host
    observed, health, outcome = host.observed, host.health(), _outcome(host)
    step = advice.next_step(observed, health.faults, cycled=outcome == recoveries.CYCLED_IN_VAIN)
    if outcome == recoveries.NOT_REBOOTED and not any(map(fixes.is_worn_out, health.faults)):
        step = advice.REBOOT
    reason = f"{_what_happened(host, reason)}\n{step}.\n{for_repair(observed, health)}"
    session.end(Verdict.FAILED, reason)
    session.scheduler.quarantine(session, reason)
    if recoveries.is_open(observed):
        session.call(Note(top={"recoveries": recoveries.ended(observed, outcome)}))
    baseline.remember_log(session)
