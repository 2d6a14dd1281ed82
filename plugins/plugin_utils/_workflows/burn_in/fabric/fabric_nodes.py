"""The nodes as the fabric tests see them, and the tests that like nodes share."""

from __future__ import annotations

import shlex
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from .....module_utils._burn_in.fabric import Inspection
from .....module_utils._errors import Refusal
from .....module_utils._observation import Observation
from ...._components.burn_in_support import FabricPort
from ...._core.plans import model_names
from ...._core.settings import Settings
from ...._core.text import counted
from ...._core.variables.burn_in_fabric import ALL_REDUCE, BANDWIDTHS, TOOL
from ...._reports.model import Result, Status
from .. import devices, host_names
from . import needs
from .campaign import Campaign
from .model import RailTest, Reach

# Per cent of the port's rate, and microseconds. docs/fabric.md has the sources.
LIMITS = {"ib_write_bw": 90.0, "ib_read_bw": 85.0, "ib_write_lat": 2.5, "ib_read_lat": 6.0}
# Of one rail. It only has to tell RDMA from sockets, because the right figure depends on the whole machine.
_ALL_REDUCE_SHARE = 0.2


@dataclass(frozen=True)
class FabricNode:
    """A host with the ports and the address that its tests use."""

    host: str
    settings: Settings
    node_name: str | None  # its name in the cluster
    vendor: str = ""  # of its accelerators
    model: str = ""
    accelerators: int = 0
    ports: tuple[FabricPort, ...] = ()
    adapters: dict[str, str] = field(default_factory=dict)  # the model of each port's adapter
    cpus: dict[str, str] = field(default_factory=dict)
    address: str = ""
    interface: str = ""
    hostname: str = ""

    def port(self, name: str) -> FabricPort:
        return next(port for port in self.ports if port.name == name)

    @property
    def names(self) -> set[str]:
        """All that a log may call it."""
        return host_names.of(self.host, self.node_name or "", self.hostname)

    @property
    def preamble(self) -> str:
        """The first line of each of its scripts."""
        first = "".join(f"{shlex.quote(path)}:" for path in self.settings.burn_in_paths)
        return f'export LC_ALL=C HOME="${{HOME:-/root}}" PATH={first}"$PATH"'


def programs(settings: Settings, observed: Observation) -> list[str]:
    """List the programs that the tests need on the host."""
    on_the_host = needs.perftests(settings) if needs.perftest_on_the_host(settings, observed) else []
    return [*on_the_host, *needs.all_reduce_programs(settings)]


def _address(settings: Settings, addresses: Collection[str]) -> str:
    return settings.burn_in_fabric_address or next(iter(addresses), "")


def require_fitting_variables(
    settings: Settings, observed: Observation, node_name: str | None, addresses: Collection[str]
) -> None:
    """Refuse fabric variables that do not suit this node."""
    if needs.pods(settings, observed) and not node_name:
        raise Refusal("The node is in no cluster", "", f"Remove {TOOL} from burn_in_images")
    if (address := _address(settings, addresses)) not in addresses:
        expected = f"one of the node's IPv4 addresses ({', '.join(addresses) or 'it has none'})"
        raise Refusal(f"The address for fabric tests is {address or 'unknown'}", expected, "Set burn_in_fabric_address")
    if needs.all_reduce(settings) and not observed["accelerators"]:
        raise Refusal("The node has no accelerator", "", "Unset burn_in_fabric_all_reduce here")


def describe(
    host: str, settings: Settings, observed: Observation, node_name: str | None, found: Inspection
) -> FabricNode:
    """Return the node as it has just been inspected, or refuse one that cannot be tested."""
    ports = needs.fabric_ports(settings, observed, found["ports"])
    if found["missing"]:
        remedy = "Install it, or name its directory in burn_in_paths"
        raise Refusal(f"The node lacks {', '.join(found['missing'])}", "", remedy)
    require_fitting_variables(settings, observed, node_name, found["addresses"])
    address = _address(settings, found["addresses"])
    models = {adapter["pci_address"]: adapter["model"] for adapter in observed["rdma_adapters"]}
    return FabricNode(
        host,
        settings,
        node_name,
        vendor=devices.vendor(observed),
        model="+".join(model_names(observed)),
        accelerators=len(observed["accelerators"]),
        ports=tuple(ports),
        adapters={port.name: models.get(port.pci_address, "RDMA") for port in ports},
        cpus=found["cpus"],
        address=address,
        interface=found["addresses"][address],
        hostname=found["hostname"],
    )


def _port_tests(node: FabricNode) -> Iterator[tuple[Hashable, RailTest]]:
    """Yield the tests that this node would have alone, each with what a partner must have in common."""
    settings = node.settings
    reaches = (Reach.LOOPBACK,) if settings.burn_in_fabric == "loopback" else (Reach.LOOPBACK, Reach.PAIR)
    for rail, port in enumerate(node.ports, 1):
        if not port.active:
            continue
        hardware = f"{settings.accel_pool}: {node.adapters[port.name]} {port.rate_gbps:g} Gb/s {port.link_layer}"
        for test in needs.perftests(settings):
            limit, options = settings.burn_in_limits.get(test, LIMITS[test]), needs.perftest_options(settings, test)
            group = " ".join((hardware, *options))
            rail_test = RailTest(test, Reach.PAIR, f"rail {rail}", {node.host: port.name}, limit, "us", group)
            rail_test = replace(rail_test, options=options, rate_gbps=port.rate_gbps)
            if test in BANDWIDTHS:
                floor = round(port.rate_gbps * limit / 100, 4)
                rail_test = replace(rail_test, limit=floor, unit="Gb/s", gap=settings.burn_in_peer_gap / 100)
            common = (settings.accel_pool, len(node.ports), port.link_layer, port.rate_gbps, options)
            for reach in reaches:
                like = (common, settings.burn_in_images.get(TOOL), group if reach is Reach.LOOPBACK else "")
                yield like, replace(rail_test, reach=reach, samples=[])


def _all_reduce_tests(node: FabricNode) -> Iterator[tuple[Hashable, RailTest]]:
    """Yield the all-reduce in pairs and among all, each with what a partner must have in common."""
    settings = node.settings
    if not needs.all_reduce(settings):
        return
    uses_ports = devices.support(node.vendor).all_reduce.uses_fabric_ports
    rate = min((port.rate_gbps for port in node.ports if uses_ports), default=0)
    limit = settings.burn_in_limits.get(ALL_REDUCE, round(rate / 8 * _ALL_REDUCE_SHARE, 2))
    group = f"{settings.accel_pool}: {node.accelerators} x {node.model}, {counted(len(node.ports), 'rail')}"
    gap = settings.burn_in_peer_gap / 100
    for reach in (Reach.PAIR, Reach.ALL):
        yield group, RailTest(ALL_REDUCE, reach, "all rails", {node.host: ""}, limit, "GB/s", group, gap)


def _without_partner(node: FabricNode, checks: Sequence[str], *, has_siblings: bool) -> Result:
    summary = f"Not tested between nodes ({', '.join(dict.fromkeys(checks))}): "
    if has_siblings:
        summary += "no other node of its kind has the same rails, rates and fabric variables"
        remedy = "Check the number and the rates of its ports, or give it an accel_pool of its own."
        return Result(node.host, "fabric", Status.UNKNOWN, summary, next_step=remedy)
    status = Status.WARN if node.settings.burn_in_fabric == "auto" else Status.UNKNOWN
    remedy = "Run burn-in on it together with two like nodes, in one wave."
    return Result(node.host, "fabric", status, f"{summary}no like node is in its wave", next_step=remedy)


def _shared_tests(nodes: Sequence[FabricNode]) -> list[RailTest]:
    """Join the tests of the nodes that can be each other's partners."""
    tests: dict[Hashable, RailTest] = {}
    for node in nodes:
        for like, own in (*_port_tests(node), *_all_reduce_tests(node)):
            shared = tests.setdefault((like, own.check, own.rail, own.limit, own.gap), own)
            shared.devices = shared.devices | own.devices
    return list(tests.values())


def campaign(nodes: Sequence[FabricNode]) -> tuple[Campaign, list[Result]]:
    """Return the tests to run, and the results that are clear without any."""
    by_host = {each.host: each for each in nodes}
    lonely, kept = defaultdict(list), []
    for rail_test in _shared_tests(nodes):
        if len(rail_test.devices) > 1 or rail_test.reach is Reach.LOOPBACK:
            kept.append(rail_test)
        else:
            lonely[next(iter(rail_test.devices))].append(rail_test.test)
    kinds = {each.host: (each.settings.accel_pool, each.model) for each in nodes}
    counts = Counter(kinds.values())
    results = [
        _without_partner(by_host[host], checks, has_siblings=counts[kinds[host]] > 1) for host, checks in lonely.items()
    ]
    results += [
        Result(each.host, "fabric", Status.FAIL, "The port is down", port.name, "Check its cable and its switch port.")
        for each in nodes
        for port in each.ports
        if not port.active
    ]
    in_full = [
        rail_test
        for rail_test in kept
        if rail_test.reach is Reach.PAIR and rail_test.test != ALL_REDUCE
        if any(by_host[host].settings.burn_in_fabric == "matrix" for host in rail_test.devices)
    ]
    return Campaign(kept, in_full), results
