"""perftest's bandwidth and latency programs, as text or JSON. A slow link exits 0.

Formats and messages: linux-rdma/perftest@00b55b6 src/.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable

from .._core.model import Fault
from ._report import Measurement, ToolReport, cut_short, error_lines, gap, known, lines, number, unknown_layout

# What perftest calls MB/sec has always been MiB/s.
_MIB_TO_GIGABITS = 8 * 2**20 / 1e9
_ERROR = re.compile(
    r"[cC]ompletion with (?:[eE]rror|(?:wc_)?flags mismatch)|Failed(?: status| wr_id|:| to )|Couldn't |Unable to "
    r"|Did not get Message|^Error\b|Test exited with Error|Problems? (?:with warm up|in resolving)|^failed to create mr"
    r"|No IB devices|Did not detect devices|IB device \S+ not found|Port number \d+ state is"
    r"|Bad wc status|^[pP]oll .*CQ |[uU]nexpected CM event|bad event waiting|times ADDR_ERROR"
    r"|Incompatibility issue with GID|VALIDATION: (?:FAILED|ERROR)"
    r"|^(?:Function )?(?:rdma|ibv)_\w+ failed|^accept\(\) failed|^Post send failed|^Execution of \S+ has failed"
    r"|^(?:cu|hip)[A-Z]\w+(?:\(\d?\))? (?:error=|returned |failed)|^No such device ID"
)
_WARNING = re.compile(r"^(?:libibverbs: )?Warning: |^VALIDATION: WARNING")
_NOT_RUN = re.compile(
    r"Parser function exited|(?:not|n't) supported|does not support|[uU]nsupported|not compatible with"
)
_COLUMN = re.compile(r"(?:BW |MsgRate (?=Port)|tps )?[#\w.%]+(?: percentile)?(?:\[[^]]*\])?")
_JSON_FIELD = re.compile(r'"?([\w.]+)"? ?: "?([^",{]+)"?,?')
_JSON_COLUMNS = {"MsgSize": "#bytes", "BW_average": "BW average", "percentile_99": "99% percentile"}
_LATENCIES = {"latency": "t_avg", "latency_typical": "t_typical", "latency_p99": "99% percentile"}

_Row = dict[str, float]


def parse_bandwidth(text: str) -> ToolReport:
    return _parse(text, _bandwidth, "bandwidth")


def parse_latency(text: str) -> ToolReport:
    return _parse(text, _latency, "latency")


def _parse(text: str, figures: Callable[[_Row], list[tuple[str, float, str]]], kind: str) -> ToolReport:
    text_lines = lines(text)
    rows, gaps = _json_rows(text_lines) if "test_info" in text else _table_rows(text_lines)
    said = [line for line in text_lines if not _WARNING.match(line)]
    faults = [*error_lines("run", _ERROR, said), *gaps]
    joined = "\n".join(text_lines)

    def setting(name: str) -> str | None:
        found = re.search(rf'\b{name}"? ?: "?([\w.-]+)', joined)
        return found[1] if found else None

    device = setting("Device")
    # A loopback test prints the server's row as well as the client's.
    measurements = dict.fromkeys(
        Measurement(name, device, value, unit, int(row["#bytes"]))
        for row in sorted(rows, key=lambda row: row["#bytes"])
        for name, value, unit in figures(row)
    )
    headline = [measurement for measurement in measurements if measurement.name == kind]
    if rows and not any(_bandwidth(row) or _latency(row) for row in rows):
        faults.append(unknown_layout("a column of average bandwidth or latency"))
    elif not headline:
        faults += [cut_short(line) for line in dict.fromkeys(said) if _NOT_RUN.search(line)]
        faults.append(gap(f"no {kind} result", "the client's table of results"))
    elif headline[-1].value <= 0:
        faults.append(Fault(kind, f"the {kind} is 0, expected more; check the link and the options", device))
    facts = known(
        link_layer={"IB": "InfiniBand"}.get(setting("Link[ _]type") or "", setting("Link[ _]type")),
        mtu=number(setting("Mtu")),
        gid_index=number(setting("GID[ _]index")),
        bidirectional="Bidirectional" in joined,
    )
    return ToolReport(tuple(measurements), tuple(faults), tuple(error_lines("log", _WARNING, text_lines)), facts)


def _table_rows(text_lines: list[str]) -> tuple[list[_Row], list[Fault]]:
    header: list[str] = []
    rows, gaps = [], []
    is_open = False
    for line in text_lines:
        if line.startswith("#bytes"):
            header = _COLUMN.findall(line.replace("[usec]", "").replace("[Mpps]", ""))
            is_open = True
        elif line.startswith("---"):
            is_open = False
        elif header and line[0].isdigit():
            values = [value for cell in line.split() if (value := number(cell)) is not None]
            if len(values) == len(header) == len(line.split()):
                rows.append(dict(zip(header, values, strict=True)))
            else:
                gaps.append(gap(f"the row '{line[:80]}'", f"{len(header)} numbers"))
            is_open = True
    if is_open:
        gaps.append(gap("a table that does not end", "a closing line of dashes"))
    return rows, gaps


def _json_rows(text_lines: list[str]) -> tuple[list[_Row], list[Fault]]:
    """Read the JSON line by line, because releases before 24.01 write something that only resembles JSON."""
    row = {}
    for line in text_lines:
        if (found := _JSON_FIELD.fullmatch(line)) and (value := number(found[2])) is not None:
            row[_JSON_COLUMNS.get(found[1], found[1])] = value
    text = "".join(text_lines)
    if "#bytes" not in row or text.count("{") != text.count("}"):
        return [], [gap("incomplete JSON", "test_info and results")]
    return [row], []


def _bandwidth(row: _Row) -> list[tuple[str, float, str]]:
    """Return the average, in Gb/s. The peak is 0 in timed runs."""
    for column, value in row.items():
        if not column.startswith("BW average"):
            continue
        # JSON names no unit, and a server can print Gb/s under MB/sec. The message rate tells which it is.
        implied = row.get("MsgRate", 0) * row["#bytes"] * 8 / 1000
        if "[Gb/sec]" in column or math.isclose(value, implied, rel_tol=0.1, abs_tol=0.005):
            return [("bandwidth", value, "Gb/s")]
        converted = value * _MIB_TO_GIGABITS
        if column.endswith(("[MB/sec]", "[MiB/sec]")) or math.isclose(converted, implied, rel_tol=0.1):
            return [("bandwidth", round(converted, 4), "Gb/s")]
    return []


def _latency(row: _Row) -> list[tuple[str, float, str]]:
    if "t_avg" not in row and "t_typical" in row:  # Old builds print no average.
        row = {**row, "t_avg": row["t_typical"]}
    return [(name, row[column], "us") for name, column in _LATENCIES.items() if column in row]
