"""Reading what a run of burn_in.yml left."""

import json
import re

from tests.lab.kits import nvidia

AT_ONCE = {"accel_max_unavailable": "100%", "accel_max_unavailable_per_zone": "100%"}
NO_FABRIC = {"burn_in_skip": ["fabric"]}
IN_AN_IMAGE = {
    "burn_in_level": "standard",
    "burn_in_duration": "2s",
    "burn_in_skip": ["diagnostics", "all_reduce", "host", "fabric"],
    "burn_in_images": {"gpu_burn": nvidia.GPU_BURN},
}


def report(run):
    with open(re.search(r"^Report: (.*\.json)$", run.output, re.MULTILINE)[1]) as file:
        return json.load(file)


def results(run):
    return report(run)["results"]


def bad(run):
    return {(r["host"], r["device"], r["check"]) for r in results(run) if r["status"] not in ("pass", "warn")}


def label(fleet, name):
    return fleet.node(name)["metadata"]["labels"].get("accel.nodes/burn-in")
