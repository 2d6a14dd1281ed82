"""What stays on nodes and Nodes between releases. Never edit the format-1 texts: every release must open them.

Their values are synthetic.
"""

import json
from dataclasses import asdict

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._containerd import change as _containerd_change
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.module_utils._kubelet import record as _kubelet_record
from ansible_collections.accel.nodes.plugins.module_utils._state import journal as _journal
from ansible_collections.accel.nodes.plugins.plugin_utils._components.amd import partition_units
from ansible_collections.accel.nodes.plugins.plugin_utils._components.nvidia import time_slicing
from ansible_collections.accel.nodes.plugins.plugin_utils._core import awaited_boot, maintenance_record, snapshots
from ansible_collections.accel.nodes.plugins.plugin_utils._kube.node import Node
from ansible_collections.accel.nodes.plugins.plugin_utils._plan import rollback
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.kubernetes.operators import take_over

from tests.unit.observations import NEW, OLD, on_trial, operations, settings, situation

JOURNAL_1 = """{
 "format": 1,
 "owned": {"holds": {"rocm": ["amdgpu-dkms"]}, "kernel_args": ["iommu=pt"], "fallback_kernel": "6.8.0-52-generic",
           "members": {"render": ["ann"]}, "handlers": ["crun"]},
 "resolved": {"kernel": "6.8.0-60-generic", "rocm": "6.4.3", "amdgpu": "6.4.3"},
 "evidence": "0123456789abcdef0123456789abcdef",
 "device_count": 2,
 "change": {
  "direction": "forward", "phase": "boot", "scope": ["kernel", "rocm"],
  "target": {"kernel": "6.8.0-60-generic", "rocm": "6.4.3", "amdgpu": "6.4.3", "kernel_args": ["iommu=pt"]},
  "reboot_from": "11111111-0000-0000-0000-000000000000",
  "trial": {"token": "abc", "boot_id": "11111111-0000-0000-0000-000000000000"},
  "failed": false, "reason": null,
  "before": {
   "stack": {"kernel": "6.8.0-52-generic", "rocm": "6.4.1", "amdgpu": "6.4.1"}, "working": true,
   "boot_id": "11111111-0000-0000-0000-000000000000", "dkms": ["amdgpu"], "roles": ["kernel", "packages"],
   "boot_managed": true, "packages": {"amdgpu-dkms": "1:6.12.12.60401-1", "linux-image-6.8.0-60-generic": null},
   "automatic": [], "drivers": ["amdgpu-dkms"], "cmdline": ["ro"], "written": {},
   "replaced_by": {"target": {"kernel": "6.8.0-60-generic", "updates": {}}, "run": "b", "at": 1767323045.5},
   "files": {"/etc/containerd/config.toml": {"content": "c2VjcmV0", "mode": 384}, "/etc/absent": null},
   "owned": {"holds": {}, "kernel_args": [], "fallback_kernel": null, "members": {}, "handlers": []},
   "resolved": {"kernel": "6.8.0-52-generic"}}},
 "previous": {
  "stack": {"kernel": "6.8.0-52-generic"}, "working": false, "boot_id": "00000000-0000-0000-0000-000000000000",
  "dkms": [], "roles": ["packages"], "boot_managed": false, "packages": {"amdgpu-dkms": null}, "automatic": [],
  "cmdline": ["ro"], "written": {"/etc/old": "0123"},
  "replaced_by": {"target": {"kernel": "6.8.0-52-generic", "updates": {"rsync": "2"}}, "run": "a", "at": 1767323000.0},
  "drivers": ["amdgpu-dkms"], "files": {"/etc/old": {"content": "c2VjcmV0", "mode": 420}},
  "owned": {"holds": {}, "kernel_args": [], "fallback_kernel": null, "members": {}, "handlers": []}, "resolved": {}},
 "last_attempt": {"target": {"kernel": "6.8.0-60-generic", "updates": {}}, "run": "b", "at": 1767323045.5},
 "fell_back_from": {"kernel": "6.8.0-57-generic", "kernel_args": []},
 "history": [{"at": "2026-01-02T03:04:05Z", "by": "ann@one", "direction": "forward",
              "stack": {"kernel": "6.8.0-52-generic"}, "reason": null}]
}"""
ANNOTATION_1 = (
    '{"cordoned": true, "evidence": "0123", "failed": true, "format": 1, "gated": true, "labels": ["team"], '
    '"paused": {"exporter": "on"}, "stack": {"rocm": "6.4.3"}, "taints": ["gpu:NoSchedule"]}'
)
MAINTENANCE_1 = '{"at": "2026-01-02T03:04:05Z", "by": "ops@one", "format": 1, "host": "gpu7", "reason": "a new fan"}'
TAKEN_OVER_1 = '{"format": 1, "labels": {"nvidia.com/gpu.deploy.driver": "true"}}'
AWAITED_BOOT_1 = (
    '{"boot_ids": ["b1"], "cycling": true, "format": 1, "host": "gpu7", "serial": "7XK2Q93", "since": 1767323045.5, '
    '"uuid": "4c4c4544-0058-4b10-8032-b7c04f513933"}'
)


def assert_kept(found, stored):
    """Later releases may add keys, and may lose none."""
    if isinstance(stored, dict) and stored:
        for key in stored.keys() - {"format"}:
            assert_kept(found[key], stored[key])
    else:
        assert found == stored


@pytest.fixture
def path(tmp_path):
    (tmp_path / "journal.json").write_text(JOURNAL_1)
    return tmp_path / "journal.json"


def test_a_format_1_journal_opens_whole_and_is_saved_for_root_only(path):
    _journal.save(_journal.load(path), path)
    assert_kept(_journal.load(path), json.loads(JOURNAL_1))
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_format_1_journal_can_be_rolled_back(path):
    observed = on_trial(journal=_journal.load(path))
    plan = rollback.plan(situation(observed, kernel_version=NEW), snapshots.to_return_to(observed["journal"]))
    assert plan.reboot.kernel == OLD
    assert operations(plan.changes, "transaction")[0]["install"] == {"amdgpu-dkms": "1:6.12.12.60401-1"}


def test_saved_files_do_not_leave_the_node(path):
    assert "c2VjcmV0" not in json.dumps(_journal.without_contents(_journal.load(path)))


@pytest.mark.parametrize("text", [json.dumps({"format": _journal.FORMAT + 1}), "", "[]", "{}", JOURNAL_1[:99]])
def test_a_newer_or_damaged_journal_is_refused(path, text):
    path.write_text(text)
    with pytest.raises(Refusal, match="The journal"):
        _journal.load(path)


def test_a_resumed_change_adds_to_its_snapshot_and_never_overwrites_it(path, monkeypatch):
    load, save = _journal.load, _journal.save
    monkeypatch.setattr(_journal, "load", lambda: load(path))
    monkeypatch.setattr(_journal, "save", lambda journal: save(journal, path))
    change = load(path)["change"]
    first = change.pop("before")
    later = first | {"stack": {"kernel": NEW}, "packages": {"amdgpu-dkms": "half way", "curl": "7"}}
    _journal.begin(change=change, before=later, files=[])
    _journal.close(stack={"kernel": NEW}, by="bob@two", top={})
    journal = load(path)
    assert journal["previous"]["written"].keys() == first["files"].keys()
    assert journal["previous"] | {"written": {}} == first | {"packages": first["packages"] | {"curl": "7"}}
    assert (journal["change"], [entry["by"] for entry in journal["history"]]) == (None, ["ann@one", "bob@two"])


def test_a_snapshot_with_partition_modes_opens_whole(path):
    stored = json.loads(JOURNAL_1)
    stored["change"]["target"]["partitions"] = "DPX/NPS2"
    stored["change"]["before"]["partitions"] = {"0000:11:00.0": ["SPX", "NPS1"]}
    path.write_text(json.dumps(stored))
    assert_kept(_journal.load(path), stored)


def test_partition_modes_of_format_1_open_and_newer_ones_are_refused():
    observed = {"files": {partition_units.MODES_FILE: "# A comment\nformat 1\nall DPX keep\n"}}
    partition_units.require_known_format(observed)
    assert partition_units.in_the_unit(observed) == ("DPX", None)
    with pytest.raises(Refusal, match="has format 2"):
        partition_units.require_known_format({"files": {partition_units.MODES_FILE: "format 2\n"}})


def test_a_format_1_annotation_opens_whole():
    assert_kept(asdict(Node("n", annotations={"accel.nodes/state": ANNOTATION_1}).state), json.loads(ANNOTATION_1))


@pytest.mark.parametrize("text", ['{"format": 999}', "{}", "[]", "gated"])
def test_a_newer_or_damaged_annotation_is_refused(text):
    with pytest.raises(Refusal, match="cannot be read"):
        _ = Node("n", annotations={"accel.nodes/state": text}).state


def test_a_format_1_record_of_containerds_old_file_opens_whole(tmp_path, monkeypatch):
    stored = {"format": 1, "path": "/etc/containerd/config.toml", "text": "old", "written": ["new"]}
    (tmp_path / "kept.json").write_text(json.dumps(stored))
    monkeypatch.setattr(_containerd_change, "KEPT", tmp_path / "kept.json")
    assert_kept(asdict(_containerd_change.kept(stored["path"], "new")), stored)


def test_a_time_slicing_file_of_version_1_opens():
    text = '{"version": "v1", "sharing": {"timeSlicing": {"resources": [{"name": "nvidia.com/gpu", "replicas": 3}]}}}'
    observed = {"files": {"/etc/accel-nodes-time-slicing.json": text}}
    assert time_slicing.replicas(settings(), observed, "nvidia.com/gpu") == 3


def test_a_format_1_record_of_the_kubelets_settings_opens_whole():
    text = """{"drop_in": null, "file": "/c.yaml", "format": 1, "restart_owed": false,
        "keys": {"cpuManagerPolicy": {"original": "cpuManagerPolicy: none", "ours": ["static"]}}}"""
    assert_kept(_kubelet_record.parse(text), json.loads(text))


@pytest.mark.parametrize("text", ['{"format": 2}', '{"format": 1}', "[]", ""])
def test_a_newer_or_damaged_record_of_the_kubelets_settings_is_refused(text):
    with pytest.raises(Refusal, match=_kubelet_record.PATH):
        _kubelet_record.parse(text)


def test_a_maintenance_record_of_format_1_opens_whole():
    assert_kept(maintenance_record.parse(MAINTENANCE_1, "a Node").stored, json.loads(MAINTENANCE_1))


@pytest.mark.parametrize("stored", [MAINTENANCE_1.replace('"format": 1', '"format": 2'), '{"format": 1}', "[1]", "on"])
def test_a_newer_or_damaged_maintenance_record_is_refused(stored):
    with pytest.raises(Refusal, match="The maintenance record in a Node cannot be read"):
        maintenance_record.parse(stored, "a Node")


def test_a_format_1_record_of_a_driver_that_was_taken_over_opens_whole():
    node = Node("n1", annotations={"accel.nodes/taken-over": TAKEN_OVER_1})
    assert take_over.recorded(node) == {"nvidia.com/gpu.deploy.driver": "true"}


def test_a_format_1_record_of_an_awaited_boot_opens_whole():
    assert_kept(json.loads(awaited_boot.parse(AWAITED_BOOT_1).stored), json.loads(AWAITED_BOOT_1))


@pytest.mark.parametrize("text", [AWAITED_BOOT_1.replace('"format": 1', '"format": 2'), '{"format": 1}', "[]", "on"])
def test_a_newer_or_damaged_record_of_an_awaited_boot_allows_no_power_cycle(text):
    assert awaited_boot.parse(text) is None


def test_a_journal_with_an_open_os_upgrade_and_a_bmcs_log_opens_whole(path):
    stored = json.loads(JOURNAL_1) | {"flashed_in": "b1", "bmc_log": {"Managers/1/Sel": ["0123456789"]}}
    stored["os_upgrade"] = {
        **{"phase": "upgrade", "old": "12", "new": "13", "stack": {"kernel": "6.1.0-35-amd64"}},
        **{"volumes": ["vg/root"], "vital": ["kubelet"], "reason": None},
    }
    path.write_text(json.dumps(stored))
    assert_kept(_journal.load(path), stored)
