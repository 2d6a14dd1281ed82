"""diagnose.yml's steps. None of them changes a node or the cluster, or takes a lock."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field

from ....module_utils._errors import Refusal
from ....module_utils._system import secrets
from ..._core.errors import anything_is_a_refusal, refusing
from ..._core.policy import Policy
from ..._flow import observe, store, survey
from ..._flow.calls import Ansible, TaskResult, require_success
from ..._flow.report import printable
from ..._flow.state import HostResult, HostState, pending
from ..._kube.api import Api, Object
from ..._kube.pods import Pod
from ..._schedulers.kubernetes.placement import NodePlacement, in_cluster, node_of, pods_of
from ..._schedulers.kubernetes.scheduler import Kubernetes
from . import archive, cluster, host, workload
from .cause import Cause

POLICY = Policy("diagnose")
# Of each host
_LOGS = store.Key[dict[str, str]]("logs", early=True)
_CAUSES = store.Key[list[str]]("causes", early=True)


@dataclass
class _Findings:
    causes: dict[str, list[Cause]] = field(default_factory=dict)  # by host, or by `pod NAMESPACE/NAME`
    pods: list[Object] = field(default_factory=list)

    def add(self, subject: str, *causes: Cause) -> None:
        self.causes[subject] = list(dict.fromkeys([*self.causes.get(subject, []), *causes]))

    def text(self) -> str:
        blocks = (
            "\n".join([subject, *(map(str, causes) if causes else ["No cause found."])])
            for subject, causes in self.causes.items()
        )
        return "\n\n".join(block.replace("\n", "\n  ") for block in blocks)


def _blind(refusal: object) -> Cause:
    return Cause("could not check", str(refusal), "Mend that, and run again")


def observe_host(ansible: Ansible, name: str) -> TaskResult:
    entry = HostResult(name)
    try:
        with anything_is_a_refusal():
            observe.observe(ansible, entry, ansible.read_variables(), POLICY)
        if entry.verdict is None and entry.state:
            options = {"wary": True} if "hung" in entry.state.observed else {}
            require_success(result := ansible.module("accel.nodes._support_logs", options))
            _LOGS.of(name).put(result["texts"])
    except Refusal as refusal:
        entry.refuse(refusal)
    store.save(entry)
    return {}


def _named_pod(
    api: Api, name: str, hosts: Sequence[HostState], offered: Mapping[str, int], findings: _Findings
) -> None:
    subject = f"pod {name}"
    raw = api.get("/api/v1/namespaces/{}/pods/{}".format(*name.split("/")))
    if raw is None:
        return findings.add(subject, Cause("no such pod", f"The cluster has no pod {name}", "Correct diagnose_pod"))
    findings.pods.append(raw)
    findings.add(subject, *(list(workload.unschedulable(raw, offered)) or workload.scheduler_says(raw)))
    if where := raw["spec"].get("nodeName"):
        found = next((each for each in hosts if each.placement.has_gate and each.placement.name == where), None)
        if found is None:
            return findings.add(subject, _blind(f"Its Node {where} is not among the hosts of this run"))
        work = found
        classes = {
            each["metadata"]["name"]: each["handler"] for each in api.items("/apis/node.k8s.io/v1/runtimeclasses")
        }
        findings.add(
            subject, *workload.on_its_node(raw, work.settings, work.observed, classes), *findings.causes[work.name]
        )
    return None


def _in_cluster(joined: Sequence[HostState], findings: _Findings) -> None:
    scheduler, settings = Kubernetes(), joined[0].settings
    offered = workload.advertised([in_cluster(member).node for member in survey.place(scheduler, joined)])
    api = scheduler.connection
    daemon_sets = list(api.items("/apis/apps/v1/daemonsets"))
    for work in joined:
        if isinstance(placement := work.placement, NodePlacement):
            findings.add(work.name, *cluster.causes(work.observed, placement.node, placement.pods, daemon_sets))
    if settings.diagnose_pod:
        return _named_pod(api, settings.diagnose_pod, joined, offered, findings)
    for raw in api.items("/api/v1/pods", field_selector="status.phase=Pending"):
        if causes := list(workload.unschedulable(raw, offered)):
            findings.pods.append(raw)
            findings.add(f"pod {Pod.parse(raw)}", *causes)
    return None


def _members(hosts: Sequence[HostState], findings: _Findings) -> Iterator[tuple[str, str]]:
    causes = {subject: list(map(asdict, each)) for subject, each in findings.causes.items()}
    yield "causes.json", archive.as_json({"format": archive.FORMAT, "causes": causes})
    yield "pods.json", archive.as_json(list(map(archive.pod_summary, findings.pods)))
    for work in hosts:
        folder = f"hosts/{archive.safe_name(work.name)}"
        observed = archive.host_summary(work.observed)
        node, pods = node_of(work.placement), pods_of(work.placement)
        state = {"host": observed, "node": asdict(node) if node else None, "pods": list(map(asdict, pods))}
        yield f"{folder}/state.json", archive.as_json(state)
        for name, text in _LOGS.of(work.name).require().items():
            yield f"{folder}/{archive.safe_name(name)}", secrets.scrub(text)


def explain(ansible: Ansible, names: Sequence[str]) -> TaskResult:
    entries = [store.load(name) for name in names]
    hosts, findings = pending(entries), _Findings()
    for work in hosts:
        try:
            findings.add(work.name, *host.causes(work.settings, work.observed))
        except Refusal as refusal:
            findings.add(work.name, _blind(refusal))
        if not work.observed["activity"]["joined"]:
            findings.add(work.name, Cause("not joined", "The host is in no cluster", "Join it, and run node_setup.yml"))
    if joined := [work for work in hosts if work.observed["activity"]["joined"]]:
        with refusing(*joined):
            _in_cluster(joined, findings)
    for entry in entries:
        if entry.failed:
            findings.add(entry.name, _blind(entry.reason))
    ansible.say(findings.text() or "No host has an accelerator.")
    asked = [cause for subject, each in findings.causes.items() if subject.startswith("pod ") for cause in each]
    for name in names:
        causes = [*findings.causes.get(name, []), *(asked if name == names[0] else [])]
        _CAUSES.of(name).put(list(dict.fromkeys(cause.name for cause in causes)))
    if hosts and not ansible.check_mode:
        path = archive.write(hosts[0].settings.diagnose_archive_dir, _members(hosts, findings))
        ansible.say(f"\nSupport archive: {path}")
    return {}


def verdict(name: str) -> TaskResult:
    causes = _CAUSES.of(name).get()
    return {"failed": True, "msg": printable(", ".join(causes))} if causes else {}
