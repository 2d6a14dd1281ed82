"""Entering a roll-out in the journal of each node that it reaches, so that rollback.yml knows what came last."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...module_utils._errors import Refusal
from ...module_utils._state.journal import Attempt
from .._kube.lease import LeaseLost
from .._plan import roll_outs
from .._plan.target import observed_stack
from . import store
from .session import Session, Unreachable
from .store import Verdict, Work

_KEY = "roll-out"


def _target(work: Work) -> dict[str, Any]:
    transaction = work.transaction
    updates = {name: transaction["install"][name] for name in transaction["updates"]} if transaction else {}
    if work.planned.host.stack != observed_stack(work.observed):
        updates = {}  # the stack names this roll-out; the updates differ from node to node
    return {**work.situation().target.record, "updates": updates}


def _moves(work: Work) -> bool:
    if work.plan is None:  # an unfinished change
        return True
    return bool(work.plan.host.reboot) or work.plan.host.stack != observed_stack(work.observed)


def describe_run(works: Sequence[Work], now: float) -> None:
    """Keep what the run's attempts share. They sort after all that its hosts have seen, even on a slow clock."""
    earlier = [attempt["at"] + 1 for work in works if (attempt := work.observed["journal"]["last_attempt"])]
    targets = [{**work.target.record, "updates": {}} for work in works if work.target and _moves(work)]
    store.put(_KEY, (max([now, *earlier]), list({roll_outs.key(target): target for target in targets}.values())))


def current(session: Session) -> Attempt:
    """Describe this run's attempt on this host."""
    at, planned = store.get(_KEY) or (session.clock.time(), [])
    target, last = _target(session.work), session.work.observed["journal"]["last_attempt"]
    after = (last.get("after", 0) if last["target"] == target else last["at"]) if last else 0
    return Attempt(target=target, run=session.run.holder.id, at=at, planned=planned, after=after)


def announce(session: Session) -> None:
    """Journal a change of software or boot before its gate closes, since the run may end in the drain."""
    work, host = session.work, session.work.planned.host
    installs = any(change.args.get("name") in ("transaction", "job") for change in host.changes)
    if host.direction == "forward" and (host.reboot or installs) and not work.observed["journal"]["change"]:
        session.fence()
        try:
            session.call(("note", {"top": {"last_attempt": current(session)}}))
        except (Unreachable, LeaseLost):
            raise
        except Refusal as refusal:  # a disk that takes no journal is no reason to gate a node that serves
            session.entry.end(Verdict.REFUSED, refusal)
            raise
