"""The host's half of verification, and the evidence that ties a pass to this machine and stack."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable

from ...module_utils._errors import Refusal
from ...module_utils._observation import Observation
from .._core.model import Fault, Health
from .._core.settings import Settings
from .._kube.node import Node
from .._plan.target import observed_stack
from . import logged_faults, registry

DECLARE_COUNT = "check the hardware, or set accel_device_count for this node if it is built so"


def expected_count(settings: Settings, observed: Observation) -> int:
    if settings.accel_device_count is not None:
        return settings.accel_device_count
    return max(len(observed["accelerators"]), observed["journal"]["device_count"])


def has_lost_devices(settings: Settings, observed: Observation) -> bool:
    return len(observed["accelerators"]) < expected_count(settings, observed)


def on_baseboard(settings: Settings, observed: Observation) -> int:
    return sum(provider.on_baseboard(settings, observed) for provider in registry.present(observed))


def partial_baseboard(settings: Settings, observed: Observation) -> Fault | None:
    """Fault an undeclared count that no baseboard has. Boards, and guests' shares of them, come in powers of two."""
    if settings.accel_device_count is not None or (count := on_baseboard(settings, observed)).bit_count() < 2:
        return None
    whole = 1 << count.bit_length()
    return Fault("count", f"{count} on the PCI bus, of a model whose baseboards have {whole}; {DECLARE_COUNT}")


def by_provider(settings: Settings, observed: Observation) -> list[Health]:
    count = expected_count(settings, observed)
    return [provider.judge(settings, observed, count) for provider in registry.present(observed)]


def judge(settings: Settings, observed: Observation) -> Health:
    count, parts = expected_count(settings, observed), by_provider(settings, observed)
    faults = [fault for part in parts for fault in part.faults] + logged_faults.lost(observed, parts)
    if count and not observed["accelerators"]:
        faults.insert(0, Fault("count", f"no accelerator on the PCI bus, expected {count}"))
    elif not has_lost_devices(settings, observed) and (partial := partial_baseboard(settings, observed)):
        faults.insert(0, partial)
    if stuck := observed["hung"]["files"] if "hung" in observed else []:
        faults.insert(0, Fault("hung", f"the driver does not answer a read of {', '.join(stuck[:3])}"))
    waived = [fault for fault in faults if fault.check in settings.accel_verify_waive]
    return Health(
        faults=tuple(fault for fault in faults if fault not in waived),
        warnings=(*(f"waived: {fault}" for fault in waived), *(text for part in parts for text in part.warnings)),
        allocatable=sum(part.allocatable for part in parts),
        serials=tuple(serial for part in parts for serial in part.serials),
        offers=tuple(offer for part in parts for offer in part.offers if offer.allocatable),
    )


def baseline(settings: Settings, observed: Observation, *, passes: bool) -> dict[str, object]:
    """Give the journal's keys that have to change for a later loss of a device or a port to show.

    Only a node that `passes` replaces a record of ports. Any other gets one where it has none, as from 0.2.0.
    A pass also ends the record of the kernel log's faults.
    """
    journal = observed["journal"]
    now = {each.vendor: rates for each in registry.present(observed) if (rates := each.ports(settings, observed))}
    ports = now if passes else now | journal["ports"]
    keys: dict[str, object] = {} if ports == journal["ports"] else {"ports": ports}
    if len(observed["accelerators"]) > journal["device_count"]:
        keys["device_count"] = len(observed["accelerators"])
    return keys | logged_faults.forgotten(observed) if passes else keys


def failure(found: str) -> Refusal:
    return Refusal(f"Verification failed: {found}", "no fault", "Repair the node and run again")


def has_driver(faults: Iterable[Fault]) -> bool:
    return not any(fault.check == "driver" for fault in faults)


def evidence(observed: Observation, health: Health, node: Node | None) -> str:
    identity = [
        node and node.uid,
        observed["machine_id"],
        sorted(health.serials),
        health.allocatable,
        observed_stack(observed),
    ]
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:32]


def has_passed(observed: Observation, health: Health, node: Node | None) -> bool:
    """The journal and the Node both record a pass for exactly this machine and stack."""
    current, journal = evidence(observed, health, node), observed["journal"]
    return not journal["change"] and journal["evidence"] == current and (not node or node.state.evidence == current)
