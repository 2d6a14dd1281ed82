"""Bad input on a bare node: each gives a clear error, a non-zero exit, and no change at all."""

import json

import pytest

from tests.integration.fleet import KERNEL

MOK = "/var/lib/shim-signed/mok"


def refused(fleet, *expected, arguments=(), **variables):
    before = fleet.everything("n1")
    run = fleet.play("node_setup", *arguments, **variables)
    assert run.status != 0
    assert run.verdicts == {"n1": "REFUSED"}
    for text in expected:
        assert text in run.output
    assert fleet.everything("n1") == before
    assert (
        fleet.get(
            "daemonsets,leases", "-n", "kube-system", "-l", "!k8s.io/component,!apiserver.kubernetes.io/identity"
        )["items"]
        == []
    )
    return run


@pytest.fixture
def node(fleet):
    yield fleet.lab.node("n1")
    fleet.lab.node("n1").repair()


def test_check_mode_predicts_and_writes_nothing(fleet):
    before = fleet.everything("n1")
    run = fleet.succeed("node_setup", "--check", "--diff")
    assert run.verdicts == {"n1": "would change"}
    assert "n1: gate, drain, reboot, verify" in run.output
    assert f"+linux-image-{KERNEL} " in run.output
    assert '+KERNEL=="kfd", GROUP="render", MODE="0660"' in run.output
    assert fleet.everything("n1") == before
    assert fleet.get("daemonsets", "-A")["items"] == []


def test_red_stack(fleet):
    refused(fleet, "is red", "nearest green stack", rocm_version="5.7.0", accel_allow_untested=True)


def test_yellow_stack(fleet):
    refused(fleet, "is yellow", "accel_allow_untested=true", kernel_version="6.2.0-39-generic")


def test_release_that_the_repository_lacks(fleet):
    refused(fleet, "amdgpu/6.4.2/ubuntu", "rocm_version", rocm_version="6.4.2")


def test_kernel_that_the_repository_lacks(fleet):
    refused(fleet, "have no linux-headers-6.8.0-61-generic", "kernel_version", kernel_version="6.8.0-61-generic")


def test_version_that_yaml_read_as_a_number(fleet, tmp_path):
    (tmp_path / "vars.yml").write_text("kernel_version: 6.10\n")
    refused(fleet, "kernel_version", "6.1", "uote", arguments=["-e", f"@{tmp_path}/vars.yml"])


def test_gid_collision(fleet):
    refused(fleet, "The gid 27 belongs to the group sudo", device_access_render_gid=27)


def test_renumbering_without_consent(fleet):
    refused(fleet, "device_access_renumber=true", device_access_render_gid=2100)


def test_key_with_another_fingerprint(fleet):
    refused(fleet, "holds the key", "rocm_key_fingerprints", rocm_key_fingerprints=["AB" * 20])


def test_broken_toml(fleet, node):
    node.run("cp /etc/containerd/config.toml /root/good; echo '[plugins.oops' >> /etc/containerd/config.toml")
    try:
        refused(fleet, "/etc/containerd/config.toml", "line")
    finally:
        node.run("cp /root/good /etc/containerd/config.toml")


def test_busy_apt_lock(fleet, node):
    hold = "import fcntl, time; f = open('/var/lib/dpkg/lock-frontend', 'a'); fcntl.lockf(f, 2); time.sleep(600)"
    node.run(["systemd-run", "--unit=busy", "python3", "-c", hold])
    try:
        pid = fleet.sh("n1", "systemctl show --value -p MainPID busy")
        refused(fleet, f"The apt lock is held by process {pid} (python3)", accel_package_lock_timeout=2)
        assert fleet.sh("n1", "systemctl is-active busy") == "active"
    finally:
        node.run("systemctl stop busy")


def test_unreachable_api(fleet, tmp_path):
    closed_port = fleet.lab.kubeconfig.read_text().replace(":443", ":444")
    (tmp_path / "kubeconfig").write_text(closed_port)
    refused(fleet, ":444 is unreachable", "accel_kubeconfig", accel_kubeconfig=tmp_path / "kubeconfig")


def test_missing_rights(fleet, tmp_path):
    resources = "nodes,pods,serviceaccounts,daemonsets,leases,priorityclasses,clusterroles,clusterrolebindings"
    fleet.lab.kubectl("create", "serviceaccount", "reader")
    fleet.lab.kubectl("create", "clusterrole", "reader", "--verb=get,list", f"--resource={resources}")
    fleet.lab.kubectl(
        "create", "clusterrolebinding", "reader", "--clusterrole=reader", "--serviceaccount=default:reader"
    )
    config = json.loads(fleet.lab.kubectl("config", "view", "--raw", "-o", "json").stdout)
    config["users"][0]["user"] = {"token": fleet.lab.kubectl("create", "token", "reader").stdout.strip()}
    (tmp_path / "kubeconfig").write_text(json.dumps(config))
    refused(fleet, "may not patch nodes", accel_kubeconfig=tmp_path / "kubeconfig")


def test_node_name_of_another_machine(fleet):
    refused(fleet, "0 Nodes match", accel_node_name="n9.lab.test")


@pytest.mark.parametrize(
    ("fault", "text"), [("secure-boot", "mokutil --import"), ("grubenv-on-lvm", "kernel_allow_no_fallback=true")]
)
def test_boot_that_could_strand_the_node(fleet, node, fault, text):
    node.fault(fault)
    refused(fleet, text)


def test_control_plane_without_consent(fleet):
    fleet.kubectl_node("label", "n1", "node-role.kubernetes.io/control-plane=")
    try:
        refused(fleet, "accel_allow_control_plane=true")
    finally:
        fleet.kubectl_node("label", "n1", "node-role.kubernetes.io/control-plane-")


def test_workloads_without_consent(fleet):
    fleet.deploy("job", 1, volumes=[{"name": "scratch", "emptyDir": {}}])
    pods = fleet.pods("job")
    refused(fleet, "default/job-", "accel_allow_drain=true")
    refused(fleet, "accel_drain_delete_emptydir=true", accel_allow_drain=True)
    assert fleet.pods("job") == pods


def test_each_opt_in_lets_the_run_through(fleet, node):
    """Last, since the node does not stay bare. The workload of the test before is still there."""
    node.fault("secure-boot")
    node.fault("grubenv-on-lvm")
    node.run(
        f"mkdir -p {MOK} && cd {MOK} && openssl req -new -x509 -nodes -subj /CN=site -keyout MOK.priv"
        " -outform DER -out MOK.der && mokutil --import MOK.der"
    )
    node.run("mv /var/lib/lab/mok-new.der /var/lib/lab/mok.der")  # the confirmation at the console
    fleet.kubectl_node("label", "n1", "node-role.kubernetes.io/control-plane=")
    consents = [
        "accel_allow_drain",
        "accel_drain_delete_emptydir",
        "accel_allow_control_plane",
        "kernel_allow_no_fallback",
    ]
    run = fleet.succeed("node_setup", "-e", " ".join(f"{name}=true" for name in consents), ansible_pipelining=False)
    assert "no fallback: a boot that fails needs the console" in run.output
    fleet.assert_serves("n1", KERNEL, "6.4.3")
    assert fleet.sh("n1", f"modinfo -k {KERNEL} -F signer amdgpu") == "site"
