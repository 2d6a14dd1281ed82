"""Opening a wave: the waves before it must have succeeded, and the budgets must still have room for it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from ...module_utils._errors import Refusal
from .._core.clock import Clock, wait_until
from .._plan import budgets
from .._schedulers.base import Scheduler
from . import store
from .state import HostResult, HostState, Run, Verdict, pending


def _shortages(scheduler: Scheduler, leaving: Sequence[HostState], control_plane: Sequence[HostState]) -> list[str]:
    """Read the scheduler's members, and say what would be down beyond what is allowed once these hosts are."""
    members = scheduler.capacity()
    usage = budgets.usage(scheduler.budgets, members, leaving={host.placement.name for host in leaving})
    used = sorted({budget for host in leaving for budget in host.budgets})
    found = [usage.describe(budget) for budget in used if usage.room.get(budget, 0) < 0]
    down = [member.name for member in members if member.control_plane and not member.ready]
    for host in control_plane:
        found += [f"the control-plane Node {name} is not Ready" for name in down if name != host.placement.name]
    return found


def require_room(scheduler: Scheduler, wave: Sequence[HostState], *, counts_budgets: bool = True) -> None:
    """Refuse a wave for which the scheduler has too much down, since that may have changed after the plan."""
    leaving = [host for host in wave if host.scheduler == scheduler.name and host.budgets and counts_budgets]
    control_plane = [host for host in wave if host.planned.control_plane and host.planned.disruption]
    if not leaving and not control_plane:
        return
    read = partial(_shortages, scheduler, leaving, control_plane)
    if shortages := wait_until(scheduler.clock, read, lambda found: not found, scheduler.flap_timeout, pause=3):
        raise Refusal(f"Too much would be down: {'; '.join(shortages)}", "", "Bring those back")


def _is_left_down(host: HostState) -> bool:
    """Tell whether a host's wave has disrupted it and not brought it back."""
    is_back = host.result.succeeded or host.result.verdict in (Verdict.REFUSED, Verdict.ROLLED_BACK)
    return bool(host.planned.disruption) and not is_back


def _stops_the_roll_out(result: HostResult) -> bool:
    """Tell whether a host of an earlier wave speaks against going on. Silence is a failure."""
    host = result.state
    return not result.succeeded and (host is None or (host.changes_stack and host.policy.failure_stops_waves))


def _ended_since_the_last_opening(run: Run, number: int) -> Iterator[HostResult]:
    return (store.load(name) for wave in run.waves[max(run.opened - 1, 0) : number - 1] for name in wave)


def _review_earlier_waves(run: Run, number: int) -> None:
    """Go through the hosts of the waves that have ended since the last one opened."""
    for result in _ended_since_the_last_opening(run, number):
        if result.state and _is_left_down(result.state):
            run.scheduler_of(result.state).left_down(result.state.placement.name)
        if _stops_the_roll_out(result):
            run.stopped = f"The roll-out stopped because {result.name} did not succeed."
            return


def _require_safe_to_begin(run: Run, wave: Sequence[HostState]) -> None:
    """Refuse a wave that changes something, unless the run still has its locks and the budgets have room."""
    if not any(host.changes_stack or host.budgets for host in wave):
        return
    own = {host.scheduler for host in wave}
    for scheduler in run.schedulers:
        if scheduler.is_locked or scheduler.name in own:
            scheduler.open_wave()
            require_room(scheduler, wave)


def require_safe_to_go_on(run: Run, wave: Sequence[HostState]) -> None:
    """Refuse to go on with a gated wave after a wait. Its nodes are down already, so the budgets do not count."""
    for scheduler, _ in run.by_scheduler(wave):
        scheduler.open_wave()
        require_room(scheduler, wave, counts_budgets=False)


def number_of(run: Run, batch: Sequence[str]) -> int | None:
    """Return the number of the wave that these hosts are in."""
    return next((number for number, wave in enumerate(run.waves, 1) if not set(wave).isdisjoint(batch)), None)


def is_called_off(run: Run, number: int) -> bool:
    """Tell whether the waves before this one have stopped the roll-out. Nothing is recorded."""
    return bool(run.stopped) or any(map(_stops_the_roll_out, _ended_since_the_last_opening(run, number)))


def open_wave(
    run: Run, batch: Sequence[str], clock: Clock, wait: Callable[[Sequence[HostState]], None] = lambda _: None
) -> None:
    """Open the wave that these hosts are in, after `wait`. If the roll-out has to stop, they end as not started."""
    if (number := number_of(run, batch)) is None:
        return
    if not run.stopped:
        _review_earlier_waves(run, number)
    run.opened = number
    hosts = pending(map(store.load, run.waves[number - 1]))
    if not run.stopped:
        try:
            wait(hosts)
            _require_safe_to_begin(run, [host for host in hosts if host.is_pending])
        except Refusal as refusal:
            run.stopped = str(refusal)
    for host in hosts:
        host.wave, host.started = number, clock.time()
        if host.cut_off and host.is_pending:
            host.result.end(*host.cut_off)
        if run.stopped and host.is_pending:
            host.result.end(Verdict.NOT_STARTED, run.stopped)
        store.save(host.result)
