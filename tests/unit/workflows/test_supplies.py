"""The supplies of what the simulation lacks: RDMA adapters, and HAMi's chart. The observations are synthetic."""

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._components.ascend.vendor import Ascend
from ansible_collections.accel.nodes.plugins.plugin_utils._components.mellanox import stack as rdma_stack
from ansible_collections.accel.nodes.plugins.plugin_utils._core.plans import Member
from ansible_collections.accel.nodes.plugins.plugin_utils._plan import forward, supplies
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.kubernetes import plugins
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.kubernetes.hami import supplies as hami
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.burn_in import supplies as burn_in

from tests.unit import ascend_nodes, nvidia_nodes, observations, rdma_nodes

TARBALL = {"mofed_version": "24.10-1.1.4.0", "mofed_tarball_sha256": "a" * 64}


def without_a_driver():
    return rdma_nodes.node(vendors__mellanox__ports=[])


@pytest.mark.parametrize("declared", [{"mofed_version": "inbox"}, {"mofed_version": "3.1.0"}, TARBALL])
def test_they_hold_all_that_the_plan_of_an_rdma_stack_asks_for(declared):
    situation = observations.situation(without_a_driver(), **declared)
    plan, found = forward.plan(situation), supplies.of_host(situation)
    assert (list(found.repositories), list(found.packages)) == (plan.request["sources"], plan.request["wants"])
    assert found.files == plan.artifacts and bool(found.files) == (declared is TARBALL)


def test_the_tarball_stays_listed_once_it_is_unpacked():
    unpacked = rdma_nodes.node(host={"tarballs": [rdma_stack.tree(*TARBALL.values())]})
    situation = observations.situation(unpacked, **TARBALL)
    assert forward.plan(situation).artifacts == ()
    assert [file.sha256 for file in supplies.of_host(situation).files] == ["a" * 64]


def test_the_rdma_plugin_and_perftest_are_listed_before_a_driver_shows_the_ports():
    situation = observations.situation(without_a_driver(), mofed_version="inbox", burn_in_level="quick")
    (image,) = supplies.of_host(situation).images
    assert image not in str(plugins.objects(situation.settings, situation.observed))
    assert image in str(plugins.objects(situation.settings, rdma_nodes.node()))
    assert "perftest" in [want["name"] for want in burn_in.of(situation).packages]

    in_pods = {"burn_in_level": "quick", "burn_in_images": {"perftest": "example.org/perftest:1"}}
    found = burn_in.of(observations.situation(without_a_driver(), mofed_version="inbox", **in_pods))
    assert found.images == ("example.org/perftest:1",) and "perftest" not in [want["name"] for want in found.packages]


def test_they_hold_the_old_installers_that_an_ascend_upgrade_fetches_for_a_rollback():
    situation = ascend_nodes.situation(ascend_nodes.working(), cann_version="8.1.RC1", cann_allow_firmware=True)
    fetched = Ascend().changes(situation).artifacts
    assert {"8.1.RC1", "8.2.RC1"} <= {file.installs[1] for file in fetched}
    assert set(fetched) <= set(supplies.of_host(situation).files)


@pytest.mark.parametrize(
    ("version", "own", "hami_image", "scheduler_tag"),
    [
        ("2.6.1", {}, "example.org/projecthami/hami:v2.6.1", "v1.30.8"),
        (
            "2.6.1",
            {"version": "x", "scheduler": {"kubeScheduler": {"imageTag": "y"}}},
            "example.org/projecthami/hami:x",
            "y",
        ),
        ("2.10.0", {}, "example.org/projecthami/hami:v2.10.0", "v1.30.8"),
        (
            "2.10.0",
            {"global": {"imageTag": "x", "imageRegistry": "other.test"}},
            "other.test/projecthami/hami:x",
            "v1.30.8",
        ),
    ],
)
def test_hamis_images_follow_the_values_that_its_chart_gets(version, own, hami_image, scheduler_tag):
    settings = observations.settings(
        device_plugins_hami_version=version,
        device_plugins_hami_values=own,
        device_plugins_hami_image_mirror="example.org",
    )
    found = hami.of(Member(settings, observations.ALL, nvidia_nodes.bare()), lambda: "v1.30.8-eks-2d5f260")
    registry = hami_image.partition("/")[0]
    assert set(found.images) == {
        hami_image,
        f"{registry}/google_containers/kube-scheduler:{scheduler_tag}",
        f"{registry}/liangjw/kube-webhook-certgen:v1.1.1",
    }
