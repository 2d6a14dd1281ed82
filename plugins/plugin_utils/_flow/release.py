"""Closing a verified change in the journal, recording the pass, and returning the node to service."""

from __future__ import annotations

from dataclasses import replace

from .._components import health, registry, replacement
from .._core import recoveries
from .._core.model import Health
from .._core.operations import CloseChange, NodeOperation, Note, PruneArtifacts, PrunePackages, Unlock
from .._core.os_operations import EndOsUpgrade
from .._plan.host import unchanged
from . import baseline
from .session import Session
from .state import Verdict


def _closing(session: Session, keys: dict[str, object]) -> list[NodeOperation]:
    """Return the operations that set these keys of the journal, and close the change if this run has one open."""
    host = session.host
    if not host.begun:
        return [Note(top=keys)] if keys else []
    if host.planned.host.direction == "forward" and host.just_booted:
        keys = {**keys, "fell_back_from": None}
    stack, first = registry.observed_stack(host.observed), []
    if "os_progress" in host.observed:
        plan, keys = host.planned, {**keys, "os_upgrade": None}
        first = [EndOsUpgrade(returned=plan.host.direction == "rollback", failed=bool(plan.rollback_reason))]
    return [*first, CloseChange(stack, session.run.holder.name, keys), PrunePackages(), PruneArtifacts(stack)]


def close_change(session: Session) -> None:
    """End the change without a release. What is found from here on is not rolled back."""
    host = session.host
    if host.begun:
        session.observe(after=_closing(session, {}))
    host.begun = host.just_booted = False
    host.plan = replace(host.planned, host=unchanged(host.observed))


def _record_of_pass(session: Session, found: Health, evidence: str) -> dict[str, object]:
    """Return the journal's keys that a pass changes. The others are not written, since the disk may be full."""
    observed = session.host.observed
    keys = {
        "evidence": evidence,
        "device_count": len(observed["accelerators"]),
        "serials": list(found.serials),
        "recoveries": recoveries.ended(observed, recoveries.RETURNED),
        **health.baseline(session.settings, observed, passes=True),
        **replacement.remembered(observed, session.clock.time()),
    }
    return {key: value for key, value in keys.items() if observed["journal"].get(key) != value}


def _end(session: Session) -> None:
    """Give a released host its verdict, and say if it still takes no work."""
    plan, placement = session.host.planned, session.host.placement
    if session.host.keeps_its_stack:
        remedy = "Correct the cause on the host, and run again."
        reason = f"{plan.rollback_reason}\nNo software had moved, so the node keeps its stack. {remedy}"
        session.end(Verdict.FAILED, reason)
    elif plan.rollback_reason:
        session.end(Verdict.ROLLED_BACK, f"{plan.rollback_reason}\nThe node was rolled back to its previous stack.")
    elif not plan.certifies:
        session.end(Verdict.CONFIGURED)
    else:
        session.end(Verdict.VERIFIED if placement.has_gate else Verdict.HOST_VERIFIED)
    if placement.gated_by_a_run:
        session.host.notes.append("it stays gated until node_setup.yml verifies it")
    elif placement.cordoned:
        session.host.notes.append("someone else's cordon stays")


def return_to_service(session: Session, found: Health) -> None:
    """Return a verified node to service. The journal is written first, so no node serves with an open change."""
    host, plan = session.host, session.host.planned
    passes, evidence = plan.certifies and plan.gates, health.evidence(host.observed, found, host.placement.uid)
    keys = {}
    if passes:
        keys = _record_of_pass(session, found, evidence)
        host.notes.extend(replacement.notes(host.observed))
    session.call(*_closing(session, keys), Unlock())
    host.locked = False
    if passes:
        session.scheduler.release(session, evidence, registry.observed_stack(host.observed))
    elif plan.gates:
        session.scheduler.reopen(session, verified=False)
    if plan.gates:
        session.did("gate")
    _end(session)
    if passes:  # only now, since a BMC can take minutes
        baseline.remember_bmc_log(session)


def release(session: Session, found: Health) -> None:
    """Return a verified node to service, or leave that until its hook before_release has run."""
    host = session.host
    if not (host.planned.gates and "before_release" in host.hooks):
        return_to_service(session, found)
        return
    close_change(session)
    host.awaits_release = True
    session.did("gate")
    session.end(Verdict.INTERRUPTED, "It is verified, but its hook before_release has not ended. Run again.")
