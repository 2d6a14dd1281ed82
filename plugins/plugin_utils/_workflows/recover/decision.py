"""Which nodes recover.yml takes in hand, and which it keeps out. It never changes a stack."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ....module_utils._observation import Observation
from ....module_utils._state.journal import Recovery
from ..._core.model import Fault, Health
from ..._core.settings import Settings
from ..._kube import probe
from ..._kube.node import Node
from ..burn_in import evidence

RETURNED, KEPT_OUT = "returned", "kept out"
_DAY = 86400


@dataclass(frozen=True)
class Decision:
    faults: tuple[Fault, ...] = ()
    attempt: bool = False
    condemned: str | None = None
    note: str | None = None


def is_open(observed: Observation) -> bool:
    return any(recovery["outcome"] is None for recovery in observed["journal"]["recoveries"][-1:])


def begun(observed: Observation, faults: Sequence[Fault], now: float) -> list[Recovery]:
    """A run that resumes an attempt does not count as another."""
    earlier = observed["journal"]["recoveries"]
    return (
        earlier
        if is_open(observed)
        else [*earlier[-99:], Recovery(at=now, faults=list(map(str, faults)), outcome=None)]
    )


def ended(observed: Observation, outcome: str) -> list[Recovery]:
    earlier = observed["journal"]["recoveries"]
    return [Recovery(at=each["at"], faults=each["faults"], outcome=each["outcome"] or outcome) for each in earlier]


def for_repair(observed: Observation, health: Health) -> str:
    missing = sorted(set(observed["journal"]["serials"]) - set(health.serials))
    present = ", ".join(health.serials) or "none can be read"
    gone = f" Not answering: {', '.join(missing)}." if missing else ""
    return f"Serial numbers for repair, in the order of the devices: {present}.{gone}"


def decide(settings: Settings, observed: Observation, health: Health, node: Node | None, now: float) -> Decision:
    journal = observed["journal"]
    if journal["change"]:
        return Decision(note="a change is unfinished there; the playbook that began it finishes it")
    if (burn_in := evidence.recorded(observed, node)).running or burn_in.outcome == "failed":
        return Decision(note="it is in a burn-in or has failed one; only burn_in.yml releases it")
    if not journal["evidence"]:
        return Decision(note="it has never been verified; node_setup.yml does that")
    gated = bool(node and node.state.gated)
    faults = health.faults
    if node and not gated:
        faults += tuple(probe.node_faults(node, observed["boot_id"], health.offers))
    if is_open(observed) and (gated or faults):
        return Decision(faults, attempt=True)
    if not faults:
        return Decision(note="it is gated, and shows no fault that a reset could mend" if gated else None)
    recent = [each for each in journal["recoveries"] if now - each["at"] < settings.accel_recover_days * _DAY]
    if settings.accel_retry_failed:
        return Decision(faults, attempt=True)
    if journal["recoveries"] and journal["recoveries"][-1]["outcome"] == KEPT_OUT and (gated or not node):
        return Decision(faults, condemned=f"{faults[0]}. A reset and a reboot did not mend it")
    if len(recent) >= settings.accel_recover_attempts:
        count = f"{len(recent)} time{'s' if len(recent) > 1 else ''}"
        return Decision(
            faults, condemned=f"{faults[0]}. It was recovered {count} in {settings.accel_recover_days} days"
        )
    return Decision(faults, attempt=True)
