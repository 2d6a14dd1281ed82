"""ascend-dmi: the table of `-f`, and the tree of `--dg`.

The table is as operators have published it. The tree follows excerpts from Huawei's manuals, and nothing else passes.
"""

from __future__ import annotations

import re

from .._core.model import Fault
from ._report import NUMBER, Measurement, ToolReport, error_lines, gap, known, lines, unreadable

_ERROR = re.compile(r"^\[?(?:ERROR|Error)\b|Error code|\b[Ff]ailed to\b|error while loading shared libraries")
_HEADER = re.compile(r"Device Execute Times Duration\(ms\) T(?:FL)?OPS@\w+ Power\(W\)")
_ROW = re.compile(rf"(all|\d{{1,4}}(?:/\d{{1,4}})?) [\d,]+ {NUMBER} ({NUMBER}) (\S+)")
_BORDER = re.compile(r"-{20,}")
_GOOD = ("PASS", "HEALTH")
_BAD = ("FAIL", "GENERAL_WARN", "IMPORTANT_WARN", "EMERGENCY_WARN")
_SECTIONS = ("Hardware:", "Software:")


def parse(text: str) -> ToolReport:
    text_lines = lines(text)
    errors = error_lines("run", _ERROR, text_lines)
    if any(map(_HEADER.fullmatch, text_lines)):
        return _flops(text_lines, errors)
    start = next((index for index, line in enumerate(text_lines) if line in _SECTIONS), None)
    if start is not None:
        return _diagnosis(text_lines[start:], errors)
    return ToolReport(faults=tuple(errors)) if errors else unreadable("no table", "the output of ascend-dmi -f or --dg")


def _flops(text_lines: list[str], faults: list[Fault]) -> ToolReport:
    measurements = []
    for index in (index for index, line in enumerate(text_lines) if _HEADER.fullmatch(line)):
        above, body, below = [*text_lines[index + 1 : index + 4], "", "", ""][:3]
        if not (_BORDER.fullmatch(above) and (row := _ROW.fullmatch(body)) and _BORDER.fullmatch(below)):
            faults.append(gap("an incomplete table", "a row between two borders"))
            continue
        device = None if row[1] == "all" else row[1]
        unit = "GFLOP/s" if "TFLOPS" in text_lines[index] else "GOP/s"
        measurements.append(Measurement("compute", device, round(1000 * float(row[2]), 3), unit))
        if float(row[2]) <= 0:
            faults.append(Fault("compute", f"{row[2]} TFLOPS, expected more than 0", device))
    return ToolReport(tuple(measurements), tuple(faults))


def _items(text_lines: list[str]) -> dict[str, list[str]]:
    """Return the lines under each item of the tree. The first of them is its verdict."""
    items: dict[str, list[str]] = {}
    body: list[str] = []
    for line in text_lines:
        if line not in _SECTIONS and re.fullmatch(r"\w+:", line):
            body = items.setdefault(line[:-1], [])
        elif line not in _SECTIONS:
            body.append(line)
    return items


def _diagnosis(text_lines: list[str], faults: list[Fault]) -> ToolReport:
    items = _items(text_lines)
    outcomes = {item: "".join(body[:1]) for item, body in items.items()}
    warnings = []
    for item, outcome in outcomes.items():
        details = [line.lstrip("* ") for line in items[item][1:]]
        if outcome in _BAD:
            named = {found[1]: line for line in details if (found := re.match(r"Device (\d{1,4}):", line))}
            reasons = named or {None: "; ".join(details) or "no reason given"}
            faults += [Fault("test", f"{item}: {outcome}: {why:.300}", device) for device, why in reasons.items()]
        elif outcome == "SKIP":
            warnings.append(Fault("skipped", f"{item} does not apply to this product"))
        elif outcome not in _GOOD or any(line in _BAD for line in details):
            faults.append(gap(f"the verdict '{outcome:.40}' of {item}", "PASS, HEALTH, SKIP or a failure"))
    if not faults and not set(outcomes.values()) & set(_GOOD):
        faults.append(gap("no item that passed", "at least one"))
    tests = {item: outcome.lower()[:40] for item, outcome in outcomes.items()}
    return ToolReport(faults=tuple(faults), warnings=tuple(warnings), facts=known(tests=tests or None))
