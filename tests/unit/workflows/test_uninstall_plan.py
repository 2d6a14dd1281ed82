"""What uninstall.yml takes away, what it leaves, and what it refuses."""

from dataclasses import replace

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._boot import trial
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.module_utils._system import uninstall
from ansible_collections.accel.nodes.plugins.plugin_utils._components.ascend import foreign_plugins
from ansible_collections.accel.nodes.plugins.plugin_utils._core.model import Disruption
from ansible_collections.accel.nodes.plugins.plugin_utils._core.plans import Situation, Target
from ansible_collections.accel.nodes.plugins.plugin_utils._kube import gate
from ansible_collections.accel.nodes.plugins.plugin_utils._kube.api import Rejected
from ansible_collections.accel.nodes.plugins.plugin_utils._kube.node import GATE_TAINT, Node, edited
from ansible_collections.accel.nodes.plugins.plugin_utils._kube.pods import COMPONENT, Pod
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.kubernetes import labels
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.uninstall import objects, plan, steps

from tests.unit.audit_samples import containerd, hand_built
from tests.unit.observations import ALL, OLD, converged, operations, settings, summaries, upgrading
from tests.unit.placements import placed

NO_TRACES = {"state": False, "files": [], "units": [], "default_moves": False}
JOB = Pod("ml", "train", owner="Job", claims={"amd.com/gpu": 1})
PLUGIN = Pod("kube-system", "ours", owner="DaemonSet", labels={COMPONENT: "amd-device-plugin"})
THEIRS = Node("n", labels={"team": "a", "zone": "1"}, taints=[{"key": "theirs", "effect": "NoSchedule"}])
HANDLER = {"journal__owned__handlers": ["kata"], "containerd": containerd("kata", "theirs")}


def planned(observed, node=None, pods=(), traces=None, **variables):
    situation = Situation(settings(**variables), frozenset(), observed, Target.unchanged(observed), policy=steps.POLICY)
    return plan.plan(situation, NO_TRACES | (traces or {}), placed(node, pods))


def marked(node):
    chosen = settings(node_labels_extra={"team": "a", "rack": "r1"}, node_labels_taints=["ours:NoSchedule"])
    return edited(node, labels.edit(chosen, ALL, converged(), {"kernel": OLD}), gate.release(verified=True))


def test_a_node_that_the_collection_never_touched_has_nothing_to_remove():
    assert planned(hand_built(), THEIRS, [JOB]).is_empty


def test_holds_and_files_go_without_a_drain_and_packages_stay():
    observed = converged()
    ours = set(observed["files"]) - {trial.DROP_IN}
    observed["files"]["/etc/dnf/modules.d/nvidia-driver.module"] = "stream=580-open"
    result = planned(observed, THEIRS, [JOB])
    changes = result.host.changes
    assert result.disruption is Disruption.NONE
    assert {change.operation.name for change in changes} == {"hold", "release_boot", "remove_files"}
    assert [(hold["owner"], hold["selectors"]) for hold in operations(changes, "hold")] == [
        ("kernel", []),
        ("rocm", []),
    ]
    assert {path for each in operations(changes, "remove_files") for path in each["paths"]} == ours


def test_a_run_that_was_killed_before_update_grub_is_finished():
    changes = planned(hand_built(files={uninstall.LEAVING: ""})).host.changes
    assert [change.operation.name for change in changes] == ["release_boot"]


def test_only_our_handler_goes():
    (change, _) = planned(hand_built(**HANDLER), THEIRS).host.changes
    assert (change.summary, change.disruption) == ("containerd: remove runtime kata", Disruption.RESTART)


@pytest.mark.parametrize(("changes", "pods"), [(HANDLER, [JOB]), ({}, [JOB, PLUGIN])], ids=["handler", "plugin"])
def test_workloads_are_drained_only_with_consent(changes, pods):
    with pytest.raises(Refusal, match="accel_allow_drain"):
        planned(hand_built(**changes), THEIRS, pods)
    assert planned(hand_built(**changes), THEIRS, pods, accel_allow_drain=True).disruption is Disruption.RESTART


def test_a_host_that_cannot_be_drained_keeps_its_containerd_running():
    with pytest.raises(Refusal, match="runs 2 containers"):
        planned(hand_built(**HANDLER, activity__containers=2), accel_allow_drain=True)


@pytest.mark.parametrize(
    ("observed", "traces"), [(upgrading(), {}), (converged(), {"units": ["accel-nodes-burn-in.service"]})]
)
def test_work_in_progress_is_refused(observed, traces):
    with pytest.raises(Refusal, match=r"unfinished|is running"):
        planned(observed, traces=traces)


def test_the_node_returns_to_what_it_was():
    node = edited(marked(THEIRS), gate.close(plan.GATED), gate.pause(["zone"]))
    assert edited(node, plan.unmark) == THEIRS
    cordoned = replace(THEIRS, unschedulable=True)
    assert edited(marked(cordoned), gate.close(plan.GATED), plan.unmark) == cordoned
    retired = edited(
        marked(THEIRS), lambda each: foreign_plugins.record(each, {"zone": "1"}), foreign_plugins.keep_away
    )
    assert "zone" not in retired.labels
    assert edited(retired, plan.unmark) == THEIRS


@pytest.mark.parametrize("edit", [gate.quarantine("ecc"), gate.close("burn-in"), lambda n: n.taints.append(GATE_TAINT)])
def test_a_node_that_was_kept_out_stays_cordoned(edit):
    node = edited(marked(THEIRS), edit)
    assert edited(node, plan.unmark) == replace(THEIRS, unschedulable=True)
    assert "stays cordoned" in planned(converged(), node).host.notes[0]


def test_the_plan_names_dropped_arguments_and_pods_that_select_our_labels():
    tied = replace(JOB, node_selector={"accel.nodes/verified": "true"})
    result = planned(converged(journal__owned__kernel_args=["iommu=pt"]), marked(THEIRS), [tied])
    assert any("iommu=pt at the next boot" in summary for summary in summaries(result.changes))
    assert result.host.notes == ("ml/train selects a label that goes",)


def test_the_plan_warns_of_what_the_next_boot_no_longer_starts():
    (note,) = planned(hand_built(files={"/etc/modules-load.d/accel-nodes-nvidia.conf": "nvidia"})).host.notes
    assert note.startswith("the next boot lacks accel-nodes-nvidia.conf")


def test_only_objects_that_we_made_are_removed():
    def applied(name, *managers):
        return {"metadata": {"name": name, "managedFields": [{"manager": manager} for manager in managers]}}

    def pod(name, *owners):
        return {
            "metadata": {"name": name, "labels": {COMPONENT: "x"}, "ownerReferences": [{"kind": k} for k in owners]}
        }

    class Cluster:
        def items(self, path):
            kind = path.rpartition("/")[2]
            if kind in ("secrets", "podmonitors"):
                raise Rejected(403 if kind == "secrets" else 404, "no", path)
            return {
                "daemonsets": [applied("accel-nodes-a", "accel.nodes", "kubectl"), applied("accel-nodes-b", "helm")],
                "runtimeclasses": [applied("ascend", "accel.nodes"), applied("nvidia", "accel.nodes", "operator")],
                "serviceaccounts": [applied("accel-nodes-c"), applied("accel-nodes-runner"), applied("default")],
                "clusterroles": [applied("accel-nodes-c", "accel.nodes")],
                "pods": [pod("test"), pod("plugin", "DaemonSet"), applied("theirs")],
            }.get(kind, [])

    tasks, hidden = objects.removals(Cluster(), settings())
    assert ([task.name for task in tasks], hidden) == (
        ["accel-nodes-a", "accel-nodes-c", "accel-nodes-c", "ascend", "test"],
        ["secrets"],
    )
