"""Upgrades to the next OS release on simulated nodes: Debian's by apt, and Ubuntu's by a site's command."""

import json

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._plan import os_packages

from tests.simulation import runner
from tests.simulation.history import Fault, Fleet, Run
from tests.simulation.node import archive, dkms
from tests.simulation.node.dpkg import TORN
from tests.simulation.node.shell import Failed
from tests.simulation.oracle import is_available

JOURNAL = "/var/lib/accel-nodes/journal.json"
both_ways = pytest.mark.parametrize("system", ["debian", "ubuntu"])


def upgrade(*faults, **options):
    return Run("rolling_upgrade", 3, faults=faults, next_os=True, **options)


def one_node(simulate, system, **options):
    world = simulate(Fleet(("amd",), system=system, **options))
    return world, world.machines["n1"]


def boot_files(machine):
    return {path: data for path, data, *_ in machine.files.lasting() if path.startswith("/boot/")}


@both_ways
def test_a_node_reaches_the_release_with_its_stack_and_is_converged(simulate, system):
    world, machine = one_node(simulate, system)
    boots = machine.boots
    assert world.run(upgrade(check=True)).verdicts == {"n1": "would change"}
    assert world.run(upgrade()).verdicts == {"n1": "verified"}
    assert machine.boots - boots == {"debian": 1, "ubuntu": 2}[system]
    assert "amdgpu-dkms" in machine.holds
    assert world.run(Run("node_setup", 3, next_os=True)).verdicts == {"n1": "ok"}
    assert world.run(Run("rollback")).verdicts == {"n1": "skipped"}


@both_ways
@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (Fault("failed upgrade", "apply"), "error processing archive"),
        (Fault("failed upgrade", "apply", size=2), "returned by itself"),
        (Fault("failed build", "apply", size=1), "Bad return status"),
        (Fault("panic", "apply", size=1), "fell back"),
        (Fault("no network", "apply"), "returned by itself"),
    ],
    ids=["package", "python", "build", "panic", "network"],
)
def test_a_failure_returns_the_node_to_its_snapshot_and_is_remembered(simulate, system, fault, words):
    world, machine = one_node(simulate, system)
    before = machine.stack(), set(machine.holds), dict(machine.dpkg.versions), boot_files(machine)
    outcome = world.run(upgrade(fault))
    assert outcome.verdicts == {"n1": "ROLLED BACK"}
    assert words in outcome.reasons["n1"]
    assert (machine.stack(), machine.holds, machine.dpkg.versions, boot_files(machine)) == before
    assert is_available(world.cluster.node("n1"))
    last = json.loads(machine.read(JOURNAL))["history"][-1]
    assert (last["direction"], bool(last["reason"])) == ("rollback", True)
    assert "accel_retry_failed" in world.run(upgrade()).reasons["n1"]
    runner.converge(world, upgrade())


@both_ways
def test_rollback_yml_undoes_an_unfinished_upgrade(simulate, system):
    world, machine = one_node(simulate, system)
    before = machine.stack()
    assert world.run(upgrade(Fault("kill", "verify"))).status is None
    assert "is unfinished" in world.run(Run("node_setup", pause=400)).reasons["n1"]
    assert world.run(Run("rollback")).verdicts == {"n1": "verified"}
    assert machine.stack() == before


def test_rollback_yml_does_not_release_a_node_on_the_release_that_it_cannot_undo(simulate):
    world, _ = one_node(simulate, "debian")
    assert world.run(upgrade(Fault("hook", "before_release"), hooks=True)).verdicts == {"n1": "FAILED"}
    outcome = world.run(Run("rollback"))
    assert (outcome.verdicts, "cannot be undone" in outcome.output) == ({"n1": "skipped"}, True)
    assert not is_available(world.cluster.node("n1"))
    assert world.run(Run("node_setup", 3, next_os=True)).verdicts == {"n1": "verified"}


@both_ways
def test_with_no_snapshot_it_takes_consent_and_a_failure_is_finished_later(simulate, system):
    world, _ = one_node(simulate, system, plain_disks=True)
    refused = world.run(upgrade(), accel_allow_no_snapshot=False)
    assert (refused.verdicts, world.oracle.evicted) == ({"n1": "REFUSED"}, [])
    assert "/ is not directly on an LVM volume" in refused.reasons["n1"]
    assert world.run(upgrade(Fault("failed upgrade", "apply"))).verdicts == {"n1": "FAILED"}
    assert "no snapshot to return to" in world.run(Run("rollback")).reasons["n1"]
    assert world.run(upgrade()).verdicts == {"n1": "verified"}


def test_a_snapshot_that_has_run_full_leaves_boot_alone(simulate):
    world, machine = one_node(simulate, "debian")
    full = Fault("full snapshot", "apply", on="os_arrive")
    assert world.run(upgrade(full, Fault("failed build", "apply", size=1))).verdicts == {"n1": "FAILED"}
    assert machine.read("/boot/accel-nodes-fallback.img")
    runner.converge(world, upgrade())


@pytest.mark.parametrize(
    ("system", "playbook", "variables", "words"),
    [
        ("debian", "node_setup", {}, "Run rolling_upgrade.yml"),
        ("debian", "rolling_upgrade", {"accel_os_release": "11"}, "no upgrade goes back"),
        ("debian", "rolling_upgrade", {"accel_os_release": "13.1"}, "in the form that /etc/os-release has"),
        ("debian", "rolling_upgrade", {"kernel_version": None}, "no kernel is declared"),
        ("debian", "rolling_upgrade", {"kernel_version": "6.8.0-99-generic"}, "have no linux-headers-6.8.0-99"),
        ("debian", "rolling_upgrade", {"accel_allow_untested": False}, "debian 13"),
        ("ubuntu", "rolling_upgrade", {"accel_os_release_command": None}, "accel_os_release_command"),
        ("ubuntu", "rolling_upgrade", {"kernel_version": "6.8"}, "as `uname -r` prints it"),
    ],
)
def test_what_cannot_work_is_refused_before_the_drain(simulate, system, playbook, variables, words):
    world, machine = one_node(simulate, system)
    before = machine.fingerprint()
    outcome = world.run(Run(playbook, 3, next_os=True), **variables)
    assert outcome.verdicts == {"n1": "REFUSED"}
    assert words in outcome.reasons["n1"]
    assert machine.fingerprint() == before


def test_a_command_that_does_not_reach_the_release_or_takes_the_kubelet_is_a_failure(simulate):
    world, machine = one_node(simulate, "ubuntu")
    machine.shell.scripts["idle"] = machine.shell.succeed
    assert "runs ubuntu 22.04" in world.run(upgrade(), accel_os_release_command="idle").reasons["n1"]
    machine.shell.scripts["greedy"] = lambda: machine.dpkg.transact({}, ["kubelet"])
    outcome = world.run(upgrade(), accel_os_release_command="greedy", accel_retry_failed=True)
    assert "has removed kubelet" in outcome.reasons["n1"]
    assert (outcome.verdicts, "kubelet" in machine.dpkg.versions) == ({"n1": "ROLLED BACK"}, True)


@both_ways
@pytest.mark.parametrize("failure", [(), (Fault("failed build", "apply", size=1),)], ids=["forward", "return"])
def test_a_run_that_is_killed_after_any_call_to_the_node_is_finished(simulate, system, failure):
    for call in range(200):
        world, _ = one_node(simulate, system)
        world.hasty = True
        kill = Fault("kill", "recover" if failure else "apply", on="n1 ", call=call, after=True)
        if world.run(upgrade(*failure, kill)).status is not None:
            break
        runner.converge(world, upgrade())
        assert not world.oracle.violations, kill
    assert 8 < call < 199


@both_ways
def test_another_dkms_module_is_built_though_its_package_has_moved(simulate, monkeypatch, system):
    monkeypatch.setitem(dkms._BUILT_BY, "zfs", "zfs")
    for version in ("2.1.11", "2.3.2"):
        source = ((f"/usr/src/zfs-{version}/dkms.conf", ""),)
        package = archive.Package("zfs-dkms", version, (), None, source, ("zfs", version))
        monkeypatch.setitem(archive.PACKAGES, ("zfs-dkms", version), package)
    world, machine = one_node(simulate, system)
    machine.dpkg.versions["zfs-dkms"], machine.releases.packages["zfs-dkms"] = "2.1.11", "2.3.2"
    machine.files.write("/usr/src/zfs-2.1.11/dkms.conf", "")
    list(machine.dkms.build("zfs", "2.1.11", machine.kernel))
    assert world.run(upgrade()).verdicts == {"n1": "verified"}
    assert machine.dkms.builds["zfs", machine.kernel] == "2.3.2"


def test_a_node_that_fails_on_its_snapshot_too_can_be_tried_again(simulate):
    world, _ = one_node(simulate, "debian", bare=True)
    assert world.run(upgrade(Fault("failed upgrade", "apply"))).verdicts == {"n1": "FAILED"}
    assert "accel_retry_failed" in world.run(upgrade()).reasons["n1"]
    assert world.run(upgrade(), accel_retry_failed=True).verdicts == {"n1": "verified"}


def test_a_command_that_succeeds_and_takes_python_is_undone_by_the_node(simulate):
    world, machine = one_node(simulate, "ubuntu")

    def command():
        yield from machine.releases._upgrade()
        machine.dpkg.unfinished["python3"] = TORN

    machine.shell.scripts["lose"] = command
    assert world.run(upgrade(), accel_os_release_command="lose").verdicts == {"n1": "FAILED"}
    assert world.run(upgrade(pause=3600), accel_os_release_command="lose").verdicts == {"n1": "ROLLED BACK"}
    assert machine.releases.version == "22.04"


def test_with_no_snapshot_a_command_that_failed_half_way_has_to_be_confirmed(simulate):
    world, machine = one_node(simulate, "ubuntu", plain_disks=True)

    def command():
        yield from machine.dpkg.transact({"base-files": "24.04.1"}, [])
        raise Failed("No space left on device")

    machine.shell.scripts["half"] = command
    assert world.run(upgrade(), accel_os_release_command="half").verdicts == {"n1": "FAILED"}
    assert "Finish the upgrade by hand" in world.run(upgrade(), accel_os_release_command="half").reasons["n1"]
    list(machine.dpkg.transact(machine.releases.packages, []))
    machine.files.write("/var/lib/accel-nodes/os-upgrade/command-done", "done\n")
    assert world.run(upgrade(), accel_os_release_command="half").verdicts == {"n1": "verified"}


def test_a_resumed_upgrade_still_installs_what_unlocks_the_disks(simulate, monkeypatch):
    world, machine = one_node(simulate, "debian")
    machine.files.write("/etc/crypttab", "data UUID=1 none luks\n")
    asked, request = [], os_packages.request

    def without_additions(*arguments):  # the simulated archive has no such package
        asked.append((made := request(*arguments))["additions"])
        return {**made, "additions": []}

    monkeypatch.setattr(os_packages, "request", without_additions)
    assert world.run(upgrade(Fault("kill", "apply", on="os_begin", after=True))).status is None
    asked.clear()
    assert world.run(upgrade(pause=400)).verdicts == {"n1": "verified"}
    assert set(map(tuple, asked)) == {("systemd-cryptsetup",)}


def test_a_failed_upgrade_keeps_its_way_back_through_an_uninstall(simulate):
    world, machine = one_node(simulate, "ubuntu")
    world.run(upgrade(Fault("kill", "apply", on="n1 reboot")))
    assert world.run(Run("maintenance", 3, next_os=True, pause=400, state="released")).verdicts == {"n1": "FAILED"}
    assert world.run(Run("uninstall")).verdicts == {"n1": "REFUSED"}
    assert world.run(Run("rollback")).verdicts == {"n1": "verified"}
    assert machine.releases.differences("22.04") == []


@pytest.mark.parametrize("playbook", ["recover", "burn_in", "maintenance", "uninstall"])
def test_no_other_playbook_releases_a_node_whose_upgrade_is_open(simulate, playbook):
    world, _ = one_node(simulate, "debian")
    world.run(upgrade(Fault("kill", "verify")))
    state = "released" if playbook == "maintenance" else ""
    world.run(Run(playbook, 3, next_os=True, pause=400, limit=0, state=state))
    assert not is_available(world.cluster.node("n1"))
