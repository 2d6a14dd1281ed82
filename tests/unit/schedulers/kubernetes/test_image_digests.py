"""Every image can be pinned."""

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._core import settings as _settings
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.kubernetes import plugins
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.kubernetes.monitoring import exporters

from tests.unit import nvidia_nodes, rdma_nodes
from tests.unit.observations import settings

DIGEST = "@sha256:" + "ab" * 32


@pytest.mark.parametrize("image", [f"mirror.example:5000/a/b{DIGEST}", f"mirror.example/a/b:v1{DIGEST}"])
def test_every_image_variable_takes_a_digest(image):
    names = [name for name in _settings.options() if name.endswith("_image")]
    chosen = settings(**dict.fromkeys(names, image), burn_in_images={"dcgmi": image})
    assert {getattr(chosen, name) for name in names} == {image} == set(chosen.burn_in_images.values())


def test_nvidias_plugin_and_exporter_are_pinned_by_default():
    bodies = plugins.objects(settings(), nvidia_nodes.running()) | exporters.OBJECTS["nvidia"](settings())
    pods = [body["spec"]["template"]["spec"] for body in bodies.values() if body["kind"] == "DaemonSet"]
    assert [len(pod["containers"][0]["image"].partition("@sha256:")[2]) for pod in pods] == [64, 64]


def test_the_rdma_plugin_is_pinned_by_default():
    bodies = plugins.objects(settings(mofed_version="inbox"), rdma_nodes.node())
    (pod,) = [
        body["spec"]["template"]["spec"] for path, body in bodies.items() if "daemonsets/accel-nodes-rdma" in path
    ]
    assert len(pod["containers"][0]["image"].partition("@sha256:")[2]) == 64
