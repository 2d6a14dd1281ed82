"""GPUs without a request: the toolkit's settings and the plugin that follows them, on synthetic nodes."""

import copy
from types import SimpleNamespace

import pytest
import tomlkit
from ansible_collections.accel.nodes.plugins.module_utils import _operations
from ansible_collections.accel.nodes.plugins.module_utils._state import journal as _journal
from ansible_collections.accel.nodes.plugins.module_utils._vendors import nvidia_toolkit
from ansible_collections.accel.nodes.plugins.module_utils._vendors.nvidia_toolkit import CONFIG, KEYS, MARK
from ansible_collections.accel.nodes.plugins.plugin_utils._components.nvidia import toolkit
from ansible_collections.accel.nodes.plugins.plugin_utils._core.model import Disruption
from ansible_collections.accel.nodes.plugins.plugin_utils._core.plans import HostPlan, Member, Plan
from ansible_collections.accel.nodes.plugins.plugin_utils._kube.node import Node
from ansible_collections.accel.nodes.plugins.plugin_utils._kube.pods import Pod
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.kubernetes import pending_plugins, plugins
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.kubernetes.hami.nvidia import NvidiaWithHami
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.kubernetes.monitoring import (
    exporters,
    monitored_nodes,
)

from tests.unit import nvidia_nodes
from tests.unit.observations import ALL, OLD, operations, settings, snapshot
from tests.unit.placements import under

OPEN = {"variable": True, "mounts": False, "ours": False}
CLOSED = {"variable": False, "mounts": True, "ours": True}
CLOSING = [{"path": CONFIG, "values": {"variable": False, "mounts": True}}]
OPENING = [{"path": CONFIG, "values": {"variable": True}}]
LABEL = "accel.nodes/nvidia-device-plugin"
JOB = Pod("ml", "train", owner="Job")
STOCK = f'#{KEYS["variable"]} = true\ndisable-require = false\n\n[nvidia-container-cli]\nldconfig = "@/sbin/ldconfig"\n'


def node(found=OPEN, *, owned=True, **changes):
    resolved = {"nvidia-toolkit": "1.20.0"} if owned else {}
    return nvidia_nodes.running(own__toolkit=found, journal__resolved=resolved, **changes)


def planned(observed, playbook="upgrade", labels=(LABEL,), pods=(JOB,), **variables):
    situation = under(playbook, nvidia_nodes.situation(observed, **variables))
    own = Node("n1", labels=dict.fromkeys(labels, "true"))
    return pending_plugins.complete(situation, own, pods, Plan(HostPlan(OLD)), proven=True).host


def edits(observed, *arguments, **variables):
    return operations(planned(observed, *arguments, **variables).changes, "toolkit_settings")


def plugin_pod(observed, **variables):
    """Of the DaemonSet that selects the node."""
    chosen = settings(**nvidia_nodes.INVENTORY | variables)
    labels = plugins.selected_labels(chosen, observed).items()
    pods = [
        b["spec"]["template"]["spec"] for b in plugins.objects(chosen, observed).values() if b["kind"] == "DaemonSet"
    ]
    (pod,) = (pod for pod in pods if pod["nodeSelector"].items() <= labels)
    return pod


def strategy(pod):
    return {each["name"]: each.get("value") for each in pod["containers"][0]["env"]}.get("DEVICE_LIST_STRATEGY")


def asks_by_mount(pod):
    paths = {each["name"]: each.get("hostPath", {}).get("path") for each in pod["volumes"]}
    mounts = {each["mountPath"]: paths[each["name"]] for each in pod["containers"][0]["volumeMounts"]}
    return mounts.get("/var/run/nvidia-container-devices/all") == "/dev/null"


@pytest.mark.parametrize("text", ["", STOCK, f'"{KEYS["variable"]}"=true # why\n{STOCK}', f"{KEYS['mounts']} = false"])
def test_the_two_settings_change_and_nothing_else(tmp_path, text):
    (file := tmp_path / "config.toml").write_text(text)
    file.chmod(0o640)
    assert nvidia_toolkit.parse(text) == {"variable": True, "mounts": False}
    nvidia_toolkit.configure(**CLOSING[0] | {"path": str(file)})
    expected = tomlkit.parse(text).unwrap() | {KEYS["variable"]: False, KEYS["mounts"]: True}
    assert tomlkit.parse(file.read_text()).unwrap() == expected
    assert (nvidia_toolkit.parse(file.read_text()), file.stat().st_mode & 0o777) == (CLOSING[0]["values"], 0o640)


def test_a_setting_inside_a_table_does_not_count_and_a_wrong_one_is_not_guessed():
    assert nvidia_toolkit.parse(f"{STOCK}{KEYS['variable']} = false\n")["variable"] is True
    assert nvidia_toolkit.parse(f'{KEYS["variable"]} = "no"\n') is None


def test_the_toolkit_is_closed_under_a_drain_and_with_no_reboot():
    host = planned(node())
    assert operations(host.changes, "toolkit_settings") == CLOSING
    assert max(change.disruption for change in host.changes) is Disruption.RESTART
    assert planned(node(CLOSED)) == HostPlan(OLD)


def test_without_consent_a_serving_node_keeps_both_as_they_are():
    host = planned(node(), "setup")
    assert host.changes == ()
    assert host.notes[0].startswith("pending: keep GPUs from pods that request none")
    assert edits(node(), "setup", labels=(), pods=()) == CLOSING
    assert edits(node(), "setup", labels=()) == []


def test_the_plugin_follows_what_the_toolkit_accepts():
    before, after = plugin_pod(node()), plugin_pod(node(CLOSED))
    assert (strategy(before), strategy(after), asks_by_mount(after)) == (None, "volume-mounts", True)
    assert after["containers"][0]["securityContext"] == before["containers"][0]["securityContext"]
    assert plugins.objects(settings(), node()) == plugins.objects(settings(), node(CLOSED))


def test_a_bare_node_gets_the_closed_pair_at_once():
    observed = nvidia_nodes.bare(own__toolkit=OPEN)
    assert edits(observed, "setup", labels=(), pods=()) == CLOSING
    assert strategy(plugin_pod(observed)) == "volume-mounts"


@pytest.mark.parametrize(
    ("observed", "variables"),
    [
        (node(owned=False), {}),
        (node(None), {}),
        (node(activity__joined=False), {}),
        (node(), {"scope": {"nvidia"}}),
        (node(), {"device_plugins_nvidia_enabled": False}),
        (node(), {"device_plugins_nvidia_allow_unrequested": True}),
        (node(), {"device_plugins_hami_version": "2.7.1"}),
        (node(CLOSED | {"ours": False}), {"device_plugins_nvidia_enabled": False}),
    ],
)
def test_it_is_left_alone_unless_the_collection_moves_both(observed, variables):
    assert planned(observed, **variables).changes == ()


@pytest.mark.parametrize(
    "variables",
    [
        {"device_plugins_nvidia_enabled": False},
        {"device_plugins_nvidia_allow_unrequested": True},
        {"device_plugins_hami_version": "2.7.1"},
    ],
)
def test_it_is_opened_again_for_a_plugin_that_needs_that(variables):
    changes = planned(node(CLOSED), **variables).changes
    assert operations(changes, "toolkit_settings") == OPENING
    assert operations(changes, "file") == [{"path": MARK, "content": None}]


def test_hami_from_2_8_follows_too():
    hami = {"device_plugins_hami_version": "2.8.0"}
    assert edits(node(), **hami) == CLOSING
    labels = [plugins.selected_labels(settings(**hami), node(found)) for found in (OPEN, CLOSED)]
    assert labels == [{"accel.nodes/hami-nvidia-plugin": value} for value in ("true", "mounts")]
    assert not [body for body in plugins.objects(settings(**hami), node()).values() if body["kind"] == "DaemonSet"]


def test_a_rollback_of_the_file_takes_a_drain():
    stages = nvidia_nodes.PROVIDER.undo(nvidia_nodes.situation(node(CLOSED)), snapshot(files={CONFIG: None}))
    assert [change.disruption for change in stages.configuration] == [Disruption.RESTART]


@pytest.mark.parametrize("former", [STOCK, f"{STOCK.split('[')[0]}{KEYS['variable']} = true\n[table]\n"])
@pytest.mark.parametrize("meanwhile", ["", "debug = true\n"], ids=["untouched", "rewritten by someone else"])
def test_a_rollback_opens_the_toolkit_again_and_keeps_other_edits(tmp_path, monkeypatch, former, meanwhile):
    (file := tmp_path / "config.toml").write_text(former)
    journal = _journal.empty()
    monkeypatch.setattr(_journal, "load", lambda: journal)
    monkeypatch.setattr(_journal, "save", journal.update)
    _journal.begin(change={"direction": "forward", "reboot_from": None}, before=snapshot(), files=[str(file)])
    nvidia_toolkit.configure(**CLOSING[0] | {"path": str(file)})
    file.write_text(file.read_text() + meanwhile)
    _journal.restore_files()
    (undo,) = toolkit.undo(snapshot(files={CONFIG: None}))
    _operations.find(undo.operation.name)(path=str(file))
    assert nvidia_toolkit.parse(file.read_text()) == {"variable": True, "mounts": False}
    assert file.read_text().endswith(meanwhile) if meanwhile else file.read_text() == former


def test_the_exporter_asks_by_mount_also_where_the_run_leaves_monitoring_alone():
    ((path, ours),) = (each for each in exporters.OBJECTS["nvidia"](settings()).items() if "daemonsets" in each[0])
    assert asks_by_mount(ours["spec"]["template"]["spec"])
    earlier = copy.deepcopy(ours)
    pod = earlier["spec"]["template"]["spec"]
    del pod["volumes"][-1], pod["containers"][0]["volumeMounts"][-1]
    pod["containers"][0]["image"] = "mirror.example/exporter:1"

    def due(live):
        return monitored_nodes.objects(SimpleNamespace(get=lambda _: live), [Member(settings(), ALL, node())])

    mended = due(earlier)[path]["spec"]["template"]["spec"]
    assert (asks_by_mount(mended), mended["containers"][0]["image"]) == (True, "mirror.example/exporter:1")
    assert due(ours) == due(None) == {}


@pytest.mark.parametrize(
    ("observed", "variables", "remedy"),
    [
        (node(), {}, "rolling_upgrade.yml"),
        (node(owned=False), {}, "nvidia_toolkit_version"),
        (node(), {"device_plugins_hami_version": "2.7.1"}, "HAMi 2.8"),
        (node(), {"device_plugins_nvidia_enabled": False}, "volume-mounts"),
        (node(None), {}, "volume-mounts"),
    ],
)
def test_an_open_toolkit_is_reported_with_its_own_remedy(observed, variables, remedy):
    assert remedy in NvidiaWithHami().exposure(settings(**variables), observed)[1]
    assert NvidiaWithHami().exposure(settings(**variables), node(CLOSED)) is None
