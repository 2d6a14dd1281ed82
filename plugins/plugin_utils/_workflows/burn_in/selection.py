"""The hosts that burn_in.yml skips, when it runs from a timer or tests the fabric alone."""

from __future__ import annotations

from collections.abc import Sequence

from ....module_utils._errors import Refusal
from ..._components import burn_in_evidence
from ..._core import burn_in_levels
from ..._core.errors import refusing
from ..._core.plans import IDLE_BURN_IN
from ..._core.text import some
from ..._flow.state import HostResult, HostState, Verdict, pending
from ..._plan.target import Fleet


def _why_not_due(host: HostState) -> str:
    """Say why a run for expired passes leaves a host alone. It finishes only what another such run has begun."""
    settings, observed, placement = host.settings, host.observed, host.placement
    record = burn_in_evidence.recorded(observed, placement.burn_in_record)
    is_own = placement.gated_by_a_run and not placement.quarantined and placement.reason.startswith(IDLE_BURN_IN)
    if record.running:
        return "" if is_own or not placement.gated_by_a_run else "It is in a burn-in that no timer has started."
    is_out = host.is_unfinished or record.outcome == "failed" or not observed["journal"]["evidence"]
    if is_out or not (placement.available or is_own):
        return "It is not in service."
    if is_own:
        return ""
    if burn_in_evidence.is_current(settings, observed, record, host.observed_at):
        return "Its pass holds."
    if placement.workloads:
        return f"It is due, and runs {some(placement.workloads, 3)}."
    try:
        placement.require_drainable(host.situation())
    except Refusal as refusal:
        return f"It is due, and not idle: {refusal.found}."
    return ""


def _lacks_a_fabric(host: HostState) -> bool:
    from .fabric import needs  # slow to import, and every playbook imports this file

    is_running = burn_in_evidence.recorded(host.observed, host.placement.burn_in_record).running
    return not (is_running or host.placement.gated_by_a_run or needs.takes_part(host.settings, host.observed))


def select(results: Sequence[HostResult], _fleet: Fleet) -> None:
    """Skip the hosts on which the run has nothing to test, or that it must not disturb."""
    for host in pending(results):
        with refusing(host):
            if host.settings.burn_in_only_expired and (why := _why_not_due(host)):
                host.result.end(Verdict.SKIPPED, why)
            elif burn_in_levels.is_fabric_alone(host.settings) and _lacks_a_fabric(host):
                host.result.end(Verdict.SKIPPED, "It has no active fabric port, and burn_in_skip leaves out the load.")
