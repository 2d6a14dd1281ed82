"""Finding the audited hosts in their schedulers. A host that has one and cannot be found could not be checked."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ....module_utils._errors import Refusal
from ..._flow import survey
from ..._flow.calls import Ansible
from ..._flow.fleet_checks import outside_the_run
from ..._flow.state import HostState
from ..._reports.model import Status
from ..._schedulers.base import Placement, Survey
from ..._schedulers.kubernetes.scheduler import Kubernetes
from .case import Finding, refused


@dataclass
class View:
    """What the schedulers show."""

    findings: dict[str, Finding] = field(default_factory=dict)  # by host
    others: list[Placement] = field(default_factory=list)  # their members that are no audited host
    versions: dict[str, str] = field(default_factory=dict)  # of each host's cluster, for audit_kinds


def _unchecked(refusal: Refusal) -> Finding:
    """Return a scheduler's refusal as an unknown result, with the way to do without it."""
    found = refused(refusal, Status.UNKNOWN)
    next_step = f"{found.next_step.rstrip('.')}. To audit the hosts alone, set audit_cluster: false"
    return replace(found, next_step=next_step)


def _take_in(view: View, hosts: Sequence[HostState], found: Survey) -> None:
    """Give each host its placement from one survey, and add what that shows to the view."""
    for host in hosts:
        if host.name in found.refusals:
            view.findings[host.name] = _unchecked(found.refusals[host.name])
            continue
        host.place(found.placements[host.name])
        if not host.placement.ready:
            view.findings[host.name] = Finding("The Node is not Ready", "See `journalctl -u kubelet`")
        elif host.placement.has_gate:
            view.findings[host.name] = Finding("", status=Status.PASS)
    view.others += outside_the_run(found.members, hosts)


def read(ansible: Ansible, hosts: Sequence[HostState], *, with_workloads: bool) -> View:
    """Give each host its placement. Unlike a change, an audit may span several clusters."""
    survey.assign(ansible.schedulers(), hosts)
    clusters = defaultdict(list)
    for host in hosts:
        if host.settings.audit_cluster:
            clusters[host.scheduler, host.settings.accel_kubeconfig, host.settings.accel_kube_context].append(host)
    view = View()
    for (name, *_), members in clusters.items():
        scheduler = next(each for each in ansible.schedulers() if each.name == name)
        scheduler.attach(ansible.clock)
        try:
            _take_in(view, members, scheduler.survey(members, with_workloads=with_workloads))
            if isinstance(scheduler, Kubernetes) and members[0].settings.audit_kinds:
                view.versions |= {host.name: scheduler.version for host in members}
        except Refusal as refusal:
            view.findings |= {host.name: _unchecked(refusal) for host in members}
    return view
