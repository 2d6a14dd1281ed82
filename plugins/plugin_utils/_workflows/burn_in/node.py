"""One node's burn-in, from its drain to its verdict. burn_in.yml runs these as steps, and set-up runs them in one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from ....module_utils._burn_in.specification import FORMAT, Spec, Task
from ....module_utils._errors import Refusal
from ..._components import health
from ..._core import burn_in_levels
from ..._flow import drain, store
from ..._flow.session import Hung, Session, Unreachable
from ..._flow.store import Verdict
from ..._kube import gate, probe
from ..._plan.target import observed_stack
from ..._reports.model import Result, Status
from . import devices, evidence, figures, jobs, loads, planning, remote, replacement, report, tools, verdicts
from .fabric import coverage, needs, preflight
from .figures import Medians
from .verdicts import Findings

MEDIANS = "burn-in medians"
_POLL = 10
_RECONNECT = 900  # long enough for a node that crashed to come back and say so
_INLINE_PEERS = 64


def findings(host: str) -> Findings | None:
    found: Findings | None = store.get(f"burn-in findings {host}")
    return found


def _spec(session: Session, look: dict[str, Any]) -> Spec:
    settings, observed = session.settings, session.work.observed
    (level, seconds), vendor, found = (
        burn_in_levels.asked(settings),
        devices.vendor(observed),
        devices.find(settings, observed, look),
    )
    stack = observed_stack(observed)
    if not (steps := loads.steps(settings, vendor, found, look["free_mib"], stack, again=False)):
        raise Refusal("burn_in_skip leaves nothing to run on this host", "some load", "Leave the host out instead")
    return Spec(
        format=FORMAT,
        run=store.get("burn-in resumes") or session.run.holder.id,
        boot_id=observed["boot_id"],
        identity=evidence.identity(settings, observed),
        level=level,
        seconds=seconds,
        vendor=vendor,
        devices=found,
        max_temperature=settings.burn_in_max_temperature,
        pod_patience=settings.accel_verify_timeout,
        steps=steps,
        retries=loads.steps(settings, vendor, found, look["free_mib"], stack, again=True),
        own_checks=loads.own_checks(settings),
        skipped=settings.burn_in_skip,
    )


def _uses_images(steps: Sequence[Sequence[Task]]) -> bool:
    return any(step[0]["image"] for step in steps)


def _ensure_job(session: Session, spec: Spec, number: int, steps: Sequence[Sequence[Task]], **options: bool) -> None:
    if _uses_images(steps):
        settings, node = session.settings, jobs.require_node(session.settings, session.work.node)
        offer = jobs.accelerators(health.judge(settings, session.work.observed).offers)
        jobs.ensure(session.api, settings, jobs.manifest(settings, node, spec, offer, number, steps), **options)


def prepare(session: Session) -> None:
    """Refuse what can be refused, and download, before the drain."""
    report.require_writable(session.settings)
    preflight.check_variables(session)
    plan = session.work.planned
    if planning.attaches(plan.cluster_changes) or plan.host.direction != "forward":
        return
    if plan.touches_host or plan.faults:
        tools.require_obtainable(session)  # they are fetched once the stack is in place
        return
    supplies = tools.fetch(session, None)
    store.put(f"burn-in supplies {session.entry.host}", supplies)
    spec = _spec(session, supplies.look)
    _ensure_job(session, spec, 1, spec["steps"], dry_run=True)
    if supplies.transaction:
        session.entry.notes.append(f"burn-in's tools: {', '.join(sorted(supplies.transaction['install']))}")


def _await_devices(session: Session) -> None:
    """A pod that comes before its device plugin fails for good."""
    work = session.work
    node, offers = jobs.require_node(work.settings, work.node), health.judge(work.settings, work.observed).offers
    jobs.remove(session.api, work.settings, node)
    if work.settings.accel_drain_pause_labels:
        session.edit_node(gate.lift_taint)
    with session.phase("waiting for the device plugin"):
        arguments: dict[str, Any] = {"boot_id": work.observed["boot_id"], "offers": offers, "plugins": {}}
        if faults := probe.verify(session.api, work.settings, node.name, **arguments, report=session.report):
            raise health.failure(str(faults[0]))


def _mirror(session: Session, record: evidence.Record, *first: gate.Edit) -> None:
    session.edit_node(*first, lambda node: evidence.reflect(session.settings, session.work.observed, node, record))


def start(session: Session) -> None:
    work = session.work
    if planning.attaches(work.planned.cluster_changes):
        session.edit_node(gate.resume)
        return
    supplies = tools.fetch(session, store.get(f"burn-in supplies {session.entry.host}"))
    drain.prove_drained(session)
    spec = _spec(session, tools.install(session, supplies))
    session.edit_node(gate.resume, gate.close(f"In burn-in ({spec['level']}), started by {session.run.holder.name}"))
    fabric_pods = needs.pods(work.settings, work.observed)
    if _uses_images(spec["steps"]) or fabric_pods:
        _await_devices(session)
    if fabric_pods:
        preflight.try_image(session)
    record = replace(evidence.recorded(work.observed, work.node), run=spec["run"], running=True)
    session.fence()
    remote.call(session, "start", spec=spec, record=record.stored)
    session.did(planning.ROLE)
    _mirror(session, record)
    _ensure_job(session, spec, 1, spec["steps"])


def _progress(host: str, answer: dict[str, Any]) -> str:
    spec, status = answer["spec"], answer["rounds"][-1]["status"]
    if not status:
        return f"[{host}] burn-in ({spec['level']}) is starting"
    peaks = [device["peak"] for device in status["devices"].values() if device["peak"] is not None]
    tasks = sum(map(len, answer["rounds"][-1]["steps"]))
    what = f"{spec['level']}, {burn_in_levels.spell(spec['seconds'])} of load"
    return (
        f"[{host}  {burn_in_levels.spell(status['elapsed'])}] burn-in ({what})"
        f": {'retrying ' * (len(answer['rounds']) > 1)}{status['step']}, {len(status['endings'])} of {tasks} tasks done"
        + (f", at most {max(peaks):g} C so far" if peaks else "")
    )


def follow(session: Session) -> None:
    """Wait for the runner, which does not need this connection, and read what it left."""
    host, contact, said, wait = session.entry.host, session.clock.monotonic(), float("-inf"), 0
    while True:
        session.fence()
        try:
            answer, contact = remote.call(session, "follow", seconds=wait), session.clock.monotonic()
        except Unreachable as lost:
            if isinstance(lost, Hung):
                session.ansible.say(f"[{host}] {lost.found}")
            if session.clock.monotonic() - contact > min(_RECONNECT, session.settings.accel_reboot_timeout):
                raise
            session.clock.sleep(3)
            continue
        spec, rounds = answer["spec"], answer["rounds"]
        if not answer["active"] or not spec:
            break
        if not wait:  # the run that started it may have died before it made the Job
            _ensure_job(session, spec, len(rounds), rounds[-1]["steps"])
        if contact - said >= max(_POLL, spec["seconds"] / 200):
            session.ansible.say(_progress(host, answer))
            said = contact
        wait = _POLL
    session.observe()
    if not spec or spec["run"] != evidence.recorded(session.work.observed, None).run:
        store.put(f"burn-in findings {host}", None)
        return
    stack = observed_stack(session.work.observed)
    found = verdicts.examine(host, session.settings, stack, spec=spec, rounds=rounds, boot_id=answer["boot_id"])
    if session.work.node and _uses_images(spec["steps"]):
        if not found.whole and (said_why := jobs.trouble(session.api, session.settings, session.work.node)):
            explained = (replace(r, evidence=said_why) if r.check == "run" else r for r in found.results)
            found = replace(found, results=tuple(explained))
        jobs.remove(session.api, session.settings, session.work.node)
    store.put(f"burn-in findings {host}", found)


def peers(hosts: Sequence[str]) -> Medians:
    return figures.medians(figure for host in hosts if (found := findings(host)) for figure in found.figures)


def retry(session: Session, medians: Medians) -> None:
    found = findings(session.entry.host)
    if found and (steps := verdicts.to_retry(found, medians, session.settings.burn_in_peer_gap)):
        remote.call(session, "retry", steps=steps)
        follow(session)


def _after_the_load(session: Session, spec: Spec) -> list[Result]:
    host, settings, observed = session.entry.host, session.settings, session.work.observed
    names: dict[str | None, str] = {device["sensor"]: device["name"] for device in spec["devices"]}
    faults = (
        replace(each, device=names.get(each.device, each.device)) for each in health.judge(settings, observed).faults
    )
    results = report.of_faults(host, faults)
    if not results and evidence.identity(settings, observed) != spec["identity"]:
        summary = "the devices or the stack changed during the run"
        return [Result(host, "run", Status.FAIL, summary, next_step="Run burn_in.yml again")]
    return results or [Result(host, "health", Status.PASS, "verification finds no fault after the load")]


def conclude(session: Session, medians: Medians, fabric: Sequence[Result], verify: Callable[[Session], None]) -> None:
    """Record the verdict, and then release the node or keep it out."""
    work, host, found = session.work, session.entry.host, findings(session.entry.host)
    session.read_cluster()
    earlier = evidence.recorded(work.observed, work.node)
    if found:
        results = verdicts.results(host, found, medians, work.settings.burn_in_peer_gap)
        results += [*_after_the_load(session, found.spec), *fabric]
        results += coverage.omissions(host, work.settings, work.observed, fabric)
        level, seconds, identity = found.spec["level"], found.spec["seconds"], found.spec["identity"]
    else:
        results = [Result(host, "run", Status.UNKNOWN, "its files are gone from the node", "", "Run burn_in.yml again")]
        (level, seconds), identity = burn_in_levels.asked(work.settings), ""
    for new in evidence.untested_devices(earlier, work.observed) or replacement.since_verification(work.observed):
        results.append(Result(host, "replaced", Status.WARN, str(new), new.device))
    report.keep(host, results, f"{level}, {burn_in_levels.spell(seconds)} of load")
    reason = report.reason(results)
    at = report.stamp(session.clock.time())
    verdict = evidence.Record("failed" if reason else "passed", level, seconds, at, identity, reason, earlier.run)
    verdict = replace(verdict, fabric=coverage.extent(fabric), serials=replacement.present(work.observed))
    record = evidence.after(earlier, verdict)
    session.fence()
    session.observe(("note", {"top": {"burn_in": record.stored}}))
    session.did(planning.ROLE)
    if reason:
        _mirror(session, record, gate.condemn(f"Burn-in failed: {reason}"))
        session.entry.end(Verdict.FAILED, f"Burn-in failed: {reason}")
        return
    if not burn_in_levels.covers(level, wanted := burn_in_levels.asked(work.settings)[0]):
        _mirror(session, record)
        session.entry.end(Verdict.INTERRUPTED, f"It passed an earlier run's {level} burn-in. Run again for {wanted}.")
        return
    # The Node says that the run is open until it is released, so a run that dies here is taken up, not repeated.
    plan, work.plan = work.planned, replace(work.planned, cluster_changes=())
    try:
        verify(session)
    except Refusal as refusal:
        if not drain.is_interruption(refusal):
            _mirror(session, record)
        raise
    finally:
        work.plan = plan
    _mirror(session, record)


def inline(session: Session, verify: Callable[[Session], None]) -> None:
    """Load a node within a wave of set-up or upgrade. Its peers are the nodes of the run that have got this far.

    A node with a fabric is left without a verdict, for the tasks that test the wave's nodes against each other.
    """
    if not planning.attaches(session.work.planned.cluster_changes):
        with session.phase("drain"):
            drain.empty(session)
        session.observe()
    start(session)
    follow(session)
    hosts = session.run.hosts
    place = hosts.index(session.entry.host)
    medians = peers(hosts[max(0, place - _INLINE_PEERS) : place + _INLINE_PEERS])
    retry(session, medians)
    if needs.takes_part(session.settings, session.work.observed):
        store.put(f"{MEDIANS} {session.entry.host}", medians)
    else:
        conclude(session, medians, [], verify)
