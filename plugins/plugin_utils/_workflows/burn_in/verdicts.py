"""All of one node's results, from what its runner left. Pure functions."""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ....module_utils._burn_in.specification import Round, Spec, Task
from ..._core.settings import Settings
from ..._core.variables.burn_in import PYTORCH
from ..._reports.model import Result, Status
from . import counters, figures, outputs, watch
from .figures import Figure, Medians
from .outputs import Sample
from .training import runs

_AGAIN = "Run burn_in.yml again"


@dataclass(frozen=True)
class Findings:
    """What is known before the node is compared with others."""

    spec: Spec
    results: tuple[Result, ...]
    figures: tuple[Figure, ...]
    retried: tuple[Sample, ...] | None  # None until there has been a second round
    whole: bool  # every round ran to its end, in this boot
    trainings: tuple[runs.Run, ...] = ()


def _cut_short(host: str, spec: Spec, rounds: Sequence[Round], boot_id: str) -> Iterator[Result]:
    """Yield a result for each way in which the run did not reach its end."""
    if boot_id != spec["boot_id"]:
        remedy = f"Find the cause with `journalctl -b -1`. {_AGAIN}"
        yield Result(host, "run", Status.FAIL, "the node restarted before the run was judged", next_step=remedy)
        return
    for status in [each["status"] for each in rounds] or [None]:
        if status is None or not status["finished"]:
            summary = f"the runner died during {status['step']}" if status else "the runner did not start"
            remedy = f"Read `journalctl -u accel-nodes-burn-in` on the node. {_AGAIN}"
            yield Result(host, "run", Status.UNKNOWN, summary, next_step=remedy)
        elif (stop := status["stop"]) and not stop["device"]:
            yield Result(host, "run", Status.UNKNOWN, f"cut short in {status['step']}: {stop['why']}", "", _AGAIN)


def _trainings(spec: Spec, stack: Mapping[str, str], rounds: Sequence[outputs.RoundFindings]) -> tuple[runs.Run, ...]:
    """Return each device's training over all rounds, with the group of devices that have to give the same hashes."""
    image = next((step[0]["image"] for step in spec["steps"] if step[0]["tool"] == PYTORCH), "")
    program = zlib.crc32(repr(spec.get("files")).encode())  # a load may have been started by another release
    return tuple(
        replace(run, group=f"{figures.like_hardware(spec, stack, run.device)}, {image}, {program}")
        for run in runs.by_device(run for each in rounds for run in each.trainings)
    )


def _without_skipped(host: str, spec: Spec, results: Sequence[Result]) -> list[Result]:
    """Put a warning in the place of each check that is skipped. A test of the fabric alone lacks nothing."""
    kept = [result for result in results if result.check not in spec["skipped"]]
    return kept + [
        Result(host, name, Status.WARN, "left out by burn_in_skip") for name in spec["skipped"] if name != "load"
    ]


def examine(
    host: str, settings: Settings, stack: Mapping[str, str], *, spec: Spec, rounds: Sequence[Round], boot_id: str
) -> Findings:
    """Judge all that needs no comparison with other nodes."""
    results = list(_cut_short(host, spec, rounds, boot_id))
    progress = [each["status"] for each in rounds if each["status"]]
    whole = not results and not any(status["stop"] for status in progress)
    first, *later = [outputs.read(host, spec, each) for each in rounds] or [outputs.RoundFindings()]
    results += first.results
    for retry in later:
        results += [
            replace(each, summary=f"on the retry, {each.summary}") for each in retry.results if not each.status.good
        ]
    if progress:
        results += watch.judge(host, spec, settings.burn_in_limits, progress)
    if rounds and all(len(each["counters"]) == 2 for each in rounds):
        results += counters.judge(
            host, spec, settings.burn_in_limits, rounds[0]["counters"][0], rounds[-1]["counters"][1]
        )
    elif whole:
        results.append(Result(host, "run", Status.UNKNOWN, "the counters were not saved", next_step=_AGAIN))
    kept = _without_skipped(host, spec, results)
    rated = tuple(figures.rate(settings, spec, stack, sample) for sample in first.samples)
    trainings = _trainings(spec, stack, [first, *later])
    return Findings(spec, tuple(kept), rated, tuple(later[0].samples) if later else None, whole, trainings)


def to_retry(findings: Findings, peers: Medians, gap: int) -> list[list[Task]]:
    """Return the steps that measure again what fell short: once, and never after a stop, as for overheating."""
    if findings.retried is not None or not findings.whole:
        return []
    ids = {each.sample.task for each in findings.figures if figures.miss(each, each.sample.value, peers, gap)}
    steps = []
    for step in findings.spec["retries"]:
        if missed := [task for task in step if task["id"] in ids]:
            steps.append(step if step[0]["tool"] == PYTORCH else missed)  # a straggler may need its neighbours' heat
    return steps


def of_figures(host: str, findings: Findings, peers: Medians, gap: int) -> list[tuple[Figure, Result]]:
    """Judge each figure among its peers."""
    again = {(sample.check, sample.device): sample for sample in findings.retried or ()}
    return [
        (each, figures.verdict(host, each, again.get((each.sample.check, each.sample.device)), peers, gap))
        for each in findings.figures
    ]


def results(host: str, findings: Findings, peers: Medians, gap: int) -> list[Result]:
    """Return the results of the load, but for the comparison of the training's hashes."""
    return [*findings.results, *(result for _, result in of_figures(host, findings, peers, gap))]
