"""The proposal describes nodes as they are, and Ansible reads it back as it was meant."""

import pytest
from ansible.inventory.manager import InventoryManager
from ansible.parsing.dataloader import DataLoader
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._kube.node import Node
from ansible_collections.accel.nodes.plugins.plugin_utils._kube.pods import Pod
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.audit import adoption, proposal

from tests.unit import rdma_nodes
from tests.unit.audit_samples import cases, hand_built, hardware  # noqa: F401
from tests.unit.observations import BOOT, NEW, OLD, ROCM, kernel_packages

THEIRS = Pod("kube-system", "amdgpu-dp", owner="DaemonSet", images=("docker.io/rocm/k8s-device-plugin:1",))
VENDOR_ARGS = ["pci=realloc=off", "pci=bfsort", "iommu=pt"]


def group_of(*observations, **more):
    (group,) = adoption.groups(cases(*observations, **more))
    return group


def serving(gpus="2"):
    return Node("n1", boot_id=BOOT, allocatable={"amd.com/gpu": gpus} if gpus else {})


def test_the_commonest_stack_is_proposed_and_the_rest_are_named():
    older = hand_built(packages__versions__rocminfo="1.0.0.60401-83~22.04")
    short = hand_built(accelerators=hand_built()["accelerators"][:1])
    stale, faulty = hand_built(modules__amdgpu__on_disk="6.12.12/B"), hand_built(vendors__amd__failing=["ecc"])
    group = group_of(stale, older, hand_built(), short, faulty, hand_built())
    assert (group.variables["kernel_version"], group.variables["rocm_version"]) == (OLD, "6.4.3")
    assert group.hosts == ["n3", "n6"]
    for host, words in (("n1", "new stack"), ("n2", "6.4.1 instead of 6.4.3"), ("n4", "count 1"), ("n5", "gate it")):
        assert words in group.outliers[host]


def test_unlike_nodes_get_groups_of_their_own():
    found = adoption.groups(cases(hand_built(), hand_built(platform__architecture="aarch64")))
    assert [group.name for group in found] == ["accel_mi210_ubuntu2204", "accel_mi210_ubuntu2204_2"]
    assert len({group.variables["accel_pool"] for group in found}) == 2


@pytest.mark.parametrize(
    ("changes", "concessions"),
    [
        ({}, {}),
        ({"cmdline": ["ro"]}, {"kernel_vendor_args": False}),
        (
            {"packages__versions": {f"linux-{part}-{OLD}": "1" for part in ("image", "headers")} | ROCM},
            {"kernel_extra_modules": False},
        ),
        ({"packages__versions__rocminfo": "1.0.0.60401-83~22.04"}, {"rocm_driver_version": "6.4.3"}),
    ],
)
def test_only_the_concessions_that_a_node_needs_are_made(changes, concessions):
    variables = group_of(hand_built(**{"cmdline": VENDOR_ARGS} | changes)).variables
    usual = ("accel_device_count", "accel_defer_verification", "accel_pool", "device_plugins_amd_enabled")
    assert {k: v for k, v in variables.items() if k not in (*usual, "kernel_version", "rocm_version")} == concessions
    assert "rocm_version" in variables


def test_a_driver_without_rocm_is_left_undeclared_rather_than_reinstalled():
    driver = {name: version for name, version in ROCM.items() if name != "rocminfo"}
    group = group_of(hand_built(packages__versions=kernel_packages(OLD) | driver, vendors__amd__failing=["rocminfo"]))
    assert "rocm_version" not in group.variables
    assert (group.hosts, group.variables["accel_verify_waive"]) == (["n1"], ["rocminfo"])
    assert any(remark.startswith("rocm_version is left unset") for remark in group.remarks)


@pytest.mark.parametrize(
    ("node", "pods", "enabled"),
    [(None, [], False), (serving(), [THEIRS], False), (serving(), [], False), (serving(""), [], True)],
    ids=["cluster not read", "a known plugin", "an unknown plugin", "no plugin"],
)
def test_someone_elses_plugin_stays_in_charge(node, pods, enabled):
    group = group_of(hand_built(), nodes={"n1": node}, pods={"n1": pods})
    assert (group.hosts, group.variables.get("device_plugins_amd_enabled", True)) == (["n1"], enabled)


def test_a_node_whose_plugin_would_fail_verification_is_an_outlier():
    group = group_of(hand_built(), nodes={"n1": serving("8")}, pods={"n1": [THEIRS]})
    assert "amd.com/gpu is 8, expected 2" in group.outliers["n1"]


def test_open_device_nodes_and_a_rival_declaration_are_remarked_on():
    remarks = group_of(hand_built(device_nodes={"/dev/kfd": [110, 0o666]}), kernel_version=NEW).remarks
    assert any("--skip-tags device_access" in remark for remark in remarks)
    assert any("inventory sets kernel_version too" in remark for remark in remarks)


def test_ansible_reads_versions_and_text_from_nodes_as_they_were(tmp_path):
    hostile = "{{ 7 * 7 }}\nevil: [\x07\u2028"
    variables = {"rocm_version": "6.10", "kernel_version": hostile, "cann_components": ["on"], "accel_device_count": 8}
    group = adoption.Group("accel_x", hostile, variables, ["yes", "007"], {"n3": hostile}, [hostile])
    path = tmp_path / "proposed.yml"
    proposal.write(path, proposal.render([group], {"n4": hostile}))
    inventory = InventoryManager(DataLoader(), [str(path)])
    assert inventory.groups["accel_x"].get_vars() == variables
    assert '!unsafe "{{ 7 * 7 }}' in path.read_text()
    hosts = {name: [host.name for host in inventory.get_hosts(name)] for name in inventory.groups if "_" in name}
    assert hosts == {
        "accel_adopted": ["yes", "007"],
        "accel_x": ["yes", "007"],
        "accel_outliers": ["n3"],
        "accel_unchecked": ["n4"],
    }


def test_only_a_proposal_is_overwritten(tmp_path):
    path = tmp_path / "hosts.yml"
    for _ in range(2):
        proposal.write(path, proposal.render([], {}))
    path.write_text("\nall: {}\n")
    with pytest.raises(Refusal, match="not a proposal"):
        proposal.write(path, proposal.render([], {}))
    assert path.read_text() == "\nall: {}\n"


def with_adapters(packages, **host):
    adapters = rdma_nodes.node(host=host)
    observed = hand_built(rdma_adapters=adapters["rdma_adapters"], vendors=adapters["vendors"], cmdline=VENDOR_ARGS)
    observed["packages"]["versions"] |= packages
    if packages:
        observed["modules"]["mlx5_core"] = {"loaded": "25.10-1.7.1/A", "on_disk": "25.10-1.7.1/A"}
        observed["dkms"].append({"name": "mlnx-ofed-kernel", "version": "25.10", "kernel": OLD})
    return observed


def of_rdma(variables):
    return {name: value for name, value in variables.items() if "mofed" in name or "rdma" in name}


@pytest.mark.parametrize(
    ("host", "concessions"),
    [
        ({}, {}),
        ({"memlock": {"configured": False, "running": False, "stale": False}}, {"mofed_memlock": False}),
        ({"device_nodes": {"uverbs0": [4242, 0o660]}}, {}),
        ({"device_nodes": {"uverbs0": [0, 0o600]}}, {}),
    ],
)
def test_the_vendors_rdma_stack_is_declared_as_it_is(host, concessions):
    group = group_of(with_adapters(rdma_nodes.DOCA, **host))
    assert of_rdma(group.variables) == {"mofed_version": "3.2.1", "device_plugins_rdma_enabled": False} | concessions
    assert group.hosts == ["n1"]


@pytest.mark.parametrize(
    ("packages", "host", "why"),
    [
        ({"mlnx-ofed-basic": "24.10-3.2.5.0"}, {}, "has no checksum"),
        (rdma_nodes.DOCA, {"loaded": ["mlx5_ib"]}, "would need a drain"),
    ],
)
def test_an_rdma_stack_that_cannot_be_declared_gets_a_remark(packages, host, why):
    group = group_of(with_adapters(packages, **host))
    assert (of_rdma(group.variables), group.hosts) == ({}, ["n1"])
    assert [remark for remark in group.remarks if remark.startswith("mofed_version is left unset") and why in remark]


def test_the_distributions_rdma_stack_is_left_alone():
    group = group_of(with_adapters({}))
    assert (of_rdma(group.variables), [remark for remark in group.remarks if "mofed" in remark]) == ({}, [])


def test_a_daemon_set_with_an_open_device_gets_its_pause_label():
    exporter = Pod("operator", "exporter", uid="u", owner="DaemonSet", node_selector={"example.com/exporter": "true"})
    observed = hand_built(activity__holders=[{"pid": 7, "name": "exporter", "pod": "u", "age": 99}])
    group = group_of(observed, nodes={"n1": serving("2")}, pods={"n1": [exporter]})
    assert group.variables["accel_drain_pause_labels"] == ["example.com/exporter"]


def test_a_node_without_a_driver_is_not_called_unlike_a_group_that_it_alone_makes():
    bare = hand_built(vendors__amd__failing=["driver"])
    alone = proposal.render([group_of(bare)], {})
    assert "It has no driver" in alone
    assert "Unlike" not in alone
    assert "accel_verify_waive" not in alone
    assert group_of(bare, bare, hand_built()).hosts == ["n3"]
