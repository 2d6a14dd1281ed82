"""The tables of `npu-smi info` and `npu-smi info -m`, whose columns differ between chips and are found by heading.

The layouts are those of hicann/driver@ef377e9, src/custom/dev_prod/user/npucli/src/npu_info_print.c.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from .._core.model import Fault
from ._report import (
    UNREADABLE,
    Measurement,
    ToolReport,
    device_count,
    gap,
    known,
    measured,
    number,
    pci_address,
    unreadable,
)

_HEADING = re.compile(r"NPU ID|NPU Util\S*|Slot ID|Chip (?:ID|Logic ID|Name)|Process (?:id|name|memory\S*)|\S+")
_VALUE = re.compile(r"[^\s/]{1,30} ?/ ?[^\s/]{1,30}|\S+")  # such as `3133 / 65536`
_SAME = {"NPU ID": "NPU", "Chip ID": "Chip", "Chip Name": "Name"}
_ID = re.compile(r"[0-9]{1,10}")
_UNFINISHED = "The driver package may not be completely installed"

Row = dict[str, str]  # by heading


def unhealthy(health: str, device: str | None, detail: str = "") -> Fault:
    """Return the fault for a health other than OK."""
    return Fault("health", f"health is {health[:40]}, expected OK; {detail or 'run npu-smi info -t health'}", device)


def _headings(cell: str) -> list[str]:
    return [_SAME.get(heading, heading) for heading in _HEADING.findall(cell)]


def _row(heading_line: str, line: str) -> Row:
    """Return a line's values by their headings, or nothing if it has other cells. A name may have several words."""
    row: Row = {}
    heading_cells, cells = heading_line.split("|"), line.split("|")
    if len(cells) != len(heading_cells):
        return {}
    for headings, cell in zip(map(_headings, heading_cells), cells, strict=True):
        values = _VALUE.findall(cell)
        if headings[-1:] == ["Name"]:
            values[len(headings) - 1 :] = [" ".join(values[len(headings) - 1 :])]
        row |= dict(zip(headings, values, strict=False))
    return row


def _device(row: Row) -> str | None:
    """Return a row's `card/chip`. A card of the 950 generation has one chip, which most tables give no number."""
    card, chip = row.get("NPU", ""), row.get("Chip", "0")
    return f"{card}/{chip}" if _ID.fullmatch(card) and _ID.fullmatch(chip) else None


def _unknown_layout(heading_lines: Sequence[str], needed: Sequence[str]) -> ToolReport | None:
    found = {heading for line in heading_lines for heading in _headings(line.replace("|", " "))}
    if not (missing := [heading for heading in needed if heading not in found]):
        return None
    message = f"found a layout that is not known, with no column {missing[0]}: {' '.join(heading_lines):.200}"
    return ToolReport(faults=(Fault(UNREADABLE, message),))


def _processes(text_lines: list[str]) -> dict[str | None, list[int]]:
    found: dict[str | None, list[int]] = {}
    for line in text_lines[1:]:
        row = _row("|".join(text_lines[0].split("|")[:3]), "|".join(line.split("|")[:3]))
        if _ID.fullmatch(row.get("Process id", "")):
            found.setdefault(_device(row), []).append(int(row["Process id"]))
    return found


def _figures(chips: dict[str, Row]) -> Iterator[Measurement]:
    for device, chip in chips.items():
        used, _, total = chip.get("HBM-Usage(MB)", chip.get("Memory-Usage(MB)", "")).partition("/")
        yield from measured(
            device,
            [
                ("temperature", number(chip.get("Temp(C)")), "C"),
                ("power", number(chip.get("Power(W)")), "W"),
                ("memory_used", number(used), "MiB"),
                ("memory_total", number(total), "MiB"),
            ],
        )


def _chips(headings: list[str], rows: list[str]) -> dict[str, Row]:
    """Return each chip's values. It takes as many rows as the headings do, and one that lacks a value is left out."""
    columns = {heading for line in headings for heading in _headings(line.replace("|", " "))}
    chips = {}
    for at in range(0, len(rows), len(headings)):
        chip = {key: value for pair in zip(headings, rows[at:], strict=False) for key, value in _row(*pair).items()}
        if chip.keys() == columns and (device := _device(chip)):
            chips[device] = chip
    return chips


def _sections(text_lines: list[str]) -> tuple[list[str], list[str], list[str]]:
    """Return the head of the chips' table, its body, and the table of processes."""
    end = next((index for index, line in enumerate(text_lines) if "Process id" in line), len(text_lines))
    table = [line for line in text_lines[:end] if line[0] in "+|"]
    start = next((index for index, line in enumerate(table) if line.startswith("+=")), len(table))
    return table[:start], table[start:], text_lines[end:]


def info(text_lines: list[str]) -> ToolReport:
    """Read the tables of `npu-smi info`."""
    head, body, process_lines = _sections(text_lines)
    headings = [line for line in head if line[0] == "|" and not line.startswith("| npu-smi")]
    if not body:
        return unreadable("an incomplete table", "rows below its headings")
    if unknown := _unknown_layout(headings, ("NPU", "Name", "Health", "Bus-Id")):
        return unknown
    rows = [line for line in body if line[0] == "|"]
    chips = _chips(headings, rows)
    processes = _processes(process_lines)
    is_closed = body[-1].startswith("+" if process_lines else "+=")
    faults = []
    if not chips or len(rows) != len(headings) * len(chips) or not is_closed:
        faults.append(gap("an incomplete table", "two rows for each chip and a closing border"))
    faults += [unhealthy(chip["Health"], device) for device, chip in chips.items() if chip["Health"] != "OK"]
    version = re.search(r"Version: (\S+)", "\n".join([*head, *body][:3]))
    return ToolReport(
        (device_count(chips), *_figures(chips)) if chips else (),
        tuple(faults),
        tuple(Fault("driver", line) for line in text_lines if _UNFINISHED in line),
        known(driver_version=version[1] if version else None),
        {
            device: known(model=chip["Name"], pci_address=pci_address(chip["Bus-Id"]), processes=processes.get(device))
            for device, chip in chips.items()
        },
    )


def mapping(text_lines: list[str]) -> ToolReport:
    """Read the table of `npu-smi info -m`.

    A management controller has `-` for its logic id. Where there is no such column, the card's id is that.
    """
    heading = text_lines[0].replace("Chip Phy-ID", "Phy-ID")  # two columns in the other table
    if unknown := _unknown_layout([heading], ("NPU", "Chip", "Name")):
        return unknown
    rows = [
        row
        for line in text_lines[1:]
        if (row := _row(heading, line)).get("Chip Logic ID") != "-" or not row.get("Name")
    ]
    logic_ids = [row.get("Chip Logic ID", row.get("NPU", "")) for row in rows]
    devices = {
        device: known(model=row["Name"], logic_id=int(logic_id))
        for row, logic_id in zip(rows, logic_ids, strict=True)
        if (device := _device(row)) and row.get("Name") and _ID.fullmatch(logic_id)
    }
    if not devices or len(devices) != len(rows):
        return unreadable("a damaged map of chips", "a row for each chip")
    return ToolReport((device_count(devices),), devices=devices)
