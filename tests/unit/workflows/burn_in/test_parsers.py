"""What the load tools and the sensors print when they fail. All of it is synthetic, and worded as in their sources."""

import json

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._burn_in import sensors
from ansible_collections.accel.nodes.plugins.module_utils._system.commands import Output
from ansible_collections.accel.nodes.plugins.module_utils._vendors import ascend_sensors
from ansible_collections.accel.nodes.plugins.plugin_utils._tools.registry import parse

from tests.unit import kernel_messages
from tests.unit.ascend_nodes import table_950
from tests.unit.workflows.burn_in.test_verdicts import GPUS, STRESS, Run, gst

ROCM = [
    "Memory access fault by GPU node-2 (Agent handle: 0x1) on address 0x2. Reason: Unknown.",
    "HW Exception by GPU node-2 (Agent handle: 0x1) reason :ECC",
    "terminate called after throwing an instance of 'std::runtime_error'",
]
RVS = [
    " allocate_gpu_matrix_mem() failed !!!",
    "Error in rocblas_dgemm() !!!",
    "rocBLAS error: Could not initialize Tensile host:",
    "\x1b[31merror: 'out of memory'(2) from hipMalloc at rvs_memworker.cpp:9\x1b[0m",
    "Got Status: 719 at Line: 103",
    "Error: unspecified launch failure",
    "Validation failed on a[]. Average error 0.25",
]
ROCBLAS = [
    "error: out of memory (2) at testing_gemm.hpp:9",
    "Query device error: cannot get device count",
    "Invalid Device ID",
]
BURN = "100.0%  proc'd: 9 (900 Gflop/s)   errors: 0   temps: 58 C \n{}\ndone\n\nTested 1 GPUs:\n\tGPU 0: OK\n"


@pytest.mark.parametrize(
    ("tool", "healthy", "line"),
    [
        *(("rvs", gst(0), line) for line in (*RVS, *ROCM)),
        *(("rocblas-bench", "M,rocblas-Gflops,us\n1,9.5,3\n", line) for line in (*ROCBLAS, *ROCM)),
        ("gpu_burn", BURN.format(""), ROCM[-1]),
    ],
    ids=lambda value: value[:30],
)
def test_an_error_outside_the_tools_own_format_is_a_fault(tool, healthy, line):
    assert (parse(healthy, tool).status, parse(f"{healthy}{line}\n", tool).status) == ("ok", "fault")


def test_a_gpu_that_did_no_work_does_not_meet_a_target_of_zero():
    assert parse(gst(0, rate=0), "rvs").status == "fault"


@pytest.mark.parametrize(("verdict", "status"), [("true", "ok"), ("false", "fault"), ("", "unreadable")])
def test_babels_json_has_its_verdicts_one_level_down(verdict, status):
    kernels = [{"subtest": "Copy", "mbytes_per_sec": "4200000.5", "pass": "true"}, {"subtest": "Dot", "pass": verdict}]
    report = parse(json.dumps({"version": "1.0", "babel": {"a": [{"gpu_id": "7", "results": kernels}]}}), "rvs")
    assert report.status == status
    assert [(m.name, m.device, round(m.value)) for m in report.measurements] == [("memory_bandwidth", "7", 4200)]


def test_pebbs_json_names_the_gpu_as_the_destination():
    report = parse(json.dumps({"pebb": {"a": [{"srccpu": "0", "dstgpu": "7", "pass": "false"}]}}), "rvs")
    assert [fault.device for fault in report.faults] == ["7"]


def test_a_processor_that_fails_in_dcgm_is_not_taken_for_the_gpu_of_its_number():
    test = {"name": "cpu_eud", "results": [{"entity_group": "CPU", "entity_id": 0, "status": "Fail"}]}
    report = parse(json.dumps({"DCGM Diagnostic": {"test_categories": [{"tests": [test]}]}}), "dcgmi")
    assert [fault.device for fault in report.faults] == ["CPU 0"]


@pytest.mark.parametrize(
    ("tool", "text"),
    [
        ("gpu_burn", BURN.format("Killing processes with SIGKILL (force kill)")),
        ("stress-ng", f"stress-ng: warn:  [8] vm: WARNING: finished prematurely after just 0.01 secs\n{STRESS}"),
    ],
    ids=["gpu_burn", "stress-ng"],
)
def test_doubts_about_a_run_that_calls_itself_good_are_warnings(tool, text):
    report = parse(text, tool)
    assert (report.status, len(report.warnings)) == ("ok", 1)


@pytest.mark.parametrize(("known", "events"), [("clocks_event_reasons", {"events": 64}), ("neither", {})])
def test_a_field_that_nvidia_smi_does_not_know_leaves_the_temperature_readable(monkeypatch, known, events):
    def nvidia_smi(argv, **_):
        mask = argv[1].split(",")[2:]
        if mask and known not in mask[0]:
            return Output(2, f'Field "{mask[0]}" is not a valid field to query.\n', "")
        return Output(0, f"00000000:11:00.0, 61{', 0x0000000000000040' * len(mask)}\n", "")

    monkeypatch.setattr(sensors, "run", nvidia_smi)
    assert sensors.sample("nvidia", GPUS[:1]) == {GPUS[0]: {"temperature": 61, **events}}


@pytest.mark.parametrize(
    ("name", "check"), [("pcie_replay_count", "pcie_replay"), ("xgmi_wafl_err_count", "link_errors")]
)
def test_a_counter_that_can_never_be_read_is_reported(name, check):
    run = Run()
    for counters in run.rounds[0]["counters"]:
        counters["files"][GPUS[1]][name] = ""
    assert run.one(check, GPUS[1]).status.name == "WARN"


@pytest.mark.parametrize(("pci_id", "slow", "fast"), [("10de:2901", 400, 680), ("10de:3182", 700, 830)])
def test_blackwell_has_a_floor_for_its_all_reduce(pci_id, slow, fast):
    for rate, status in ((slow, "FAIL"), (fast, "PASS")):
        run = Run("nvidia", pci_id, 8, burn_in_level="standard")
        half = f"1 {rate / 1.75:.2f} {rate} 0"
        run.outputs["all_reduce"] = (
            "# nThread 1 nGpus 8 minBytes 17179869184 maxBytes 17179869184 step: 2(factor) validation: 1\n"
            "# size count type redop root time algbw busbw #wrong time algbw busbw #wrong\n"
            f"17179869184 4294967296 float sum -1 {half} {half}\n"
            f"# Out of bounds values : 0 OK\n# Avg bus bandwidth : {rate}\n"
        )
        assert run.one("all_reduce").status.name == status


def test_every_kernel_line_that_is_judged_is_kept_whole_and_no_other(monkeypatch):
    judged = [*kernel_messages.FAULTS, *kernel_messages.WARNINGS, *kernel_messages.SLOT_FAULTS]
    answers = iter([["old"], [*judged, f"{kernel_messages.AMD} SMU is initialized successfully!"]])

    def journalctl(*_, **__):
        return Output(0, "".join(f"[1.0] h kernel: {line}\n" for line in next(answers)) + "-- cursor: a\n", "")

    monkeypatch.setattr(sensors, "run", journalctl)
    log = sensors.KernelLog()
    log.poll()
    assert [line.partition("kernel: ")[2] for line in log.lines.values()] == judged


def test_the_ascend_950_has_a_temperature_and_no_chip_number():
    assert ascend_sensors.parse(table_950()) == {"0/0": {"temperature": 50}, "1/0": {"temperature": 51}}
