"""NUMA alignment on a real kubelet. The tests run in order, on one node."""

import json
import sys

import pytest
import yaml

from tests.integration.fleet import KERNEL
from tests.lab import images
from tests.lab.join import KUBELET_CONFIG

pytestmark = pytest.mark.long

STACK = {"kernel_version": KERNEL, "rocm_version": "6.4.3", "accel_allow_drain": True}
BEST_EFFORT = {"kubelet_topology_policy": "best-effort"}
STATIC = {"kubelet_cpu_policy": "static", "kubelet_reserved_cpus": "0"}
CONFIG = "/var/lib/kubelet/config.yaml"
STATE = "/var/lib/kubelet/cpu_manager_state"
DIRECTORY = "/etc/kubernetes/kubelet.conf.d"
HEADER = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
YAML = "# The site's own\n" + yaml.safe_dump({**KUBELET_CONFIG, "staticPodURLHeader": {"X-Site": ["hunter2-header"]}})
# The unit then takes its flags from variables, as kubeadm's does.
AS_KUBEADM = f"""
sed -i -e 's|--config={CONFIG}|$KUBELET_CONFIG_ARGS $KUBELET_KUBEADM_ARGS|' \
  -e '/^.Service/a Environment="KUBELET_CONFIG_ARGS=--config={CONFIG} --v=0"' \
  -e '/^.Service/a EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env' /etc/systemd/system/kubelet.service
touch /var/lib/kubelet/kubeadm-flags.env
systemctl daemon-reload
"""
IN_PARTS = """
import sys
from functools import partial
from ansible_collections.accel.nodes.plugins.plugin_utils._core import model, settings
from ansible_collections.accel.nodes.plugins.plugin_utils._kube import api, pod_wait, probe, split_probe

options = settings.load({"accel_verify_image": sys.argv[1]})
connection, test = api.Api(options), model.Probe(("sh", "-c", sys.argv[2]))
pod_for = partial(probe.manifest, options, "n1.lab.test", "amd.com/gpu", probe=test)
parts = split_probe.SplitProbe(connection, probe.collection(options), sys.argv[1], pod_for, probe._outcome)
print(*parts.run(2, pod_wait.PodWait(connection, 90))[0])
"""


def configz(fleet):
    answer = fleet.lab.kubectl("get", "--raw=/api/v1/nodes/n1.lab.test/proxy/configz", check=False)
    return json.loads(answer.stdout)["kubeletconfig"] if answer.returncode == 0 else None


def write(fleet, path, text):
    fleet.lab.node("n1").run(f"mkdir -p $(dirname {path}) && cat > {path}", input=text)


def restart(fleet):
    fleet.sh("n1", "systemctl reset-failed kubelet; systemctl restart kubelet")
    fleet.wait(lambda: configz(fleet), "the kubelet")


def state(fleet):
    return json.loads(fleet.sh("n1", f"cat {STATE}"))


def assert_serves(fleet):
    fleet.assert_serves("n1", KERNEL, "6.4.3")


@pytest.fixture(scope="module", autouse=True)
def set_up(fleet):
    fleet.succeed("node_setup", **STACK)


def test_a_topology_policy_alone_reaches_configz_through_the_file_and_is_rolled_back(fleet):
    fleet.deploy("work", 1, gpus=1)
    before, text, boot = configz(fleet), fleet.sh("n1", f"cat {CONFIG}"), fleet.boot_id("n1")
    assert fleet.succeed("node_setup", "--diff", **STACK, **BEST_EFFORT).verdicts == {"n1": "verified"}
    assert configz(fleet) == before | {"topologyManagerPolicy": "best-effort"}
    assert_serves(fleet)
    assert fleet.succeed("node_setup", **STACK, **BEST_EFFORT).changed == 0

    assert fleet.succeed("rollback", **STACK).verdicts == {"n1": "verified"}
    assert (configz(fleet), fleet.sh("n1", f"cat {CONFIG}"), fleet.boot_id("n1")) == (before, text, boot)
    assert_serves(fleet)


def test_the_static_cpu_manager_comes_outlasts_kubeadm_and_goes(fleet):
    write(fleet, CONFIG, YAML)
    fleet.sh("n1", AS_KUBEADM)
    restart(fleet)
    run = fleet.succeed("node_setup", "--tags=kubelet", "--diff", **STACK, **STATIC)
    assert "hunter2" not in run.printed
    assert (configz(fleet)["reservedSystemCPUs"], state(fleet)["policyName"]) == ("0", "static")
    assert_serves(fleet)

    # As `kubeadm upgrade node` and the restart that follows it
    fleet.lab.kubectl("rollout", "status", "deployment/work", "--timeout=120s")
    pods = fleet.pods("work").keys()
    write(fleet, CONFIG, YAML)
    assert "cpuManagerPolicy static" in fleet.play("audit", **STACK, **STATIC).output
    fleet.sh("n1", "systemctl restart kubelet")
    fleet.wait(lambda: "differs from state checkpoint" in fleet.sh("n1", "journalctl -u kubelet -n 200"), "its exit")
    run = fleet.succeed("node_setup", **STACK | {"accel_allow_drain": False}, **STATIC)
    assert "start the kubelet, which is down" in run.output
    assert (configz(fleet)["cpuManagerPolicy"], pods <= fleet.pods("work").keys()) == ("static", True)
    assert_serves(fleet)
    fleet.clear_workloads()

    write(fleet, STATE, json.dumps(state(fleet) | {"defaultCpuSet": "0-999"}))
    fleet.lab.node("n1").reboot()
    fleet.wait(lambda: configz(fleet) and state(fleet)["defaultCpuSet"] != "0-999", "a new state after the boot")

    fleet.succeed("node_setup", **STACK)
    assert (configz(fleet)["cpuManagerPolicy"], state(fleet)["policyName"]) == ("none", "none")
    assert fleet.sh("n1", f"cat {CONFIG}") == YAML.strip()
    assert_serves(fleet)


def test_a_configuration_that_stops_the_kubelet_is_rolled_back(fleet):
    text = YAML + 'topologyManagerPolicyOptions: {no-such-option: "true"}\n'  # which the policy none does not read
    write(fleet, CONFIG, text)
    restart(fleet)
    run = fleet.play("node_setup", **STACK, **BEST_EFFORT, **STATIC)
    assert (run.verdicts, run.status) == ({"n1": "ROLLED BACK"}, 2)
    assert "no-such-option" in run.output
    assert (configz(fleet)["topologyManagerPolicy"], state(fleet)["policyName"]) == ("none", "none")
    assert fleet.sh("n1", f"cat {CONFIG}") == text.strip()
    assert_serves(fleet)
    write(fleet, CONFIG, YAML)


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("cpuManagerPolicy: static", "unable to determine reserved CPU resources for static policy"),
        ('reservedSystemCPUs: "999"', "is not a subset of online-cpus"),
        ('reservedSystemCPUs: "0"\nkubeReservedCgroup: /kube.slice', "can't use reservedSystemCPUs"),
    ],
)
def test_the_kubelet_rejects_what_the_plan_refuses(fleet, lines, words):
    since = fleet.sh("n1", "date +%s")
    write(fleet, CONFIG, f"{YAML}{lines}\n")
    fleet.sh("n1", "systemctl reset-failed kubelet; systemctl restart kubelet")
    try:
        fleet.wait(lambda: words in fleet.sh("n1", f"journalctl -u kubelet --since=@{since}"), words, timeout=30)
    finally:
        write(fleet, CONFIG, YAML)
        restart(fleet)


def test_a_topology_policy_alone_reaches_configz_through_a_drop_in(fleet):
    write(fleet, f"{DIRECTORY}/50-site.conf", f"{HEADER}maxPods: 77\ntopologyManagerPolicy: restricted\n")
    write(fleet, f"{DIRECTORY}/zz-unread.yaml", f"{HEADER}topologyManagerPolicy: single-numa-node\n")
    flags = f'KUBELET_KUBEADM_ARGS="--config-dir={DIRECTORY} --max-pods=88"\n'
    write(fleet, "/var/lib/kubelet/kubeadm-flags.env", flags)
    restart(fleet)
    before = configz(fleet)
    assert (before["topologyManagerPolicy"], before["maxPods"]) == ("restricted", 88)
    assert fleet.succeed("node_setup", **STACK, **BEST_EFFORT).verdicts == {"n1": "verified"}
    assert configz(fleet) == before | {"topologyManagerPolicy": "best-effort"}
    assert fleet.sh("n1", f"cat {CONFIG}") == YAML.strip()
    assert_serves(fleet)


def test_test_pods_that_keep_their_devices_reach_every_gpu(fleet):
    def faults_if_broken(device):
        script = f"[ ! -e /dev/dri/{device} ] || {{ echo has {device}; exit 1; }}"
        command = ["env", "PYTHONPATH=collections", sys.executable, "-c", IN_PARTS, images.BUSYBOX, script]
        result = fleet.lab.run(command)
        assert result.returncode == 0, result.stdout
        return result.stdout.strip()

    devices = fleet.sh("n1", "ls /dev/dri | grep renderD").split()
    assert len(devices) == 2
    assert [faults_if_broken(each) for each in devices] == [
        f"pod: a non-root pod failed: has {each}" for each in devices
    ]
    assert faults_if_broken("none") == ""


def test_uninstall_leaves_the_sites_own_drop_ins(fleet):
    fleet.succeed("uninstall", **STACK)
    assert configz(fleet)["topologyManagerPolicy"] == "restricted"
    assert fleet.sh("n1", f"ls {DIRECTORY}").split() == ["50-site.conf", "zz-unread.yaml"]
