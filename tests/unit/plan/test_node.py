"""Gates and consent, on synthetic observations and with a stand-in for the hardware checks."""

from dataclasses import replace

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._components import health
from ansible_collections.accel.nodes.plugins.plugin_utils._components.amd import health as amd
from ansible_collections.accel.nodes.plugins.plugin_utils._components.registry import observed_stack
from ansible_collections.accel.nodes.plugins.plugin_utils._core import snapshots
from ansible_collections.accel.nodes.plugins.plugin_utils._core.model import Change, Disruption, Fault
from ansible_collections.accel.nodes.plugins.plugin_utils._core.plans import HostPlan, Plan
from ansible_collections.accel.nodes.plugins.plugin_utils._kube import gate
from ansible_collections.accel.nodes.plugins.plugin_utils._kube.node import Node, edited
from ansible_collections.accel.nodes.plugins.plugin_utils._kube.pods import Pod
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.kubernetes import labels
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.kubernetes.placement import NodePlacement
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.standalone import StandalonePlacement
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.playbooks import WORKFLOWS

from tests.unit.observations import ALL, BOOT, NEW, NEXT_BOOT, OLD, converged, on_trial, settings, situation, upgrading

JOB = Pod("ml", "train", owner="Job", claims={"amd.com/gpu": 2})
OTHERS_PLUGIN = {"device_plugins_amd_enabled": False}
TRIAL = {"token": "abc", "boot_id": BOOT}


@pytest.fixture(autouse=True)
def hardware(monkeypatch):
    def judge(observed, accelerators, count, _models, **_):
        checks = [*observed.get("failing", []), *(["count"] if len(accelerators) != count else [])]
        faults = tuple(Fault(check, "synthetic") for check in checks)
        return amd.Health(faults=faults, warnings=(), allocatable=len(accelerators), serials=())

    monkeypatch.setattr(amd, "judge", judge)


def released(observed):
    """The Node of a host that has passed, with the pass entered in the host's journal too."""
    chosen, stack = settings(**OTHERS_PLUGIN), observed_stack(observed)
    node = Node("gpu1", uid="uid-1", boot_id=observed["boot_id"], allocatable={"amd.com/gpu": "2"})
    evidence = observed["journal"]["evidence"] = health.evidence(observed, health.judge(chosen, observed), node.uid)
    return edited(
        node, labels.edit(chosen, ALL, observed, stack), gate.record(evidence, stack), gate.release(verified=True)
    )


def planned(now, node, mode, pods=()):
    """Return what the workflow named `mode` plans. A host without a Node is in no cluster."""
    workflow = WORKFLOWS[mode]
    placement = NodePlacement(node, pods) if node else StandalonePlacement("gpu1")
    return workflow.plan(replace(now, policy=workflow.policy), placement)


def plan(observed, node, mode="setup", pods=(), is_controller=False, **variables):
    now = replace(situation(observed, **OTHERS_PLUGIN | variables), is_controller=is_controller)
    return planned(now, node, mode, pods)


def test_a_verified_node_with_workloads_is_left_alone():
    observed = converged()
    assert plan(observed, released(observed), pods=[JOB]).is_empty


@pytest.mark.parametrize(
    "spoil",
    [
        pytest.param(lambda observed, node: setattr(node, "uid", "uid-2"), id="node registered again"),
        pytest.param(lambda observed, node: observed.update(machine_id="machine-2"), id="another machine"),
        pytest.param(lambda observed, node: observed["journal"].update(evidence=None), id="reimaged"),
        pytest.param(lambda observed, node: gate.close("killed")(node), id="converged and still gated"),
        pytest.param(lambda observed, node: node.allocatable.update({"amd.com/gpu": "1"}), id="one device short"),
        pytest.param(lambda observed, node: observed["vendors"]["amd"].update(failing=["ecc"]), id="fault"),
    ],
)
def test_a_pass_that_no_longer_holds_is_verified_again(spoil):
    observed = converged()
    node = released(observed)
    spoil(observed, node)
    found = plan(observed, node)
    assert (found.gates, found.disruption) == (True, Disruption.NONE)


def test_a_gpu_that_left_the_bus_is_missed_without_a_declared_count():
    observed = converged(journal__device_count=3)
    assert plan(observed, released(observed)).quarantine_reason == "count: synthetic"


@pytest.mark.parametrize(
    ("around", "message"),
    [
        ({"pods": [JOB]}, "ml/train .* accel_allow_drain=true"),
        ({"pods": [JOB], "mode": "upgrade", "accel_allow_drain": False}, "accel_allow_drain=true"),
        ({"pods": [replace(JOB, empty_dir=True)], "mode": "upgrade"}, "accel_drain_delete_emptydir"),
        ({"accel_allow_reboot": False}, "accel_allow_reboot=true"),
        ({"is_controller": True}, "runs Ansible"),
    ],
)
def test_disruption_needs_consent(around, message):
    observed = converged()
    with pytest.raises(Refusal, match=message):
        plan(observed, released(observed), kernel_version=NEW, **around)


def test_a_change_disrupts_whether_or_not_the_plan_shows_it():
    found = Plan(HostPlan(OLD, after_verification=(Change("kernel", "", Disruption.RESTART),)))
    assert (found.changes, found.disruption) == ([], Disruption.RESTART)


def test_a_control_plane_host_needs_its_own_consent():
    with pytest.raises(Refusal, match="accel_allow_control_plane"):
        plan(converged(), Node("n", labels={"node-role.kubernetes.io/control-plane": ""}), kernel_version=NEW)


def test_a_host_outside_any_cluster_has_to_be_idle():
    assert plan(converged(), None, kernel_version=NEW).disruption is Disruption.REBOOT
    with pytest.raises(Refusal, match="runs 3 containers"):
        plan(converged(activity__containers=3), None, kernel_version=NEW)


def test_the_test_pod_needs_a_free_device():
    with pytest.raises(Refusal, match="free a device for the test pod"):
        plan(converged(), Node("n"), pods=[JOB])


def test_a_busy_node_that_was_never_verified_can_wait_for_a_free_device():
    deferred = plan(converged(), Node("n"), pods=[JOB], accel_defer_verification=True)
    assert deferred.cluster_changes
    assert (deferred.disruption, deferred.gates, deferred.certifies) == (Disruption.NONE, False, False)
    assert plan(converged(), Node("n"), accel_defer_verification=True).certifies
    with pytest.raises(Refusal, match="free a device for the test pod"):
        plan(converged(journal__evidence="stale"), Node("n"), pods=[JOB], accel_defer_verification=True)


@pytest.mark.parametrize(
    ("observed", "expected"),
    [
        (upgrading(journal__change__trial=TRIAL), False),
        (on_trial(), False),
        (upgrading(journal__change__trial=TRIAL, boot_id=NEXT_BOOT), True),
        (on_trial(cmdline=["accel_nodes.trial=another"]), True),
    ],
)
def test_a_fallback_is_a_new_boot_without_the_trials_token(observed, expected):
    assert bool(snapshots.fell_back(observed)) is expected


def test_a_node_that_fell_back_is_rolled_back_and_not_tried_again():
    found = plan(upgrading(journal__change__trial=TRIAL, boot_id=NEXT_BOOT), Node("n"), kernel_version=NEW)
    assert (found.host.direction, found.host.kernel) == ("rollback", OLD)


def test_a_stack_that_fell_back_needs_an_explicit_retry():
    observed = converged(journal__fell_back_from=upgrading()["journal"]["change"]["target"])
    with pytest.raises(Refusal, match="accel_retry_failed"):
        plan(observed, Node("n"), kernel_version=NEW)
    assert plan(observed, Node("n"), kernel_version=NEW, accel_retry_failed=True).host.reboot.kernel == NEW


def test_a_role_alone_does_not_finish_a_wider_change():
    with pytest.raises(Refusal, match="earlier change is unfinished"):
        plan(upgrading(), Node("n"), scope={"node_labels"})


def test_a_fallback_from_os_updates_does_not_refuse_runs_that_change_nothing():
    observed = converged(journal__fell_back_from=situation(converged()).target.record)
    assert plan(observed, released(observed)).is_empty


def test_a_kernel_that_hides_a_gpu_can_be_rolled_back():
    assert plan(on_trial(journal__device_count=3), Node("n"), "rollback").host.direction == "rollback"


def kernel_alone(observed, node, **variables):
    return planned(situation(observed, scope=frozenset({"kernel"}), **variables), node, "role")


def test_gpus_that_worked_are_checked_after_a_kernel_change_by_one_role():
    assert kernel_alone(converged(), Node("n"), kernel_version=NEW).checks_host
    assert not kernel_alone(converged(vendors__amd={"failing": ["driver"]}), Node("n"), kernel_version=NEW).checks_host


def test_a_reboot_that_could_not_be_verified_is_refused_beforehand():
    observed = converged(vendors__amd={"failing": ["rocminfo"]})
    with pytest.raises(Refusal, match="accel_verify_waive"):
        kernel_alone(observed, Node("n"), kernel_version=NEW)
    assert kernel_alone(observed, Node("n"), kernel_version=NEW, accel_verify_waive=["rocminfo"]).host.reboot


def test_a_role_does_not_wait_for_a_plugin_that_a_later_role_brings():
    assert not kernel_alone(converged(journal__evidence="from before it joined"), Node("n")).certifies


def test_a_side_by_side_installation_of_the_release_is_refused():
    observed = converged()
    observed["packages"]["versions"]["rocm-core6.4.3"] = "6.4.3.60403-128~22.04"
    with pytest.raises(Refusal, match="side by side"):
        plan(observed, Node("n"))
