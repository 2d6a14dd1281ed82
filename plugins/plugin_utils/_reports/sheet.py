"""CSV: one row for each result."""

from __future__ import annotations

import csv
import io
import re

from .digest import Digest
from .model import Report

_COLUMNS = ("host", "check", "device", "status", "summary", "value", "unit", "limit", "group", "next_step", "evidence")
# Where lists are separated by semicolons, a spreadsheet starts a cell after one, and after a line break.
_FORMULA = re.compile(r"""(^|[;\n])(?=[ "]*[=+\-@\t\r])""")


def _cell(value: object) -> object:
    """Return the value with a quote before whatever a spreadsheet would take for a formula."""
    return _FORMULA.sub(r"\1'", value) if isinstance(value, str) else value


def render(report: Report) -> str:
    out = io.StringIO()
    writer = csv.writer(out)
    writer.writerow(_COLUMNS)
    for result in Digest(report).results:
        row = vars(result) | {"status": result.status.value}
        writer.writerow(_cell(row[column]) for column in _COLUMNS)
    return out.getvalue()
