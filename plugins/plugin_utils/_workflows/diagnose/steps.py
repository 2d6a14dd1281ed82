"""diagnose.yml's steps. None of them changes a node or the cluster, or takes a lock."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field

from ....module_utils._errors import Refusal
from ....module_utils._system import secrets
from ..._components.audit_support import Cause
from ..._core.errors import anything_is_a_refusal, refusing
from ..._core.policy import Policy
from ..._flow import observe, store, survey
from ..._flow.calls import Ansible, TaskResult, require_success
from ..._flow.report import alike
from ..._flow.report.last_task import SEE_ABOVE
from ..._flow.state import HostResult, HostState, pending
from ..._kube.api import Api, Object
from ..._kube.pods import Pod
from ..._schedulers.base import Placement
from ..._schedulers.kubernetes.placement import NodePlacement, in_cluster, node_of, pods_of
from ..._schedulers.kubernetes.scheduler import Kubernetes
from . import advice, archive, cluster, event_log, workload
from .host import host_causes

POLICY = Policy("diagnose")
# Of each host
_LOGS = store.Key[dict[str, str]]("logs", early=True)
_NEWS = store.Key[event_log.News]("event log", early=True)
_CAUSES = store.Key[list[str]]("causes", early=True)


@dataclass
class _Findings:
    causes: dict[str, list[Cause]] = field(default_factory=dict)  # by host, or by `pod NAMESPACE/NAME`
    pods: list[Object] = field(default_factory=list)

    def add(self, subject: str, *causes: Cause) -> None:
        self.causes[subject] = list(dict.fromkeys([*self.causes.get(subject, []), *causes]))

    def text(self) -> str:
        """Return a paragraph for each subject, with its causes indented. Those with the same causes share one."""
        subjects = defaultdict(list)
        for subject, found in self.causes.items():
            subjects[tuple(found)].append(subject)
        blocks = []
        for causes, names in subjects.items():
            lines = [str(cause) for cause in causes] or ["No cause found."]
            blocks.append("\n".join([alike.named(names), *lines]).replace("\n", "\n  "))
        return "\n\n".join(blocks)


def _unchecked(refusal: object) -> Cause:
    return Cause("could not check", str(refusal), "Fix the cause, and run again")


def observe_host(ansible: Ansible, name: str) -> TaskResult:
    """Read one host's variables, state and logs."""
    result = HostResult(name)
    try:
        with anything_is_a_refusal():
            observe.observe(ansible, result, ansible.read_variables(), POLICY)
        if result.verdict is None and result.state:
            options = {"wary": True} if "hung" in result.state.observed else {}
            require_success(answer := ansible.module("accel.nodes._support_logs", options))
            _NEWS.of(name).put(news := event_log.read(ansible, result.state))
            _LOGS.of(name).put(answer["texts"] | ({"bmc-events.txt": news.entries} if news.entries else {}))
    except Refusal as refusal:
        result.refuse(refusal)
    store.save(result)
    return {}


def _examine_pod(
    api: Api, name: str, hosts: Sequence[HostState], offered: Mapping[str, int], findings: _Findings
) -> None:
    """Add the causes of diagnose_pod, with those of its node."""
    subject = f"pod {name}"
    raw = api.get("/api/v1/namespaces/{}/pods/{}".format(*name.split("/")))
    if raw is None:
        findings.add(subject, Cause("no such pod", f"The cluster has no pod {name}", "Correct diagnose_pod"))
        return
    findings.pods.append(raw)
    findings.add(subject, *(list(workload.unschedulable(raw, offered)) or workload.scheduler_says(raw)))
    where = raw["spec"].get("nodeName")
    if host := next((each for each in hosts if each.placement.has_gate and each.placement.name == where), None):
        classes = api.items("/apis/node.k8s.io/v1/runtimeclasses")
        handlers = {each["metadata"]["name"]: each["handler"] for each in classes}
        findings.add(
            subject, *workload.on_its_node(raw, host.settings, host.observed, handlers), *findings.causes[host.name]
        )
    elif where:
        findings.add(subject, _unchecked(f"Its Node {where} is not among the hosts of this run"))


def _examine_cluster(api: Api, joined: Sequence[HostState], members: Sequence[Placement], findings: _Findings) -> None:
    """Add the causes of each Node, and those of diagnose_pod or else of every Pending pod."""
    offered = workload.advertised([in_cluster(member).node for member in members])
    daemon_sets = list(api.items("/apis/apps/v1/daemonsets"))
    for host in joined:
        if isinstance(placement := host.placement, NodePlacement):
            findings.add(host.name, *cluster.causes(host.settings, host.observed, placement, daemon_sets))
        findings.causes[host.name] = advice.adapted(host, findings.causes[host.name])
    if name := joined[0].settings.diagnose_pod:
        _examine_pod(api, name, joined, offered, findings)
        return
    for raw in api.items("/api/v1/pods", field_selector="status.phase=Pending"):
        if causes := list(workload.unschedulable(raw, offered)):
            findings.pods.append(raw)
            findings.add(f"pod {Pod.parse(raw)}", *causes)


def _needs_handler(host: HostState) -> bool:
    """Tell whether pods get the host's accelerators through a runtime handler, as far as its operators show."""
    other = host.placement.operators.with_plugin if isinstance(host.placement, NodePlacement) else None
    return other is None or other.runtime_class is not None


def _examine(results: Sequence[HostResult]) -> _Findings:
    """Return the causes of every host, and of the cluster that they have joined."""
    hosts = pending(results)
    joined = [host for host in hosts if host.observed["activity"]["joined"]]
    scheduler, members = Kubernetes(), []
    if joined:  # first, since it tells who owns each part of a host
        with refusing(*joined):
            members = survey.place(scheduler, joined)
    findings = _Findings()
    for host in hosts:
        try:
            findings.add(host.name, *host_causes(host.settings, host.observed, needs_handler=_needs_handler(host)))
        except Refusal as refusal:
            findings.add(host.name, _unchecked(refusal))
        if not host.observed["activity"]["joined"]:
            with refusing(host):
                findings.causes[host.name] = advice.adapted(host, findings.causes[host.name])
            findings.add(host.name, Cause("not joined", "The host is in no cluster", "Join it, and run node_setup.yml"))
    if any(host.is_pending for host in joined) or members:
        with refusing(*joined):
            _examine_cluster(scheduler.connection, joined, members, findings)
    for result in results:
        if result.failed:
            findings.add(result.name, _unchecked(result.reason))
    return findings


def _archive_members(hosts: Sequence[HostState], findings: _Findings) -> Iterator[tuple[str, str]]:
    """Yield the name and the text of each file of the support archive."""
    causes = {subject: list(map(asdict, each)) for subject, each in findings.causes.items()}
    yield "causes.json", archive.as_json({"format": archive.FORMAT, "causes": causes})
    yield "pods.json", archive.as_json(list(map(archive.pod_summary, findings.pods)))
    for host in hosts:
        folder = f"hosts/{archive.safe_name(host.name)}"
        node = node_of(host.placement)
        state = {
            "host": archive.host_summary(host.observed),
            "node": asdict(node) if node else None,
            "pods": list(map(asdict, pods_of(host.placement))),
        }
        yield f"{folder}/state.json", archive.as_json(state)
        for name, text in _LOGS.of(host.name).require().items():
            yield f"{folder}/{archive.safe_name(name)}", secrets.scrub(text)


def explain(ansible: Ansible, names: Sequence[str]) -> TaskResult:
    """Print the causes, keep their names for each host's verdict, and write the support archive."""
    results = [store.load(name) for name in names]
    hosts = pending(results)  # before the cluster can refuse them, since the archive has them either way
    findings = _examine(results)
    news = {host.name: _NEWS.of(host.name).require() for host in hosts}
    for name, own in news.items():
        findings.add(name, *own.causes)
    ansible.say(findings.text() or "No host has an accelerator.")
    if remarks := [f"{name}: {own.remark}." for name, own in news.items() if own.remark]:
        ansible.say("\n".join(["", *remarks]))
    of_pods = [cause for subject, each in findings.causes.items() if subject.startswith("pod ") for cause in each]
    for name in names:
        causes = findings.causes.get(name, [])
        if name == names[0]:
            causes = causes + of_pods
        _CAUSES.of(name).put(list(dict.fromkeys(cause.name for cause in causes)))
    if hosts and not ansible.check_mode:
        path = archive.write(hosts[0].settings.diagnose_archive_dir, _archive_members(hosts, findings))
        ansible.say(f"\nSupport archive: {path}")
    return {}


def verdict(name: str) -> TaskResult:
    """Fail a host that has a cause. The pods' causes count against the first host."""
    causes = _CAUSES.of(name).get()
    return {"failed": True, "msg": SEE_ABOVE, "causes": causes} if causes else {}
