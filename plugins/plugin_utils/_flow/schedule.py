"""The fourth step, once for the run: divide the hosts that have work into waves, within the budgets."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...module_utils._errors import Refusal
from .._components import registry
from .._core import windows
from .._core.errors import refusing
from .._core.plans import model_names
from .._core.text import some
from .._plan import budgets, waves
from .._schedulers.base import Placement, Scheduler, by_pool
from . import fleet_checks, waiting
from .checks import Check, Layout
from .state import HostResult, HostState, Run, Verdict, inspected, pending


def _is_only_gated(host: HostState) -> bool:
    """Tell whether a faulty host is just taken out of service. That waits for no budget."""
    return bool(host.planned.faults) and not host.planned.disruption


def _budgets_used(scheduler: Scheduler, host: HostState) -> tuple[str, ...]:
    """Name the budgets that a host uses up during its wave. It uses none if it is unavailable already."""
    plan, placement = host.planned, host.placement
    leaves_service = plan.gates and (placement.has_gate or bool(plan.disruption))
    counts = leaves_service and not _is_only_gated(host) and (host.policy.paced or host.is_serving)
    return tuple(scheduler.budgets(placement)) if counts and placement.available else ()


def _goes_first(host: HostState) -> bool:
    """Tell whether a host needs no pacing, or cannot wait for it."""
    # The trial of an unfinished change, and the budget that such a node takes, cannot wait for other nodes.
    resumes = host.is_unfinished or (host.placement.gated_by_a_run and not host.planned.faults)
    harmless = not host.budgets and not (host.policy.paced and host.changes_stack)
    return resumes or harmless or _is_only_gated(host) or host.policy.single_wave


def _kind(host: HostState) -> str:
    """Return what a canary shares with the hosts that it stands for: their hardware, and what they get."""
    if not host.policy.canaries:
        return host.name  # each is its own canary, so every wave is full
    observed, plan = host.observed, host.planned
    hardware = len(observed["accelerators"]), model_names(observed)
    return repr((hardware, observed["platform"], plan.host.stack, plan.host.reboot, plan.disruption))


def _candidate(host: HostState) -> waves.Candidate:
    plan = host.planned
    return waves.Candidate(
        host=host.name,
        kind=_kind(host),
        budgets=host.budgets,
        first=_goes_first(host),
        alone=plan.control_plane and bool(plan.disruption),
        healthy=not plan.faults,
    )


def _may_return(host: HostState) -> bool:
    """Tell whether the host is held back by the gate alone, and this run may get it to pass."""
    return host.placement.held_by_the_gate_alone and (host.changes_stack or not host.planned.faults)


def _stays_out(host: HostState) -> bool:
    """Tell whether the run gates the host for a fault, and does nothing that could mend it."""
    return host.placement.has_gate and bool(host.planned.faults) and not host.changes_stack


@dataclass(frozen=True)
class _Census:
    """One scheduler's members, and those of them that have work in this run."""

    scheduler: Scheduler
    members: Sequence[Placement]
    working: Sequence[HostState]

    def usage(self, first_wave: set[str]) -> budgets.Usage:
        """Count the budgets as they will be once the hosts of `first_wave` are through."""
        returning = {host.placement.name for host in self.working if host.name in first_wave and _may_return(host)}
        leaving = {host.placement.name for host in self.working if _stays_out(host)}
        return budgets.usage(self.scheduler.budgets, self.members, returning=returning, leaving=leaving)


def _take_census(run: Run, results: Sequence[HostResult], working: Sequence[HostState]) -> list[_Census]:
    """Work out each working host's budgets, and read the members of the schedulers in which any is used."""
    found, names = [], {host.name for host in working}
    for scheduler, hosts in run.by_scheduler(inspected(results)):
        scheduler.set_budgets([host for host in hosts if not host.result.has_no_accelerator])
        for host in hosts:
            if host.name in names:
                host.budgets = _budgets_used(scheduler, host)
            elif host.is_unfinished or host.result.was_out:
                scheduler.left_down(host.placement.name)
        own = [host for host in hosts if host.name in names]
        if any(host.budgets for host in own):
            members = budgets.census(scheduler.budgets, scheduler.capacity(), (host.placement for host in own))
            found.append(_Census(scheduler, members, own))
    return found


def _usage(censuses: Sequence[_Census], candidates: Sequence[waves.Candidate]) -> budgets.Usage:
    """Count all budgets as they will be once those of the candidates that go first are through."""
    total, first_wave = budgets.Usage(), {each.host for each in candidates if each.first}
    for census in censuses:
        total |= census.usage(first_wave)
    return total


def _candidates(censuses: Sequence[_Census], working: Sequence[HostState]) -> list[waves.Candidate]:
    """Describe the hosts for the waves.

    A faulty node goes last, unless it is out of service and the others can have their turn only once it is back.
    """
    candidates = [_candidate(host) for host in working]
    in_the_way = _usage(censuses, candidates).in_the_way(budget for host in working for budget in host.budgets)
    return [
        replace(candidate, first=True) if host.placement.name in in_the_way and _may_return(host) else candidate
        for host, candidate in zip(working, candidates, strict=True)
    ]


def _lay_out(run: Run, results: Sequence[HostResult], checks: Sequence[Check]) -> Sequence[waves.Wave]:
    """Return the waves, and refuse the hosts that fit in none."""
    working = [host for host in pending(results) if not host.planned.is_empty]
    censuses = _take_census(run, results, working)
    candidates = _candidates(censuses, working)
    usage, room_at_first = _usage(censuses, candidates), _usage(censuses, ()).room
    divided = waves.schedule(candidates, usage.room, room_at_first)
    members = [member for census in censuses for member in census.members]
    layout = Layout(divided.waves, candidates, members, usage.room, room_at_first)
    for check in checks:
        if any(check.is_due(host.planned) for host in working):
            layout = replace(layout, waves=check.arrange(results, layout))
    for host in working:
        if budget := divided.blocked.get(host.name):
            can_wait = host.policy.takes_only_idle(host.settings)
            host.result.end(Verdict.SKIPPED if can_wait else Verdict.REFUSED, usage.used_up(budget))
        elif host.policy.single_wave and len(layout.waves) > 1:
            found = "These hosts cannot all be changed at once, within the unavailable budgets"
            remedy = "Set `serial` or --limit to take fewer at a time, or raise accel_max_unavailable"
            host.result.end(Verdict.REFUSED, Refusal(found, "", remedy))
    return layout.waves


def _around_windows(wave: Sequence[HostState], now: float) -> list[waves.Wave]:
    """Split off the hosts that wait for no maintenance window, and refuse the others if their windows never meet."""
    kept = [host for host in wave if host.keeps_to_its_window]
    if kept and windows.next_opening(waiting.windows_of(kept), now) is None:
        found = f"{some([host.name for host in kept], 5)} share a wave, and their accel_maintenance_window never meet"
        for host in kept:
            host.refuse(Refusal(found, "", "Run each pool by itself, with --limit"))
    if not (kept and _goes_first(wave[0])) or wave[0].policy.single_wave:
        return [tuple(host.name for host in wave)]
    return [tuple(host.name for host in wave if host not in kept), tuple(host.name for host in kept)]


def _divide(run: Run, results: Sequence[HostResult], checks: Sequence[Check], now: float) -> None:
    """Set the run's waves, with the hosts that are still in it after all refusals."""
    hosts = {host.name: host for host in inspected(results)}
    laid_out = []
    for wave in _lay_out(run, results, checks):
        laid_out += _around_windows([hosts[name] for name in wave], now)
    # An unfinished node that is out of service goes on, since the others may be refused until it is dealt with.
    going_on = {host.name for host in pending(results) if _resumes_out_of_service(host)}
    fleet_checks.stop_on_refusal([result for result in results if result.name not in going_on])
    admitted = {host.name for host in pending(results)}
    remaining = (tuple(name for name in wave if name in admitted) for wave in laid_out)
    run.waves = run.planned_waves = tuple(filter(None, remaining))
    for number, wave in enumerate(run.waves, 1):
        for host in (hosts[name] for name in wave):
            _record_plan(host, number)


def _is_to_be_brought_back(host: HostState) -> bool:
    """Tell whether a quarantined host is itself the run's job, so that its failure is the run's."""
    policy = host.policy
    tries_again = (policy.mends_faults or policy.only_tests) and bool(host.planned.disruption)
    return tries_again or not policy.skips_maintenance


def _record_plan(host: HostState, wave: int) -> None:
    """Keep in a host's result what later plans will no longer show."""
    plan, result = host.planned, host.result
    result.planned_wave, result.planned_changes = wave, [change.summary for change in plan.changes]
    is_out_for_repair = host.placement.quarantined and bool(plan.faults or plan.quarantine_reason)
    result.was_out = is_out_for_repair and not _is_to_be_brought_back(host)


def _resumes_out_of_service(host: HostState) -> bool:
    return host.is_unfinished and not host.planned.is_empty and not host.budgets


def _note_disagreements(hosts: Sequence[HostState]) -> None:
    for pool, members in by_pool(hosts).items():
        described = {host.name: (host.settings, host.observed) for host in members}
        for component in registry.components():
            notes = component.disagreements(pool, described)
            for host in members:
                if host.name in notes:
                    host.notes.append(notes[host.name])


def _end_converged(host: HostState) -> None:
    """Give its verdict to a host that has nothing to do, and so is in no wave."""
    plan = host.planned
    host.notes.extend(plan.host.notes)
    if plan.checks_host:
        host.notes.extend(host.health().warnings)
    host.result.end(Verdict.HOST_VERIFIED if plan.certifies and not host.placement.has_gate else Verdict.UNCHANGED)


def schedule(
    run: Run, results: Sequence[HostResult], checks: Sequence[Check], now: float, *, check_mode: bool
) -> list[str]:
    """Set the waves and make what the hosts need in common. Return the title of each such thing."""
    shared = []
    fleet_checks.refuse_empty_run(results)
    with refusing(*results):
        _note_disagreements(pending(results))
        fleet_checks.refuse_mass_quarantine(run, results)
        for scheduler, hosts in run.by_scheduler(pending(results)):
            scheduler.review(hosts)
        fleet_checks.stop_on_refusal(results)
        _divide(run, results, checks, now)
        for scheduler, hosts in run.by_scheduler(pending(results)):
            for title in scheduler.apply_shared(hosts, check_mode=check_mode):
                shared.append(title)  # one by one, so that those before a failure are reported
    for host in pending(results):
        if host.planned.is_empty:
            _end_converged(host)
    return shared
