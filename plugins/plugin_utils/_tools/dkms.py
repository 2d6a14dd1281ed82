"""`dkms status`. A module that is only added or built would be missing at boot."""

from __future__ import annotations

import re

from .._model import Fault
from ._report import Report, gap, lines

_LINE = re.compile(r"([\w.-]+)(?:/|, )([^\s,]+)(?:, ([^\s,]+), \w+)?: (added|built|installed|broken)\b(.*)")


def parse(text: str) -> Report:
    modules, faults = [], []
    for line in lines(text):
        if found := _LINE.fullmatch(line):
            name, version, kernel, state, note = found.groups()
            modules.append({"name": name, "version": version, "kernel": kernel, "state": state})
            if state != "installed" or "WARNING" in note:
                faults.append(Fault("dkms", f"{line[:200]}; expected installed, so check the headers and make.log"))
        elif not line.startswith("Deprecated feature"):
            faults.append(gap(f"the line '{line[:80]}'", "a line of dkms status"))
    if not modules and not faults:
        faults.append(gap("no module", "a line of dkms status"))
    return Report(faults=tuple(faults), facts={"modules": modules})
