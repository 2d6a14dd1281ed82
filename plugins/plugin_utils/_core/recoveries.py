"""The journal's list of the attempts that recover.yml has made on a node."""

from __future__ import annotations

from collections.abc import Sequence

from ...module_utils._observation import Observation
from ...module_utils._state.journal import Recovery
from .model import Fault

# An attempt's outcomes
RETURNED = "returned"
KEPT_OUT = "kept out"
NOT_REBOOTED = "kept out without a reboot"  # which was due, and not allowed
CYCLED_IN_VAIN = "kept out after a power cycle"
REPAIRED = "repaired"  # it was kept out, and has passed verification since
_KEPT = 100


def is_open(observed: Observation) -> bool:
    """Tell whether the last attempt has no outcome yet."""
    return any(recovery["outcome"] is None for recovery in observed["journal"]["recoveries"][-1:])


def last_outcome(observed: Observation) -> str | None:
    """Return the outcome of the last attempt, if there is one."""
    earlier = observed["journal"]["recoveries"]
    return earlier[-1]["outcome"] if earlier else None


def begun(observed: Observation, faults: Sequence[Fault], now: float) -> list[Recovery]:
    """Return the list with a new attempt. A run that resumes one does not count as another."""
    earlier = observed["journal"]["recoveries"]
    if is_open(observed):
        return earlier
    return [*earlier, Recovery(at=now, faults=list(map(str, faults)), outcome=None)][-_KEPT:]


def ended(observed: Observation, outcome: str) -> list[Recovery]:
    """Return the list with this outcome for an attempt that is open.

    A node that returns without one has been repaired, so its next fault is a new one.
    """
    earlier = observed["journal"]["recoveries"]
    if outcome == RETURNED and last_outcome(observed) in (KEPT_OUT, NOT_REBOOTED, CYCLED_IN_VAIN):
        return [*earlier[:-1], Recovery(at=earlier[-1]["at"], faults=earlier[-1]["faults"], outcome=REPAIRED)]
    return [Recovery(at=each["at"], faults=each["faults"], outcome=each["outcome"] or outcome) for each in earlier]
