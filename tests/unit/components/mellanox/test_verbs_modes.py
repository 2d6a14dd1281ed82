"""Who may open the verbs devices, on synthetic observations."""

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._components.mellanox import host, kubernetes
from ansible_collections.accel.nodes.plugins.plugin_utils._core.model import MANAGED

from tests.unit.observations import operations, settings, summaries
from tests.unit.rdma_nodes import node, own

SITES = {"device_nodes": {"uverbs0": [4242, 0o660], "rdma_cm": [0, 0o666], "umad0": [7, 0o660]}}
ROOTS = {"device_nodes": {"uverbs0": [0, 0o600]}}


def test_a_version_alone_leaves_the_sites_mode():
    assert not [text for text in summaries(own(node(host=SITES), mofed_version="inbox")) if "udev" in text]


def test_the_test_pod_joins_the_sites_group():
    (offer,) = kubernetes.MellanoxKubernetes().offers(settings(mofed_version="inbox"), node(host=SITES), 0).offers
    (probe,) = offer.probes
    assert probe.gids == (4242,)


@pytest.mark.parametrize(("grant", "goes"), [('MODE="0666"', True), ('GROUP="4242", MODE="0660"', False)])
def test_our_rule_goes_if_it_opens_the_devices_to_everyone(grant, goes):
    observed = node()
    observed["files"][host.RULES_FILE] = f'{MANAGED}KERNEL=="rdma_cm", {grant}\n'
    changes = own(observed, mofed_version="inbox")
    files = {each["path"]: each["content"] for each in operations(changes, "file")}
    assert files.get(host.RULES_FILE, "stays") == (None if goes else "stays")
    assert "trigger" not in str(operations(changes, "commands"))


def test_devices_that_no_pod_could_open_are_refused_before_the_drain():
    with pytest.raises(Refusal, match=r"uverbs0 .* mofed_device_gid"):
        own(node(host=ROOTS), mofed_version="inbox")
    assert own(node(host=ROOTS), mofed_version="inbox", mofed_device_gid=4242)
    assert own(node(host=ROOTS), mofed_version="inbox", device_plugins_rdma_enabled=False)
