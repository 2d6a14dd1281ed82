"""The audit's three steps. Only the first reaches a node, with one call that takes no lock."""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ....module_utils._bundle.system import System
from ....module_utils._errors import Refusal
from ... import _reports
from ..._core import ownership, redaction
from ..._core.clock import timestamp
from ..._core.errors import Unreachable, anything_is_a_refusal
from ..._core.model import Fault
from ..._core.operations import DescribeSystem
from ..._core.policy import Policy
from ..._core.settings import Settings, load
from ..._core.text import counted
from ..._flow import calls, observe, store
from ..._flow.calls import Ansible, TaskResult
from ..._flow.report import alike
from ..._flow.report.last_task import SEE_ABOVE
from ..._flow.state import NO_ACCELERATOR, HostResult, HostState, Verdict
from ..._plan import peers
from ..._redfish.inventory import Inventory
from ..._reports import text
from ..._reports.digest import Digest
from ..._reports.model import Report, Result, Status, Subject
from ..bundle import kinds
from . import adoption, cluster, findings, host_settings, proposal, servers, siblings
from .case import Case, Finding, fleet_of, refused

POLICY = Policy("audit", reads_host_settings=True)
_NEVER_RAN = Finding("Ansible could not run a task for this host", "See its error above", Status.UNKNOWN)


class _Observed(NamedTuple):
    result: HostResult
    obstacle: tuple[str, Finding] | None = None  # the check that it is reported under, and what kept the audit away


# Of each host
_OBSERVED = store.Key[_Observed]("audit", early=True)
_SERVER = store.Key[Inventory | Finding]("audit server", early=True)
_SYSTEM = store.Key[System]("audit system", early=True)
_VERDICT = store.Key[TaskResult]("audit verdict", early=True)


def observe_host(ansible: Ansible, name: str) -> TaskResult:
    """Read one host's variables and state."""
    result = HostResult(name)
    obstacle = None
    try:
        with anything_is_a_refusal():
            observe.observe(ansible, result, ansible.read_variables(), POLICY)
            if result.state and result.state.is_pending and result.state.settings.audit_kinds:
                _SYSTEM.of(name).put(calls.ask(ansible, DescribeSystem()))
    except Refusal as refusal:
        check = "connection" if isinstance(refusal, Unreachable) else "inspection"
        obstacle = check, refused(refusal, Status.UNKNOWN)
    _OBSERVED.of(name).put(_Observed(result, obstacle))
    _SERVER.of(name).put(servers.read(ansible, result.state) if result.state and result.state.is_pending else None)
    return {}


def _subject(case: Case) -> Subject:
    """Return a node's hardware and stack, as the report lists them."""
    models = Counter(device["model"] for device in case.observed["accelerators"])
    hardware = ", ".join(f"{count} x {model}" for model, count in models.items()) or "no accelerator"
    return Subject(
        case.host,
        case.placement.name if case.placement.has_gate else "",
        hardware,
        case.whole_stack,
        case.health.serials,
    )


def _examine(
    hosts: Mapping[str, HostState], view: cluster.View, shortages: Mapping[str, Fault]
) -> tuple[list[Case], list[Subject], list[Result]]:
    """Run every check, on each host by itself and then beside its siblings."""
    fleet = fleet_of({name: (host.settings, host.observed) for name, host in hosts.items()})
    cases, subjects, results = [], [], []
    for name, host in hosts.items():
        try:
            with anything_is_a_refusal():  # one odd node does not end the audit of the rest
                case = Case(
                    name, host.settings, fleet, host.placement, shortages.get(name), observed_at=host.observed_at
                )
                subject = _subject(case)
                results += [*findings.of_case(case), *findings.images(case)]
        except Refusal as refusal:
            subjects.append(Subject(name))
            results.append(findings.result(name, "inspection", refused(refusal, Status.UNKNOWN)))
        else:
            cases.append(case)
            subjects.append(subject)
    results += [*siblings.stacks(cases), *siblings.firmware(cases), *host_settings.results(cases)]
    results += servers.results(cases, {case.host: _SERVER.of(case.host).get() for case in cases})
    return cases, subjects, results + [findings.result(name, "cluster", each) for name, each in view.findings.items()]


def _image_lines(results: Sequence[Result]) -> Iterator[str]:
    """Yield, for each of audit_images, the nodes that can and cannot run it."""
    words = {Status.PASS: "runs on", Status.WARN: "is untested on", Status.FAIL: "cannot run on"}
    for check in dict.fromkeys(result.check for result in results if result.check.startswith("image ")):
        for status, verb in words.items():
            if hosts := [result.host for result in results if (result.check, result.status) == (check, status)]:
                yield f"{check} {verb} {counted(len(hosts), 'node')}: {alike.named(hosts, 12)}"


def _owner_lines(cases: Sequence[Case]) -> Iterator[str]:
    """Yield who owns what, for the nodes on which someone else owns a part."""
    hosts = defaultdict(list)
    for case in cases:
        if any(owner.is_other for owner in case.owners.values()):
            hosts[ownership.describe(case.owners)].append(case.host)
    for description, names in hosts.items():
        yield f"Owners on {alike.named(names, 12)}:"
        yield from (f"  {line}" for line in description.split("; "))


def _verdicts(digest: Digest) -> dict[str, TaskResult]:
    """Return each host's task result. ansible-playbook exits with 4 if any is unreachable, else 2 if any failed."""
    outcomes: dict[str, TaskResult] = {}
    for host, cells in digest.cells.items():
        outcomes[host] = {"msg": "clean"}
        for status, flag in ((Status.FAIL, "failed"), (Status.UNKNOWN, "unreachable")):
            if checks := [check for check, cell in cells.items() if any(result.status is status for result in cell)]:
                outcomes[host] = {flag: True, "msg": SEE_ABOVE, "verdict": digest.words[status], "checks": checks}
    return outcomes


def _output_settings(ansible: Ansible, hosts: Mapping[str, HostState]) -> Settings:
    """Return the settings that say where the report goes, even when no host answered or another variable is bad."""
    if hosts:
        return next(iter(hosts.values())).settings
    return load({name: value for name, value in ansible.read_variables().items() if name == "audit_report_dir"})


def _describe_kinds(
    ansible: Ansible, path: Path, hosts: Mapping[str, HostState], skipped: Sequence[str], view: cluster.View
) -> None:
    for host in hosts.values():
        host.observed.pop("host_settings", None)  # no stack depends on them, and the file leaves the site
    systems = ((host, _SYSTEM.of(name).get()) for name, host in hosts.items())
    found = kinds.describe((host, system, view.versions.get(host.name, "")) for host, system in systems if system)
    kinds.write(path, found, skipped)
    ansible.say(f"Described {counted(len(found), 'kind')} of node in {path}")


def _publish(ansible: Ansible, settings: Settings, audit: Report, cases: Sequence[Case]) -> None:
    """Print the report, and write its files and the proposal."""
    remarks = host_settings.unread_lines(cases), _owner_lines(cases), _image_lines(audit.results)
    paragraphs = (_reports.terminal(audit), *map("\n".join, remarks))
    ansible.say("\n\n".join(filter(None, paragraphs)))
    paths = _reports.publish(audit, Path(settings.audit_report_dir).expanduser(), ("json", "html", "csv"))
    if settings.audit_proposal:
        groups = adoption.groups(cases)
        paths.append(Path(settings.audit_proposal).expanduser())
        unchecked = {each.host: each.summary for each in audit.results if each.check in ("connection", "inspection")}
        proposal.write(paths[-1], proposal.render(groups, unchecked))
        ansible.say(f"\n{proposal.summary(groups)}")
    ansible.say(f"\nWrote {', '.join(map(str, paths))}")


def _report(ansible: Ansible, names: Sequence[str]) -> dict[str, TaskResult]:
    """Audit the observed hosts, publish the report, and return each host's verdict."""
    hosts, obstacles, skipped, inspected = {}, {}, {}, {}
    for name in names:
        result, obstacle = _OBSERVED.of(name).get() or _Observed(HostResult(name), ("inspection", _NEVER_RAN))
        if result.state and not obstacle:
            inspected[name] = result.state
        if obstacle:
            obstacles[name] = findings.result(name, *obstacle)
        elif result.verdict is Verdict.SKIPPED:
            skipped[name] = result.reason
        elif result.state:
            hosts[name] = result.state
            redaction.learn(result.state.settings)
    settings = _output_settings(ansible, hosts)
    view = cluster.read(ansible, list(hosts.values()), with_workloads=bool(settings.audit_proposal))
    shortages = peers.shortages({name: (host.settings, host.observed) for name, host in inspected.items()}, view.others)
    for name in shortages:
        if skipped.pop(name, None):  # it was taken for a CPU host, since a whole baseboard is gone
            hosts[name] = inspected[name]
    cases, subjects, results = _examine(hosts, view, shortages)
    parameters = {} if any(host.placement.has_gate for host in hosts.values()) else {"cluster": "not read"}
    if skipped:
        parameters["skipped"] = alike.named(skipped, 12)
    audit = Report(
        kind="audit",
        created=timestamp(time.time()),
        subjects=(*subjects, *map(Subject, obstacles)),
        results=(*results, *obstacles.values()),
        parameters=parameters,
    )
    _publish(ansible, settings, audit, cases)
    if hosts and settings.audit_kinds:
        _describe_kinds(ansible, Path(settings.audit_kinds).expanduser(), hosts, list(skipped), view)
    if len(skipped) == len(names):
        if reasons := set(skipped.values()) - {NO_ACCELERATOR}:
            raise Refusal(f"Every host is skipped. {min(reasons).rstrip('.')}", "one to audit", "Check --limit")
        raise Refusal("No host has an accelerator", "one to audit", "Check --limit, or set accel_include_cpu_hosts")
    return _verdicts(Digest(audit)) | {name: {"msg": f"skipped: {reason}"} for name, reason in skipped.items()}


def report(ansible: Ansible, names: Sequence[str]) -> TaskResult:
    """Report on all hosts, and keep each one's verdict. If the report itself fails, no host counts as checked."""
    try:
        with anything_is_a_refusal():
            outcomes = _report(ansible, names)
    except Refusal as refusal:
        ansible.say(text.line(str(refusal)))
        outcomes = {name: {"unreachable": True, "msg": SEE_ABOVE} for name in names}
    for name, outcome in outcomes.items():
        _VERDICT.of(name).put(outcome)
    return {}


def verdict(name: str) -> TaskResult:
    """Return the task result that gives the host's verdict to Ansible."""
    return _VERDICT.of(name).get() or {"unreachable": True, "msg": "The audit did not run"}
