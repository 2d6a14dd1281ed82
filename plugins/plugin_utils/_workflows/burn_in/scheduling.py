"""Burn-in's part of the schedule: a partner for each node whose fabric is to be tested, or a refusal."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

from ....module_utils._errors import Refusal
from ..._components import hardware
from ..._core.errors import refusing
from ..._flow.checks import Layout
from ..._flow.fleet_checks import outside_the_run
from ..._flow.state import HostResult, HostState, Verdict, inspected, pending
from ..._kube.node import POOL, PREFIX, Node
from ..._plan import waves
from ..._schedulers.base import Placement
from ..._schedulers.kubernetes.placement import node_of
from . import keys
from .fabric import needs, partners, rates

_Make = tuple[str, ...]


def _make(host: HostState) -> _Make:
    """Return what like nodes have in common, as their labels say it."""
    made = hardware.describe(host.settings, host.observed)
    return made.pool, made.models, str(made.accelerators), str(len(host.observed["rdma_adapters"]))


def _labelled(node: Node) -> _Make:
    names = (POOL, f"{PREFIX}model", f"{PREFIX}device-count", f"{PREFIX}rdma-adapters")
    return tuple(node.labels.get(name, "") for name in names)


def _kind(host: HostState) -> tuple[_Make, Hashable]:
    """Return what partners have to share: their make, and the link layer and rate of each rail."""
    ports = needs.fabric_ports(host.settings, host.observed)
    return _make(host), tuple((port.link_layer, port.rate_gbps) for port in ports)


def _starts(host: HostState) -> bool:
    return host.planned.burns_in and not host.planned.rejoins_burn_in


def _compare_ports(everyone: Sequence[HostState], due: Sequence[HostState]) -> None:
    """Record the ports that are behind those of like nodes, and refuse a slow port on a node that has no like."""
    groups: dict[_Make, dict[str, rates.Rates]] = defaultdict(dict)
    for host in everyone:
        if any((found := rates.of_node(host.settings, host.observed)).values()):
            groups[_make(host)][host.name] = found
    keys.ODD_PORTS.put({name: odd for group in groups.values() for name, odd in rates.behind_like_nodes(group).items()})
    for host in filter(_starts, due):
        group = groups[_make(host)]
        if list(group) == [host.name]:
            with refusing(host):
                rates.refuse_lone_slow_port(group[host.name])


def _with_like_peers(everyone: Sequence[HostState], members: Sequence[Placement]) -> set[str]:
    """Name the hosts that could have a partner: one of the run with the same rails, or a like Node outside it."""
    outside = {_labelled(node) for node in map(node_of, outside_the_run(members, everyone)) if node}
    kinds = {host.name: _kind(host) for host in everyone}
    counts = Counter(kinds.values())
    return {name for name, kind in kinds.items() if counts[kind] > 1 or kind[0] in outside}


def _needs_partner(host: HostState, could_have_one: bool) -> bool:
    """Tell whether a host may not pass alone. Under `auto`, that is one that serves and has a like node.

    A timer does not wait for two like nodes to be idle at once.
    """
    could_have_one = could_have_one and not host.settings.burn_in_only_expired
    in_service = host.is_serving and (host.placement.available or not host.placement.has_gate)
    return host.settings.burn_in_fabric != "auto" or (in_service and could_have_one)


def _no_partner(host: HostState) -> Refusal:
    together = (
        "Burn it in together with a like node: include one in the run, and raise accel_max_unavailable and "
        "accel_max_unavailable_per_zone until both fit in a wave (3 suits any number of nodes)"
    )
    later = "" if host.policy.only_tests else ". --skip-tags burn_in leaves burn-in out of this run"
    return Refusal(
        "No like node is burnt in with it within the budgets, so none of its links would be tested",
        "",
        f"{together}. Or set burn_in_fabric=loopback to pass it with its links untested{later}",
    )


def arrange(results: Sequence[HostResult], layout: Layout) -> tuple[waves.Wave, ...]:
    """Regroup the waves for the tests between nodes, and refuse each node that may not pass alone and would."""
    everyone = inspected(results)
    planned = layout.waves
    due = [host for host in pending(results) if host.planned.burns_in]
    if all(host.policy.only_tests and _starts(host) for host in due):
        planned = waves.regroup_for_pair_tests(planned, layout.candidates, layout.room, layout.room_at_first)
    _compare_ports(everyone, [host for host in due if needs.perftests(host.settings)])
    starting = (host for host in due if host.is_pending and _starts(host))
    paired = {host.name: host for host in starting if needs.partner(host.settings, host.observed)}
    if not paired:
        return planned
    accompanied = _with_like_peers(everyone, layout.members)
    needy = {name for name, host in paired.items() if _needs_partner(host, name in accompanied)}
    kinds = {name: _kind(host) for name, host in paired.items()}
    arranged, alone = partners.arrange(planned, layout.candidates, kinds, needy, layout.room, layout.room_at_first)
    for name in alone:
        host = paired[name]
        if host.policy.takes_only_idle(host.settings):
            host.result.end(Verdict.SKIPPED, "It is due, and no like node is free to be its partner.")
        host.refuse(_no_partner(host))
    return arranged
