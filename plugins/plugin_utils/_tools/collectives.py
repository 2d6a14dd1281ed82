"""All-reduce benchmarks: nccl-tests, rccl-tests and Huawei's hccl_test.

A slow run exits 0 and prints OK, and the footer's average covers every size. Judge the row of one large size.
"""

from __future__ import annotations

import re
from dataclasses import replace

from .._core.model import Fault
from ._report import (
    NUMBER,
    Measurement,
    ToolReport,
    cut_short,
    error_lines,
    gap,
    known,
    lines,
    measured,
    number,
    unknown_layout,
)

# NVIDIA/nccl-tests@a0b82b2 and ROCm/rccl-tests@ae3e635 src/; hicann/oam-tools docs/zh/hccl_test.
_ERROR = re.compile(
    r"Test (?:\w+ )?failure|Test timeout|Hip error: |Invalid number of GPUs|The number of requested GPUs"
    r"|hccl interface return err|acl interface return err|This is an error in"
)
_NOT_RUN = re.compile(
    r"^invalid (?:sizes?|option) |Incompatible NCCL versions|is not supported by this test|^This test requires "
    r"|(?:[dD]evice ?[iI]mplementation|Option -V).* requires |^device_cta_count "
    r"|: command not found|error while loading shared libraries"
)
_REMARK = re.compile(r"^# Reducing maxBytes|^invalid \w+ .*defaulting to|^# error: | NCCL WARN ")
_MOST_REMARKS = 10
# The first cells of a row are printed before its work, and so before whatever the library logs on the way.
_ROW_START = re.compile(r"(\d+ \d+ [a-z]\w* [a-z]+ -1)(?:\S.* NCCL (?:INFO|WARN) .*)?")
_ROW_END = re.compile(rf"{NUMBER} {NUMBER} {NUMBER} (?:{NUMBER}|N/A)(?: .*)?")
_FIRST_RANK = re.compile(r"# Rank 0 .*Pid (\d+) on (\S+) ")
_ROW = re.compile(r"\d+ \d+ [a-z]")
_OUT_OF_BOUNDS = re.compile(r"# Out of bounds values ?: (\d+) (OK|FAILED)")
_AVERAGE = re.compile(rf"# Avg bus bandwidth ?: ({NUMBER})(?: (OK|FAILED))?$")
_HCCL_ROW = re.compile(rf"(\d{{1,20}}) ?\| ?({NUMBER}) ?\| ?({NUMBER}) ?\| ?(success|failed|NULL)")
_UNCHECKED = Fault("data", "the results were not checked for wrong values; run with -c 1")


def has_table(text: str) -> bool:
    """Return whether this is the output of a job's first rank."""
    return "busbw" in text or "data_size(Bytes)" in text


def parse(text: str) -> ToolReport:
    text_lines = lines(text)
    report = _hccl(text_lines) if "data_size(Bytes)" in text or "the minbytes is" in text else _nccl(text_lines)
    faults = error_lines("run", _ERROR, text_lines)
    rates = [figure for figure in report.measurements if figure.name == "algorithm_bandwidth"]
    if rates and rates[-1].value <= 0 and (rates[-1].size or 0) >= 2**20:
        faults.append(Fault("bandwidth", f"0 GB/s at {rates[-1].size} bytes, expected more; check the fabric"))
    faults += [cut_short(line) for line in dict.fromkeys(text_lines) if _NOT_RUN.search(line)]
    remarks = error_lines("log", _REMARK, text_lines)[:_MOST_REMARKS]
    return replace(report, faults=(*faults, *report.faults), warnings=(*report.warnings, *remarks))


def _whole_rows(text_lines: list[str]) -> list[str]:
    """Join each row that a line of the library's log has cut in two."""
    joined: list[str] = []
    start = None
    for line in text_lines:
        if found := _ROW_START.fullmatch(line):
            start = len(joined)
            joined.append(found[1])
        elif start is not None and _ROW_END.fullmatch(line):
            joined[start] += f" {line}"
            start = None
        else:
            joined.append(line)
    return joined


def _separate_runs(text_lines: list[str]) -> list[Fault]:
    """Find the many first ranks of a program built without MPI. A job that is repeated has them in turn."""
    firsts: dict[tuple[str, str], None] = {}
    ended = 0
    overlap = False
    for line in text_lines:
        if found := _FIRST_RANK.match(line):
            firsts[found[1], found[2]] = None
            overlap |= len(firsts) > ended + 1
        ended += bool(_AVERAGE.match(line))
    if len({host for _, host in firsts}) > 1 or (overlap and ended > 1):
        found_text = f"{len(firsts)} processes were each rank 0 and ran alone"
        return [Fault("ranks", f"{found_text}, expected one job; build the program with MPI=1 for the launcher's MPI")]
    return [gap(f"{len(firsts)} runs and {ended} footers", "a footer for each")] if len(firsts) > ended > 0 else []


def _nccl_table(text_lines: list[str]) -> ToolReport | None:
    """Return what the rows of the table say, or None if there is no heading with the known columns."""
    header: list[str] = []
    measurements, faults, warnings = [], [], []
    for line in _whole_rows(text_lines):
        if line.startswith("# size ") and "busbw" in line:
            header = line.split()[1:]
        elif header and _ROW.match(line):
            cells = list(zip(header, line.split(), strict=False))
            figures = _nccl_figures(cells) if len(cells) == len(header) else None
            if figures is None:
                faults.append(gap(f"the row '{line[:80]}'", f"{len(header)} columns"))
                continue
            measurements += figures
            # Old releases have an `error` column of rounding differences instead, which the footer judges.
            wrong = [cell for column, cell in cells if column == "#wrong"]
            if any(cell != "N/A" and number(cell) != 0 for cell in wrong):
                faults.append(Fault("data", f"wrong values at {cells[0][1]} bytes, expected none; test each GPU"))
            if any(cell == "N/A" for column, cell in cells if column in ("#wrong", "error")):
                warnings.append(_UNCHECKED)
    return ToolReport(tuple(measurements), tuple(faults), tuple(warnings)) if header else None


def _nccl_footer_faults(text_lines: list[str], table: ToolReport | None) -> list[Fault]:
    """Return what the footers object to, after a gap if they or the table are missing."""
    faults = []
    bounds = [found for line in text_lines if (found := _OUT_OF_BOUNDS.match(line))]
    averages = [found for line in text_lines if (found := _AVERAGE.match(line))]
    if bounds and averages and table is None:
        faults.append(unknown_layout("a table with the columns size and busbw"))
    elif not (table and table.measurements and bounds and averages) or text_lines[-1].startswith(
        "# Collective test starting"
    ):
        faults.append(gap("no complete table", "rows followed by 'Out of bounds values' and 'Avg bus bandwidth'"))
    faults += [
        Fault("data", f"{found[1]} values out of bounds, expected none; test each GPU")
        for found in bounds
        if found[1] != "0" or found[2] != "OK"
    ]
    faults += [
        Fault("bandwidth", f"the average of {found[1]} GB/s is below the run's own minimum; check the fabric")
        for found in averages
        if found[2] == "FAILED"
    ]
    return faults


def _nccl(text_lines: list[str]) -> ToolReport:
    table = _nccl_table(text_lines)
    rows = table or ToolReport()
    averages = [float(found[1]) for line in text_lines if (found := _AVERAGE.match(line))]
    text = "\n".join(text_lines)
    asked = re.search(r"# nThread (\d{1,4}) nGpus (\d{1,4}) ", text)
    ranks = max(len(set(re.findall(r"# Rank (\d+) ", text))), int(asked[1]) * int(asked[2]) if asked else 0)
    alone = [Fault("ranks", "one rank ran alone, so no link was measured")] if ranks == 1 else []
    version = re.search(r"[NR]CCL version ?:? (\d[\d.]*)", text)
    return ToolReport(
        (
            *measured(None, [("device_count", ranks or None, "count")]),
            *rows.measurements,
            *(Measurement("bus_bandwidth_average", None, average, "GB/s") for average in averages),
        ),
        (*_separate_runs(text_lines), *rows.faults, *_nccl_footer_faults(text_lines, table)),
        (*rows.warnings, *alone),
        known(version=version[1] if version else None),
    )


def _nccl_figures(cells: list[tuple[str, str]]) -> list[Measurement] | None:
    """Return a row's figures, or None if one is no number. Each column comes twice: out of place, then in place."""
    size = number(cells[0][1])
    figures = []
    for columns, name, unit in (
        (("busbw",), "bus_bandwidth", "GB/s"),
        (("algbw",), "algorithm_bandwidth", "GB/s"),
        (("time", "cputime"), "latency", "us"),
    ):
        values = [number(cell) for column, cell in cells if column in columns]
        for suffix, value in zip(("", "_in_place"), values, strict=False):
            if value is None or size is None:
                return None
            figures.append(Measurement(name + suffix, None, value, unit, int(size)))
    return figures


def _hccl(text_lines: list[str]) -> ToolReport:
    body = [line for line in text_lines if line[0].isdigit() and "|" in line]
    rows = [row for line in body if (row := _HCCL_ROW.fullmatch(line))]
    faults = [
        Fault("data", f"the check failed at {row[1]} bytes, expected success; test each NPU")
        for row in rows
        if row[4] == "failed"
    ]
    largest = re.search(r"maxbytes is (\d{1,20})", "\n".join(text_lines))
    if len(rows) != len(body) or not _reaches([int(row[1]) for row in rows], int(largest[1]) if largest else 0):
        faults.append(gap("no complete table", "a row for each size up to maxbytes"))
    measurements = [
        Measurement(name, None, float(value), unit, int(row[1]))
        for row in rows
        for name, value, unit in (("algorithm_bandwidth", row[3], "GB/s"), ("latency", row[2], "us"))
    ]
    return ToolReport(tuple(measurements), tuple(faults), tuple(_UNCHECKED for row in rows if row[4] == "NULL"))


def _reaches(sizes: list[int], largest: int) -> bool:
    """Return whether a sweep is over: its next step, by sum or by factor, would pass the limit.

    hccl_test has no footer that would tell.
    """
    if len(sizes) < 3 or not sizes[-2]:
        return bool(sizes) and sizes[-1] >= largest
    first, second, last = sizes[-3:]
    following = 2 * last - second if last - second == second - first else last * last // second
    return last >= largest or following > largest
