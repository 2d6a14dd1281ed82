"""Running one step for one host, so that its outcome is stored whatever Ansible does next."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ...module_utils._errors import Refusal
from .._core.errors import Unreachable
from .._core.model import Diff
from . import controller, store
from .calls import Ansible, TaskResult
from .session import Session
from .state import HostResult, HostState, Verdict

Step = Callable[[Session], None]
OnRefusal = Callable[[Session, Refusal], None]
OUTAGE_TIMEOUT = 60  # seconds of a scheduler's downtime that a step waits out, once the run has begun


def open_session(ansible: Ansible, host: HostState) -> Session:
    """Put a session together from the task and the stored run."""
    run = store.RUN.require()
    reboots_its_scheduler = host.plan is not None and host.plan.control_plane
    run.attach(ansible.clock, host.settings.accel_verify_timeout if reboots_its_scheduler else OUTAGE_TIMEOUT)
    return Session(ansible, run, host, scheduler=run.scheduler_of(host), clock=ansible.clock, power=ansible)


def load_pending(name: str) -> HostState | None:
    """Return a host's state, or None if the steps have to skip it: it has its verdict, or was never observed."""
    host = store.load(name).state
    return host if host and host.is_pending else None


def run_step(ansible: Ansible, host: HostState, step: Step, on_refusal: OnRefusal) -> TaskResult:
    """Run a step, have `on_refusal` judge what it raises, and store the host's state.

    In check mode the only such step is the one that completes the plan, so its result has the plan's diffs.
    """
    session = open_session(ansible, host)
    try:
        with controller.dying_with_it(ansible.clock):
            try:
                step(session)
            except Refusal as refusal:
                on_refusal(session, refusal)
    finally:
        store.save(host.result)
    if ansible.check_mode and host.is_pending and (planned := preview(host))["changed"]:
        return planned
    return {"changed": session.changed, "diff": _as_diffs(host, session.diffs)}


def verdict_on_untouched(refusal: Refusal) -> Verdict:
    return Verdict.UNREACHABLE if isinstance(refusal, Unreachable) else Verdict.REFUSED


def end_untouched(result: HostResult, refusal: Refusal) -> None:
    """End a host that a refusal has stopped before its first change."""
    result.end(verdict_on_untouched(refusal), refusal)


def end_interrupted(result: HostResult, refusal: Refusal) -> None:
    """End a host whose work the next run will carry on."""
    result.end(Verdict.UNREACHABLE if isinstance(refusal, Unreachable) else Verdict.INTERRUPTED, refusal)


def _as_diffs(host: HostState, diffs: Sequence[Diff]) -> list[dict[str, str]]:
    """Return diffs in Ansible's form. Each names its host, which Ansible does only after the last of them."""
    found = []
    for diff in diffs:
        header = f"[{host.name}] {diff.title}"
        found.append({"before_header": header, "after_header": header, "before": diff.before, "after": diff.after})
    return found


def preview(host: HostState) -> TaskResult:
    """Return the result of a task in check mode that shows the diffs of a host's plan."""
    diffs = [change.diff for change in host.planned.changes if change.diff]
    return {"changed": bool(diffs), "diff": _as_diffs(host, diffs)}
