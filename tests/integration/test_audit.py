"""A fleet that was built by hand is audited, adopted and let go again. The tests run in order."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from tests.integration.fleet import KERNEL, OLD_KERNEL
from tests.integration.hand_built import install, player, steady, write_inventory
from tests.lab import host, inventory, profiles

pytestmark = pytest.mark.long

PROFILES = [profiles.DEFAULT] * 3
NODES = ("n1", "n2", "n3")
NO_MSTCONFIG = "adapter settings"  # the check that warns of it
CONTAINERD = "/etc/containerd/config.toml"
LISTING = "find /etc /boot /var/lib/accel-nodes /run/accel-nodes ! -type d 2>/dev/null | sort"


def foreign_plugin(fleet):
    template = fleet.pod_template("their-plugin")
    template["spec"] = {
        "containers": [
            {
                "name": "plugin",
                "image": yaml.safe_load(inventory.GROUP_VARS.read_text())["device_plugins_amd_image"],
                "volumeMounts": [
                    {"name": "plugins", "mountPath": "/var/lib/kubelet/device-plugins"},
                    {"name": "sys", "mountPath": "/sys"},
                ],
            }
        ],
        "volumes": [
            {"name": "plugins", "hostPath": {"path": "/var/lib/kubelet/device-plugins"}},
            {"name": "sys", "hostPath": {"path": "/sys"}},
        ],
    }
    spec = {"selector": {"matchLabels": {"app": "their-plugin"}}, "template": template}
    return {"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "their-plugin"}, "spec": spec}


@pytest.fixture(scope="module", autouse=True)
def by_hand(fleet):
    """n1 and n2 are alike, and workloads hold every GPU of n1. n3 has drifted in each of the three tenses."""

    def build(name):
        fleet.sh(name, install("6.4.1" if name == "n3" else "6.4.3"))
        fleet.lab.node(name).reboot()

    with ThreadPoolExecutor() as pool:
        list(pool.map(build, NODES))
    fleet.apply(foreign_plugin(fleet))
    fleet.sh(
        "n3",
        "sed -i s/6.4.1.ubuntu/6.4.3\\\\/ubuntu/ /etc/apt/sources.list.d/amd.list && apt-get -qq update"
        f" && apt-get -qq -y install amdgpu-dkms && apt-get -qq -y install linux-image-{KERNEL}",
    )
    fleet.deploy("full", 1, gpus=2, nodeSelector=fleet.on("n1"))
    fleet.deploy("half", 1, gpus=1, nodeSelector=fleet.on("n2"))


@pytest.fixture(scope="module")
def home(fleet, tmp_path_factory):
    return write_inventory(fleet, tmp_path_factory.mktemp("audit"))


@pytest.fixture(scope="module")
def play(fleet, home):
    return player(fleet, home)


@pytest.fixture(scope="module")
def original(fleet, by_hand):
    """What the nodes have before the collection changes anything, a hold and a label of someone else's included."""
    fleet.sh("n2", "apt-mark hold rocminfo && useradd alice && useradd -G video bob")
    fleet.kubectl_node("label", "n2", "team=vision")
    return {name: belongings(fleet, name) for name in NODES}


def belongings(fleet, name):
    node = fleet.node(name)
    marks = node["spec"], node["metadata"]["labels"], node["metadata"]["annotations"]
    commands = (LISTING, "apt-mark showhold", "getent group video render", "grub-editenv list | grep -v =$ || true")
    return [fleet.sh(name, command).splitlines() for command in commands], marks, fleet.packages(name)


def workloads(fleet):
    found = {**fleet.pods("full"), **fleet.pods("half"), **fleet.pods("their-plugin")}
    return {uid: pod["status"]["containerStatuses"] for uid, pod in found.items()}


def findings(home, status="fail"):
    report = json.loads((home / "audit.json").read_text())
    return sorted({(result["host"], result["check"]) for result in report["results"] if result["status"] == status})


def test_audit_finds_exactly_the_drift_and_changes_nothing(fleet, home, play, original):
    before = {name: fleet.everything(name) for name in NODES}
    run = play("audit", audit_proposal=home / "proposed.yml", audit_images={"rocm": ["7.0.2"]})
    assert (run.status, run.changed) == (2, 0)
    assert findings(home) == [("n3", "next boot"), ("n3", "running"), ("n3", "siblings")]
    assert findings(home, "warn") == [(name, check) for name in NODES for check in (NO_MSTCONFIG, "holds")]
    assert f"takes kernel {KERNEL} instead of {OLD_KERNEL}, and amdgpu is not built for it" in run.output
    assert "rocm 6.4.1, where 2 of 3 like nodes have 6.4.3" in run.output
    assert "image rocm 7.0.2 runs on 3 nodes" in run.output
    assert {name: fleet.everything(name) for name in NODES} == before
    assert {name: belongings(fleet, name) for name in NODES} == original
    assert "accel-nodes" not in fleet.lab.kubectl("get", "leases", "-A").stdout


def test_audit_of_the_hosts_alone_needs_no_kubeconfig_and_lists_a_host_that_is_down(fleet, home, play):
    fleet.lab.node("n3").stop()
    command = ["env", "-u", "KUBECONFIG", f"HOME={home}", "ansible-playbook", "-i", str(home / "hosts.yml")]
    arguments = [
        str(host.CHECKOUT / "playbooks/audit.yml"),
        "-e",
        "accel_kubeconfig= audit_cluster=false",
        "--timeout",
        "3",
    ]
    run = fleet.finish(fleet.lab.popen([*command, *arguments]))
    report = json.loads((home / "audit.json").read_text())
    assert (run.status, report["status"], report["parameters"]) == (4, "could not check", {"cluster": "not read"})
    assert (findings(home), findings(home, "could not check")) == ([], [("n3", "connection")])


def test_adoption_disturbs_no_pod(fleet, home, play):
    proposed = yaml.safe_load((home / "proposed.yml").read_text())
    (group,) = proposed["accel_adopted"]["children"].values()
    assert (list(group["hosts"]), list(proposed["accel_outliers"]["hosts"])) == (["n1", "n2"], ["n3"])
    before = workloads(fleet), steady(fleet, "n1"), steady(fleet, "n2")
    adopted = "-i", home / "proposed.yml", "--limit", "accel_adopted"
    run = play("node_setup", *adopted)
    assert (run.status, run.verdicts) == (0, {"n1": "configured", "n2": "verified"})
    assert (workloads(fleet), steady(fleet, "n1"), steady(fleet, "n2")) == before
    for name in ("n1", "n2"):
        assert {"amdgpu-dkms", f"linux-image-{OLD_KERNEL}"} <= set(fleet.sh(name, "apt-mark showhold").split())
        assert fleet.node(name)["metadata"]["labels"]["accel.nodes/rocm"] == "6.4.3"
        assert not fleet.node(name)["spec"].get("unschedulable")
    assert play("audit", *adopted).status == 0
    assert findings(home, "warn") == [(name, NO_MSTCONFIG) for name in ("n1", "n2")]


def test_uninstall_removes_what_the_collection_owns_and_nothing_else(fleet, home, play, original):
    fleet.lab.kubectl("delete", "deployment/half", "daemonset/their-plugin")
    on_n2 = "pods", "--field-selector", f"spec.nodeName={fleet.lab.node('n2').kubernetes_name}"
    fleet.wait(lambda: not fleet.get(*on_n2)["items"], "the pods of n2 to go")
    more = {
        "device_plugins_amd_enabled": True,
        "container_runtime_handlers": {"extra": "/usr/sbin/runc"},
        "device_access_members": ["alice", "bob"],
        "node_labels_extra": {"rack": "r1", "team": "vision"},
        "node_labels_taints": ["spare:PreferNoSchedule"],
        "kernel_args": ["lab.extra=1"],
    }
    assert play("node_setup", "-i", home / "proposed.yml", "--limit", "n2", **more).status == 0
    fleet.deploy("half", 1, gpus=1, nodeSelector=fleet.on("n2"))
    fleet.sh("n1", f"apt-get -qq -y install linux-image-{KERNEL}")
    before, running = {name: fleet.everything(name) for name in ("n1", "n2")}, workloads(fleet)
    both = "--limit", "n1,n2"

    refused = play("uninstall", "--check", *both)
    assert refused.status == 2
    assert "accel_allow_drain" in refused.output
    assert "zz-saved-default.cfg is left to you" in refused.output
    assert ({name: fleet.everything(name) for name in ("n1", "n2")}, workloads(fleet)) == (before, running)

    fleet.kubectl_node("cordon", "n1")
    one = "-i", home / "proposed.yml", "--limit", "n2"
    crowded = [play("uninstall", *one, *flags, accel_allow_drain=True) for flags in (["--check"], [])]
    fleet.kubectl_node("uncordon", "n1")
    for run in crowded:
        assert run.status == 2
        assert "may have 1 unavailable (accel_max_unavailable): n1.lab.test. Bring those back" in run.output
    assert (fleet.everything("n2"), workloads(fleet)) == (before["n2"], running)

    full = fleet.pods("full").keys()
    assert play("uninstall", *both, accel_allow_drain=True).status == 0
    assert fleet.pods("full").keys() == full
    assert running.keys().isdisjoint(fleet.pods("half"))
    listings, (spec, labels, annotations), packages = belongings(fleet, "n2")
    labels = {key: value for key, value in labels.items() if "amd.com/" not in key}  # AMD's labeller wrote those
    assert (listings, (spec, labels, annotations), packages) == original["n2"]
    assert "extra" not in fleet.sh("n2", f"cat {CONTAINERD} /boot/grub/grub.cfg")
    kinds = "daemonsets,serviceaccounts,clusterroles,clusterrolebindings,leases"
    assert "accel-nodes" not in fleet.lab.kubectl("get", kinds, "-A").stdout
    assert belongings(fleet, "n1")[1] == original["n1"][1]
    fleet.lab.node("n1").reboot()
    assert fleet.stack("n1") == (OLD_KERNEL, "6.4.3")
    again = play("uninstall", *both)
    assert (again.status, again.changed) == (0, 0)
