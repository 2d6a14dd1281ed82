"""recover.yml's steps between the drain and the verification: a device reset, and then a reboot."""

from __future__ import annotations

from dataclasses import replace

from ....module_utils._errors import Refusal
from ..._components import health
from ..._core.plans import Reboot
from ..._flow import baseline, drain, reboot
from ..._flow.session import Session
from ..._flow.store import Verdict
from ..._kube import gate
from ..._plan import forward, resets
from . import decision


def reset(session: Session) -> None:
    """Whether it worked is judged from the devices, not from the vendor's exit code."""
    work = session.work
    if not work.planned.disruption:
        return
    attempts = decision.begun(work.observed, work.planned.faults, session.clock.time())
    session.call(("note", {"top": {"recoveries": attempts}}))
    drain.prove_drained(session)
    if work.planned.faults and (steps := resets.steps(work.observed)):
        with session.phase("reset"):
            session.follow(session.call(("job", {"steps": steps})))
        session.did("reset")
    session.observe()


def reboot_if_needed(session: Session) -> None:
    work = session.work
    faults = health.judge(work.settings, work.observed).faults
    # A kubelet that is down, or a plugin that has lost its devices, is not visible on the host.
    if not (faults or any(fault.check == "node" for fault in work.planned.faults)):
        return
    found = f"A reset did not mend it ({(faults or work.planned.faults)[0]})"
    if work.is_controller or not work.settings.accel_allow_reboot:
        raise Refusal(found, "leave to reboot", "Reboot it, or set accel_allow_reboot=true on another controller")
    kernel, upcoming = work.observed["kernel"], work.observed["boot"]["next_kernel"]
    if upcoming not in (None, kernel):
        raise Refusal(f"{found}, and a reboot would start kernel {upcoming}", kernel, "Run node_setup.yml on it")
    wanted = Reboot(kernel, tuple(forward.modules_in_use(work.observed)), ())
    work.plan = replace(work.planned, host=replace(work.planned.host, reboot=wanted))
    reboot.reboot(session)


def keep_out(session: Session, reason: str) -> None:
    work = session.work
    reason = f"{reason}\n{decision.for_repair(work.observed, health.judge(work.settings, work.observed))}"
    session.entry.end(Verdict.FAILED, reason)
    session.edit_node(gate.condemn(reason))
    if decision.is_open(work.observed):
        session.call(("note", {"top": {"recoveries": decision.ended(work.observed, decision.KEPT_OUT)}}))
    baseline.remember_log(session)
