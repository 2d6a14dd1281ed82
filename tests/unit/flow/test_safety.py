"""The rules that the steps enforce, each in the one history that needs it. The oracle judges these too."""

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._core import model
from ansible_collections.accel.nodes.plugins.plugin_utils._flow import verify

from tests.simulation.history import Fault, Fleet, Run
from tests.simulation.node import Machine
from tests.simulation.oracle import VERIFIED, is_available

ONE = Fleet(("amd",))


def upgrade(*faults, target=1):
    return Run("rolling_upgrade", target=target, faults=faults)


def events(world, kind):
    return [text.split()[0] for _, text in world.log if text.split()[1:2] == [kind]]


def test_the_pods_of_deployments_and_stateful_sets_leave_before_the_packages_move(simulate):
    world = simulate(Fleet(("amd", "amd")))
    assert world.run(upgrade()).verdicts == {"n1": "verified", "n2": "verified"}
    assert events(world, "evict") == events(world, "packages") == ["n1", "n2"]


def test_a_pod_that_arrives_after_the_drain_stops_the_change(simulate):
    world = simulate(Fleet(("amd", "nvidia")))
    arrival = Fault("foreign uncordon", "drain", turn=1, node=0)  # n1 is drained, and waits for n2
    assert world.run(upgrade(arrival)).verdicts["n1"] == "INTERRUPTED"
    assert events(world, "packages") == ["n2"]


def test_a_kernel_that_panics_is_tried_once_and_rolled_back(simulate):
    world = simulate(ONE)
    before = world.machines["n1"].stack()
    assert world.run(upgrade(Fault("panic", size=1))).verdicts == {"n1": "ROLLED BACK"}
    assert world.machines["n1"].stack() == before
    assert is_available(world.cluster.node("n1"))


def test_a_trial_that_nobody_confirms_ends_by_itself(simulate):
    world = simulate(ONE)
    before = world.machines["n1"].kernel
    world.run(upgrade(Fault("kill", "reboot", on="is booting")))
    world.timeline.advance(120)
    assert world.machines["n1"].kernel != before
    world.timeline.advance(1200)
    assert world.machines["n1"].kernel == before


def test_a_device_that_the_new_boot_lacks_fails_the_node(simulate):
    """The plugin offers what is left, and a pod can open that, so only the host's own check sees it."""
    world = simulate(ONE)
    outcome = world.run(upgrade(Fault("lost device", "reboot", on="is booting", size=2)))
    assert outcome.verdicts == {"n1": "FAILED"}
    assert "count:" in outcome.reasons["n1"]
    assert not is_available(world.cluster.node("n1"))


def test_a_kernel_under_which_a_device_is_missing_never_becomes_the_default(simulate):
    world = simulate(ONE)
    machine = world.machines["n1"]
    before = machine.kernel
    world.run(upgrade(Fault("lost device", "reboot", on="is booting", size=2), Fault("kill", "recover")))
    assert machine.kernel != before
    machine.power_cut()
    world.timeline.advance(300)
    assert machine.kernel == before


def test_a_test_pod_that_fails_keeps_the_node_out(simulate, monkeypatch):
    world, execute = simulate(ONE), Machine.execute
    denied = (1, "cannot open /dev/kfd")
    monkeypatch.setattr(Machine, "execute", lambda self, pod: denied if "DEVICES" in str(pod) else execute(self, pod))
    outcome = world.run(upgrade())
    assert outcome.verdicts == {"n1": "FAILED"}
    assert "a non-root pod failed: cannot open /dev/kfd" in outcome.reasons["n1"]
    assert VERIFIED not in world.cluster.node("n1")["metadata"]["labels"]


def test_no_wave_is_larger_than_the_budget(simulate):
    outcome = simulate(Fleet(("amd", "amd", "amd"))).run(upgrade())
    assert outcome.status == 0
    assert "Wave 3 of 3" in outcome.output


def test_a_node_that_goes_down_during_a_wave_stops_the_next(simulate):
    world = simulate(Fleet(("amd", "amd", "amd")))
    outcome = world.run(upgrade(Fault("foreign cordon", "verify", node=2)))
    assert outcome.verdicts == {"n1": "verified", "n2": "NOT STARTED", "n3": "NOT STARTED"}
    assert events(world, "evict") == ["n1"]


def test_a_package_is_still_held_when_the_controller_dies_in_its_transaction(simulate):
    world = simulate(ONE)
    held = set(world.machines["n1"].holds)
    world.run(upgrade(Fault("kill", "apply", on="transaction", after=True), target=2))
    world.timeline.advance(600)
    assert events(world, "packages") == ["n1"]
    assert "amdgpu-dkms" in held
    assert world.machines["n1"].holds >= held


def test_many_faults_of_one_check_hide_no_other():
    faults = [*(model.Fault("ecc", f"GPU {index}") for index in range(9)), model.Fault("pcie", "GPU 0")]
    with pytest.raises(Refusal, match="ecc: GPU 0; pcie: GPU 0; ecc: GPU 1"):
        verify._require_none(faults)
