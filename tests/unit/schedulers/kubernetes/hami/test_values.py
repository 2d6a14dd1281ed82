"""The chart's values for each release, against the paths that upstream's charts have."""

from pathlib import Path

import pytest
import yaml
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._components.ascend import plugin_catalogue
from ansible_collections.accel.nodes.plugins.plugin_utils._core import versions
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.kubernetes.hami import add_on, catalogue, values

from tests.unit.observations import settings

UPSTREAM = yaml.safe_load(Path(__file__).with_name("hami_value_paths.yml").read_text())
LIMITS = {"limits": {"memory": "1Gi"}}
FREE_MAPPINGS = ("annotations", "podAnnotations", "resources")  # empty in the chart


def built(version, kubernetes="v1.31.1", nvidia=True, **variables):
    chosen = settings(device_plugins_hami_version=version, **variables)
    return values.build(chosen, catalogue.release(chosen), values.ServedCluster(kubernetes, True, nvidia, 1.5))


def unknown_paths(tree, version):
    known = {path for span, paths in UPSTREAM["paths"].items() if versions.within(version, span) for path in paths}

    def exists(path):
        if path[0] == values.MOUNTS_PLUGIN:  # laid over the others for the second DaemonSet
            path = path[1:]
        if path[1:] == ("service", "type") and versions.within(version, "..2.5"):
            return True  # the amended chart has it written in
        if path[-2:-1] in (("nvidiaNodeSelector",), ("nvidianodeSelector",)):
            path = (*path[:-1], "gpu")
        if path[-1] == "rollingUpdate":
            path = (*path, "maxUnavailable")
        end = next((index + 1 for index, key in enumerate(path) if key in FREE_MAPPINGS), None)
        return ".".join(path[:end]) in known

    return [".".join(path) for path, _ in values.leaves(tree) if not exists(path)]


def test_the_catalogue_and_the_manual_name_the_releases_that_were_checked():
    assert [row.version for row in plugin_catalogue.tables(settings())["releases"]] == UPSTREAM["releases"]
    manual = " ".join((Path(__file__).parents[5] / "docs/hami.md").read_text().split())
    assert ", ".join(UPSTREAM["releases"]) in manual


@pytest.mark.parametrize("version", UPSTREAM["releases"])
def test_every_value_exists_in_that_releases_chart(version):
    all_changes = {} if version == "2.4.1" else {"device_plugins_hami_scheduler_resources": LIMITS}
    for nvidia in {False, bool(all_changes)}:
        assert (
            unknown_paths(built(version, nvidia=nvidia, accel_image_pull_secrets=["a"], **all_changes), version) == []
        )


def test_the_values_of_one_release_do_not_pass_for_anothers():
    assert "scheduler.kubeScheduler.imageTag" in unknown_paths(built("2.6.1"), "2.7.0")
    assert "devicePlugin.nvidiaNodeSelector.gpu" in unknown_paths(built("2.8.0"), "2.7.1")


@pytest.mark.parametrize("kubernetes", ["v1.30.8", "v1.30.8+k3s1", "v1.30.8-eks-2d5f260"])
def test_the_scheduler_has_the_clusters_version(kubernetes):
    assert built("2.5.0", kubernetes)["scheduler"]["kubeScheduler"]["imageTag"] == "v1.30.8"
    assert built("2.9.0", kubernetes)["scheduler"]["kubeScheduler"]["image"]["tag"] == "v1.30.8"


def test_a_mirror_with_a_port_and_a_path_replaces_each_registry():
    mirror = {"device_plugins_hami_image_mirror": "mirror.example:5000/k8s"}
    assert built("2.6.1", **mirror)["scheduler"]["extender"]["image"] == "mirror.example:5000/k8s/projecthami/hami"
    assert built("2.9.0", **mirror)["scheduler"]["patch"]["imageNew"] == {
        "registry": "mirror.example:5000",
        "repository": "k8s/liangjw/kube-webhook-certgen",
        "tag": "v1.1.1",
    }


def test_each_resource_has_its_memory_twin_under_that_releases_name():
    old, new = (set(built(version)["devices"]["ascend"]["customresources"]) for version in ("2.6.1", "2.7.0"))
    assert {"huawei.com/Ascend910B", "huawei.com/Ascend910B-memory"} <= old - new
    assert {"huawei.com/Ascend910B3", "huawei.com/Ascend910B3-memory"} <= new - old


def test_without_an_nvidia_pool_hami_leaves_nvidias_names_alone():
    assert "nvidia.com" not in str(built("2.9.0", nvidia=False))
    assert built("2.9.0")["resourceName"] == "nvidia.com/gpu"


def test_the_nvidia_plugin_is_replaced_node_by_node_and_only_for_its_own_values():
    def plugin(**variables):
        return built("2.9.0", **variables)["devicePlugin"]

    assert plugin()["updateStrategy"]["type"] == "OnDelete"
    assert plugin()["deviceMemoryScaling"] == 1.5
    assert plugin(device_plugins_hami_node_policy="spread") == plugin()
    other = plugin(device_plugins_hami_values={"devicePlugin": {"disablecorelimit": "true"}})
    assert other["podAnnotations"] != plugin()["podAnnotations"]


def test_a_scheduler_with_the_users_tolerations_is_evicted_like_any_pod():
    own = {"tolerations": [], "nodeSelector": {"role": "infra"}}
    scheduler = built("2.9.0", device_plugins_hami_values={"scheduler": own})["scheduler"]
    assert own.items() <= scheduler.items()
    assert "podAnnotations" not in scheduler


def test_the_inventory_can_add_a_release():
    rows = {"hami": {"releases": [{"version": "2.11.0"}]}}
    release = catalogue.release(settings(device_plugins_hami_version="v2.11.0", accel_catalogue=rows))
    assert (release.plugin.tag, release.chips["910B3"].units) == ("v1.4.0", 4)


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"version": "2.4.0"}, "one of 2.4.1, 2.5.0"),
        ({"version": 2.1}, "drops zeros"),
        ({"version": "2.4.1", "scheduler_resources": LIMITS}, "2.5 or newer"),
        ({"scheduler_resources": {"memory": "1Gi"}}, "under requests and limits"),
        ({"scheduler_resources": {"limits": {"memory": "lots"}}}, "a quantity"),
        ({"values": {"devices": {"ascend": {"enabled": False}}}}, "sets devices.ascend.enabled"),
        ({"values": {"devicePlugin": None}}, "sets devicePlugin"),
        ({"values": {"scheduler": "binpack"}}, "no mapping"),
        ({"memory_scaling": 0}, "above 0"),
        ({"memory_scaling": 1.2, "version": None}, "without HAMi"),
        ({"chart": "--post-renderer=x.tgz"}, "Helm repository"),
        ({"chart": "https://me:hunter2@charts.example/hami"}, r"(\*\*\*|\[removed\])@charts.example"),
    ],
)
def test_bad_variables_are_refused(variables, message):
    named = {f"device_plugins_hami_{name}": value for name, value in ({"version": "2.9.0"} | variables).items()}
    with pytest.raises(Refusal, match=message):
        add_on.validate(settings(**named))
