"""What has to go from one node. It is all read from the node's own records, and none of it from the inventory."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from ....module_utils._boot import trial
from ....module_utils._errors import Refusal
from ....module_utils._observation import Observation
from ....module_utils._state import journal
from ....module_utils._system import uninstall
from ....module_utils._system.uninstall import Traces
from ... import _containerd
from ..._components.kubelet import component as kubelet
from ..._components.kubelet.changes import AT_BOOT
from ..._core.model import Change, Disruption
from ..._core.operations import NodeOperation, Note, Query, RunCommands, WriteFile
from ..._core.plans import HostPlan, Plan, Situation
from ..._core.settings import Settings
from ..._core.text import counted
from ..._kube import gate, pods
from ..._kube.node import PREFIX, REASON, Node, edited
from ..._plan import os_upgrade, packages
from ..._plan.consent import with_consent
from ..._schedulers.base import Placement
from ..._schedulers.kubernetes import labels, plugins
from ..._schedulers.kubernetes.monitoring import textfile
from ..._schedulers.kubernetes.placement import NodePlacement, node_of, pods_of

ROLE = "uninstall"
GATED = "Being uninstalled"
_STARTERS = r"^/etc/modules-load\.d/|\.service$"


@dataclass(frozen=True)
class FindTraces(Query[Traces]):
    """Find what the collection has left beyond the observation's files. `files` are further places to look."""

    name = "traces"
    files: tuple[str, ...] = ()


def find_traces(settings: Settings) -> FindTraces:
    return FindTraces((f"{settings.monitoring_textfile_directory}/{textfile.NAME}",))


class ForgetNode(NodeOperation):
    """Remove the journal, the stores and the lock."""

    name = "forget"


class ReleaseBoot(NodeOperation):
    """Remove the collection's GRUB settings, and keep the boot default."""

    name = "release_boot"


@dataclass(frozen=True)
class RemoveFiles(NodeOperation):
    name = "remove_files"
    paths: list[str]


def stays_out(node: Node) -> bool:
    """Tell whether the Node stays cordoned: it was gated before the uninstall, and so is not known to work."""
    return node.state.failed or (node.gated and node.annotations.get(REASON) != GATED)


def unmark(node: Node) -> None:
    """Take the collection's labels, taints, annotations and cordon from a Node."""
    state = node.state
    out = stays_out(node)
    gate.resume(node)
    for support in plugins.all_supports():
        support.hand_back_node(node)
    node.unschedulable = out or (node.unschedulable and not state.cordoned)
    node.labels = {k: v for k, v in node.labels.items() if not k.startswith(PREFIX) and k not in state.labels}
    node.taints = [
        taint
        for taint in node.taints
        if not taint["key"].startswith(PREFIX) and labels.taint_id(taint) not in state.taints
    ]
    node.annotations = {key: text for key, text in node.annotations.items() if not key.startswith(PREFIX)}


def _refuse_unfinished(observed: Observation, traces: Traces) -> None:
    change = observed["journal"]["change"]
    if traces["units"]:
        raise Refusal(f"{', '.join(traces['units'])} is running", "", "Let it end, and run again")
    if os_upgrade.record_of(observed):  # even a failed one, whose snapshots and timer would be left behind
        raise Refusal("An OS upgrade is unfinished", "", "Run rolling_upgrade.yml or rollback.yml first")
    if observed["boot"]["in_transition"] or (change and not change["failed"]):
        raise Refusal("A change is unfinished", "", "Run node_setup.yml or rollback.yml first")


def _handlers(situation: Situation) -> tuple[Change, ...]:
    if not (owned := situation.observed["journal"]["owned"]["handlers"]):
        return ()
    wanted = _containerd.Wanted(owned=tuple(owned), take_over=situation.settings.container_runtime_take_over)
    done = Change(ROLE, "", operation=Note(owned={"handlers": []}))
    return (*_containerd.plan(situation.observed["containerd"], wanted).changes, done)


def _host_changes(situation: Situation, traces: Traces) -> Iterator[Change]:
    observed, owned = situation.observed, situation.observed["journal"]["owned"]
    yield from _handlers(situation)
    # Its file for the boot goes below, with the others.
    yield from (each for each in kubelet.handing_back(situation) if each.operation != WriteFile(AT_BOOT, None))
    for support in plugins.all_supports():
        yield from support.hand_back_host(ROLE, observed)
    for group, users in owned["members"].items():
        for user in users:
            if group in observed["groups"] and user in observed["groups"][group]["members"]:
                command = ["gpasswd", "--delete", user, group]
                yield Change(ROLE, f"remove {user} from {group}", operation=RunCommands([command]))
    for role, names in owned["holds"].items():
        if names:
            yield packages.hold(situation, role, f"lift {counted(len(names), 'hold')} of {role}", [])
    boot_files = observed["files"].keys() & {trial.DROP_IN, uninstall.LEAVING}
    if boot_files or owned["kernel_args"]:
        dropped = f", and with it {' '.join(owned['kernel_args'])} at the next boot" if owned["kernel_args"] else ""
        yield Change(ROLE, f"remove {trial.DROP_IN}{dropped}", operation=ReleaseBoot())
    ours = [path for path in observed["files"] if "accel-nodes" in PurePosixPath(path).name and path not in boot_files]
    for path in (*ours, *traces["files"]):
        yield Change(ROLE, f"remove {path}", operation=RemoveFiles([path]))


def _node_changes(node: Node, running: Sequence[pods.Pod]) -> Iterator[Change]:
    if (serving := plugins.own_pods(running)) and any(pod.claims and pod.is_workload for pod in running):
        yield Change(ROLE, f"stop {pods.names(serving)}, whose devices are in use", Disruption.RESTART)
    for change in labels.changes(node, unmark):
        yield replace(change, summary="remove the collection's labels, taints and annotations from the Node")


def _node_notes(node: Node, running: Sequence[pods.Pod]) -> Iterator[str]:
    if stays_out(node):
        yield "it was gated, so it stays cordoned"
    if plugins.own_pods(running) and (users := [pod for pod in running if pod.claims and pod.is_workload]):
        asked = ", ".join(sorted({name for pod in users for name in pod.claims}))
        yield f"{pods.names(users)} asks for {asked}, and stays Pending unless another plugin or node offers that"
    gone = node.labels.keys() - edited(node, unmark).labels.keys()
    if tied := [pod for pod in running if pods.COMPONENT not in pod.labels and not gone.isdisjoint(pod.node_selector)]:
        yield f"{pods.names(tied)} selects a label that goes"


def _notes(observed: Observation, traces: Traces, placement: Placement) -> Iterator[str]:
    if traces["default_moves"]:
        yield f"{uninstall.KEPT_DEFAULT} is left to you, to keep {observed['boot']['next_kernel']} the boot default"
    if starters := [PurePosixPath(path).name for path in observed["files"] if re.search(_STARTERS, path)]:
        yield f"the next boot lacks {', '.join(starters)}; load the modules and enable the services that you need"
    if isinstance(placement, NodePlacement):
        yield from _node_notes(placement.node, placement.pods)


def plan(situation: Situation, traces: Traces, placement: Placement) -> Plan:
    """Return one node's uninstall. Whatever can be refused is refused here, before the first change."""
    observed, node = situation.observed, node_of(placement)
    _refuse_unfinished(observed, traces)
    host = tuple(_host_changes(situation, traces))
    last = (Change(ROLE, f"remove {journal.STATE}"),) if traces["state"] else ()
    result = Plan(
        HostPlan(
            observed["kernel"], changes=host, after_verification=last, notes=tuple(_notes(observed, traces, placement))
        ),
        cluster_changes=tuple(_node_changes(node, pods_of(placement))) if node else (),
    )
    return with_consent(situation, placement, result)
