"""What a failed node's vendor gets: which device it is, and the folder."""

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._burn_in import evidence
from ansible_collections.accel.nodes.plugins.module_utils._hardware import machine
from ansible_collections.accel.nodes.plugins.plugin_utils import _reports
from ansible_collections.accel.nodes.plugins.plugin_utils._components import registry
from ansible_collections.accel.nodes.plugins.plugin_utils._flow import store
from ansible_collections.accel.nodes.plugins.plugin_utils._reports.model import Report, Result, Status, Subject
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.burn_in import (
    conclusion,
    extract,
    identities,
    keys,
)

from tests.simulation.history import Fault, Fleet, Run
from tests.unit.captures import capture

VPD = b"\x82\x04\0CX-7\x90\x15\0PN\x06MCX75 SN\x04MT12V0\x02xx\x91\x07\0SN\x04else\x78"


def test_an_adapters_numbers_come_from_the_read_only_section():
    assert evidence.product_data(VPD) == {"part number": "MCX75", "serial number": "MT12"}
    assert all(len(evidence.product_data(VPD[:length])) <= 2 for length in range(len(VPD)))
    assert evidence.product_data(b"\xff" * 64) == evidence.product_data(b"") == {}


def test_a_slot_is_that_of_the_device_or_of_its_cards_switch(tmp_path):
    for name, address in {"7": "0000:21:00", "3": "0000:43:00", "board": "0000:61:00", "empty": "0000:70"}.items():
        (slot := tmp_path / "bus/pci/slots" / name).mkdir(parents=True)
        (slot / "address").write_text(f"{address}\n")
    cards = (
        {"20:01.1": "1022", "21:00.0": "1002", "22:00.0": "1002", "23:00.0": "1002"},
        {"40:01.1": "1022", "43:00.0": "10de"},
        {"60:01.1": "1022", "61:00.0": "1000", "62:00.0": "1000", "63:00.0": "15b3"},
    )
    functions = []
    for vendors in cards:
        path = tmp_path / "devices"
        for address, vendor in vendors.items():
            (path := path / f"0000:{address}").mkdir(parents=True)
            (path / "vendor").write_text(f"0x{vendor}\n")
        functions.append(path)
    assert machine.slots(functions, tmp_path) == {"0000:23:00.0": "7", "0000:43:00.0": "3"}


def test_only_the_kernels_lines_about_devices_and_faults_are_kept():
    kept = ["NVRM: Xid (PCI:0000:43:00): 48, pid=1, DBE", "pcieport 0000:40:01.1: x", "EDAC MC0: 1 UE on DIMM_A1"]
    others = [
        "Command line: ip=10.1.2.3 driver_async_probe=mlx5_core",
        "nfs: server store7 not responding",
        "nvme 0000:05:00.0: up",
    ]
    assert evidence.about_devices([*others, *kept], ["0000:43:00.0", "0000:40:01.1"]).splitlines() == kept
    assert evidence.about_devices(others, []) == ""


def test_nvidias_facts_are_those_of_each_gpu_in_a_real_answer():
    text = capture("nvidia/nvidia-smi/qx-8xh100-580.xml")
    observed = {"vendors": {"nvidia": {"smi": {"query": {"rc": 0, "text": text}}}}}
    described = list(registry.vendor("nvidia").burn_in.descriptions(observed).values())
    assert sorted(each["module"] for each in described) == list("12345678")
    assert (described[0]["module"], described[0]["part number"]) == ("7", "692-2G520-0200-000")
    assert all(each["firmware"].startswith("96.00.") for each in described)


def test_a_port_and_a_partition_get_the_identity_of_their_card():
    parts = [
        {"address": "0000:11:00.0", "model": "MI300X", "serial number": "6900"},
        {"device": "mlx5_1", "address": "0000:c1:00.0", "serial number": "MT12"},
        {"address": "0000:12:00.0", "serial number": "gone", "state": "missing"},
    ]
    results = [Result("h", "c", Status.FAIL, device=name) for name in ("0000:11:00.0/3", "mlx5_1:1", "0000:12:00.0")]
    assert [each.identity for each in identities.named([*results, Result("h", "c", Status.PASS)], parts, "S1")] == [
        "MI300X, serial number 6900, in the server S1",
        "address 0000:c1:00.0, serial number MT12, in the server S1",
        "the server S1",
        "",
    ]


@pytest.fixture
def written(simulate, monkeypatch):
    """The files that the controller writes beside the report, by path."""
    files = {}
    monkeypatch.setattr(_reports, "write", lambda path, content: files.update({str(path): content}) or path)
    yield files
    monkeypatch.undo()


@pytest.mark.parametrize("vendor", ["amd", "nvidia", "ascend"])
@pytest.mark.parametrize("step", ["", "follow"])
def test_a_device_that_has_left_the_bus_is_named_from_the_journal(simulate, written, vendor, step):
    world = simulate(Fleet((vendor, vendor), budget=2))
    outcome = world.run(Run("burn_in", faults=(Fault("lost device", step, node=0),)), accel_max_unavailable_per_zone=2)
    assert outcome.verdicts == {"n1": "FAILED", "n2": "verified"}
    devices = world.machines["n1"].devices
    (lost,) = devices.lost
    (page,) = [text for path, text in written.items() if path.endswith("/nodes/n1/summary.html")]
    finding = page[page.index("missing<small>") :].partition("</article>")[0]
    assert devices.address(lost) in finding
    assert devices.serial(lost) in finding
    assert ("quick, 10s of load" in page) == bool(step)
    assert all("/nodes/n1/" in path for path in written)


def test_a_folder_has_nothing_of_other_nodes_and_no_secret_and_keeps_text_as_text(simulate, written, tmp_path):
    world = simulate(Fleet(("amd",)))
    states = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(extract, "collect", lambda _, host: states.append(host))
        world.run(Run("burn_in"))
    host = states[0]
    host.result.name = "../n1"
    said = "6.4 us with gpu-02, no answer at 10.0.0.7:18515 from gpu-03.example.org. <script>"
    result = Result(host.name, "ib_write_lat", Status.FAIL, said, "mlx5_0:1", evidence="remote address: LID 0x2a")
    values = {
        keys.FABRIC_RESULTS.of(host.name): [result],
        keys.FABRIC_LOGS.of(host.name): {"../pair.log": "its own side"},
        keys.LOGS.of(host.name): {"load-0000:11:00.0.log": "driver 10.1.0.7 from https://me:hunter22@mirror/x"},
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(store.Key, "get", lambda key: values.get(key))  # noqa: PLW0108
        report = Report("burn-in", "now", (Subject(host.name),), (result,))
        folder = extract.write(tmp_path, report, extract.origin_of(host), {"gpu-02", "gpu-03.example.org", host.name})
    assert folder.resolve().parent == tmp_path / "nodes"
    assert [path.removeprefix(f"{folder}/") for path in written] == [
        "logs/load-0000_11_00.0.log",
        "logs/%2E._pair.log",
        "summary.html",
    ]
    everything = "\n".join(written.values())
    assert [
        word for word in ("gpu-02", "gpu-03", "10.0.0.7", "LID", "hunter22", "<script>") if word in everything
    ] == []
    assert "driver 10.1.0.7" in everything


def test_a_folder_does_not_quote_the_partners_of_an_earlier_run(simulate, written):
    world = simulate(Fleet(("amd",)))
    conclude, slow = conclusion.conclude, Result("n1", "ib_write_bw", Status.FAIL, "90 Gb/s with gpu-02", "mlx5_0:1")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(conclusion, "conclude", lambda session, medians, _: conclude(session, medians, [slow]))
        world.run(Run("burn_in", training=True))
    written.clear()
    assert "gpu-02" in world.run(Run("burn_in")).reasons["n1"]
    assert written and "gpu-02" not in "".join(written.values())
