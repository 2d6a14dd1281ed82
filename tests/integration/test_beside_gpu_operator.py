"""One H100 node of a cluster that runs NVIDIA's GPU Operator. Each test starts from where the one before it ended."""

import pytest

from tests.integration.burn_in_runs import IN_AN_IMAGE, bad, label
from tests.integration.fleet import KERNEL
from tests.lab.gpu_operator.labels import DEPLOY
from tests.lab.gpu_operator.operands import DRIVER
from tests.lab.gpu_operator.release import GpuOperator

pytestmark = pytest.mark.long

PROFILES = ["ubuntu2204-h100"]
CHARTS_DRIVER, HOSTS_DRIVER, NEWER_DRIVER = "595.91.07", "580.105.08", "590.48.01"
# The lab's inventory declares a driver and a toolkit.
ONLY_A_KERNEL = {"kernel_version": KERNEL, "nvidia_driver_version": None, "nvidia_toolkit_version": None}
ONLY_A_KERNEL["accel_verify_timeout"] = 600  # the default, in place of the tests' shorter one
WITH_A_DRIVER = ONLY_A_KERNEL | {"nvidia_driver_version": HOSTS_DRIVER}


@pytest.fixture(scope="module")
def operator(fleet):
    installed = GpuOperator(fleet.lab)
    installed.install()
    installed.wait_until_ready()
    return installed


def state(fleet, operator):
    """Return the operator's labels on the Node, and its pods there, once they have settled."""
    operator.wait_until_ready()
    node = fleet.node("n1")
    assert node["status"]["allocatable"]["nvidia.com/gpu"] == "4"
    assert not node["spec"].get("unschedulable")
    assert not node["spec"].get("taints")
    assert not fleet.get("daemonsets", "-n", "kube-system")["items"]
    labels = node["metadata"]["labels"].items()
    return {key: value for key, value in labels if key.startswith("nvidia.com/gpu")}, set(operator.pods("n1"))


def loaded(fleet):
    return fleet.sh("n1", "cat /sys/module/nvidia/version")


def test_a_declared_driver_collides_and_nothing_changes(fleet, operator):
    before = fleet.everything("n1")

    run = fleet.play("rolling_upgrade", **WITH_A_DRIVER)

    assert run.verdicts == {"n1": "REFUSED"}
    assert "Set driver.enabled=false in its ClusterPolicy, or set nvidia_driver_take_over=true" in run.output
    assert fleet.everything("n1") == before


def test_a_kernel_upgrade_needs_no_variable_and_leaves_the_operator_as_it_was(fleet, operator):
    container = fleet.pod_template("serve")["spec"]["containers"][0] | {"resources": {"limits": {"nvidia.com/gpu": 1}}}
    fleet.deploy("serve", 1, containers=[container])
    before = state(fleet, operator)

    run = fleet.succeed("rolling_upgrade", **ONLY_A_KERNEL)

    assert run.verdicts == {"n1": "verified"}
    assert "evicted default/serve" in run.output
    assert state(fleet, operator) == before
    assert (fleet.sh("n1", "uname -r"), loaded(fleet)) == (KERNEL, CHARTS_DRIVER)
    assert not [line for line in fleet.packages("n1") if "nvidia" in line]
    fleet.lab.kubectl("rollout", "status", "deployment/serve", "--timeout=120s")


def test_the_audit_is_clean_and_shows_the_owners(fleet, operator, tmp_path):
    run = fleet.succeed("audit", audit_report_dir=str(tmp_path), **ONLY_A_KERNEL)
    assert "driver, toolkit, plugin, partitions, exporter: NVIDIA's GPU Operator" in run.output


def test_a_burn_in_from_an_image_runs_behind_the_whole_gate(fleet, operator, tmp_path):
    before, variables = state(fleet, operator), ONLY_A_KERNEL | IN_AN_IMAGE

    process = fleet.start("burn_in", **variables, accel_allow_drain=True, burn_in_report_dir=str(tmp_path))
    seen = fleet.read_until(process, r"burn-in \(standard")
    was_gated = fleet.is_gated("n1")
    run = fleet.finish(process, seen)

    assert (was_gated, run.verdicts, bad(run), label(fleet, "n1")) == (True, {"n1": "verified"}, set(), "standard")
    assert state(fleet, operator) == before


def test_the_node_moves_to_a_host_driver_in_one_wave_and_back(fleet, operator):
    (labels, pods), boots = state(fleet, operator), len(fleet.lab.node("n1").boots())

    run = fleet.succeed("rolling_upgrade", nvidia_driver_take_over=True, **WITH_A_DRIVER)

    assert run.verdicts == {"n1": "verified"}
    assert len(fleet.lab.node("n1").boots()) == boots + 1
    assert state(fleet, operator) == (labels | {f"{DEPLOY}driver": "false"}, pods - {DRIVER})
    assert loaded(fleet) == HOSTS_DRIVER

    assert fleet.succeed("rollback", **ONLY_A_KERNEL).verdicts == {"n1": "verified"}

    assert state(fleet, operator) == (labels, pods)
    assert loaded(fleet) == CHARTS_DRIVER
    assert not [line for line in fleet.packages("n1") if "nvidia" in line]


def test_a_host_driver_is_upgraded_under_the_operators_other_parts(fleet, operator):
    fleet.succeed("rolling_upgrade", nvidia_driver_take_over=True, accel_retry_failed=True, **WITH_A_DRIVER)
    before = state(fleet, operator)

    run = fleet.succeed("rolling_upgrade", **WITH_A_DRIVER | {"nvidia_driver_version": NEWER_DRIVER})

    assert run.verdicts == {"n1": "verified"}
    assert state(fleet, operator) == before
    assert loaded(fleet) == NEWER_DRIVER
