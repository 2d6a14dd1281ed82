"""rolling_upgrade.yml on five serving nodes in two zones. The tests run in order, and the good roll-out is last."""

import pytest

from tests.integration.fleet import KERNEL, NEW_KERNEL
from tests.integration.watcher import Watcher

PROFILES = ["ubuntu2204-mi210"] * 5
HOSTS = ["n1", "n2", "n3", "n4", "n5"]
OLD = {"rocm_version": "6.4.1", "kernel_version": KERNEL}
NEW = {
    "rocm_version": "6.4.3",
    "kernel_version": NEW_KERNEL,
    "accel_max_unavailable": 2,
    "accel_max_unavailable_per_zone": 1,
}


@pytest.fixture(scope="module", autouse=True)
def serving(fleet):
    fleet.succeed("node_setup", **OLD)
    spread = {"maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "ScheduleAnyway"}
    spread["labelSelector"] = {"matchLabels": {"app": "serve"}}
    fleet.deploy("serve", 5, gpus=1, topologySpreadConstraints=[spread])
    fleet.budget("serve", 4)


def boot_ids(fleet, hosts=HOSTS):
    return {host: fleet.boot_id(host) for host in hosts}


def test_check_prints_the_waves_and_stops(fleet):
    before = fleet.everything("n1")
    run = fleet.succeed("rolling_upgrade", "--check", **NEW)
    assert run.waves == [["n1"], ["n2", "n3"], ["n4", "n5"]]
    assert f"kernel {KERNEL} -> {NEW_KERNEL}; amdgpu 6.4.1 -> 6.4.3" in run.output
    assert "a rollback does not undo device firmware" in run.output
    assert fleet.everything("n1") == before


def test_blocking_budget_is_named_and_the_cordon_undone(fleet):
    fleet.budget("serve", 5)
    fleet.wait(lambda: fleet.get("pdb", "serve")["status"]["disruptionsAllowed"] == 0, "the tighter budget")
    pods, packages = fleet.pods("serve").keys(), fleet.packages("n1")
    run = fleet.play("rolling_upgrade", "--limit", "n1,n2", **NEW, accel_drain_timeout=3)
    fleet.budget("serve", 4)
    assert (run.status, run.verdicts) == (2, {"n1": "REFUSED", "n2": "NOT STARTED"})
    assert "PodDisruptionBudget default/serve would block" in run.output
    assert "The disruption budget serve needs 5 healthy pods" in run.output
    assert (fleet.pods("serve").keys(), fleet.packages("n1")) == (pods, packages)
    fleet.assert_serves("n1", KERNEL, "6.4.1")


def test_nodes_that_are_down_use_up_the_budget(fleet):
    fleet.kubectl_node("cordon", "n5")
    run = fleet.play("rolling_upgrade", "--check", "--limit", "n1,n2", **NEW)
    fleet.kubectl_node("uncordon", "n5")
    assert run.verdicts == {"n1": "REFUSED", "n2": "NOT STARTED"}
    assert "zone=zone-a may have 1 unavailable (accel_max_unavailable_per_zone): n5.lab.test" in run.output


def test_a_driver_that_does_not_compile_is_refused_with_every_pod_running(fleet):
    fleet.wait(lambda: fleet.get("pdb", "serve")["status"]["currentHealthy"] == 5, "the deployment")
    fleet.sh("n1", "systemctl stop accel-nodes-build || true")  # an earlier run's build, from before the fault
    fleet.lab.node("n1").fault("dkms-build-fails", when_kernel=NEW_KERNEL)
    pods, packages = fleet.pods("serve").keys(), fleet.packages("n1")
    with Watcher(fleet.lab, "serve") as watcher:
        run = fleet.play("rolling_upgrade", "--limit", "n1,n2", **NEW)
    fleet.lab.node("n1").repair()
    assert (run.status, run.verdicts) == (2, {"n1": "REFUSED", "n2": "NOT STARTED"})
    assert f"does not compile for kernel {NEW_KERNEL}" in run.output
    assert "error: implicit declaration of function" in run.output
    assert (watcher.evicted, watcher.most_down, watcher.fewest_ready_pods) == (0, 0, 5)
    assert (fleet.pods("serve").keys(), fleet.packages("n1")) == (pods, packages)


def test_failing_canary_rolls_back_and_stops_everything(fleet):
    """The old release has left the repository and the node's store, so its packages are rebuilt from disk."""
    fleet.lab.node("n1").fault("ecc", when_driver="6.4.3")
    fleet.lab.withdraw("rocm", "6.4.1")
    fleet.sh("n1", "rm /var/lib/accel-nodes/packages/*60401*")
    packages, others = fleet.packages("n1"), boot_ids(fleet, HOSTS[1:])
    run = fleet.play("rolling_upgrade", **NEW)
    fleet.lab.node("n1").repair()
    assert run.status == 2
    assert run.verdicts == {"n1": "ROLLED BACK", **dict.fromkeys(HOSTS[1:], "NOT STARTED")}
    assert "Verification failed: ecc" in run.output
    fleet.assert_serves("n1", KERNEL, "6.4.1")
    assert fleet.packages("n1") == packages
    assert boot_ids(fleet, HOSTS[1:]) == others
    assert set(fleet.succeed("rollback").verdicts.values()) == {"skipped"}


def test_unreachable_canary_stops_everything(fleet, request):
    request.addfinalizer(fleet.lab.node("n1").start)
    others = boot_ids(fleet, HOSTS[1:])
    process = fleet.start("rolling_upgrade", **NEW, accel_reboot_timeout=5)
    seen = fleet.read_until(process, r"wave 1/3  n1 .* apply")
    fleet.lab.node("n1").stop()
    run = fleet.finish(process, seen)
    assert run.status == 2
    assert run.verdicts == {"n1": "UNREACHABLE", **dict.fromkeys(HOSTS[1:], "NOT STARTED")}
    assert fleet.is_gated("n1")
    assert "unreachable" in fleet.reason("n1")

    again = fleet.play("rolling_upgrade", **NEW)
    assert again.verdicts == run.verdicts
    assert boot_ids(fleet, HOSTS[1:]) == others


def test_roll_out_keeps_every_budget_and_refuses_a_second_run(fleet):
    fleet.lab.publish("security")
    fleet.lab.publish("update")
    fleet.wait(lambda: fleet.get("pdb", "serve")["status"]["currentHealthy"] == 5, "the deployment")
    before = set(fleet.packages("n2"))
    with Watcher(fleet.lab, "serve") as watcher:
        process = fleet.start("rolling_upgrade", **NEW, accel_os_updates="security")
        seen = fleet.read_until(process, r"wave 1/\d  n1 .* apply")
        second = fleet.play("rolling_upgrade", "--limit", "n5", **NEW)
        run = fleet.finish(process, seen)

    assert (second.status, second.verdicts) == (2, {"n5": "REFUSED"})
    assert "The cluster is locked by root@" in second.output
    assert f"(pid {process.pid}," in second.output
    assert (run.status, run.verdicts) == (0, dict.fromkeys(HOSTS, "verified"))
    assert len(watcher.ever_down) == 5
    assert (watcher.most_down, watcher.most_down_in_a_zone) == (2, 1)
    assert watcher.evicted >= 4
    assert watcher.fewest_ready_pods == 4
    for host in HOSTS:
        fleet.assert_serves(host, NEW_KERNEL, "6.4.3")
    updated = {line.split()[1] for line in set(fleet.packages("n2")) - before}
    assert ("rsync" in updated, "nano" in updated) == (True, False)
