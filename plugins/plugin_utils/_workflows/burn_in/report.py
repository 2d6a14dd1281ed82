"""Gathering every node's results into one report."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from ....module_utils._errors import Refusal
from ....module_utils._system.secrets import scrub
from ... import _reports
from ..._components import health
from ..._core.model import Fault
from ..._core.settings import Settings
from ..._flow import store
from ..._flow.store import Entry, Verdict
from ..._plan.target import model_names, observed_stack
from ..._reports.model import Report, Result, Status, Subject

LINKS = "burn-in links"


def stamp(seconds: float | None = None) -> str:
    """Spell a time, or the present one, in ISO 8601."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def _directory(settings: Settings) -> Path:
    return Path(settings.burn_in_report_dir).expanduser().resolve()


def require_writable(settings: Settings) -> None:
    """Now, rather than after three days."""
    directory = _directory(settings)
    nearest = next(path for path in (directory, *directory.parents) if os.path.lexists(path))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        found = f"Reports cannot be written below {nearest}"
        raise Refusal(found, "a writable directory on the controller", "Set burn_in_report_dir")


def keep(host: str, results: Sequence[Result], level: str) -> None:
    store.put(f"burn-in results {host}", (tuple(results), level))


def reason(results: Iterable[Result]) -> str:
    """Empty for a pass."""
    bad = sorted((r for r in results if not r.status.good), key=lambda r: r.status is not Status.FAIL)
    texts = [str(Fault(result.check, scrub(result.summary)[:160], result.device)) for result in bad]
    return "; ".join(texts[:5]) + (f"; and {len(texts) - 5} more" if len(texts) > 5 else "")


def of_faults(host: str, faults: Iterable[Fault]) -> list[Result]:
    remedy = "Repair the node, and run burn_in.yml again"
    return [Result(host, "health", Status.FAIL, f"{f.check}: {f.message}", f.device or "", remedy) for f in faults]


def _results(entry: Entry, kept: Sequence[Result]) -> list[Result]:
    """A host that did not succeed has a result that says so, however far it came."""
    results = list(kept)
    if entry.work and entry.work.plan and entry.work.plan.condemned:
        results += of_faults(entry.host, entry.work.plan.faults)
    if not reason(results) and not (kept and entry.verdict and entry.verdict.good):
        status = Status.FAIL if entry.verdict is Verdict.FAILED else Status.UNKNOWN
        summary = f"{entry.verdict.value.lower() if entry.verdict else 'no verdict'}: {entry.reason}"
        results.append(Result(entry.host, "release" if kept else "run", status, summary))
    return results


def _subject(entry: Entry) -> Subject:
    if (work := entry.work) is None:
        return Subject(entry.host)
    models = "+".join(model_names(work.settings, work.observed))
    hardware = f"{len(work.observed['accelerators'])} x {models}" if models else ""
    serials = health.judge(work.settings, work.observed).serials
    return Subject(entry.host, work.node.name if work.node else "", hardware, observed_stack(work.observed), serials)


def publish(entries: Sequence[Entry], *, alone: bool) -> str:
    """Gives the text for the terminal. `alone` is for burn_in.yml, which accounts for every host."""
    works = [entry.work for entry in entries if entry.work]
    kept = {entry.host: store.get(f"burn-in results {entry.host}") or ((), "") for entry in entries}
    covered = [e for e in entries if (e.verdict is not Verdict.SKIPPED if alone else kept[e.host][0])]
    if not covered:
        return ""
    ran = sorted({level for _, level in kept.values() if level})
    report = Report(
        kind="burn-in",
        created=stamp(),
        subjects=tuple(map(_subject, covered)),
        results=tuple(result for entry in covered for result in _results(entry, kept[entry.host][0])),
        links=tuple(store.get(LINKS) or ()),
        parameters={"level": "; ".join(ran)} if ran else {},
    )
    text, directory = _reports.terminal(report), _directory(works[0].settings)
    name = f"burn-in-{report.created.replace(':', '').replace('-', '')}"
    try:
        paths = _reports.publish(report, directory / name)
    except Refusal as refusal:  # the verdicts are on the nodes already, and the lock is still to be released
        return f"{text}\n{refusal}"
    return "\n".join([text, *(f"Report: {path}" for path in paths)])
