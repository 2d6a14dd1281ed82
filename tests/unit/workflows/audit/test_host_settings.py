"""What the audit makes of the settings around the accelerators."""

import json

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.module_utils._hardware.host_settings import NAMES
from ansible_collections.accel.nodes.plugins.plugin_utils import _reports
from ansible_collections.accel.nodes.plugins.plugin_utils._components import registry
from ansible_collections.accel.nodes.plugins.plugin_utils._reports.model import Status
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.audit import host_settings

from tests.simulation.history import Fleet, Run
from tests.unit.audit_samples import cases, hand_built, having
from tests.unit.observations import OLD, settings

KERNEL = {"IOMMU": "passthrough", "NUMA balancing": "disabled", "governor": "performance", "C-states": "POLL, C1"}
QOS = {"trust": "dscp", "PFC": "on priority 3", "traffic class": "106"}
ETHERNET, INFINIBAND = {"LINK_TYPE_P1": "ETH(2)"}, {"LINK_TYPE_P1": "IB(1)"}


def node(kernel=(), *, model="MI210", cards=(), qos=None, bus=20, **changes):
    """Each of `cards` has the fields in which that card's answer is not the usual one."""
    observed = hand_built(**changes)
    for device in observed["accelerators"]:
        device["model"] = model
    addresses = [f"0000:{bus + turn}:00.0" for turn in range(len(cards))]
    adapter = {"vendor": "mellanox", "model": "ConnectX-7", "pci_id": "15b3:1021", "virtual_function": False}
    observed["rdma_adapters"] = [adapter | {"pci_address": address} for address in addresses]
    if cards:
        observed["vendors"]["mellanox"] = {"ports": []}
    usual = {"tool": "mstconfig", "current": ETHERNET, "changed": [], "pending": {}, "problem": ""}
    port = {"device": "mlx5_0", "port": 1, "netdev": "eth0", "problem": ""}
    adapters = {
        "firmware": [usual | {"addresses": [address]} | own for address, own in zip(addresses, cards, strict=True)],
        "qos": [] if qos is None else [port | {"pci_address": addresses[0], "values": QOS | qos}],
    }
    observed["host_settings"] = {"kernel": KERNEL | dict(kernel), "vendors": {"mellanox": adapters}}
    return observed


def audited(*nodes, **variables):
    return list(host_settings.results(cases(*nodes, **variables)))


def remarks(results):
    return [(each.host, each.status.name, each.summary) for each in results if each.status is not Status.PASS]


def test_a_lone_node_is_held_to_no_tuning_and_shows_its_values():
    (result,) = audited(node({"NUMA balancing": "enabled", "governor": "powersave"}))
    assert (result.status, result.evidence) == (Status.PASS, "No like node to compare with")
    assert result.summary == "IOMMU: passthrough; NUMA balancing: enabled; governor: powersave; C-states: POLL, C1"


def test_the_odd_one_out_gets_a_warning_with_what_to_do():
    results = audited(node(), node({"NUMA balancing": "enabled"}), node())
    assert remarks(results) == [("n2", "WARN", "NUMA balancing: enabled, where 2 of 3 like nodes have disabled")]
    assert [each.next_step for each in results if each.next_step] == ["Set kernel.numa_balancing in kernel_sysctls"]
    assert len(having(Status.PASS, results)) == 3


def test_a_tie_is_told_to_both_sides_and_names_no_right_value():
    results = audited(node(cards=[{}]), node(cards=[{"current": INFINIBAND}]))
    split = "like nodes are split evenly between 'IB(1)' and 'ETH(2)'"
    assert [summary for _, _, summary in remarks(results)] == [
        f"LINK_TYPE_P1: {own}; {split}" for own in ("ETH(2)", "IB(1)")
    ]
    assert all("LINK_TYPE_P1=VALUE" in each.next_step for each in results if each.status is Status.WARN)


@pytest.mark.parametrize("other", [{"machine__product": "R760xa"}, {"machine__virtual": True}, {"cpu_vendor": "intel"}])
def test_another_kind_of_server_is_not_compared(other):
    assert remarks(audited(node(), node(), node({"C-states": "POLL, C1, C6"}, **other))) == []


def test_a_declared_setting_is_compared_only_where_the_same_is_declared():
    declared = {"kernel_version": OLD, "kernel_args": ["cpufreq.default_governor=powersave"]}
    saving = {"governor": "powersave"}
    told, others = cases(node(saving), node(saving), node(), **declared), cases(*[node()] * 4)
    summary = "governor (with cpufreq.default_governor=powersave): performance, where 2 of 3 like nodes have powersave"
    assert remarks(host_settings.results([*told, *others])) == [("n3", "WARN", summary)]


def test_a_majority_that_misses_a_requirement_does_not_outvote_the_rest():
    wrong = node({"IOMMU": "translated"})
    results = audited(wrong, wrong, node())
    summary = "IOMMU: translated, and the MI210 requires passthrough or disabled"
    assert remarks(results) == [("n1", "WARN", summary), ("n2", "WARN", summary)]
    assert results[0].next_step == "Add iommu=pt to kernel_args, and run rolling_upgrade.yml"
    assert "ROCm/system-acceptance-docs@" in results[0].evidence


@pytest.mark.parametrize(
    ("cmdline", "variables", "status", "step"),
    [
        (["numa_balancing=disable"], {"kernel_version": OLD}, Status.FAIL, "Look for what overrides it"),
        (["numa_balancing=disable"], {}, Status.WARN, "Look for what overrides it"),
        ([], {"kernel_version": OLD}, Status.WARN, "Run rolling_upgrade.yml"),
        (
            ["numa_balancing=disable"],
            {"kernel_version": OLD, "kernel_sysctls": {"kernel.numa_balancing": "1"}},
            Status.WARN,
            "Check kernel.numa_balancing=1 in the inventory",
        ),
    ],
)
def test_a_requirement_is_drift_only_where_the_stack_has_not_taken_effect(cmdline, variables, status, step):
    result, _ = audited(node({"NUMA balancing": "enabled"}, model="MI325X", cmdline=cmdline), **variables)
    assert result.status is status
    assert result.next_step.startswith(step)


@pytest.mark.parametrize(
    ("observed", "expected"),
    [
        (node({"IOMMU": "disabled"}), []),
        (node({"IOMMU": "translated"}, machine__virtual=True), []),
        (node({"IOMMU": "translated"}, platform__architecture="aarch64"), []),
        (node(model="MI300A"), ["IOMMU: passthrough, and the MI300A requires disabled"]),
        (node({"IOMMU": None}), ["IOMMU: not readable here, and the MI210 requires passthrough or disabled"]),
    ],
)
def test_a_requirement_holds_where_its_source_states_it(observed, expected):
    assert having(Status.WARN, audited(observed)) == [("n1", "host settings", each) for each in expected]


def test_the_inventory_can_amend_a_requirement_but_not_misspell_it():
    row = {"name": "governor", "setting": "governor", "values": ["ondemand"], "models": ["MI210"]}
    rows = [row, {"name": "iommu", "values": ["translated"]}]
    found = remarks(audited(node({"IOMMU": "translated"}), accel_catalogue={"amd": {"host_settings": rows}}))
    assert found == [("n1", "WARN", "governor: performance, and the MI210 requires ondemand")]
    with pytest.raises(Refusal, match="Governor"):
        registry.validate(settings(accel_catalogue={"amd": {"host_settings": [row | {"setting": "Governor"}]}}))


def test_each_shipped_requirement_names_a_setting_that_is_read_and_has_advice():
    required = {row.setting for vendor in registry.VENDORS for row in vendor.audit.requirements(settings())}
    assert {"IOMMU", "hot-plugged memory"} <= required <= set(NAMES) == set(host_settings._CONTROLS)


def test_a_card_is_compared_with_the_one_in_its_place():
    usual, renamed = [{"current": INFINIBAND}, {}], [{"current": {"LINK_TYPE_P1": "INFINIBAND(1)"}}, {}]
    results = audited(node(cards=usual), node(cards=renamed), node(cards=[{}, {}], bus=40), node(cards=usual[1:]))
    (odd,) = (each for each in results if each.status is not Status.PASS)
    assert (odd.host, odd.check, odd.device) == ("n3", "adapter settings", "0000:40:00.0")
    assert odd.summary == "LINK_TYPE_P1: ETH(2), where 2 of 3 like nodes have IB(1)"
    assert "`mstconfig -d ADDRESS set LINK_TYPE_P1=1`" in odd.next_step


def test_a_pending_setting_is_told_of_a_lone_node():
    results = audited(node(cards=[{"pending": INFINIBAND, "changed": ["LINK_TYPE_P1"]}]))
    assert remarks(results) == [("n1", "WARN", "The next boot changes LINK_TYPE_P1 from ETH(2) to IB(1)")]
    assert results[-1].summary == "1 setting; not at the default: LINK_TYPE_P1=ETH(2)"


def test_a_missing_tool_is_a_warning_and_no_pass():
    results = audited(node(cards=[{"tool": "", "current": {}, "problem": "no tool"}]), node(cards=[{}]))
    own = [(each.host, each.status.name, each.next_step) for each in results if each.check == "adapter settings"]
    assert own == [("n1", "WARN", "Install mstflint, or NVIDIA's MFT"), ("n2", "PASS", "")]


def test_a_missing_file_is_named_and_is_no_difference():
    ports = {}, {}, {"traffic class": None, "PFC": "disabled"}
    fleet = cases(*(node(cards=[{}], qos=own) for own in ports))
    results = list(host_settings.results(fleet))
    assert having(Status.WARN, results) == [
        ("n3", "RoCE QoS", "PFC: disabled, where 2 of 3 like nodes have on priority 3")
    ]
    assert results[-1].summary.endswith("traffic class: not readable here")
    assert list(host_settings.unread_lines(fleet)) == ["Not readable on n3, and so not compared: traffic class"]


def test_only_the_audit_reads_them_and_in_its_one_call(simulate, monkeypatch):
    world, calls, reports = simulate(Fleet(("amd",))), [], []
    monkeypatch.setattr(_reports, "publish", lambda report, *_: reports.append(report) or [])
    machine = world.machines["n1"]
    real = type(machine).module
    monkeypatch.setattr(type(machine), "module", lambda *given, **more: calls.append(given[2]) or real(*given, **more))
    world.run(Run("node_setup", check=True))
    assert calls
    assert "host_settings" not in json.dumps(calls)
    calls.clear()
    world.run(Run("audit"))
    assert [each["args"]["host_settings"] for call in calls for each in call["operations"]] == [True]
    assert "host settings" in {each.check for each in reports[-1].results}
