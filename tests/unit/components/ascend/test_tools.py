"""Synthetic output of Ascend's tools, in the layouts and words of their source.

That is hicann/driver@ef377e9: src/custom/dev_prod/user/npucli for npu-smi, and src/custom/network/hccn for hccn_tool.
"""

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._system.commands import Output
from ansible_collections.accel.nodes.plugins.module_utils._vendors import ascend
from ansible_collections.accel.nodes.plugins.plugin_utils._components.ascend import health
from ansible_collections.accel.nodes.plugins.plugin_utils._components.ascend.vendor import Ascend
from ansible_collections.accel.nodes.plugins.plugin_utils._tools.registry import parse

from tests.unit.ascend_nodes import ADDRESSES, MAP_950, ecc_950, npu_smi, situation, table_950, working, working_950

NO_ADDRESS = "Get ipconf failed, because no ip was preset there!"
BUSY = "hccn_tool is busy, please try again."


def figures(report, name):
    return [each.value for each in report.measurements if each.name == name]


def test_the_table_of_the_950():
    report = parse(table_950(), "npu-smi")
    assert (report.status, report.facts) == ("ok", {"driver_version": "25.7.rc1"})
    assert report.devices == {
        "0/0": {"model": "Ascend950PR", "pci_address": ADDRESSES[0]},
        "1/0": {"model": "Ascend950PR", "pci_address": ADDRESSES[1], "processes": [977]},
    }
    names = ("device_count", "memory_used", "memory_total", "temperature", "power")
    assert [figures(report, name) for name in names] == [[2], [4000, 104000], [114688] * 2, [50, 51], [201.5] * 2]


def test_columns_are_found_by_their_headings():
    text = table_950().replace("Power(W) Temp(C)", "Temp(C) Power(W)")
    assert figures(parse(text, "npu-smi"), "power") == [50, 51]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (table_950().replace("Health", "State"), "a layout that is not known"),
        (MAP_950.replace("Chip ID", "Die"), "a layout that is not known"),
        (table_950().partition("| 0 |")[0], "an incomplete table"),
    ],
)
def test_what_cannot_be_read_gives_no_count(text, words):
    report = parse(text, "npu-smi")
    assert (report.status, report.measurements, words in report.faults[0].message) == ("unreadable", (), True)


@pytest.mark.parametrize(
    ("text", "logic_ids"),
    [
        (MAP_950, {"0/0": 0, "1/0": 1}),
        ("NPU ID Chip ID Chip Logic ID Chip Phy-ID Chip Name\n-1 0 - - Mcu\n3 1 0 7 Ascend910", {"3/1": 0}),
        ("NPU ID Chip ID Chip Logic ID Chip Name\n3 0 0 Ascend 310P3\n3 1 - 3559", {"3/0": 0}),
        ("DrvMngGetConsoleLogLevel failed. (ret=4)\n" + MAP_950, {"0/0": 0, "1/0": 1}),
    ],
)
def test_maps_of_chips(text, logic_ids):
    report = parse(text, "npu-smi")
    assert (report.status, {name: facts["logic_id"] for name, facts in report.devices.items()}) == ("ok", logic_ids)


@pytest.mark.parametrize(
    ("tool", "line"),
    [
        ("npu-smi", "dcmi model initialized failed, because the device is used. ret is -8020"),
        ("npu-smi", "npu get board type failed. ret is -8005"),
        ("npu-smi", "Failed to execute npu-smi info. ret is -8012."),
        ("npu-smi", "There is no NPU card on this server."),
        ("npu-smi", "This device does not support querying ecc."),
        ("npu-smi", "This command cannot be executed on a VM or container."),
        ("npu-smi", "Operation not permitted, only root user on physical machine can call this api."),
        ("npu-smi", "npu-smi: error while loading shared libraries: libc_sec.so: cannot open shared object file"),
        ("hccn_tool", "Command execute failed!"),
        ("hccn_tool", BUSY),
        ("hccn_tool", NO_ADDRESS),
        ("hccn_tool", "The device is not exist!"),
        ("hccn_tool", "The cmd line execute timeout!"),
        ("hccn_tool", "The command is not supported on this product."),
        ("hccn_tool", "permission denied: pls check this cmd run permission."),
        ("ascend-dmi", "ascend-dmi: error while loading shared libraries: libascendcl.so: cannot open"),
    ],
)
def test_a_tools_own_failure_is_a_fault_in_its_own_words(tool, line):
    report = parse(line, tool)
    assert (report.status, report.faults[0].message) == ("fault", line)


def test_a_chips_error_text_is_not_taken_for_the_tools():
    text = "Health Status : Alarm\nError Code : 80E01801\nError Information : failed to get the HBM state"
    assert [fault.check for fault in parse(text, "npu-smi").faults] == ["health"]


@pytest.mark.parametrize(
    ("line", "status", "warnings"),
    [("Compatibility : NOT SUPPORT", "ok", 1), ("Compatibility : NOK", "fault", 0), ("Chip Fault : 1", "fault", 0)],
)
def test_a_boards_own_verdicts(line, status, warnings):
    report = parse(npu_smi()["board 0"] + line, "npu-smi")
    assert (report.status, len(report.warnings)) == (status, warnings)


def test_an_unfinished_installation_is_reported():
    warning = "[WARNING]The driver package may not be completely installed, which may cause function abnormal."
    found = health.judge(working(npu__npu_smi__info=npu_smi()["info"] + warning), 2)
    assert (found.faults, "not be completely installed" in "".join(found.warnings)) == ((), True)


def test_the_ecc_report_of_the_950_names_no_chip():
    assert [(fault.check, fault.device) for fault in parse(ecc_950(1, 3), "npu-smi").faults] == [("ecc", "1/0")]
    assert parse(ecc_950(1), "npu-smi").status == "ok"
    assert parse(ecc_950(1).partition("HBM Double")[0], "npu-smi").status == "unreadable"


@pytest.mark.parametrize("addresses", [ADDRESSES, ("NA", "NA")])
def test_a_healthy_950_passes_and_a_lost_chip_does_not(addresses):
    observed = working_950(npu__npu_smi__info=table_950(addresses))
    assert (health.judge(observed, 2).faults, health.judge(observed, 2).allocatable) == ((), 2)
    observed = working_950(npu__npu_smi__info=table_950(addresses[:1]))
    assert {fault.check for fault in health.judge(observed, 2).faults} == {"chips"}


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("[device 0]link up count : 1\n[device 0]link change records :\n[device 0] Tue Jun 6 2023 LINK UP", "ok"),
        ("[devid 0]link up count : 0\n[devid 0]link down count : 0\n[devid 0]link change records : NA", "fault"),
    ],
)
def test_the_history_of_a_link(text, status):
    assert parse(text, "hccn_tool").status == status


def test_integer_operations_of_ascend_dmi():
    border = "-" * 30
    header = "Device Execute Times Duration(ms) TOPS@INT8 Power(W)"
    (figure,) = parse(
        f"{border}\n{header}\n{border}\n0 600,000,000 7000 170.5 85.4\n{border}", "ascend-dmi"
    ).measurements
    assert (figure.value, figure.unit) == (170500, "GOP/s")


@pytest.mark.parametrize(("answer", "applies"), [(NO_ADDRESS, True), (BUSY, False), ("x: no answer in 60 s", False)])
def test_only_a_port_that_is_known_to_lack_its_address_is_drained_for(answer, applies):
    conf, ports = "address_0=10.20.0.11\nnetmask_0=255.255.255.0\n", {0: {"address": "10.20.0.11/24"}}
    observed = working(npu__hccn_conf=conf, npu__hccn={"ip 0": answer, "link 0": "link status: UP"})
    assert bool(Ascend().changes(situation(observed, cann_hccn_ports=ports)).configuration) == applies
    (fault,) = health.judge(observed, 2).faults
    assert ("does not have 10.20.0.11" if applies else answer) in fault.message


def test_the_node_asks_a_950_for_its_health_without_a_chip(monkeypatch):
    def run(argv, **_):
        known = {"info": table_950().replace("OK", "Alarm"), "info -m": MAP_950}
        return Output(0, known.get(" ".join(argv[1:]), " ".join(argv[1:])), "")

    monkeypatch.setattr(ascend, "run", run)
    assert ascend._npu_smi("npu-smi")["health 1/0"] == "info -t health -i 1"


def test_the_node_asks_a_busy_tool_again_and_reports_one_that_dies(monkeypatch):
    outputs = [Output(1, BUSY, ""), Output(0, "link status: UP", ""), Output(-11, "link status: UP\n", "")]
    monkeypatch.setattr(ascend, "run", lambda *_, **__: outputs.pop(0))
    monkeypatch.setattr("time.sleep", lambda _: None)
    assert ascend._answer(["hccn_tool"]) == "link status: UP"
    assert parse(ascend._answer(["hccn_tool"]), "hccn_tool").faults[0].message == "hccn_tool: killed by signal 11"
