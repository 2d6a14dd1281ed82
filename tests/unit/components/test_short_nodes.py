"""Nodes that arrive with a device or a port too few, in the flow and in the audit. The nodes are synthetic."""

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._core.holder import Holder
from ansible_collections.accel.nodes.plugins.plugin_utils._flow import fleet_checks, store, survey
from ansible_collections.accel.nodes.plugins.plugin_utils._flow.state import NO_ACCELERATOR, Run, Verdict
from ansible_collections.accel.nodes.plugins.plugin_utils._kube.node import VERIFIED, Node, State, edited
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.kubernetes import labels as marks
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.audit import steps as audit
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.playbooks import SETUP

from tests.unit import ascend_nodes, rdma_nodes
from tests.unit.audit_samples import hand_built, hardware  # noqa: F401
from tests.unit.controllers import Controller, host_state
from tests.unit.observations import ALL, merged, settings, upgrading
from tests.unit.placements import placed
from tests.unit.rdma_nodes import down, port

IDS = {"MI210": "1002:740f", "MI300X": "1002:74a1", "MI250": "1002:740c"}


def server(count, model="MI210", product="R760xa", base=None, **changes):
    gpu = {"vendor": "amd", "model": model, "pci_id": IDS[model], "numa_node": 0, "driver": None}
    gpus = [{**gpu, "pci_address": f"0000:{11 + n}:00.0"} for n in range(count)]
    usual = {"accelerators": gpus, "machine__product": product, "activity__joined": False}
    return merged(base or hand_built(), usual | ({} if count else {"vendors": {}}) | changes)


def results_of(hosts):
    """Each host is an observation, or one with its variables."""
    results = []
    for number, host in enumerate(hosts):
        observed, variables = host if isinstance(host, tuple) else (host, {})
        state = host_state(str(number), observed={**observed, "boot_id": str(number)}, **variables)
        results.append(state.result)
        if not observed["accelerators"]:
            results[-1].end(Verdict.SKIPPED, NO_ACCELERATOR)
    return results


def refused(*hosts):
    results = results_of(hosts)
    run = Run(Holder("id", "name"), [each.name for each in results], Controller().schedulers())
    survey.survey(Controller(), run, results, SETUP)
    return {int(each.name): each.reason for each in results if each.verdict is Verdict.REFUSED}


@pytest.mark.parametrize("count", range(1, 17))
@pytest.mark.parametrize("model", ["MI300X", "MI250"])
def test_a_count_that_no_baseboard_has_is_refused_unless_declared(model, count):
    found = refused(server(count, model))
    assert list(found) == ([] if count in (1, 2, 4, 8, 16) else [0])
    assert all(reason.startswith("count: ") and "accel_device_count" in reason for reason in found.values())
    assert not refused((server(count, model), {"accel_device_count": count}))


def test_seven_npus_of_eight_are_refused():
    npus = ascend_nodes.devices("910B", "19e5:d802", [f"0000:{n}1:00.0" for n in range(7)])
    assert "baseboards have 8" in refused(ascend_nodes.bare(accelerators=npus, activity__joined=False))[0]


CARDS = [
    ([server(3)], []),
    ([server(4), server(3), server(4)], [1]),
    ([server(2), server(1)], [1]),
    ([server(4), server(4), server(4), server(8)], []),
    ([server(4), server(3, product="R750xa")], []),
    ([server(4, product=""), server(3, product="")], []),
    ([server(4), (server(3), {"accel_pool": "other"})], []),
    ([server(4), (server(3), {"accel_device_count": 3})], []),
    ([server(4), server(2, "MI250")], []),
    ([server(4), server(0)], []),
    ([server(8, "MI300X"), server(4, "MI300X")], [1]),
    ([server(8, "MI300X"), server(0)], [1]),
    ([server(7, "MI300X"), server(7, "MI300X")], [0, 1]),
]


@pytest.mark.parametrize(("hosts", "expected"), CARDS)
def test_fewer_than_the_like_servers_of_the_pool_are_refused(hosts, expected):
    found = refused(*hosts)
    assert list(found) == expected
    assert all(reason.startswith("count: ") and "accel_device_count" in reason for reason in found.values())


@pytest.mark.parametrize(("hosts", "expected"), CARDS)
def test_the_audit_fails_the_same_nodes_and_proposes_no_count_for_them(tmp_path, monkeypatch, hosts, expected):
    class Quiet(Controller):
        def say(self, text):
            pass

    monkeypatch.setattr(store, "directory", lambda: tmp_path)
    output = {"audit_report_dir": str(tmp_path / "report"), "audit_proposal": str(tmp_path / "proposal.yml")}
    results = results_of([(h[0], h[1] | output) if isinstance(h, tuple) else (h, output) for h in hosts])
    for each in results:
        each.state.policy = audit.POLICY
        audit._OBSERVED.of(each.name).put(audit._Observed(each))
    audit.report(Quiet(), [each.name for each in results])
    assert [int(each.name) for each in results if "health" in audit.verdict(each.name).get("checks", ())] == expected
    adopted = (tmp_path / "proposal.yml").read_text().partition("accel_outliers")[0]
    assert not [number for number in expected if f'"{number}":' in adopted]


def test_a_node_that_had_more_or_is_in_mid_change_is_left_to_the_flow_which_gates_it():
    lost = server(7, "MI300X", journal__device_count=8)
    assert not refused(server(8, "MI300X"), lost, server(7, "MI300X", base=upgrading()))


def labelled(observed, node):
    return edited(node, marks.edit(settings(), ALL, observed, {}))


@pytest.mark.parametrize(("labels", "verdict"), [({VERIFIED: "true"}, Verdict.REFUSED), ({}, None)])
def test_the_verified_nodes_outside_a_limited_run_count(labels, verdict):
    results = results_of([server(3)])
    fleet_checks.refuse_short(results, [placed(labelled(server(4), Node("other", labels=labels)))])
    assert results[0].verdict is verdict


@pytest.mark.parametrize("gated", [False, True])
def test_a_node_that_was_verified_without_the_product_label_gets_it_with_its_next_gate(gated):
    node = Node("n")
    node.state = State(evidence="passed", gated=gated)
    assert ("accel.nodes/product" in labelled(server(2), node).labels) == gated


def cabled(*ports, **changes):
    return server(2, base=rdma_nodes.node(*ports), **changes)


@pytest.mark.parametrize(
    ("odd", "variables", "short"),
    [
        (cabled(port(0), down(1), down(2)), {"mofed_device_gid": 44}, True),
        (cabled(port(0), port(1, rate_gbps=100.0), down(2)), {"mofed_device_gid": 44}, True),
        (cabled(port(0), down(1), port(2)), {"mofed_device_gid": 44}, False),
        (cabled(port(0), down(1), down(2)), {"mofed_fabric_port_count": 1}, False),
        (cabled(down(0), down(1), down(2)), {}, False),
        (cabled(port(0), down(1), down(2)), {}, False),
    ],
)
def test_a_first_pass_with_rdma_settings_needs_the_ports_of_the_like_servers(odd, variables, short):
    usual = cabled(port(0), port(1), down(2)), {"mofed_device_gid": 44}
    found = refused(usual, usual, (odd, variables))
    assert ["mofed_fabric_port_count" in reason for reason in found.values()] == [True] * short
