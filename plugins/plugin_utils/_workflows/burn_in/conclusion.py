"""The end of one node's burn-in: its verdict is recorded, and it is released or kept out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ....module_utils._burn_in.specification import Spec
from ....module_utils._errors import Refusal
from ..._components import burn_in_evidence, replacement
from ..._core import burn_in_levels, burn_in_record
from ..._core.burn_in_record import Record, Training
from ..._core.clock import timestamp
from ..._core.errors import Interruption
from ..._core.operations import Note
from ..._core.plans import BURN_IN_ROLE
from ..._flow import verify
from ..._flow.session import Session
from ..._flow.state import HostState, Verdict
from ..._reports.model import Result, Status
from . import decline, event_log, figures, keys, report, verdicts
from .fabric import coverage, needs
from .training import verdict as training
from .training import witnesses

_AGAIN = "Run burn_in.yml again"


class _Judgement(NamedTuple):
    results: list[Result]  # but for the fabric's
    verdict: Record  # with what the load has settled
    journal: dict[str, object]  # further keys to write


def _after_the_load(host: HostState, spec: Spec) -> list[Result]:
    """Verify the host once more, and require that it is still the one that was tested."""
    names: dict[str | None, str] = {device["sensor"]: device["name"] for device in spec["devices"]}
    faults = (replace(each, device=names.get(each.device, each.device)) for each in host.health().faults)
    results = report.of_faults(host.name, faults)
    if not results and burn_in_evidence.identity(host.settings, host.observed) != spec["identity"]:
        return [Result(host.name, "run", Status.FAIL, "the devices or the stack changed during the run", "", _AGAIN)]
    return results or [Result(host.name, "health", Status.PASS, "verification finds no fault after the load")]


def _of_the_load(
    session: Session, found: verdicts.Findings, earlier: Record, medians: figures.Medians, at: str
) -> _Judgement:
    host, spec, gap = session.host, found.spec, session.settings.burn_in_peer_gap
    verdict = Record(level=spec["level"], seconds=spec["seconds"], identity=spec["identity"])
    results = verdicts.results(host.name, found, medians, gap)
    lastly = [*_after_the_load(host, spec), *event_log.results(session)]
    if not spec["steps"]:
        return _Judgement([*results, *lastly], verdict, {})
    outcome = keys.TRAINING.of(host.name).get()
    trained = training.judge(host.name, host.settings, host.observed, spec=spec, outcome=outcome, earlier=earlier)
    fallen = decline.compare(host.observed, verdicts.of_figures(host.name, found, medians, gap), gap, at)
    verdict = replace(verdict, training=trained.training, corrupting=trained.corrupting)
    hashes = witnesses.remembered(spec["run"], found.trainings) if trained.training == Training.NONE_SEEN else {}
    return _Judgement([*results, *trained.results, *fallen.results, *lastly], verdict, fallen.keys | hashes)


def _of_lost_files(host: HostState, earlier: Record) -> _Judgement:
    level, seconds = burn_in_levels.asked(host.settings)
    result = Result(host.name, "run", Status.UNKNOWN, "its files are gone from the node", "", _AGAIN)
    verdict = Record(level=level, seconds=seconds, training=earlier.training, corrupting=earlier.corrupting)
    return _Judgement([result], verdict, {})


def _replaced(host: HostState, earlier: Record) -> list[Result]:
    new = burn_in_evidence.untested_devices(earlier, host.observed) or replacement.since_verification(host.observed)
    return [Result(host.name, "replaced", Status.WARN, str(each), each.device) for each in new]


def _shortfall(host: HostState, verdict: Record, record: Record, *, had_load: bool) -> str:
    """Say why a node that has passed this test stays gated for another."""
    settings, wanted = host.settings, burn_in_levels.asked(host.settings)[0]
    if had_load:
        is_enough = burn_in_levels.covers(verdict.level, wanted) or burn_in_levels.is_fabric_alone(settings)
        return "" if is_enough else f"It passed an earlier run's {verdict.level} burn-in. Run again for {wanted}."
    if not burn_in_levels.is_fabric_alone(settings):
        return f"It passed an earlier run's test of the fabric alone. Run again for {wanted}."
    was_serving = host.before_the_gate is not None and host.before_the_gate.had_passed
    owes_one = settings.burn_in_level and not (was_serving or record.outcome == "failed")
    if owes_one and not burn_in_evidence.suffices(settings, host.observed, record):
        return f"Its fabric passed, and it has yet to pass {wanted}. Run again without load in burn_in_skip."
    return ""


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
    """Record the verdict, keep the results for the report, and then release the node or keep it out."""
    session.scheduler.refresh(session)
    host, settings, now = session.host, session.settings, session.clock.time()
    earlier = burn_in_evidence.recorded(host.observed, host.placement.burn_in_record)
    found = keys.LOAD_FINDINGS.of(host.name).get()
    own = _of_the_load(session, found, earlier, medians, timestamp(now)) if found else _of_lost_files(host, earlier)
    had_load = not found or bool(found.spec["steps"])
    omissions = coverage.omissions(host.name, settings, host.observed, fabric) if found else []
    results = [*own.results, *fabric, *omissions, *_replaced(host, earlier)]
    load = f"{own.verdict.level}, {burn_in_levels.spell(own.verdict.seconds)} of load"
    keys.JUDGED.of(host.name).put(keys.Judged(results, load if had_load else "fabric alone"))

    reason = report.reason(results)
    verdict = replace(
        own.verdict,
        outcome="failed" if reason else "passed",
        at=timestamp(now),
        reason=reason,
        run=earlier.run,
        fabric=coverage.extent(fabric),
        serials=replacement.present(host.observed),
        besides_fabric="passed" if reason and not report.reason(own.results) else "",
    )
    links_asked = needs.links(settings)
    if had_load:
        expired = burn_in_evidence.has_expired(settings, earlier, now)
        record = burn_in_record.after(earlier, verdict, expired=expired, links_asked=links_asked)
    else:
        record = burn_in_record.after_fabric_alone(earlier, verdict, links_asked=links_asked)
    session.require_lock()
    session.observe(after=[Note(top={"burn_in": record.stored, **own.journal})])
    session.did(BURN_IN_ROLE)
    if reason:
        session.scheduler.record_burn_in(session, record, f"Burn-in failed: {reason}")
        session.end(Verdict.FAILED, f"Burn-in failed: {reason}")
    elif shortfall := _shortfall(host, verdict, record, had_load=had_load):
        session.scheduler.record_burn_in(session, record)
        session.end(Verdict.INTERRUPTED, shortfall)
    else:
        _release(session, record)
