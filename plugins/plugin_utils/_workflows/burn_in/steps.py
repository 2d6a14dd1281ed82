"""The steps that burn-in adds to the flow's. Each runs for a whole wave before the next begins."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence

from ....module_utils._errors import Refusal
from ..._components import burn_in_evidence
from ..._core import burn_in_levels
from ..._core.errors import Interruption, anything_is_a_refusal
from ..._flow import on_failure, runner, store, waiting
from ..._flow.calls import Ansible, TaskResult
from ..._flow.session import Session
from ..._flow.state import HostState, Run, Verdict, inspected
from ..._reports.model import Result, Status
from . import conclusion, extract, keys, node
from .fabric import needs
from .training import comparison, witnesses


def _pending(hosts: Sequence[HostState]) -> list[HostState]:
    return [host for host in hosts if host.is_pending]


def _resume(_run: Run, hosts: Sequence[HostState]) -> None:
    """Take up an interrupted run, and skip the hosts that have passed in its earlier waves."""
    planned = [host for host in _pending(hosts) if host.plan]  # the others have an open change
    records = [(host, burn_in_evidence.recorded(host.observed, host.placement.burn_in_record)) for host in planned]
    resumed = {record.run for _, record in records if record.running}
    keys.RESUMED_RUN.put(min(resumed, default=None))
    for host, record in records:
        serves = not (host.planned.quarantine_reason or record.running or host.placement.gated_by_a_run)
        is_resumed = serves and record.run in resumed
        if is_resumed and burn_in_evidence.is_current(host.settings, host.observed, record, host.observed_at):
            summary = f"it passed {record.level} at {record.at}, before this run was taken up again"
            keys.JUDGED.of(host.name).put(keys.Judged([Result(host.name, "run", Status.PASS, summary)]))
            host.result.end(Verdict.UNCHANGED, summary)
            store.save(host.result)


def _unlock(run: Run, _hosts: Sequence[HostState]) -> None:
    """Free the cluster for other runs. The gate and the record protect the nodes under load."""
    if locked := [scheduler for scheduler in run.schedulers if scheduler.is_locked]:
        keys.UNLOCKED.put([scheduler.name for scheduler in locked])
    for scheduler in locked:
        scheduler.unlock()


def _lock_again(ansible: Ansible, run: Run, hosts: Sequence[HostState]) -> None:
    """Wait for the locks that were given up, and stop the run if another keeps one for too long."""
    timeout = hosts[0].settings.accel_drain_timeout if hosts else 0
    try:
        for scheduler in run.schedulers:
            if scheduler.name in (keys.UNLOCKED.get() or ()) and not scheduler.is_locked:
                own = [host for host in hosts if host.scheduler == scheduler.name]
                waiting.take_lock(ansible, scheduler, own, timeout)
    except Refusal as refusal:
        run.stopped = f"{refusal} The next run of burn_in.yml takes up the finished loads."
        for host in _pending(hosts):
            host.result.end(Verdict.INTERRUPTED, run.stopped)
            store.save(host.result)


def _compare(run: Run, _hosts: Sequence[HostState]) -> None:
    keys.MEDIANS.put(node.medians_of(run.hosts))


def _choose_fabric_hosts(_run: Run, hosts: Sequence[HostState]) -> None:
    """Pick the hosts for the fabric tests. One that was stopped gets no more load, and a fault spoils an all-reduce."""
    levels = {}
    for host in _pending(hosts):
        found = keys.LOAD_FINDINGS.of(host.name).get()
        if found and found.whole and not (needs.all_reduce(host.settings) and host.health().faults):
            levels[host.name] = found.spec["level"]
    keys.FABRIC_HOSTS.put(list(levels))
    keys.FABRIC_LEVEL.put(max(levels.values(), key=burn_in_levels.LEVELS.index, default="quick"))
    keys.FABRIC_FINDINGS.put(None)


def _compare_trainings(run: Run, hosts: Sequence[HostState]) -> None:
    """Compare the hashes of the wave's devices with each other, and with those of the earlier waves."""
    own = (keys.LOAD_FINDINGS.of(host.name).get() for host in _pending(hosts))
    if not (run_ids := {found.spec["run"] for found in own if found and found.trainings}):
        return
    if run_ids != {run.holder.id} and keys.WITNESSES.get() is None:
        everyone = inspected(map(store.load, run.hosts))
        keys.WITNESSES.put(
            [each for host in everyone for each in witnesses.recalled(host.name, host.observed, run_ids)]
        )
    outcomes = comparison.compare(keys.trainings_of(run.hosts))
    for host in _pending(hosts):
        keys.TRAINING.of(host.name).put(outcomes.get(host.name))


def _gather(run: Run, hosts: Sequence[HostState]) -> None:
    """Hand each host its share of what was found between the nodes."""
    _compare_trainings(run, hosts)
    found = keys.FABRIC_FINDINGS.get() or keys.FabricFindings()
    keys.METHODS.put({**(keys.METHODS.get() or {}), **found.methods})
    for name, logs in found.logs.items():
        keys.FABRIC_LOGS.of(name).put(logs)
    keys.LINKS.put([*(keys.LINKS.get() or ()), *found.links])
    by_host: dict[str, list[Result]] = {name: [] for name in keys.FABRIC_HOSTS.get() or ()}
    for result in found.results:
        by_host.setdefault(result.host, []).append(result)
    odd_ports = keys.ODD_PORTS.get() or {}
    for host in _pending(hosts):
        own = by_host.get(host.name, [])
        if needs.perftests(host.settings):
            if host.name in by_host and not own and needs.fabric_ports(host.settings, host.observed):
                own = [Result(host.name, "fabric", Status.UNKNOWN, "its ports were not tested", "", "Run again")]
            own = [*odd_ports.get(host.name, ()), *own]
        keys.FABRIC_RESULTS.of(host.name).put(own)


def _ends_as_judged(session: Session) -> bool:
    """End a host whose load another run has judged while this one held no lock, and tell whether so."""
    host = session.host
    if not (host.policy.only_tests and host.placement.has_gate):
        return False
    session.scheduler.refresh(session)
    if not (copy := host.placement.burn_in_record).run or copy.running:
        return False
    session.observe()
    if burn_in_evidence.recorded(host.observed, copy).running:
        return False
    session.end(Verdict.INTERRUPTED, "Another run has judged its burn-in meanwhile, and has the report.")
    host.hooks.clear()
    return True


def _retry(session: Session) -> None:
    if not _ends_as_judged(session):
        node.retry(session, keys.MEDIANS.require())


def _conclude(session: Session) -> None:
    host = session.host
    if _ends_as_judged(session):
        return
    medians = keys.MEDIANS if host.policy.only_tests else keys.MEDIANS.of(host.name)
    conclusion.conclude(session, medians.require(), keys.FABRIC_RESULTS.of(host.name).require())


_FOR_THE_WAVE: dict[str, Callable[[Run, Sequence[HostState]], None]] = {
    "resume": _resume,
    "unlock": _unlock,
    "compare": _compare,
    "members": _choose_fabric_hosts,
    "gather": _gather,
}
_FOR_A_HOST: dict[str, runner.Step] = {
    "start": node.start,
    "follow": node.follow,
    "retry": _retry,
    "conclude": _conclude,
}


def _end_host(session: Session, refusal: Refusal) -> None:
    """Deal with a failure at once. Ansible would rescue a host only after the others' three days of load."""
    if isinstance(refusal, Interruption):
        runner.end_interrupted(session.host.result, refusal)
        return
    session.end(Verdict.FAILED, refusal)
    with contextlib.suppress(Refusal):  # the gate is closed already
        on_failure.roll_back_or_quarantine(session, str(refusal))


def run_step(ansible: Ansible, step: str, name: str) -> TaskResult:
    """Run one of the steps, for the task's whole wave or for the host `name`."""
    if step in _FOR_THE_WAVE:
        run = store.RUN.require()
        run.attach(ansible.clock, runner.OUTAGE_TIMEOUT)
        hosts = [host for host in inspected(map(store.load, ansible.batch)) if host.wave or step == "resume"]
        _FOR_THE_WAVE[step](run, hosts)
        if step == "gather":  # the verdicts come next
            _lock_again(ansible, run, hosts)
        store.RUN.put(run)
        return {}
    if not (host := store.load(name).state) or not host.wave:
        return {"skipped": True}
    outcome: TaskResult = {"skipped": True}
    if host.is_pending:
        changed = runner.run_step(ansible, host, anything_is_a_refusal()(_FOR_A_HOST[step]), _end_host)["changed"]
        outcome = {"changed": changed}
    if step == "conclude":  # the wave's last, which also a host that failed earlier comes to
        extract.collect(ansible, host)
    return outcome
