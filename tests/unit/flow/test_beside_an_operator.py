"""The playbooks beside a GPU Operator that has the driver, the toolkit, the plugin and the exporter."""

import json
from functools import partial

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.burn_in import node as burn_in_node

from tests.simulation.cluster.kubelet import Kubelet
from tests.simulation.cluster.store import merged
from tests.simulation.gpu_operator import DEPLOY, IMAGES, operand
from tests.simulation.history import Fault, Fleet, Run
from tests.simulation.node.operated import CONTAINER_DRIVER, OperatedNvidia
from tests.simulation.node.profiles import NEW, OLD

ONE, TWO = Fleet(("operated",)), Fleet(("operated", "operated"))
NEW_KERNEL, HOST_DRIVER = 1, 2  # of the profile's targets
ALL_ON = {f"{DEPLOY}{name}": "true" for name in IMAGES}
GPU = "nvidia.com/gpu"
TAKEN_OVER = "accel.nodes/taken-over"
UPGRADE_STATE = "nvidia.com/gpu-driver-upgrade-state"


def label(world, host, labels):
    world.cluster.store.patch(world.cluster.node(host), {"metadata": {"labels": labels}})


def assert_the_operators(world, host="n1"):
    world.timeline.advance(20)
    assert world.operator.labels(host) == ALL_ON
    assert world.operator.running(host) == sorted(IMAGES)
    assert world.machines[host].devices.loaded == CONTAINER_DRIVER
    assert TAKEN_OVER not in world.cluster.node(host)["metadata"]["annotations"]
    assert not [name for name in world.machines[host].dpkg.versions if "nvidia" in name]


def assert_the_hosts(world, host="n1"):
    world.timeline.advance(20)
    assert world.operator.labels(host) == ALL_ON | {f"{DEPLOY}driver": "false"}
    assert world.operator.running(host) == ["container-toolkit", "dcgm-exporter", "device-plugin"]
    assert world.machines[host].devices.loaded == "580.178.04"
    assert not [name for name in world.machines[host].dpkg.versions if "toolkit" in name]


def test_an_upgrade_needs_no_variable_and_leaves_the_operator_as_it_was(simulate):
    world = simulate(TWO)
    mirrored = {"device_plugins_nvidia_image": "mirror.example/plugin:1"}  # which does not ask for the plugin

    outcome = world.run(Run("rolling_upgrade", NEW_KERNEL), monitoring_enabled=True, **mirrored)

    assert outcome.verdicts == {"n1": "verified", "n2": "verified"}
    assert "left to their owners: driver, toolkit, plugin, partitions, exporter: NVIDIA's" in outcome.output
    assert_the_operators(world)
    assert world.machines["n1"].kernel == NEW
    assert {each["metadata"]["namespace"] for each in world.cluster.store.all("daemonsets")} == {"gpu-operator"}
    assert set(world.run(Run("rolling_upgrade", NEW_KERNEL), monitoring_enabled=True).verdicts.values()) == {"ok"}


def test_the_toolkit_and_the_driver_keep_their_pods_through_a_drain(simulate):
    world = simulate(ONE)

    assert world.run(Run("maintenance", state="drained")).verdicts == {"n1": "drained"}

    assert world.operator.running("n1") == ["container-toolkit", "driver"]
    assert world.run(Run("maintenance", state="released")).verdicts == {"n1": "verified"}
    assert_the_operators(world)


@pytest.mark.parametrize(
    ("variables", "setting"),
    [
        ({"nvidia_driver_version": "580"}, "driver.enabled=false in its ClusterPolicy, or set nvidia_driver_take_over"),
        ({"nvidia_toolkit_version": "1.20.0"}, "toolkit.enabled=false"),
        ({"nvidia_mig_layout": {"all": {}}}, "migManager.enabled=false"),
        ({"device_plugins_nvidia_time_slicing": 2}, "devicePlugin.enabled=false"),
    ],
)
def test_a_collision_is_refused_untouched_with_the_setting_that_resolves_it(simulate, variables, setting):
    world = simulate(ONE)
    before = world.machines["n1"].fingerprint(), world.cluster.node("n1"), world.cluster.store.all("daemonsets")

    outcome = world.run(Run("rolling_upgrade", NEW_KERNEL), **variables)

    assert outcome.verdicts == {"n1": "REFUSED"}
    assert f"{list(variables)[-1]} is set, and NVIDIA's GPU Operator owns" in outcome.reasons["n1"]
    assert setting in outcome.reasons["n1"]
    assert before == (
        world.machines["n1"].fingerprint(),
        world.cluster.node("n1"),
        world.cluster.store.all("daemonsets"),
    )


@pytest.mark.parametrize("playbook", ["rolling_upgrade", "recover"])
def test_no_wave_opens_on_a_node_that_the_operator_is_upgrading(simulate, playbook):
    world = simulate(ONE)
    label(world, "n1", {UPGRADE_STATE: "pod-restart-required"})
    world.cluster.remove("serve-n1")
    label(world, "n1", {f"{DEPLOY}device-plugin": "paused-for-driver-upgrade"})
    world.timeline.advance(20)

    outcome = world.run(Run(playbook, NEW_KERNEL))

    assert outcome.verdicts == {"n1": "REFUSED"}
    assert "is upgrading its driver" in outcome.reasons["n1"]
    assert not world.cluster.node("n1")["spec"].get("unschedulable")


def test_recovery_gives_the_operator_its_time_to_build_the_driver_after_a_boot(simulate, monkeypatch):
    world = simulate(ONE)
    machine = world.machines["n1"]
    with monkeypatch.context() as patch:
        patch.setattr(OperatedNvidia, "start_container", lambda _: None)
        machine.power_cut()
        world.timeline.advance(600)
        boot = machine.boot_id

        outcome = world.run(Run("recover"))

        assert (outcome.status, machine.boot_id) == (0, boot)
        assert "has yet to load its driver" in " ".join(outcome.output.split())
        world.timeline.advance(900)

    assert world.run(Run("recover")).verdicts == {"n1": "verified"}
    assert machine.boot_id != boot


def test_a_node_that_waits_for_the_operators_upgrade_and_needs_nothing_is_ok(simulate):
    world = simulate(ONE)
    label(world, "n1", {UPGRADE_STATE: "upgrade-required"})
    assert world.run(Run("node_setup")).verdicts == {"n1": "ok"}


@pytest.mark.parametrize(
    ("patch", "reason"),
    [
        ({UPGRADE_STATE: "cordon-required"}, "is upgrading its driver"),
        ({f"{DEPLOY}dcgm-exporter": "false"}, "has taken or given up a part of the node since the plan"),
    ],
)
def test_what_the_operator_does_between_the_plan_and_the_wave_counts(simulate, patch, reason):
    world = simulate(TWO)
    world.timeline.after(100, lambda: label(world, "n2", patch))

    outcome = world.run(Run("rolling_upgrade", NEW_KERNEL))

    assert outcome.verdicts == {"n1": "verified", "n2": "REFUSED"}
    assert reason in outcome.reasons["n2"]
    assert world.machines["n2"].kernel == OLD


def test_a_kernel_for_which_the_operators_driver_does_not_come_up_is_rolled_back(simulate, monkeypatch):
    world = simulate(ONE)
    devices = world.machines["n1"].devices
    start = devices.start_container
    monkeypatch.setattr(devices, "start_container", lambda: devices.machine.kernel == NEW or start())

    outcome = world.run(Run("rolling_upgrade", NEW_KERNEL))

    assert outcome.verdicts == {"n1": "ROLLED BACK"}
    assert "has not loaded it within 1260 s" in outcome.reasons["n1"]
    assert_the_operators(world)


def test_a_node_moves_to_the_hosts_driver_in_one_wave_and_back(simulate):
    world = simulate(ONE)
    boots = world.machines["n1"].boots

    assert world.run(Run("rolling_upgrade", HOST_DRIVER)).verdicts == {"n1": "verified"}

    assert world.machines["n1"].boots == boots + 1
    assert_the_hosts(world)
    stored = json.loads(world.cluster.node("n1")["metadata"]["annotations"][TAKEN_OVER])
    assert stored == {"format": 1, "labels": {f"{DEPLOY}driver": "true"}}
    label(world, "n1", {UPGRADE_STATE: "upgrade-required"})  # nothing updates it any more
    assert world.run(Run("rolling_upgrade", HOST_DRIVER), nvidia_driver_take_over=False).verdicts == {"n1": "ok"}

    assert world.run(Run("rollback")).verdicts == {"n1": "verified"}
    assert_the_operators(world)


def test_a_move_whose_driver_does_not_build_returns_to_the_container(simulate):
    world = simulate(ONE)
    world.machines["n1"].failing_builds = 9

    assert world.run(Run("rolling_upgrade", HOST_DRIVER), kernel_build_ahead=False).verdicts == {"n1": "ROLLED BACK"}

    assert_the_operators(world)


@pytest.mark.parametrize("step", ["apply", "reboot", "verify"])
def test_a_killed_move_is_finished_by_the_same_command_and_keeps_its_way_back(simulate, step):
    world = simulate(ONE)
    assert world.run(Run("rolling_upgrade", HOST_DRIVER, faults=(Fault("kill", step),))).status is None

    assert world.run(Run("rolling_upgrade", HOST_DRIVER, pause=400)).verdicts == {"n1": "verified"}

    assert_the_hosts(world)
    assert world.run(Run("rollback")).verdicts == {"n1": "verified"}
    assert_the_operators(world)


def test_a_burn_in_does_not_move_the_driver(simulate):
    world = simulate(ONE)
    world.run(Run("burn_in", HOST_DRIVER))
    assert_the_operators(world)


@pytest.mark.parametrize("text", ["", "[]", '{"format": 2, "labels": {}}', '{"format": 1, "labels": {"a": 1}}'])
def test_a_record_of_a_move_that_cannot_be_read_is_refused(simulate, text):
    world = simulate(ONE)
    world.cluster.store.put(merged(world.cluster.node("n1"), {"metadata": {"annotations": {TAKEN_OVER: text}}}))

    outcome = world.run(Run("rolling_upgrade", NEW_KERNEL))

    assert outcome.verdicts == {"n1": "REFUSED"}
    assert f"The annotation {TAKEN_OVER} of Node n1 cannot be read" in outcome.reasons["n1"]


def test_the_nodes_of_one_pool_may_have_different_owners(simulate):
    world = simulate(TWO)
    label(world, "n2", {f"{DEPLOY}device-plugin": "false"})
    world.timeline.advance(20)

    assert world.run(Run("node_setup")).verdicts == {"n1": "ok", "n2": "verified"}

    assert "accel.nodes/nvidia-device-plugin" in world.cluster.node("n2")["metadata"]["labels"]
    assert "accel.nodes/nvidia-device-plugin" not in world.cluster.node("n1")["metadata"]["labels"]


def set_policy(world, spec):
    world.cluster.store.patch(world.cluster.store.all("clusterpolicies")[0], {"spec": spec})


def test_a_rollback_to_a_driver_that_the_operator_no_longer_has_is_refused(simulate):
    world = simulate(ONE)
    world.run(Run("rolling_upgrade", HOST_DRIVER))
    set_policy(world, {"driver": {"enabled": False}})

    outcome = world.run(Run("rollback"))

    assert outcome.verdicts == {"n1": "REFUSED"}
    assert "GPU Operator has none for the node" in outcome.reasons["n1"]
    assert_the_hosts(world)


def test_a_node_that_has_registered_again_since_its_move_still_returns_to_the_container(simulate):
    world = simulate(ONE)
    world.run(Run("rolling_upgrade", HOST_DRIVER))
    forgotten = {"annotations": {TAKEN_OVER: None}, "labels": {f"{DEPLOY}driver": "pre-installed"}}
    world.cluster.store.patch(world.cluster.node("n1"), {"metadata": forgotten})

    assert world.run(Run("rollback")).verdicts == {"n1": "verified"}

    assert_the_operators(world)


def test_a_move_that_would_end_gpudirect_is_refused(simulate):
    world = simulate(ONE)
    set_policy(world, {"driver": {"rdma": {"enabled": True}}})

    outcome = world.run(Run("rolling_upgrade", HOST_DRIVER))

    assert outcome.verdicts == {"n1": "REFUSED"}
    assert "Set nvidia_gpudirect" in outcome.reasons["n1"]


@pytest.mark.parametrize("state", ["upgrade-required", "upgrade-failed"])
def test_an_upgrade_that_stalls_keeps_out_a_change_but_neither_quarantine_nor_maintenance(simulate, state):
    world = simulate(Fleet(TWO.vendors, budget=2))
    for host in world.machines:
        label(world, host, {UPGRADE_STATE: state})
    assert set(world.run(Run("rolling_upgrade", NEW_KERNEL)).verdicts.values()) == {"REFUSED"}
    world.machines["n1"].lose_device(True)

    assert world.run(Run("node_setup")).verdicts == {"n1": "FAILED", "n2": "ok"}

    assert world.cluster.node("n1")["spec"]["unschedulable"]
    assert world.run(Run("maintenance", state="drained")).verdicts == {"n1": "drained", "n2": "drained"}


def test_an_upgrade_that_the_operator_begins_on_a_gated_node_ends_before_its_test(simulate):
    world = simulate(ONE)
    world.run(Run("maintenance", state="drained"))
    label(world, "n1", {UPGRADE_STATE: "pod-restart-required"})
    done = world.timeline.now + 400
    world.timeline.after(400, partial(label, world, "n1", {UPGRADE_STATE: "upgrade-done"}))

    assert world.run(Run("maintenance", state="released")).verdicts == {"n1": "verified"}

    assert world.timeline.now > done


@pytest.mark.parametrize(("result", "verdict"), [("success", "verified"), ("failed", "ROLLED BACK")])
def test_verification_waits_for_the_mig_manager_to_report_again(simulate, result, verdict):
    world = simulate(ONE)
    machine, state = world.machines["n1"], "nvidia.com/mig.config.state"
    label(world, "n1", {f"{DEPLOY}mig-manager": "true", "nvidia.com/mig.config": "all-1g.10gb", state: "success"})
    cordons = []

    def report():
        cordons.append(world.cluster.node("n1")["spec"].get("unschedulable"))
        label(world, "n1", {state: result if machine.kernel == NEW else "success"})

    def start_with_its_label(old, new):
        if [each["metadata"]["labels"][f"{DEPLOY}mig-manager"] for each in (old, new)] == ["paused", "true"]:
            world.timeline.after(400, report)

    world.cluster.store.watch(start_with_its_label, "nodes")

    assert world.run(Run("rolling_upgrade", NEW_KERNEL)).verdicts == {"n1": verdict}
    assert cordons[0]


def test_a_pause_that_the_drivers_pod_writes_back_is_ended_again(simulate):
    world = simulate(ONE)
    world.run(Run("maintenance", state="drained"))
    (pod,) = [each for each in world.cluster.store.pods_on("n1") if operand(each) == "driver"]
    world.machines["n1"].later(8, partial(world.operator.manage, pod, world.operator.labels("n1")))

    assert world.run(Run("maintenance", state="released")).verdicts == {"n1": "verified"}

    assert_the_operators(world)


def test_a_node_that_loses_power_in_its_verification_takes_no_work_when_the_drivers_pod_uncordons_it(simulate):
    world = simulate(ONE)
    assert world.run(Run("rollback", faults=(Fault("kill", "reboot", on="confirm_boot"),))).status is None

    outcome = world.run(Run("rollback", pause=400, faults=(Fault("power cut", "verify", call=20),)))

    assert (outcome.verdicts, world.cluster.workloads("n1")) == ({"n1": "FAILED"}, [])


def drained_with_work_waiting(simulate):
    world = simulate(ONE)
    world.run(Run("maintenance", state="drained"))
    world.cluster.deploy("waiting", resource=GPU, node="n1")
    return world


@pytest.mark.parametrize("call", range(8, 36, 3))
def test_a_power_cut_anywhere_in_a_verification_lets_no_work_in(simulate, call):
    world = drained_with_work_waiting(simulate)

    outcome = world.run(Run("maintenance", state="released", faults=(Fault("power cut", "verify", call=call),)))
    world.timeline.advance(900)

    assert outcome.verdicts["n1"] in ("FAILED", "UNREACHABLE")
    assert world.cluster.workloads("n1") == []


def test_a_test_pod_that_outlasts_a_power_cut_neither_lets_work_in_nor_verifies_the_node(simulate, monkeypatch):
    """A pod with a ResourceClaim does so: the kubelet admits it after a boot, and it waits for the driver."""
    world = drained_with_work_waiting(simulate)
    machine, admit = world.machines["n1"], Kubelet._admit
    first_boot = machine.boot_id

    def wait_for_the_next_driver(kubelet, pod):
        is_due = machine.boot_id != first_boot and world.cluster.node("n1")["status"]["allocatable"][GPU] != "0"
        if is_due or not pod["metadata"]["name"].startswith("accel-nodes-test"):
            admit(kubelet, pod)

    monkeypatch.setattr(Kubelet, "_admit", wait_for_the_next_driver)
    cut = Fault("power cut", "verify", on="POST /api/v1/namespaces/kube-system/pods", after=True)

    outcome = world.run(Run("maintenance", state="released", faults=(cut,)))

    assert (outcome.verdicts, world.cluster.workloads("n1")) == ({"n1": "FAILED"}, [])
    assert "does not report Ready for this boot" in outcome.reasons["n1"]


def test_a_power_cut_in_the_hook_before_release_lets_no_work_in(simulate):
    world = drained_with_work_waiting(simulate)
    faults = (Fault("power cut", "before_release", after=True), Fault("kill", "before_release", after=True))

    world.run(Run("maintenance", state="released", hooks=True, faults=faults))
    world.timeline.advance(900)

    assert (world.struck, world.cluster.workloads("n1")) == (["power cut", "kill"], [])


def test_a_node_that_crashes_in_a_burn_in_from_images_takes_no_work(simulate, monkeypatch):
    """The simulation runs no Job, so the tools run on the host after the wait that a Job needs."""
    world = simulate(ONE)
    assert world.run(Run("rolling_upgrade", HOST_DRIVER)).verdicts == {"n1": "verified"}
    monkeypatch.setattr(burn_in_node, "_uses_images", lambda _steps: True)
    monkeypatch.setattr(burn_in_node, "_ensure_job", lambda *_, **__: None)

    world.run(Run("burn_in", HOST_DRIVER, faults=(Fault("kill", "follow"),)))
    world.cluster.uncordon("n1")  # as a driver's pod does after a boot
    world.timeline.advance(60)

    assert (world.struck, world.cluster.workloads("n1")) == (["kill"], [])
