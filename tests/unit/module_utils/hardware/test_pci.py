"""Discovery on synthetic sysfs trees, some of them built from captured lspci listings."""

from __future__ import annotations

import json
import re
from collections import Counter

import pytest
from ansible.module_utils import basic
from ansible_collections.accel.nodes.plugins.module_utils._hardware import pci
from ansible_collections.accel.nodes.plugins.module_utils._hardware.pci import discover
from ansible_collections.accel.nodes.plugins.module_utils._vendors.shipped_models import MODELS
from ansible_collections.accel.nodes.plugins.modules import accelerator_facts

from tests.unit.captures import capture
from tests.unit.sysfs import add_function, link_files, put


def test_a_gpu_with_every_attribute(tmp_path):
    gpu = add_function(tmp_path, "0000:83:00.0", "1002:740f", "0380", driver="amdgpu")
    put(gpu, {"numa_node": 1, **link_files(2.5, 8, 16)})
    assert discover(MODELS, tmp_path) == {
        "accelerators": [
            {
                "vendor": "amd",
                "model": "MI210",
                "pci_address": "0000:83:00.0",
                "pci_id": "1002:740f",
                "numa_node": 1,
                "driver": "amdgpu",
                "virtual_function": False,
                "current_link_speed": 2.5,
                "current_link_width": 8,
                "max_link_speed": 16.0,
                "max_link_width": 16,
            }
        ],
        "rdma_adapters": [],
    }


def test_what_the_kernel_does_not_know_is_null(tmp_path):
    gpu = add_function(tmp_path, "0000:83:00.0", "1002:74b5", "1200")
    put(gpu, {"current_link_speed": "Unknown", "current_link_width": 0, "max_link_width": 255})
    (found,) = discover(MODELS, tmp_path)["accelerators"]
    assert [key for key, value in found.items() if value is None] == [
        "numa_node",
        "driver",
        "current_link_speed",
        "current_link_width",
        "max_link_speed",
        "max_link_width",
    ]


@pytest.mark.parametrize(
    ("pci_id", "device_class", "model", "is_virtual"),
    [
        ("1002:738c", "0380", "MI100", False),
        ("1002:740c", "0380", "MI250", False),
        ("1002:7408", "0380", "MI250X", False),
        ("1002:74a0", "1200", "MI300A", False),
        ("1002:74a1", "1200", "MI300X", False),
        ("1002:74b5", "1200", "MI300X", True),
        ("1002:74a2", "1200", "MI308X", False),
        ("1002:74a5", "1200", "MI325X", False),
        ("1002:74b9", "1200", "MI325X", True),
        ("1002:75a0", "1200", "MI350X", False),
        ("1002:75b3", "1200", "MI355X", True),
        ("1002:75a8", "1200", "MI350P", False),
        ("1002:75c1", "1200", "MI450X", False),
        ("1002:7fff", "1200", "unknown", False),
        ("1002:7901", "1200", "unknown", False),  # Only as a display is this range an old Radeon's.
        ("1002:66a1", "0380", "unknown", False),
        ("10de:2335", "0302", "H200", False),
        ("10de:2bb5", "0302", "RTX-PRO-6000", False),
        ("10de:29bc", "0302", "B100", False),
        ("10de:1e81", "0300", "unknown", False),
        ("10de:3fff", "0302", "unknown", False),
        ("10de:3fff", "1200", "unknown", False),
        ("19e5:d500", "1200", "310P", False),
        ("19e5:d8ff", "1200", "unknown", False),
    ],
)
def test_models(tmp_path, pci_id, device_class, model, is_virtual):
    add_function(tmp_path, "0000:05:00.0", pci_id, device_class)
    (found,) = discover(MODELS, tmp_path)["accelerators"]
    assert (found["model"], found["virtual_function"]) == (model, is_virtual)


@pytest.mark.parametrize(
    ("pci_id", "device_class"),
    [
        pytest.param("1002:14a0", "0604", id="AMD bridge"),
        pytest.param("1002:ab28", "0403", id="AMD audio"),
        pytest.param("1002:515e", "0300", id="ES1000"),
        pytest.param("1002:164e", "0300", id="integrated, boot display"),
        pytest.param("1002:150e", "0380", id="integrated, second display"),
        pytest.param("1002:73df", "0300", id="desktop Radeon"),
        pytest.param("10de:22a3", "0680", id="NVSwitch"),
        pytest.param("10de:10f8", "0403", id="NVIDIA audio"),
        pytest.param("1a03:2000", "0300", id="ASPEED BMC"),
        pytest.param("19e5:1711", "0300", id="Huawei BMC"),
        pytest.param("19e5:a250", "1200", id="Kunpeng compressor"),
        pytest.param("15b3:1979", "0604", id="Mellanox bridge"),
        pytest.param("15b3:c2d5", "0801", id="BlueField management"),
    ],
)
def test_other_functions_are_left_out(tmp_path, pci_id, device_class):
    add_function(tmp_path, "0000:05:00.0", pci_id, device_class)
    assert discover(MODELS, tmp_path) == {"accelerators": [], "rdma_adapters": []}


def test_no_pci_bus(tmp_path):
    assert discover(MODELS, tmp_path) == {"accelerators": [], "rdma_adapters": []}


def test_a_function_that_vanishes_is_skipped_and_domains_sort_by_number(tmp_path):
    for address in ("10000:01:00.0", "c941:00:02.0"):
        add_function(tmp_path, address, "15b3:1021", "0207")
    (tmp_path / "bus/pci/devices/0000:07:00.0").symlink_to("gone")
    assert [found["pci_address"] for found in discover(MODELS, tmp_path)["rdma_adapters"]] == [
        "c941:00:02.0",
        "10000:01:00.0",
    ]


@pytest.mark.parametrize(
    ("name", "accelerators", "adapters"),
    [
        ("nvidia/lspci/nn-8xa100-nvswitch-vm.txt", {"A100": 8}, {"ConnectX-6": 8, "ConnectX-4 Lx": 1}),
        ("lab/lspci-qemu-fake-ids.txt", {"MI210": 1, "H100": 1, "910B": 1}, {"ConnectX-7": 1}),
    ],
)
def test_captured_buses(tmp_path, name, accelerators, adapters):
    for address, device_class, pci_id in re.findall(
        r"^(\S+) .*? \[(\w{4})\]: .*\[(\w{4}:\w{4})\]", capture(name), re.M
    ):
        add_function(tmp_path, address, pci_id, device_class)
    found = discover(MODELS, tmp_path)
    assert Counter(device["model"] for device in found["accelerators"]) == accelerators
    assert Counter(device["model"] for device in found["rdma_adapters"]) == adapters


def test_the_module_returns_facts_in_check_mode(tmp_path, monkeypatch, capsys):
    add_function(tmp_path, "0000:05:00.0", "1002:74a1", "1200")
    monkeypatch.setattr(accelerator_facts, "discover", lambda models: discover(models, tmp_path))
    monkeypatch.setattr(basic, "_ANSIBLE_ARGS", b'{"ANSIBLE_MODULE_ARGS": {"_ansible_check_mode": true}}')
    monkeypatch.setattr(basic, "_ANSIBLE_PROFILE", "legacy", raising=False)
    with pytest.raises(SystemExit):
        accelerator_facts.main()
    result = json.loads(capsys.readouterr().out)
    assert result["changed"] is False
    assert [device["model"] for device in result["ansible_facts"]["accelerators"]] == ["MI300X"]


@pytest.mark.parametrize(
    ("vendors", "own"),
    [("1022 1022 1002", 2), ("8086 1002 1002", 2), ("1022 1000 1000 1022 1002", 2), ("1022 1022 1022", 0), ("1022", 0)],
)
def test_the_slot_is_above_the_cards_own_switch(tmp_path, vendors, own):
    parent = None
    for bus, vendor in enumerate(vendors.split()):
        parent = add_function(tmp_path, f"0000:0{bus}:00.0", f"{vendor}:14c7", "0604", parent=parent)
    card, above = pci.card_and_host(add_function(tmp_path, "0000:09:00.0", "1002:740f", "0380", parent=parent))
    assert (len(card) - 1, len(above)) == (own, len(vendors.split()) - own)
