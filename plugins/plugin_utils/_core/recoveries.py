"""The journal's list of the attempts that recover.yml has made on a node."""

from __future__ import annotations

from collections.abc import Sequence

from ...module_utils._observation import Observation
from ...module_utils._state.journal import Recovery
from .model import Fault

RETURNED, KEPT_OUT = "returned", "kept out"
_KEPT = 100


def is_open(observed: Observation) -> bool:
    """Tell whether the last attempt has no outcome yet."""
    return any(recovery["outcome"] is None for recovery in observed["journal"]["recoveries"][-1:])


def begun(observed: Observation, faults: Sequence[Fault], now: float) -> list[Recovery]:
    """Return the list with a new attempt. A run that resumes one does not count as another."""
    earlier = observed["journal"]["recoveries"]
    if is_open(observed):
        return earlier
    return [*earlier, Recovery(at=now, faults=list(map(str, faults)), outcome=None)][-_KEPT:]


def ended(observed: Observation, outcome: str) -> list[Recovery]:
    """Return the list with this outcome for an attempt that is open."""
    earlier = observed["journal"]["recoveries"]
    return [Recovery(at=each["at"], faults=each["faults"], outcome=each["outcome"] or outcome) for each in earlier]
