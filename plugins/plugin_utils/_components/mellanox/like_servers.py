"""Comparing a node's fabric with that of the like servers in its pool."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator

from ..._core.majority import usual_value
from ..._core.model import Fault
from ..base import Hosts
from ..port_rates import fall_short
from . import losses, ports

_Rates = tuple[float, ...]


def _listed(rates: _Rates) -> str:
    return " and ".join(f"{count} x {rate:g} Gb/s" for rate, count in Counter(rates).items())


def shortages(hosts: Hosts) -> Iterator[tuple[str, Fault]]:
    """Compare the fabric's ports of the nodes that have not passed yet, where the inventory does not declare them."""
    kinds, rates = {}, {}
    alike: dict[object, Counter[_Rates]] = defaultdict(Counter)
    for host, (settings, observed) in hosts.items():
        if observed["machine"]["product"] and (found := ports.members(settings, observed)):
            models = frozenset(adapter["pci_id"] for adapter in observed["rdma_adapters"])
            kinds[host] = settings.accel_pool, observed["machine"]["product"], models
            rates[host] = tuple(sorted((port["rate_gbps"] for port in found), reverse=True))
            alike[kinds[host]][rates[host]] += 1
    for host, own in rates.items():
        settings, observed = hosts[host]
        settled = settings.mofed_fabric_ports or settings.mofed_fabric_port_count or losses.recorded(observed)
        if settled or losses.CHECK in settings.accel_verify_waive:
            continue
        usual = usual_value(alike[kinds[host]], own)
        if len(own) < len(usual) or (fall_short(own, usual) and not settings.mofed_fabric_rate):
            like = f"the other {observed['machine']['product']} of the pool have {_listed(usual)}"
            remedy = "check the cables, or declare this node's mofed_fabric_port_count"
            yield host, Fault(losses.CHECK, f"{_listed(own)} are active, where {like}; {remedy}")
