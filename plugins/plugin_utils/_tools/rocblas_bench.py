"""rocblas-bench: a CSV header and a row for each problem."""

from __future__ import annotations

import re

from .._core.model import Fault
from ._report import Measurement, ToolReport, error_lines, gap, lines, number
from ._rocm_errors import ROCM_RUNTIME_ERROR

_COLUMN = "rocblas-Gflops"
# ROCm/rocBLAS@b520bc8 clients/include/rocblas_test.hpp and clients/common/utility.cpp.
_ERROR = re.compile(
    r"rocblas_status_(?!success)|hipError|^error: |^(?:Query|Set) device error|^Invalid (?:Device ID|value for)"
    rf"|{ROCM_RUNTIME_ERROR}"
)


def parse(text: str) -> ToolReport:
    text_lines = lines(text)
    faults = error_lines("run", _ERROR, text_lines)
    rows = [[cell.strip() for cell in line.split(",")] for line in text_lines]
    measurements = []
    for header, row in zip(rows, [*rows[1:], []], strict=False):
        if _COLUMN not in header:
            continue
        value = number(row[header.index(_COLUMN)]) if len(row) == len(header) and row[-1] else None
        if value is None:
            faults.append(gap("a header without a complete row", f"a value for {_COLUMN}"))
            continue
        measurements.append(Measurement("compute", None, value, "GFLOP/s"))
        if value <= 0:
            faults.append(Fault("compute", f"{value} GFLOP/s, expected more than 0; read the kernel log"))
    if not measurements and not faults:
        faults.append(gap("no result", f"a CSV table with the column {_COLUMN}"))
    return ToolReport(tuple(measurements), tuple(faults))
