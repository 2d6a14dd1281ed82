"""`ofed_info`, plain or with `-s` or `-n`, as MLNX_OFED's create_mlnx_ofed_installers.pl leaves it."""

from __future__ import annotations

import re

from ._report import ToolReport, lines, unreadable

_VERSION = re.compile(r"(?:MLNX_OFED_LINUX|OFED-internal|mlnx-en)-(\d+\.\d+-[\d.]+)(?: \(.*\))?:")


def parse(text: str) -> ToolReport:
    for line in lines(text):
        if found := _VERSION.fullmatch(line):
            return ToolReport(facts={"version": found[1]})
    if re.fullmatch(r"\d+\.\d+-\d+(?:\.\d+){2,}", text.strip()):
        return ToolReport(facts={"version": text.strip()})
    return unreadable("no version", "the line of ofed_info -s")
