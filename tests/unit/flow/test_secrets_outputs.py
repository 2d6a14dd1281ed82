"""No output and no file of a run holds a secret. All of them here are made up."""

import base64
import json
import pickle
import time

import pytest
import tomlkit
from ansible_collections.accel.nodes.plugins.module_utils._containerd import reader
from ansible_collections.accel.nodes.plugins.module_utils._containerd.toml import redact
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.module_utils._system import commands, secrets
from ansible_collections.accel.nodes.plugins.plugin_utils._containerd import Wanted, edit
from ansible_collections.accel.nodes.plugins.plugin_utils._flow import report, store
from ansible_collections.accel.nodes.plugins.plugin_utils._flow.state import HostResult, HostState, Verdict
from ansible_collections.accel.nodes.plugins.plugin_utils._reports import text
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.diagnose import archive
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.playbooks import SETUP

from tests.unit.containerd_samples import KUBEADM, NVIDIA, V2, edited, observed
from tests.unit.observations import converged, settings

LEAKS = [
    "E: https://ann:MadeUp@mirror.invalid/ failed",
    "E: https://ann:Made/UpMadeUp@mirror.invalid/ failed",
    "E: https://ann:12/MadeUp@mirror.invalid/ failed",
    "E: https://MadeUp@mirror.invalid/ failed",
    "404 for https://mirror.invalid/key?X-Amz-Signature=MadeUp&X-Amz-Expires=9",
    'X-JFrog-Art-Api = ["MadeUp"]',
    'Authorization = ["one", "MadeUp"]',
    'Authorization = [ # for the robot\n  "MadeUp"]',
    "Authorization: Token MadeUp",
    'env = ["AWS_SECRET_ACCESS_KEY=MadeUp"]',
    'env = ["DB_PASS=a MadeUp"]',
    "# password: MadeUp",
    "password = MadeUp",
    'password = "MadeUp',
    "password = '''\nMadeUp'''",
]
OUTPUTS = {
    "table": lambda said: report.table([HostResult("n1", Verdict.FAILED, said)]).replace("\n  ", "\n"),
    "report": text.block,
    "archive": secrets.scrub,
    "refusal": lambda said: repr(Refusal(said, said, said).args),
    "containerd": lambda said: redact(said, []),
}


@pytest.fixture(autouse=True)
def nothing_remembered(monkeypatch):
    monkeypatch.setattr(secrets, "_remembered", set(), raising=False)


@pytest.mark.parametrize("output", OUTPUTS)
@pytest.mark.parametrize("said", LEAKS)
def test_every_output_removes_every_form(output, said):
    shown = OUTPUTS[output](said)
    assert "MadeUp" not in shown
    assert secrets.scrub(secrets.scrub(said)) == secrets.scrub(said)


@pytest.mark.parametrize(
    "said",
    [
        'secrets "accel-nodes-registry" is forbidden: User "ann" cannot get resource "secrets"',
        "pull https://registry.invalid:5000/plugin@sha256:0123 failed",
        "the basic configuration is missing",
        "iommu.passthrough=1 pci=realloc",
        "Missing key 1A693C5C, NO_PUBKEY 9386B48A",
        "http://[fd00::1]:8080/rocm and ann@controller",
    ],
)
def test_a_message_without_a_secret_stays_whole(said):
    assert report.printable(said) == said


@pytest.mark.parametrize("unit", ["password=", "http://", "token = [", "a://b:c", "token=a ", 'token="""'])
def test_a_repetitive_log_is_redacted_in_good_time(unit):
    began = time.process_time()
    secrets.scrub(unit * 20_000)
    assert time.process_time() - began < 5


@pytest.mark.parametrize("name", ["rocm_repo_url", "rocm_key_url"])
def test_a_refused_address_is_shown_without_its_query(name):
    with pytest.raises(Refusal, match="mirror") as raised:
        settings(**{name: "https://mirror.invalid/rocm?ticket=MadeUp"})
    assert "MadeUp" not in str(raised.value)


def on_a_node(tmp_path, monkeypatch, content):
    monkeypatch.setattr(commands, "run", lambda *_, **__: commands.Output(0, "", ""))
    (tmp_path / "config.toml").write_text(content)
    return reader.observe(str(tmp_path / "config.toml"))


@pytest.mark.parametrize(
    "lines",
    [
        *LEAKS,
        'anything = "MadeUp"',
        "MadeUp = 1",
        "pin = 20304050",
        "ab/MadeUp==",
        '[proxy_plugins."MadeUp.invalid"]',
        'deep = [{ list = [["MadeUp"]] }, { MadeUp = true }]',
        f'[{V2}.containerd.runtimes.vm]\nruntime_type = "io.containerd.vm.v1"\noptions = {{ ticket = "MadeUp" }}',
        f'[{V2}.containerd.runtimes.crun]\npassword = "MadeUp" # MadeUp',
    ],
)
def test_of_containerds_file_only_what_the_planner_reads_leaves_the_node(tmp_path, monkeypatch, lines):
    answer = json.dumps(on_a_node(tmp_path, monkeypatch, f"{KUBEADM}{lines}\n")["files"])
    assert not [word for word in ("MadeUp", "20304050", "registry.invalid", "sandbox_image") if word in answer]
    assert "SystemdCgroup = true" in answer


@pytest.mark.parametrize(
    "value",
    [
        "1979-05-27 07:32:00Z",
        "07:32:00",
        "-1.5e3",
        "+1",
        "0xFF",
        "1_000",
        "-inf",
        r'"\u00e9\\"',
        '"""a\\\n b""""',
        "''",
    ],
)
def test_an_edit_keeps_every_kind_of_value(value):
    before = f"{KUBEADM}[debug]\nsetting = {value}\nanother = [{value}, {{ inner = {value} }}] # remark\n"
    after = edited(before, Wanted((NVIDIA,)))
    assert after.endswith(before[len(KUBEADM) :])
    assert "nvidia" in tomlkit.parse(after)["plugins"]["io.containerd.grpc.v1.cri"]["containerd"]["runtimes"]


@pytest.mark.parametrize(
    "line", ["setting = bare", 'setting = "open', r'setting = "\q"', "setting: 1", r'"set\ting\q" = 1', "repeated = 2"]
)
def test_a_broken_line_is_still_refused_with_its_number(line):
    with pytest.raises(Refusal, match="not valid TOML: line 3,"):
        edit(observed(f"version = 2\nrepeated = 1\n{line}\n"), Wanted((NVIDIA,)))


def test_a_headers_value_is_removed_from_containerds_message_whatever_its_name():
    assert "MadeUp" not in redact("bad MadeUp", [f'[{V2}.registry.headers]\nX-Ticket = ["a", "MadeUp"]\n'])


def test_the_archives_state_has_the_names_of_files_and_not_their_text():
    node = converged(containerd=observed(KUBEADM), foreign_sources=[["https://mirror.invalid/MadeUp/deb", "jammy"]])
    node["files"]["/etc/apt/apt.conf.d/99-accel-nodes-site"] = "MadeUp"
    node["vendors"]["ascend"] = {"hccn_conf": "MadeUp", "marks": []}
    summary = archive.host_summary(node)
    assert not [word for word in ("MadeUp", "runtime_type") if word in archive.as_json(summary)]
    assert summary["containerd"]["handlers"] == ["runc"]
    assert "/etc/apt/apt.conf.d/99-accel-nodes-site" in summary["files"]


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "directory", lambda: tmp_path)
    login = {"device_plugins_pull_registry": "registry.invalid", "device_plugins_pull_username": "robot"}
    variables = settings(**login, device_plugins_pull_password="MadeUpOne", accel_proxy="http://ann:MadeUpTwo@p:1")
    store.save(HostState(HostResult("n1"), variables, SETUP.policy, frozenset(), converged()).result)
    (file,) = tmp_path.iterdir()
    return file


def test_the_runs_files_are_private_and_hold_no_clear_text(stored):
    assert b"MadeUp" not in stored.read_bytes()
    assert stored.stat().st_mode & 0o777 == 0o600
    assert store.load("n1").state.settings.device_plugins_pull_password == "MadeUpOne"


def test_a_file_that_the_run_did_not_write_is_refused(stored):
    stored.write_bytes(pickle.dumps(HostResult("n1", Verdict.VERIFIED)))
    with pytest.raises(Refusal, match="cannot be decrypted"):
        store.load("n1")


def test_a_later_step_removes_the_inventorys_secrets_without_their_keys(stored):
    store.load("n1")
    login = base64.b64encode(b"robot:MadeUpOne").decode()
    assert report.printable(f"MadeUpOne, MadeUpTwo, {login}") == "[removed], [removed], [removed]"


def test_a_verdicts_wording_does_not_decide_whether_it_is_good(monkeypatch):
    good = {"UNCHANGED", "SKIPPED", "WOULD_CHANGE", "CONFIGURED", "HOST_VERIFIED", "VERIFIED", "DRAINED"}
    for verdict in Verdict:
        monkeypatch.setattr(verdict, "_value_", verdict.value.swapcase())
        assert verdict.good == (verdict.name in good)
