"""Everything that the audit can say of one node by itself."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from ....module_utils._errors import Refusal
from ....module_utils._observation import Observation
from ..._components import burn_in_evidence, owners, registry
from ..._components.audit_support import Rating
from ..._core import ownership
from ..._core.model import FaultKind
from ..._core.settings import Settings
from ..._kube.node import REASON
from ..._reports.model import Result, Status
from ..._schedulers.base import Placement
from . import drift, upkeep
from .case import SCOPE, Case, Finding, fleet_of, refused

_STATUSES = {"green": Status.PASS, "yellow": Status.WARN, "red": Status.FAIL}
_WORDS = {"green": "Green", "yellow": "Yellow (untested)", "red": "Red (unsupported)"}


def _rated(rating: Rating, step: str) -> Finding:
    """Return a rating as a finding. `step` is what to do unless it is green."""
    status = _STATUSES[rating.colour]
    evidence = f"Source: {rating.source}" if rating.source else ""
    next_step = "" if status is Status.PASS else step
    return Finding(f"{_WORDS[rating.colour]}: {rating.reason}", next_step, status, evidence=evidence)


def _matrix(case: Case) -> Iterator[Finding]:
    for vendor in registry.audits_of(case.observed):
        if rating := vendor.rating(case.settings, case.observed):
            yield _rated(rating, "Move to a green stack, or add a row for what you have tested to accel_catalogue")


def _owners(case: Case) -> Iterator[Finding]:
    """Say who owns each part, and check that the inventory asks for none of someone else's."""
    yield Finding(ownership.describe(case.owners), status=Status.PASS)
    for collision in owners.collisions(case.settings, case.observed, SCOPE):
        yield refused(collision, Status.FAIL)
    for activity in case.placement.others_activity:
        yield Finding(activity, "Wait for it, or read its log", Status.WARN)


def _health(case: Case) -> Iterator[Finding]:
    for fault in case.health.faults:
        if fault.kind is FaultKind.UNVERIFIABLE and (lack := case.unverifiable.get(fault.check)):
            yield Finding(lack.summary, lack.next_step, Status.WARN)
        else:
            summary = f"{fault.check}: {fault.message}" + (f" ({fault.identity})" if fault.identity else "")
            yield Finding(summary, "Run diagnose.yml", device=fault.device or "")


def _verification(case: Case) -> Iterator[Finding]:
    """Check that the last verification still holds."""
    observed, placement = case.observed, case.placement
    step = "Run node_setup.yml"
    if placement.gated:
        reason = case.node.annotations.get(REASON, "") if case.node else ""
        yield Finding("The Node is gated", "Run diagnose.yml", evidence=reason)
    elif change := observed["journal"]["change"]:
        state = "failed" if change["failed"] else "is unfinished"
        yield Finding(f"A change {state} in its {change['phase']} phase", step)
    elif not observed["journal"]["evidence"]:
        yield Finding("Never verified", status=Status.PASS)
    elif observed["activity"]["joined"] and not placement.has_gate:
        return  # the evidence names the Node, which has not been read
    elif not placement.has_passed(observed, case.health):
        yield Finding("The devices, the stack or the Node have changed since the last verification", step)
    else:
        for fault in placement.faults(observed, case.health.offers):
            yield Finding(str(fault), "Run diagnose.yml")


def _burn_in(case: Case) -> Iterator[Finding]:
    """Check that the last burn-in still holds, and is as thorough as the inventory asks."""
    settings, observed = case.settings, case.observed
    record = burn_in_evidence.recorded(observed, case.placement.burn_in_record)
    state = burn_in_evidence.state(settings, observed, record)
    last = f"The {record.level} burn-in of {record.at}"
    step = "Run burn_in.yml"
    if record.besides_fabric:
        yield Finding("Its fabric has failed a burn-in", f"Repair the link. {step}", evidence=record.reason)
    elif state == "failed":
        yield Finding(f"{last} failed", f"Repair the node. {step}", evidence=record.reason)
    elif new := burn_in_evidence.untested_devices(record, observed):
        yield Finding(f"{last} is stale: {'; '.join(map(str, new))}", step)
    elif state == "stale":
        yield Finding(f"{last} is stale: the devices or the stack have changed", step)
    elif burn_in_evidence.has_expired(settings, record, case.observed_at):
        yield Finding(f"{last} is older than burn_in_max_age", step)
    elif settings.burn_in_level and not burn_in_evidence.suffices(settings, observed, record):
        yield Finding(f"The inventory asks for a {settings.burn_in_level} burn-in that the node has not passed", step)
    else:
        yield Finding(f"{last} holds" if state == "passed" else "None has run, or is asked for", status=Status.PASS)


_CHECKS: dict[str, Callable[[Case], Iterable[Finding]]] = {
    "running": drift.running,
    "installed": drift.installed,
    "next boot": drift.next_boot,
    "matrix": _matrix,
    "owners": _owners,
    "holds": upkeep.holds,
    "containerd": upkeep.containerd,
    "configuration": upkeep.configuration,
    "health": _health,
    "verification": _verification,
    "burn-in": _burn_in,
}
CHECKS = tuple(_CHECKS)


def result(host: str, check: str, found: Finding) -> Result:
    """Return a finding as a result of the report."""
    return Result(host, check, found.status, found.summary, found.device, found.next_step, found.evidence)


def of_case(case: Case) -> list[Result]:
    """Run each of CHECKS. One that finds nothing passes, and one that is refused has an unknown result."""
    results = []
    for check, examine in _CHECKS.items():
        try:
            found = list(dict.fromkeys(examine(case))) or [Finding("", status=Status.PASS)]
        except Refusal as refusal:
            found = [refused(refusal, Status.UNKNOWN)]
        results += [result(case.host, check, each) for each in found]
    return results


def of_node(settings: Settings, observed: Observation, placement: Placement, now: float = 0) -> list[Result]:
    """Return at least one result for each of CHECKS."""
    host = observed["hostname"]
    return of_case(Case(host, settings, fleet_of({host: (settings, observed)}), placement, observed_at=now))


def images(case: Case) -> Iterator[Result]:
    """Rate the node for each of audit_images that is meant for its vendor."""
    for vendor in registry.audits_of(case.observed):
        for version in case.settings.audit_images.get(vendor.runtime, ()):
            rating = vendor.serves(case.settings, case.observed, version)
            step = "Change the driver, or keep that image off the node"
            yield result(case.host, f"image {vendor.runtime} {version}", _rated(rating, step))
