"""Every parser on captured output. The expected values are the model-labelled facts of each SOURCES.tsv."""

from __future__ import annotations

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._tools.registry import tool_result

from tests.unit.captures import capture
from tests.unit.tool_captures import CASES, read

EXPECTED = {
    # Name: measurements (the last of each name), facts, and what is known of the last device.
    "mi210-ansi-colour.txt": ({"device_count": 8, "compute_units": 104}, {}, {"gfx": "gfx90a"}),
    "mi300x-4gpu.txt": ({"device_count": 4, "compute_units": 304}, {}, {"gfx": "gfx942"}),
    "mi100-probe-failed-cpu-only.txt": ({"device_count": 0}, {}, {}),
    "mi100-6gpu-rocm5.7.1.json": (
        {"device_count": 6, "pcie_speed": 8, "pcie_width": 16, "memory_total": 32752},
        {"driver_version": "6.2.4"},
        {"device_id": "738c"},
    ),
    "mi100-4gpu-rocm6.0.2.json": (
        {"device_count": 4},
        {"driver_version": "6.3.6"},
        {"device_id": "738c", "firmware_version": "113-D3431401-101"},
    ),
    "rx6700xt-rocm6.1.2.json": ({"device_count": 1}, {}, {"device_id": "73df", "gfx": "gfx1031"}),
    "mi210-4gpu-showtopo.txt": ({"device_count": 4}, {}, {"links": dict.fromkeys("012", "XGMI"), "numa_node": 3}),
    "mi355x-8gpu-concise.txt": (
        {"device_count": 8, "power_limit": 1400},
        {},
        {"device_id": "75a3", "kfd_node": 6, "memory_partition": "NPS1", "compute_partition": "SPX"},
    ),
    "mi210-static-gpu_data-intree-driver.json": (
        {"device_count": 1, "compute_units": 104, "memory_total": 65520},
        {"driver_version": None},
        {"gfx": "gfx90a", "device_id": "740f"},
    ),
    "list-2gpu-rocm6.3.txt": ({"device_count": 2}, {}, {"kfd_id": 59881}),
    "topology-8gpu-xgmi.txt": ({"device_count": 8}, {}, {}),
    "mi355x-gst-pass-target-zero.log": (
        {"device_count": 8, "compute": 1061420},
        {"rocm_version": "7.2.1-81", "driver_version": "6.16.13", "tests": {"gst-Tflops-2K2K2K-trig-fp4": "pass"}},
        {"kfd_id": 57875},
    ),
    "mi355x-iet-pass.log": ({"device_count": 8, "power": 1399}, {}, {}),
    "mi355x-pbqt-pass.log": ({"peer_bandwidth": 61.368}, {}, {}),
    "mi355x-mem-pass.log": ({"memory_bandwidth": 6392.145508}, {}, {}),
    "mi355x-default-run-summary.txt": ({}, {"tests": {f"action_{n}": "pass" for n in range(1, 10)}}, {}),
    "mi300x-list-gpus-rocm6.2.2.txt": ({"device_count": 8}, {}, {"device_id": "74a1"}),
    "mi355x-all-reduce-8gpu.txt": ({"device_count": 8, "bus_bandwidth_average": 273.886}, {}, {}),
    "mi350x-all-reduce-8gpu.txt": ({"bus_bandwidth_in_place": 367.51, "bus_bandwidth_average": 111.827}, {}, {}),
    "vega20-sgemm.csv": ({"compute": 11941.5}, {}, {}),
    "mi210-probe-failed-12.txt": ({}, {"driver_version": "6.16.13"}, {}),
    "mi300x-uncorrectable-hive-reset.txt": ({"ecc_correctable": 1533}, {}, {}),
    "mi210-8gpu.txt": ({"device_count": 8}, {}, {"vendor": "amd"}),
    "mi325x-8gpu-unnamed.txt": ({"device_count": 8}, {}, {"device_id": "74a5"}),
    "qx-a10g-515-idle-gen1-x8.xml": ({"pcie_generation": 1, "pcie_width": 8}, {"driver_version": "515.105.01"}, {}),
    "qx-a100-535-mig.xml": ({"device_count": 1, "remapped_rows": None}, {}, {"mig_mode": "enabled"}),
    "qx-a100-570.xml": ({"pcie_generation": 4}, {"driver_version": "570.148.08"}, {"device_id": "20b0"}),
    "qx-8xh100-580.xml": (
        {"device_count": 8, "memory_total": 81559, "pcie_generation": 5, "pcie_width": 16},
        {"driver_version": "580.105.08"},
        {"fabric_state": "completed", "persistence_mode": "enabled"},
    ),
    "qx-8xb200-580.xml": ({"device_count": 8, "memory_total": 183359}, {}, {"persistence_mode": "disabled"}),
    "qx-l40s-595-x8.xml": ({"pcie_width": 8}, {"driver_version": "595.91.07"}, {"device_id": "26b9"}),
    "q-8xh100-535-power-brake.txt": ({"device_count": 8}, {"driver_version": "535.161.08"}, {}),
    "q-a10-535-remap-pending.txt": ({"remapped_rows": 4, "ecc_uncorrectable": 0}, {}, {"model": "NVIDIA A10"}),
    "q-rtx2080-610-deprecated-version.txt": ({"ecc_uncorrectable": None}, {"driver_version": "610.57.04"}, {}),
    "csv-rtx2080-610-idle.csv": (
        {"pcie_generation": 1, "ecc_uncorrectable": None},
        {"driver_version": "610.57.04"},
        {},
    ),
    "csv-h200-590-load.csv": ({"temperature": 52, "power": 627.4}, {}, {"mig_mode": "disabled"}),
    "list-h200-590-mig.txt": (
        {"device_count": 1},
        {},
        {"mig_devices": ["1c.3g.71gb", "2c.3g.71gb", "2g.35gb", "1g.18gb", "1g.18gb"]},
    ),
    "topo-h200-590-ansi.txt": ({"device_count": 1}, {}, {"cpus": "0-23"}),
    "topo-8xa800-4nic.txt": (
        {"device_count": 8},
        {},
        {
            "links": {
                **dict.fromkeys("0123456", "NV8"),
                "mlx5_0": "SYS",
                "mlx5_1": "SYS",
                "mlx5_2": "PIX",
                "mlx5_3": "PIX",
            }
        },
    ),
    "nvlink-8xa100-ok.txt": ({"device_count": 8, "nvlinks_active": 12, "nvlink_rate": 25}, {}, {}),
    "nvlink-a100-all-inactive.txt": ({"nvlinks_active": 0}, {}, {}),
    "diag-r3-v3-pass-one-skip.json": ({"compute": 11103.02, "host_to_device_bandwidth": 13.11}, {}, {}),
    "allreduce-8xa100-old-columns.log": ({"bus_bandwidth": 235.26, "bus_bandwidth_average": 68.4048}, {}, {}),
    "allreduce-2x8xh100.log": ({"device_count": 16, "bus_bandwidth": 471.22}, {"version": "2.23.4"}, {}),
    "allreduce-ipoib-no-rdma-slow.log": ({"bus_bandwidth": 3.15}, {}, {}),
    "8xa100-ok.log": ({"device_count": 8, "compute": 16926, "temperature": 61}, {}, {}),
    "xid-48-63-94-double-bit-ecc.log": ({"xid_48": 1, "xid_63": 1, "xid_94": 9}, {}, {}),
    "xid-119-gsp-timeout.log": ({"xid_119": 5}, {}, {}),
    "xid-13-43-application.log": ({"xid_13": 24, "xid_43": 2}, {}, {}),
    "nvswitch-nonfatal-12028.log": ({"sxid_12028": 1}, {}, {}),
    "nn-8xa100-nvswitch-vm.txt": ({"device_count": 8, "adapter_count": 9}, {}, {}),
    "8xndr-plus-bond-ok.txt": ({"active_ports": 9, "link_rate": 200}, {}, {"link_layer": "Ethernet"}),
    "8xndr-ok-3-ethernet-down.txt": ({"device_count": 12, "active_ports": 9}, {}, {"device_id": "1021"}),
    "roce-2-of-8-down.txt": ({"device_count": 12, "active_ports": 10}, {}, {}),
    "8xhdr-ibpanic-exit255.txt": ({"active_ports": 8, "link_rate": 200}, {}, {}),
    "verbose-cx6-ib-cx5-roce.txt": ({"link_rate": 100}, {}, {"link_layer": "Ethernet", "mtu": 1024, "gid_index": 3}),
    "short-mlnx-ofed-23.07.txt": ({}, {"version": "23.07-0.5.1.2"}, {}),
    "write-bw-hdr-8m-mbsec.log": ({"bandwidth": 201.8024}, {"link_layer": "InfiniBand"}, {}),
    "write-bw-hdr-sweep-interleaved.log": ({"bandwidth": 194.957}, {}, {}),
    "write-bw-100g-roce-gpudirect-sweep.log": ({"bandwidth": 92.39}, {"mtu": 1024, "gid_index": 5}, {}),
    "write-bw-100g-cpu-freq-warning.log": ({"bandwidth": 92.4}, {}, {}),
    "read-bw-hdr-sweep.log": ({"bandwidth": 197.48}, {}, {}),
    "read-lat-hdr-2bytes.log": ({"latency": 5.5, "latency_typical": 5.49}, {}, {}),
    "vvv-8xh100-cx7-harmless-downgrades.txt": ({"device_count": 8, "adapter_count": 12, "pcie_width": 16}, {}, {}),
    "ib_write_bw-4.5.json": ({"bandwidth": 0.15}, {}, {}),
    "ib_write_bw-25.01.json": ({"bandwidth": 0.11}, {}, {}),
    "ib_read_lat-4.5.json": ({"latency": 480.53}, {}, {}),
    "ib_read_lat-25.01-client.txt": ({"latency": 460.97, "latency_p99": 1304.37}, {}, {}),
    "info-310p3-two-cards.txt": ({"device_count": 2, "power": None, "memory_total": 21525}, {}, {"model": "310P3"}),
    "info-310p3-duo.txt": ({"device_count": 2, "memory_total": 43693}, {}, {"pci_address": "0000:01:00.0"}),
    "info-910a-8cards.txt": ({"device_count": 8, "memory_total": 32768}, {"driver_version": "22.0.3.1"}, {}),
    "info-910prob-process.txt": ({"memory_used": 30711}, {}, {"model": "910ProB", "processes": [55115]}),
    "info-910b2c-process.txt": ({"memory_used": 20687, "memory_total": 65536}, {}, {"model": "910B2C"}),
    "info-910c-a3-process.txt": ({"device_count": 4}, {}, {"model": "Ascend910", "processes": [990711]}),
    "info-310b4-alarm.txt": ({"memory_used": 3628, "memory_total": 15609}, {}, {"pci_address": None}),
    "mapping-910a.txt": ({"device_count": 8}, {}, {"model": "Ascend 910A", "logic_id": 7}),
    "board-910a.txt": ({}, {"driver_version": "23.0.5"}, {"firmware_version": "7.1.0.7.220", "device_id": "d801"}),
    "ecc-clean.txt": ({"ecc_correctable": 0, "ecc_uncorrectable": 0}, {}, {}),
    "health-alarm.txt": ({}, {"error_codes": ["A4025021", "8C03A000", "8C084E00"]}, {}),
    "hccn-conf-8ports.txt": ({"device_count": 8}, {}, {"address": "10.20.11.18", "netmask": "255.255.255.0"}),
    "driver-23.0.7.txt": ({}, {"version": "23.0.7", "compatible_version_fw": ["7.0.0,7.1.99"]}, {}),
    "firmware-7.1.0.11.220.txt": ({}, {"version": "7.1.0.11.220", "package_version": "23.0.7"}, {}),
    "etc-ascend-install.txt": ({}, {"user": "HwHiAiUser", "path": "/usr/local/Ascend", "for_all": True}, {}),
    "toolkit-7.0.T10.txt": ({}, {"version": "7.0.T10", "innerversion": "V100R001C13B222", "arch": "aarch64"}, {}),
    "link-stat-down.txt": ({"link_ups": 2}, {}, {}),
    "910a-seven-of-eight.txt": ({"device_count": 7}, {}, {"device_id": "d801"}),
    "all-reduce-8npu.txt": ({"algorithm_bandwidth": 23.76245, "latency": 2630.2}, {}, {}),
}


@pytest.mark.parametrize("name", CASES)
def test_status(name):
    result = read(name)
    assert result["status"] == CASES[name].status
    assert bool(result["faults"]) == (result["status"] != "ok")


@pytest.mark.parametrize("name", EXPECTED)
def test_values(name):
    result = read(name)
    found = (
        {measurement["name"]: measurement["value"] for measurement in result["measurements"]},
        result["facts"],
        [{}, *result["devices"].values()][-1],
    )
    for actual, expected in zip(found, EXPECTED[name], strict=True):
        assert {key: actual.get(key) for key in expected} == expected


@pytest.mark.parametrize(
    ("name", "blamed"),
    [
        ("mi210-probe-failed-12.txt", [("init", "0000:c3:00.0"), ("init", "0000:83:00.0")]),
        ("smqt-fail.log", [("action", "3254"), ("action", "50599"), ("action", "33367")]),
        ("q-a10-535-remap-pending.txt", [("remap", "0000:07:00.0")]),
        ("nvlink-a100-all-inactive.txt", [("nvlink", "6")]),
        ("xid-48-63-94-double-bit-ecc.log", [("xid", "0000:19:00.0")]),
        ("diag-r2-v3-fail-wrapper-removed.json", [("test", None), ("unreadable", None)]),
        ("roce-2-of-8-down.txt", [("link", "mlx5_11/1"), ("link", "mlx5_5/1")]),
        ("info-910a-warning-processes.txt", [("health", "3/0"), ("health", "7/0")]),
    ],
)
def test_blame(name, blamed):
    assert [(fault["check"], fault["device"]) for fault in read(name)["faults"]] == blamed


def test_a_sweep_gives_each_size_once_in_order():
    assert [row["size"] for row in read("write-bw-hdr-sweep-interleaved.log")["measurements"]] == [
        2**power for power in range(1, 24)
    ]
    row = {"name": "bus_bandwidth_in_place", "device": None, "value": 407.26, "unit": "GB/s", "size": 8 * 2**30}
    assert row in read("mi355x-all-reduce-8gpu.txt")["measurements"]


def test_a_hive_reset_counts_every_gpu():
    measurements = read("mi300x-uncorrectable-hive-reset.txt")["measurements"]
    assert len({row["device"] for row in measurements if row["name"] == "resets"}) == 8


@pytest.mark.parametrize(
    ("name", "before", "after", "check"),
    [
        ("mi355x-iet-pass.log", "pass: TRUE", "pass: FALSE", "action"),
        ("mi355x-gst-pass-target-zero.log", "met: TRUE", "met: FALSE", "action"),
        ("mi355x-mem-pass.log", "Test 11 : PASS", "Test 11 : FAIL", "action"),
        ("mi355x-pbqt-pass.log", "59.704 GBps", "0.000 GBps", "action"),
        ("mi355x-default-run-summary.txt", "PASS", "FAIL", "action"),
        ("mi350x-all-reduce-8gpu.txt", "0 OK", "3 FAILED", "data"),
        ("mi350x-all-reduce-8gpu.txt", "367.51       0", "367.51       7", "data"),
        ("mi350x-all-reduce-8gpu.txt", "111.827", "111.827 FAILED", "bandwidth"),
        ("all-reduce-8npu.txt", "success", "failed", "data"),
        ("8xa100-ok.log", "GPU 3: OK", "GPU 3: FAULTY", "data"),
        ("8xa100-ok.log", "errors: 0 - 0 ", "errors: 0  (DIED!)- 0 ", "run"),
        ("8xa100-ok.log", "errors: 0 - 0 ", "errors: 0 - 12  (WARNING!)", "data"),
        ("diag-r3-v3-pass-one-skip.json", '"Pass"', '"Skip"', "skipped"),
        ("diag-r3-v3-pass-one-skip.json", '"Pass"', '"Warn"', "test"),
        ("qx-8xh100-580.xml", ">Completed<", ">In Progress<", "fabric"),
        ("qx-a100-570.xml", "<dram_uncorrectable>0", "<dram_uncorrectable>2", "ecc"),
        ("qx-a100-570.xml", "<gpu_recovery_action>None", "<gpu_recovery_action>Reset", "reset"),
        ("qx-a100-570.xml", "<gpu_temp>33 C", "<gpu_temp>Unknown Error", "driver"),
        ("csv-h200-590-load.csv", "1FF, 0x0000000000000000", "1FF, 0x0000000000000080", "throttle"),
        ("nvlink-8xa100-ok.txt", "Link 5: 25 GB/s", "Link 5: <inactive>", "nvlink"),
        ("nvswitch-nonfatal-12028.log", "non-fatal", "fatal", "sxid"),
        ("8xndr-plus-bond-ok.txt", "State: Active", "State: Initializing", "link"),
        ("verbose-cx6-ib-cx5-roce.txt", "PORT_ACTIVE (4)", "PORT_DOWN (1)", "link"),
        ("write-bw-100g-cpu-freq-warning.log", "Conflicting", "Completion with error at client\n", "run"),
        ("info-910a-8cards.txt", "| OK ", "| UNKNOWN ", "health"),
        ("board-910a.txt", ": OK", ": Failed", "firmware"),
        ("status-six-distros-30.10.2.txt", ": installed", ": built", "dkms"),
    ],
)
def test_a_synthetic_failure_in_a_passing_run(name, before, after, check):
    text = capture(CASES[name].path)
    assert before in text
    result = tool_result(text.replace(before, after, 1), CASES[name].tool)
    assert (result["status"], result["faults"][0]["check"]) == ("fault", check)
