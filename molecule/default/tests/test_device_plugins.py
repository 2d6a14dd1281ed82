import pytest


def test_the_priority_class_is_created(get):
    assert get("priorityclass", "gpu-plugins")["value"] == 900000


@pytest.mark.parametrize(
    ("component", "tag"), [("amd-device-plugin", "1.31.0.9"), ("amd-labeller", "labeller-1.31.0.9")]
)
def test_a_daemon_set_runs_the_pinned_image(get, node, component, tag):
    on_node = f"--field-selector=spec.nodeName={node['metadata']['name']}"
    (pod,) = get("pods", "-n", "kube-system", "-l", f"accel.nodes/component={component}", on_node)["items"]
    assert pod["metadata"]["ownerReferences"][0]["kind"] == "DaemonSet"
    assert pod["spec"]["containers"][0]["image"] == f"registry.lab.test/rocm/k8s-device-plugin:{tag}"
    assert pod["spec"]["priority"] == 900000
    assert pod["status"]["containerStatuses"][0]["ready"]


def test_the_gpus_are_allocatable(node):
    assert node["status"]["allocatable"]["amd.com/gpu"] == "2"


def test_the_labeller_may_label_its_node(node):
    assert node["metadata"]["labels"]["amd.com/gpu.device-id"] == "740f"
