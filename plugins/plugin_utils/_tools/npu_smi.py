"""`npu-smi info`, `info -m` and `info -t board|ecc|health`. Any health but OK is a fault.

A device is `card/chip`: card ids have gaps, and two chips can share a PCI address.
"""

from __future__ import annotations

import re

from .._core.model import Fault
from .._core.text import counted
from . import npu_smi_tables
from ._report import ToolReport, error_lines, gap, known, lines, measured, number, pci_address, unreadable
from .npu_smi_tables import unhealthy

# From hicann/driver@ef377e9, src/custom/dev_prod/user/npucli/src. The last is the dynamic linker's.
_ERROR = re.compile(
    r"^(?:Invalid (?:card|chip|phy) id|Error parameter|Failed to |There is no NPU|Operation not permitted"
    r"|This (?:device|command) (?:does not|cannot)|Command or option is not found|Get card id list)"
    r"|\b(?:ret|err) is -?\d|error while loading shared libraries"
)
_COUNTER = re.compile(r"(?:\w+ )?(Single|Double)[ -][Bb]it Error Count")


def parse(text: str) -> ToolReport:
    text_lines = lines(text)
    if errors := error_lines("run", _ERROR, text_lines):
        return ToolReport(faults=tuple(errors))
    if any(line.startswith("| npu-smi") for line in text_lines):
        return npu_smi_tables.info(text_lines)
    for index, line in enumerate(text_lines):
        if line.startswith("NPU ID ") and line.endswith(" Chip Name"):
            return npu_smi_tables.mapping(text_lines[index:])
    return _fields([(key.strip(), value.strip()) for key, _, value in (line.partition(":") for line in text_lines)])


def _fields(pairs: list[tuple[str, str]]) -> ToolReport:
    fields = dict(pairs)
    card = fields.get("NPU ID")
    if states := [value for key, value in pairs if key in ("Health Status", "Health")]:
        codes = [code for key, value in pairs if key == "Error Code" for code in value.split() if code != "NA"]
        messages = [value for key, value in pairs if key in ("Error Information", "") and value != "NA"]
        detail = f"codes {' '.join(codes)}: {'; '.join(messages):.400}" if codes else ""
        faults = [unhealthy(state, card, detail) for state in states if state != "OK"]
        return ToolReport(faults=tuple(faults), facts={"error_codes": codes})
    if any(map(_COUNTER.fullmatch, fields)):
        return _ecc(pairs, card)
    if card is not None and "Software Version" in fields and fields.get("Chip Count"):
        return _board(fields, card)
    return unreadable("no complete report", "npu-smi info, info -m, or info -t board, ecc or health")


def _board(fields: dict[str, str], card: str) -> ToolReport:
    faults, warnings = [], []
    compatibility = fields.get("Compatibility", "OK")
    if compatibility == "NOT SUPPORT":  # the board cannot tell, or the caller is not root
        warnings.append(
            Fault("firmware", "npu-smi cannot say whether the driver and the firmware suit each other", card)
        )
    elif compatibility != "OK":
        faults.append(
            Fault("firmware", f"compatibility is {compatibility}, expected OK; install a matching pair", card)
        )
    if faulty := number(fields.get("Chip Fault", fields.get("Faulty Chip Count"))):
        chips = counted(int(faulty), "faulty chip")
        faults.append(Fault("health", f"{chips}, expected none; run npu-smi info -t health", card))
    board = known(
        firmware_version=fields.get("Firmware Version"),
        serial=fields.get("Serial Number"),
        product=fields.get("Product Name"),
        slot=fields.get("Slot ID"),
        pci_address=pci_address(fields.get("PCIe Bus Info")),
        device_id=fields.get("PCI Device ID", "").lower().removeprefix("0x"),
    )
    return ToolReport(
        tuple(measured(None, [("device_count", number(fields["Chip Count"]), "count")])),
        tuple(faults),
        tuple(warnings),
        known(driver_version=fields["Software Version"]),
        {card: board},
    )


def _ecc(pairs: list[tuple[str, str]], card: str | None) -> ToolReport:
    """Read `info -t ecc`.

    Each chip's counters end with its `Chip ID`. The 950 generation prints neither that nor `Chip Count`.
    """
    keys = {key for key, _ in pairs}
    if card and keys.isdisjoint(("Chip Count", "Chip ID")) and "HBM Double Bit Isolated Pages Count" in keys:
        pairs = [*pairs, ("Chip ID", "0"), ("Chip Count", "1")]
    measurements, faults, warnings = [], [], []
    chips = 0
    counts: dict[str, list[float | None]] = {"Single": [], "Double": []}
    for key, value in pairs:
        if (counter := _COUNTER.fullmatch(key)) and value != "NA":
            counts[counter[1]].append(number(value))
        elif key == "Chip ID" and value and counts["Double"] and len(counts["Single"]) == len(counts["Double"]):
            device = f"{card}/{value}"
            single, double = (sum(filter(None, found)) for found in counts.values())
            measurements += measured(
                device, [("ecc_correctable", single, "count"), ("ecc_uncorrectable", double, "count")]
            )
            if double:
                faults.append(Fault("ecc", f"{double} double-bit errors, expected none; reboot the node", device))
            if single:
                warnings.append(Fault("ecc", f"{single} single-bit errors", device))
            chips += None not in counts["Double"]
            counts = {"Single": [], "Double": []}
    if chips != number(dict(pairs).get("Chip Count")) or not chips:
        faults.append(gap("incomplete ECC counters", "those of each chip"))
    return ToolReport(tuple(measurements), tuple(faults), tuple(warnings))
