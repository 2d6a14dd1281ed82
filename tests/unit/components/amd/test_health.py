"""`observe` and `judge` together. KFD topologies and tool output are captured where a test says so, else synthetic."""

from __future__ import annotations

import json
import os
import re
import shutil

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._hardware import kernel_log, pci
from ansible_collections.accel.nodes.plugins.module_utils._system import commands
from ansible_collections.accel.nodes.plugins.module_utils._vendors import amd
from ansible_collections.accel.nodes.plugins.module_utils._vendors.shipped_models import MODELS
from ansible_collections.accel.nodes.plugins.plugin_utils._components.amd.health import judge

from tests.lab.guest import gpus as lab_gpus
from tests.unit.amd_catalogue import load
from tests.unit.captures import capture
from tests.unit.sysfs import add_function, link_files, put

CATALOGUE = {row.name: row for row in load().models}
BOOT = "[    0.000000] Linux version 6.8.0-60-generic"
A, B, C, D = (f"0000:{bus}:00.0" for bus in ("11", "12", "13", "14"))


class Node:
    """A node's files, with stand-ins for the programs that `observe` runs."""

    def __init__(self, root, monkeypatch):
        self.sysfs, self.dev, self.opt = root / "sys", root / "dev", root / "opt"
        self.topology = self.sysfs / "class/kfd/kfd/topology/nodes"
        self.gpus = {}
        self.outputs = {"journalctl": commands.Output(0, "", ""), "dmesg": commands.Output(0, BOOT, "")}
        put(self.sysfs / "module/amdgpu", {"version": "6.12.12", "srcversion": "AC5C22E22EEDC97831DD74B"})
        self.install("rocm")
        self.add_device("kfd")
        monkeypatch.setattr(commands, "run", lambda argv, **_: self.outputs[argv[0]])
        monkeypatch.setattr(commands, "which", lambda _: None)

    def install(self, directory):
        put(self.opt / directory, {"bin/rocminfo": ""})
        (self.opt / directory / "bin/rocminfo").chmod(0o755)

    def add_device(self, name):
        (self.dev / name).parent.mkdir(parents=True, exist_ok=True)
        (self.dev / name).symlink_to(os.devnull)

    def add_gpu(self, address, pci_id, parent=None):
        device_class, speed = ("0380", 16) if pci_id == "1002:740f" else ("1200", 32)
        self.gpus[address] = add_function(self.sysfs, address, pci_id, device_class, driver="amdgpu", parent=parent)
        put(self.gpus[address], {**link_files(speed, 16), "ras/umc_err_count": "ue: 0\nce: 0\nde: 0"})

    def add_kfd_node(self, index, location, target, hive=0, peers=()):
        self.add_device(f"dri/renderD{127 + index}")
        properties = (
            f"simd_count 4\ngfx_target_version {target}\nlocation_id {location}\ndomain 0\n"
            f"drm_render_minor {127 + index}\nhive_id {hive}\nunique_id {index}"
        )
        put(self.topology / str(index), {"properties": properties})
        self.add_links(index, peers)

    def add_links(self, index, peers):
        put(self.topology / str(index), {f"io_links/{n}/properties": f"type 11\nnode_to {n}" for n in peers})

    def build(self, hives, pci_id="1002:740f", parent=None):
        """One GPU for each entry of `hives`, on buses 11, 12 and so on. Hive 0 is none."""
        model = CATALOGUE["MI210" if pci_id == "1002:740f" else "MI300X"]
        for index, hive in enumerate(hives, 1):
            self.add_gpu(f"0000:{0x10 + index:02x}:00.0", pci_id, parent)
            peers = [n for n, other in enumerate(hives, 1) if hive and other == hive and n != index]
            self.add_kfd_node(index, 0x10 + index << 8, model.gfx_target_version, hive, peers)
        self.list_agents([0x10 + index << 8 for index in range(1, len(hives) + 1)], model.gfx)
        return self

    def load_topology(self, name, pci_id):
        text = capture(f"amd/kfd-topology/{name}")
        parts = re.split(r"==> nodes/(\S+) <==\n", text)
        put(
            self.topology,
            {path: body for path, body in zip(parts[1::2], parts[2::2], strict=True) if "p2p" not in path},
        )
        locations = [int(found) for found in re.findall(r"location_id ([1-9]\d*)", text)]
        for bus in {location >> 8 for location in locations}:
            self.add_gpu(f"0000:{bus:02x}:00.0", pci_id)
        for minor in re.findall(r"drm_render_minor ([1-9]\d*)", text):
            self.add_device(f"dri/renderD{minor}")
        return locations

    def list_agents(self, locations, gfx):
        agents = [f"Agent {n}\n  Name: {gfx}\n  Device Type: GPU\n  BDFID: {at}\n" for n, at in enumerate(locations, 1)]
        self.rocminfo("ROCk module is loaded\n" + "".join(agents) + "*** Done ***\n")

    def rocminfo(self, stdout, rc=0, stderr=""):
        self.outputs["env"] = commands.Output(rc, stdout, stderr)

    def log(self, *lines):
        self.outputs["dmesg"] = commands.Output(0, "\n".join([BOOT, *lines]), "")

    def observe(self):
        return json.loads(
            json.dumps(amd.observe(pci.discover(MODELS, self.sysfs)["accelerators"], self.sysfs, self.dev, self.opt))
        )

    def judge(self, count=None):
        accelerators = pci.discover(MODELS, self.sysfs)["accelerators"]
        models = {gpu["pci_address"]: CATALOGUE[gpu["model"]] for gpu in accelerators if gpu["model"] in CATALOGUE}
        return judge(self.observe(), accelerators, count or len(self.gpus), models)

    def faults(self, count=None):
        return [(fault.check, fault.device) for fault in self.judge(count).faults]


@pytest.fixture
def node(tmp_path, monkeypatch):
    return Node(tmp_path, monkeypatch)


def test_captured_mi210_node_with_two_hives_passes(node):
    node.load_topology("mi210-8gpu-two-hives.txt", "1002:740f")
    node.rocminfo(capture("amd/rocminfo/mi210-ansi-colour.txt"))
    health = node.judge(8)
    assert (health.faults, health.warnings, health.allocatable) == ((), (), 8)
    assert len(set(health.serials)) == 8
    assert len(node.observe()["rocminfo"]["stdout"]) < 5000


def test_captured_cpx_node_lacks_one_partition(node):
    node.list_agents(node.load_topology("mi300x-cpx-63-of-64.txt", "1002:74a1"), "gfx942")
    for first in range(2, 65, 8):  # The capture leaves out the link files.
        node.add_links(first, range(2, 65, 8))
    for gpu in node.gpus.values():
        put(gpu, {"current_compute_partition": "CPX", "current_memory_partition": "NPS4"})
    health = node.judge(8)
    assert [(fault.check, fault.device) for fault in health.faults] == [("kfd", "0000:e5:00.0")]
    assert health.faults[0].message.startswith("found 7 partitions, expected 8")
    assert health.allocatable == 63


@pytest.mark.parametrize(
    ("name", "devices"),
    [
        ("mi100-probe-failed-12.txt", ["0000:09:00.0"]),
        ("mi210-probe-failed-12.txt", ["0000:c3:00.0", "0000:83:00.0"]),
        ("mi300x-uncorrectable-hive-reset.txt", ["0000:dd:00.0", "0000:3d:00.0", "0000:dd:00.0", None]),
    ],
)
def test_captured_kernel_logs(node, name, devices):
    node.build([0]).log(capture(f"amd/dmesg/{name}"))
    assert node.faults() == [("kernel_log", device) for device in devices]


def test_captured_rocminfo_with_no_gpu(node):
    node.build([0]).rocminfo(capture("amd/rocminfo/mi100-probe-failed-cpu-only.txt"))
    assert node.faults() == [("rocminfo", None)]


@pytest.mark.parametrize(
    ("pci_id", "hives", "faults", "warnings"),
    [
        ("1002:740f", [0, 0, 0], [], 0),
        ("1002:740f", [1, 1, 2, 2], [], 0),
        ("1002:740f", [1, 1, 0], [], 1),
        ("1002:740f", [1, 1, 1, 0], [("xgmi", D)], 0),
        ("1002:74a1", [1] * 8, [], 0),
        ("1002:74a1", [1], [], 0),
        ("1002:74a1", [1, 1, 2, 2], [("xgmi", C), ("xgmi", D)], 0),
        ("1002:74a2", [1, 1, 2, 2], [], 1),
        ("1002:74a1", [0, 0], [], 1),
        ("1002:74a1", [1, 0, 1, 1, 1, 1, 1, 1], [("xgmi", B)], 0),
        ("1002:74a1", [0] * 8, [("xgmi", None)], 0),
    ],
)
def test_hives(node, pci_id, hives, faults, warnings):
    node.build(hives, pci_id)
    assert (node.faults(), len(node.judge().warnings)) == (faults, warnings)


def test_the_gpu_that_lost_its_links_is_blamed(node):
    shutil.rmtree(node.build([1] * 4).topology / "3/io_links")
    assert node.faults() == [("xgmi", C)]


def test_seven_of_eight(node):
    assert node.build([1] * 7, "1002:74a1").faults(8) == [("count", None)]


def test_no_module_is_one_fault(node):
    shutil.rmtree(node.build([0, 0]).sysfs / "module")
    for gpu in node.gpus.values():
        (gpu / "driver").unlink()
    assert (node.faults(), node.judge().allocatable) == ([("driver", None)], 0)


def test_an_unbound_gpu(node):
    (node.build([0, 0]).gpus[B] / "driver").unlink()
    shutil.rmtree(node.topology / "2")
    node.list_agents([0x1100], "gfx90a")
    assert node.faults() == [("driver", B)]


def test_a_gpu_missing_from_kfd(node):
    shutil.rmtree(node.build([0, 0]).topology / "2")
    node.list_agents([0x1100], "gfx90a")
    assert node.faults() == [("kfd", B)]


@pytest.mark.parametrize(("name", "device"), [("kfd", None), ("dri/renderD128", A)])
def test_a_directory_is_no_device_node(node, name, device):
    (node.build([0]).dev / name).unlink()
    (node.dev / name).mkdir()
    assert node.faults() == [("kfd", device)]


def test_a_gpu_missing_from_rocminfo(node):
    node.build([0, 0]).list_agents([0x1100], "gfx90a")
    assert node.faults() == [("rocminfo", B)]


@pytest.mark.parametrize(
    ("rc", "stdout", "said"),
    [
        (124, "", "no answer in time"),
        (0, "", "no complete list"),
        (0, "Agent 1\n  Name: gfx90a\n  Device Type: GPU", "no complete list"),
        (1, "\x1b[31mUnable to open /dev/kfd read-write: Permission denied\x1b[0m", "Permission denied"),
    ],
)
def test_rocminfo_that_does_not_finish(node, rc, stdout, said):
    node.build([0]).rocminfo(stdout, rc)
    (fault,) = node.judge().faults
    assert fault.check == "rocminfo" and said in fault.message


def test_where_rocminfo_is_looked_for(node):
    node.build([0])
    for directory in ("rocm-6.4.3", "rocm-10.0.0", "rocm/core-7.14"):
        node.install(directory)
    for directory in ("rocm", "rocm-10.0.0", "rocm-6.4.3", "rocm/core-7.14"):
        program = node.opt / directory / "bin/rocminfo"
        assert node.observe()["rocminfo"]["path"] == str(program)
        program.unlink()
    assert node.faults() == [("rocminfo", None)]


def test_wrong_targets(node):
    node.build([0]).list_agents([0x1100], "gfx908")
    assert node.faults() == [("gfx", A)]
    node.list_agents([0x1100], "gfx90a")
    properties = node.topology / "1/properties"
    properties.write_text(properties.read_text().replace("90010", "90008"))
    assert node.faults() == [("gfx", A)]


@pytest.mark.parametrize(
    ("files", "faults", "warnings"),
    [
        (link_files(16, 8), [("pcie", A)], ()),
        (link_files(2.5, 16, 16), [("pcie", A)], ()),
        ({"current_link_speed": "Unknown", "current_link_width": 63}, [("pcie", A)], ()),
        ({"ras/umc_err_count": "ue: 2\nce: 0"}, [("ecc", A)], ()),
        ({"ras/gfx_err_count": "Query currently inaccessible"}, [("ecc", A)], ()),
        ({"ras/umc_err_count": "ue: 0\nce: 9"}, [], (f"ecc: {A}: 9 correctable errors in umc",)),
        ({"current_compute_partition": "DPX"}, [("kfd", A)], ()),
    ],
)
def test_sysfs_state(node, files, faults, warnings):
    put(node.build([0]).gpus[A], files)
    assert (node.faults(), node.judge().warnings) == (faults, warnings)


@pytest.mark.parametrize(
    ("port_speed", "slot", "faults"),
    [(16, link_files(16, 4), [("pcie", A)]), (16, link_files(8, 16, 16), [("pcie", A)]), (8, link_files(8, 16), [])],
)
def test_the_link_behind_a_cards_own_switch(node, port_speed, slot, faults):
    port = add_function(node.sysfs, "0000:00:01.1", "1022:1483", "0604")
    upstream = add_function(node.sysfs, "0000:0f:00.0", "1002:14a0", "0604", parent=port)
    put(port, link_files(port_speed, 16))
    put(upstream, slot)
    node.build([0], parent=add_function(node.sysfs, "0000:10:00.0", "1002:14a1", "0604", parent=upstream))
    assert node.faults() == faults


@pytest.mark.parametrize("model", lab_gpus.MODELS.values(), ids=lab_gpus.MODELS)
def test_both_spellings_of_the_counters_are_read(node, model):
    gpu = node.build([0], f"1002:{model.device_id:x}").gpus[A]
    shutil.rmtree(gpu / "ras")
    for block in model.ras_blocks:
        put(gpu, {**model.ras_counts(block), "ras/features": "feature mask: 0x3fff"})
    assert set(node.observe()["gpus"][A]["ecc"]) == set(model.ras_blocks)
    assert (node.faults(), node.judge().warnings) == ([], ())
    put(gpu, model.ras_counts("umc", ue=3))
    assert [fault.message.partition(",")[0] for fault in node.judge().faults] == ["3 uncorrectable errors in umc"]


@pytest.mark.parametrize(("old", "aca"), [("ue: 3", "ue: 3"), ("ue: 3", ""), ("Query currently inaccessible", "ue: 3")])
def test_a_block_with_both_files_is_counted_once(node, old, aca):
    put(node.build([0], "1002:74a1").gpus[A], {"ras/umc_err_count": old, "ras/aca_umc": aca})
    assert node.observe()["gpus"][A]["ecc"] == {"umc": {"ue": 3}}


@pytest.mark.parametrize(("pci_id", "faults"), [("1002:74a1", [("ecc", A)]), ("1002:7fff", [])])
def test_a_known_physical_function_must_have_counters(node, pci_id, faults):
    shutil.rmtree(node.build([0], pci_id).gpus[A] / "ras")
    assert node.faults() == faults


def test_a_guest_passes_with_warnings(node):
    for gpu in node.build([1, 1], "1002:74b5").gpus.values():
        shutil.rmtree(gpu / "ras")
        for path in gpu.glob("*_link_*"):
            path.unlink()
    health = node.judge()
    assert health.faults == ()
    assert health.warnings == (
        f"ecc: {A}, {B}: there are no error counters, as is usual in a guest",
        f"pcie: {A}, {B}: the link state is not visible, as is usual in a guest",
    )


def test_an_unknown_model_gets_the_checks_that_need_no_catalogue(node):
    put(node.build([0], "1002:7fff").gpus[A], link_files(2.5, 16, 32))
    assert node.faults() == []
    put(node.gpus[A], {**link_files(32, 8), "ras/umc_err_count": "ue: 1\nce: 0"})
    assert node.faults() == [("ecc", A), ("pcie", A)]


def test_integrated_graphics_are_advertised_but_not_judged(node):
    add_function(node.sysfs, "0000:20:00.0", "1002:164e", "0300", driver="amdgpu")
    node.build([0]).add_kfd_node(2, 0x2000, 100306)
    node.list_agents([0x1100, 0x2000], "gfx90a")
    node.log("[ 9.1] amdgpu 0000:20:00.0: amdgpu: GPU reset begin!")
    assert (node.faults(), node.judge().allocatable) == ([], 2)


@pytest.mark.parametrize(
    ("line", "is_fault"),
    [
        (f"amdgpu {A}: probe with driver amdgpu failed with error -22", True),
        (f"amdgpu {A}: amdgpu: 3 uncorrectable hardware errors detected in umc block", True),
        (f"amdgpu {A}: amdgpu: poison is consumed by client 12, kick off gpu reset flow", True),
        (f"amdgpu {A}: amdgpu: Saved bad pages 128 reaches threshold value 128", True),
        (f"amdgpu {A}: amdgpu: device lost from bus!", True),
        ("pcieport 0000:00:01.1: pciehp: Slot(4): Link Down", True),
        ("pcieport 0000:00:02.1: pciehp: Slot(5): Link Down", False),
        (f"amdgpu {A}: amdgpu: 0 uncorrectable hardware errors detected in umc block", False),
        (f"amdgpu {A}: amdgpu: 10 correctable hardware errors detected in umc block", False),
        (f"amdgpu {A}: amdgpu: [gfxhub0] no-retry page fault (src_id:0 ring:24 vmid:3 pasid:32770)", False),
        ("amdkcl: module verification failed: signature and/or required key missing - tainting kernel", False),
    ],
)
def test_log_lines(node, line, is_fault):
    node.build([0], parent=add_function(node.sysfs, "0000:00:01.1", "1022:1483", "0604")).log(f"[ 9.1] {line}")
    assert node.faults() == ([("kernel_log", A)] if is_fault else [])


def test_a_later_probe_cancels_an_earlier_drivers_failure(node):
    failure = f"[ 5.0] amdgpu {A}: amdgpu: Fatal error during GPU init"
    success = f"[ 90.0] [drm] Initialized amdgpu 3.63.0 for {A} on minor 1"
    node.build([0]).log(failure, success)
    assert node.faults() == []
    node.log(failure, success, failure)
    assert node.faults() == [("kernel_log", A)]


def test_a_flood_of_page_faults_hides_nothing(node):
    flood = [
        f"[ {n}.1] amdgpu {A}: amdgpu: retry page fault at address {n * 4096:#x} pasid:{n}" for n in range(1, 5000)
    ]
    node.build([0]).log(f"[ 1.0] amdgpu {A}: amdgpu: GPU reset begin!", *flood)
    assert len(node.observe()["kernel_log"]["lines"]) == 2
    assert node.faults() == [("kernel_log", A)]


def test_a_log_that_does_not_fit_is_a_fault(node, monkeypatch):
    monkeypatch.setattr(kernel_log, "MAX_KEPT", 1)
    node.build([0]).log("[ 1.0] amdgpu: GPU is throttled", "[ 2.0] amdgpu: page fault")
    assert node.faults() == [("kernel_log", None)]


def test_the_journal_is_preferred(node):
    node.build([0]).outputs["journalctl"] = commands.Output(0, f"[ 9.1] n1 kernel: amdgpu {A}: GPU reset begin!", "")
    assert node.judge().faults[0].message == f"amdgpu {A}: GPU reset begin! (drain and reboot the node)"


def test_an_unreadable_log_is_not_a_clean_one(node):
    node.build([0]).outputs["journalctl"] = commands.Output(0, "-- No entries --\n", "")
    node.outputs["dmesg"] = commands.Output(1, "", "dmesg: read kernel buffer failed: Operation not permitted\n")
    (fault,) = node.judge().faults
    assert fault.check == "kernel_log" and "Operation not permitted" in fault.message


def test_nothing_observed_is_no_pass():
    gpu = {"vendor": "amd", "model": "MI210", "pci_address": A, "driver": "amdgpu"}
    assert {fault.check for fault in judge({}, [gpu], 1, {}).faults} == {"driver", "kfd", "rocminfo", "kernel_log"}
