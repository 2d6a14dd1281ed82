"""One node whose four H100 are shared: by time-slicing, with MIG, and by HAMi. The tests run in order."""

import json
import urllib.parse
import urllib.request

import pytest
import yaml

from tests.integration.burn_in_runs import IN_AN_IMAGE, bad, label, results
from tests.lab import helm, network, prometheus
from tests.lab.daemon import Daemon

pytestmark = pytest.mark.long

PROFILES = ["ubuntu2204-h100"]
GPU = "nvidia.com/gpu"
THRICE = {"device_plugins_nvidia_time_slicing": 3}
MIG = {"nvidia_mig_layout": {"all": {"3g.40gb": 2}, "0": {}}, "device_plugins_nvidia_mig_strategy": "mixed"}
PLUGIN = ("-n", "kube-system", "pods", "-l", "accel.nodes/component=nvidia-device-plugin")


def offered(fleet):
    amounts = fleet.node("n1")["status"]["allocatable"]
    return {name: int(amount) for name, amount in amounts.items() if name.startswith("nvidia.com/") and amount != "0"}


def hold(fleet, name, pods, limits, **spec):
    (container,) = fleet.pod_template(name)["spec"]["containers"]
    containers = [{**container, "resources": {"limits": limits}}]
    fleet.deploy(name, pods, containers=containers, runtimeClassName="nvidia", **spec)


def forget_the_pass(fleet):
    fleet.kubectl_node("label", "n1", "accel.nodes/verified-")


def assert_each_gpu_is_loaded(fleet, tmp_path, **variables):
    run = fleet.succeed("burn_in", **IN_AN_IMAGE, **variables, burn_in_report_dir=str(tmp_path))
    assert (run.verdicts, bad(run)) == ({"n1": "verified"}, set())
    assert len({each["device"] for each in results(run) if each["check"] == "compute"}) == 4


def test_four_gpus_with_three_replicas_offer_twelve(fleet):
    fleet.succeed("node_setup")
    assert offered(fleet) == {GPU: 4}
    boots = fleet.lab.node("n1").boots()
    assert fleet.succeed("rolling_upgrade", **THRICE).verdicts == {"n1": "verified"}
    assert (offered(fleet), fleet.lab.node("n1").boots()) == ({GPU: 12}, boots)
    assert fleet.node("n1")["metadata"]["labels"]["accel.nodes/device-count"] == "4"
    again = fleet.succeed("rolling_upgrade", **THRICE)
    assert (again.verdicts, again.changed) == ({"n1": "ok"}, 0)
    fleet.succeed("diagnose", "--check", **THRICE)


def test_a_rollback_returns_to_whole_gpus(fleet):
    boots = fleet.lab.node("n1").boots()
    assert fleet.succeed("rollback").verdicts == {"n1": "verified"}
    assert (offered(fleet), fleet.lab.node("n1").boots()) == ({GPU: 4}, boots)
    assert fleet.succeed("rolling_upgrade", **THRICE).verdicts == {"n1": "verified"}


def test_a_new_plugin_pod_and_a_new_kubelet_keep_the_replicas(fleet):
    fleet.lab.kubectl("delete", *PLUGIN)
    fleet.sh("n1", "systemctl restart kubelet")
    fleet.wait(lambda: any(pod["status"]["phase"] == "Running" for pod in fleet.get(*PLUGIN)["items"]), "the plugin")
    hold(fleet, "all", 1, {GPU: 12})
    (name,) = (pod["metadata"]["name"] for pod in fleet.pods("all").values())
    assert len(fleet.lab.kubectl("exec", name, "--", "sh", "-c", "ls /dev/nvidia[0-9]*").stdout.split()) == 4
    fleet.clear_workloads()


def test_each_gpu_is_proven_beside_workloads_or_not_at_all(fleet):
    hold(fleet, "some", 2, {GPU: 1})
    before = set(fleet.pods("some"))
    forget_the_pass(fleet)
    assert fleet.succeed("node_setup", **THRICE).verdicts == {"n1": "verified"}
    assert set(fleet.pods("some")) == before
    hold(fleet, "more", 1, {GPU: 1})
    forget_the_pass(fleet)
    run = fleet.play("node_setup", **THRICE)
    assert run.verdicts == {"n1": "REFUSED"}
    assert "free a device for the test pod" in run.output
    fleet.clear_workloads()


def test_a_gpu_that_reaches_no_pod_is_found_and_the_replicas_go_back(fleet):
    inject = "/usr/lib/nvidia/inject"
    fleet.succeed("node_setup", **THRICE)
    # A runtime that leaves out the last GPU's device file, for as long as the plugin is to offer five replicas
    five = "(gpu.index < 3 or '5' not in Path('/etc/accel-nodes-time-slicing.json').read_text())"
    edit = f"""s|"nvidia{{gpu.index}}" for gpu in chosen|& if {five}|"""
    fleet.lab.node("n1").run(f"sed -i.whole -f - {inject} <<'END'\n{edit}\nEND")
    run = fleet.play("rolling_upgrade", device_plugins_nvidia_time_slicing=5)
    fleet.sh("n1", f"mv {inject}.whole {inject}")
    assert "instead of 4 GPUs" in run.output
    assert (run.verdicts, offered(fleet), fleet.is_gated("n1")) == ({"n1": "ROLLED BACK"}, {GPU: 12}, False)


def test_burn_in_loads_each_time_sliced_gpu(fleet, tmp_path):
    assert_each_gpu_is_loaded(fleet, tmp_path, **THRICE)
    assert offered(fleet) == {GPU: 12}


def test_mig_instances_have_replicas_too_and_burn_in_refuses_them(fleet, tmp_path):
    assert fleet.succeed("rolling_upgrade", **THRICE, **MIG).verdicts == {"n1": "verified"}
    assert offered(fleet) == {GPU: 3, "nvidia.com/mig-3g.40gb": 18}
    assert label(fleet, "n1") == "standard"  # the pass of the whole GPUs holds
    run = fleet.play("burn_in", **THRICE, **MIG, **IN_AN_IMAGE, burn_in_report_dir=str(tmp_path))
    assert (run.verdicts, fleet.is_gated("n1")) == ({"n1": "REFUSED"}, False)
    assert "MIG is on for GPU 1, 2, 3" in run.output


@pytest.fixture(scope="module")
def hami(fleet):
    fleet.lab.use("hami")
    fleet.lab.use("monitoring")
    variables = {
        "device_plugins_hami_version": "2.8.3",
        "device_plugins_hami_helm": helm.program(3),
        "nvidia_mig_layout": {"all": {}},
    }
    assert fleet.succeed("rolling_upgrade", **variables, monitoring_enabled=True).verdicts == {"n1": "verified"}
    return variables


def test_burn_in_loads_each_gpu_under_hami(fleet, hami, tmp_path):
    assert_each_gpu_is_loaded(fleet, tmp_path, **hami)


@pytest.fixture
def query(fleet, hami):
    """Ask a real Prometheus that has the collection's own scrape jobs and rules."""
    lab, address = fleet.lab, f"{network.GATEWAY}:9090"
    files = fleet.get("configmap", "-n", "kube-system", "accel-nodes-prometheus")["data"]
    config = yaml.safe_load(files["scrape.yml"])
    for job in config["scrape_configs"]:
        job["kubernetes_sd_configs"][0]["kubeconfig_file"] = str(lab.kubeconfig)
    config |= {"global": {"scrape_interval": "2s", "evaluation_interval": "2s"}, "rule_files": ["rules.yml"]}
    (lab.state / "rules.yml").write_text(files["rules.yml"])
    (lab.state / "prometheus.yml").write_text(json.dumps(config))
    server = Daemon(lab.state, "prometheus")
    options = [f"--config.file={lab.state}/prometheus.yml", f"--storage.tsdb.path={lab.state}/tsdb"]
    server.start(lab.network.command([prometheus.server(), *options, f"--web.listen-address={address}"]))
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ask(expression):
        url = f"http://{address}/api/v1/query?{urllib.parse.urlencode({'query': expression})}"
        try:
            with lab.network.entered(), direct.open(url) as answer:
                found = json.load(answer)["data"]["result"]
        except OSError:
            return {}
        return {each["metric"]["device"]: float(each["value"][1]) for each in found}

    yield ask
    server.stop()


def test_prometheus_scrapes_what_hami_has_handed_out(fleet, query):
    hold(fleet, "slices", 2, {GPU: 1, "nvidia.com/gpumem": 2048}, schedulerName="hami-scheduler")
    chosen, idle = '{vendor="nvidia",node="n1.lab.test"}', dict.fromkeys("123", 0)
    fleet.wait(lambda: query(f"accel:hami_slices:count{chosen}") == {"0": 2, **idle}, "the slices")
    assert query(f"accel:hami_memory_allocated:bytes{chosen}") == {"0": 4 * 2**30, **idle}
