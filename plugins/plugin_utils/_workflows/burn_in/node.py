"""One node's burn-in, from its drain to the end of its load. burn_in.yml runs these as steps, and set-up in one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ....module_utils._burn_in.specification import FORMAT, LoadInspection, LoadProgress, Round, Spec, Task
from ....module_utils._errors import Refusal
from ..._components import burn_in_evidence, health, registry
from ..._core import burn_in_levels, clock
from ..._core.burn_in_record import Record
from ..._core.errors import Hung, Unreachable
from ..._core.plans import BURN_IN_ROLE, IDLE_BURN_IN
from ..._core.variables.burn_in import PYTORCH
from ..._flow import bmc, drain, store
from ..._flow.session import Session
from ..._kube import gate
from ..._schedulers.kubernetes import verification
from ..._schedulers.kubernetes.node_access import NodeAccess
from ..._schedulers.kubernetes.scheduler import Kubernetes
from . import conclusion, devices, figures, jobs, keys, loads, report, sharing, tools, verdicts
from .fabric import needs, preflight
from .operations import FollowLoad, RetryTasks, StartLoad
from .training import task as training_task
from .training import verdict as training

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
    is_fabric_alone = burn_in_levels.is_fabric_alone(settings)
    vendor, found = ("", []) if is_fabric_alone else (devices.vendor(observed), devices.find(observed, inspection))
    stack = registry.observed_stack(observed)
    steps = loads.steps(settings, vendor, found, inspection["free_mib"], stack, again=False)
    if not (steps or is_fabric_alone):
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
        files=training_task.files() if any(step[0]["tool"] == PYTORCH for step in steps) else {},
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
    for address in training.convicted(session.settings, session.host.observed, _recorded(session)):
        session.host.notes.append(f"{address} computed wrong results earlier, and fails until it is replaced")
    if plan.touches_host or plan.faults:
        tools.require_obtainable(session)  # they are fetched once the stack is in place
        return
    fetched = tools.fetch(session, None)
    _FETCHED.of(session.host.name).put(fetched)
    spec = _spec(session, fetched.inspection)
    _ensure_job(session, spec, 1, spec["steps"], dry_run=True)
    if fetched.transaction:
        session.host.notes.append(f"burn-in's tools: {', '.join(sorted(fetched.transaction['install']))}")
    if not (fetched.transaction and tools.has_site_packages(session.settings, fetched.transaction["install"])):
        tools.try_pytorch(session)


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
    tools.try_pytorch(session)
    if log_mark := bmc.mark_log(session.ansible, host):
        session.call(*log_mark)
    scheduler.require_idle(session)  # these can take minutes
    state = IDLE_BURN_IN if host.policy.takes_only_idle(host.settings) else "In burn-in"
    scheduler.gate(session, f"{state} ({spec['level']}), started by {session.run.holder.name}", resume=True)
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


def within_a_wave(session: Session) -> None:
    """Load a node within a wave of set-up or upgrade. Its peers are the nodes of the run that have got this far.

    A node with a fabric or a training check is left without a verdict, for the tasks that compare the wave's nodes.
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
    found = keys.LOAD_FINDINGS.of(host.name).get()
    if needs.takes_part(host.settings, host.observed) or (found and found.trainings):
        keys.MEDIANS.of(host.name).put(medians)
    else:
        conclusion.conclude(session, medians, [])
