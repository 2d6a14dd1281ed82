"""The audit's three steps. Only the first reaches a node, with one call that takes no lock."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ....module_utils._errors import Refusal
from ... import _reports
from ..._components import registry
from ..._core import redaction
from ..._core import settings as _settings
from ..._core.errors import Unreachable, anything_is_a_refusal
from ..._core.model import Fault
from ..._core.policy import Policy
from ..._core.settings import Settings
from ..._core.text import counted, some
from ..._flow import observe, store
from ..._flow.calls import Ansible, TaskResult
from ..._flow.state import HostResult, HostState, Verdict
from ..._plan import peers
from ..._reports import text
from ..._reports.digest import Digest
from ..._reports.model import Report, Result, Status, Subject
from . import adoption, cluster, findings, proposal, siblings
from .case import Case, Finding, fleet_of, refused

POLICY = Policy("audit")
_NEVER_RAN = Finding("Ansible could not run a task for this host", "See its error above", Status.UNKNOWN)


class _Observed(NamedTuple):
    result: HostResult
    obstacle: tuple[str, Finding] | None = None  # the check that it is reported under, and what kept the audit away


# Of each host
_OBSERVED = store.Key[_Observed]("audit", early=True)
_VERDICT = store.Key[TaskResult]("audit verdict", early=True)


def observe_host(ansible: Ansible, name: str) -> TaskResult:
    """Read one host's variables and state."""
    result, obstacle = HostResult(name), None
    try:
        with anything_is_a_refusal():
            observe.observe(ansible, result, ansible.read_variables(), POLICY)
    except Refusal as refusal:
        obstacle = "connection" if isinstance(refusal, Unreachable) else "inspection", refused(refusal, Status.UNKNOWN)
    _OBSERVED.of(name).put(_Observed(result, obstacle))
    return {}


def _subject(case: Case) -> Subject:
    models = Counter(registry.vendor(d["vendor"]).model(case.settings, d) for d in case.observed["accelerators"])
    hardware = ", ".join(f"{count} x {model}" for model, count in models.items()) or "no accelerator"
    return Subject(
        case.host,
        case.placement.name if case.placement.has_gate else "",
        hardware,
        case.whole_stack,
        case.health.serials,
    )


def _examine(
    works: Mapping[str, HostState], view: cluster.View, short: Mapping[str, Fault]
) -> tuple[list[Case], list[Subject], list[Result]]:
    fleet = fleet_of({host: (work.settings, work.observed) for host, work in works.items()})
    cases, subjects, results = [], [], []
    for host, work in works.items():
        try:
            with anything_is_a_refusal():  # one odd node does not end the audit of the rest
                case = Case(host, work.settings, fleet, work.placement, short.get(host))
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
                yield f"{check} {verb} {counted(len(hosts), 'node')}: {some(hosts, 12)}"


def _verdicts(digest: Digest) -> dict[str, TaskResult]:
    """ansible-playbook exits with 4 for an unreachable host, and else with 2 for a failed one."""
    outcomes: dict[str, TaskResult] = {}
    for host, cells in digest.cells.items():
        outcomes[host] = {"msg": "clean"}
        for status, flag in ((Status.FAIL, "failed"), (Status.UNKNOWN, "unreachable")):
            if checks := [check for check, cell in cells.items() if any(result.status is status for result in cell)]:
                outcomes[host] = {flag: True, "msg": f"{digest.words[status]}: {', '.join(checks)}"}
    return outcomes


def _output_settings(ansible: Ansible, works: Mapping[str, HostState]) -> Settings:
    """They are needed even when no host answered, or another variable is bad."""
    if works:
        return next(iter(works.values())).settings
    return _settings.load(
        {name: value for name, value in ansible.read_variables().items() if name == "audit_report_dir"}
    )


def _report(ansible: Ansible, hosts: Sequence[str]) -> dict[str, TaskResult]:
    works, obstacles, skipped, inspected = {}, {}, {}, {}
    for host in hosts:
        entry, obstacle = _OBSERVED.of(host).get() or _Observed(HostResult(host), ("inspection", _NEVER_RAN))
        if entry.state and not obstacle:
            inspected[host] = entry.state
        if obstacle:
            obstacles[host] = findings.result(host, *obstacle)
        elif entry.verdict is Verdict.SKIPPED:
            skipped[host] = entry.reason
        elif entry.state:
            works[host] = entry.state
            redaction.learn(entry.state.settings)
    settings = _output_settings(ansible, works)
    view = cluster.read(ansible, list(works.values()), with_workloads=bool(settings.audit_proposal))
    short = peers.shortages({host: (work.settings, work.observed) for host, work in inspected.items()}, view.others)
    works |= {host: inspected[host] for host in short if skipped.pop(host, None)}  # a whole baseboard is gone
    cases, subjects, results = _examine(works, view, short)
    parameters = {} if any(work.placement.has_gate for work in works.values()) else {"cluster": "not read"}
    parameters |= {"skipped": some(list(skipped), 12)} if skipped else {}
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
        groups = adoption.groups(cases)
        paths.append(Path(settings.audit_proposal).expanduser())
        unchecked = {r.host: r.summary for r in report.results if r.check in ("connection", "inspection")}
        proposal.write(paths[-1], proposal.render(groups, unchecked))
        ansible.say(f"\n{proposal.summary(groups)}")
    ansible.say(f"\nWrote {', '.join(map(str, paths))}")
    if len(skipped) == len(hosts):
        raise Refusal("No host has an accelerator", "one to audit", "Check --limit, or set accel_include_cpu_hosts")
    return _verdicts(Digest(report)) | {host: {"msg": f"skipped: {reason}"} for host, reason in skipped.items()}


def report(ansible: Ansible, hosts: Sequence[str]) -> TaskResult:
    try:
        with anything_is_a_refusal():
            outcomes = _report(ansible, hosts)
    except Refusal as refusal:
        outcomes = {host: {"unreachable": True, "msg": text.line(str(refusal))} for host in hosts}
    for host, outcome in outcomes.items():
        _VERDICT.of(host).put(outcome)
    return {}


def verdict(host: str) -> TaskResult:
    return _VERDICT.of(host).get() or {"unreachable": True, "msg": "The audit did not run"}
