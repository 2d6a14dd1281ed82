"""Which way a host goes: forward to its target, or back to the snapshot in its journal."""

from __future__ import annotations

from dataclasses import replace

from ...module_utils._errors import Refusal
from ...module_utils._observation import Observation
from ...module_utils._state.journal import Snapshot
from .._components import registry
from .._core import manual, snapshots
from .._core.plans import BURN_IN_ROLE, HostPlan, Situation
from . import forward, os_upgrade, rollback


def unchanged(observed: Observation) -> HostPlan:
    """Return the plan of a host that stays as it is."""
    return HostPlan(observed["kernel"], stack=registry.observed_stack(observed))


def _requested_rollback(situation: Situation, before: Snapshot) -> HostPlan:
    """Plan the rollback that the run asks for, whoever began it, with notes on what earlier runs met."""
    result, change = rollback.plan(situation, before), situation.open_change
    earlier = (change["reason"] if change else None, snapshots.fell_back(situation.observed))
    return replace(result, notes=(*(f"in an earlier run: {text}" for text in earlier if text), *result.notes))


def _forward(situation: Situation) -> HostPlan:
    """Plan the way to the target, unless DKMS is broken or the node has fallen back from that very target."""
    observed, target, result = situation.observed, situation.target, forward.plan(situation)
    needs_dkms = result.reboot or any(driver.dkms_module for driver in target.drivers)
    # An open change mends what its own interruption has left.
    if (error := observed.get("dkms_error")) and needs_dkms and not situation.open_change:
        raise Refusal(*error)
    failed_before = result.reboot and observed["journal"]["fell_back_from"] == target.record
    if failed_before and not situation.settings.accel_retry_failed:
        raise Refusal(
            f"The node fell back from this very stack ({target.kernel}) before",
            "",
            f"Find the cause ({manual.page('runbooks.md')}), then set accel_retry_failed=true",
        )
    return result


def plan(situation: Situation) -> tuple[HostPlan, str | None]:
    """Return the host's plan, and if that does not give the run what it asks for, the reason."""
    observed, change = situation.observed, situation.open_change
    if change and not situation.scope.issuperset(set(change["scope"]) - {BURN_IN_ROLE}):
        found = "An earlier change is unfinished"
        raise Refusal(found, "", "Run node_setup.yml without tags")

    if os_upgrade.record_of(observed):
        reason = None if situation.policy.rolls_back else os_upgrade.reason_to_go_back(situation)
        if reason or situation.policy.rolls_back:
            return os_upgrade.way_back(situation, reason), reason
    return _plan_packages_and_boot(situation)


def _plan_packages_and_boot(situation: Situation) -> tuple[HostPlan, str | None]:
    """Plan a host that does not return to LVM's snapshots."""
    observed, change = situation.observed, situation.open_change
    before, fell_back = snapshots.to_return_to(observed["journal"]), snapshots.fell_back(observed)
    if before and situation.policy.rolls_back:
        return _requested_rollback(situation, before), rollback.why_incomplete(observed["journal"])
    if before and change and change["direction"] == "rollback" and not change["failed"]:
        reason = "This run only finished a rollback that an earlier run began. Run again to apply the inventory."
        if change["reason"]:
            reason += f"\nIts reason then: {change['reason']}"
        return rollback.plan(situation, before), reason
    if before and fell_back:
        return rollback.plan(situation, before), fell_back
    if fell_back or situation.policy.rolls_back:  # there is nothing to return to
        return unchanged(observed), fell_back
    if release := os_upgrade.release_for(situation):
        return os_upgrade.plan(situation, release, _forward(os_upgrade.afterwards(situation, release))), None
    return _forward(situation), None
