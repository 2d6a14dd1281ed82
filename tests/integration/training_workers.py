"""The training program on stand-in devices that need no lab, whose processes serve for many runs."""

import contextlib
import json
import subprocess

from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.burn_in.training import comparison, runs, task

from tests.lab import downloads, pytorch

BUSES = ("11", "12", "13", "14")


@contextlib.contextmanager
def started(directory):
    """Give a process for each device, in the nodes' Python."""
    ((name, source),) = task.files().items()
    (program := directory / name).write_text(source)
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
