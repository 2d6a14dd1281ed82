"""The host's half of verification, and the evidence that ties a pass to one machine and stack."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Iterable
from dataclasses import replace

from ...module_utils._errors import Refusal
from ...module_utils._observation import Observation
from .._core.model import Fault, FaultKind, Health
from .._core.settings import Settings
from . import logged_faults, lost_devices, registry
from .base import Vendor

DECLARE_COUNT = "check the hardware, or set accel_device_count for this node if it is built so"


def miscount(message: str) -> Fault:
    return Fault("count", message, kind=FaultKind.COUNT)


def expected_count(settings: Settings, observed: Observation) -> int:
    """Return how many accelerators the node must have: as declared, or else the most that it has ever had."""
    if settings.accel_device_count is not None:
        return settings.accel_device_count
    return max(len(observed["accelerators"]), observed["journal"]["device_count"])


def has_lost_devices(settings: Settings, observed: Observation) -> bool:
    return len(observed["accelerators"]) < expected_count(settings, observed)


def on_baseboard(settings: Settings, observed: Observation) -> int:
    """Count the accelerators that are modules of a baseboard."""
    return sum(vendor.on_baseboard(settings, observed) for vendor in registry.vendors_of(observed))


def partial_baseboard(settings: Settings, observed: Observation) -> Fault | None:
    """Fault an undeclared count that no baseboard has. Boards, and guests' shares of them, come in powers of two."""
    if settings.accel_device_count is not None or (count := on_baseboard(settings, observed)).bit_count() < 2:
        return None
    whole = 1 << count.bit_length()
    return miscount(f"{count} on the PCI bus, of a model whose baseboards have {whole}; {DECLARE_COUNT}")


def by_vendor(settings: Settings, observed: Observation) -> list[Health]:
    """Return each vendor's verdict on its own devices, with the kind of each fault filled in."""
    count = expected_count(settings, observed)
    verdicts = []
    for vendor in registry.vendors_of(observed):
        found = vendor.judge(settings, observed, count)
        faults = tuple(replace(fault, kind=vendor.fault_kind(fault.check)) for fault in found.faults)
        verdicts.append(replace(found, faults=faults))
    return verdicts


def _general_faults(settings: Settings, observed: Observation) -> list[Fault]:
    """Return the faults that need no vendor's knowledge."""
    faults = []
    count = expected_count(settings, observed)
    if "hung" in observed and (stuck := observed["hung"]["files"]):
        faults.append(Fault("hung", f"the driver does not answer a read of {', '.join(stuck[:3])}"))
    if count and not observed["accelerators"]:
        faults.append(miscount(f"no accelerator on the PCI bus, expected {count}"))
    elif not has_lost_devices(settings, observed) and (partial := partial_baseboard(settings, observed)):
        faults.append(partial)
    return faults


def judge(settings: Settings, observed: Observation, offers: Callable[[Vendor, int], Health] | None = None) -> Health:
    """Return the verdict on a host, in which waived faults are warnings.

    `offers` returns what a scheduler adds for a vendor, given how many accelerators that vendor has counted.
    """
    parts = by_vendor(settings, observed)
    if offers:
        verdicts = zip(registry.vendors_of(observed), parts, strict=True)
        parts += [offers(vendor, found.allocatable) for vendor, found in verdicts]
    faults = _general_faults(settings, observed)
    faults += [fault for part in parts for fault in part.faults]
    faults += logged_faults.lost(observed, parts)
    faults = lost_devices.named(observed, faults)
    waived = [fault for fault in faults if fault.check in settings.accel_verify_waive]
    return Health(
        faults=tuple(fault for fault in faults if fault not in waived),
        warnings=(*(f"waived: {fault}" for fault in waived), *(text for part in parts for text in part.warnings)),
        allocatable=sum(part.allocatable for part in parts),
        serials=tuple(serial for part in parts for serial in part.serials),
        offers=tuple(offer for part in parts for offer in part.offers if offer.allocatable),
    )


def baseline(settings: Settings, observed: Observation, *, passes: bool) -> dict[str, object]:
    """Return the journal's keys that have to change for a later loss of a device or a port to show.

    Only a node that `passes` replaces a record of ports. Any other gets one where it has none, as from 0.2.0.
    A pass also records the devices' ids, and ends the record of the kernel log's faults.
    """
    journal = observed["journal"]
    ports = {each.name: rates for each in registry.vendors_of(observed) if (rates := each.ports(settings, observed))}
    keys: dict[str, object] = {}
    if not passes:
        ports |= journal["ports"]
    if ports != journal["ports"]:
        keys["ports"] = ports
    if len(observed["accelerators"]) > journal["device_count"]:
        keys["device_count"] = len(observed["accelerators"])
    if passes:
        keys |= logged_faults.forgotten(observed) | lost_devices.remembered(observed)
    return keys


def failure(found: str) -> Refusal:
    """Return the refusal that ends a failed verification."""
    return Refusal(f"Verification failed: {found}", "", "Repair the node")


def has_driver(faults: Iterable[Fault]) -> bool:
    """Tell whether the faults leave the host with a driver that works."""
    return not any(fault.kind is FaultKind.DRIVER for fault in faults)


def evidence(observed: Observation, health: Health, uid: str | None) -> str:
    """Return the hash that a pass records. `uid` is the host's identity in its scheduler, if it has one."""
    stack = registry.observed_stack(observed)
    identity = [uid, observed["machine_id"], sorted(health.serials), health.allocatable, stack]
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:32]
