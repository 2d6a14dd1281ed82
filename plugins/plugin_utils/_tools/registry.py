"""Picks a parser by program name, and gives its report the shape of the `tool_result` filter."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict
from difflib import get_close_matches

from ...module_utils._errors import Refusal
from .._core.model import Fault
from . import (
    amd_smi,
    ascend_dmi,
    ascend_files,
    collectives,
    dcgmi,
    dkms,
    fabricmanager,
    gpu_burn,
    hccn_tool,
    kernel_log,
    lspci,
    npu_smi,
    nvidia_smi,
    ofed_info,
    perftest,
    rdma_ports,
    rocblas_bench,
    rocm_smi,
    rocminfo,
    rvs,
    stress_ng,
)
from ._prefixes import Reader
from ._report import UNREADABLE, ToolReport, clean, unreadable

MAX_CHARACTERS = 32 * 2**20
MAX_FINDINGS = 200

PARSERS: dict[str, Callable[[str], ToolReport]] = {
    "all_reduce_perf": collectives.parse,
    "all_reduce_test": collectives.parse,
    "amd-smi": amd_smi.parse,
    "ascend-dmi": ascend_dmi.parse,
    "ascend_install.info": ascend_files.parse_install,
    "ascend_toolkit_install.info": ascend_files.parse_version,
    "dcgmi": dcgmi.parse,
    "dkms": dkms.parse,
    "dmesg": kernel_log.parse,
    "gpu_burn": gpu_burn.parse,
    "hccn.conf": ascend_files.parse_hccn,
    "hccn_tool": hccn_tool.parse,
    "ib_read_bw": perftest.parse_bandwidth,
    "ib_read_lat": perftest.parse_latency,
    "ib_send_bw": perftest.parse_bandwidth,
    "ib_send_lat": perftest.parse_latency,
    "ib_write_bw": perftest.parse_bandwidth,
    "ib_write_lat": perftest.parse_latency,
    "ibstat": rdma_ports.parse_ibstat,
    "ibv_devinfo": rdma_ports.parse_ibv_devinfo,
    "lspci": lspci.parse,
    "npu-smi": npu_smi.parse,
    "nv-fabricmanager": fabricmanager.parse,
    "nvidia-smi": nvidia_smi.parse,
    "ofed_info": ofed_info.parse,
    "rocblas-bench": rocblas_bench.parse,
    "rocm-smi": rocm_smi.parse,
    "rocminfo": rocminfo.parse,
    "rvs": rvs.parse,
    "stress-ng": stress_ng.parse,
    "version.info": ascend_files.parse_version,
}


def parse(text: object, tool: object) -> ToolReport:
    """Return the report of a tool's output. Bad output gives an unreadable report; only a bad call is refused."""
    if not isinstance(tool, str) or tool not in PARSERS:
        near = get_close_matches(str(tool)[:60], PARSERS, n=1)
        raise Refusal(
            f"tool_result does not know the tool {tool!r:.60}",
            f"one of {', '.join(PARSERS)}",
            f"Use {near[0]} if that is what you meant" if near else "Pass the program's name without its path",
        )
    if not isinstance(text, str):
        raise Refusal(f"tool_result got {text!r:.60}", f"the text that {tool} printed", "Pass the task's `stdout`")
    if len(text) > MAX_CHARACTERS:
        raise Refusal(
            f"tool_result got {len(text)} characters of {tool} output",
            f"at most {MAX_CHARACTERS}",
            "Run the tool for less time or with less logging",
        )
    cleaned = clean(text)
    if not cleaned.strip():
        return unreadable("no output", f"the text that {tool} prints")
    leads = collectives.has_table if PARSERS[tool] is collectives.parse else None
    return Reader(tool, PARSERS[tool], leads).read(cleaned)


def tool_result(text: object, tool: object) -> dict[str, object]:
    """Return the report of a tool's output as plain data."""
    report = parse(text, tool)
    return {
        "status": report.status,
        "measurements": [asdict(measurement) for measurement in report.measurements],
        "faults": _findings(report.faults),
        "warnings": _findings(report.warnings),
        "facts": report.facts,
        "devices": report.devices,
    }


def _findings(findings: tuple[Fault, ...]) -> list[dict[str, object]]:
    """Return each finding once, with what the tool reported ahead of what could not be read."""
    ordered = sorted(dict.fromkeys(findings), key=lambda finding: finding.check == UNREADABLE)
    return [{"check": each.check, "message": each.message, "device": each.device} for each in ordered[:MAX_FINDINGS]]
