"""Work that only the target kernel can do. The node boots it, is planned again there, and then boots once more."""

from __future__ import annotations

from .._core.model import Change, Disruption
from .._core.plans import HostPlan

_KEY = "after_boot"


def announce(role: str, summary: str) -> Change:
    return Change(role, f"once the new kernel runs, {summary}", Disruption.RESTART, args={_KEY: True})


def is_announced(host: HostPlan) -> bool:
    return any(change.args.get(_KEY) for change in host.changes)
