"""`dkms status`. A module that is only added or built would be missing at boot."""

from __future__ import annotations

from ...module_utils._boot import dkms_status
from .._core.model import Fault
from ._report import ToolReport, gap, lines

_NO_ROW = ("Deprecated feature", "Error! ", "File: ", "Manual intervention")


def _remedy(row: dkms_status.Row) -> str:
    if row.state == "broken":
        return f"its source is gone, so reinstall its package or remove /var/lib/dkms/{row.name}/{row.version}"
    if row.damage:
        return "expected the built modules in place, so remove this build with dkms and install it again"
    return "expected installed, so check the headers and make.log"


def parse(text: str) -> ToolReport:
    text_lines = lines(text)
    modules = []
    faults = [
        Fault("dkms", f"{error[:300]} The list is incomplete") for error in dkms_status.errors("\n".join(text_lines))
    ]
    for line in text_lines:
        if row := dkms_status.row(line):
            modules.append({"name": row.name, "version": row.version, "kernel": row.kernel, "state": row.state})
            if row.state != "installed" or row.damage:
                faults.append(Fault("dkms", f"{line[:200]}; {_remedy(row)}"))
        elif not line.startswith(_NO_ROW):
            faults.append(gap(f"the line '{line[:80]}'", "a line of dkms status"))
    if not modules and not faults:
        faults.append(gap("no module", "a line of dkms status"))
    return ToolReport(faults=tuple(faults), facts={"modules": modules})
