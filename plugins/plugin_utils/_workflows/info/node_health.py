"""The result of node_health_info: the flow's verdict on one host, as far as reading can give it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field

from ....module_utils._errors import Refusal
from ....module_utils._observation import Observation
from ..._components import burn_in_evidence, health, registry
from ..._core.model import Fault, Health
from ..._flow.calls import Ansible, TaskResult
from ..._flow.fleet_checks import outside_the_run
from ..._flow.session import Session
from ..._flow.state import HostState
from ..._kube.node import REASON
from ..._plan import burn_in, peers
from ..._schedulers.base import Placement
from ..._schedulers.kubernetes.placement import node_of
from . import reading


@dataclass(frozen=True)
class Gate:
    gated: bool
    reason: str
    quarantined: bool
    verified: bool


@dataclass
class Findings:
    """The keys of the task's result, which the module documents. What could not be read stays None."""

    faults: list[dict[str, str | None]] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    devices: list[dict[str, object]] = field(default_factory=list)
    expected_accelerators: int = 0
    stack: dict[str, str] = field(default_factory=dict)
    gate: Gate | None = None
    burn_in: dict[str, object] | None = None
    open_change: dict[str, object] | None = None
    workloads: list[str] | None = None


def _devices(observed: Observation) -> list[dict[str, object]]:
    """List the accelerators and the adapters that are on the PCI bus."""
    ids = [each for vendor in registry.vendors_of(observed) for each in vendor.burn_in.device_ids(observed)]
    serials = {address: own[0] for address, own in ids if own}
    found: list[dict[str, object]] = []
    for kind, devices in (("accelerator", observed["accelerators"]), ("adapter", observed["rdma_adapters"])):
        for device in devices:
            described = {key: device[key] for key in ("vendor", "model", "pci_address", "pci_id", "driver")}
            found.append({"kind": kind, **described, "serial": serials.get(device["pci_address"])})
    return found


def _open_change(observed: Observation) -> dict[str, object] | None:
    if not (change := observed["journal"]["change"]):
        return None
    return {"direction": change["direction"], "phase": change["phase"], "failed": change["failed"]}


def _burn_in(host: HostState) -> dict[str, object]:
    record = burn_in_evidence.recorded(host.observed, host.placement.burn_in_record)
    state = burn_in_evidence.state(host.settings, host.observed, record)
    expired = burn_in_evidence.has_expired(host.settings, record, host.observed_at)
    stored = {name: getattr(record, name) for name in ("level", "at", "reason", "running", "training")}
    return {"state": state, "expired": expired, **stored}


def _gate(host: HostState, found: Health) -> Gate:
    placement, node = host.placement, node_of(host.placement)
    return Gate(
        gated=placement.gated,
        reason=node.annotations.get(REASON, "") if node else "",
        quarantined=node.state.failed if node else False,
        verified=placement.has_passed(host.observed, found) and placement.is_released,
    )


def _faults(host: HostState, found: Health, members: Sequence[Placement], *, verified: bool) -> list[Fault]:
    """Return the faults for which a run would refuse the host or gate it.

    Only a verified host has to advertise its devices: on any other, a run may have paused the plugin or not started it.
    """
    shortages = peers.shortages({host.name: (host.settings, host.observed)}, outside_the_run(members, [host]))
    faults = [
        *shortages.values(),
        *found.faults,
        *burn_in.faults(host.observed, host.placement),
        *host.placement.faults(host.observed, found.offers if verified else ()),
    ]
    return list(dict.fromkeys(faults))


def _read_scheduler(session: Session, findings: Findings) -> list[Placement]:
    """Fill in the gate and the workloads, and return the scheduler's members. If it cannot be read, say so."""
    host, unplaced = session.host, session.host.placement
    try:
        members = reading.place(session)
        session.scheduler.refresh(session)  # this reads one host's workloads, where a survey would read all
        findings.gate, findings.workloads = _gate(host, host.health()), host.placement.workloads
        findings.burn_in = _burn_in(host)
    except Refusal as refusal:
        findings.unknown.append(str(refusal))
        host.placement = unplaced
        return []
    return members


def _examine(session: Session, findings: Findings) -> None:
    host = session.host
    members = _read_scheduler(session, findings)
    found, gate = host.health(), findings.gate
    faults = _faults(host, found, members, verified=bool(gate and gate.verified))
    findings.faults = [{"check": each.check, "device": each.device, "message": each.message} for each in faults]
    findings.notes += found.warnings
    # A test pod may be what it failed. A hook's own run has gated it anew, and is about to verify it.
    if gate and gate.quarantined and not faults and gate.reason != session.gate_reason:
        findings.unknown.append(f"It is quarantined, and only a new verification can clear that: {gate.reason}")


def info(ansible: Ansible, name: str) -> TaskResult:
    """Observe a host, and return the task's result."""
    result = reading.observe_host(ansible, name)
    findings = Findings(notes=list(result.notes))
    if host := result.state:
        findings.devices = _devices(host.observed)
        findings.expected_accelerators = health.expected_count(host.settings, host.observed)
        findings.stack = registry.observed_stack(host.observed)
        findings.open_change = _open_change(host.observed)
    if host and host.is_pending:
        _examine(reading.open_session(ansible, host), findings)
    else:  # a run skips it, and all its devices may have failed
        findings.unknown.append(result.reason)
    return {"healthy": not (findings.faults or findings.unknown), **asdict(findings)}
