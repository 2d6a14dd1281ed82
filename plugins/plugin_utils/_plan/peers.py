"""Nodes that have never been seen with more, and yet are short: by their baseboard, or beside their like servers."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeVar

from ...module_utils._observation import Observation
from .._components import health
from .._components.mellanox import losses, ports
from .._components.mellanox.vendor import is_declared
from .._components.port_rates import fall_short
from .._core.model import Fault
from .._core.settings import Settings
from .._kube.node import POOL, VERIFIED, Node
from .._schedulers.kubernetes import labels

Hosts = Mapping[str, tuple[Settings, Observation]]
_Rates = tuple[float, ...]
_Value = TypeVar("_Value", int, _Rates)
_LIKENESS = (POOL, labels.PRODUCT, labels.MODEL)


def _usual(values: Counter[_Value], own: _Value) -> _Value:
    """Give the commonest value among the others, and of equally common ones the highest."""
    others = values - Counter([own])
    return max(others, key=lambda value: (others[value], value), default=own)


def _counts(hosts: Hosts, others: Iterable[Node]) -> Iterator[tuple[str, Fault]]:
    named = {host: each for host, each in hosts.items() if each[1]["machine"]["product"]}
    kinds = {host: tuple(map(labels.hardware(*each).get, _LIKENESS)) for host, each in named.items()}
    counts: dict[tuple[str | None, ...], Counter[int]] = defaultdict(Counter)
    boards = set()  # such a server is not built without accelerators
    for host, (settings, observed) in named.items():
        counts[kinds[host]][len(observed["accelerators"])] += 1
        if health.on_baseboard(settings, observed):
            boards.add(kinds[host][:2])
    for node in others:
        if node.labels.get(VERIFIED) == "true" and (count := node.labels.get(labels.COUNT, "")).isdecimal():
            counts[tuple(map(node.labels.get, _LIKENESS))][int(count)] += 1
    for host, (settings, observed) in named.items():
        found, like = len(observed["accelerators"]), f"the other {observed['machine']['product']} of the pool"
        if settings.accel_device_count is not None:
            continue
        if found < (usual := _usual(counts[kinds[host]], found)):
            yield host, Fault("count", f"{found} on the PCI bus, where {like} have {usual}; {health.DECLARE_COUNT}")
        elif not found and kinds[host][:2] in boards:
            yield host, Fault("count", f"none on the PCI bus, where {like} have a baseboard; {health.DECLARE_COUNT}")


def _listed(rates: _Rates) -> str:
    return " and ".join(f"{count} x {rate:g} Gb/s" for rate, count in Counter(rates).items())


def _fabrics(hosts: Hosts) -> Iterator[tuple[str, Fault]]:
    """Compare the fabric's ports before a node's first pass, where the inventory wants RDMA and is silent on them."""
    kinds, rates = {}, {}
    alike: dict[object, Counter[_Rates]] = defaultdict(Counter)
    for host, (settings, observed) in hosts.items():
        if is_declared(settings) and observed["machine"]["product"] and (found := ports.members(settings, observed)):
            models = frozenset(adapter["pci_id"] for adapter in observed["rdma_adapters"])
            kinds[host] = settings.accel_pool, observed["machine"]["product"], models
            rates[host] = tuple(sorted((port["rate_gbps"] for port in found), reverse=True))
            alike[kinds[host]][rates[host]] += 1
    for host, own in rates.items():
        settings, observed = hosts[host]
        settled = settings.mofed_fabric_ports or settings.mofed_fabric_port_count or losses.recorded(observed)
        if settled or losses.CHECK in settings.accel_verify_waive:
            continue
        usual = _usual(alike[kinds[host]], own)
        if len(own) < len(usual) or (fall_short(own, usual) and not settings.mofed_fabric_rate):
            like = f"the other {observed['machine']['product']} of the pool have {_listed(usual)}"
            remedy = "check the cables, or declare this node's mofed_fabric_port_count"
            yield host, Fault(losses.CHECK, f"{_listed(own)} are active, where {like}; {remedy}")


def shortages(hosts: Hosts, others: Iterable[Node] = ()) -> dict[str, Fault]:
    """Give each short host's first fault. `others` are the Nodes of the hosts that are not among `hosts`.

    A host that has lost a device since it was last seen is left out: that is an ordinary fault, for which it is gated.
    """
    found = dict(_fabrics(hosts)) | dict(_counts(hosts, others))
    found |= {host: fault for host, each in hosts.items() if (fault := health.partial_baseboard(*each))}
    return {host: fault for host, fault in found.items() if not health.has_lost_devices(*hosts[host])}
