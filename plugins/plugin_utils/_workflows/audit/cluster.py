"""The Nodes of the audited hosts. A joined host whose Node cannot be read could not be checked."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ....module_utils._errors import Refusal
from ..._flow.session import Ansible
from ..._flow.store import Work
from ..._kube import node, pods
from ..._kube.api import Api
from ..._reports.model import Status
from .case import Finding, refused


@dataclass
class View:
    """By host."""

    nodes: dict[str, node.Node] = field(default_factory=dict)
    running: dict[str, list[pods.Pod]] = field(default_factory=dict)
    findings: dict[str, Finding] = field(default_factory=dict)
    others: list[node.Node] = field(default_factory=list)  # the Nodes of no audited host


def _unchecked(refusal: Refusal) -> Finding:
    found = refused(refusal, Status.UNKNOWN)
    return replace(
        found, next_step=f"{found.next_step.rstrip('.')}. To audit the hosts alone, set audit_cluster: false"
    )


def _read_one(view: View, hosts: Mapping[str, Work], api: Api, *, with_pods: bool) -> None:
    every = node.read_all(api)
    nodes, on_node = node.Index(every), defaultdict(list)
    for pod in pods.live(api) if with_pods else ():
        on_node[pod.node].append(pod)
    for host, work in hosts.items():
        try:
            view.nodes[host] = found = nodes.find(work.observed, work.settings.accel_node_name)
        except Refusal as refusal:
            view.findings[host] = _unchecked(refusal)
            continue
        view.running[host] = on_node[found.name]
        ready = Finding("", status=Status.PASS)
        view.findings[host] = ready if found.ready else Finding("The Node is not Ready", "See `journalctl -u kubelet`")
    audited = {each.name for each in view.nodes.values()}
    view.others += [each for each in every if each.name not in audited]


def read(ansible: Ansible, hosts: Mapping[str, Work], *, with_pods: bool) -> View:
    clusters: dict[tuple[str | None, str | None], dict[str, Work]] = defaultdict(dict)
    for host, work in hosts.items():
        if work.observed["activity"]["joined"] and work.settings.audit_cluster:
            clusters[work.settings.accel_kubeconfig, work.settings.accel_kube_context][host] = work
    view = View()
    for members in clusters.values():
        settings = next(iter(members.values())).settings
        try:
            _read_one(view, members, ansible.connect(settings), with_pods=with_pods)
        except Refusal as refusal:
            view.findings |= dict.fromkeys(members, _unchecked(refusal))
    return view
