"""The long waits of a run, for a maintenance window and for jobs to finish. It holds no scheduler's lock meanwhile.

Its gated nodes stay gated, and so count against the budgets of any run that works in the meantime.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence

from ...module_utils._errors import Refusal
from .._core import windows
from .._core.clock import until
from .._core.errors import LockLost
from .._core.text import some
from .._schedulers.base import Scheduler
from . import store
from .calls import Ansible
from .session import progress_line
from .state import HostState, Run, Verdict, inspected

_REMINDER = 120  # seconds after which a wait says again what it waits for
_LONGEST_PAUSE = 30


class _Notices:
    """Prints what is awaited when that changes, and now and then."""

    def __init__(self, ansible: Ansible) -> None:
        self._ansible = ansible
        self._said: dict[str, tuple[str, float]] = {}

    def say(self, subject: str, awaited: str, line: str) -> None:
        now = self._ansible.clock.monotonic()
        last_awaited, said_at = self._said.get(subject, ("", 0))
        if awaited != last_awaited or now - said_at >= _REMINDER:
            self._said[subject] = awaited, now
            self._ansible.say(line)


def take_lock(
    ansible: Ansible,
    scheduler: Scheduler,
    hosts: Sequence[HostState],
    timeout: float,
    is_worth_waiting: Callable[[LockLost], bool] = lambda _: True,
) -> None:
    """Take a scheduler's lock, and wait up to `timeout` seconds for the run that has it."""
    clock, notices = ansible.clock, _Notices(ansible)
    deadline, limit = clock.monotonic() + timeout, until(clock, timeout)
    while True:
        try:
            scheduler.lock(hosts)
            return
        except LockLost as locked:
            if clock.monotonic() >= deadline or not is_worth_waiting(locked):
                raise
            notices.say("lock", locked.found, f"{locked.found}. Waiting for that run, {limit}.")
        clock.sleep(3)


def _recorded_stacks(run: Run) -> dict[str, Mapping[str, str]]:
    """Read the stack that its scheduler records for each host of the waves."""
    found = {}
    hosts = inspected(store.load(name) for wave in run.waves for name in wave)
    for scheduler, own in run.by_scheduler(hosts):
        members = {member.name: member for member in scheduler.capacity()}
        for host in own:
            with contextlib.suppress(KeyError, Refusal):  # its own wave refuses one that is gone or damaged
                found[host.name] = members[host.placement.name].stack
    return found


def _stop_as_overtaken(run: Run, moved: Sequence[str]) -> None:
    """Stop a run whose hosts another has changed. Those that it had finished no longer have what it gave them."""
    run.stopped = f"Another run changed the stack of {some(moved, 5)} while this one waited. Run again."
    for result in map(store.load, moved):
        if result.succeeded:
            result.end(Verdict.INTERRUPTED, run.stopped)
            store.save(result)


@contextlib.contextmanager
def _unlocked(ansible: Ansible, run: Run, wave: Sequence[HostState]) -> Iterator[None]:
    """Free the run's locks for the block. Raise if it cannot have them back, and stop it if it has been overtaken."""
    locked = [scheduler for scheduler in run.schedulers if scheduler.is_locked]
    before, run.has_waited = _recorded_stacks(run), True
    for scheduler in locked:
        scheduler.unlock()
    yield
    timeout = max(max(host.settings.accel_drain_wait_timeout, host.settings.accel_drain_timeout) for host in wave)
    for scheduler in locked:
        take_lock(ansible, scheduler, [host for host in wave if host.scheduler == scheduler.name], timeout)
    if moved := [name for name, stack in _recorded_stacks(run).items() if stack != before.get(name, stack)]:
        _stop_as_overtaken(run, moved)


def windows_of(hosts: Sequence[HostState]) -> set[tuple[windows.Window, ...]]:
    """Return the maintenance windows of those of these hosts that have to keep to theirs."""
    return {host.settings.accel_maintenance_window or () for host in hosts if host.keeps_to_its_window}


def _skip_new_maintenance(run: Run, wave: Sequence[HostState]) -> None:
    """Skip the hosts that someone has taken out during one of the run's waits. They may be switched off by now."""
    for scheduler, hosts in run.by_scheduler(host for host in wave if host.policy.skips_maintenance):
        members = {member.name: member for member in scheduler.capacity()}
        for host in hosts:
            if (member := members.get(host.placement.name)) and member.maintenance:
                host.result.skip_for(member.maintenance)


def for_the_window(ansible: Ansible, run: Run, wave: Sequence[HostState]) -> None:
    """Wait until each host of the wave that has a maintenance window has it open, and skip any that has gone out."""
    clock, schedules, notices = ansible.clock, windows_of(wave), _Notices(ansible)

    def seconds_left() -> float:
        now = clock.time()
        return (windows.next_opening(schedules, now) or now) - now

    while not run.stopped and (left := seconds_left()):  # the window may close again while the lock is awaited
        opening = clock.time() + left
        line = f"[wave {run.opened}/{len(run.waves)}] waiting for accel_maintenance_window, {until(clock, left)}"
        with _unlocked(ansible, run, wave):
            while (left := opening - clock.time()) > 0:
                notices.say("window", line, line)
                clock.sleep(min(left, _LONGEST_PAUSE))
    if run.has_waited:
        _skip_new_maintenance(run, wave)


def _still_awaited(run: Run, host: HostState, now: float) -> str:
    """Say what a host's drain still waits for. It is empty once the drain has something to decide."""
    if host.seconds_waited(now) >= host.settings.accel_drain_wait_timeout:
        return ""
    try:
        return run.scheduler_of(host).awaited(host)
    except Refusal:  # the drain meets it again, and gives the verdict
        return ""


def for_workloads(ansible: Ansible, run: Run, wave: Sequence[HostState]) -> None:
    """Wait until no drain of the wave has a workload left to wait for, or time left to do so."""
    clock, notices = ansible.clock, _Notices(ansible)
    started, waiting = clock.monotonic(), [host for host in wave if host.awaited]
    with _unlocked(ansible, run, wave):
        while waiting:
            for host in waiting:
                left = host.settings.accel_drain_wait_timeout - host.seconds_waited(clock.monotonic())
                text = f"drain: waiting for {host.awaited} to finish, {until(clock, left)}"
                notices.say(host.name, host.awaited, progress_line(run, host, clock, text))
            clock.sleep(min(_LONGEST_PAUSE, 1 + (clock.monotonic() - started) / 20))
            for host in waiting:
                host.awaited = _still_awaited(run, host, clock.monotonic())
            waiting = [host for host in waiting if host.awaited]
