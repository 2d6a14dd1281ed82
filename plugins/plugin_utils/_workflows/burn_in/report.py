"""Gathering every node's results into one report."""

from __future__ import annotations

import os
import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ....module_utils._errors import Refusal
from ....module_utils._system.secrets import scrub
from ... import _reports
from ..._components import registry
from ..._core.clock import timestamp
from ..._core.model import Fault
from ..._core.plans import model_names
from ..._core.settings import Settings
from ..._core.text import some
from ..._flow import store
from ..._flow.state import HostResult, HostState, Verdict
from ..._reports.digest import sentence
from ..._reports.model import Report, Result, Status, Subject, with_shared_texts
from . import extract, identities, keys
from .training import comparison


class _Node(NamedTuple):
    """What the report needs of a host. It takes the place of the host's state, which is too large to hold for all."""

    result: HostResult  # without its state
    subject: Subject
    faults: Sequence[Result] = ()  # for which its plan keeps it out
    origin: extract.Origin | None = None  # if it has been observed


def _directory(settings: Settings) -> Path:
    return Path(settings.burn_in_report_dir).expanduser().resolve()


def require_writable(settings: Settings) -> None:
    """Refuse a directory in which no report can be written: now, rather than after three days."""
    directory = _directory(settings)
    nearest = next(path for path in (directory, *directory.parents) if os.path.lexists(path))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        found = f"Reports cannot be written below {nearest}"
        raise Refusal(found, "a writable directory on the controller", "Set burn_in_report_dir")


def reason(results: Iterable[Result]) -> str:
    """Say why these results do not pass, failures first. The text is empty for a pass.

    Each check is named before any is repeated, so that one which fails on every device does not hide the others.
    """
    repeats: Counter[str] = Counter()
    ranked = []
    for result in results:
        if not result.status.good:
            ranked.append(((result.status is not Status.FAIL, repeats[result.check]), result))
            repeats[result.check] += 1
    bad = [result for _, result in sorted(ranked, key=lambda pair: pair[0])]
    texts = [str(Fault(result.check, scrub(sentence(result))[:160], result.device)) for result in bad]
    return some(texts, 5, separator="; ")


def of_faults(host: str, faults: Iterable[Fault]) -> list[Result]:
    """Turn verification's faults into results."""
    remedy = "Repair the node, and run burn_in.yml again"
    return [Result(host, "health", Status.FAIL, f"{f.check}: {f.message}", f.device or "", remedy) for f in faults]


def _results(node: _Node, kept: Sequence[Result]) -> list[Result]:
    """Return a host's results. One that did not succeed has one that says so, however far it came."""
    host, results = node.result, [*kept, *node.faults]
    if not reason(results) and not (kept and host.succeeded):
        status = Status.FAIL if host.verdict is Verdict.FAILED else Status.UNKNOWN
        summary = f"{host.verdict_text.lower()}: {host.reason}"
        results.append(Result(host.name, "release" if kept else "run", status, summary))
    return results


def _subject(host: HostState) -> Subject:
    models = "+".join(model_names(host.observed))
    hardware = f"{len(host.observed['accelerators'])} x {models}" if models else ""
    node = host.placement.name if host.placement.has_gate else ""
    stack, machine = with_shared_texts(registry.observed_stack(host.observed)), host.observed["machine"]
    adapters = keys.ADAPTERS.of(host.name).get() or {}
    parts = tuple(map(with_shared_texts, identities.of_node(host.observed, adapters)))
    return Subject(
        host.name, node, hardware, stack, host.health().serials, machine["product"], machine["serial"], parts
    )


def _node(result: HostResult) -> _Node:
    """Return what the report needs of a host."""
    if (host := result.state) is None:
        return _Node(result, Subject(result.name))
    faults = of_faults(host.name, host.plan.faults) if host.plan and host.plan.quarantine_reason else ()
    return _Node(result.without_state(), _subject(host), faults, extract.origin_of(host))


def _is_covered(host: HostResult, *, alone: bool) -> bool:
    """Tell whether a host belongs in the report."""
    if alone:
        return host.verdict is not Verdict.SKIPPED
    return bool(_judged(host.name).results)


def _judged(host: str) -> keys.Judged:
    """Read a host's results from the store."""
    return keys.JUDGED.of(host).get() or keys.Judged()


def _of_one_node(node: _Node, kept: keys.Judged, common: Report) -> Report:
    """Return the report about one host, with the identity of the device in each finding."""
    host, subject = node.result, node.subject
    results = identities.named(_results(node, kept.results), subject.devices, subject.server_serial)
    if host.verdict is Verdict.FAILED:
        results += identities.missing(host.name, subject.devices, subject.server_serial)
    parameters = {"level": kept.level or "it failed before the end of any load"}
    return replace(common, subjects=(subject,), results=tuple(results), parameters=parameters)


def _disputed(hosts: Sequence[HostResult], everyone: Sequence[str]) -> dict[str, list[Result]]:
    """Return by host what the later waves hold against those that were released with too few hashes to compare with."""
    released = [host.name for host in hosts if host.verdict is Verdict.VERIFIED and keys.TRAINING.of(host.name).get()]
    outcomes = comparison.compare(keys.trainings_of(everyone)) if released else {}
    return {name: [each for each in outcomes[name].results if not each.status.good] for name in released}


def _overrule(
    hosts: Sequence[HostResult], disputed: Mapping[str, list[Result]], judged: dict[str, keys.Judged]
) -> None:
    """Fail each released host that the later waves dispute, both here and in the store."""
    for host in hosts:
        if wrong := disputed.get(host.name):
            step = "Run burn_in.yml on it together with two more nodes of its kind"
            is_outvoted = any(each.status is Status.FAIL for each in wrong)
            verdict, how = (Verdict.FAILED, "outvote") if is_outvoted else (Verdict.INTERRUPTED, "dispute")
            host.end(verdict, f"It is back in service, but later waves {how} it: {reason(wrong)}. {step}.")
            stored = store.load(host.name)
            stored.end(verdict, host.reason)
            store.save(stored)
            others = [each for each in judged[host.name].results if each.check != wrong[0].check]
            results = [*others, *(replace(each, next_step=step) for each in wrong)]
            judged[host.name] = judged[host.name]._replace(results=results)


def _write(report: Report, of_nodes: Sequence[tuple[_Node, Report]], settings: Settings) -> list[str]:
    """Write the report and the folders of the failed nodes, and return the lines that say where they are."""
    directory = _directory(settings) / f"burn-in-{report.created.replace(':', '').replace('-', '')}"
    lines = [f"Report: {path}" for path in _reports.publish(report, directory)]
    everyone = {name for node, _ in of_nodes if node.origin for name in node.origin.names}
    folders = [
        extract.write(directory, own, node.origin, everyone)
        for node, own in of_nodes
        if node.origin and node.result.verdict is Verdict.FAILED
    ]
    if folders:
        lines.append(f"For the vendor: {folders[0].parent}, with {some([each.name for each in folders], 8)}")
    return lines


def publish(hosts: Sequence[HostResult], *, alone: bool) -> str:
    """Write the report, and return the text for the terminal. `alone` is for burn_in.yml, which covers every host."""
    names, nodes = [], []
    for host in hosts:
        names.append(host.name)
        if _is_covered(host, alone=alone):
            nodes.append(_node(host))
    if not nodes:
        return ""
    covered = [node.result for node in nodes]
    # Reading these two takes much memory for a moment, so they come before the results fill it.
    disputed = _disputed(covered, names)
    links = tuple(keys.LINKS.get() or ())
    judged = {name: _judged(name) for name in names}
    _overrule(covered, disputed, judged)
    levels = sorted({each.level for each in judged.values() if each.level})
    parameters = {"level": "; ".join(levels)} if levels else {}
    common = Report("burn-in", timestamp(time.time()), (), (), parameters=parameters)
    of_nodes = [(node, _of_one_node(node, judged.pop(node.result.name), common)) for node in nodes]
    report = replace(
        common,
        subjects=tuple(subject for _, own in of_nodes for subject in own.subjects),
        results=tuple(result for _, own in of_nodes for result in own.results),
        links=links,
        methods=dict(keys.METHODS.get() or {}),
    )
    text = _reports.terminal(report)
    settings = next(host.state.settings for host in hosts if host.state)
    try:
        return "\n".join([text, *_write(report, of_nodes, settings)])
    except Refusal as refusal:  # the verdicts are on the nodes already, and the lock is still to be released
        return f"{text}\n{refusal}"
