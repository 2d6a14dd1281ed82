"""Ports and rates that a node lacks, against its own last pass or the like servers of its pool.

These checks need no word from the inventory on how many ports there are.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator

from ....module_utils._hardware.rdma_ports import PortState, is_active, label, likely_fabric
from ....module_utils._observation import Observation
from ..._core.majority import usual_value
from ..._core.model import Fault
from ..._core.settings import Settings
from ..base import Hosts
from ..port_rates import Rates, fall_short, losses
from . import state

CHECK, VENDOR = "rdma_ports", "mellanox"


def _place(port: PortState) -> str:
    """Name a port by its PCI address, since device names change with the stack."""
    return f"{port['pci_address']}/{port['port']}"


def recorded(observed: Observation) -> Rates:
    """Return the rates of the ports that were active at the last pass."""
    return observed["journal"]["ports"].get(VENDOR, {})


def active(observed: Observation) -> dict[str, float]:
    """Return the active ports' rates. Virtual functions come and go with pods, so they count only in a guest."""
    adapters = observed["rdma_adapters"]
    physical = {adapter["pci_address"] for adapter in adapters if not adapter.get("virtual_function")}
    own = [port for port in state.all_ports(observed) if port["pci_address"] in physical and not port["management"]]
    watched = own if physical else likely_fabric(state.all_ports(observed), adapters)
    return {_place(port): port["rate_gbps"] for port in watched if is_active(port)}


def _lent(observed: Observation) -> set[str]:
    """Find the adapters whose ports the host cannot see because a virtual machine or a pod's namespace has them."""
    exclusive = state.of(observed)["exclusive"]
    visible = {port["pci_address"] for port in state.all_ports(observed)}
    return {
        adapter["pci_address"]
        for adapter in observed["rdma_adapters"]
        if adapter["pci_address"] not in visible
        and (adapter["driver"] == "vfio-pci" or (exclusive and adapter["driver"]))
    }


def _compared(settings: Settings, observed: Observation) -> tuple[Rates, Rates]:
    """Return the rates now and at the last pass, but for what the inventory declares: `rdma_link` judges that."""
    now, before = active(observed), recorded(observed)
    if settings.mofed_fabric_rate:
        before = dict.fromkeys(before, 0.0)
    if settings.mofed_fabric_ports:
        named = [
            place for place in map(_place, state.candidates(settings, observed)) if place in now and place in before
        ]
        return {place: now[place] for place in named}, {place: before[place] for place in named}
    if count := settings.mofed_fabric_port_count:
        return now, dict(sorted(before.items(), key=lambda each: -each[1])[: min(count, len(now))])
    lent = _lent(observed)
    return now, {place: rate for place, rate in before.items() if place.partition("/")[0] not in lent}


def faults(settings: Settings, observed: Observation) -> Iterator[Fault]:
    """Yield a fault for each port that is down or slower since the last pass."""
    names = {_place(port): label(port) for port in state.all_ports(observed)}
    for place, loss in losses(*_compared(settings, observed)).items():
        suspect = "cable and switch" if place in names else "adapter and its driver"
        remedy = f"check the {suspect}, or run once with {CHECK} in accel_verify_waive if that is meant"
        yield Fault(CHECK, f"{loss}; {remedy}", names.get(place, place))


def _listed(rates: tuple[float, ...]) -> str:
    return " and ".join(f"{count} x {rate:g} Gb/s" for rate, count in Counter(rates).items())


def shortages(hosts: Hosts) -> Iterator[tuple[str, Fault]]:
    """Compare the fabric's ports of the nodes that have not passed yet, where the inventory does not declare them."""
    kinds, rates = {}, {}
    alike: dict[object, Counter[tuple[float, ...]]] = defaultdict(Counter)
    for host, (settings, observed) in hosts.items():
        if observed["machine"]["product"] and (found := state.members(settings, observed)):
            models = frozenset(adapter["pci_id"] for adapter in observed["rdma_adapters"])
            kinds[host] = settings.accel_pool, observed["machine"]["product"], models
            rates[host] = tuple(sorted((port["rate_gbps"] for port in found), reverse=True))
            alike[kinds[host]][rates[host]] += 1
    for host, own in rates.items():
        settings, observed = hosts[host]
        settled = settings.mofed_fabric_ports or settings.mofed_fabric_port_count or recorded(observed)
        if settled or CHECK in settings.accel_verify_waive:
            continue
        usual = usual_value(alike[kinds[host]], own)
        if len(own) < len(usual) or (fall_short(own, usual) and not settings.mofed_fabric_rate):
            like = f"the other {observed['machine']['product']} of the pool have {_listed(usual)}"
            remedy = "check the cables, or declare this node's mofed_fabric_port_count"
            yield host, Fault(CHECK, f"{_listed(own)} are active, where {like}; {remedy}")
