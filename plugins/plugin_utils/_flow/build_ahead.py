"""Having a node compile its modules while it serves. All nodes begin at once, and each wave waits for its own."""

from __future__ import annotations

from ...module_utils._errors import Refusal
from .._core.errors import Interruption
from .._core.operations import BuildAhead, StopBuildAhead, WaitForBuildAhead
from .._plan import build_ahead
from . import attempts, drain, runner
from .session import Session
from .state import HostState, Run

_PATIENCE = 3600  # seconds for which a wave waits. A node whose processors are all busy leaves a build little.


def request(run: Run, host: HostState) -> BuildAhead | None:
    """Return what a host builds ahead. One that serves nothing loses no time to a build under the drain."""
    if not (host.is_serving and host.planned.disruption):
        return None
    return build_ahead.request(host.situation(), host.planned.host, run.holder.id)


def start(session: Session) -> None:
    """Set the builds going, and do not wait for them."""
    if asked := request(session.run, session.host):
        session.require_lock()
        session.call(asked)


def finish(session: Session) -> None:
    """Wait for the builds, and refuse a driver that does not compile. Whatever else goes wrong is left to the drain."""
    if not (asked := request(session.run, session.host)):
        return
    session.host.started = session.clock.time()
    session.require_lock()
    attempts.announce(session)
    with session.phase("build ahead", "compiling the modules while it serves"):
        progress = session.follow(session.ask(asked), WaitForBuildAhead(), patience=_PATIENCE)
    if progress["running"] or progress["error"]:
        session.call(StopBuildAhead())
    if progress["error"]:
        remedy = "Choose versions that work together, or name a module that the node can lose in kernel_skip_modules"
        raise Refusal(progress["error"], "", remedy)
    too_slow = f"it had not ended after {_PATIENCE // 60} minutes" if progress["running"] else None
    if obstacle := too_slow or progress["obstacle"]:
        session.host.notes.append(f"not all was built ahead: {obstacle}")


def give_up(wave: int, session: Session, refusal: Refusal) -> None:
    """End a host at the door of its wave."""
    host = session.host
    if isinstance(refusal, Interruption):  # its wave may yet find that it has gone out for maintenance
        host.cut_off = runner.verdict_on_untouched(refusal), str(refusal)
        return
    host.wave = wave
    drain.refuse_before_the_gate(session, refusal)
