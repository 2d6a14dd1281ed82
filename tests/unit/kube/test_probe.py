"""What happens while a verification waits for the Node."""

from types import SimpleNamespace

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._kube import probe

from tests.unit.kube.test_split_probe import Api
from tests.unit.observations import settings


@pytest.mark.parametrize("down", [{"ready": False, "boot_id": "boot"}, {"ready": True, "boot_id": "another"}])
def test_the_guard_has_a_turn_at_each_look_while_the_node_is_down_and_once_it_is_back(monkeypatch, down):
    """No test pod is awaited then, so this alone puts the taint back beside an operator, and lifts it again."""
    api, turns = Api(), []
    back = {"ready": True, "boot_id": "boot"}
    monkeypatch.setattr(probe.node, "read", lambda *_: SimpleNamespace(**(down if api.now < 3 else back)))

    faults = probe.verify(
        api,
        settings(),
        "n1",
        boot_id="boot",
        offers=(),
        plugins={},
        report=print,
        meanwhile=lambda: turns.append(api.now),
    )

    assert (faults, turns) == ([], [0, 1, 2, 3])
