"""The steps that burn_in.yml adds to the flow's. Each runs for a whole wave before the next begins."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

from ....module_utils._errors import Refusal
from ..._components import health
from ..._core import burn_in_levels
from ..._flow import drain, on_failure, store, survey, verify
from ..._flow.guards import anything_is_a_refusal, dying_with_the_controller
from ..._flow.session import Ansible, Session, Unreachable
from ..._flow.store import Entry, Run, Verdict
from ..._kube.lease import Lease, LeaseLost
from ..._reports.model import Result, Status
from . import company, evidence, node, report
from .fabric import needs


def _resume(_: Ansible, run: Run, entries: Sequence[Entry]) -> None:
    """The earlier waves of an interrupted run are not tested again."""
    planned = [(entry, work) for entry, work in survey.pending(entries) if work.plan]  # others have an open change
    hosts = [(entry, work, evidence.recorded(work.observed, work.node)) for entry, work in planned]
    resumed = sorted({record.run for _, _, record in hosts if record.running})
    store.put("burn-in resumes", resumed[0] if resumed else None)
    for entry, work, record in hosts:
        served = not (work.planned.condemned or record.running or (work.node and work.node.state.gated))
        if served and record.run in resumed and evidence.suffices(work.settings, work.observed, work.node):
            summary = f"it passed {record.level} at {record.at}, before this run was taken up again"
            report.keep(entry.host, [Result(entry.host, "run", Status.PASS, summary)], "")
            entry.end(Verdict.UNCHANGED, summary)
            store.save(entry)


def _lease(ansible: Ansible, run: Run) -> Lease | None:
    if run.cluster is None:
        return None
    return Lease(ansible.connect(run.cluster, patience=60), run.cluster.accel_namespace, run.holder)


def _unlock(ansible: Ansible, run: Run, _: Sequence[Entry]) -> None:
    """The gate and the record protect the nodes under load, so the cluster is free for other runs."""
    if run.locked:
        with contextlib.suppress(Refusal):  # it expires by itself
            if lease := _lease(ansible, run):
                lease.release()
        run.locked = False
        store.put("burn-in unlocked", True)


def _relock(ansible: Ansible, run: Run, entries: Sequence[Entry]) -> None:
    if not (store.get("burn-in unlocked") and run.cluster):
        return
    deadline = ansible.clock.monotonic() + run.cluster.accel_drain_timeout
    while not run.locked:
        try:
            if lease := _lease(ansible, run):
                lease.acquire(None, next((e.work.node.name for e in entries if e.work and e.work.node), None))
            run.locked = True
        except Refusal as refusal:
            if isinstance(refusal, LeaseLost) and ansible.clock.monotonic() < deadline:
                ansible.clock.sleep(5)
                continue
            run.stopped = f"{refusal} The next run of burn_in.yml takes up the finished loads."
            for entry, _ in survey.pending(entries):
                entry.end(Verdict.INTERRUPTED, run.stopped)
                store.save(entry)
            return


def _compare(_ansible: Ansible, run: Run, _entries: Sequence[Entry]) -> None:
    store.put(node.MEDIANS, node.peers(run.hosts))


def _choose_members(_ansible: Ansible, _run: Run, entries: Sequence[Entry]) -> None:
    """A node that was stopped gets no more load, and one with a faulty device would spoil an all-reduce."""
    fit = [
        (entry.host, found.spec["level"])
        for entry, work in survey.pending(entries)
        if (found := node.findings(entry.host)) and found.whole
        if not (needs.all_reduce(work.settings) and health.judge(work.settings, work.observed).faults)
    ]
    store.put("fabric members", [host for host, _ in fit])
    store.put("fabric level", max((level for _, level in fit), key=burn_in_levels.LEVELS.index, default="quick"))
    store.put("fabric findings", None)


def _gather(ansible: Ansible, run: Run, entries: Sequence[Entry]) -> None:
    results, links = store.get("fabric findings") or ((), ())
    store.put(report.LINKS, [*(store.get(report.LINKS) or ()), *links])
    by_host: dict[str, list[Result]] = {host: [] for host in store.get("fabric members") or ()}
    for result in results:
        by_host.setdefault(result.host, []).append(result)
    odd = company.odd_ports()
    for entry, work in survey.pending(entries):
        own = by_host.get(entry.host)
        if own == [] and needs.perftests(work.settings) and needs.has_ports(work.settings, work.observed):
            own = [Result(entry.host, "fabric", Status.UNKNOWN, "its ports were not tested", "", "Run again")]
        behind = odd.get(entry.host, ()) if needs.perftests(work.settings) else ()
        store.put(f"burn-in fabric {entry.host}", [*behind, *(own or ())])
    _relock(ansible, run, entries)


def _conclude(session: Session) -> None:
    host = session.entry.host
    medians = store.get(node.MEDIANS if session.work.mode == burn_in_levels.MODE else f"{node.MEDIANS} {host}")
    node.conclude(session, medians, store.get(f"burn-in fabric {host}"), verify.verify)


_ONCE: dict[str, Callable[[Ansible, Run, Sequence[Entry]], None]] = {
    "resume": _resume,
    "unlock": _unlock,
    "compare": _compare,
    "members": _choose_members,
    "gather": _gather,
}
_EACH: dict[str, Callable[[Session], None]] = {
    "start": node.start,
    "follow": node.follow,
    "retry": lambda session: node.retry(session, store.get(node.MEDIANS)),
    "conclude": _conclude,
}


def once(ansible: Ansible, step: str, hosts: Sequence[str]) -> dict[str, Any]:
    run = store.current_run()
    entries = [entry for entry in map(store.entry, hosts) if step == "resume" or (entry.work and entry.work.wave)]
    _ONCE[step](ansible, run, entries)
    store.save(run)
    return {}


def each(ansible: Ansible, step: str, host: str) -> dict[str, Any]:
    """No failure is left to Ansible, which would rescue a host only after the others' three days of load."""
    entry = store.entry(host)
    if entry.verdict is not None or entry.work is None or not entry.work.wave:
        return {"skipped": True}
    session = Session(ansible, store.current_run(), entry, entry.work)
    try:
        with dying_with_the_controller(ansible.clock), anything_is_a_refusal():
            _EACH[step](session)
    except Refusal as refusal:
        if drain.is_interruption(refusal):
            entry.end(Verdict.UNREACHABLE if isinstance(refusal, Unreachable) else Verdict.INTERRUPTED, refusal)
        else:
            entry.end(Verdict.FAILED, refusal)
            with contextlib.suppress(Refusal):  # the gate is closed already
                on_failure.recover(session, str(refusal))
    finally:
        store.save(entry)
    return {"changed": session.changed}
