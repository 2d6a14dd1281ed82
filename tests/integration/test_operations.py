"""A fleet of all three vendors from one inventory: monitored by a real Prometheus, and then broken for diagnose.yml."""

import json
import re
import tarfile
import urllib.parse
import urllib.request

import pytest
import yaml
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.kubernetes.monitoring import prometheus as product

from tests.integration.fleet import KERNEL
from tests.lab import images, network, prometheus
from tests.lab.daemon import Daemon

pytestmark = pytest.mark.long

PROFILES = ["ubuntu2204-mi210", "ubuntu2204-h100", "ubuntu2204-910b"]
PASSWORD = "pl4nted-Pa55word"
TEXTFILES = "/var/lib/prometheus/node-exporter"


def operator_kind(kind):
    """The operator's kinds, without their schemas."""
    plural, schema = f"{kind.lower()}s", {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    spec = {"group": "monitoring.coreos.com", "scope": "Namespaced", "names": {"kind": kind, "plural": plural}}
    head = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    return {**head, "metadata": {"name": f"{plural}.monitoring.coreos.com"}, "spec": {**spec, "versions": [version]}}


@pytest.fixture(scope="module", autouse=True)
def monitored(fleet):
    fleet.lab.use("monitoring")
    fleet.apply(operator_kind("PodMonitor"), operator_kind("PrometheusRule"))
    run = fleet.succeed("node_setup", monitoring_enabled=True, monitoring_operator_labels={"release": "ours"})
    assert set(run.verdicts.values()) == {"verified"}


@pytest.fixture(scope="module")
def query(fleet):
    lab, programs = fleet.lab, prometheus.programs()
    node = lab.node("n1")
    node.remote.upload(programs / "prometheus-node-exporter", "/usr/local/bin/node-exporter", 0o755)
    collectors = f"--collector.disable-defaults --collector.textfile --collector.textfile.directory={TEXTFILES}"
    node.run(f"systemd-run --unit node-exporter /usr/local/bin/node-exporter {collectors}")
    files = fleet.get("configmap", "-n", "kube-system", "accel-nodes-prometheus")["data"]
    config = yaml.safe_load(files["scrape.yml"])
    for job in config["scrape_configs"]:
        job["kubernetes_sd_configs"][0]["kubeconfig_file"] = str(lab.kubeconfig)
    config["scrape_configs"].append({"job_name": "node", "static_configs": [{"targets": [f"{node.address}:9100"]}]})
    config |= {"global": {"scrape_interval": "2s", "evaluation_interval": "2s"}, "rule_files": ["rules.yml"]}
    (lab.state / "rules.yml").write_text(files["rules.yml"])
    (lab.state / "prometheus.yml").write_text(json.dumps(config))
    server, address = Daemon(lab.state, "prometheus"), f"{network.GATEWAY}:9090"
    options = [f"--config.file={lab.state}/prometheus.yml", f"--storage.tsdb.path={lab.state}/tsdb"]
    server.start(lab.network.command([prometheus.server(), *options, f"--web.listen-address={address}"]))

    def ask(expression):
        url = f"http://{address}/api/v1/query?{urllib.parse.urlencode({'query': expression})}"
        try:
            with (
                lab.network.entered(),
                urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as answer,
            ):
                return [sample["metric"] for sample in json.load(answer)["data"]["result"]]
        except OSError:
            return []

    yield ask
    server.stop()


def diagnose(fleet, tmp_path, **variables):
    """The causes by subject, and all the text that the run gave out."""
    run = fleet.play("diagnose", diagnose_archive_dir=str(tmp_path), **variables)
    (path,) = tmp_path.glob("*.tar.gz")
    with tarfile.open(path) as archive:
        texts = {member.name.split("/", 1)[1]: archive.extractfile(member).read().decode() for member in archive}
    path.unlink()
    causes = json.loads(texts["causes.json"])["causes"]
    assert all(cause["found"][:40] in run.output for each in causes.values() for cause in each)
    assert (run.status != 0) == any(causes.values())
    return {subject: {cause["name"] for cause in each} for subject, each in causes.items()}, {**texts, "": run.output}


def test_each_node_gets_its_vendors_exporter_and_prometheus_reads_them_all(fleet, query):
    wanted = {("n1.lab.test", "amd"), ("n2.lab.test", "nvidia"), ("n3.lab.test", "ascend")}
    found = lambda: {(each["node"], each["vendor"]) for each in query("accel:device_temperature:celsius")}  # noqa: E731
    fleet.wait(lambda: found() == wanted and query("accel_node_gated == 0"), "the metrics of every vendor")
    assert query("ALERTS") == []
    assert len(fleet.get("podmonitors,prometheusrules", "-A", "-l", "release=ours")["items"]) == 3
    rules = fleet.get("prometheusrule", "-n", "kube-system", "accel-nodes")["spec"]
    assert rules == yaml.safe_load((product.FILES / "rules.yml").read_text())


def test_a_healthy_fleet_has_no_cause(fleet, tmp_path):
    before = fleet.everything("n1")
    assert diagnose(fleet, tmp_path)[0] == {"n1": set(), "n2": set(), "n3": set()}
    assert fleet.everything("n1") == before


def test_prometheus_fires_on_a_gated_node_and_a_run_without_the_variable_keeps_the_exporters(fleet, query):
    fleet.lab.node("n1").fault("ecc")
    assert fleet.play("node_setup").verdicts == {"n1": "FAILED", "n2": "ok", "n3": "ok"}
    firing = 'ALERTS{alertname="AccelNodeGated",alertstate="firing"}'
    fleet.wait(lambda: [each["node"] for each in query(firing)] == ["n1.lab.test"], "the alert")
    fleet.lab.node("n1").repair()
    fleet.succeed("node_setup", "--limit", "n1")
    fleet.wait(lambda: not query(firing), "the alert to end")
    assert fleet.node("n2")["metadata"]["labels"]["accel.nodes/nvidia-exporter"] == "true"


def test_the_first_causes_are_named_and_a_planted_password_is_nowhere(fleet, tmp_path):
    fleet.sh("n1", "chgrp 4321 /dev/kfd")
    auth = f'[plugins."io.containerd.grpc.v1.cri".registry.configs."r.test".auth]\npassword = "{PASSWORD}"\n'
    fleet.lab.node("n1").run("cat >> /etc/containerd/config.toml", input=auth)
    fleet.sh("n1", f"echo 'login refused for {PASSWORD}' >> /var/lib/accel-nodes/job.log")
    fleet.kubectl_node("label", "n1", "accel.nodes/amd-device-plugin-")
    fleet.lab.node("n2").fault("fabric-down")
    fleet.sh(
        "n3", "sed -i 's/runtimes.ascend/runtimes.other/; s/^ *default_runtime_name.*//' /etc/containerd/config.toml"
    )
    rival = fleet.pod_template("rival", nodeSelector=fleet.on("n3"))
    rival["spec"]["containers"][0]["image"] = f"{images.REGISTRY}/ascend-k8sdeviceplugin:theirs"
    spec = {"selector": {"matchLabels": {"app": "rival"}}, "template": rival}
    typo = fleet.pod_template("typo")
    typo["metadata"]["name"] = "typo"
    typo["spec"]["containers"][0] |= {
        "resources": {"limits": {"nvidia.com/gpus": 1}},
        "env": [{"name": "K", "value": PASSWORD}],
    }
    fleet.apply(
        {"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "rival"}, "spec": spec},
        {"apiVersion": "v1", "kind": "Pod", **typo},
    )
    plugin = ("pods", "-A", "-l", "accel.nodes/component=amd-device-plugin")
    fleet.wait(lambda: fleet.pods("rival") and not fleet.get(*plugin)["items"], "the pods to come and go")
    causes, texts = diagnose(fleet, tmp_path, accel_proxy=f"http://ann:{PASSWORD}@{network.GATEWAY}:3128")
    assert causes == {
        "n1": {"wrong gid", "missing label"},
        "n2": {"fabric manager down"},
        "n3": {"missing handler", "two device plugins"},
        "pod default/typo": {"wrong resource name"},
    }
    assert "Ask for nvidia.com/gpu instead" in texts[""]
    assert [name for name, text in texts.items() if PASSWORD in text] == []
    assert "login refused for [removed]" in texts["hosts/n1/var_lib_accel-nodes_job.log"]


def test_a_lost_kfd_and_a_mismatch_are_named(fleet, tmp_path):
    fleet.sh("n1", "rm /dev/kfd")
    fleet.lab.node("n2").repair()
    fleet.lab.node("n2").fault("driver-mismatch")
    causes, texts = diagnose(fleet, tmp_path, diagnose_pod="default/typo")
    assert "/dev/kfd missing" in causes["n1"]
    assert "driver and library mismatch" in causes["n2"]
    assert causes["pod default/typo"] == {"wrong resource name"}
    assert re.search(r"^  +Fix: ", texts[""], re.MULTILINE)


def test_a_module_that_is_not_built_for_this_kernel_is_named(fleet, tmp_path):
    fleet.sh("n1", f"dkms remove -m amdgpu -v $(ls /var/lib/dkms/amdgpu | head -1) -k {KERNEL}")
    fleet.lab.node("n1").reboot()
    causes, texts = diagnose(fleet, tmp_path)
    assert "module not built" in causes["n1"]
    assert f"runs kernel {KERNEL}" in texts[""]
