"""Which evictions would fail a Job for good.

The counting follows pkg/controller/job of kubernetes/kubernetes: job_controller.go, pod_failure_policy.go (0112115) and
indexed_job_utils.go (008b365). An evicted pod counts as a failed one, unless a rule of the Job's policy ignores it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from .api import Api, Object, ignoring
from .pods import Pod

_DEFAULT_LIMIT = 6
_UNCOUNTED = "batch.kubernetes.io/job-tracking"  # a finalizer
_ENDED = ("Complete", "Failed", "FailureTarget", "SuccessCriteriaMet")
_EXIT_CODES = (143, 137, 1)  # SIGTERM, SIGKILL, and a program that takes the signal for an error
_CONDITIONS = {"DisruptionTarget": "True", "Ready": "False", "ContainersReady": "False"}  # of an evicted pod

Jobs = Mapping[str, Object] | None  # by UID; None if they may not be read


def read(api: Api, namespace: str, name: str | None = None) -> Jobs:
    """Return a namespace's Jobs, or the one of this name."""
    selector = {"field_selector": f"metadata.name={name}"} if name else {}
    with ignoring(403):
        found = api.items(f"/apis/batch/v1/namespaces/{namespace}/jobs", **selector)
        return {job["metadata"]["uid"]: job for job in found}
    return None


def by_job(running: Iterable[Pod]) -> list[list[Pod]]:
    """Group the pods of Jobs that a drain would have to evict."""
    groups = defaultdict(list)
    for pod in running:
        if pod.owner == "Job" and pod.finishes and pod.is_workload and not pod.leaving:
            groups[pod.owner_uid].append(pod)
    return list(groups.values())


def _matches(rule: Object, exit_code: int) -> bool:
    if codes := rule.get("onExitCodes"):
        return bool((exit_code in codes["values"]) == (codes["operator"] == "In"))
    return any(
        _CONDITIONS.get(each["type"]) == each.get("status", "True") for each in rule.get("onPodConditions") or ()
    )


def _actions(job: Object) -> set[str]:
    """Return what the policy may do about an eviction. The first rule that matches decides."""
    rules = job["spec"].get("podFailurePolicy", {}).get("rules", [])
    return {next((rule["action"] for rule in rules if _matches(rule, code)), "Count") for code in _EXIT_CODES}


def _being_counted(job: Object) -> list[str]:
    return list(job.get("status", {}).get("uncountedTerminatedPods", {}).get("failed", []))


def _retries(job: Object) -> int:
    failed = job.get("status", {}).get("failed", 0) + len(_being_counted(job))
    return int(job["spec"].get("backoffLimit", _DEFAULT_LIMIT) - failed)


def fatal(jobs: Jobs, group: Sequence[Pod], others: int = 0) -> dict[str, str]:
    """Say by UID which pods of one Job must not be evicted, and why. `others` of its pods are about to fail as well."""
    first, uids = group[0], [pod.uid for pod in group]
    if not first.owner_api.startswith("batch/"):
        return dict.fromkeys(uids, f"an eviction may fail its Job of {first.owner_api}")
    if jobs is None:
        return dict.fromkeys(
            uids, f"the kubeconfig may not list jobs in {first.namespace}, so its Job may have no retry"
        )
    if not (job := jobs.get(first.owner_uid)):
        return {}
    conditions, actions = job.get("status", {}).get("conditions", []), _actions(job)
    if actions == {"Ignore"} or any(each["type"] in _ENDED and each["status"] == "True" for each in conditions):
        return {}
    if actions & {"FailJob", "FailIndex"}:
        return dict.fromkeys(uids, "its Job's podFailurePolicy does not allow for an eviction")
    if (retries := _retries(job)) < len(group) + others:
        left = "no retry left" if retries < 1 else f"retries for {retries} of {len(group) + others} pods"
        return dict.fromkeys(uids, f"its Job has {left}")
    if (limit := job["spec"].get("backoffLimitPerIndex")) is None:
        return {}
    return {pod.uid: "its index of the Job has no retry left" for pod in group if pod.index_failures >= limit}


def _may_run_out(job: Object) -> bool:
    """Tell whether the Job would fail if all its pods did."""
    status = job.get("status", {})
    running = max(job["spec"].get("parallelism", 1), status.get("active", 0) + status.get("terminating", 0))
    return bool(running > _retries(job))


def _failing_elsewhere(api: Api, job: Object, group: Sequence[Pod]) -> set[str]:
    """Find the Job's other pods that have failed uncounted, are stopping, or are on a node that is being drained.

    Each drain cordons its node before it looks, so of two that run at once, at least one counts the other's pods.
    """
    selector = ",".join(f"{key}={value}" for key, value in job["spec"]["selector"].get("matchLabels", {}).items())
    cordoned = {raw["metadata"]["name"] for raw in api.items("/api/v1/nodes", field_selector="spec.unschedulable=true")}
    found = set()
    for raw in api.items(f"/api/v1/namespaces/{group[0].namespace}/pods", label_selector=selector):
        pod, phase = Pod.parse(raw), raw["status"]["phase"]
        counts = pod.owner_uid == group[0].owner_uid and _UNCOUNTED in raw["metadata"].get("finalizers", [])
        if counts and phase != "Succeeded" and (phase == "Failed" or pod.leaving or pod.node in cordoned):
            found.add(pod.uid)
    return found - {pod.uid for pod in group}


def fatal_now(api: Api, running: Iterable[Pod]) -> dict[str, str]:
    """Say the same for the pods of one cordoned node, from the present state of their Jobs."""
    found: dict[str, str] = {}
    for group in by_job(running):
        first = group[0]
        jobs = read(api, first.namespace, first.owner_name)
        reasons = fatal(jobs, group)
        job = (jobs or {}).get(first.owner_uid)
        if job and len(reasons) < len(group) and _actions(job) != {"Ignore"} and _may_run_out(job):
            others = _failing_elsewhere(api, job, group)
            jobs = read(api, first.namespace, first.owner_name)  # a pod that has gone meanwhile is in its status now
            counted = _being_counted((jobs or {}).get(first.owner_uid, {}))
            reasons = fatal(jobs, group, len(others.difference(counted)))
        found |= reasons
    return found
