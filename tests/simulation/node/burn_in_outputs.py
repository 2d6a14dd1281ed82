"""What some of the load tools print, in the layouts of the lab's stand-ins. All figures are synthetic."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence

from .shell import unknown

Devices = Sequence[Mapping]


def _rvs(task: Mapping, devices: Devices) -> str:
    head = "[RESULT] [ 0.1] Action name :gst\n[RESULT] [ 0.2] Module name :gst\n"
    gpu, figure = devices[0]["handle"], 72000 if devices[0]["model"] == "MI300X" else 31200
    return f"{head}[RESULT] [ 1.0] [gst] [GPU:: {gpu}] GFLOPS {figure} Target GFLOPS: 0 met: TRUE\n"


def _dcgmi(task: Mapping, devices: Devices) -> str:
    figures = {
        "pcie": "Host to GPU bandwidth:\t\t54.20 GB/s",
        "diagnostic": "GPU {} calculated at approximately 51000.00 gigaflops",
    }

    def result(test: str, index: int) -> dict:
        info = [figures.get(test, "").format(index)]
        return {"entity_group": "GPU", "entity_id": index, "info": info, "status": "Pass"}

    tests = [{"name": name, "results": [result(name, each["index"]) for each in devices]} for name in task["tests"]]
    return json.dumps({"DCGM Diagnostic": {"test_categories": [{"category": "Hardware", "tests": tests}]}}, indent=1)


def _ascend_dmi(task: Mapping, devices: Devices) -> str:
    if task["check"] == "diagnostics":
        return "Hardware:\n    driver:\n        HEALTH\n    hbm:\n        PASS\nSoftware:\n    cann:\n        PASS\n"
    label = devices[0]["handle"] if task["near"] else "all"
    border, header = "-" * 72, "  Device      Execute Times     Duration(ms)    TFLOPS@FP16     Power(W)"
    row = f"  {label:<12}360000000         1702            {313 * len(devices):.3f}      206.625015"
    return "\n".join([border, header, border, row, border, ""])


def _stress_ng(task: Mapping, _: Devices) -> str:
    lines = (
        "info:  [7] dispatching hogs: 2 cpu, 2 vm",
        "metrc: [7] cpu 1441 1.00 1.00 0.00 1435.29 1437.91",
        "metrc: [7] vm 21504 0.90 0.46 0.45 23778.59 23889.78",
        f"info:  [7] successful run completed in {task['seconds']}.01s",
    )
    return "".join(f"stress-ng: {line}\n" for line in lines)


def _gpu_burn(_task: Mapping, _: Devices) -> str:
    return "100.0%  proc'd: 2261 (51000 Gflop/s)   errors: 0   temps: 58 C \r\ndone\n\nTested 1 GPUs:\n\tGPU 0: OK\n"


def _pytorch(_task: Mapping, devices: Devices) -> str:
    quirk = devices[0].get("quirk", "")
    right, wrong = ["a1", "a2", "a3"], ["a1", "b2", "b3"]
    outcomes = [{"steps": wrong if quirk == "wrong" else right, "repeats": 9}]
    outcomes += [{"steps": wrong, "repeats": 1}] if quirk == "erratic" else []
    seconds = 0.2 / (0.85 if quirk == "slow" else 1)
    trial = {"repeats": sum(each["repeats"] for each in outcomes), "outcomes": outcomes, "not_finite": None}
    precisions = {"fp32": trial | {"median": seconds, "p99": 1.02 * seconds}}
    result = {"platform": "PyTorch 2.11.0", "pci": [None, None], "inputs": "i0", "precisions": precisions}
    return f"training result: {json.dumps(result)}\n"


_TOOLS = {"rvs": _rvs, "dcgmi": _dcgmi, "ascend-dmi": _ascend_dmi, "stress-ng": _stress_ng}
_TOOLS |= {"gpu_burn": _gpu_burn, "pytorch": _pytorch}


def of_task(task: Mapping, devices: Devices) -> str:
    """Return the output of a task that went well on these devices."""
    if task["tool"] not in _TOOLS or task["image"]:
        raise unknown(task["script"])
    return _TOOLS[task["tool"]](task, devices)


def counters(vendor: str, devices: Devices) -> dict:
    """Return what `sensors.counters` would for devices without errors."""
    files, reports = {each["address"]: {} for each in devices}, []
    if vendor == "amd":
        files = {address: {"umc_err_count": "ue: 0\nce: 0", "pcie_replay_count": "0"} for address in files}
    elif vendor == "nvidia":
        counts = "<dram_correctable>0</dram_correctable><dram_uncorrectable>0</dram_uncorrectable>"
        gpus = (f'<gpu id="0000{each}"><ecc_errors><volatile>{counts}</volatile></ecc_errors></gpu>' for each in files)
        reports = [f"<nvidia_smi_log><attached_gpus>{len(files)}</attached_gpus>{''.join(gpus)}</nvidia_smi_log>"]
    return {"files": files, "reports": reports, "ports": {}}
