"""Forms for which there is no capture. Every text here is synthetic, written from the tools' sources and schemas."""

from __future__ import annotations

import json

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._tools.registry import tool_result

RULE = "-" * 40
GPU = "0000:19:00.0"


def figures(result):
    return [(row["name"], row["device"], row["value"], row["unit"]) for row in result["measurements"]]


def blamed(result):
    return [(fault["check"], fault["device"]) for fault in result["faults"]]


@pytest.mark.parametrize(
    ("line", "faults", "warnings"),
    [
        ("NVRM: Xid (0000:19:00): 79, GPU has fallen off the bus.", [("xid", GPU)], 0),
        ("NVRM: Xid (PCI:0000:19:00): 999, new", [("xid", GPU)], 0),
        ("NVRM: Xid (PCI:0000:19:00): 31, pid=7", [], 1),
        ("NVRM: Xid (PCI:0000:1", [("xid", None)], 0),
        ("NVRM: GPU 0000:19:00.0: GPU has fallen off the bus.", [("bus", GPU)], 0),
        ("nvidia-nvswitch3: SXid (PCI:0000:19:00.0): 12028, Non-fatal, Link 32 egress", [], 1),
        ("nvidia-nvswitch3: SXid (PCI:0000:19:00.0): 20034, Fatal, Link 30 LTSSM Fault Up", [("sxid", GPU)], 0),
        ("mlx5_core 0000:19:00.0: Detected insufficient power on the PCIe slot (27W).", [("power", GPU)], 0),
        ("mlx5_core 0000:19:00.0: Port module event[error]: module 0, High Temperature", [("temperature", GPU)], 0),
        ("pcieport 0000:00:01.1: pciehp: Slot(4): Link Down", [], 1),
        ("r8169 0000:02:00.0 eth0: RTL8168h, XID 541", [], 0),
    ],
)
@pytest.mark.parametrize("prefix", ["[   12.000001] ", "Mar 03 10:00:00 n1 kernel: ", "[Mon Mar  3 10:00:00 2025] "])
def test_kernel_messages(prefix, line, faults, warnings):
    result = tool_result(prefix + line, "dmesg")
    assert (blamed(result), len(result["warnings"])) == (faults, warnings)


@pytest.mark.parametrize("text", ["dmesg: read kernel buffer failed: Operation not permitted", "-- No entries --"])
def test_a_log_that_was_not_read(text):
    assert tool_result(text, "dmesg")["status"] == "unreadable"


@pytest.mark.parametrize(
    ("root", "result"),
    [
        ("DCGM GPU Diagnostic", {"gpu_id": "1", "warnings": [{"warning": "too hot", "error_id": 4}]}),
        ("DCGM Diagnostic", {"entity_id": 1, "entity_group": "GPU", "warnings": [{"warning": "too hot"}]}),
    ],
)
def test_dcgm_3_3_and_4(root, result):
    tests = [{"name": "memory", "results": [{**result, "status": "Fail"}], "test_summary": {"status": "Fail"}}]
    assert tool_result(json.dumps({root: {"test_categories": [{"tests": tests}]}}), "dcgmi")["faults"] == [
        {"check": "test", "message": "memory: fail: too hot", "device": "1"}
    ]


@pytest.mark.parametrize(("summary", "status"), [("Pass", "ok"), ("Fail", "fault")])
def test_dcgm_4_summary_counts(summary, status):
    tests = [{"name": "software", "results": [{"entity_id": 0, "status": "Pass"}], "test_summary": {"status": summary}}]
    document = {"DCGM Diagnostic": {"test_categories": [{"tests": tests}]}, "metadata": {"version": "4.5.2"}}
    result = tool_result(json.dumps(document), "dcgmi")
    assert (result["status"], result["facts"]["version"]) == (status, "4.5.2")


def test_dcgm_that_did_not_start():
    assert tool_result('{"DCGM Diagnostic": {"runtime_error": "no GPU"}}', "dcgmi")["status"] == "fault"


@pytest.mark.parametrize(("errors", "status"), [(0, "ok"), (2, "fault"), ("N/A", "ok")])
def test_amd_smi_metric_after_a_warning(errors, status):
    gpu = {
        "gpu": 0,
        "temperature": {"hotspot": {"value": 41, "unit": "C"}},
        "ecc": {"total_uncorrectable_count": errors},
    }
    result = tool_result(f"WARNING: something\n{json.dumps([gpu])}", "amd-smi")
    assert (result["status"], figures(result)[1]) == (status, ("temperature", "0", 41, "C"))
    assert len(result["warnings"]) == (errors == "N/A")


@pytest.mark.parametrize(("verdict", "faults"), [("TRUE", []), ("FALSE", [("action", "3254")])])
def test_rvs_gst_of_rocm_5_7(verdict, faults):
    result = tool_result(f"[RESULT] [ 9.1 ] [a1] gst 3254 GFLOPS 2800.5 Target stress : 3000.0 met :{verdict}", "rvs")
    assert (blamed(result), figures(result)) == (faults, [("compute", "3254", 2800.5, "GFLOP/s")])


@pytest.mark.parametrize(("unit", "rate"), [("MBytes", 4000), ("MiBytes", 4194.304)])
def test_rvs_babel(unit, rate):
    text = (
        "[RESULT] [9.1] Action name :hbm\n[RESULT] [9.1] Module name :babel\n"
        f"GPU Id Function {unit}/sec Max Min Avg\n3254 Copy 4000000.0 4000000.0 3900000.0 3950000.0"
    )
    result = tool_result(text, "rvs")
    assert (result["status"], figures(result)) == ("ok", [("memory_bandwidth", "3254", rate, "GB/s")])


def test_rvs_pebb():
    line = f"pcie-bandwidth [ 1/1] [CPU:: 0] [GPU:: 2 - 3254 - {GPU}] h2d::true d2h::false 55.5 GBps duration: 1 secs"
    result = tool_result(f"[RESULT] [9.1] [pcie] {line}", "rvs")
    assert figures(result) == [("host_to_device_bandwidth", GPU, 55.5, "GB/s")]


@pytest.mark.parametrize(
    ("tool", "header", "row", "expected"),
    [
        ("ib_send_bw", "BW peak[MiB/sec] BW average[MiB/sec] MsgRate[Mpps]", "0.00 11000.00 0.176", 92.2747),
        ("ib_write_bw", "BW peak[MB/sec] BW average[MB/sec] MsgRate[Mpps]", "92.30 92.27 0.176", 92.27),
        ("ib_write_lat", "t_avg[usec] tps average", "1.92 260000.5", 1.92),
        ("ib_send_lat", "t_min[usec] t_max[usec] t_typical[usec]", "1.10 9.00 1.25", 1.25),
    ],
)
def test_perftest_layouts(tool, header, row, expected):
    result = tool_result(f" #bytes #iterations {header}\n 65536 1000 {row}\n{RULE}", tool)
    assert (result["status"], result["measurements"][0]["value"]) == ("ok", expected)


def test_perftest_json_in_mebibytes():
    results = {"MsgSize": 65536, "BW_average": 11000.0, "MsgRate": 0.176}
    text = json.dumps({"test_info": {"Device": "mlx5_0"}, "results": results}, indent=0)
    assert figures(tool_result(text, "ib_write_bw")) == [("bandwidth", "mlx5_0", 92.2747, "Gb/s")]


def test_a_short_nvidia_query():
    text = "index, temperature.gpu, ecc.errors.uncorrected.volatile.total\n0, 40, [N/A]\n1, 41, 3\n"
    assert blamed(tool_result(text, "nvidia-smi")) == [("ecc", "1")]


def test_xml_entities_are_not_expanded():
    text = '<!DOCTYPE x [<!ENTITY a "1">]><nvidia_smi_log><attached_gpus>&a;</attached_gpus><gpu/></nvidia_smi_log>'
    assert "undefined entity" in tool_result(text, "nvidia-smi")["faults"][0]["message"]


@pytest.mark.parametrize(
    ("text", "status"),
    [("link status: UP", "ok"), ("link status: DOWN", "fault"), ("net health status: Success", "ok")],
)
def test_hccn_tool(text, status):
    assert tool_result(text, "hccn_tool")["status"] == status


def test_npu_double_bit_errors():
    text = "NPU ID : 1\nChip Count : 1\nHBM Single Bit Error Count : 0\nHBM Double Bit Error Count : 2\nChip ID : 0"
    assert blamed(tool_result(text, "npu-smi")) == [("ecc", "1/0")]


def test_a_narrow_adapter_link():
    text = "19:00.0 Infiniband controller: Mellanox Technologies MT2910\n\tLnkSta:\tSpeed 32GT/s, Width x8 (downgraded)"
    assert blamed(tool_result(text, "lspci")) == [("pcie", GPU)]


@pytest.mark.parametrize(("test", "status"), [("nvbandwidth", "ok"), ("memory", "fault")])
def test_dcgm_may_skip_only_what_a_model_lacks(test, status):
    outcomes = {"software": "Pass", test: "Skip"}
    tests = [{"name": name, "results": [{"entity_id": 0, "status": said}]} for name, said in outcomes.items()]
    document = {"DCGM Diagnostic": {"test_categories": [{"tests": tests}]}}
    assert tool_result(json.dumps(document), "dcgmi")["status"] == status


def test_gpu_burn_calls_a_gpu_ok_that_has_hung():
    line = "{0}.0%  proc'd: {0}00 (7150 Gflop/s) - 500 (7150 Gflop/s)   errors: 0 - 0   temps: 60 C - 31 C\r"
    text = "".join(map(line.format, range(5, 101))) + "\nTested 2 GPUs:\n\tGPU 0: OK\n\tGPU 1: OK\n"
    assert [(fault["check"], fault["device"]) for fault in tool_result(text, "gpu_burn")["faults"]] == [("run", "1")]
