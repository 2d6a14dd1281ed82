"""One node's burn-in, from its drain to its verdict. burn_in.yml runs these as steps, and set-up runs them in one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ....module_utils._burn_in.specification import FORMAT, LoadInspection, LoadProgress, Round, Spec, Task
from ....module_utils._errors import Refusal
from ..._components import burn_in_evidence, health, registry, replacement
from ..._core import burn_in_levels, burn_in_record, clock
from ..._core.burn_in_record import Record
from ..._core.clock import timestamp
from ..._core.errors import Hung, Interruption, Unreachable
from ..._core.operations import Note
from ..._core.plans import BURN_IN_ROLE
from ..._flow import bmc, drain, store, verify
from ..._flow.session import Session
from ..._flow.state import Verdict
from ..._kube import gate
from ..._reports.model import Result, Status
from ..._schedulers.kubernetes import verification
from ..._schedulers.kubernetes.node_access import NodeAccess
from ..._schedulers.kubernetes.scheduler import Kubernetes
from . import devices, event_log, figures, jobs, keys, loads, report, sharing, tools, verdicts
from .fabric import coverage, needs, preflight
from .operations import FollowLoad, RetryTasks, StartLoad

_FETCHED = store.Key[tools.FetchedTools]("burn-in tools")  # of each host
_POLL = 10
_RECONNECT = 900  # long enough for a node that crashed to come back and say so
_INLINE_PEERS = 64


def _node_access(session: Session) -> NodeAccess:
    """Return the way to the host's Node, on which tools from images run. A host that has none is refused."""
    if not isinstance(session.scheduler, Kubernetes):
        found = f"burn_in_images has {', '.join(session.settings.burn_in_images)}, and this host is in no cluster"
        raise Refusal(found, "a Node to run the Job on", "Join it first, or run the tools on the host")
    return session.scheduler.access(session)


def _recorded(session: Session) -> Record:
    return burn_in_evidence.recorded(session.host.observed, session.host.placement.burn_in_record)


def _spec(session: Session, inspection: LoadInspection) -> Spec:
    settings, observed = session.settings, session.host.observed
    level, seconds = burn_in_levels.asked(settings)
    vendor = devices.vendor(observed)
    found = devices.find(observed, inspection)
    stack = registry.observed_stack(observed)
    if not (steps := loads.steps(settings, vendor, found, inspection["free_mib"], stack, again=False)):
        raise Refusal("burn_in_skip leaves nothing to run on this host", "some load", "Leave the host out instead")
    return Spec(
        format=FORMAT,
        run=keys.RESUMED_RUN.get() or session.run.holder.id,
        boot_id=observed["boot_id"],
        identity=burn_in_evidence.identity(settings, observed),
        level=level,
        seconds=seconds,
        vendor=vendor,
        devices=found,
        max_temperature=settings.burn_in_max_temperature,
        pod_patience=settings.accel_verify_timeout,
        steps=steps,
        retries=loads.steps(settings, vendor, found, inspection["free_mib"], stack, again=True),
        own_checks=loads.own_checks(settings),
        skipped=settings.burn_in_skip,
    )


def _uses_images(steps: Sequence[Sequence[Task]]) -> bool:
    return any(step[0]["image"] for step in steps)


def _ensure_job(session: Session, spec: Spec, number: int, steps: Sequence[Sequence[Task]], **options: bool) -> None:
    """Create the Job of round `number`, if any of its steps runs from an image."""
    if _uses_images(steps):
        access = _node_access(session)
        manifest = jobs.manifest(session.settings, access.node, spec, session.host.health().offers, number, steps)
        jobs.ensure(access.api, session.settings, manifest, **options)


def prepare(session: Session) -> None:
    """Refuse what can be refused, and download, before the drain."""
    plan = session.host.planned
    if not plan.rejoins_burn_in:
        figures.floors(session.settings)  # which refuses bad rows
    report.require_writable(session.settings)
    preflight.check_variables(session)
    if plan.rejoins_burn_in or plan.host.direction != "forward":
        return
    sharing.require_whole_devices(session.host.situation(), session.host.placement, plan)
    if plan.touches_host or plan.faults:
        tools.require_obtainable(session)  # they are fetched once the stack is in place
        return
    fetched = tools.fetch(session, None)
    _FETCHED.of(session.host.name).put(fetched)
    spec = _spec(session, fetched.inspection)
    _ensure_job(session, spec, 1, spec["steps"], dry_run=True)
    if fetched.transaction:
        session.host.notes.append(f"burn-in's tools: {', '.join(sorted(fetched.transaction['install']))}")


def _await_devices(session: Session) -> None:
    """Wait until the Node offers its devices. A pod that comes before its device plugin fails for good."""
    access = _node_access(session)
    jobs.remove(access.api, session.settings, access.node)
    if session.settings.accel_drain_pause_labels or access.operators.operands:
        access.edit(gate.lift_taint)
    with session.phase("waiting for the device plugin"):
        faults = verification.test_offers(access, session.host.health().offers, digests={})
    if faults:
        raise health.failure(str(faults[0]))


def start(session: Session) -> None:
    """Install the tools on a drained node and start its load, unless an earlier run has."""
    host, scheduler = session.host, session.scheduler
    if host.planned.rejoins_burn_in:
        scheduler.resume(session)
        return
    # A new driver may only now have shown how the devices are divided.
    sharing.require_whole_devices(host.situation(), host.placement, host.planned)
    fetched = tools.fetch(session, _FETCHED.of(host.name).get())
    scheduler.require_idle(session)
    spec = _spec(session, tools.install(session, fetched))
    if log_mark := bmc.mark_log(session.ansible, host):
        session.call(*log_mark)
    scheduler.require_idle(session)  # both can take minutes
    scheduler.gate(session, f"In burn-in ({spec['level']}), started by {session.run.holder.name}", resume=True)
    fabric_pods = needs.pods(host.settings, host.observed)
    if _uses_images(spec["steps"]) or fabric_pods:
        _await_devices(session)
    if fabric_pods:
        preflight.try_image(session)
    record = replace(_recorded(session), run=spec["run"], running=True)
    session.require_lock()
    session.call(StartLoad(spec, record.stored))
    session.did(BURN_IN_ROLE)
    scheduler.record_burn_in(session, record)
    _ensure_job(session, spec, 1, spec["steps"])


def _progress(host: str, spec: Spec, rounds: Sequence[Round]) -> str:
    """Return the line that shows how far a host's load is."""
    if not (status := rounds[-1]["status"]):
        return f"[{host}] burn-in ({spec['level']}) is starting"
    what = f"{spec['level']}, {burn_in_levels.spell(spec['seconds'])} of load"
    step = f"retrying {status['step']}" if len(rounds) > 1 else status["step"]
    done = f"{len(status['endings'])} of {sum(map(len, rounds[-1]['steps']))} tasks done"
    line = f"[{host}  {burn_in_levels.spell(status['elapsed'])}] burn-in ({what}): {step}, {done}"
    peaks = [device["peak"] for device in status["devices"].values() if device["peak"] is not None]
    return f"{line}, at most {max(peaks):g} C so far" if peaks else line


def _await_end(session: Session) -> LoadProgress:
    """Wait for the runner, which does not need this connection, and return its last answer."""
    wait = 0
    shown_at = float("-inf")

    def ask() -> LoadProgress:
        session.require_lock()
        try:
            return session.ask(FollowLoad(wait))
        except Hung as hung:
            session.ansible.say(f"[{session.host.name}] {hung.found}")
            raise

    timeout = min(_RECONNECT, session.settings.accel_reboot_timeout)
    while True:
        answer = clock.retry(session.clock, ask, Unreachable, timeout, pause=3)
        spec, rounds = answer["spec"], answer["rounds"]
        if not answer["active"] or not spec:
            return answer
        if not wait:  # the run that started it may have died before it made the Job
            _ensure_job(session, spec, len(rounds), rounds[-1]["steps"])
        if session.clock.monotonic() - shown_at >= max(_POLL, spec["seconds"] / 200):
            session.ansible.say(_progress(session.host.name, spec, rounds))
            shown_at = session.clock.monotonic()
        wait = _POLL


def follow(session: Session) -> None:
    """Wait for the load to end, and store what it has left."""
    host = session.host
    answer = _await_end(session)
    spec = answer["spec"]
    session.observe()
    if not spec or spec["run"] != burn_in_evidence.recorded(host.observed, Record()).run:
        keys.LOAD_FINDINGS.of(host.name).put(None)
        return
    stack = registry.observed_stack(host.observed)
    found = verdicts.examine(
        host.name, host.settings, stack, spec=spec, rounds=answer["rounds"], boot_id=answer["boot_id"]
    )
    if isinstance(session.scheduler, Kubernetes) and _uses_images(spec["steps"]):
        access = _node_access(session)
        if not found.whole and (said_why := jobs.trouble(access.api, host.settings, access.node)):
            explained = (replace(r, evidence=said_why) if r.check == "run" else r for r in found.results)
            found = replace(found, results=tuple(explained))
        jobs.remove(access.api, host.settings, access.node)
    keys.LOAD_FINDINGS.of(host.name).put(found)


def medians_of(hosts: Sequence[str]) -> figures.Medians:
    """Return the medians of the figures that these hosts have measured so far."""
    every = filter(None, (keys.LOAD_FINDINGS.of(name).get() for name in hosts))
    return figures.medians(figure for found in every for figure in found.figures)


def retry(session: Session, medians: figures.Medians) -> None:
    """Measure once more what has fallen short."""
    found = keys.LOAD_FINDINGS.of(session.host.name).get()
    if found and (steps := verdicts.to_retry(found, medians, session.settings.burn_in_peer_gap)):
        session.call(RetryTasks(steps))
        follow(session)


def _after_the_load(session: Session, spec: Spec) -> list[Result]:
    """Verify the host once more, and require that it is still the one that was tested."""
    host, settings, observed = session.host.name, session.settings, session.host.observed
    names: dict[str | None, str] = {device["sensor"]: device["name"] for device in spec["devices"]}
    faults = (replace(each, device=names.get(each.device, each.device)) for each in session.host.health().faults)
    results = report.of_faults(host, faults)
    if not results and burn_in_evidence.identity(settings, observed) != spec["identity"]:
        summary = "the devices or the stack changed during the run"
        return [Result(host, "run", Status.FAIL, summary, next_step="Run burn_in.yml again")]
    return results or [Result(host, "health", Status.PASS, "verification finds no fault after the load")]


def _judge(session: Session, earlier: Record, medians: figures.Medians, fabric: Sequence[Result]) -> Record:
    """Keep all the host's results for the report, and return the verdict that they give."""
    host = session.host
    if found := keys.LOAD_FINDINGS.of(host.name).get():
        results = verdicts.results(host.name, found, medians, host.settings.burn_in_peer_gap)
        results += [*_after_the_load(session, found.spec), *event_log.results(session), *fabric]
        results += coverage.omissions(host.name, host.settings, host.observed, fabric)
        level, seconds, identity = found.spec["level"], found.spec["seconds"], found.spec["identity"]
    else:
        results = [
            Result(host.name, "run", Status.UNKNOWN, "its files are gone from the node", "", "Run burn_in.yml again")
        ]
        level, seconds = burn_in_levels.asked(host.settings)
        identity = ""
    new = burn_in_evidence.untested_devices(earlier, host.observed) or replacement.since_verification(host.observed)
    results += [Result(host.name, "replaced", Status.WARN, str(each), each.device) for each in new]
    keys.JUDGED.of(host.name).put(keys.Judged(results, f"{level}, {burn_in_levels.spell(seconds)} of load"))
    reason = report.reason(results)
    return Record(
        outcome="failed" if reason else "passed",
        level=level,
        seconds=seconds,
        at=timestamp(session.clock.time()),
        identity=identity,
        reason=reason,
        run=earlier.run,
        fabric=coverage.extent(fabric),
        serials=replacement.present(host.observed),
    )


def _release(session: Session, record: Record) -> None:
    """Verify and release a node that has passed.

    Its scheduler shows the burn-in as open until then, so a run that dies here is taken up, not repeated.
    """
    host, plan = session.host, session.host.planned
    host.plan = replace(plan, cluster_changes=())
    try:
        verify.verify(session)
    except Refusal as refusal:
        if not isinstance(refusal, Interruption):
            session.scheduler.record_burn_in(session, record)
        raise
    finally:
        host.plan = plan
    session.scheduler.record_burn_in(session, record)


def conclude(session: Session, medians: figures.Medians, fabric: Sequence[Result]) -> None:
    """Record the verdict, and then release the node or keep it out."""
    session.scheduler.refresh(session)
    earlier = _recorded(session)
    verdict = _judge(session, earlier, medians, fabric)
    record = burn_in_record.after(earlier, verdict)
    session.require_lock()
    session.observe(after=[Note(top={"burn_in": record.stored})])
    session.did(BURN_IN_ROLE)
    wanted = burn_in_levels.asked(session.settings)[0]
    if verdict.reason:
        session.scheduler.record_burn_in(session, record, f"Burn-in failed: {verdict.reason}")
        session.end(Verdict.FAILED, f"Burn-in failed: {verdict.reason}")
    elif not burn_in_levels.covers(verdict.level, wanted):
        session.scheduler.record_burn_in(session, record)
        session.end(Verdict.INTERRUPTED, f"It passed an earlier run's {verdict.level} burn-in. Run again for {wanted}.")
    else:
        _release(session, record)


def within_a_wave(session: Session) -> None:
    """Load a node within a wave of set-up or upgrade. Its peers are the nodes of the run that have got this far.

    A node with a fabric is left without a verdict, for the tasks that test the wave's nodes against each other.
    """
    host, names = session.host, session.run.hosts
    if not host.planned.rejoins_burn_in:
        with session.phase("drain"):
            drain.evict(session)
        session.observe()
    start(session)
    follow(session)
    position = names.index(host.name)
    medians = medians_of(names[max(0, position - _INLINE_PEERS) : position + _INLINE_PEERS])
    retry(session, medians)
    if needs.takes_part(host.settings, host.observed):
        keys.MEDIANS.of(host.name).put(medians)
    else:
        conclude(session, medians, [])
