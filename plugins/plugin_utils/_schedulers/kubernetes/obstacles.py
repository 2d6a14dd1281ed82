"""What the planned drains would cost, and what stands in their way, as far as only the cluster can tell."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..._core.errors import refusing
from ..._kube import drainable, jobs, kured, pods
from ..._kube.api import Api, Object
from ..base import Host
from . import stranding
from .placement import pods_of


class _Forecast:
    """What the drains would do now. Each namespace's Jobs are read once."""

    def __init__(self, api: Api, hosts: Sequence[Host]) -> None:
        self._api, self._now = api, api.clock.time()
        self._jobs: dict[str, jobs.Jobs] = {}
        self._in_the_run = Counter(pod.owner_uid for host in hosts for pod in pods_of(host.placement))
        self._budgets: dict[str, list[Object]] = defaultdict(list)
        for budget in api.items("/apis/policy/v1/poddisruptionbudgets"):
            self._budgets[budget["metadata"]["namespace"]].append(budget)

    def _fatal(self, host: Host, *, after_the_others: bool) -> dict[str, str]:
        found: dict[str, str] = {}
        for group in jobs.by_job(pods_of(host.placement)):
            if (namespace := group[0].namespace) not in self._jobs:
                self._jobs[namespace] = jobs.read(self._api, namespace)
            others = self._in_the_run[group[0].owner_uid] - len(group) if after_the_others else 0
            found |= jobs.fatal(self._jobs[namespace], group, others)
        return found

    def note(self, host: Host) -> Iterator[str]:
        """Refuse what the drain would refuse, and note what would block it. Give the lines for the plan alone."""
        settings, running = host.settings, pods_of(host.placement)
        spared = drainable.awaited(
            pods_of(host.placement), settings, self._now, self._fatal(host, after_the_others=False)
        )
        evicted = drainable.to_evict(running, spared)
        drainable.refuse_evictions(evicted, settings, self._now)
        for namespace in sorted({pod.namespace for pod in evicted}):
            host.notes.extend(drainable.blocking_budgets(evicted, self._budgets[namespace]))
        if spared:
            limit = f"for up to {settings.accel_drain_wait_timeout} s"
            host.notes.append(f"waits for {drainable.describe(running, spared)} to finish, {limit}")
        if later := {uid: why for uid, why in self._fatal(host, after_the_others=True).items() if uid not in spared}:
            yield f"may have to wait for {drainable.describe(running, later)}, given the run's other drains"
        if evicted:
            yield f"evicts {pods.names(evicted, most=None)}"
        if tolerant := [pod for pod in evicted if pod.tolerates_gate and pod.owner]:
            yield f"{pods.names(tolerant)} tolerates the cordon, and stops the drain if it comes back"


def _disrupted(hosts: Sequence[Host]) -> list[Host]:
    return [host for host in hosts if host.is_pending and host.planned.disruption]


def review_pods(hosts: Sequence[Host], api: Api) -> None:
    """Note for each node what its drain would evict and wait for, and refuse those that cannot be drained."""
    if not (hosts := _disrupted(hosts)):
        return
    forecast, names = _Forecast(api, hosts), stranding.Names(api)
    changes = [(host, *names.changes(host)) for host in hosts]
    queued = names.queued_in_vain([(host, going) for host, going, _ in changes])
    for host, going, coming in changes:
        with refusing(host):
            host.notes.extend(stranding.require_consent(host, going, coming, queued))
            plan = host.planned
            host.plan = replace(plan, host=replace(plan.host, notes=(*plan.host.notes, *forecast.note(host))))


def review(hosts: Sequence[Host], api: Api) -> None:
    """Do that for a roll-out, which must not cross kured's either."""
    disrupted = _disrupted(hosts)
    with refusing(*disrupted):
        for remark in kured.check(api) if disrupted else ():
            for host in disrupted:
                host.notes.append(remark)
    review_pods(hosts, api)
