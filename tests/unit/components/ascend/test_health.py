"""The verdict on real captures and on synthetic faults. The expected facts of captures are model-labelled."""

import re

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._components.ascend import health, state
from ansible_collections.accel.nodes.plugins.plugin_utils._tools import ascend_files

from tests.unit.ascend_nodes import NODES, devices, mapping, npu_smi, working
from tests.unit.captures import capture


def checks(observed, count=None):
    return {fault.check for fault in health.judge(observed, count or len(observed["accelerators"])).faults}


def captured(name, model, pci_id, pairs):
    """A node around a real table, with the real board and ECC reports for each card."""
    table = capture(f"ascend/npu-smi/{name}")
    addresses = sorted({address.lower() for address in re.findall(r"0000:\w\w:00\.0", table)})
    answers = {"info": table, "mapping": mapping(pairs)}
    for card, _ in pairs:
        answers[f"board {card}"] = capture("ascend/npu-smi/board-910a.txt")
        answers[f"ecc {card}"] = capture("ascend/npu-smi/ecc-clean.txt")
    return working(
        accelerators=devices(model, pci_id, addresses),
        npu__npu_smi=answers,
        npu__records={"driver": "Version=23.0.5"},
        npu__inodes={path: [1000, 1000, 0o660] for path in (*NODES[2:], *(f"/dev/davinci{n}" for n in range(8)))},
    )


EIGHT = ("info-910a-8cards.txt", "910", "19e5:d801", [(card, 0) for card in range(8)])


@pytest.mark.parametrize(
    ("node", "name", "memory"),
    [
        (EIGHT, "910A", 32768),
        (("info-310p3-two-cards.txt", "310P", "19e5:d500", [(4, 0), (5, 0)]), "310P3", 21525),
        (("info-910b2c-process.txt", "910B", "19e5:d802", [(0, 0), (1, 0)]), "910B2C", 65536),
        (("info-910c-a3-process.txt", "910C", "19e5:d803", [(0, 0), (0, 1), (1, 0), (1, 1)]), "Ascend910", 65536),
        (("info-910prob-process.txt", "910", "19e5:d801", [(0, 0)]), "910ProB", 32768),
    ],
)
def test_healthy_captures_pass(node, name, memory):
    observed = captured(*node)
    assert checks(observed) == set()
    assert [(c.card, c.chip, c.name) for c in state.chips(observed)] == [(*p, name) for p in node[3]]
    assert {m.value for m in state.smi(observed, "info").measurements if m.name == "memory_total"} == {memory}


def test_a_duo_has_two_chips_on_one_function():
    observed = captured("info-310p3-duo.txt", "310P", "19e5:d500", [(2, 0), (2, 1)])
    assert checks(observed) == {"chips"}
    state.of(observed)["subsystems"] = {"0000:01:00.0": "0110"}
    assert (checks(observed), health.judge(observed, 1).allocatable) == (set(), 2)


@pytest.mark.parametrize(
    ("query", "name", "expected"),
    [
        ("mapping", "mapping-910a.txt", set()),
        ("board 3", "error-invalid-card-id.txt", {"npu-smi"}),
        ("ecc 3", "error-invalid-card-id.txt", {"ecc"}),
        ("ecc 3", "board-910a.txt", {"ecc"}),
        ("board 3", "ecc-clean.txt", {"npu-smi"}),
    ],
)
def test_one_real_answer_among_healthy_ones(query, name, expected):
    observed = captured(*EIGHT)
    state.of(observed)["npu_smi"][query] = capture(f"ascend/npu-smi/{name}")
    assert checks(observed) == expected


def test_a_warning_fails_with_its_error_codes():
    observed = captured("info-910a-warning-processes.txt", *EIGHT[1:])
    state.of(observed)["npu_smi"]["health 3/0"] = capture("ascend/npu-smi/health-alarm.txt")
    (fault,) = [fault for fault in health.judge(observed, 8).faults if fault.device == "3/0"]
    assert (fault.check, "A4025021" in fault.message) == ("health", True)


def test_seven_of_eight_is_never_a_pass():
    observed = captured(*EIGHT)
    observed["accelerators"].pop()
    assert checks(observed, 8) == {"count", "chips"}


def test_real_files_give_the_installed_versions():
    names = {"driver": "version-info/driver-23.0.7", "firmware": "version-info/firmware-7.1.0.11.220"}
    names["toolkit"] = "install-info/toolkit-7.0.T10"
    observed = captured(*EIGHT)
    state.of(observed)["records"] = {component: capture(f"ascend/{name}.txt") for component, name in names.items()}
    state.of(observed)["install_info"] = capture("ascend/install-info/etc-ascend-install.txt")
    assert (state.installed(observed), state.is_for_all(observed)) == ({"driver": "23.0.7", "toolkit": "7.0.T10"}, True)
    assert state.stale(observed) == {
        "driver": "driver 23.0.5 runs, and 23.0.7 is installed",
        "firmware": "firmware 7.1.0.7.220 runs, and 7.1.0.11.220 is installed",
    }
    assert checks(observed) == {"version"}


def test_each_port_of_a_real_hccn_conf_is_checked():
    text = capture("ascend/hccn_tool/hccn-conf-8ports.txt")
    answers = {}
    for port, own in ascend_files.parse_hccn(text).devices.items():
        answers |= {f"ip {port}": f"ipaddr:{own['address']}\nnetmask:255.255.255.0", f"link {port}": "link status: UP"}
    answers["net_health 2"] = capture("ascend/hccn_tool/net-health-socket-failed.txt")
    assert checks(working(npu__hccn_conf=text, npu__hccn=answers)) == set()
    answers |= {"link 4": "link status: DOWN", "link 5": "", "ip 6": ""}
    observed = working(npu__hccn_conf=f"{text}\nnetdetect_2=10.20.11.1", npu__hccn=answers)
    assert [fault.device for fault in health.judge(observed, 2).faults] == [f"port {n}" for n in (2, 4, 5, 6)]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, set()),
        ({"npu__npu_smi": npu_smi(driver="25.2.0.b062")}, set()),
        ({"npu__npu_smi__info": "dcmi module initialize failed. ret is -8005"}, {"driver"}),
        ({"npu__npu_smi": {}}, {"driver"}),
        ({"npu__npu_smi__mapping": ""}, {"chips", "npu-smi"}),
        (
            {
                "npu__npu_smi__ecc 1": npu_smi()["ecc 1"].replace(
                    "Double Bit Error Count : 0", "Double Bit Error Count : 1"
                )
            },
            {"ecc"},
        ),
        ({"npu__records__driver": ""}, {"version"}),
        ({"npu__inodes__/dev/hisi_hdc": [0, 0, 0o600]}, {"devices"}),
        ({"npu__inodes__/dev/davinci1": [1000, 44, 0o660]}, {"devices"}),
        ({"npu__inodes": {}}, {"devices"}),
    ],
)
def test_synthetic_faults(change, expected):
    assert checks(working(**change)) == expected
