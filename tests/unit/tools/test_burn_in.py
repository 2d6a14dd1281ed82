"""The burn-in tools of which no capture exists. All of this text is synthetic."""

import json
import random

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._tools.registry import parse, tool_result

from tests.unit.tools.test_properties import assert_well_formed, garble
from tests.unit.workflows.burn_in.test_verdicts import STRESS, gst

ROW = {"gpu_id": "4242", "gpu_index": "0", "gflops": "70100", "target": "70000", "dtype": "dgemm", "pass": "true"}
RVS = json.dumps({"version": "1.0", "gst": {"stress": [ROW]}}, indent=1)
LINE = "-" * 72
FLOPS = (
    f"{LINE}\n Device  Execute Times  Duration(ms)  TFLOPS@FP16  Power(W)\n{LINE}\n 3 1,200 170 313.7 206.6\n{LINE}\n"
)
TREE = "Hardware:\n    driver:\n        HEALTH\n    nic:\n        SKIP\nSoftware:\n    cann:\n        PASS\n"
# The tool, a passing output, the mark before which no cut may pass, and its first measurement.
GOOD = [
    ("rvs", RVS, "\n}", ("compute", "4242", 70100)),
    ("ascend-dmi", FLOPS, "6\n" + "-" * 20, ("compute", "3", 313700)),
    ("ascend-dmi", TREE, "HEALTH", None),
    ("stress-ng", STRESS, "completed in 1", ("operations", "cpu", 1435.29)),
]


@pytest.mark.parametrize(("tool", "text", "mark", "first"), GOOD)
def test_a_whole_output_passes_and_a_damaged_one_never_crashes(tool, text, mark, first):
    report, rng = parse(text, tool), random.Random(tool)
    assert report.status == "ok"
    assert next(((m.name, m.device, m.value) for m in report.measurements), None) == first
    assert [cut for cut in range(text.index(mark) + len(mark)) if parse(text[:cut], tool).status == "ok"] == []
    for _ in range(200):
        assert_well_formed(tool_result(garble(text, rng), tool))


@pytest.mark.parametrize(
    ("tool", "text", "status", "device"),
    [
        ("rvs", RVS.replace("true", "false"), "fault", "4242"),
        ("rvs", RVS.replace("true", "tr#e"), "unreadable", "4242"),
        ("rvs", '{"version": "1.0", "gst": {"stress": []}}', "unreadable", None),
        ("rvs", "[RESULT] [ 0.5] [gst] [GPU:: 100] self-check error 0.25\n" + gst(0), "fault", "100"),
        ("ascend-dmi", FLOPS.replace("313.7", "0"), "fault", "3"),
        ("ascend-dmi", FLOPS + FLOPS[:160], "unreadable", None),
        ("ascend-dmi", TREE.replace("HEALTH", "FAIL\n *** Device 4: timed out."), "fault", "4"),
        ("ascend-dmi", TREE.replace("PASS", "GENERAL_WARN"), "fault", None),
        ("ascend-dmi", TREE.replace("PASS", "PA#S"), "unreadable", None),
        ("ascend-dmi", "Hardware:\n hbm:\n SKIP\n", "unreadable", None),
        ("stress-ng", STRESS.replace("successful", "unsuccessful"), "fault", None),
        ("stress-ng", "stress-ng: fail:  [8] vm: detected 3 bit errors\n" + STRESS, "fault", None),
        ("stress-ng", "stress-ng: info:  [7] skipped: 2: vm (2)\n" + STRESS, "fault", None),
        ("stress-ng", STRESS.replace("21504", "0"), "fault", "vm"),
        ("stress-ng", STRESS.replace("] vm", "] #"), "unreadable", None),
    ],
)
def test_failures(tool, text, status, device):
    report = parse(text, tool)
    assert (report.status, report.faults[0].device) == (status, device)
