"""nccl-tests and rccl-tests when they fail. The texts are synthetic, in the words of their sources."""

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._tools.registry import tool_result

HEADER = "#  size  count  type  redop  root" + "  time  algbw  busbw  #wrong" * 2


def run(hosts=("node-a", "node-b"), pid=31, wrong=0):
    rows = [(2**30, 48.0), (2**31, 48.5)]
    return "\n".join(
        [
            "# nThread 1 nGpus 1 minBytes 1073741824 maxBytes 2147483648 step: 2(factor) warmup iters: 5 iters: 20",
            *(f"#  Rank  {n} Group  0 Pid  {pid + n} on {host} device  0 [0x19] GPU" for n, host in enumerate(hosts)),
            HEADER,
            *(
                f"  {size}  {size // 4}  float  sum  -1" + f"  22370  {rate}  {rate}  {wrong}" * 2
                for size, rate in rows
            ),
            f"# Out of bounds values : {wrong} {'FAILED' if wrong else 'OK'}",
            "# Avg bus bandwidth    : 48.25\n",
        ]
    )


def figures(result, name):
    return [row["value"] for row in result["measurements"] if row["name"] == name]


def read(text):
    return tool_result(text, "all_reduce_perf")


def side_by_side(*texts):
    return "".join(map("".join, zip(*(text.splitlines(keepends=True) for text in texts), strict=True)))


@pytest.mark.parametrize(
    "text",
    [
        side_by_side(run(["node-a"]), run(["node-b"])),
        side_by_side(run(["node-a"]), run(["node-a"], pid=32)),
        side_by_side(run(["node-a"] * 8), run(["node-b"] * 8)),
        run(["node-a"] * 8) + run(["node-b"] * 8),
    ],
)
def test_ranks_that_never_met_are_a_fault(text):
    result = read(text)
    assert result["status"] == "fault"
    assert all(words in result["faults"][0]["message"] for words in ("ran alone", "MPI=1"))


def test_a_job_that_is_repeated_is_no_fault_unless_a_round_is_cut():
    assert read(run() + run(pid=90))["status"] == "ok"
    assert read(run() + run(pid=90).partition("# Out of")[0])["status"] == "unreadable"


def test_one_rank_alone_warns():
    assert [warning["check"] for warning in read(run(["node-a"]))["warnings"]] == ["ranks"]


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("Invalid number of GPUs: 8 requested but only 7 were found.", "fault"),
        ("[ERROR] The number of requested GPUs (8) is greater than the number of GPUs available (7)", "fault"),
        ("Hip error: 'out of memory'(2) at common.cu:131", "fault"),
        # These say nothing about the node.
        ("Incompatible NCCL versions. nccl-tests was compiled with NCCL 2.28, but is running with", "unreadable"),
        ("invalid sizes for 'minbytes' and 'maxbytes': 8 > 4", "unreadable"),
        ("invalid option '?'", "unreadable"),
        ("Device implementation 9 is not supported by this test", "unreadable"),
        ("all_reduce_perf: error while loading shared libraries: libnccl.so.2: cannot open", "unreadable"),
    ],
)
def test_a_run_that_ends_before_its_table_is_quoted(line, status):
    result = read(line)
    assert (result["status"], result["measurements"]) == (status, [])
    assert line in result["faults"][0]["message"]


@pytest.mark.parametrize(
    "line",
    [
        "# Reducing maxBytes to 2147483648 due to memory limitation",
        "invalid type halff, defaulting to float ..",
        "# error: NET/IB : Got async event : port error",
        "node-b:31:47 [0] transport/net_ib.cc:213 NCCL WARN NET/IB : mlx5_1:1 Got async event : port error",
    ],
)
def test_what_qualifies_a_finished_run_warns(line):
    result = read(f"{line}\n{run()}")
    assert (result["status"], [warning["message"] for warning in result["warnings"]]) == ("ok", [line])


def test_a_row_that_the_librarys_log_cuts_in_two_is_joined():
    log = "node-a:31:47 [0] NCCL INFO Connected all rings\n"
    assert read(run().replace("sum  -1", f"sum  -1{log}{log}", 1)) == read(run())


def test_other_columns_are_called_an_unknown_layout():
    result = read(run().replace("busbw", "rate"))
    assert (result["status"], figures(result, "bus_bandwidth")) == ("unreadable", [])
    assert "layout that is not known" in result["faults"][0]["message"]
