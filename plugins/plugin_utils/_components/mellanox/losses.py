"""Ports and rates that a node had at its last pass and has no more, whether or not the inventory knows of them."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._hardware.rdma_ports import PortState, is_active, label, likely_fabric
from ....module_utils._observation import Observation
from ..._core.model import Fault
from ..._core.settings import Settings
from ..port_rates import Rates, losses
from . import ports

CHECK, VENDOR = "rdma_ports", "mellanox"


def _place(port: PortState) -> str:
    """Name a port by its PCI address, since device names change with the stack."""
    return f"{port['pci_address']}/{port['port']}"


def recorded(observed: Observation) -> Rates:
    return observed["journal"]["ports"].get(VENDOR, {})


def active(observed: Observation) -> dict[str, float]:
    """Give the active ports' rates. Virtual functions come and go with pods, so they count only in a guest."""
    adapters = observed["rdma_adapters"]
    physical = {adapter["pci_address"] for adapter in adapters if not adapter.get("virtual_function")}
    own = [port for port in ports.all_ports(observed) if port["pci_address"] in physical and not port["management"]]
    watched = own if physical else likely_fabric(ports.all_ports(observed), adapters)
    return {_place(port): port["rate_gbps"] for port in watched if is_active(port)}


def _lent(observed: Observation) -> set[str]:
    """Find the adapters whose ports the host cannot see because a virtual machine or a pod's namespace has them."""
    exclusive = observed["vendors"].get(VENDOR, {}).get("exclusive")
    visible = {port["pci_address"] for port in ports.all_ports(observed)}
    return {
        adapter["pci_address"]
        for adapter in observed["rdma_adapters"]
        if adapter["pci_address"] not in visible
        and (adapter["driver"] == "vfio-pci" or (exclusive and adapter["driver"]))
    }


def _compared(settings: Settings, observed: Observation) -> tuple[Rates, Rates]:
    """Give the rates now and at the last pass, but for what the inventory declares: `rdma_link` judges that."""
    now, before = active(observed), recorded(observed)
    if settings.mofed_fabric_rate:
        before = dict.fromkeys(before, 0.0)
    if settings.mofed_fabric_ports:
        named = [
            place for place in map(_place, ports.candidates(settings, observed)) if place in now and place in before
        ]
        return {place: now[place] for place in named}, {place: before[place] for place in named}
    if count := settings.mofed_fabric_port_count:
        return now, dict(sorted(before.items(), key=lambda each: -each[1])[: min(count, len(now))])
    lent = _lent(observed)
    return now, {place: rate for place, rate in before.items() if place.partition("/")[0] not in lent}


def faults(settings: Settings, observed: Observation) -> Iterator[Fault]:
    names = {_place(port): label(port) for port in ports.all_ports(observed)}
    for place, loss in losses(*_compared(settings, observed)).items():
        look = "cable and switch" if place in names else "adapter and its driver"
        remedy = f"check the {look}, or run once with {CHECK} in accel_verify_waive if that is meant"
        yield Fault(CHECK, f"{loss}; {remedy}", names.get(place, place))
