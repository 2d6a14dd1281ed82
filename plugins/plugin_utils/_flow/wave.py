"""The steps of a wave by name. They have an action of their own, so that a run with no wave does not load them."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence

from ...module_utils._errors import Refusal
from .._workflows.recover import steps
from . import apply, drain, on_failure, reboot, report, schedule, store, verify
from .guards import dying_with_the_controller
from .session import Ansible, Result, Session, Unreachable
from .store import Verdict

_Step = Callable[[Session], None]
_CHANGE: dict[str, _Step] = {
    "drain": drain.drain,
    "apply": apply.apply,
    "reboot": reboot.reboot,
    "verify": verify.verify,
}
_RECOVERY = {**_CHANGE, "apply": steps.reset, "reboot": steps.reboot_if_needed}


def open_(ansible: Ansible, hosts: Sequence[str]) -> Result:
    run = store.current_run()
    schedule.open_wave(ansible, run, hosts)
    store.save(run)
    return {"skipped": not run.waves}


def _take(session: Session, step: str) -> str | None:
    """Gives the reason for which the task fails."""
    entry, work = session.entry, session.work
    try:
        if step == "recover":
            rescue = steps.keep_out if work.mode == "recover" else on_failure.recover
            rescue(session, work.failure or "A task failed unexpectedly; its error is in the output above.")
        else:
            (_RECOVERY if work.mode == "recover" else _CHANGE)[step](session)
    except Refusal as refusal:
        if step == "recover":
            entry.end(Verdict.FAILED, f"{work.failure}\nRecovery stopped: {refusal}")
        elif entry.verdict is None and drain.is_interruption(refusal):
            entry.end(Verdict.UNREACHABLE if isinstance(refusal, Unreachable) else Verdict.INTERRUPTED, refusal)
            with contextlib.suppress(Refusal):
                drain.explain(session, str(refusal))
        work.failure = str(refusal)
        return None if step == "recover" else work.failure
    return None


def each(ansible: Ansible, step: str, host: str) -> Result:
    entry = store.entry(host)
    if entry.verdict is not None or entry.work is None:
        return {"skipped": True}
    session = Session(ansible, store.current_run(), entry, entry.work)
    if not session.work.wave:
        raise Refusal("This host's wave was never opened", "its budgets to be checked first", "Run again")
    try:
        with dying_with_the_controller(ansible.clock):
            failure = _take(session, step)
    finally:
        store.save(entry)
    return {**session.result, "failed": True, "msg": report.printable(failure)} if failure else session.result
