"""What kind of machine a node is, from synthetic sysfs trees."""

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._hardware import machine, pci
from ansible_collections.accel.nodes.plugins.module_utils._vendors.shipped_models import MODELS

from tests.unit.sysfs import add_function, link_files, put

GT710, MI300X, H100 = ("10de:128b", "0300"), ("1002:74a1", "1200"), ("10de:2330", "0302")


def observe(root, flags="fpu", **dmi):
    put(root / "class/dmi/id", dmi)
    put(root, {"cpuinfo": f"flags\t\t: {flags}"})
    return machine.observe(pci.discover(MODELS, root)["accelerators"], root, root / "cpuinfo")


@pytest.mark.parametrize(
    ("dmi", "product", "virtual"),
    [
        ({"product_name": "PowerEdge XE9680", "sys_vendor": "Dell Inc."}, "PowerEdge XE9680", False),
        ({"product_name": "To Be Filled By O.E.M."}, "", False),
        ({}, "", False),
        ({"product_name": "Standard PC (Q35 + ICH9, 2009)", "sys_vendor": "QEMU"}, "", True),
        ({"product_name": "Virtual Machine", "product_version": "Hyper-V UEFI Release v4.1"}, "", True),
        ({"product_name": "g5g.xlarge", "sys_vendor": "Amazon EC2"}, "g5g.xlarge", True),
        ({"product_name": "g4dn.metal", "sys_vendor": "Amazon EC2"}, "g4dn.metal", False),
    ],
)
def test_only_a_name_that_tells_the_size_is_a_product(tmp_path, dmi, product, virtual):
    found = observe(tmp_path, **dmi)
    assert (found["product"], found["virtual"]) == (product, virtual)


def test_the_processor_tells_of_a_hypervisor_that_the_firmware_does_not(tmp_path):
    assert observe(tmp_path, flags="fpu hypervisor avx2")["virtual"]


def test_a_slot_is_as_wide_as_the_port_above_the_card(tmp_path):
    port = add_function(tmp_path, "0000:00:01.0", "8086:2030", "0604")
    put(port, link_files(16, 1, max_width=8))
    add_function(tmp_path, "0000:01:00.0", *H100, parent=port)
    add_function(tmp_path, "0000:02:00.0", *GT710)
    found = observe(tmp_path)
    assert (found["slot_widths"], found["graphics_cards"]) == ({"0000:01:00.0": 8}, ["0000:02:00.0"])


@pytest.mark.parametrize(
    ("first", "card", "driver", "expected"),
    [
        (MI300X, GT710, "nouveau", ["amd"]),
        (MI300X, GT710, None, ["amd"]),
        (("19e5:d802", "1200"), GT710, None, ["ascend"]),
        (MI300X, GT710, "nvidia", ["amd", "nvidia"]),
        (MI300X, H100, None, ["amd", "nvidia"]),
        (MI300X, ("10de:2235", "0300"), None, ["amd", "nvidia"]),
        (H100, GT710, None, ["nvidia", "nvidia"]),
        (GT710, GT710, None, ["nvidia", "nvidia"]),
    ],
)
def test_a_card_for_the_console_makes_no_second_vendor(tmp_path, first, card, driver, expected):
    add_function(tmp_path, "0000:01:00.0", *first)
    add_function(tmp_path, "0000:02:00.0", *card, driver=driver)
    assert [device["vendor"] for device in pci.discover(MODELS, tmp_path)["accelerators"]] == expected
