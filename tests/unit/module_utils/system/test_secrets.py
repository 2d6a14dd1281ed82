import json

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._system import secrets
from ansible_collections.accel.nodes.plugins.plugin_utils._core import redaction
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.diagnose import archive

from tests.unit.observations import settings


@pytest.fixture(autouse=True)
def nothing_remembered(monkeypatch):
    monkeypatch.setattr(secrets, "_remembered", set())


@pytest.mark.parametrize(
    "text",
    [
        'password = "hunter 22"',
        "password = 'hunter22'",
        '{"auths": {"r": {"auth": "hunter22"}}}',
        'msg="config {\\"password\\":\\"hunter22\\"}"',
        "proxy_password=hunter22",
        "HTTPS_PROXY=http://ann:hunter22@proxy:3128",
        "http://ann:p@hunter22@proxy:3128/",
        "Authorization: Bearer hunter22hunter22",
        'authorization = ["Basic hunter22"]',
        "client-key-data: hunter22",
        "k3s agent --token hunter22",
        "machine mirror login ann password hunter22",
        "-----BEGIN RSA PRIVATE KEY-----\nhunter22\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_a_secret_is_removed_by_its_key(text):
    assert "hunter" not in secrets.scrub(text)
    assert any("hunter" in secret for secret in secrets.find(text))


def test_a_known_secret_is_removed_wherever_and_however_it_is_quoted():
    text = "denied for pa/ss+word, pa%2Fss%2Bword and cGEvc3Mrd29yZA=="
    assert secrets.scrub(text, ["pa/ss+word"]) == "denied for [removed], [removed] and [removed]=="


@pytest.mark.parametrize("text", ["kernel 6.8.0-1234-generic", "iet pass: TRUE", "http://mirror:8080/a@b", "iommu=pt"])
def test_other_text_stays(text):
    assert secrets.scrub(text, ["1234"]) == text


def test_the_inventorys_secrets_are_learnt_and_the_archive_stays_json():
    redaction.learn(settings(accel_proxy="http://ann:hunter22@proxy:3128"))
    assert json.loads(archive.as_json({"log": ['said "hunter22"']})) == {"log": ['said "[removed]"']}


def test_a_pods_environment_arguments_and_annotations_are_left_out():
    container = {"image": "a:1", "env": [{"name": "X", "value": "hunter22"}], "args": ["hunter22"]}
    metadata = {"namespace": "ml", "name": "p", "uid": "1", "annotations": {"applied": "hunter22"}}
    summary = archive.pod_summary({"metadata": metadata, "spec": {"containers": [container]}})
    assert summary["images"] == ("a:1",)
    assert "hunter22" not in json.dumps(summary)
