"""The words for what a host is to go through, and for what has changed on it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ..._components import registry
from ..._core.model import Change, Disruption
from ..._core.operations import Build, CommitBoot, Hold, PinFallback
from ..._core.text import some
from ..._plan import packages
from ..state import HostState

_SHORT = {
    "device_access": "access",
    "container_runtime": "runtime",
    "node_labels": "labels",
    "device_plugins": "plugins",
}


def steps(host: HostState) -> list[str]:
    """List the steps that a host's plan takes it through."""
    plan, has_gate = host.planned, host.placement.has_gate
    is_recovery = host.policy.mends_faults and plan.disruption
    due = {
        "gate": plan.gates and has_gate,
        "drain": plan.disruption and has_gate,
        "reset": is_recovery,
        "reboot if needed": is_recovery and plan.disruption is Disruption.REBOOT,
        "reboot": plan.host.reboot,
        "roll back": plan.host.direction == "rollback",
        "verify": plan.gates and not (plan.quarantine_reason or plan.stays_out),
    }
    return [name for name, is_due in due.items() if is_due] or ["no disruption"]


def moves(host: HostState, stack: Mapping[str, str]) -> dict[str, str]:
    """Spell the old and the new version of each part that moves on a host's way to this stack."""
    pairs = host.versions_on_the_way_to(stack)
    return {part: f"{part} {old or 'none'} -> {new or 'none'}" for part, (old, new) in pairs.items()}


def _roles_of(parts: Iterable[str]) -> set[str]:
    """Return the roles that are named after these parts of a stack."""
    return {part.replace("-", "_") for part in parts}


def _boot_settings(host: HostState) -> list[str]:
    """Name what a new boot default has changed besides the kernel."""
    for change in host.planned.changes:
        if isinstance(change.operation, CommitBoot) and change.diff:
            if change.diff.before != change.diff.after and (change.diff.before or change.operation.args):
                return ["kernel arguments"]
            if not host.planned.host.reboot and host.stack_before.get("kernel") == host.observed["kernel"]:
                return ["boot default"]
    return []


def _is_a_means(change: Change, *, packages_moved: bool) -> bool:
    """Tell whether a change only serves a boot or a package transaction, and leaves its own part as it was."""
    if isinstance(change.operation, Hold):
        return packages_moved
    return change.operation is None or isinstance(change.operation, Build | PinFallback | CommitBoot)


def _besides_the_version(host: HostState, role: str) -> list[str]:
    """Say what has changed of a part whose version has not."""
    done = host.result.done
    if not (host.result.succeeded and host.plan and host.plan.touches_host):
        # Its plan was given up or replaced. Packages and boots touch every part, so then its name says nothing.
        return [] if packages.ROLE in done or "reboot" in done else [f"{role} settings"]
    own = [change for change in host.plan.changes if change.role == role]
    summaries = [each.summary for each in own if not _is_a_means(each, packages_moved=packages.ROLE in done)]
    return [f"{role} ({some(summaries, 1)})"] if summaries else []


def done(host: HostState, stack: Mapping[str, str]) -> list[str]:
    """Name what has changed besides the versions of a host's stack. The gate is named only where nothing else has."""
    moved = _roles_of(moves(host, stack))
    # The bare name of one of these would suggest a new version.
    versioned = _roles_of(["kernel", *host.stack_before, *stack]) | {vendor.role for vendor in registry.VENDORS}
    found = []
    for what in dict.fromkeys(host.result.done):
        if what == "kernel" and host.result.succeeded and host.plan:
            found += _boot_settings(host)
        if what not in versioned:
            found.append(_SHORT.get(what, what))
        elif what not in moved:
            found += _besides_the_version(host, what)
    return [what for what in found if what != "gate"] or found
