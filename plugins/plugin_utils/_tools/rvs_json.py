"""The file of `rvs -j`, from ROCm 6.4 on (ROCm/ROCmValidationSuite@21584e1 docs/schemas). Every value is a string."""

from __future__ import annotations

from .._core.model import Fault
from ._report import Measurement, ToolReport, gap, json_document, mapping, measured, number, sequence, unreadable


def _flattened(row: dict[str, object]) -> list[dict[str, object]]:
    """Return a GPU's row, or one for each of its kernels where babel nests those."""
    return [row | mapping(kernel) for kernel in sequence(row.get("results"))] or [row]


def _copy_rate(row: dict[str, object]) -> float | None:
    for key, size in (("mbytes_per_sec", 10**6), ("mibytes_per_sec", 2**20)):
        if row.get("subtest") == "Copy" and (rate := number(row.get(key))) is not None:
            return round(rate * size / 1e9, 3)
    return None


def _figures(device: str | None, row: dict[str, object]) -> list[Measurement]:
    return measured(
        device,
        [
            ("compute", number(row.get("gflops")), "GFLOP/s"),
            ("power", number(row.get("averagepower")), "W"),
            ("memory_bandwidth", _copy_rate(row), "GB/s"),
        ],
    )


def parse(text: str) -> ToolReport:
    modules = {name: actions for name, actions in mapping(json_document(text)).items() if name != "version"}
    if not modules:
        return unreadable("no module", "the JSON of rvs -j")
    measurements: list[Measurement] = []
    faults, warnings = [], []
    for module, actions in modules.items():
        for action, rows in mapping(actions).items() or [(module, None)]:
            results = [row for row in map(mapping, sequence(rows)) if row.keys() & {"pass", "err", "gpu_id"}]
            if not results or len(results) != len(sequence(rows)):
                faults.append(gap(f"no results of {action:.60}", "a verdict for each GPU"))
            for row in (each for result in results for each in _flattened(result)):
                device = next((f"{row[key]!s:.20}".strip() for key in ("gpu_id", "dstgpu") if key in row), None)
                measurements += _figures(device, row)
                if row.get("pass") == "false" or "err" in row:
                    faults.append(
                        Fault("action", f"{action:.60} failed: {row.get('err', 'pass is false')!s:.200}", device)
                    )
                elif row.get("pass") != "true":
                    faults.append(gap(f"no verdict of {action:.60}", "true or false", device))
                if number(row.get("target")) == 0:
                    warnings.append(Fault("target", f"{action:.60} has a target of 0 GFLOP/s, which any GPU meets"))
    return ToolReport(tuple(measurements), tuple(faults), tuple(warnings))
