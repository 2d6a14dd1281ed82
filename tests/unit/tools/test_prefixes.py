"""Output behind the prefixes of launchers and log collectors. The prefixes and the texts here are synthetic."""

import time

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._tools.registry import tool_result

from tests.unit.captures import capture
from tests.unit.tool_captures import CASES, read
from tests.unit.tools.test_collectives import figures, run
from tests.unit.tools.test_rdma import ADAPTER, TABLE

PREFIXES = {
    "Open MPI 4": "[1,0]<stdout>:",
    "Open MPI 4 with the time": "Tue Dec  1 09:15:02 2026[1,0]<stdout>:",
    "Open MPI 5": "[prterun-gpu1-4711@1,0]<stdout>: ",
    "Open MPI 5 in detail": "[Tue Dec  1 09:15:02 2026][1,0][gpu1:4712]<stdout>: ",
    "MPICH": "[0] ",
    "srun": " 0: ",
    "pdsh": "gpu-01.example.com: ",
    "kubectl": "[pod/job-launcher-x7k/launcher] 2026-12-01T09:15:02.123456789Z ",
    "a container's log file": "2026-12-01T09:15:02.123456789+01:00 stdout F ",
    "an MPIJob's log": "[pod/job-launcher-x7k/launcher] 2026-12-01T09:15:02.123456789Z [1,0]<stdout>:",
    "srun under pdsh": "login1: 00: ",
}


def behind(prefix, text):
    return "".join(f"{prefix}{line}\n" for line in text.splitlines())


@pytest.mark.parametrize("name", CASES)
def test_the_prefixes_of_one_process_make_no_difference(name):
    text = capture(CASES[name].path)
    chosen = PREFIXES if len(text) < 20_000 else ("pdsh", "an MPIJob's log")
    assert [key for key in chosen if tool_result(behind(PREFIXES[key], text), CASES[name].tool) != read(name)] == []


@pytest.mark.parametrize("prefix", PREFIXES.values(), ids=PREFIXES)
def test_figures_and_failures_are_both_read(prefix):
    good = tool_result(f"Warning: Permanently added a host\n{behind(prefix, run())}", "all_reduce_perf")
    assert (good["status"], figures(good, "bus_bandwidth"), figures(good, "device_count")) == ("ok", [48, 48.5], [2])
    assert tool_result(behind(prefix, run(wrong=3)), "all_reduce_perf")["faults"][0]["check"] == "data"


def test_a_tag_inside_a_line_is_taken_out():
    text = behind("[1,0]<stdout>:", run()).replace(" -1 ", " -1[1,0]<stdout>: ")
    assert figures(tool_result(text, "all_reduce_perf"), "bus_bandwidth") == [48, 48.5]


@pytest.mark.parametrize("form", ["[1,{}]<stdout>:", "{}: ", "[pod/worker-{}/main] "])
def test_the_other_ranks_belong_to_the_same_job(form):
    table = behind(form.format(0), run())
    noise = behind(form.format(1), "node-b:31:31 [0] NCCL INFO Connected all rings")
    failure = behind(form.format(1), "node-b: Test NCCL failure common.cu:1102 'remote process exited'")
    assert tool_result(noise + table, "all_reduce_perf") == tool_result(run(), "all_reduce_perf")
    assert tool_result(table + failure, "all_reduce_perf")["status"] == "fault"


def interleaved(form, *texts):
    parts = [behind(form.format(number), text).splitlines(keepends=True) for number, text in enumerate(texts, 1)]
    return "".join(part[row] for row in range(max(map(len, parts))) for part in parts if row < len(part))


def test_a_run_on_each_host_is_no_job_whose_ranks_failed_to_meet():
    texts = run(hosts=("gpu1", "gpu1")), run(hosts=("gpu2", "gpu2"))
    result = tool_result(interleaved("gpu{}: ", *texts), "all_reduce_perf")
    counts = {row["device"]: row["value"] for row in result["measurements"] if row["name"] == "device_count"}
    assert (result["status"], counts) == ("ok", {"gpu1": 2, "gpu2": 2})
    assert tool_result(interleaved("[1,{}]<stdout>:", *texts), "all_reduce_perf")["faults"][0]["check"] == "ranks"


def test_each_hosts_output_is_read_by_itself():
    result = tool_result(interleaved("gpu{}: ", ADAPTER, ADAPTER.replace("Active", "Down")), "ibstat")
    assert [fault["device"] for fault in result["faults"]] == ["gpu2/mlx5_0/1"]
    assert {name: port["state"] for name, port in result["devices"].items()} == {
        "gpu1/mlx5_0/1": "active",
        "gpu2/mlx5_0/1": "down",
    }


@pytest.mark.parametrize(("tool", "text"), [("ibstat", ADAPTER), ("all_reduce_perf", run()), ("ib_write_bw", TABLE)])
@pytest.mark.parametrize(
    "ending",
    [
        "gpu2: bash: line 1: the-tool: command not found",
        "pdsh@login1: gpu2: ssh exited with exit code 255",
        "srun: error: gpu2: task 1: Killed",
        "mpirun detected that one or more processes exited with non-zero status, thus causing",
    ],
)
def test_one_hosts_good_output_does_not_stand_for_a_host_that_gave_none(tool, text, ending):
    assert tool_result(behind("gpu1: ", text), tool)["status"] == "ok"
    assert tool_result(behind("gpu1: ", text) + ending, tool)["status"] == "unreadable"


def test_a_tools_own_words_are_not_taken_for_a_host():
    assert tool_result("ibpanic: [77] main: can't list IB device names: Success", "ibstat")["status"] == "fault"
    dump = "".join(f"{row:x}0: {' '.join(['00'] * 16)}\n" for row in range(16))
    listing = f"19:00.0 3D controller: NVIDIA Corporation GH100 (rev a1)\n{dump}"
    assert figures(tool_result(listing, "lspci"), "device_count") == [1]


def test_endless_prefixes_are_unreadable_and_quick():
    started = time.process_time()
    for junk in ("a: " * 50_000, "[1,0]<stdout>:" * 20_000, "".join(f"h{n}: x\n" for n in range(5000))):
        assert tool_result(junk, "ibstat")["status"] == "unreadable"
    assert time.process_time() - started < 2
