"""Each host's result and the run's, as plain data: for the fact `accel_result`, the hooks and `accel_result_file`."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, TypedDict, cast

from ...module_utils._errors import Refusal
from .._core import redaction
from .._core.clock import timestamp
from .._core.pod_notes import Evictions, PodNote
from . import store
from .state import HostResult, HostState, Run, Verdict

FORMAT = 1
Outcome = Literal["running", "finished", "stopped"]


class VersionChange(TypedDict):
    old: str | None
    new: str | None


class OfHost(TypedDict):
    node: str | None  # its name in its scheduler
    verdict: str | None  # None while the host is at work
    succeeded: bool
    already_out: bool
    reason: str
    wave: int | None
    stack: dict[str, str]
    changes: dict[str, VersionChange]
    changed: list[str]
    plan: list[str]
    drained: bool
    evicted: list[str]
    notes: list[str]


class OfRun(TypedDict):
    format: int
    kind: str | None
    check_mode: bool
    run: str
    started: str
    ended: str | None
    outcome: Outcome
    totals: dict[str, int]
    failed: list[str]
    already_out: list[str]
    waves: list[list[str]]
    cluster: list[str]
    hosts: dict[str, OfHost]


OF_THE_RUN = store.Key[OfRun]("result of the run")


def _version_changes(host: HostState) -> dict[str, VersionChange]:
    """Return the versions that have moved, or those that are to move while the host has no verdict."""
    stack = host.plan.host.stack if host.is_pending and host.plan else host.stack
    return {part: {"old": old, "new": new} for part, (old, new) in host.versions_on_the_way_to(stack).items()}


def of_host(result: HostResult) -> OfHost:
    """Describe a host as it stands. In check mode that is what the plan foretells."""
    host = result.state
    plan = host.plan if host else None
    evicted, notes = result.evicted, [note for note in result.notes if not isinstance(note, PodNote)]
    if plan and result.verdict is Verdict.WOULD_CHANGE:
        foretold = [*plan.host.notes, *result.notes]
        evicted = [pod for note in foretold if isinstance(note, Evictions) for pod in note.pods]
        notes = [str(note) for note in foretold if not isinstance(note, Evictions)]
    verdict = None if host and host.awaits_release else result.verdict  # which is only for a hook that never ends
    described = OfHost(
        node=host.placement.name if host and host.placement.has_gate else None,
        verdict=verdict.value if verdict else None,
        succeeded=result.succeeded,
        already_out=result.was_out and result.verdict in (Verdict.FAILED, Verdict.SKIPPED),
        reason=result.reason if verdict else "",
        wave=result.planned_wave,
        stack=host.stack if host else {},
        changes=_version_changes(host) if host else {},
        changed=list(dict.fromkeys(result.done)),
        plan=result.planned_changes,
        drained=result.was_drained,
        evicted=list(dict.fromkeys(evicted)),
        notes=list(dict.fromkeys(notes)),
    )
    return cast(OfHost, redaction.scrubbed(described))


def of_run(run: Run, results: Iterable[HostResult], *, check_mode: bool, ended: float | None = None) -> OfRun:
    """Describe a run. It has finished if each host has succeeded, or was out for repair before it began."""
    kind: str | None = None
    hosts: dict[str, OfHost] = {}
    totals: Counter[str] = Counter()
    for result in results:  # once, since each may be read from the store
        if result.state:
            kind = kind or result.state.policy.name
        if ended:
            hosts[result.name] = of_host(result)
            totals[result.verdict_text] += 1
    failed = [name for name, host in hosts.items() if not (host["succeeded"] or host["already_out"])]
    outcome: Outcome = "stopped" if failed else "finished"
    return OfRun(
        format=FORMAT,
        kind=kind,
        check_mode=check_mode,
        run=run.holder.name,
        started=timestamp(run.started),
        ended=timestamp(ended) if ended else None,
        outcome=outcome if ended else "running",
        totals=dict(totals),
        failed=failed,
        already_out=[name for name, host in hosts.items() if host["already_out"]],
        waves=[list(wave) for wave in run.planned_waves],
        cluster=run.shared,
        hosts=hosts,
    )


def write(path: Path, result: OfRun) -> None:
    """Write the result file, so that a reader sees the old one or the new one and never half of one."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    remedy = "Name a file in a directory of the controller that you may write to"
    try:
        if path.exists() and not path.is_file():
            raise Refusal(f"accel_result_file names {path}, which is no regular file", "", remedy)
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_text(json.dumps(result, indent=1) + "\n")
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise Refusal(
            f"accel_result_file names {path}, which cannot be written: {error.strerror}", "", remedy
        ) from error
