"""diagnose.yml's steps. None of them changes a node or the cluster, or takes a lock."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from ....module_utils._errors import Refusal
from ....module_utils._system import secrets
from ..._core.settings import Settings
from ..._flow import observe as observation
from ..._flow import store, survey
from ..._flow.guards import anything_is_a_refusal
from ..._flow.report import printable
from ..._flow.session import Ansible, require_success
from ..._flow.store import Entry, Verdict
from ..._kube.api import Api, Object
from ..._kube.pods import Pod
from . import archive, cluster, host, workload
from .cause import Cause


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


def observe(ansible: Ansible, name: str, read: Callable[[], Mapping[str, Any]]) -> dict[str, Any]:
    entry = Entry(name)
    try:
        with anything_is_a_refusal():
            observation.observe(ansible, entry, read(), "diagnose", frozenset())
        if entry.verdict is None and entry.work:
            options = {"wary": True} if "hung" in entry.work.observed else {}
            require_success(result := ansible.module("accel.nodes._support_logs", options))
            store.put(f"logs {name}", result["texts"])
    except Refusal as refusal:
        entry.end(Verdict.REFUSED, refusal)
    store.save(entry)
    return {}


def _named_pod(api: Api, name: str, hosts: survey.Pending, offered: Mapping[str, int], findings: _Findings) -> None:
    subject = f"pod {name}"
    raw = api.get("/api/v1/namespaces/{}/pods/{}".format(*name.split("/")))
    if raw is None:
        return findings.add(subject, Cause("no such pod", f"The cluster has no pod {name}", "Correct diagnose_pod"))
    findings.pods.append(raw)
    findings.add(subject, *(list(workload.unschedulable(raw, offered)) or workload.scheduler_says(raw)))
    if where := raw["spec"].get("nodeName"):
        found = next((pair for pair in hosts if pair[1].node and pair[1].node.name == where), None)
        if found is None:
            return findings.add(subject, _blind(f"Its Node {where} is not among the hosts of this run"))
        entry, work = found
        classes = {
            each["metadata"]["name"]: each["handler"] for each in api.items("/apis/node.k8s.io/v1/runtimeclasses")
        }
        findings.add(
            subject, *workload.on_its_node(raw, work.settings, work.observed, classes), *findings.causes[entry.host]
        )
    return None


def _in_cluster(settings: Settings, joined: survey.Pending, findings: _Findings) -> None:
    api = Api(settings)
    offered = workload.advertised(survey.match_nodes(joined, api))
    daemon_sets = list(api.items("/apis/apps/v1/daemonsets"))
    for entry, work in joined:
        if work.node:
            findings.add(entry.host, *cluster.causes(work.observed, work.node, work.pods, daemon_sets))
    if settings.diagnose_pod:
        return _named_pod(api, settings.diagnose_pod, joined, offered, findings)
    for raw in api.items("/api/v1/pods", field_selector="status.phase=Pending"):
        if causes := list(workload.unschedulable(raw, offered)):
            findings.pods.append(raw)
            findings.add(f"pod {Pod.parse(raw)}", *causes)
    return None


def _members(hosts: survey.Pending, findings: _Findings) -> Iterator[tuple[str, str]]:
    causes = {subject: list(map(asdict, each)) for subject, each in findings.causes.items()}
    yield "causes.json", archive.as_json({"format": archive.FORMAT, "causes": causes})
    yield "pods.json", archive.as_json(list(map(archive.pod_summary, findings.pods)))
    for entry, work in hosts:
        folder = f"hosts/{archive.safe_name(entry.host)}"
        observed = archive.host_summary(work.observed)
        state = {"host": observed, "node": work.node and asdict(work.node), "pods": list(map(asdict, work.pods))}
        yield f"{folder}/state.json", archive.as_json(state)
        for name, text in store.get(f"logs {entry.host}").items():
            yield f"{folder}/{archive.safe_name(name)}", secrets.scrub(text)


def explain(ansible: Ansible, names: Sequence[str]) -> dict[str, Any]:
    entries = [store.entry(name) for name in names]
    hosts, findings = survey.pending(entries), _Findings()
    for entry, work in hosts:
        try:
            findings.add(entry.host, *host.causes(work.settings, work.observed))
        except Refusal as refusal:
            findings.add(entry.host, _blind(refusal))
        if not work.observed["activity"]["joined"]:
            findings.add(
                entry.host, Cause("not joined", "The host is in no cluster", "Join it, and run node_setup.yml")
            )
    if joined := [(entry, work) for entry, work in hosts if work.observed["activity"]["joined"]]:
        with survey.refusing(*(entry for entry, _ in joined)):
            _in_cluster(joined[0][1].settings, joined, findings)
    for entry in entries:
        if entry.verdict and not entry.verdict.good:
            findings.add(entry.host, _blind(entry.reason))
    ansible.say(findings.text() or "No host has an accelerator.")
    asked = [cause for subject, each in findings.causes.items() if subject.startswith("pod ") for cause in each]
    for name in names:
        causes = [*findings.causes.get(name, []), *(asked if name == names[0] else [])]
        store.put(f"causes {name}", list(dict.fromkeys(cause.name for cause in causes)))
    if hosts and not ansible.check_mode:
        path = archive.write(hosts[0][1].settings.diagnose_archive_dir, _members(hosts, findings))
        ansible.say(f"\nSupport archive: {path}")
    return {}


def verdict(name: str) -> dict[str, Any]:
    causes = store.get(f"causes {name}")
    return {"failed": True, "msg": printable(", ".join(causes))} if causes else {}
