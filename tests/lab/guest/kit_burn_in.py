"""What burn-in reads around its load, and the faults that show only under load."""

from __future__ import annotations

import fcntl
import json
import time
from dataclasses import asdict, replace
from typing import TYPE_CHECKING

from . import gpus
from .model import RUNTIME, SHARED, Boot, Fault, Machine, load_faults

if TYPE_CHECKING:
    from .hardware import Hardware

FAULT_KINDS = (
    # What the load tools print. The first five take the per cent that is left.
    *("slow", "slow-once", "slow-host-link", "slow-all-reduce", "slow-memory"),
    *("wrong-results", "memory-errors", "diagnostic-fails", "load-garbled"),
    # What PyTorch computes. The first takes a seed, and the last the per cent that is left.
    *("bit-flip", "always-wrong", "wrong-library", "slow-training"),
    # AMD's sysfs and kernel log. NVIDIA's and Ascend's kits have their own.
    *("hot", "no-sensor", "pcie-replays", "xgmi-errors", "throttled"),
    "under-load",  # its value is KIND or KIND=VALUE: the fault that the first load brings on
)
_WARNING = 4
# `log_thermal_throttling_event` in amdgpu's aldebaran_ppt.c and smu_v13_0_6_ppt.c: freebsd/drm-kmod@129bf0f.
_THROTTLED = {
    0x740F: "WARN: GPU thermal throttling temperature reached, expect performance decrease. HBM.",
    0x74A1: "WARN: GPU is throttled, expect performance decrease. HBM.",
}


def show(hardware: Hardware, machine: Machine, boot: Boot, faults: list[Fault]) -> None:
    for gpu in gpus.on_the_bus(machine, faults) if machine.has_amd and boot.driver else ():
        own = of_device(machine, faults, gpu.index)
        path = next(name for name in hardware.files if name.endswith(f"/{gpu.address}/vendor")).rpartition("/")[0]
        junction = 1000 * (int(own["hot"] or 104) if "hot" in own else 58 + gpu.index)
        if "no-sensor" not in own:
            edge = {"temp1_label": "edge", "temp1_input": 41000, "temp1_crit": 100000}
            spot = {"temp2_label": "junction", "temp2_input": junction, "temp2_crit": 100000}
            hardware.put(f"{path}/hwmon/hwmon{gpu.index + 2}", {"name": "amdgpu", **edge, **spot})
        if "pcie-replays" in own:
            hardware.put(path, {"pcie_replay_count": own["pcie-replays"] or 500})
        if "xgmi-errors" in own:
            hardware.put(path, gpu.model.ras_counts("xgmi_wafl", ce=9))
        if "throttled" in own:
            hardware.log.append((_WARNING, f"amdgpu {gpu.address}: amdgpu: {_THROTTLED[gpu.model.device_id]}"))


def of_device(machine: Machine, faults: list[Fault], index: int) -> dict[str, str]:
    return {fault.kind: fault.value for fault in faults if fault.gpu % machine.gpu_count == index}


def begin_load() -> None:
    from . import present  # it imports this module

    with (RUNTIME / "load.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        faults = load_faults()
        if any(fault.kind == "under-load" for fault in faults):
            for index, fault in enumerate(faults):
                if fault.kind == "under-load":
                    kind, _, value = fault.value.partition("=")
                    faults[index] = replace(fault, kind=kind, value=value)
            draft = SHARED / f"faults.{time.time_ns()}"
            draft.write_text(json.dumps([asdict(fault) for fault in faults]))
            draft.replace(SHARED / "faults.json")
            present.refresh()
