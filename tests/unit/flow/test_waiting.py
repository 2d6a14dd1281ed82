"""What other runs can do while one waits, and the maintenance window, on the simulation."""

import math
import time

import pytest

from tests.simulation.history import Fault, Fleet, Run
from tests.simulation.oracle import is_available

POOLS = Fleet(("amd", "amd", "nvidia"))
LOGIN = {"device_plugins_pull_registry": "registry.example", "device_plugins_pull_username": "robot"}


def meanwhile(world, first, step, *others, when="DELETE", **variables):
    """Run the others once the first run has made a call of this kind in this step. Return each outcome, in order."""
    outcomes, run_task = [], world.oracle.begin

    def between(controller, what, after):
        if after and controller.step == step and when in what and not outcomes:
            outcomes.append(None)
            outcomes.extend(other() for other in others)

    def begin(controller, target):
        run_task(controller, target)
        if not outcomes:
            controller.on_contact.append(between)

    world.oracle.begin = begin
    own = world.run(first, **variables)
    return own, *outcomes[1:]


def with_a_job(simulate):
    world = simulate(POOLS)
    world.cluster.deploy("train", kind="Job", node="n1", backoff_limit=0, seconds=3000)
    world.timeline.advance(10)
    return world


def test_a_node_of_another_pool_is_recovered_during_the_wait(simulate):
    world = with_a_job(simulate)
    recover = Run("recover", faults=(Fault("lost device", node=2),), elsewhere=True)
    own, other = meanwhile(world, Run("rolling_upgrade", target=1, limit=0), "wait", lambda: world.run(recover))
    assert (other.verdicts, own.verdicts) == ({"n1": "ok", "n2": "ok", "n3": "verified"}, {"n1": "verified"})


def test_the_plan_in_the_result_does_not_count_an_awaited_job_as_evicted(simulate):
    host = with_a_job(simulate).run(Run("rolling_upgrade", target=1, check=True)).results["n1"]
    assert ["/serve-" in pod for pod in host["evicted"]] == [True]
    assert any(note.startswith("waits for work/train-") for note in host["notes"])


def test_the_waiting_node_counts_against_its_budget(simulate):
    world = with_a_job(simulate)
    second = Run("rolling_upgrade", target=1, limit=1)
    own, other = meanwhile(world, Run("rolling_upgrade", target=1, limit=0), "wait", lambda: world.run(second))
    assert "The unavailable budget is used up" in other.reasons["n2"]
    assert own.verdicts == {"n1": "verified"}


def test_a_run_leaves_a_node_that_another_has_released_meanwhile(simulate):
    world = with_a_job(simulate)
    own, other = meanwhile(
        world, Run("rolling_upgrade", target=1), "wait", lambda: world.run(Run("node_setup", limit=0))
    )
    assert (other.verdicts["n1"], own.verdicts["n1"], own.verdicts["n2"]) == ("verified", "REFUSED", "NOT STARTED")
    assert "Another run released the node" in own.reasons["n1"]
    assert is_available(world.cluster.node("n1")) and world.cluster.workloads("n1")


def test_a_wave_starts_only_in_its_window_and_holds_no_lock_until_then(simulate):
    world = simulate(POOLS)
    began, recover = world.timeline.now, Run("recover", faults=(Fault("lost device", node=2),), window=True)
    upgrade = Run("rolling_upgrade", target=1, limit=0, window=True)
    own, other = meanwhile(world, upgrade, "open_wave", lambda: world.run(recover))
    assert (other.verdicts["n3"], own.verdicts) == ("verified", {"n1": "verified"})
    first = {host: next(at for at, text in world.log if text.startswith(f"{host} evict")) for host in ("n1", "n3")}
    assert first["n3"] < began + 600 and began + 3500 < first["n1"] < began + 3800
    assert (
        f"waiting for accel_maintenance_window, until {time.strftime('%H:', time.gmtime(began + 3600))}" in own.output
    )


def test_a_faulty_node_is_gated_without_waiting_for_the_window(simulate):
    world = simulate(Fleet(("amd", "amd"), bare=True))
    world.run(Run("node_setup", limit=0))
    world.machines["n1"].lose_device(until_reboot=False)
    assert world.run(Run("node_setup", window=True)).result_file["waves"] == [["n1"], ["n2"]]


def test_a_roll_out_that_was_overtaken_while_it_waited_stops(simulate):
    world = simulate(POOLS)
    other = Run("rolling_upgrade", target=3, limit=1)
    own, _ = meanwhile(world, Run("rolling_upgrade", target=1, window=True), "open_wave", lambda: world.run(other))
    assert set(own.verdicts.values()) == {"NOT STARTED"}
    assert "Another run changed the stack of n2" in own.reasons["n1"]


def test_a_finished_node_that_another_run_has_changed_is_not_reported_as_verified(simulate):
    world = simulate(Fleet(("amd", "amd"), budget=2))
    world.cluster.deploy("train", kind="Job", node="n2", backoff_limit=0, seconds=3000)
    first = Run("rolling_upgrade", target=1, pause=10)
    own, _ = meanwhile(world, first, "wait", lambda: world.run(Run("rollback", limit=0)))
    assert own.verdicts == {"n1": "INTERRUPTED", "n2": "REFUSED"}
    assert is_available(world.cluster.node("n2"))


def test_a_node_that_went_out_for_maintenance_during_the_wait_is_skipped(simulate):
    world = simulate(Fleet(("amd", "amd"), budget=2))
    other = Run("maintenance", limit=1, state="drained")
    first = Run("rolling_upgrade", target=1, window=True, hooks=True)
    own, *_ = meanwhile(
        world, first, "open_wave", lambda: world.run(other), lambda: world.ssh_lost_until.update(n2=math.inf)
    )
    assert own.verdicts == {"n1": "verified", "n2": "skipped"}
    assert "n2" not in [host for _, host, _ in own.hooks]


def test_check_mode_and_a_new_token_need_no_lock(simulate):
    world = simulate(POOLS)
    world.run(Run("node_setup"), **LOGIN, device_plugins_pull_password="made-up-one")
    new = LOGIN | {"device_plugins_pull_password": "made-up-two"}
    own, check, rotation, work = meanwhile(
        world,
        Run("rolling_upgrade", target=1, limit=0),
        "apply",
        lambda: world.run(Run("rolling_upgrade", target=1, limit=2, check=True), **new),
        lambda: world.run(Run("node_setup", limit=1), **new),
        lambda: world.run(Run("node_setup", target=1, limit=2), **new),
        when="n1",
        **LOGIN,
        device_plugins_pull_password="made-up-one",
    )
    assert check.verdicts == {"n3": "would change"} and "is locked by" in str(check.results["n3"]["notes"])
    assert (rotation.status, [title.split()[0] for title in rotation.result_file["cluster"]]) == (0, ["Secret"])
    assert "The cluster is locked by" in work.reasons["n3"]
    assert own.verdicts == {"n1": "verified"}


@pytest.mark.parametrize("playbook", ["maintenance", "node_maintenance"])
def test_a_maintenance_waits_for_a_job_too(simulate, playbook):
    world = with_a_job(simulate)
    assert world.run(Run(playbook, limit=0, state="drained")).verdicts == {"n1": "drained"}
    assert not world.cluster.failed_jobs
