"""What the planned drains would cost, and what stands in their way, as far as only the cluster can tell."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence

from ..._core.errors import refusing
from ..._core.pod_notes import Evictions, Obstacle
from ..._kube import drainable, jobs, kured, pods
from ..._kube.api import Api, Object
from ..._kube.pods import Pod
from ..base import Host
from . import stranding
from .pending_plugins import with_notes
from .placement import drain_limits, pods_of


class _Forecast:
    """What the drains would do now. Each namespace's Jobs are read once."""

    def __init__(self, api: Api, hosts: Sequence[Host]) -> None:
        self._api = api
        self._now = api.clock.time()
        self._jobs: dict[str, jobs.Jobs] = {}
        self._in_the_run = Counter(pod.owner_uid for host in hosts for pod in pods_of(host.placement))
        self._budgets: dict[str, list[Object]] = defaultdict(list)
        for budget in api.items("/apis/policy/v1/poddisruptionbudgets"):
            self._budgets[budget["metadata"]["namespace"]].append(budget)

    def _fatal(self, running: Sequence[Pod], *, after_the_others: bool) -> dict[str, str]:
        """Say by UID which pods' Jobs would not survive an eviction, either now or after the run's other drains."""
        found: dict[str, str] = {}
        for group in jobs.by_job(running):
            if (namespace := group[0].namespace) not in self._jobs:
                self._jobs[namespace] = jobs.read(self._api, namespace)
            others = self._in_the_run[group[0].owner_uid] - len(group) if after_the_others else 0
            found |= jobs.fatal(self._jobs[namespace], group, others)
        return found

    def review(self, host: Host) -> list[str]:
        """Refuse what the drain would refuse, and note on the host what would hold it up.

        Return the lines that only the plan shows.
        """
        running, limits = pods_of(host.placement), drain_limits(host.settings)
        spared = drainable.awaited(running, limits, self._now, self._fatal(running, after_the_others=False))
        evicted = drainable.to_evict(running, spared)
        drainable.refuse_evictions(evicted, limits, self._now)
        for namespace in sorted({pod.namespace for pod in evicted}):
            for text in drainable.blocking_budgets(evicted, self._budgets[namespace]):
                host.notes.append(Obstacle.about(evicted, text))
        if spared:
            awaited = drainable.describe(running, spared)
            text = f"waits for {awaited} to finish, for up to {limits.wait_timeout} s"
            host.notes.append(Obstacle.about(running, text))

        lines: list[str] = []
        if later := {uid: why for uid, why in self._fatal(running, after_the_others=True).items() if uid not in spared}:
            text = f"may have to wait for {drainable.describe(running, later)}, given the run's other drains"
            lines.append(Obstacle.about(running, text))
        if evicted:
            lines.append(Evictions.about(evicted, f"evicts {pods.names(evicted, most=None)}"))
        if tolerant := [pod for pod in evicted if pod.tolerates_gate and pod.owner]:
            text = f"the cordon does not keep {pods.names(tolerant)} off, and the drain stops if one comes back"
            lines.append(Obstacle.about(tolerant, text))
        return lines


def _disrupted(hosts: Sequence[Host]) -> list[Host]:
    return [host for host in hosts if host.is_pending and host.planned.disruption]


def review_pods(hosts: Sequence[Host], api: Api) -> None:
    """Note for each node what its drain would evict and wait for, and refuse those that cannot be drained."""
    if not (hosts := _disrupted(hosts)):
        return
    forecast = _Forecast(api, hosts)
    changes = list(zip(hosts, stranding.name_changes(api, hosts), strict=True))
    queued = stranding.queued_in_vain(api, {host.placement.name: names.going for host, names in changes})
    for host, names in changes:
        with refusing(host):
            host.notes.extend(stranding.require_consent(host, names, queued))
            host.plan = with_notes(host.planned, forecast.review(host))


def review(hosts: Sequence[Host], api: Api) -> None:
    """Review the drains of a roll-out, which must not cross kured's reboots either."""
    if disrupted := _disrupted(hosts):
        with refusing(*disrupted):
            remarks = kured.check(api)
            for host in disrupted:
                host.notes.extend(remarks)
    review_pods(hosts, api)
