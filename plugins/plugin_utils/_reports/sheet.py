"""CSV: one row for each result."""

from __future__ import annotations

import csv
import re
from typing import TextIO

from .digest import Digest
from .model import by_name

_COLUMNS = ("host", "check", "device", "status", "summary", "value", "unit", "limit", "group", "next_step", "evidence")
# Where lists are separated by semicolons, a spreadsheet starts a cell after one, and after a line break.
_FORMULA = re.compile(r"""(^|[;\n])(?=[ "]*[=+\-@\t\r])""")


def _cell(value: object) -> object:
    """Return the value with a quote before whatever a spreadsheet would take for a formula."""
    return _FORMULA.sub(r"\1'", value) if isinstance(value, str) else value


def dump(digest: Digest, out: TextIO) -> None:
    """Write the report's results as CSV."""
    writer = csv.writer(out)
    writer.writerow(_COLUMNS)
    for result in digest.results:
        row = by_name(result) | {"status": result.status.value}
        writer.writerow(_cell(row[column]) for column in _COLUMNS)
