"""`ofed_info -s`."""

from __future__ import annotations

import re

from ._report import Report, lines, unreadable

_VERSION = re.compile(r"(?:MLNX_OFED_LINUX|OFED-internal)-(\d+\.\d+-[\d.]+)(?: \(.*\))?:")


def parse(text: str) -> Report:
    for line in lines(text):
        if found := _VERSION.fullmatch(line):
            return Report(facts={"version": found[1]})
    return unreadable("no version", "the line of ofed_info -s")
