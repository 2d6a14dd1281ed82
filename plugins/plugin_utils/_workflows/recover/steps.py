"""recover.yml's steps between the drain and the verification: a device reset, and then a reboot."""

from __future__ import annotations

from dataclasses import replace

from ....module_utils._errors import Refusal
from ....module_utils._observation import Observation
from ..._components import registry
from ..._core import recoveries
from ..._core.model import FaultKind, Health
from ..._core.operations import JobStep, Note, RunJob
from ..._core.plans import Reboot
from ..._flow import baseline, reboot
from ..._flow.session import Session
from ..._flow.state import Verdict
from ..._plan import forward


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
            session.follow(session.ask(RunJob(steps)))
        session.did("reset")
    session.observe()


def reboot_if_needed(session: Session) -> None:
    """Reboot into the running kernel if a fault is left."""
    host, plan = session.host, session.host.planned
    faults = host.health().faults
    # A kubelet that is down, or a plugin that has lost its devices, is not visible on the host.
    if not faults and not any(fault.kind is FaultKind.AGENT for fault in plan.faults):
        return
    found = f"A reset did not mend it ({(faults or plan.faults)[0]})"
    if host.is_controller or not host.settings.accel_allow_reboot:
        raise Refusal(found, "leave to reboot", "Reboot it, or set accel_allow_reboot=true on another controller")
    kernel, upcoming = host.observed["kernel"], host.observed["boot"]["next_kernel"]
    if upcoming not in (None, kernel):
        raise Refusal(f"{found}, and a reboot would start kernel {upcoming}", kernel, "Run node_setup.yml on it")
    wanted = Reboot(kernel, tuple(forward.modules_in_use(host.observed)), ())
    host.plan = replace(plan, host=replace(plan.host, reboot=wanted))
    reboot.reboot(session)


def for_repair(observed: Observation, health: Health) -> str:
    """Name the serial numbers that a repair needs: of the devices that answer, and of those that no longer do."""
    missing = sorted(set(observed["journal"]["serials"]) - set(health.serials))
    present = ", ".join(health.serials) or "none can be read"
    gone = f" Not answering: {', '.join(missing)}." if missing else ""
    return f"Serial numbers for repair, in the order of the devices: {present}.{gone}"


def keep_out(session: Session, reason: str) -> None:
    """Quarantine a node that nothing has mended."""
    observed = session.host.observed
    reason = f"{reason}\n{for_repair(observed, session.host.health())}"
    session.end(Verdict.FAILED, reason)
    session.scheduler.quarantine(session, reason)
    if recoveries.is_open(observed):
        session.call(Note(top={"recoveries": recoveries.ended(observed, recoveries.KEPT_OUT)}))
    baseline.remember_log(session)
