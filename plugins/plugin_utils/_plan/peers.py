"""Nodes that have never been observed with more, and yet are short: by their baseboard, or beside like servers."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from .._components import hardware, health, registry
from .._components.base import Hosts
from .._core.majority import usual_value
from .._core.model import Fault
from .._schedulers.base import Placement


def _short_of_accelerators(hosts: Hosts, others: Iterable[Placement]) -> Iterator[tuple[str, Fault]]:
    """Yield the hosts that have fewer accelerators than is usual for their product and models in their pool."""
    described = {host: hardware.describe(*each) for host, each in hosts.items()}
    known = {host: server for host, server in described.items() if server.product}
    counts: dict[tuple[str, str, str], Counter[int]] = defaultdict(Counter)
    for server in (*known.values(), *filter(None, (member.hardware for member in others))):
        counts[server.pool, server.product, server.models][server.accelerators] += 1
    # Such a server is not built without accelerators.
    with_baseboard = {
        (server.pool, server.product) for host, server in known.items() if health.on_baseboard(*hosts[host])
    }

    for host, server in known.items():
        settings, observed = hosts[host]
        if settings.accel_device_count is not None:
            continue
        found, like = server.accelerators, f"the other {observed['machine']['product']} of the pool"
        usual = usual_value(counts[server.pool, server.product, server.models], found)
        if found < usual:
            yield host, health.miscount(f"{found} on the PCI bus, where {like} have {usual}; {health.DECLARE_COUNT}")
        elif not found and (server.pool, server.product) in with_baseboard:
            yield host, health.miscount(f"none on the PCI bus, where {like} have a baseboard; {health.DECLARE_COUNT}")


def shortages(hosts: Hosts, others: Iterable[Placement] = ()) -> dict[str, Fault]:
    """Return the gravest fault of each short host. `others` are the schedulers' members that are not among `hosts`.

    A host that has lost a device since it was last observed is left out: that is an ordinary fault, which gates it.
    """
    found: dict[str, Fault] = {}
    for vendor in registry.VENDORS:
        found.update(vendor.shortages(hosts))
    found.update(_short_of_accelerators(hosts, others))
    found |= {host: fault for host, each in hosts.items() if (fault := health.partial_baseboard(*each))}
    return {host: fault for host, fault in found.items() if not health.has_lost_devices(*hosts[host])}
