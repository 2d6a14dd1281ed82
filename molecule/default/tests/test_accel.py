def test_the_node_is_verified_and_released(node):
    assert node["metadata"]["labels"]["accel.nodes/verified"] == "true"
    assert "accel.nodes/reason" not in node["metadata"]["annotations"]
    assert not node["spec"].get("unschedulable")
    assert [taint["key"] for taint in node["spec"]["taints"]] == ["example.com/gpu"]


def test_no_test_pod_is_left(get):
    pods = [pod["metadata"] for pod in get("pods", "-A")["items"]]
    assert [pod["name"] for pod in pods if not {"ownerReferences", "deletionTimestamp"} & pod.keys()] == []


def test_the_lock_is_free(get):
    leases = [lease for lease in get("leases", "-n", "kube-system")["items"] if "accel" in lease["metadata"]["name"]]
    assert not any(lease["spec"].get("holderIdentity") for lease in leases)


def test_the_package_database_is_sound(host):
    assert host.check_output("dpkg --audit") == ""
    assert host.run("apt-get check").succeeded
