"""rocminfo. It prints its closing line and exits 0 even when it finds no GPU."""

from __future__ import annotations

import re
from dataclasses import dataclass

from .._core.model import Fault
from ._report import Measurement, ToolReport, error_lines, gap, lines, measured, number

# ROCm/rocminfo rocminfo.cc
_ERROR = re.compile(r"ROCk module is NOT|Unable to open /dev/kfd|Call returned |HSA_STATUS_ERROR")
_FAILED_CALL = re.compile(r"hsa api call failure")  # it says where, and the next line says why
_LOADED = re.compile(r"ROCk module (?:version (\S+) )?is loaded")
_AGENT = re.compile(r"Agent (\d{1,6})")
_GFX = re.compile(r"gfx[0-9a-f]{3,4}")


@dataclass(frozen=True)
class Agent:
    """A processor or a GPU, as rocminfo lists it. `location_id` is its BDFID."""

    number: int
    kind: str
    name: str
    marketing_name: str
    location_id: float | None
    compute_units: float | None


def agents(text: str) -> list[Agent]:
    """Return the agents in the order of the output, damaged ones too."""
    blocks: list[tuple[int, dict[str, str]]] = []
    for line in lines(text):
        if heading := _AGENT.fullmatch(line):
            blocks.append((int(heading[1]), {}))
        elif blocks:
            key, _, value = line.partition(":")
            blocks[-1][1].setdefault(key, value.strip())  # Each ISA further down has a Name too.
    return [
        Agent(
            number=index,
            kind=fields.get("Device Type", ""),
            name=fields.get("Name", ""),
            marketing_name=fields.get("Marketing Name", ""),
            location_id=number(fields.get("BDFID")),
            compute_units=number(fields.get("Compute Unit")),
        )
        for index, fields in blocks
    ]


def parse(text: str) -> ToolReport:
    text_lines = lines(text)
    if errors := error_lines("driver", _ERROR, text_lines) or error_lines("driver", _FAILED_CALL, text_lines):
        return ToolReport(faults=tuple(errors))
    found = agents(text)
    gpus = {str(index): gpu for index, gpu in enumerate(agent for agent in found if agent.kind == "GPU")}
    faults = []
    if not found or "*** Done ***" not in text_lines:
        faults.append(gap("no complete list of agents", "agents followed by '*** Done ***'"))
    elif [agent.number for agent in found] != list(range(1, len(found) + 1)) or not all(map(_is_whole, found)):
        faults.append(gap("a damaged list of agents", "numbered agents, each with a name and a device type"))
    elif not gpus:
        faults.append(Fault("count", "rocminfo lists no GPU, expected at least one; read the kernel log"))
    measurements = [Measurement("device_count", None, len(gpus), "count")] if found else []
    for device, gpu in gpus.items():
        measurements += measured(device, [("compute_units", gpu.compute_units, "count")])
    loaded = _LOADED.search(text)
    return ToolReport(
        measurements=tuple(measurements),
        faults=tuple(faults),
        facts={"driver_version": loaded[1]} if loaded and loaded[1] else {},
        devices={device: {"model": gpu.marketing_name, "gfx": gpu.name} for device, gpu in gpus.items()},
    )


def _is_whole(agent: Agent) -> bool:
    if agent.kind == "GPU" or _GFX.fullmatch(agent.name):
        return agent.kind == "GPU" and bool(_GFX.fullmatch(agent.name))
    return agent.kind in ("CPU", "DSP", "AIE")
