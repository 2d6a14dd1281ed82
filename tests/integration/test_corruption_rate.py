"""How often the training check names the device in which one bit was flipped, and how often it blames a clean one.

The flip is in a random element of the result of a random operator of the training, below the program. No lab is needed.
"""

import contextlib
import json
import random
import subprocess
from collections import Counter

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.burn_in.training import comparison, runs, task

from tests.lab import downloads, pytorch

pytestmark = pytest.mark.long
BUSES = ("11", "12", "13", "14")
TRIALS = 200


@pytest.fixture(scope="module")
def workers(tmp_path_factory):
    """A process for each device, in the nodes' Python."""
    ((name, source),) = task.files().items()
    (program := tmp_path_factory.mktemp("training") / name).write_text(source)
    tree = downloads.debian_tree()
    python = [tree / "usr/bin/python3", "-B", "-W", "ignore", pytorch.STAND_IN / "worker.py"]
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    options["env"] = {"PYTHONPATH": str(pytorch.packages()), "PYTHONHOME": str(tree / "usr")}
    arguments = [program, "--kind", "cuda", "--precisions", "fp32", "--seconds", "0"]
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(subprocess.Popen([*python, bus, *arguments], **options)) for bus in BUSES]


def train(workers, flips):
    """Run the program once on each device. Return the workers' answers, and the devices that the product blames."""
    for index, worker in enumerate(workers):
        print(json.dumps(flips.get(index)), file=worker.stdin, flush=True)
    answers = [json.loads(worker.stdout.readline()) for worker in workers]
    devices = ({"name": bus, "address": f"0000:{bus}:00.0", "whole": True} for bus in BUSES)
    found = [runs.read("n1", device, answer["output"]) for device, answer in zip(devices, answers, strict=True)]
    results = comparison.compare(found)["n1"].results
    return answers, [(each.device, each.status.value) for each in results if each.status.value != "pass"]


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
