"""Taking faulty nodes out of service: whom it affects, and how many one check may take at once.

The limit keeps one wrong variable from closing a fleet.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ...module_utils._errors import Refusal
from .._core.model import Fault
from .._core.text import some
from .._schedulers.base import Placement


def notes(placement: Placement) -> tuple[str, ...]:
    """Return the plan's note on the workloads that stay on a node which is gated and not drained, if it has any."""
    if not placement.workloads:
        return ()
    return (f"it is not drained, and still runs {some(placement.workloads, 10)}",)


@dataclass(frozen=True)
class Suspect:
    """A serving node that a run is about to take out for its faults."""

    host: str
    pool: str
    faults: Sequence[Fault]
    allowance: int  # accel_max_quarantined

    @property
    def checks(self) -> list[str]:
        return list(dict.fromkeys(fault.check for fault in self.faults))


def left_in_service(suspects: Sequence[Suspect], pool_sizes: Mapping[str, int]) -> dict[str, Refusal]:
    """Return a refusal for each host that stays in service, because too many others fail each check that it fails.

    One check within its limit is reason enough to gate a host.
    A check may always gate a tenth of a pool. Beyond that it has one allowance for the run, which the pools share.
    A pool that exceeds the allowance by itself gets none of it, and so leaves it to the others.
    """
    in_pool = Counter((each.pool, check) for each in suspects for check in each.checks)
    tenths = {each.pool: pool_sizes[each.pool] // 10 for each in suspects}
    # For each check, the hosts that draw on the run's allowance
    sharing = Counter(
        check
        for each in suspects
        for check in each.checks
        if tenths[each.pool] < in_pool[each.pool, check] <= each.allowance
    )

    def is_excessive(each: Suspect, check: str) -> bool:
        count = in_pool[each.pool, check]
        return count > tenths[each.pool] and max(count, sharing[check]) > each.allowance

    def refusal(each: Suspect, fault: Fault) -> Refusal:
        own = in_pool[each.pool, fault.check]
        count = own if own > each.allowance else sharing[fault.check]
        return Refusal(
            f"{count} serving nodes look faulty at once by one check, and were left in service ({fault})",
            f"at most {each.allowance}, or a tenth of a pool",
            "Look for a common cause, such as the inventory. To gate them all, raise accel_max_quarantined",
        )

    spared = [each for each in suspects if all(is_excessive(each, check) for check in each.checks)]
    return {each.host: refusal(each, each.faults[0]) for each in spared}
