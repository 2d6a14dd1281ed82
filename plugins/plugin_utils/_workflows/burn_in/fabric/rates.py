"""Ports that are down or slow beside a node's others. Left to their own rate, they would pass or go untested."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from statistics import median_high

from .....module_utils._errors import Refusal
from .....module_utils._hardware.rdma_ports import is_active, label
from .....module_utils._observation import Observation
from ...._components import registry
from ...._core.settings import Settings
from ...._reports.model import Result, Status

_Port = tuple[str, str]  # its name and its PCI address: either alone may mean another port on another server
Rates = dict[_Port, float]  # in Gb/s; 0 for a port that is down


def _remedy() -> str:
    variables = " or ".join(filter(None, (vendor.burn_in.ports_variable for vendor in registry.VENDORS)))
    return f"Check its cable and its switch port, or list the fabric's ports in {variables}"


def of_node(settings: Settings, observed: Observation) -> Rates:
    """Return the rates of the ports that could be the fabric's. Declared ones are verification's to judge."""
    return {
        (label(port), port["pci_address"] or ""): port["rate_gbps"] if is_active(port) else 0
        for vendor in registry.VENDORS
        for port in vendor.burn_in.undeclared_ports(settings, observed)
    }


def behind_like_nodes(nodes: Mapping[str, Rates]) -> dict[str, list[Result]]:
    """Fail each port that is slower than its node's fastest, and than the same port on half of these like nodes."""
    samples: dict[_Port, list[float]] = defaultdict(list)
    for rates in nodes.values():
        for port, rate in rates.items():
            samples[port].append(rate)
    usual = {port: median_high(found) for port, found in samples.items()}
    found = defaultdict(list)
    for host, rates in nodes.items():
        fastest = max(rates.values(), default=0)
        for port, rate in rates.items():
            if rate < min(usual[port], fastest):
                state = f"runs at {rate:g} Gb/s" if rate else "is down"
                summary = f"The port {state}; on like nodes it runs at {usual[port]:g} Gb/s"
                found[host].append(Result(host, "fabric", Status.FAIL, summary, port[0], f"{_remedy()}."))
    return dict(found)


def refuse_lone_slow_port(rates: Rates) -> None:
    """Refuse one port that is slower than all the others, on a node with no like node to show that it is meant."""
    active = sorted((rate, name) for (name, _), rate in rates.items() if rate)
    if len(active) > 1 and active[0][0] < active[1][0]:
        (rate, name), (others, _) = active[:2]
        found = f"The port {name} runs at {rate:g} Gb/s, and the node's other fabric ports at {others:g} or more"
        raise Refusal(found, "one rate, or a like node in the run that has the same", _remedy())
