"""Faults of a host, of its records and of its Node that say nothing about the stack, on the simulation."""

import json

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._flow import survey

from tests.simulation.history import Fault, Fleet, Run
from tests.simulation.node.profiles import NEW, OLD
from tests.simulation.oracle import VERIFIED, is_available, is_open

ONE = Fleet(("amd",))
JOURNAL = "/var/lib/accel-nodes/journal.json"


def in_service(world, host="n1"):
    node = world.cluster.node(host)
    return is_available(node) and VERIFIED in node["metadata"]["labels"]


def upgrade(*faults, target=3):
    return Run("rolling_upgrade", target=target, faults=faults)


@pytest.mark.parametrize("check", [False, True])
@pytest.mark.parametrize(("size", "directory"), [(0, "/etc"), (1, "/boot")])
def test_a_read_only_disk_is_refused_before_the_drain(simulate, size, directory, check):
    world = simulate(ONE)
    outcome = world.run(upgrade(Fault("read-only disk", size=size)), check=check)
    assert (outcome.verdicts, world.oracle.evicted, in_service(world)) == ({"n1": "REFUSED"}, [], True)
    assert directory in outcome.reasons["n1"]


@pytest.mark.parametrize("playbook", ["rolling_upgrade", "rollback"])
@pytest.mark.parametrize("size", [0, 1], ids=["etc", "boot"])
def test_a_disk_that_fails_after_the_drain_leaves_the_node_in_service(simulate, size, playbook):
    world = simulate(Fleet(("amd",), upgraded=True))
    outcome = world.run(Run(playbook, target=2, faults=(Fault("read-only disk", "apply", size=size),)))
    assert (outcome.status, in_service(world), world.machines["n1"].stack()["kernel"]) == (2, True, NEW)
    world.machines["n1"].repair()
    assert world.run(Run(playbook, target=2)).verdicts == {"n1": "verified"}
    assert world.machines["n1"].stack()["kernel"] == OLD


def test_a_package_lock_that_is_taken_at_the_drain_leaves_the_node_in_service(simulate, monkeypatch):
    world = simulate(ONE)
    with monkeypatch.context() as patch:
        patch.setattr(world.machines["n1"].dpkg, "lock_holder", lambda _: 4242 if world.oracle.evicted else None)
        outcome = world.run(upgrade())
    assert (outcome.verdicts, in_service(world)) == ({"n1": "ROLLED BACK"}, True)
    assert world.machines["n1"].matches(world.variables("n1", upgrade(target=0))) == []
    assert world.run(upgrade()).verdicts == {"n1": "verified"}


def test_a_change_that_moved_nothing_is_undone_without_a_build_even_in_two_runs(simulate):
    world = simulate(ONE)
    world.run(upgrade(Fault("read-only disk", "apply", size=1), Fault("kill", "recover", on="begin", after=True)))
    world.machines["n1"].repair()
    world.machines["n1"].failing_builds = 1
    assert world.run(Run("rollback")).verdicts == {"n1": "verified"}
    assert world.machines["n1"].failing_builds == 1


@pytest.mark.parametrize(
    "moment", [Fault("deleted Node", "reboot", on="is booting"), Fault("deleted Node", "reboot", on="n1 reboot")]
)
def test_a_node_that_registers_again_in_its_reboot_takes_no_work_before_it_is_verified(simulate, moment):
    world = simulate(ONE)
    outcome = world.run(upgrade(moment))
    assert (world.struck, outcome.verdicts, in_service(world)) == (["deleted Node"], {"n1": "verified"}, True)


def test_a_node_that_registers_again_is_gated_as_soon_as_it_has_booted(simulate):
    world = simulate(ONE)
    assert world.run(upgrade(Fault("deleted Node", "reboot", on="is booting"), Fault("kill", "verify"))).status is None
    assert not is_open(world.cluster.node("n1"))


def test_a_node_that_is_uncordoned_after_its_boot_is_gated_before_its_devices_are_offered(simulate):
    world = simulate(ONE)
    world.run(upgrade(Fault("foreign uncordon", "verify"), Fault("kill", "verify", on="PATCH", after=True)))
    assert (world.struck, world.cluster.node("n1")["spec"].get("unschedulable")) == (["foreign uncordon", "kill"], True)


@pytest.mark.parametrize("call", range(12))
def test_work_that_returns_during_verification_rolls_nothing_back(simulate, call):
    world = simulate(ONE)
    world.cluster.deploy(
        "hungry",
        replicas=8,
        resource="amd.com/gpu",
        node="n1",
        tolerations=[{"key": "accel.nodes/unverified", "operator": "Exists"}],
    )
    outcome = world.run(upgrade(Fault("foreign uncordon", "verify", call=call)))
    assert outcome.verdicts["n1"] == "verified" or not is_open(world.cluster.node("n1"))
    assert outcome.verdicts["n1"] in ("verified", "INTERRUPTED")
    assert world.run(upgrade()).status == 0


@pytest.mark.parametrize(
    ("spoil", "flaw"),
    [
        (lambda journal: journal["owned"].pop("kernel_args"), "owned.kernel_args is missing"),
        (lambda journal: journal.update(change={"phase": "apply"}), "change.direction is missing"),
        (lambda journal: journal["last_attempt"].update(at="noon"), "last_attempt.at is text instead of a number"),
        (lambda journal: journal["owned"]["holds"].update(rocm=[7]), "owned.holds.rocm.0 is a number instead of text"),
        (lambda journal: journal.update(resolved=None), "resolved is null instead of an object"),
    ],
)
def test_a_damaged_journal_refuses_its_own_host_and_is_named(simulate, spoil, flaw):
    world = simulate(Fleet(("amd", "amd")))
    journal = json.loads(world.machines["n1"].read(JOURNAL))
    spoil(journal)
    world.machines["n1"].write(JOURNAL, json.dumps(journal))
    outcome = world.run(Run("node_setup"))
    assert outcome.verdicts == {"n1": "REFUSED", "n2": "ok"}
    assert f"{JOURNAL} is damaged: {flaw}" in outcome.reasons["n1"]


@pytest.mark.parametrize("damage", [{"stack": ["kernel"]}, {"gated": "false"}, {"paused": None}])
def test_a_damaged_node_record_refuses_its_own_host(simulate, damage):
    world = simulate(Fleet(("amd", "amd")))
    record = json.loads(world.cluster.node("n1")["metadata"]["annotations"]["accel.nodes/state"]) | damage
    patch = {"metadata": {"annotations": {"accel.nodes/state": json.dumps(record)}}}
    world.cluster.request("PATCH", "/api/v1/nodes/n1", patch, content_type="application/merge-patch+json")
    outcome = world.run(Run("node_setup"))
    assert outcome.verdicts == {"n1": "REFUSED", "n2": "ok"}
    assert f"accel.nodes/state of Node n1 cannot be read: {next(iter(damage))} is" in outcome.reasons["n1"]


def test_a_damaged_lock_refuses_its_own_host(simulate):
    world = simulate(Fleet(("amd", "amd")))
    world.machines["n1"].write("/run/accel-nodes/holder.json", json.dumps({"holder": {"id": "x"}, "at": 0}))
    assert world.run(Run("node_setup")).verdicts == {"n1": "REFUSED", "n2": "ok"}


def test_an_unforeseen_error_in_one_hosts_plan_refuses_that_host_alone(simulate, monkeypatch):
    world = simulate(Fleet(("amd", "amd")))
    monkeypatch.setattr(survey, "inherit_node_lock", lambda _, host: {"n2": None}[host.placement.name])
    outcome = world.run(Run("node_setup"))
    assert outcome.verdicts == {"n1": "REFUSED", "n2": "ok"}
    assert "KeyError" in outcome.reasons["n1"]
    world.oracle.violations = [each for each in world.oracle.violations if each[0] != "crash"]


@pytest.mark.parametrize("after", ["begin", "transaction"])
def test_the_drain_is_proven_again_before_each_disruption_of_a_change(simulate, after):
    world = simulate(ONE)
    opened = Fault("foreign uncordon", "apply", on=after, after=True)
    outcome = world.run(Run("rolling_upgrade", target=3, handler="third", faults=(opened,)))
    assert (outcome.verdicts, is_open(world.cluster.node("n1"))) == ({"n1": "INTERRUPTED"}, False)
    assert "n1 restart" not in world.story().partition("FAULT")[2]
    assert world.run(Run("rolling_upgrade", target=3, handler="third")).status == 0


def test_a_removal_that_loses_the_api_at_its_end_gives_verdicts_and_can_be_finished(simulate):
    world = simulate(ONE)
    outcome = world.run(Run("uninstall", faults=(Fault("API errors", "finish", size=2),)))
    assert outcome.verdicts == {"n1": "INTERRUPTED"}
    assert "not the cluster's objects" in outcome.reasons["n1"]
    again = world.run(Run("uninstall", pause=400))
    assert (again.status, world.oracle.violations) == (0, [])
    assert "Done: the removal of daemonsets" in again.output


def test_a_node_that_is_deleted_before_the_waves_are_made_is_named(simulate):
    world = simulate(Fleet(("amd", "nvidia")))
    outcome = world.run(upgrade(Fault("deleted Node", "prepare", node=1)))
    assert 'nodes "n2" not found' in outcome.reasons["n2"]
    assert not world.oracle.violations


def test_a_restart_whose_answer_is_lost_counts_as_a_change(simulate):
    world = simulate(Fleet(("amd",), bare=True, kubelet="file"))
    world.run(Run("node_setup"))
    cut = Fault("power cut", "apply", after=True, on="restart_kubelet")
    outcome = world.run(Run("rolling_upgrade", faults=(cut,), kubelet=2))
    assert (outcome.verdicts, outcome.changed) == ({"n1": "UNREACHABLE"}, {"n1": ["kubelet"]})


@pytest.mark.parametrize("vendor", ["amd", "nvidia", "ascend"])
def test_a_device_that_is_lost_before_the_commit_is_not_taken_for_the_nodes_build(simulate, vendor):
    world = simulate(Fleet((vendor,)))
    lost = Fault("lost device", "verify", on="n1 note", size=2)
    assert world.run(Run("rolling_upgrade", target=1, faults=(lost,))).verdicts == {"n1": "FAILED"}
    assert world.run(Run("node_setup")).verdicts == {"n1": "FAILED"}
    assert not is_available(world.cluster.node("n1"))
