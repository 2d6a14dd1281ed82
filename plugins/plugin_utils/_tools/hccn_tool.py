"""hccn_tool's `-link -g`, `-net_health -g` and `-link_stat -g`, for one port or several in a row, and `-ip -g`."""

from __future__ import annotations

import re

from .._core.model import Fault
from ._report import Measurement, ToolReport, gap, lines

_STATUS = re.compile(r"(link|net health) status ?: ?(.*)")
_ADDRESS = re.compile(r"ipaddr ?: ?([\d.]{7,15})\nnetmask ?: ?([\d.]{7,15})")
# From the tables of hicann/driver@ef377e9, src/custom/network/hccn/ascend910B/hccn_tool/cmd.c.
_ERROR = re.compile(
    r"(?i)\b(?:failed|timeout|busy|occupied|invalid|unknown option|denied|unreachable)"
    r"|not exist|not support|unsupported|error while loading shared libraries|killed by signal"
)
NO_ADDRESS = "no ip was preset"
_GOOD = {"link": "up", "net health": "success"}
_COUNT = re.compile(r"\[dev(?:id|ice) (\d+)\] ?link up count ?: (\d{1,20})")
_RECORD = re.compile(r"\[dev(?:id|ice) (\d+)\].* LINK (UP|DOWN)")


def parse(text: str) -> ToolReport:
    if address := _ADDRESS.fullmatch("\n".join(lines(text))):
        return ToolReport(facts={"address": address[1], "netmask": address[2]})
    measurements, faults = [], []
    newest: dict[str, str] = {}
    has_status = False
    for line in lines(text):
        if status := _STATUS.fullmatch(line):
            has_status = True
            if status[2].lower() != _GOOD[status[1]]:
                faults.append(Fault("link", f"{line[:80]}, expected {_GOOD[status[1]]}; check the cable and address"))
        elif count := _COUNT.fullmatch(line):
            measurements.append(Measurement("link_ups", count[1], int(count[2]), "count"))
        elif record := _RECORD.fullmatch(line):
            newest.setdefault(record[1], record[2])  # The newest record comes first.
        elif _ERROR.search(line):
            faults.append(Fault("run", line))
        elif line.endswith("link change records : NA"):
            faults.append(Fault("link", "the link has never been up; check the cable and switch"))
        elif not re.fullmatch(r"\[dev(?:id|ice) \d+\] ?(?:current time|link \w+ (?:records|count)) ?:.*", line):
            faults.append(gap(f"the line '{line[:80]}'", "the output of -link, -net_health or -link_stat"))
    faults += [
        Fault("link", "the link last went down, expected up; check the cable and switch", device)
        for device, state in newest.items()
        if state != "UP"
    ]
    if not (has_status or newest) or any(measurement.device not in newest for measurement in measurements):
        faults.append(gap("no link state", "the output of -link, -net_health or -link_stat"))
    return ToolReport(tuple(measurements), tuple(faults))
