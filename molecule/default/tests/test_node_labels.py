def test_labels_describe_the_hardware_and_the_stack(node):
    expected = {
        "accel.nodes/vendor": "amd",
        "accel.nodes/model": "MI210",
        "accel.nodes/gfx": "gfx90a",
        "accel.nodes/device-count": "2",
        "accel.nodes/kernel": "6.8.0-60-generic",
        "accel.nodes/rocm": "6.4.3",
    }
    assert {key: node["metadata"]["labels"].get(key) for key in expected} == expected


def test_the_users_label_and_taint_are_set(node):
    assert node["metadata"]["labels"]["example.com/team"] == "research"
    assert {"key": "example.com/gpu", "value": "reserved", "effect": "NoSchedule"} in node["spec"]["taints"]


def test_foreign_labels_survive(node):
    assert node["metadata"]["labels"]["topology.kubernetes.io/zone"] == "zone-a"
