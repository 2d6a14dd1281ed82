"""The nodes as the fabric tests see them, and the lanes that like nodes share."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from .....module_utils._burn_in.fabric import Inspection
from .....module_utils._errors import Refusal
from .....module_utils._observation import Observation
from ...._components import registry
from ...._components.mellanox.ports import Port, fabric_ports, named
from ...._core.settings import Settings
from ...._core.variables.burn_in_fabric import ALL_REDUCE, BANDWIDTHS, TOOL
from ...._reports.model import Result, Status
from . import needs
from .campaign import Campaign
from .model import Lane, Reach

# Per cent of the port's rate, and microseconds. docs/fabric.md has the sources.
LIMITS = {"ib_write_bw": 90.0, "ib_read_bw": 85.0, "ib_write_lat": 2.5, "ib_read_lat": 6.0}
# Of one rail. It only has to tell RDMA from sockets, because the right figure depends on the whole machine.
_ALL_REDUCE_SHARE = 0.2


@dataclass(frozen=True)
class Member:
    host: str
    settings: Settings
    node: str | None  # its name in the cluster
    vendor: str = ""  # of its accelerators
    model: str = ""
    accelerators: int = 0
    ports: tuple[Port, ...] = ()
    adapters: dict[str, str] = field(default_factory=dict)  # the model of each port's adapter
    cpus: dict[str, str] = field(default_factory=dict)
    address: str = ""
    interface: str = ""

    def port(self, name: str) -> Port:
        return next(port for port in self.ports if port.name == name)


def programs(settings: Settings, observed: Observation) -> list[str]:
    on_the_host = needs.perftests(settings) if needs.needs_perftest(settings, observed) else []
    return [*on_the_host, *needs.all_reduce_programs(settings)]


def _address(settings: Settings, addresses: Collection[str]) -> str:
    return settings.burn_in_fabric_address or next(iter(addresses), "")


def require_fitting_variables(
    settings: Settings, observed: Observation, node: str | None, addresses: Collection[str]
) -> None:
    if needs.pods(settings, observed) and not node:
        raise Refusal("The node is in no cluster", f"a Node for the {TOOL} pods", f"Remove {TOOL} from burn_in_images")
    if (address := _address(settings, addresses)) not in addresses:
        expected = f"one of the node's IPv4 addresses ({', '.join(addresses) or 'it has none'})"
        raise Refusal(f"The address for fabric tests is {address or 'unknown'}", expected, "Set burn_in_fabric_address")
    if needs.all_reduce(settings) and not observed["accelerators"]:
        raise Refusal("The node has no accelerator", "some for the all-reduce", "Unset burn_in_fabric_all_reduce here")


def member(host: str, settings: Settings, observed: Observation, node: str | None, found: Inspection) -> Member:
    now = observed.copy()
    now["vendors"] = {**observed["vendors"], "mellanox": {"ports": found["ports"]}}
    ports = fabric_ports(settings, now)
    # A missing port would move the later ones to other rails.
    declared = [name for name in settings.mofed_fabric_ports if not named(now, name)]
    gone = {port.name for port in fabric_ports(settings, observed)} - {port.name for port in ports}
    if missing := declared or sorted(gone):
        raise Refusal(f"The fabric port {missing[0]} is missing or down", "it to be up", "Check its adapter and cable")
    if found["missing"]:
        remedy = "Install it, or name its directory in burn_in_paths"
        raise Refusal(f"The node lacks {', '.join(found['missing'])}", "the fabric tests' programs", remedy)
    require_fitting_variables(settings, observed, node, found["addresses"])
    address, devices = _address(settings, found["addresses"]), observed["accelerators"]
    models = {adapter["pci_address"]: adapter["model"] for adapter in observed["rdma_adapters"]}
    return Member(
        host,
        settings,
        node,
        vendor=devices[0]["vendor"] if devices else "",
        model="+".join(registry.model_names(settings, observed)),
        accelerators=len(devices),
        ports=tuple(ports),
        adapters={port.name: models.get(port.pci_address, "RDMA") for port in ports},
        cpus=found["cpus"],
        address=address,
        interface=found["addresses"][address],
    )


def _port_lanes(member: Member) -> Iterator[tuple[Hashable, Lane]]:
    """The lanes that this node would have alone, each with what a partner must have in common."""
    settings = member.settings
    reaches = (Reach.LOOPBACK,) if settings.burn_in_fabric == "loopback" else (Reach.LOOPBACK, Reach.PAIR)
    for rail, port in enumerate(member.ports, 1):
        hardware = f"{settings.accel_pool}: {member.adapters[port.name]} {port.rate_gbps:g} Gb/s {port.link_layer}"
        for test in needs.perftests(settings) if port.active else ():
            limit, options = settings.burn_in_limits.get(test, LIMITS[test]), settings.burn_in_fabric_options.get(test)
            group = " ".join((hardware, *(options or ())))
            lane = Lane(test, Reach.PAIR, f"rail {rail}", {member.host: port.name}, limit, "us", group)
            if test in BANDWIDTHS:
                floor = round(port.rate_gbps * limit / 100, 4)
                lane = replace(lane, limit=floor, unit="Gb/s", gap=settings.burn_in_peer_gap / 100)
            common = (settings.accel_pool, len(member.ports), port.link_layer, port.rate_gbps, str(options))
            for reach in reaches:
                like = (common, settings.burn_in_images.get(TOOL), group if reach is Reach.LOOPBACK else "")
                yield like, replace(lane, reach=reach, samples=[])


def _node_lanes(member: Member) -> Iterator[tuple[Hashable, Lane]]:
    settings = member.settings
    if not needs.all_reduce(settings):
        return
    rate = min((port.rate_gbps for port in member.ports), default=0) if member.vendor != "ascend" else 0
    limit = settings.burn_in_limits.get(ALL_REDUCE, round(rate / 8 * _ALL_REDUCE_SHARE, 2))
    group = f"{settings.accel_pool}: {member.accelerators} x {member.model}, {len(member.ports)} rails"
    for reach, gap in ((Reach.PAIR, settings.burn_in_peer_gap / 100), (Reach.ALL, 0)):
        yield group, Lane(ALL_REDUCE, reach, "all rails", {member.host: ""}, limit, "GB/s", group, gap)


def _without_partner(member: Member, checks: Sequence[str], *, has_siblings: bool) -> Result:
    summary = f"Not tested between nodes ({', '.join(dict.fromkeys(checks))}): "
    if has_siblings:
        summary += "no other node of its kind has the same rails, rates and fabric variables"
        remedy = "Check the number and the rates of its ports, or give it an accel_pool of its own."
        return Result(member.host, "fabric", Status.UNKNOWN, summary, next_step=remedy)
    status = Status.WARN if member.settings.burn_in_fabric == "auto" else Status.UNKNOWN
    remedy = "Run burn-in on it together with two like nodes, in one wave."
    return Result(member.host, "fabric", status, f"{summary}no like node is in its wave", next_step=remedy)


def campaign(members: Sequence[Member]) -> tuple[Campaign, list[Result]]:
    """The tests to run, and the results that are clear without any."""
    by_host = {each.host: each for each in members}
    lanes: dict[Hashable, Lane] = {}
    for each in members:
        for like, lane in (*_port_lanes(each), *_node_lanes(each)):
            shared = lanes.setdefault((like, lane.check, lane.rail, lane.limit, lane.gap), lane)
            shared.devices = shared.devices | lane.devices
    lonely, kept = defaultdict(list), []
    for lane in lanes.values():
        if len(lane.devices) > 1 or lane.reach is Reach.LOOPBACK:
            kept.append(lane)
        else:
            lonely[next(iter(lane.devices))].append(lane.test)
    kinds = {each.host: (each.settings.accel_pool, each.model) for each in members}
    counts = Counter(kinds.values())
    results = [
        _without_partner(by_host[host], checks, has_siblings=counts[kinds[host]] > 1) for host, checks in lonely.items()
    ]
    results += [
        Result(each.host, "fabric", Status.FAIL, "The port is down", port.name, "Check its cable and its switch port.")
        for each in members
        for port in each.ports
        if not port.active
    ]
    in_full = [
        lane
        for lane in kept
        if lane.reach is Reach.PAIR and lane.test != ALL_REDUCE
        if any(by_host[host].settings.burn_in_fabric == "matrix" for host in lane.devices)
    ]
    return Campaign(kept, in_full), results
