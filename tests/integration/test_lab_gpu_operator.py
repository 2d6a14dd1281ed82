"""The lab's GPU Operator on one H100 node. Each test starts from where the one before it ended."""

import pytest

from tests.lab.gpu_operator import policy, upgrades
from tests.lab.gpu_operator.labels import DEPLOY
from tests.lab.gpu_operator.operands import DRIVER, VALIDATOR
from tests.lab.gpu_operator.release import GpuOperator
from tests.lab.kits import nvidia

pytestmark = pytest.mark.long

PROFILES = ["ubuntu2204-h100"]
CHARTS_DRIVER, OTHER_DRIVER, HOSTS_DRIVER = "595.91.07", "590.48.01", "580.105.08"
TOOLKIT = "nvidia-container-toolkit-daemonset"
CLIENTS = {
    "operator-validator": VALIDATOR,
    "device-plugin": "nvidia-device-plugin-daemonset",
    "dcgm-exporter": "nvidia-dcgm-exporter",
    "gpu-feature-discovery": "gpu-feature-discovery",
    "mig-manager": "nvidia-mig-manager",
}
DROP_IN = "/etc/containerd/conf.d/99-nvidia.toml"
VERSION_QUERY = "nvidia-smi --query-gpu=driver_version --format=csv,noheader -i 0"


@pytest.fixture(scope="module")
def operator(fleet):
    return GpuOperator(fleet.lab)


def labels(fleet):
    return fleet.node("n1")["metadata"]["labels"]


def is_cordoned(fleet):
    return bool(fleet.node("n1")["spec"].get("unschedulable"))


def succeeds(fleet, command):
    return fleet.lab.node("n1").run(command, check=False).returncode == 0


def holders(fleet):
    """The programs that have a GPU open, by the first 15 letters of their names."""
    processes = "find /proc/[0-9]*/fd -lname '/dev/nvidia*' 2>/dev/null | cut -d/ -f3"
    return set(fleet.sh("n1", f"for pid in $({processes}); do cat /proc/$pid/comm; done").split())


def validations(fleet):
    return set(fleet.sh("n1", "ls /run/nvidia/validations").split())


def set_clients(fleet, value):
    fleet.kubectl_node("label", "n1", "--overwrite", *(f"{DEPLOY}{part}={value}" for part in CLIENTS))


def sample_passes(fleet, **spec):
    container = {"name": "cuda", "image": nvidia.SAMPLE, "resources": {"limits": {"nvidia.com/gpu": 1}}}
    spec |= {"restartPolicy": "Never", "containers": [container]}
    fleet.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "sample"}, "spec": spec})
    fleet.lab.kubectl(
        "wait", "pod/sample", "--for=jsonpath={.status.containerStatuses[0].state.terminated}", "--timeout=120s"
    )
    status = fleet.get("pod", "sample")["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"]
    fleet.lab.kubectl("delete", "pod", "sample")
    return status == 0


def reboot(fleet, operator):
    """The pods look ready until the kubelet reports again, but /run is empty at once."""
    fleet.lab.node("n1").reboot()
    fleet.sh("n1", "timeout 300 sh -c 'until [ -f /run/nvidia/validations/plugin-ready ]; do sleep 1; done'")
    operator.wait_until_ready()


def change_driver(fleet, operator, label):
    """Reboot with no driver pod and no clients, as a tool that changes the host's packages would."""
    set_clients(fleet, "paused")
    operator.wait_until_ready()
    fleet.kubectl_node("label", "n1", "--overwrite", f"{DEPLOY}driver=false")
    operator.wait_until_ready()
    fleet.lab.node("n1").reboot()
    fleet.kubectl_node("label", "n1", "--overwrite", f"{DEPLOY}driver={label}")
    set_clients(fleet, "true")
    operator.wait_until_ready()


def test_the_chart_brings_up_a_bare_node(fleet, operator):
    operator.install()
    operator.wait_until_ready()
    assert set(operator.pods("n1")) == {DRIVER, TOOLKIT, *CLIENTS.values()}
    assert fleet.node("n1")["status"]["allocatable"]["nvidia.com/gpu"] == "4"
    assert labels(fleet)[upgrades.STATE] == "upgrade-done"
    assert labels(fleet)[f"{DEPLOY}dcgm"] == "true"  # although that part is off
    assert validations(fleet) == {"driver-ready", "toolkit-ready", "cuda-ready", "plugin-ready"}
    assert holders(fleet) == {"nvidia-persiste", "nv-fabricmanage", "nvidia-device-p", "dcgm-exporter"}
    assert fleet.sh("n1", f"chroot /run/nvidia/driver {VERSION_QUERY}") == CHARTS_DRIVER
    assert "<state>Completed" in fleet.sh("n1", "chroot /run/nvidia/driver nvidia-smi -q -x")
    assert fleet.sh("n1", "cat /proc/$(cat /run/nvidia/nvidia-driver.pid)/comm") == "nvidia-driver"
    for absent in (VERSION_QUERY, f"/run/nvidia/driver/usr/bin/{VERSION_QUERY}", "ls /dev/nvidiactl"):
        assert not succeeds(fleet, absent)
    assert sample_passes(fleet)
    assert sample_passes(fleet, runtimeClassName="nvidia")


def test_a_new_version_goes_through_the_upgrade_states(fleet, operator):
    fleet.kubectl_node("label", "n1", f"{upgrades.SKIP}=true")
    operator.hold_upgrades("wait-for-jobs-required")
    operator.configure(driver={"version": OTHER_DRIVER})
    fleet.wait(lambda: labels(fleet)[upgrades.STATE] != "upgrade-done", "the new version to be seen")
    assert sample_passes(fleet)
    assert labels(fleet)[upgrades.STATE] == "upgrade-required"

    fleet.kubectl_node("label", "n1", f"{upgrades.SKIP}-")
    fleet.wait(lambda: labels(fleet)[upgrades.STATE] == "wait-for-jobs-required", "the held state")
    assert is_cordoned(fleet)
    assert fleet.sh("n1", "cat /sys/module/nvidia/version") == CHARTS_DRIVER

    operator.hold_upgrades(None)
    operator.wait_until_ready()
    assert operator.upgrade_states("n1") == [
        *("upgrade-done", "upgrade-required", "cordon-required", "wait-for-jobs-required", "pod-deletion-required"),
        *("pod-restart-required", "validation-required", "uncordon-required", "upgrade-done"),
    ]
    assert not is_cordoned(fleet)
    assert fleet.sh("n1", f"chroot /run/nvidia/driver {VERSION_QUERY}") == OTHER_DRIVER


def test_a_reboot_loads_the_driver_again_and_without_auto_upgrade_lifts_a_cordon(fleet, operator):
    operator.configure(driver={"upgradePolicy": {"autoUpgrade": False}})
    fleet.wait(lambda: upgrades.STATE not in labels(fleet), "the state label to go")
    fleet.kubectl_node("cordon", "n1")
    reboot(fleet, operator)
    assert fleet.lab.node("n1").boots()[-1]["modules"] == {}
    assert fleet.sh("n1", "cat /sys/module/nvidia/version") == OTHER_DRIVER
    assert not is_cordoned(fleet)
    assert sample_passes(fleet)


def test_each_pod_undoes_its_work_when_its_label_changes(fleet, operator):
    set_clients(fleet, "paused")
    operator.wait_until_ready()
    assert holders(fleet) == {"nvidia-persiste", "nv-fabricmanage"}
    assert validations(fleet) == set()

    fleet.kubectl_node("label", "n1", f"{DEPLOY}operands=false")
    fleet.wait(lambda: not operator.pods("n1"), "the other pods to go")
    assert [key for key in labels(fleet) if key.startswith(DEPLOY) and labels(fleet)[key]] == [f"{DEPLOY}operands"]
    for gone in ("/sys/module/nvidia", "/run/nvidia/nvidia-driver.pid", "/run/nvidia/driver/usr", DROP_IN):
        assert not succeeds(fleet, f"test -e {gone}")
    assert succeeds(fleet, "test -x /usr/local/nvidia/toolkit/nvidia-container-runtime")
    operator.uninstall()
    fleet.kubectl_node("label", "n1", f"{DEPLOY}operands-")


def test_it_uses_the_driver_and_toolkit_of_the_host(fleet, operator):
    fleet.succeed("node_setup")
    fleet.lab.kubectl("delete", "daemonsets", "--all", "--all-namespaces", "--cascade=foreground")  # its plugin
    operator.install(driver={"enabled": False}, toolkit={"enabled": False})
    operator.wait_until_ready()
    assert set(operator.pods("n1")) == set(CLIENTS.values())
    assert upgrades.STATE not in labels(fleet)
    assert fleet.get("runtimeclass", "nvidia")["metadata"]["ownerReferences"][0]["name"] == policy.NAME
    assert "IS_HOST_DRIVER=true" in fleet.sh("n1", "cat /run/nvidia/validations/driver-ready")
    assert "dcgm-exporter" in holders(fleet)
    assert sample_passes(fleet, runtimeClassName="nvidia")
    assert not sample_passes(fleet)


def test_its_driver_yields_to_the_hosts_and_its_toolkit_lasts_a_reboot(fleet, operator):
    operator.configure(driver={"enabled": True}, toolkit={"enabled": True})
    fleet.wait(lambda: labels(fleet)[f"{DEPLOY}driver"] == "pre-installed", "the host's driver to be found")
    operator.wait_until_ready()
    reboot(fleet, operator)
    assert set(operator.pods("n1")) == {TOOLKIT, *CLIENTS.values()}
    assert fleet.sh("n1", VERSION_QUERY) == HOSTS_DRIVER
    # The host's own toolkit lets the validator pass before the toolkit's pod has started again.
    fleet.wait(lambda: succeeds(fleet, f"test -f {DROP_IN}"), "the toolkit's pod to set up containerd")
    operator.wait_until_ready()
    assert "/usr/local/nvidia/toolkit" in fleet.sh("n1", f"cat {DROP_IN}")
    assert sample_passes(fleet)


def test_its_driver_replaces_a_host_driver_that_does_not_answer(fleet, operator):
    fleet.sh("n1", f"echo {OTHER_DRIVER} > /usr/lib/nvidia/version")  # as after an upgrade of the packages
    fleet.sh("n1", "systemctl stop nvidia-persistenced nvidia-fabricmanager")
    fleet.kubectl_node("label", "n1", "--overwrite", f"{DEPLOY}driver=true")
    fleet.wait(lambda: labels(fleet)[f"{DEPLOY}device-plugin"] == "paused-for-driver-upgrade", "the pause")
    operator.wait_until_ready()
    assert {labels(fleet)[DEPLOY + part] for part in CLIENTS} == {"true"}
    assert fleet.sh("n1", "cat /sys/module/nvidia/version") == CHARTS_DRIVER


def test_a_node_moves_to_the_hosts_driver_and_back(fleet, operator):
    fleet.sh("n1", f"echo {HOSTS_DRIVER} > /usr/lib/nvidia/version")
    change_driver(fleet, operator, "false")
    assert set(operator.pods("n1")) == {TOOLKIT, *CLIENTS.values()}
    assert fleet.sh("n1", VERSION_QUERY) == HOSTS_DRIVER
    assert sample_passes(fleet)

    fleet.sh("n1", "apt-get purge -y --allow-change-held-packages '*nvidia*-580*' nvidia-fabricmanager")
    change_driver(fleet, operator, "true")
    assert fleet.sh("n1", f"chroot /run/nvidia/driver {VERSION_QUERY}") == CHARTS_DRIVER
    assert sample_passes(fleet)


def test_uninstalling_leaves_the_definitions_and_the_labels(fleet, operator):
    operator.uninstall()
    assert fleet.get("clusterpolicies.nvidia.com")["items"] == []
    assert fleet.get("runtimeclasses")["items"] == []
    assert labels(fleet)[f"{DEPLOY}device-plugin"] == "true"
