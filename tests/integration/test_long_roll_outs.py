"""What can be done while a roll-out waits, and planned maintenance, on a real API server."""

import json

import pytest

from tests.integration.fleet import KERNEL, NEW_KERNEL
from tests.integration.site_project import Site

pytestmark = pytest.mark.long

PROFILES = ["ubuntu2204-mi210"] * 2
STACK = {"rocm_version": "6.4.3", "rocm_packages": ["amd-smi-lib"], "accel_pool": "pool-{{ inventory_hostname }}"}


@pytest.fixture(scope="module", autouse=True)
def serving(fleet):
    fleet.succeed("node_setup", **STACK, kernel_version=KERNEL)


def is_locked(fleet):
    return "accel-nodes" in fleet.lab.kubectl("get", "leases", "-A").stdout


def test_a_node_is_recovered_while_an_upgrade_of_another_pool_waits_for_a_job(fleet):
    template = fleet.pod_template("train", 1, restartPolicy="Never", nodeSelector=fleet.on("n2"))
    job = {"backoffLimit": 0, "template": template}
    fleet.apply({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "train"}, "spec": job})
    fleet.wait(lambda: any(pod["status"]["phase"] == "Running" for pod in fleet.pods("train").values()), "the job")
    upgrade = fleet.start("rolling_upgrade", "--limit", "n2", **STACK, kernel_version=NEW_KERNEL)
    seen = fleet.read_until(upgrade, r"drain: waiting for default/train-")
    assert fleet.is_gated("n2") and not is_locked(fleet)

    fleet.lab.node("n1").fault("ecc", until="reboot")
    assert fleet.succeed("recover", **STACK).verdicts == {"n1": "verified", "n2": "ok"}
    fleet.assert_serves("n1", KERNEL, "6.4.3")
    assert fleet.is_gated("n2") and upgrade.poll() is None and fleet.pods("train")

    fleet.lab.kubectl("delete", "job", "train")
    run = fleet.finish(upgrade, seen)
    assert (run.status, run.verdicts) == (0, {"n2": "verified"})
    fleet.assert_serves("n2", NEW_KERNEL, "6.4.3")


def test_the_hosts_of_one_task_share_a_budget(fleet, tmp_path):
    site = Site(fleet, tmp_path)
    one_pool = STACK | {"accel_pool": "default", "accel_max_unavailable": 1}
    fleet.succeed("node_setup", **one_pool, accel_allow_drain=True)

    def play(state):
        task = {"accel.nodes.node_maintenance": {"state": state}, "become": True, "register": "own"}
        tasks = [task | {"ignore_errors": True}, site.logs(state, "[own.result.verdict, own.changed]")]
        site.run([{"hosts": "all", "gather_facts": False, "tasks": tasks}], **one_pool)
        return sorted(value for _, _, value in site.log)

    assert play("drained") == [["REFUSED", False], ["drained", True]]
    assert [fleet.is_gated(name) for name in ("n1", "n2")].count(True) == 1
    assert play("drained") == [["REFUSED", False], ["drained", False]]
    assert play("released") == [["skipped", False], ["verified", True]]
    assert not (fleet.is_gated("n1") or fleet.is_gated("n2") or is_locked(fleet))


def test_a_node_stays_out_for_maintenance_even_while_it_is_off(fleet, tmp_path):
    stack = STACK | {"accel_pool": "default", "accel_result_file": str(tmp_path / "result.json")}
    out = fleet.succeed(
        "maintenance", "--limit", "n1", **stack, accel_maintenance="drained", accel_maintenance_reason="RMA"
    )
    assert out.verdicts == {"n1": "drained"} and fleet.reason("n1").endswith(": RMA")
    assert fleet.succeed("node_setup", **stack).verdicts == {"n1": "skipped", "n2": "ok"}
    site = Site(fleet, tmp_path)
    play = {"hosts": "all", "gather_facts": False, "serial": 1, "roles": ["accel.nodes.node_labels"]}
    assert site.run([play], **stack, accel_hooks={"finished": "hooks/finished.yml"}).status == 0
    assert (site.order, site.result["totals"]) == (["finished"], {"skipped": 1, "ok": 1})
    fleet.lab.node("n1").stop()
    assert fleet.succeed("rolling_upgrade", **stack).verdicts == {"n1": "skipped", "n2": "ok"}
    assert json.loads((tmp_path / "result.json").read_text())["already_out"] == ["n1"]
    fleet.lab.node("n1").start()
    assert fleet.is_gated("n1")
    assert fleet.succeed("maintenance", **stack, accel_maintenance="released").verdicts["n1"] == "verified"
    fleet.assert_serves("n1", KERNEL, "6.4.3")
