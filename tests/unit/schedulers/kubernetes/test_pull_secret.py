"""The copies of the pull secret in the workloads' namespaces, through the real playbooks on the simulation."""

import base64
import json

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal

from tests.simulation.history import Fleet, Run
from tests.unit.observations import settings

LOGIN = {"device_plugins_pull_registry": "r.example", "device_plugins_pull_username": "me"}


def run(world, playbook, password, namespaces=("default", "kube-system"), **options):
    variables = {"device_plugins_pull_password": password, "device_plugins_pull_namespaces": list(namespaces)}
    return world.run(Run(playbook), **LOGIN, **variables, **options)


def login(world, namespace):
    status, body = world.cluster.request("GET", f"/api/v1/namespaces/{namespace}/secrets/accel-nodes-registry")
    if status == 404:
        return None
    config = json.loads(base64.b64decode(json.loads(body)["data"][".dockerconfigjson"]))
    return base64.b64decode(config["auths"]["r.example"]["auth"]).decode()


def test_a_copy_is_made_rotated_and_removed_with_the_secret(simulate):
    world = simulate(Fleet(("amd",)))
    for password in ("hunter2", "hunter3"):
        outcome = run(world, "node_setup", password)
        assert login(world, "default") == login(world, "kube-system") == f"me:{password}"
        assert "Secret accel-nodes-registry in default" in outcome.output
        assert password not in outcome.output
    assert "Secret" not in run(world, "node_setup", "hunter3").output
    assert run(world, "uninstall", "hunter3").status == 0
    assert login(world, "default") is None


@pytest.mark.parametrize("check", [False, True])
def test_a_namespace_that_does_not_exist_is_refused_before_any_change(simulate, check):
    world = simulate(Fleet(("amd",)))
    outcome = run(world, "node_setup", "hunter2", ["default", "ml"], check=check)
    assert outcome.verdicts == {"n1": "REFUSED"}
    assert "The cluster has no namespace ml" in outcome.reasons["n1"]
    assert login(world, "default") is login(world, "kube-system") is None


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"device_plugins_pull_namespaces": ["ml"]}, "no pull secret to copy"),
        ({**LOGIN, "device_plugins_pull_password": "x", "device_plugins_pull_namespaces": ["ml/a"]}, "a namespace"),
    ],
)
def test_bad_namespaces_are_refused(variables, message):
    with pytest.raises(Refusal, match=message):
        settings(**variables)
