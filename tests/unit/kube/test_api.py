"""Logins that change during a run, and refusals that are not about rights. The server is synthetic."""

import json
from types import SimpleNamespace

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._core.errors import Interruption
from ansible_collections.accel.nodes.plugins.plugin_utils._kube import drain
from ansible_collections.accel.nodes.plugins.plugin_utils._kube.api import Api, Rejected
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.kubernetes.placement import drain_limits

from tests.unit.api_server import serving, status
from tests.unit.kube.test_drain import raw
from tests.unit.observations import settings

NODES = "/api/v1/nodes"
FORBIDDEN = 'nodes is forbidden: User "{}" cannot list resource "nodes" in API group "" at the cluster scope'


def accepting(*tokens):
    def answer(_method, _path, token, _body):
        if not token:
            return status(403, FORBIDDEN.format("system:anonymous"))
        return (200, {"items": []}) if token in tokens else status(401, "Unauthorized")

    return answer


def login_program(script):
    return {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": ["-c", script]}}


def test_a_token_file_that_has_been_renewed_is_read_again(tmp_path):
    (tmp_path / "token").write_text("old")
    with serving(tmp_path, accepting("new"), {"tokenFile": str(tmp_path / "token")}) as path:
        client = Api(settings(accel_kubeconfig=path))
        (tmp_path / "token").write_text("new")
        assert client.request("GET", NODES) == {"items": []}


@pytest.mark.parametrize(
    ("user", "cause"),
    [({"token": "expired"}, "Unauthorized"), (login_program("echo the session has ended >&2; exit 3"), "has ended")],
)
def test_a_failed_login_is_named_and_rights_are_not_blamed(tmp_path, user, cause):
    with (
        serving(tmp_path, accepting(), user) as path,
        pytest.raises(Refusal, match=f"login of the context prod.*{cause}") as caught,
    ):
        Api(settings(accel_kubeconfig=path)).request("GET", NODES)
    assert "rights" not in str(caught.value)
    # A caller takes Rejected for the server's verdict on a pod, or for a right that it can do without.
    assert isinstance(caught.value, Interruption)
    assert not isinstance(caught.value, Rejected)


def test_a_login_program_that_fails_for_a_while_is_waited_out(tmp_path):
    credential = {"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "t"}}
    mend = lambda _: (tmp_path / "credential").write_text(json.dumps(credential))  # noqa: E731
    clock = SimpleNamespace(monotonic=lambda: 0, sleep=mend)
    with serving(tmp_path, accepting("t"), login_program(f"cat {tmp_path}/credential")) as path:
        assert Api(settings(accel_kubeconfig=path), 60, clock).request("GET", NODES) == {"items": []}


@pytest.mark.parametrize(
    ("message", "blames_rights"),
    [(FORBIDDEN.format("ann"), True), ('pods "p" is forbidden: exceeded quota: gpus', False)],
)
def test_only_the_authorizers_refusal_asks_for_rights(tmp_path, message, blames_rights):
    with serving(tmp_path, lambda *_: status(403, message)) as path, pytest.raises(Rejected) as caught:
        Api(settings(accel_kubeconfig=path)).request("GET", NODES)
    assert ("Grant the rights" in str(caught.value)) is blames_rights


def test_a_pod_of_a_namespace_that_is_being_deleted_is_waited_for(tmp_path):
    running = [raw("p")]
    clock = SimpleNamespace(time=lambda: 0, monotonic=lambda: 0, sleep=lambda _: running.clear())

    def answer(method, *_):
        if method == "GET":
            return 200, {"metadata": {}, "items": running}
        cause = {"reason": "NamespaceTerminating", "message": "namespace ml is being terminated"}
        return status(403, "unable to create new content in namespace ml because it is being terminated", cause)

    reports = []
    with serving(tmp_path, answer) as path:
        chosen = settings(accel_kubeconfig=path)
        drain.Drain(Api(chosen, clock=clock), "n", drain_limits(chosen), reports.append).run(lambda: None, lambda: None)
    assert len(reports) == 1
    assert "ml/p: unable to create new content" in reports[0]
