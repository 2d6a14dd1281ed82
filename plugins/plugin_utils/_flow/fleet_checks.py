"""Refusals that only a look at all the hosts together can give."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Iterable, Sequence

from ...module_utils._errors import Refusal
from .._core.errors import refusing
from .._plan import peers, quarantine
from .._schedulers.base import Placement
from .state import HostResult, HostState, Run, Verdict, inspected, pending


def outside_the_run(members: Iterable[Placement], hosts: Iterable[HostState]) -> list[Placement]:
    """Keep those of the schedulers' members that are none of these hosts."""
    own = {host.placement.name for host in hosts if host.placement.has_gate}
    return [member for member in members if member.has_gate and member.name not in own]


def refuse_duplicates(hosts: Sequence[HostState]) -> None:
    """Refuse each further inventory name for one machine."""
    names: dict[str, str] = {}
    for host in hosts:
        first = names.setdefault(host.observed["boot_id"], host.name)
        if first != host.name:
            host.refuse(f"It is the same machine as {first}. List each machine once in the inventory.")


def refuse_short(results: Sequence[HostResult], members: Sequence[Placement]) -> None:
    """Refuse the hosts that lack devices or ports which their like servers have. A change that is under way goes on."""
    hosts = inspected(results)
    described = {host.name: (host.settings, host.observed) for host in hosts}
    short = peers.shortages(described, outside_the_run(members, hosts))
    for host in hosts:
        if host.name in short and not host.is_unfinished and (host.is_pending or host.result.has_no_accelerator):
            host.result.end(Verdict.REFUSED, short[host.name])


def skip_maintenance(results: Sequence[HostResult], members: Sequence[Placement], *, is_a_batch: bool) -> None:
    """Skip the hosts that are out for maintenance, switched off or not. A whole play that has no others fails."""
    by_host = {}
    for member in members:
        with contextlib.suppress(Refusal):  # a damaged record refuses its own host
            if record := member.maintenance:
                by_host[record.host] = record
    for result in results:
        record = by_host.get(result.name) if result.verdict is Verdict.UNREACHABLE else None
        if result.state and result.verdict is None:
            with refusing(result):
                record = result.state.maintenance
        if record:
            result.skip_for(record)
    if not is_a_batch and all(result.was_out for result in results):
        for result in results:
            result.verdict = Verdict.REFUSED


def refuse_empty_run(results: Sequence[HostResult]) -> None:
    """Fail a run that has found nothing to work on, since its success would say that the fleet is done."""
    if all(result.has_no_accelerator for result in results):
        remedy = "Check --limit, or set accel_include_cpu_hosts"
        for result in results:
            result.end(Verdict.REFUSED, Refusal("No host has an accelerator", "", remedy))


def stop_on_refusal(results: Sequence[HostResult]) -> None:
    """End all hosts once one has failed, if the playbook starts only when all of it can."""
    if not (bad := [result.name for result in results if result.failed]):
        return
    reason = f"Preflight failed on {', '.join(bad[:5])}. Correct the cause there, or narrow the run with --limit."
    for host in pending(results):
        # An unfinished node has no plan yet. It is contacted first, to confirm its trial.
        if host.policy.all_or_nothing and host.plan:
            host.result.end(Verdict.NOT_STARTED, reason)


def _would_be_taken_out(host: HostState) -> bool:
    """Tell whether a serving node is about to be taken out for a fault, rather than for a change."""
    plan = host.planned
    if not (plan.faults and host.is_serving):
        return False
    if not host.placement.has_gate:  # but a recovery would reset it
        return host.policy.mends_faults and bool(plan.disruption)
    return host.placement.available and (host.policy.mends_faults or not plan.disruption)


def refuse_mass_quarantine(run: Run, results: Sequence[HostResult]) -> None:
    """Leave faulty nodes in service if so many fail one check that the cause is likely to be a common one."""
    hosts = inspected(results)
    suspects = [
        quarantine.Suspect(
            host.name, host.settings.accel_pool, host.planned.faults, host.settings.accel_max_quarantined
        )
        for host in pending(results)
        if _would_be_taken_out(host)
    ]
    sizes = Counter(
        host.settings.accel_pool for host in hosts if host.placement.has_gate or host.observed["accelerators"]
    )
    if not quarantine.left_in_service(suspects, sizes):
        return
    # The pools may be larger than this run.
    for scheduler, placed in run.by_scheduler(host for host in hosts if host.placement.has_gate):
        sizes.update(member.pool or "" for member in outside_the_run(scheduler.capacity(), placed))
    refusals = quarantine.left_in_service(suspects, sizes)
    for host in hosts:
        if host.name in refusals:
            host.refuse(refusals[host.name])
