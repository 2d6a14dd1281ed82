"""Entering a roll-out in the journal of each node that it reaches, so that rollback.yml knows what came last."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ...module_utils._errors import Refusal
from ...module_utils._state.journal import Attempt
from .._components import registry
from .._core.errors import Outage
from .._core.operations import Note
from .._core.plans import operations_of
from .._plan import roll_outs
from . import store
from .session import Session
from .state import HostState, Verdict


class _RollOut(NamedTuple):
    """What the attempts of one run share."""

    at: float
    targets: list[dict[str, object]]


_ROLL_OUT = store.Key[_RollOut]("roll-out")


def _moves_stack(host: HostState) -> bool:
    return host.planned.host.stack != registry.observed_stack(host.observed)


def _settings(host: HostState) -> dict[str, object]:
    """Return the settings that the host's plan rolls out."""
    return {key: value for each in operations_of(host.planned.host.changes) for key, value in each.rolls_out.items()}


def _target(host: HostState) -> dict[str, object]:
    """Return what names the roll-out on this host. OS updates differ from node to node, so they count only alone."""
    updates = {}
    if host.transaction and not _moves_stack(host):
        updates = {name: host.transaction["install"][name] for name in host.transaction["updates"]}
    settings = {"settings": found} if (found := _settings(host)) else {}
    return {**host.situation().target.record, "updates": updates, **settings}


def describe_run(hosts: Sequence[HostState], now: float) -> None:
    """Keep what the run's attempts share. They sort after all that its hosts have had, even on a slow clock."""
    at, targets = now, {}
    for host in hosts:
        if earlier := host.observed["journal"]["last_attempt"]:
            at = max(at, earlier["at"] + 1)
        # A host with an unfinished change has no plan yet.
        if host.target and (host.plan is None or host.plan.host.reboot or _moves_stack(host)):
            target = {**host.target.record, "updates": {}}
            targets[roll_outs.key(target)] = target
    _ROLL_OUT.put(_RollOut(at, list(targets.values())))


def current(session: Session) -> Attempt:
    """Describe this run's attempt on this host."""
    roll_out = _ROLL_OUT.get() or _RollOut(session.clock.time(), [])
    target, last = _target(session.host), session.host.observed["journal"]["last_attempt"]
    after: float = 0  # when the host last had another target
    if last:
        after = last.get("after", 0) if last["target"] == target else last["at"]
    return Attempt(target=target, run=session.run.holder.id, at=roll_out.at, planned=roll_out.targets, after=after)


def announce(session: Session) -> None:
    """Journal a change of software or boot before its build is awaited or its gate closes. The run may end there."""
    plan = session.host.planned.host
    installs = any(each.installs_software or each.rolls_out for each in operations_of(plan.changes))
    if plan.direction != "forward" or not (plan.reboot or installs) or session.host.is_unfinished:
        return
    session.require_lock()
    try:
        session.call(Note(top={"last_attempt": current(session)}))
    except Outage:
        raise
    except Refusal as refusal:  # a disk that takes no journal is no reason to gate a node that serves
        session.end(Verdict.REFUSED, refusal)
        raise
