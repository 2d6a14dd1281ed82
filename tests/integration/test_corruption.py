"""The training check on the real PyTorch, with one process for each device and faults from outside the product.

The tests share one module so that they run in turn: those that keep both cores busy would spoil the timed ones.
"""

import json
import random
import re
from collections import Counter

import pytest

from tests.integration.burn_in_runs import AT_ONCE, bad, label, results
from tests.integration.training_workers import BUSES, started, train
from tests.lab import pytorch

pytestmark = pytest.mark.long
PROFILES = ["ubuntu2204-mi210"] * 4
TRIALS = 200
FIRST, SECOND = "0000:23:00.0", "0000:33:00.0"
# The stand-ins of the other loads only sleep, but for stress-ng, which would take the cores from the timed devices.
OTHERS = ["fabric", "host", "self_check", "gemm", "memory", "hbm_bandwidth", "host_bandwidth", "all_reduce"]
STANDARD = {"burn_in_level": "standard", "burn_in_duration": "100s", "burn_in_skip": OTHERS, **AT_ONCE}
TRAINING = {**STANDARD, "burn_in_pytorch": pytorch.PYTHON}
BRIEF = {**TRAINING, "burn_in_duration": "4s", "burn_in_skip": [*OTHERS, "training_speed"]}


def said(run, check="silent_corruption"):
    return {(r["host"], r["device"]): r["summary"] for r in results(run) if r["check"] == check}


def record(fleet, name):
    return json.loads(fleet.node(name)["metadata"]["annotations"]["accel.nodes/burn-in"])


@pytest.fixture
def workers(tmp_path):
    with started(tmp_path) as processes:
        yield processes


def test_clean_runs_blame_no_device(workers):
    assert [blamed for _ in range(TRIALS) if (blamed := train(workers, {})[1])] == []


@pytest.mark.parametrize("bit", [None, 0], ids=["any bit", "the lowest bit"])
def test_a_single_flip_is_traced_to_its_device(workers, bit):
    among = train(workers, {})[0][0]["results"]
    named, missed = 0, Counter()
    for seed in range(TRIALS):
        index = random.Random(seed).randrange(len(workers))
        answers, blamed = train(workers, {index: {"seed": f"flip {seed}", "among": among, "bit": bit}})
        assert answers[index]["in"], "no bit was flipped"
        assert blamed in ([], [(BUSES[index], "fail")])
        named += bool(blamed)
        missed.update([] if blamed else [answers[index]["in"]])
    print(f"{named} of {TRIALS} named, among {among} results in a run; missed in {dict(missed)}")
    assert named >= 198


def test_without_pytorch_the_report_and_the_evidence_say_that_it_did_not_run(fleet):
    fleet.lab.use("burn_in")
    pytorch.install(fleet.lab.node(f"n{number}") for number in range(1, 5))
    fleet.succeed("node_setup")
    run = fleet.succeed("burn_in", "--limit", "n1", **STANDARD | {"burn_in_duration": "2s"})
    assert "the training check did not run" in said(run)["n1", ""]
    assert record(fleet, "n1")["training"] == "not run"


def test_a_python_without_pytorch_is_refused_before_the_drain(fleet):
    run = fleet.play("burn_in", "--limit", "n1", **BRIEF | {"burn_in_pytorch": "/usr/bin/python3"})
    assert run.verdicts == {"n1": "REFUSED"}
    assert "No module named 'torch'" in " ".join(run.output.split())
    assert not fleet.is_gated("n1")


def test_healthy_devices_agree_and_none_is_a_straggler(fleet):
    run = fleet.succeed("burn_in", **TRAINING)
    assert len(said(run)) == len(said(run, "training_speed")) == 8
    assert all(re.match("none seen .* fp32, tf32, bf16, fp16, fp64; .* 7 alike", each) for each in said(run).values())
    assert (record(fleet, "n1")["training"], label(fleet, "n1")) == ("none seen", "standard")
    print(sorted(round(r["value"], 2) for r in results(run) if r["check"] == "training_speed"))


def test_a_flipped_bit_a_wrong_device_and_a_straggler_are_each_named(fleet):
    fleet.lab.node("n1").fault("bit-flip", gpu=0, value=1)
    fleet.lab.node("n2").fault("always-wrong", gpu=1)
    fleet.lab.node("n3").fault("slow-training", gpu=0, value=85)
    run = fleet.play("burn_in", **TRAINING)
    print(run.output[run.output.index("Burn-in (level") :])
    wrong = {("n1", FIRST, "silent_corruption"), ("n2", SECOND, "silent_corruption"), ("n3", FIRST, "training_speed")}
    assert bad(run) == wrong
    assert run.verdicts == {"n1": "FAILED", "n2": "FAILED", "n3": "FAILED", "n4": "verified"}
    # The stand-in flips one bit in each training, and a node trains again if one of its devices seemed slow.
    flips = 2 if re.search(r"^\[n1 .* retrying silent_corruption", run.output, re.MULTILINE) else 1
    disagreement = rf"disagrees with itself in \w+, first at step \d, in {flips} of \d+ repeats"
    assert re.fullmatch(disagreement, said(run)["n1", FIRST])
    assert re.match(r"differs from \d like devices in fp32, first at step 1; also in", said(run)["n2", SECOND])
    assert "training_speed is" in said(run, "decline")["n3", FIRST]


def test_a_wrong_host_is_blamed_and_no_device_and_only_a_replacement_clears_a_device(fleet):
    for name in ("n1", "n2", "n3"):
        fleet.lab.node(name).repair()
    fleet.lab.node("n2").swap(1)
    fleet.lab.node("n3").fault("wrong-library")
    run = fleet.play("burn_in", **BRIEF)
    print(run.output[run.output.index("Burn-in (level") :])
    assert bad(run) == {("n1", FIRST, "silent_corruption"), ("n3", "", "silent_corruption")}
    assert "in an earlier burn-in" in said(run)["n1", FIRST]
    assert said(run)["n3", ""].startswith("the host or its software, and no device")
    assert run.verdicts == {"n1": "FAILED", "n2": "verified", "n3": "FAILED", "n4": "verified"}


def test_it_runs_in_the_sites_image(fleet):
    pytorch.import_image(fleet.lab.node("n4"))
    variables = BRIEF | {"burn_in_pytorch": None, "burn_in_images": {"pytorch": pytorch.IMAGE}}
    run = fleet.succeed("burn_in", "--limit", "n4", **variables)
    assert [each.partition(" in ")[0] for each in said(run).values()] == ["none seen"] * 2
