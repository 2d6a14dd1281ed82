"""The audit's three steps. Only the first reaches a node, with one call that takes no lock."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ....module_utils._errors import Refusal
from ... import _reports
from ..._components import registry
from ..._core import redaction
from ..._core import settings as _settings
from ..._core.model import Fault
from ..._core.settings import Settings
from ..._flow import observe, store
from ..._flow.guards import anything_is_a_refusal
from ..._flow.session import Ansible, Unreachable
from ..._flow.store import Entry, Verdict, Work
from ..._plan import peers
from ..._reports import text
from ..._reports.digest import Digest
from ..._reports.model import Report, Result, Status, Subject
from . import adoption, cluster, findings, proposal, siblings
from .case import Case, Finding, fleet_of, refused

Outcome = dict[str, Any]
_NEVER_RAN = Finding("Ansible could not run a task for this host", "See its error above", Status.UNKNOWN)


def first(ansible: Ansible, host: str, read: Callable[[], Mapping[str, Any]]) -> Outcome:
    entry, obstacle = Entry(host), None
    try:
        with anything_is_a_refusal():
            observe.observe(ansible, entry, read(), "audit", frozenset())
    except Refusal as refusal:
        obstacle = "connection" if isinstance(refusal, Unreachable) else "inspection", refused(refusal, Status.UNKNOWN)
    store.put(f"audit {host}", (entry, obstacle))
    return {}


def _subject(case: Case) -> Subject:
    models = Counter(registry.of_vendor(d["vendor"]).model(case.settings, d) for d in case.observed["accelerators"])
    hardware = ", ".join(f"{count} x {model}" for model, count in models.items()) or "no accelerator"
    return Subject(case.host, case.node.name if case.node else "", hardware, case.whole_stack, case.health.serials)


def _examine(
    works: Mapping[str, Work], view: cluster.View, short: Mapping[str, Fault]
) -> tuple[list[Case], list[Subject], list[Result]]:
    fleet = fleet_of({host: (work.settings, work.observed) for host, work in works.items()})
    cases, subjects, results = [], [], []
    for host, work in works.items():
        try:
            with anything_is_a_refusal():  # one odd node does not end the audit of the rest
                case = Case(host, work.settings, fleet, view.nodes.get(host), short.get(host))
                subject, own = _subject(case), [*findings.of_case(case), *findings.images(case)]
        except Refusal as refusal:
            subjects.append(Subject(host))
            results.append(findings.result(host, "inspection", refused(refusal, Status.UNKNOWN)))
        else:
            cases.append(case)
            subjects.append(subject)
            results += own
    results += [*siblings.stacks(cases), *siblings.firmware(cases)]
    return cases, subjects, results + [findings.result(host, "cluster", each) for host, each in view.findings.items()]


def _image_lines(results: Sequence[Result]) -> Iterator[str]:
    words = {Status.PASS: "runs on", Status.WARN: "is untested on", Status.FAIL: "cannot run on"}
    for check in dict.fromkeys(result.check for result in results if result.check.startswith("image ")):
        for status, verb in words.items():
            if hosts := [result.host for result in results if (result.check, result.status) == (check, status)]:
                yield f"{check} {verb} {text.counted(len(hosts), 'node')}: {text.some(hosts, 12)}"


def _verdicts(digest: Digest) -> dict[str, Outcome]:
    """ansible-playbook exits with 4 for an unreachable host, and else with 2 for a failed one."""
    outcomes: dict[str, Outcome] = {}
    for host, cells in digest.cells.items():
        outcomes[host] = {"msg": "clean"}
        for status, flag in ((Status.FAIL, "failed"), (Status.UNKNOWN, "unreachable")):
            if checks := [check for check, cell in cells.items() if any(result.status is status for result in cell)]:
                outcomes[host] = {flag: True, "msg": f"{digest.words[status]}: {', '.join(checks)}"}
    return outcomes


def _output_settings(works: Mapping[str, Work], read: Callable[[], Mapping[str, Any]]) -> Settings:
    """They are needed even when no host answered, or another variable is bad."""
    if works:
        return next(iter(works.values())).settings
    return _settings.load({name: value for name, value in read().items() if name == "audit_report_dir"})


def _report(ansible: Ansible, hosts: Sequence[str], read: Callable[[], Mapping[str, Any]]) -> dict[str, Outcome]:
    works, obstacles, skipped, inspected = {}, {}, {}, {}
    for host in hosts:
        entry, obstacle = store.get(f"audit {host}") or (Entry(host), ("inspection", _NEVER_RAN))
        if entry.work and not obstacle:
            inspected[host] = entry.work
        if obstacle:
            obstacles[host] = findings.result(host, *obstacle)
        elif entry.verdict is Verdict.SKIPPED:
            skipped[host] = entry.reason
        elif entry.work:
            works[host] = entry.work
            redaction.learn(entry.work.settings)
    settings = _output_settings(works, read)
    view = cluster.read(ansible, works, with_pods=bool(settings.audit_proposal))
    short = peers.shortages({host: (work.settings, work.observed) for host, work in inspected.items()}, view.others)
    works |= {host: inspected[host] for host in short if skipped.pop(host, None)}  # a whole baseboard is gone
    cases, subjects, results = _examine(works, view, short)
    parameters = {} if view.nodes else {"cluster": "not read"}
    parameters |= {"skipped": text.some(list(skipped), 12)} if skipped else {}
    report = Report(
        kind="audit",
        created=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        subjects=(*subjects, *map(Subject, obstacles)),
        results=(*results, *obstacles.values()),
        parameters=parameters,
    )
    ansible.say("\n\n".join(filter(None, (_reports.terminal(report), "\n".join(_image_lines(results))))))
    paths = _reports.publish(report, Path(settings.audit_report_dir).expanduser(), ("json", "html", "csv"))
    if settings.audit_proposal:
        groups = adoption.groups(cases, view.running)
        paths.append(Path(settings.audit_proposal).expanduser())
        unchecked = {r.host: r.summary for r in report.results if r.check in ("connection", "inspection")}
        proposal.write(paths[-1], proposal.render(groups, unchecked))
        ansible.say(f"\n{proposal.summary(groups)}")
    ansible.say(f"\nWrote {', '.join(map(str, paths))}")
    if len(skipped) == len(hosts):
        raise Refusal("No host has an accelerator", "one to audit", "Check --limit, or set accel_include_cpu_hosts")
    return _verdicts(Digest(report)) | {host: {"msg": f"skipped: {reason}"} for host, reason in skipped.items()}


def report(ansible: Ansible, hosts: Sequence[str], read: Callable[[], Mapping[str, Any]]) -> Outcome:
    try:
        with anything_is_a_refusal():
            outcomes = _report(ansible, hosts, read)
    except Refusal as refusal:
        outcomes = {host: {"unreachable": True, "msg": text.line(str(refusal))} for host in hosts}
    for host, outcome in outcomes.items():
        store.put(f"audit verdict {host}", outcome)
    return {}


def verdict(host: str) -> Outcome:
    outcome: Outcome = store.get(f"audit verdict {host}") or {"unreachable": True, "msg": "The audit did not run"}
    return outcome
