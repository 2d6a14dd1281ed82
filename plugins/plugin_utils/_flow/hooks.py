"""The user's task files that run within a wave: when each is due, and what its outcome means for the node.

Ansible runs the tasks themselves, between the steps `begin` and `end`. They may do anything to the node, a reboot
included, so `end` takes nothing for granted that was known before.
"""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from functools import cache, partial

from ...module_utils._errors import Refusal
from .._core.errors import Interruption, refusing
from . import drain, on_failure, power_cycle, release, runner, store, verify
from .calls import Ansible, Play, TaskResult
from .session import HEARTBEAT, Session
from .state import HostState, Run, Verdict

FAILURE = store.Key[str]("hook's failure")  # of each host: how its present hook has gone wrong
LAST_BEGUN = store.Key[str]("hook's file")  # of each hook


def find_files(play: Play, hosts: Sequence[HostState]) -> None:
    """Give each host its hooks' files, and refuse a host for one that is missing or has no tasks that Ansible knows."""
    task_file = cache(play.task_file)
    for host in hosts:
        with refusing(host):
            given = host.settings.accel_hooks
            host.hooks = {hook: task_file(path) for hook, path in given.items() if hook != "finished"}


def keep_locks_meanwhile(play: Play, run: Run) -> None:
    """Renew the run's locks in the background until it ends, since no step does so while a hook's tasks run."""

    def renew() -> bool:
        current = store.RUN.get()
        if not current or current.started != run.started or current.is_over:
            return False
        current.attach(play.clock)
        for scheduler in current.schedulers:
            with contextlib.suppress(Refusal):  # the next step reports it
                scheduler.require_lock()
        return True

    play.repeat_beyond_the_task(renew, HEARTBEAT)


def due_file(name: str, hook: str) -> str | None:
    """Return the file of a host's hook, if that is to run now."""
    host = store.load(name).state
    if not (host and host.wave and hook in host.hooks):
        return None
    is_drained = host.is_pending and not host.failure and bool(host.planned.disruption)
    is_due = {
        "before_drain": is_drained,
        "drained": is_drained and not host.is_unfinished,  # it was through before the change was opened
        "before_release": host.awaits_release,
        "on_failure": host.result.failed and host.result.verdict is not Verdict.NOT_STARTED,
    }
    return host.hooks[hook] if is_due[hook] else None


def _expect_firmware(session: Session) -> None:
    """Record that firmware may be flashed in this boot, which is what sites use the hook `drained` for."""
    if note := power_cycle.note_firmware_step(session.host):
        session.call(*note)


def _begin(session: Session, hook: str) -> None:
    host = session.host
    session.say(f"hook {hook}: {host.hooks[hook]}")
    FAILURE.of(host.name).put(None)
    LAST_BEGUN.of(hook).put(host.hooks[hook])
    if hook != "on_failure":
        session.require_lock()
    if hook == "drained" and host.planned.certifies:
        session.scheduler.require_new_pass(session)
    if hook == "drained":
        _expect_firmware(session)


def _observe_after_a_hook(session: Session) -> None:
    host, old_boot = session.host, session.host.observed["boot_id"]
    session.observe()
    if host.observed["boot_id"] != old_boot:
        host.just_booted = True
        session.did("reboot")
        with session.phase("after the hook's reboot"):
            session.scheduler.gate_after_boot(session, session.gate_reason)
            verify.await_devices(session)


def _go_on(session: Session, hook: str) -> None:
    """Do what follows a hook that has succeeded."""
    if hook == "drained":
        _observe_after_a_hook(session)
        _expect_firmware(session)  # again, since the hook may have rebooted
        drain.confirm(session)
    elif hook == "before_release":
        _observe_after_a_hook(session)
        release.return_to_service(session, verify.prove(session))


def _end(session: Session, hook: str) -> None:
    host, failure = session.host, FAILURE.of(session.host.name).get()
    FAILURE.of(host.name).put(None)
    del host.hooks[hook]
    if host.awaits_release:
        host.awaits_release, host.result.verdict = False, None
    if failure:
        raise Refusal(f"The hook {hook} {failure}", "", "Its error is in the output above; correct that, and run again")
    _go_on(session, hook)


def _fail(hook: str, session: Session, refusal: Refusal) -> None:
    """End a host whose hook has failed. One that is out of service stays out, since its state is not known."""
    host = session.host
    host.hooks.pop(hook, None)
    host.awaits_release = False
    if hook == "on_failure":
        host.notes.append(str(refusal))
    elif isinstance(refusal, Interruption):
        runner.end_interrupted(host.result, refusal)
    elif hook == "before_drain":
        drain.refuse_before_the_gate(session, refusal)
    else:
        session.did("gate")
        with contextlib.suppress(Refusal):  # the verdict is given first, and the gate is closed already
            on_failure.quarantine(session, "\n".join(filter(None, [host.planned.rollback_reason, str(refusal)])))


def run_step(ansible: Ansible, name: str, step: str, hook: str) -> TaskResult:
    """Run the step `begin` or `end` of a host's hook. Both skip a hook that `begin` has called off."""
    host = store.load(name).state
    if not (host and hook in host.hooks):
        return {"skipped": True}
    action = partial(_begin if step == "begin" else _end, hook=hook)
    return runner.run_step(ansible, host, action, partial(_fail, hook))
