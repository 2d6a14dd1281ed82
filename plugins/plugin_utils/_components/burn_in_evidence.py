"""What a node's last burn-in proves about the node as it is now."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal

from ...module_utils._observation import Observation
from .._core import burn_in_levels, burn_in_record
from .._core.burn_in_record import Record
from .._core.clock import parse_timestamp
from .._core.settings import Settings
from . import health, registry, replacement

State = Literal["none", "passed", "failed", "stale"]


def recorded(observed: Observation, copy: Record) -> Record:
    """Return the record that counts, given the scheduler's copy.

    The journal decides. The copy outlives a reinstalled host, and then can only count against it.
    """
    own = burn_in_record.parse(observed["journal"].get("burn_in"), "the journal")
    if own.run:
        return replace(own, running=own.running or (copy.running and copy.run == own.run))
    return replace(copy, identity="", running=False)


def identity(settings: Settings, observed: Observation) -> str:
    """Return the hash of what is tested.

    It leaves out the scheduler and declared partitions, so a host can be burnt in before it joins or is divided.
    """
    found = health.judge(settings, observed)
    further = sum(vendor.burn_in.further_partitions(observed) for vendor in registry.vendors_of(observed))
    return health.evidence(observed, replace(found, allocatable=found.allocatable - further), None)


def state(settings: Settings, observed: Observation, record: Record) -> State:
    """Say what the record means now. A failure never goes stale: only a later pass ends it."""
    if record.outcome == "passed":
        return "passed" if record.identity == identity(settings, observed) else "stale"
    return "failed" if record.outcome == "failed" else "none"


def suffices(settings: Settings, observed: Observation, record: Record) -> bool:
    """Tell whether the record is a pass that holds, at the level and the duration that the inventory asks for."""
    level, seconds = burn_in_levels.asked(settings)
    if state(settings, observed, record) != "passed":
        return False
    return burn_in_levels.covers(record.level, level) and record.seconds >= seconds


def has_expired(settings: Settings, record: Record, now: float) -> bool:
    """Tell whether the record has a pass that is older than burn_in_max_age."""
    if settings.burn_in_max_age is None or "passed" not in (record.outcome, record.besides_fabric):
        return False
    try:
        return now - parse_timestamp(record.at) > settings.burn_in_max_age
    except ValueError:  # a pass of unknown age
        return True


def is_current(settings: Settings, observed: Observation, record: Record, now: float) -> bool:
    """Tell whether the record is a pass that suffices, and that has not expired."""
    return suffices(settings, observed, record) and not has_expired(settings, record, now)


def untested_devices(record: Record, observed: Observation) -> list[replacement.Replacement]:
    """List the devices that have come since a pass. One without ids is taken to be of the verified devices."""
    if record.outcome != "passed":
        return []
    return replacement.since(record.serials, observed) if record.serials else replacement.since_verification(observed)
