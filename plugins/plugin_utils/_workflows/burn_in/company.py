"""Burn-in's part of the schedule: a partner for each node whose fabric is to be tested, or a refusal."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence

from ....module_utils._errors import Refusal
from ..._components.mellanox.ports import fabric_ports
from ..._core import burn_in_levels
from ..._flow import store
from ..._flow.store import Entry, Verdict, Work
from ..._flow.survey import Pending, pending, refusing
from ..._kube.node import POOL, PREFIX, Node
from ..._plan import waves
from ..._plan.target import model_names
from ..._reports.model import Result
from ..._schedulers.kubernetes.labels import label_value
from . import planning
from .fabric import needs, partners, rates

_ODD_PORTS = "burn-in odd ports"
_Hardware = tuple[str, ...]


def _hardware(work: Work) -> _Hardware:
    """What like nodes have in common, as their labels say it."""
    observed, models = work.observed, "_".join(model_names(work.settings, work.observed))
    counts = len(observed["accelerators"]), len(observed["rdma_adapters"])
    return work.settings.accel_pool, label_value(models) if models else "", *map(str, counts)


def _labelled(node: Node) -> _Hardware:
    keys = (POOL, f"{PREFIX}model", f"{PREFIX}device-count", f"{PREFIX}rdma-adapters")
    return tuple(node.labels.get(key, "") for key in keys)


def _rails(work: Work) -> Hashable:
    """Partners need these to be the same."""
    return tuple((port.link_layer, port.rate_gbps) for port in fabric_ports(work.settings, work.observed))


def _is_serving(work: Work) -> bool:
    if work.node and not work.node.available:
        return False
    return bool(work.observed["journal"]["evidence"]) or any(pod.is_workload for pod in work.pods)


def _starts(work: Work) -> bool:
    changes = work.planned.cluster_changes
    return planning.is_due(changes) and not planning.attaches(changes)


def _compare_ports(inspected: Pending, due: Pending) -> None:
    groups: dict[_Hardware, dict[str, rates.Rates]] = defaultdict(dict)
    for entry, work in inspected:
        if any((found := rates.of(work.settings, work.observed)).values()):
            groups[_hardware(work)][entry.host] = found
    odd = {host: results for group in groups.values() for host, results in rates.behind_like_nodes(group).items()}
    store.put(_ODD_PORTS, odd)
    for entry, work in due:
        if _starts(work) and len(group := groups[_hardware(work)]) == 1 and entry.host in group:
            with refusing(entry):
                rates.refuse_lone_slow_port(group[entry.host])


def odd_ports() -> Mapping[str, Sequence[Result]]:
    """By host, the ports that the plan found to be behind those of like nodes."""
    return store.get(_ODD_PORTS) or {}


def _with_like_peers(inspected: Pending, nodes: Sequence[Node]) -> set[str]:
    """The hosts that another could meet: one of the run with the same rails, or a like Node outside it."""
    own = {work.node.name for _, work in inspected if work.node}
    outside = {_labelled(node) for node in nodes if node.name not in own}
    kinds = {entry.host: (_hardware(work), _rails(work)) for entry, work in inspected}
    counts = Counter(kinds.values())
    return {host for host, kind in kinds.items() if counts[kind] > 1 or kind[0] in outside}


def _no_partner(work: Work) -> Refusal:
    together = (
        "Burn it in together with a like node: include one in the run, and raise accel_max_unavailable and "
        "accel_max_unavailable_per_zone until both fit in a wave (3 suits any number of nodes)"
    )
    later = "" if work.mode == burn_in_levels.MODE else ". --skip-tags burn_in leaves burn-in out of this run"
    return Refusal(
        "No like node is burnt in with it within the budgets, so none of its links would be tested",
        "a partner in its wave",
        f"{together}. Or set burn_in_fabric=loopback to pass it with its links untested{later}",
    )


def arrange(
    entries: Sequence[Entry],
    planned: partners.Waves,
    candidates: Sequence[waves.Candidate],
    nodes: Sequence[Node],
    room: partners.Room,
    now: partners.Room,
) -> tuple[tuple[str, ...], ...]:
    """Regroup the waves for the tests between nodes, and refuse each node that may not pass alone and would.

    `nodes` are the cluster's. `now` is the room during the first wave, while its nodes are still out of service.
    """
    due = [(entry, work) for entry, work in pending(entries) if planning.is_due(work.planned.cluster_changes)]
    if all(work.mode == burn_in_levels.MODE and _starts(work) for _, work in due):
        planned = waves.in_company(planned, candidates, room, now)
    inspected = [(entry, entry.work) for entry in entries if entry.work]
    _compare_ports(inspected, [(entry, work) for entry, work in due if needs.perftests(work.settings)])
    meeting = [(e, w) for e, w in due if e.verdict is None and _starts(w) and needs.partner(w.settings, w.observed)]
    if not meeting:
        return tuple(planned)
    accompanied = _with_like_peers(inspected, nodes)
    needy = {
        entry.host
        for entry, work in meeting
        if work.settings.burn_in_fabric != "auto" or (_is_serving(work) and entry.host in accompanied)
    }
    kinds = {entry.host: (_hardware(work), _rails(work)) for entry, work in meeting}
    result, alone = partners.arrange(planned, candidates, kinds, needy, room, now)
    by_host = {entry.host: (entry, work) for entry, work in meeting}
    for entry, work in map(by_host.__getitem__, alone):
        entry.end(Verdict.REFUSED, _no_partner(work))
    return result
