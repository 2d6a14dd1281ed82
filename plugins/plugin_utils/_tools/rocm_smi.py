"""rocm-smi: `--json`, the default table and `--showtopo`."""

from __future__ import annotations

import re
from dataclasses import replace

from .._core.model import Fault
from . import _smi
from ._report import (
    NUMBER,
    Measurement,
    ToolReport,
    device_count,
    gap,
    json_document,
    known,
    lines,
    link_table,
    mapping,
    measured,
    number,
    pci_address,
    unreadable,
)

# ROCm/rocm_smi_lib@a129571 python_smi_tools: rocm_smi.py, and rsmi_status_verbose_err_out in rsmiBindings.py.in
_OF_GPU = re.compile(r"Driver not initialized|No AMD GPUs|ROCm SMI returned -?\d|No such device card")
_OF_CALL = re.compile(r"Unable to load the rocm_smi library|No JSON data to report|rocm.smi.*: error: ")
_FAILED_QUERY = re.compile(
    r"GPU\[(\d+)\] ?: (.*, (?:Problem accessing|Permission denied|Unable to acquire|An internal exception|Interrupt "
    r"|Unexpected |No data found|Busy - |Unknown error).*)"
)
_LINK = re.compile(r"\(topology\) link type between drm devices (\d+) and (\d+)")
_ROW = re.compile(r"(\d+) (\d+) 0x([0-9a-f]{4}), \d+ (\S+) (\S+) ([\w/]+), ([\w/]+),? .* (\S+) \S+ \S+")


def parse(text: str) -> ToolReport:
    text_lines = lines(text)
    if errors := _smi.errors(text_lines, of_gpu=_OF_GPU, of_call=_OF_CALL):
        return ToolReport(faults=errors)
    if (document := json_document(text)) is not None:
        return _json(mapping(document))
    if "End of ROCm SMI Log" in text:
        for index, line in enumerate(text_lines):
            if "Link Type between two GPUs" in line:
                return _topology(text_lines[index + 1 :])
            if "Concise Info" in line:
                report = _table(text_lines[index + 1 :])
                queries = (found for line in dict.fromkeys(text_lines) if (found := _FAILED_QUERY.fullmatch(line)))
                return replace(report, warnings=(*report.warnings, *(Fault("sensor", q[2], q[1]) for q in queries)))
    return unreadable("no complete report", "rocm-smi's JSON, its default table or --showtopo")


def _lowered(section: object) -> dict[str, str]:
    """Return a section with its keys in lower case, since releases differ in that."""
    return {key.lower(): str(value) for key, value in mapping(section).items()}


def _figures(device: str, card: dict[str, str]) -> list[Measurement]:
    link = re.search(rf"\(({NUMBER})GT/s x(\d{{1,2}})", card.get("pcie clock level", ""))
    memory = number(card.get("vram total memory (b)"))
    power = card.get("current socket graphics package power (w)") or card.get("average graphics package power (w)")
    return measured(
        device,
        [
            ("temperature", number(card.get("temperature (sensor junction) (c)")), "C"),
            ("memory_temperature", number(card.get("temperature (sensor memory) (c)")), "C"),
            ("power", number(power), "W"),
            ("power_limit", number(card.get("max graphics package power (w)")), "W"),
            ("memory_total", memory / 2**20 if memory else None, "MiB"),
            ("pcie_speed", number(link[1]) if link else None, "GT/s"),
            ("pcie_width", number(link[2]) if link else None, "lanes"),
            ("pcie_replays", number(card.get("pcie replay count")), "count"),
        ],
    )


def _json(document: dict[str, object]) -> ToolReport:
    cards = {key[4:]: _lowered(value) for key, value in document.items() if re.fullmatch(r"card\d+", key)}
    if not cards or not all(cards.values()):
        return unreadable("JSON without the values of a card", "card0 and onwards")
    system = _lowered(document.get("system"))
    names = {index: pci_address(card.get("pci bus")) or index for index, card in cards.items()}
    if len(set(names.values())) < len(names):  # Partitions can share an address.
        names = {index: index for index in cards}
    links: dict[str, dict[str, str]] = {index: {} for index in cards}
    for key, kind in system.items():
        if (pair := _LINK.fullmatch(key)) and pair[1] in cards and pair[2] in cards:
            links[pair[1]][names[pair[2]]] = links[pair[2]][names[pair[1]]] = kind
    measurements = [device_count(cards)]
    devices = {}
    for index, card in cards.items():
        measurements += _figures(names[index], card)
        devices[names[index]] = known(
            model=card.get("card series"),
            device_id=(card.get("device id") or card.get("gpu id", "")).removeprefix("0x"),
            gfx=card.get("gfx version"),
            firmware_version=card.get("vbios version"),
            links=links[index] or None,
        )
    faults = [gap("no value", "those asked for", names[index]) for index, card in cards.items() if not known(**card)]
    faults += _smi.unread_links({names[index]: row for index, row in links.items()})
    facts = known(driver_version=system.get("driver version"))
    return ToolReport(tuple(measurements), tuple(faults), facts=facts, devices=devices)


def _table(text_lines: list[str]) -> ToolReport:
    rows = [row for line in text_lines if (row := _ROW.fullmatch(line))]
    body = [line for line in text_lines if line[0].isdigit()]
    if not rows or len(rows) != len(body) or [row[1] for row in rows] != [str(n) for n in range(len(rows))]:
        return unreadable("a table with missing rows or other columns", "that of ROCm 6.1 or later, or --json")
    measurements = [device_count(rows)]
    for row in rows:
        measurements += measured(
            row[1],
            [
                ("temperature", number(row[4].rstrip("°cC")), "C"),
                ("power", number(row[5].rstrip("W")), "W"),
                ("power_limit", number(row[8].rstrip("W")), "W"),
            ],
        )
    return ToolReport(
        tuple(measurements),
        warnings=tuple(Fault("sensor", "no temperature is reported", row[1]) for row in rows if row[4] == "N/A"),
        devices={
            row[1]: known(device_id=row[3], kfd_node=number(row[2]), memory_partition=row[6], compute_partition=row[7])
            for row in rows
        },
    )


def _topology(text_lines: list[str]) -> ToolReport:
    table = link_table(text_lines, r"GPU\d+")
    if table is None:
        return unreadable("an incomplete table of link types", "a row and a column for each GPU")
    numa = dict(re.findall(r"GPU\[? ?(\d+)\]? ?: \(Topology\) Numa Node: (\d+)", "\n".join(text_lines)))
    links = {name[3:]: {peer[3:]: kind for peer, kind in row.items()} for name, row in table.items()}
    devices = {name: known(links=row, numa_node=number(numa.get(name))) for name, row in links.items()}
    return ToolReport((device_count(devices),), tuple(_smi.unread_links(links)), devices=devices)
