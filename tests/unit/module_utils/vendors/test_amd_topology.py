"""The xGMI and partition checks follow a model's row in the catalogue. The nodes are synthetic."""

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.module_utils._hardware import pci
from ansible_collections.accel.nodes.plugins.plugin_utils._components import health
from ansible_collections.accel.nodes.plugins.plugin_utils._components.amd.vendor import Amd

from tests.unit.components.amd.test_health import node  # noqa: F401
from tests.unit.observations import converged, settings
from tests.unit.sysfs import put

NEW_ID = "1002:75ff"
NO_HIVE, SPLIT, WHOLE = [0] * 8, [1] * 4 + [2] * 4, [1] * 8


def judge(machine, **row):
    catalogue = {"amd": {"models": [{"name": "MI999", "gfx": "gfx942", "pci_ids": [NEW_ID], **row}]}}
    declared = settings(accel_catalogue=catalogue)
    hardware = pci.discover({"amd": Amd().reader_arguments(declared)["models"]}, machine.sysfs)
    return health.judge(declared, converged(accelerators=hardware["accelerators"], vendors__amd=machine.observe()))


@pytest.mark.parametrize(
    ("row", "hives", "expected"),
    [
        ({}, NO_HIVE, {"xgmi"}),
        ({}, WHOLE, set()),
        ({}, WHOLE[:7], {"count"}),
        ({"name": "MI300X"}, NO_HIVE, {"xgmi"}),
        ({"name": "MI300X"}, SPLIT, {"xgmi"}),
        ({"preliminary": True}, NO_HIVE, set()),
        ({"topology": "card"}, NO_HIVE, set()),
        ({"topology": "card"}, NO_HIVE[:7], set()),
        ({"topology": "board"}, SPLIT, set()),
        ({"topology": "board"}, NO_HIVE, {"xgmi"}),
        ({"topology": "mesh"}, SPLIT, {"xgmi"}),
    ],
)
def test_a_model_from_the_inventory_is_judged_by_its_row(node, row, hives, expected):  # noqa: F811
    assert {fault.check for fault in judge(node.build(hives, NEW_ID), **row).faults} == expected


def test_a_model_of_unknown_build_without_a_hive_is_not_passed_in_silence(node):  # noqa: F811
    assert any("no xGMI hive" in text for text in judge(node.build(NO_HIVE, NEW_ID), preliminary=True).warnings)


@pytest.mark.parametrize(("row", "expected"), [({"dies": 6}, {"kfd"}), ({"name": "MI300X"}, {"kfd"}), ({}, set())])
def test_cpx_mode_has_a_partition_for_each_die(node, row, expected):  # noqa: F811
    for gpu in node.build([1, 1], NEW_ID).gpus.values():
        put(gpu, {"current_compute_partition": "CPX", "current_memory_partition": "NPS1"})
    assert {fault.check for fault in judge(node, **row).faults} == expected


def test_an_unknown_topology_is_refused(node):  # noqa: F811
    with pytest.raises(Refusal, match="card, board or mesh"):
        judge(node.build(WHOLE, NEW_ID), topology="ring")
