"""Which hosts take part in rollback.yml."""

from __future__ import annotations

from collections.abc import Sequence

from ...module_utils._errors import Refusal
from .._core import snapshots
from .._core.errors import refusing
from .._flow.state import HostResult, HostState, Verdict, pending
from .._plan import roll_outs
from .._plan.target import Fleet

_NO_WAY_BACK = "It has no earlier working stack to return to."


def _reason_to_skip(host: HostState, staying: set[str]) -> str | None:
    journal = host.observed["journal"]
    if journal.get("os_upgrade"):
        return None
    if snapshots.to_return_to(journal):
        return "The last roll-out did not change it. With --limit it goes back alone." if host.name in staying else None
    if host.is_unfinished:
        return f"{_NO_WAY_BACK} Its change stays unfinished; node_setup.yml finishes it."
    if (last := journal["last_attempt"]) and last["target"].get("os") == host.observed["platform"]["version"]:
        stays_out = " It stays out until node_setup.yml has verified it." if host.placement.gated_by_a_run else ""
        return f"Its upgrade of the OS release is finished, and cannot be undone.{stays_out}"
    if host.placement.gated_by_a_run:  # its gate is left to undo
        return None
    if journal["previous"] and journal["previous"]["working"]:
        return "The last roll-out did not change it, or is undone there already."
    return _NO_WAY_BACK


def _refuse_blind_rollback(results: Sequence[HostResult], fleet: Fleet) -> None:
    """Refuse to undo a finished change that the inventory does not take back, while some host is out of the run.

    That host may be the only one that the last roll-out reached. The others would then undo the one before it.
    """
    if not (missing := [result.name for result in results if result.failed]):
        return
    for host in pending(results):
        finished = not host.is_unfinished and snapshots.to_return_to(host.observed["journal"])
        if finished and not roll_outs.declares_previous(fleet, host.name):
            found = f"Without {', '.join(missing[:5])}, it is not known whether the last roll-out changed this node"
            remedy = (
                "Bring every host into the run, set the inventory back to the previous versions, "
                "or name the nodes with --limit"
            )
            host.refuse(Refusal(found, "", remedy))


def select(results: Sequence[HostResult], fleet: Fleet) -> None:
    """Skip the hosts that have nothing to undo, and refuse those for which that cannot be told."""
    staying = roll_outs.staying(fleet)
    for host in pending(results):
        with refusing(host):
            if reason := _reason_to_skip(host, staying):
                host.result.end(Verdict.SKIPPED, reason)
    _refuse_blind_rollback(results, fleet)
