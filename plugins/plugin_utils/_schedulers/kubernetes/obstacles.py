"""What the planned drains would cost, and what stands in their way, as far as only the cluster can tell."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

from ..._flow.store import Entry, Work
from ..._flow.survey import Pending, refusing
from ..._kube import drainable, jobs, kured, pods
from ..._kube.api import Api, Object
from . import stranding


class _Forecast:
    """What the drains would do now. Each namespace's Jobs are read once."""

    def __init__(self, api: Api, hosts: Pending) -> None:
        self._api, self._now = api, api.clock.time()
        self._jobs: dict[str, jobs.Jobs] = {}
        self._in_the_run = Counter(pod.owner_uid for _, work in hosts for pod in work.pods)
        self._budgets: dict[str, list[Object]] = defaultdict(list)
        for budget in api.items("/apis/policy/v1/poddisruptionbudgets"):
            self._budgets[budget["metadata"]["namespace"]].append(budget)

    def _fatal(self, work: Work, *, after_the_others: bool) -> dict[str, str]:
        found: dict[str, str] = {}
        for group in jobs.by_job(work.pods):
            if (namespace := group[0].namespace) not in self._jobs:
                self._jobs[namespace] = jobs.read(self._api, namespace)
            others = self._in_the_run[group[0].owner_uid] - len(group) if after_the_others else 0
            found |= jobs.fatal(self._jobs[namespace], group, others)
        return found

    def note(self, entry: Entry, work: Work) -> Iterator[str]:
        """Refuse what the drain would refuse, and note what would block it. Give the lines for the plan alone."""
        settings = work.settings
        spared = drainable.awaited(work.pods, settings, self._now, self._fatal(work, after_the_others=False))
        evicted = drainable.to_evict(work.pods, spared)
        drainable.refuse_evictions(evicted, settings, self._now)
        for namespace in sorted({pod.namespace for pod in evicted}):
            entry.notes += drainable.blocking_budgets(evicted, self._budgets[namespace])
        if spared:
            limit = f"for up to {settings.accel_drain_wait_timeout} s"
            entry.notes.append(f"waits for {drainable.describe(work.pods, spared)} to finish, {limit}")
        if later := {uid: why for uid, why in self._fatal(work, after_the_others=True).items() if uid not in spared}:
            yield f"may have to wait for {drainable.describe(work.pods, later)}, given the run's other drains"
        if evicted:
            yield f"evicts {pods.names(evicted, most=None)}"
        if tolerant := [pod for pod in evicted if pod.tolerates_gate and pod.owner]:
            yield f"{pods.names(tolerant)} tolerates the cordon, and stops the drain if it comes back"


def _disrupted(hosts: Pending) -> Pending:
    return [(entry, work) for entry, work in hosts if entry.verdict is None and work.node and work.planned.disruption]


def review_pods(hosts: Pending, api: Api) -> None:
    """Note for each node what its drain would evict and wait for, and refuse those that cannot be drained."""
    if not (hosts := _disrupted(hosts)):
        return
    forecast, names = _Forecast(api, hosts), stranding.Names(api)
    changes = [(entry, work, *names.changes(work)) for entry, work in hosts]
    queued = names.queued_in_vain([(work, going) for _, work, going, _ in changes])
    for entry, work, going, coming in changes:
        with refusing(entry):
            entry.notes += stranding.require_consent(work, going, coming, queued)
            plan = work.planned
            work.plan = replace(plan, host=replace(plan.host, notes=(*plan.host.notes, *forecast.note(entry, work))))


def review(hosts: Pending, api: Api) -> None:
    """Do that for a roll-out, which must not cross kured's either."""
    disrupted = [entry for entry, _ in _disrupted(hosts)]
    with refusing(*disrupted):
        for remark in kured.check(api) if disrupted else ():
            for entry in disrupted:
                entry.notes.append(remark)
    review_pods(hosts, api)
