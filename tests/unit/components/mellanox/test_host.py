import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.module_utils._vendors.mellanox import MEMLOCK_FILE
from ansible_collections.accel.nodes.plugins.plugin_utils._components.mellanox import host
from ansible_collections.accel.nodes.plugins.plugin_utils._core.model import Disruption

from tests.unit import observations
from tests.unit.observations import operations, summaries
from tests.unit.rdma_nodes import node, own, planned, port

LIMITED = {"configured": False, "running": False, "stale": False}
BRIDGES = {"0000:22:00.0": True, "0000:22:01.0": False}


def written(changes):
    return {each["path"]: each["content"] for each in operations(changes, "file")}


def with_files(observed, changes):
    observed["files"] |= written(changes)
    return observed


def test_roce_nodes_load_umad_and_not_ipoib():
    observed = node(port(0, link_layer="Ethernet"), host={"loaded": ["mlx5_ib", "ib_uverbs", "rdma_ucm"]})
    plan = planned(observed, mofed_version="inbox")
    assert written(plan.changes)[host.MODULES_FILE].splitlines()[1:] == ["mlx5_ib", "ib_uverbs", "rdma_ucm", "ib_umad"]
    assert any("loading ib_umad" in text for text in summaries(plan.changes))


def test_wrong_permissions_are_mended_without_disruption():
    observed = with_files(node(), own(node(), mofed_device_gid=4242))
    assert [change.disruption for change in own(observed, mofed_device_gid=4242)] == [Disruption.NONE]
    observed["vendors"]["mellanox"]["host"]["device_nodes"]["uverbs0"] = [4242, 0o660]
    assert own(observed, mofed_device_gid=4242) == []


def test_lifting_memlock_needs_a_drain_once():
    changes = own(node(host={"memlock": LIMITED}), mofed_memlock=True)
    assert "LimitMEMLOCK=infinity" in written(changes)[MEMLOCK_FILE]
    assert changes[-1].disruption is Disruption.RESTART
    assert own(with_files(node(), changes), mofed_memlock=True) == []
    assert written(own(with_files(node(), changes), mofed_memlock=False)) == {MEMLOCK_FILE: None}
    assert (
        own(with_files(node(host={"memlock": LIMITED | {"stale": True}}), changes), mofed_memlock=True) == changes[-1:]
    )
    with pytest.raises(Refusal, match="overrides"):
        own(with_files(node(host={"memlock": LIMITED}), changes), mofed_memlock=True)


@pytest.mark.parametrize("state", [None, {"configured": True, "running": True, "stale": False}])
def test_another_owners_runtime_or_limit_is_left_alone(state):
    assert own(node(host={"memlock": state}), mofed_memlock=True) == []


def test_a_new_namespace_mode_takes_a_reboot():
    plan = planned(node(), mofed_netns_mode="exclusive")
    assert "options ib_core netns_mode=0" in written(plan.changes)[host.OPTIONS_FILE]
    assert plan.reboot
    assert planned(node(), mofed_netns_mode="shared").reboot is None
    assert planned(node(host={"netns_mode": "exclusive"}), mofed_version="inbox", mofed_netns_mode="shared").reboot


@pytest.mark.parametrize(
    ("state", "variables"),
    [
        ({}, {"mofed_netns_mode": "exclusive"}),
        ({"netns_mode": "exclusive"}, {}),
        ({"foreign_netns_modes": {"/etc/modprobe.d/ib.conf": "exclusive"}}, {}),
        ({"netns_mode": "exclusive"}, {"mofed_netns_mode": "shared", "scope": {"device_plugins"}}),
    ],
)
def test_exclusive_mode_is_refused_with_the_plugin(state, variables):
    with pytest.raises(Refusal, match="exclusive"):
        planned(node(host=state), mofed_version="inbox", **variables)
    assert planned(node(host=state), mofed_version="inbox", device_plugins_rdma_enabled=False, **variables)


def test_acs_is_cleared_now_where_it_redirects_and_on_the_whole_path_at_boot():
    changes = own(node(host={"acs": BRIDGES}), mofed_disable_acs=True)
    assert operations(changes, "commands") == [{"commands": [["setpci", "-s", "0000:22:00.0", "ECAP_ACS+0x6.w=0000"]]}]
    assert written(changes)[host.ACS_UNIT].count("setpci") == 2
    after = with_files(node(host={"acs": dict.fromkeys(BRIDGES, False)}), changes)
    assert own(after, mofed_disable_acs=True) == []
    assert written(own(after, mofed_disable_acs=False)) == {host.ACS_UNIT: None, host.ACS_WANTED: None}


@pytest.mark.parametrize(
    ("state", "variables", "message"),
    [
        ({"acs_obstacle": "it is a virtual machine"}, {"mofed_disable_acs": True}, "virtual machine"),
        ({"acs": BRIDGES, "has_setpci": False}, {"mofed_disable_acs": True}, "pciutils"),
        ({"foreign_netns_modes": {"/etc/modprobe.d/ib.conf": "exclusive"}}, {"mofed_netns_mode": "shared"}, "ib.conf"),
    ],
)
def test_settings_that_cannot_hold_are_refused(state, variables, message):
    with pytest.raises(Refusal, match=message):
        own(node(host=state), **variables)


def test_a_rollback_puts_the_restored_files_into_effect():
    stages = host.undo(observations.snapshot(files=dict.fromkeys([MEMLOCK_FILE, host.OPTIONS_FILE])))
    assert [change.disruption for change in stages.configuration] == [Disruption.RESTART]
    assert stages.reboot_reasons
