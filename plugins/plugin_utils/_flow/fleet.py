"""Refusals that only a look at the whole fleet can give."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from ...module_utils._errors import Refusal
from .._kube import node
from .._kube.api import Api
from .._plan import peers, quarantine
from .observe import NO_ACCELERATOR
from .store import Entry, Verdict, Work


def is_serving(work: Work) -> bool:
    return any(pod.is_workload for pod in work.pods) or bool(work.observed["journal"]["evidence"])


def _has_no_accelerator(entry: Entry) -> bool:
    return entry.verdict is Verdict.SKIPPED and entry.reason == NO_ACCELERATOR


def refuse_short(entries: Sequence[Entry], nodes: Sequence[node.Node]) -> None:
    """Refuse the hosts that lack devices or ports which their kind has. A change that is under way goes on."""
    works = {entry.host: entry.work for entry in entries if entry.work}
    in_run = {work.node.name for work in works.values() if work.node}
    hosts = {host: (work.settings, work.observed) for host, work in works.items()}
    short = peers.shortages(hosts, (each for each in nodes if each.name not in in_run))
    for entry in (each for each in entries if each.verdict is None or _has_no_accelerator(each)):
        if (fault := short.get(entry.host)) and not works[entry.host].observed["journal"]["change"]:
            entry.end(Verdict.REFUSED, fault)


def refuse_empty_run(entries: Sequence[Entry]) -> None:
    """Fail a run that has found nothing to work on, since its success would say that the fleet is done."""
    if all(map(_has_no_accelerator, entries)):
        refusal = Refusal(
            "No host has an accelerator", "one to work on", "Check --limit, or set accel_include_cpu_hosts"
        )
        for entry in entries:
            entry.end(Verdict.REFUSED, refusal)


def _would_be_taken_out(work: Work) -> bool:
    """Tell whether a serving node is about to be taken out for a fault, rather than for a change."""
    plan = work.planned
    if not (plan.faults and is_serving(work)):
        return False
    if work.node is None:  # it has no gate, but a recovery would reset it
        return work.mode == "recover" and bool(plan.disruption)
    return work.node.available and (work.mode == "recover" or not plan.disruption)


def refuse_mass_quarantine(entries: Sequence[Entry], api: Api | None) -> None:
    works = {entry.host: entry.work for entry in entries if entry.work}
    faulty = {e.host: works[e.host] for e in entries if e.verdict is None and e.work and _would_be_taken_out(e.work)}
    suspects = [
        quarantine.Suspect(host, work.settings.accel_pool, work.planned.faults, work.settings.accel_max_quarantined)
        for host, work in faulty.items()
    ]
    sizes = Counter(work.settings.accel_pool for work in works.values() if work.node or work.observed["accelerators"])
    refusals = quarantine.left_in_service(suspects, sizes)
    if refusals and api:  # the pools may be larger than this run
        in_run = {work.node.name for work in works.values() if work.node}
        sizes.update(each.labels.get(node.POOL, "") for each in node.read_all(api) if each.name not in in_run)
        refusals = quarantine.left_in_service(suspects, sizes)
    for entry in entries:
        if entry.host in refusals:
            entry.end(Verdict.REFUSED, refusals[entry.host])
