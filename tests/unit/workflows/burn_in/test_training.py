"""From the training program's output to the verdicts. tests/integration/test_corruption.py runs the program itself."""

import json
import random

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.burn_in import devices, loads
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.burn_in.training import comparison, runs, task

from tests.unit.observations import settings
from tests.unit.workflows.burn_in.test_verdicts import GPUS, Run

RIGHT = ("a1", "a2", "a3")
DEVICE = {"name": "0000:11:00.0", "address": "0000:11:00.0", "whole": True}


def printed(outcomes=None, *, not_finite=None, inputs="i", pci=(0x11, 0), platform="P"):
    """Return an output in which fp32 is right, and bf16 has these outcomes."""

    def trial(counts, step):
        listed = [{"steps": steps, "repeats": count} for steps, count in counts.items()]
        return {"repeats": sum(counts.values()), "outcomes": listed, "not_finite": step, "median": 0.2, "p99": 0.3}

    precisions = {"fp32": trial({RIGHT: 9}, None), "bf16": trial(outcomes or {RIGHT: 9}, not_finite)}
    result = {"platform": platform, "pci": pci, "inputs": inputs, "precisions": precisions}
    return f"a warning\ntraining result: {json.dumps(result)}\n"


def wrong(kind="b"):
    return {"outcomes": {("a1", f"{kind}2", f"{kind}3"): 9}}


ERRATIC = {"outcomes": {RIGHT: 8, ("a1", "a2", "e3"): 1}}


def judge(sizes, odd):
    """Compare nodes with these numbers of devices. `odd` has the output of some, by the node's and their number."""
    every = [
        runs.read(f"n{node}", DEVICE | {"name": str(index)}, printed(**odd.get((node, index), {})))
        for node, size in enumerate(sizes)
        for index in range(size)
    ]
    return [result for outcome in comparison.compare(every).values() for result in outcome.results]


def blamed(sizes, odd):
    return {(each.host, each.device, each.status.name) for each in judge(sizes, odd) if not each.status.good}


def whole_node(node, size, output):
    return {(node, index): output for index in range(size)}


def unknown(*nodes):
    return {(f"n{node}", "", "UNKNOWN") for node in nodes}


@pytest.mark.parametrize(
    ("sizes", "odd", "expected"),
    [
        ([8, 8], {}, set()),
        ([8], {(0, 3): ERRATIC}, {("n0", "3", "FAIL")}),
        ([2], {(0, 1): ERRATIC}, {("n0", "1", "FAIL")}),
        ([8], {(0, 3): wrong()}, {("n0", "3", "FAIL")}),
        ([1, 1, 1], {(2, 0): wrong()}, {("n2", "0", "FAIL")}),
        ([8], {(0, 3): {"not_finite": 2}}, {("n0", "3", "FAIL")}),
        ([8], {(0, 1): wrong("b"), (0, 2): wrong("c")}, {("n0", "1", "FAIL"), ("n0", "2", "FAIL")}),
        # the host
        ([8, 8, 8], whole_node(1, 8, wrong()), {("n1", "", "FAIL")}),
        ([8, 8, 8], whole_node(1, 8, ERRATIC), {("n1", "", "FAIL")}),
        ([8, 8, 8], whole_node(1, 8, wrong()) | {(1, 5): wrong("c")}, {("n1", "", "FAIL"), ("n1", "5", "FAIL")}),
        ([8], {(0, 3): wrong() | {"inputs": "other"}}, {("n0", "", "FAIL")}),
        # nobody
        ([2], {(0, 1): wrong()}, unknown(0)),
        ([1], {(0, 0): ERRATIC}, unknown(0)),
        ([8, 8], whole_node(1, 8, wrong()), unknown(0, 1)),
        ([8, 1], whole_node(0, 8, wrong()), unknown(0, 1)),
        ([2, 2], whole_node(0, 2, wrong()) | {(1, 0): ERRATIC}, unknown(0, 1) | {("n1", "0", "FAIL")}),
        ([8, 2, 2], whole_node(0, 8, wrong()), unknown(0, 1, 2)),
        ([4, 2], whole_node(0, 4, ERRATIC), unknown(0, 1)),
        ([8], whole_node(0, 8, {"not_finite": 1}), unknown(0)),
        # Only like devices are compared.
        ([4, 4, 4], whole_node(2, 4, wrong() | {"platform": "another PyTorch"}), set()),
    ],
)
def test_who_is_blamed(sizes, odd, expected):
    assert blamed(sizes, odd) == expected


def test_a_verdict_names_the_precision_and_the_first_step_and_a_pass_says_none_seen():
    summaries = {each.device: each.summary for each in judge([4], {(0, 0): ERRATIC, (0, 1): wrong()})}
    assert summaries == {
        "0": "disagrees with itself in bf16, first at step 3, in 1 of 9 repeats",
        "1": "differs from 2 like devices in bf16, first at step 2",
        **dict.fromkeys("23", "none seen in 18 repeats of fp32, bf16; compared with 3 alike on 1 node"),
    }


def test_a_lone_device_is_a_warning():
    assert [each.status.name for each in judge([1], {})] == ["WARN"]


def test_every_device_that_is_off_keeps_its_node_out_and_no_other_device_is_named():
    chance = random.Random(1)
    for _ in range(300):
        sizes = [chance.choice((1, 2, 4, 8)) for _ in range(chance.randint(1, 5))]
        places = [(node, index) for node, size in enumerate(sizes) for index in range(size)]
        chosen = chance.sample(places, chance.randint(0, min(3, len(places) - 1)))
        odd = {place: chance.choice((ERRATIC, wrong(str(place)), {"not_finite": 1})) for place in chosen}
        found = blamed(sizes, odd)
        assert {(host, device) for host, device, _ in found if device} <= {(f"n{n}", str(i)) for n, i in odd}
        assert {host for host, _, _ in found} >= {f"n{node}" for node, _ in odd}


@pytest.mark.parametrize("outputs", [(ERRATIC, {}), ({}, ERRATIC), ({}, wrong())])
def test_a_retry_clears_nothing(outputs):
    (run,) = runs.by_device(runs.read("n1", DEVICE, printed(**each)) for each in outputs)
    assert (run.trials["bf16"].is_steady, run.trials["bf16"].repeats) == (False, 18)


@pytest.mark.parametrize(
    ("output", "reason"),
    [
        ("Traceback", "printed no result"),
        (printed()[:-40] + "}\n", "cannot be read"),
        (printed().replace("0.2", "0"), "cannot be read"),
        (printed().replace('"precisions": {', '"precisions": {}, "x": {'), "no precision"),
        (printed(pci=(0x12, 0)), "on the device at 12:00 instead"),
    ],
)
def test_an_output_that_proves_nothing_about_the_device_is_no_run(output, reason):
    with pytest.raises(ValueError, match=reason):
        runs.read("n1", DEVICE, output)


def test_each_precision_counts_alike_towards_the_speed():
    def speed(bf16):
        return runs.read(
            "n1", DEVICE, "".join(printed().rsplit("0.2", 1)).replace('"median": ,', f'"median": {bf16},')
        ).speed

    assert speed(0.02) / speed(0.01) == pytest.approx(0.5**0.5)


def test_a_difference_counts_though_the_program_dies_after_it():
    run = Run(burn_in_level="standard", burn_in_pytorch="/opt/python")
    for index in range(4):
        run.outputs[f"silent_corruption.{index}"] = printed(**ERRATIC if index == 2 else {}, pci=(None, None))
    run.outputs["silent_corruption.2"] += "Segmentation fault\n"
    run.endings["silent_corruption.2"]["rc"] = 139
    found = run.findings()
    assert comparison.compare(found.trainings)["h"].wrong_devices == [GPUS[2]]
    assert [each.sample.device for each in found.figures if each.sample.check == "training_speed"] == [
        *GPUS[:2],
        GPUS[3],
    ]


def trainings(vendor, model="X", **variables):
    every = [{**DEVICE, "index": 3, "handle": "3", "model": model, "pci_id": "0000:0000"}]
    chosen = settings(**{"burn_in_level": "standard", **variables})
    steps = loads.steps(chosen, vendor, every, 1000, {"rocm": "10.1.0"}, again=False)
    return [step[0] for step in steps if step[0]["tool"] == "pytorch"]


@pytest.mark.parametrize(
    ("vendor", "words"),
    [
        ("amd", ["ROCR_VISIBLE_DEVICES=3", "ROCBLAS_DEFAULT_ATOMICS_MODE=0", "--kind cuda"]),
        ("nvidia", ["CUDA_VISIBLE_DEVICES=3", "CUBLAS_WORKSPACE_CONFIG=:4096:8", "--kind cuda"]),
        ("ascend", ["ASCEND_RT_VISIBLE_DEVICES=3", "set_env.sh", "--kind npu", "--module torch_npu"]),
    ],
)
def test_each_vendor_trains_on_one_device_with_its_own_settings(vendor, words):
    (found,) = trainings(vendor, burn_in_pytorch="/opt/env/bin/python")
    assert all(word in found["script"] for word in [*words, "/opt/env/bin/python training_check.py", "--seconds 525"])
    assert "LD_LIBRARY_PATH" not in found["script"]  # RVS's, which would replace PyTorch's own libraries


def test_it_runs_only_where_it_is_configured_and_can():
    image = {"burn_in_images": {"pytorch": "example.org/pytorch:1"}}
    assert [each["image"] for each in trainings("amd", **image)] == ["example.org/pytorch:1"]
    assert not trainings("amd")
    assert not trainings("amd", burn_in_level="quick", **image)
    assert not trainings("amd", burn_in_skip=["silent_corruption"], **image)
    assert not trainings("ascend", "310P3", **image)
    assert "not made for training" in task.omission(settings(**image), devices.support("ascend"), ["310P3"])
