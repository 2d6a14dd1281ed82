import json

import pytest

from tests.lab import Lab


@pytest.fixture(scope="session")
def lab():
    return Lab()


@pytest.fixture(scope="session")
def get(lab):
    """What `kubectl get` returns, parsed."""
    return lambda *words: json.loads(lab.kubectl("get", "-o", "json", *words).stdout)


@pytest.fixture
def node(host, lab, get):
    """The host's Node."""
    return get("node", lab.node(host.backend.get_hostname()).kubernetes_name)


@pytest.fixture
def held(host):
    return set(host.check_output("apt-mark showhold").split())
