"""A new model is one row, which counts the same when shipped and in accel_catalogue. The new ids are made up."""

import json

import pytest
import yaml
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.module_utils._hardware import machine, pci
from ansible_collections.accel.nodes.plugins.plugin_utils._components import registry
from ansible_collections.accel.nodes.plugins.plugin_utils._components.amd import catalogue as amd
from ansible_collections.accel.nodes.plugins.plugin_utils._components.nvidia import catalogue as nvidia
from ansible_collections.accel.nodes.plugins.plugin_utils._core.catalogue import loader

from tests.simulation.history import Fleet, Run
from tests.simulation.node import PROFILES
from tests.unit import compatibility_page, shipped_models
from tests.unit.observations import settings
from tests.unit.sysfs import add_function

ROWS = {
    "amd": {
        "name": "MI999",
        "pci_ids": ["1002:7abc"],
        "gfx": "gfx90a",
        "kernel_args": list(PROFILES["amd"].vendor_args),
        "topology": "mesh",
    },
    "nvidia": {"name": "X900", "pci_ids": ["10de:3abc"], "modules": "open", "nvlinks": 18},
    "ascend": {
        "name": "990Z",
        "pci_ids": ["19e5:d8fe"],
        "resource": "huawei.com/Ascend910",
        "baseboard": True,
        "hdk": "Ascend-hdk-910b-npu",
        "kernels": "Ascend-cann-kernels-910b",
    },
}
# No vendor lists a made-up model for any system, so its stack is yellow.
CONSENT = {"accel_allow_untested": True}


@pytest.fixture(params=["shipped", "inventory"])
def add_row(request, tmp_path, monkeypatch):
    """Give a function that adds a row to a vendor's models, and returns the variables that go with it."""

    def to_the_inventory(vendor, row):
        return {"accel_catalogue": {vendor: {"models": [row]}}}

    def to_a_copy(vendor, row):
        files = loader._files()
        line = json.dumps(row | {"source": "a test"})
        copy = tmp_path / "catalogue.yml"
        copy.write_text(files[vendor].read_text().replace("\nmodels:\n", f"\nmodels:\n  - {line}\n"))
        monkeypatch.setattr(loader, "_files", lambda: files | {vendor: copy})
        monkeypatch.setattr(loader, "_shipped", {})
        amd.shipped.cache_clear()
        return {}

    yield to_a_copy if request.param == "shipped" else to_the_inventory
    amd.shipped.cache_clear()


def new_node(simulate, vendor, count=2):
    world = simulate(Fleet((vendor,), bare=True))
    devices = world.machines["n1"].devices
    devices.pci_id, devices.count, devices.replacements = ROWS[vendor]["pci_ids"][0], count, [0] * count
    return world


def label(world):
    return world.cluster.node("n1")["metadata"]["labels"]["accel.nodes/model"]


@pytest.mark.parametrize("vendor", ROWS)
def test_one_row_takes_a_node_through_setup_and_burn_in(simulate, add_row, vendor):
    variables = add_row(vendor, ROWS[vendor]) | CONSENT
    world = new_node(simulate, vendor)
    assert world.run(Run("node_setup"), **variables).verdicts == {"n1": "verified"}
    assert label(world) == ROWS[vendor]["name"]
    assert world.run(Run("burn_in", burn_in=True), **variables).verdicts == {"n1": "verified"}
    assert "n1 load" in world.story()


def test_without_its_row_an_nvidia_gpu_is_unknown(simulate):
    world = new_node(simulate, "nvidia")
    assert world.run(Run("node_setup")).verdicts == {"n1": "verified"}
    assert label(world) == "unknown"


# A vendor, how many devices its node has, what the row says beyond ROWS, more variables, and the fault.
FAULTS = [
    (
        "amd",
        8,
        {},
        {"accel_device_count": 8, "kernel_vendor_args": False},
        "xgmi: the MI999 GPUs are in no xGMI hive, expected one",
    ),
    ("nvidia", 2, {"nvlinks": 24}, {}, "18 links are active, expected 24"),
    ("ascend", 3, {}, {"accel_device_count": None}, "3 on the PCI bus, of a model whose baseboards have 4"),
]


@pytest.mark.parametrize(("vendor", "count", "more", "variables", "fault"), FAULTS, ids=ROWS)
def test_a_check_fails_by_the_row(simulate, add_row, vendor, count, more, variables, fault):
    own = add_row(vendor, ROWS[vendor] | more)
    outcome = new_node(simulate, vendor, count).run(Run("node_setup"), **own, **variables, **CONSENT)
    assert outcome.status != 0
    assert fault in " ".join(outcome.reasons["n1"].split())


@pytest.mark.parametrize(("vendor", "count", "more", "variables", "fault"), FAULTS, ids=ROWS)
def test_that_check_passes_without_the_row(simulate, vendor, count, more, variables, fault):
    outcome = new_node(simulate, vendor, count).run(Run("node_setup"), **variables, **CONSENT)
    if vendor == "ascend":  # it gets past the count, and then nothing names its installers
        assert "No sha256 is known for the driver" in outcome.reasons["n1"]
    else:
        assert outcome.verdicts == {"n1": "verified"}


def discover(sysfs, variables):
    told = registry.observation_arguments(settings(**variables))["vendors"]
    return pci.discover({vendor: own["models"] for vendor, own in told.items()}, sysfs)


@pytest.mark.parametrize(
    ("vendor", "row", "device_class"),
    [
        ("amd", {"name": "W1", "pci_ids": ["1002:7abc"], "virtual_ids": ["1002:7abd"], "gfx": "gfx1100"}, "0300"),
        ("nvidia", {"name": "X900", "pci_ids": ["10de:3abc"], "virtual_ids": ["10de:3abd"]}, "0300"),
        ("mellanox", {"name": "ConnectX-99 Lx", "pci_ids": ["15b3:10fe"], "virtual_ids": ["15b3:10ff"]}, "0280"),
    ],
)
def test_the_node_knows_a_rows_ids_whatever_their_class(tmp_path, add_row, vendor, row, device_class):
    add_function(tmp_path, "0000:05:00.0", row["pci_ids"][0], device_class)
    add_function(tmp_path, "0000:06:00.0", row["virtual_ids"][0], device_class)
    found = discover(tmp_path, add_row(vendor, row))
    devices = found["accelerators"] + found["rdma_adapters"]
    assert [(each["model"], each["virtual_function"]) for each in devices] == [(row["name"], v) for v in (False, True)]
    assert machine.observe(found["accelerators"], tmp_path, tmp_path / "cpuinfo")["graphics_cards"] == []


@pytest.mark.parametrize(
    ("rows", "pci_id", "expected"),
    [
        ([{"name": "MI210", "pci_ids": "1002:7abc"}], "1002:7abc", ("MI210", False)),
        ([{"name": "MI210", "pci_ids": "1002:7abc"}], "1002:740f", ("MI210", False)),
        ([{"name": "MI250X", "pci_ids": "1002:740c"}, {"name": "MI250", "dies": 2}], "1002:740c", ("MI250X", False)),
        ([{"name": "Slice", "gfx": "gfx942", "pci_ids": "1002:74b5"}], "1002:74b5", ("Slice", True)),
    ],
)
def test_a_model_keeps_its_ids_until_another_row_claims_them(tmp_path, rows, pci_id, expected):
    add_function(tmp_path, "0000:05:00.0", pci_id, "1200")
    (found,) = discover(tmp_path, {"accel_catalogue": {"amd": {"models": rows}}})["accelerators"]
    assert (found["model"], found["virtual_function"]) == expected


def test_an_nvidia_row_has_what_the_tables_by_id_have(add_row):
    row = ROWS["nvidia"] | {"least_width": 8, "mig_profiles": ["1g.9gb"]}
    tables = nvidia.load(settings(**add_row("nvidia", row)))
    board, width, mig = (
        nvidia.last(each for each in table if "10de:3abc" in each.pci_ids)
        for table in (tables.boards, tables.widths, tables.mig)
    )
    assert (board.nvlinks, width.least, mig.profiles) == (18, 8, ("1g.9gb",))


def test_a_platform_can_name_a_new_ascend_model_and_no_other():
    system = {"os": "ubuntu 24.04", "chips": ["990Z"], "architectures": ["x86_64"]}
    registry.validate(settings(accel_catalogue={"ascend": {"models": [ROWS["ascend"]], "platforms": [system]}}))
    with pytest.raises(Refusal, match="one of 310P, 910, 910B, 910C"):
        registry.validate(settings(accel_catalogue={"ascend": {"platforms": [system]}}))


@pytest.mark.parametrize("vendor", ["nvidia", "ascend", "mellanox"])
def test_a_new_name_without_an_id_is_refused(vendor):
    with pytest.raises(Refusal, match="nothing refers to"):
        registry.validate(settings(accel_catalogue={vendor: {"models": [{"name": "Slip"}]}}))


@pytest.mark.parametrize(
    ("pci_id", "load", "gemm"),
    [
        ("1002:740f", "dgemm-nt", "sgemm-nt"),
        ("1002:740c", "dgemm", "sgemm-nt"),
        ("1002:75a3", "bf16", "sgemm"),
        ("1002:7abc", "dgemm", "sgemm"),
    ],
)
def test_rvs_has_problems_for_an_id_with_and_without_a_row(pci_id, load, gemm):
    problems = amd.shipped().rvs_problems(pci_id)
    assert (problems.load, problems.gemm) == (load, gemm)


@pytest.mark.parametrize("vendor", [*ROWS, "mellanox"])
def test_no_shipped_row_repeats_an_id(vendor):
    """A row that merges another with `<<` inherits its ids, and would take them from it."""
    rows = yaml.safe_load(loader._files()[vendor].read_text())["models"]
    ids = [each for row in rows for each in (*row.get("pci_ids", ()), *row.get("virtual_ids", ()))]
    assert len(ids) == len(set(ids))


def test_the_copy_of_the_shipped_ids_is_up_to_date():
    assert shipped_models.FILE.read_text() == shipped_models.text(), f"Run {compatibility_page.COMMAND}"
