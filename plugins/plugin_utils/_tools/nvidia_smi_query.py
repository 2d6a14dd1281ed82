"""nvidia-smi's `-q`, `-q -x` and `--query-gpu`: three spellings of the same fields, judged by one set of rules."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from xml.etree import ElementTree

from .._core.model import Fault
from .._core.text import counted
from ._report import ToolReport, device_count, gap, known, measured, number, pci_address, quantity, unreadable

# A GPU's fields, keyed by their paths in lower case with dots between sections and underscores between words.
_Fields = dict[str, str]

# Each pattern matches a field's paths in the XML, the text and the CSV of drivers 515 to 610.
_PATHS = {
    "model": r"(product_)?name",
    "address": r"pci\.(pci_)?bus_id|gpu_bus_id|pci_bus_id",
    "device_id": r"pci\.(pci_)?device_id",
    "firmware_version": r"vbios_version",
    "persistence_mode": r"persistence_mode",
    "mig_mode": r"mig.mode\.current(_mig)?",
    "pending_mig_mode": r"mig.mode\.pending(_mig)?",
    "fabric_state": r"fabric\.state",
    "temperature": r"temperature\.gpu(_temp|_current_temp)?",
    "memory_temperature": r"temperature\.memory(_temp|_current_temp)?",
    "power": r"(gpu_)?power_readings\.(instant_|instantaneous_)?power_draw|power\.draw",
    "memory_total": r"fb_memory_usage\.total|memory\.total",
    "pcie_generation": r"pci\..*\.(current_link_gen|pcie_generation\.current)|pcie\.link\.gen\.current",
    "pcie_generation_max": r"pci\..*\.(max_link_gen|pcie_generation\.max)|pcie\.link\.gen\.max",
    "pcie_width": r"pci\..*\.(current_link_width|link_width\.current)|pcie\.link\.width\.current",
    "pcie_width_max": r"pci\..*\.(max_link_width|link_width\.max)|pcie\.link\.width\.max",
    "pcie_replays": r"pci\.(replay_counter|replays_since_reset)",
    "ecc_correctable": r"ecc_errors\.volatile\.([sd]ram_correctable|single_bit\.total)"
    r"|ecc\.errors\.corrected\.volatile\.total",
    "ecc_uncorrectable": r"ecc_errors\.volatile\.([sd]ram_uncorrectable\w*|double_bit\.total)"
    r"|ecc\.errors\.uncorrected\.volatile\.total",
    "remapped_rows": r"remapped_rows\.(remapped_row_unc|uncorrectable(_error)?)",
    "event_mask": r"clocks_(event|throttle)_reasons\.active",
}
_UNITS = {
    "temperature": "C",
    "memory_temperature": "C",
    "power": "W",
    "memory_total": "MiB",
    "pcie_generation": "generation",
    "pcie_width": "lanes",
    "pcie_replays": "count",
    "ecc_correctable": "count",
    "ecc_uncorrectable": "count",
    "remapped_rows": "count",
}


@dataclass(frozen=True)
class _Rule:
    """A field that is a fault unless it has the value `good`, or none. Where `bad` is given, only that is one."""

    check: str
    path: str
    good: str
    remedy: str
    bad: str = ""


_REASON = r"clocks_(event|throttle)_reasons\.(clocks_\w+_reason_)?"
_RULES = (
    _Rule("throttle", _REASON + r"hw_(power_brake_)?slowdown", "Not Active", "check power and cooling"),
    _Rule("throttle", _REASON + r"[hs]w_thermal_slowdown", "Not Active", "check cooling"),
    _Rule("remap", r"remapped_rows\.(remapped_row_)?pending", "No", "reset the GPU"),
    _Rule("remap", r"remapped_rows\.((remapped_row_)?failure|remapping_failure_occurred)", "No", "replace the GPU"),
    _Rule("remap", r"retired_pages\.pending\w*|ecc_errors\.\w+_repair_pending", "No", "reset the GPU"),
    _Rule("ecc", r"ecc.errors\..*(threshold_?exceeded|unrepairable_memory)", "No", "replace the GPU"),
    _Rule("reset", r"(gpu_)?reset_status\.(reset_required|drain_and_reset_recommended)", "No", "reset the GPU"),
    _Rule("reset", r"gpu_recovery_action", "None", "take that action"),
    _Rule("fabric", r"fabric\.state", "Completed", "check nvidia-fabricmanager"),
    _Rule("fabric", r"fabric\.status", "Success", "check nvidia-fabricmanager"),
    _Rule("fabric", r"fabric\.health\.summary", "Healthy", "check nvidia-fabricmanager"),
    # Drivers before 580 have no summary.
    _Rule("fabric", r"fabric\.health\.bandwidth", "Full", "check the NVLinks", bad="Degraded"),
    _Rule("fabric", r"fabric\.health\.route_unhealthy", "False", "check the NVLinks", bad="True"),
)
_SLOWDOWN_BITS = 0x8 | 0x20 | 0x40 | 0x80  # Hardware slowdown, two kinds of thermal slowdown, power brake.
_ABSENT = re.compile(r"\[?(N/A|Not Supported|Requested functionality has been deprecated)\]?|")
# NVML's errors stand in place of a value, or of a whole section. These are the texts of libnvidia-ml 550.163.01.
_LOST = re.compile(r"\[?(GPU is lost|GPU requires reset)\]?")  # in any field
_BROKEN = re.compile(
    r"\[?(Unknown Error|ERR!|Insufficient External Power|Interrupt Request Issue|Corrupted infoROM"
    r"|Driver Not Loaded)\]?"
)
_UNANSWERED = re.compile(
    r"\[?(Insufficient (Permissions|Size|Memory|Resources)|Timeout|(Function )?Not Found|Invalid Argument|No data"
    r"|Uninitialized|In use by another client|GPU access blocked by the operating system|System is not in ready state"
    r"|(Argument|Driver/library) version mismatch|Resource not in correct state.*)\]?"
)
_SECTIONS = re.compile(r"remapped_rows|retired_pages|ecc_errors(\.volatile)?|fabric|clocks_(event|throttle)_reasons")
_NAMED = re.compile("|".join(f"(?P<{name}>{path})" for name, path in _PATHS.items()))
_RULED = [(rule, re.compile(rule.path)) for rule in _RULES]
_MAX_DEPTH = 6


def parse_xml(text: str) -> ToolReport:
    # Starting at the root element leaves out the DOCTYPE, and with it any entity that could be expanded.
    document = text[text.index("<nvidia_smi_log>") : text.rfind("</nvidia_smi_log>") + len("</nvidia_smi_log>")]
    try:
        root = ElementTree.fromstring(document.encode(errors="replace"))
    except ElementTree.ParseError as error:
        return unreadable(f"broken XML ({error})", "a whole nvidia_smi_log element")
    gpus = [{"pci_bus_id": gpu.get("id", ""), **dict(_leaves(gpu, "", 1))} for gpu in root.findall("gpu")]
    version = root.findtext("kmd_version") or root.findtext("driver_version")
    return _report(gpus, version, root.findtext("attached_gpus", ""))


def _leaves(element: ElementTree.Element, prefix: str, depth: int) -> Iterator[tuple[str, str]]:
    for child in element:
        if len(child) == 0:
            yield prefix + child.tag.lower(), (child.text or "").strip()
        elif depth < _MAX_DEPTH and child.tag != "supported_clocks":
            yield from _leaves(child, f"{prefix}{child.tag.lower()}.", depth + 1)


def parse_text(text: str) -> ToolReport:
    top: _Fields = {}
    gpus: list[_Fields] = []
    sections: list[tuple[int, str]] = []
    for line in filter(str.strip, text.split("\n")):
        indent = len(line) - len(line.lstrip())
        label, separator, value = f"{line} ".partition(" : ")
        key = re.sub(r"\W+", "_", label.strip().lower()[:80])
        if not indent and line.startswith("GPU ") and pci_address(line[4:]):
            gpus.append({"pci_bus_id": line[4:].strip()})
        elif not indent or not gpus:
            top[key] = value.strip()
        else:
            sections = [section for section in sections if section[0] < indent][:_MAX_DEPTH]
            gpus[-1][".".join([*(name for _, name in sections), key])] = value.strip()
            if not separator:
                sections.append((indent, key))
    # The list of processes closes a full query. A query of some sections (-d) has no product name.
    stops_early = any("product_name" in gpu for gpu in gpus) and not all("processes" in gpu for gpu in gpus)
    ending = [gap("a GPU whose report stops early", "each to end with its processes")] if stops_early else []
    return _report(gpus, top.get("kmd_version") or top.get("driver_version"), top.get("attached_gpus", ""), ending)


def _columns(line: str) -> list[str]:
    return [cell.partition("[")[0].strip().lower() for cell in line.split(",")]


def is_csv_header(line: str) -> bool:
    """Return whether a line names a column of `--query-gpu` that is read here."""
    return any(_name(column) or _rule(column) or column == "driver_version" for column in _columns(line))


def parse_csv(text: str) -> ToolReport:
    table = [line for line in text.split("\n") if line.strip()]
    start = next((index for index, line in enumerate(table) if is_csv_header(line)), 0)
    header = _columns(table[start])
    rows = [[cell.strip() for cell in line.split(",")] for line in table[start + 1 :]]
    gpus = [dict(zip(header, row, strict=True)) for row in rows if len(row) == len(header)]
    damaged = [gap("a damaged row", f"{len(header)} columns")] if len(gpus) < len(rows) else []
    first = gpus[0] if gpus else {}
    return _report(gpus, first.get("driver_version"), first.get("count"), damaged, may_be_bare=True)


@lru_cache(maxsize=2048)
def _name(path: str) -> str | None:
    found = _NAMED.fullmatch(path)
    return found.lastgroup if found else None


@lru_cache(maxsize=2048)
def _rule(path: str) -> _Rule | None:
    return next((rule for rule, pattern in _RULED if pattern.fullmatch(path)), None)


def _report(
    gpus: list[_Fields],
    version: str | None,
    attached: str | None,
    gaps: Sequence[Fault] = (),
    *,
    may_be_bare: bool = False,
) -> ToolReport:
    """Judge the GPUs' fields. `may_be_bare` allows GPUs with no field that is judged, as in a query of names."""
    if not gpus:
        return unreadable("no GPU", "the fields of at least one")
    measurements = [device_count(gpus)]
    faults = list(gaps)
    devices = {}
    warnings: list[Fault] = []
    if attached is not None and number(attached) != len(gpus):
        faults.append(gap(counted(len(gpus), "GPU"), f"all that are attached ({attached[:20] or 'not stated'})"))
    for index, fields in enumerate(gpus):
        named = _by_name(fields)
        first = {name: values[0] for name, values in named.items()}
        device = pci_address(first.get("address")) or fields.get("index") or str(index)
        if device in devices:  # A repeated query (-l) would otherwise count each GPU again.
            faults.append(gap("the same GPU twice", "one report of each", device))
        figures = {name: _total(named.get(name, [])) for name in (*_UNITS, "pcie_generation_max", "pcie_width_max")}
        measurements += measured(device, [(name, figures[name], unit) for name, unit in _UNITS.items()])
        faults += _faults(device, fields, named, figures)
        warnings += _warnings(device, figures)
        if (pending := first.get("pending_mig_mode")) and pending != first.get("mig_mode", pending):
            warnings.append(Fault("mig", f"the MIG mode becomes {pending} at the next reset or boot", device))
        if not may_be_bare and len(named) < 2 and not any(map(_rule, fields)):
            faults.append(gap("no known field", "a full query", device))
        devices[device] = known(
            device_id=first.get("device_id", "").lower().removeprefix("0x")[:4],
            **{name: first.get(name) for name in ("model", "firmware_version")},
            **{name: first.get(name, "").lower() for name in ("persistence_mode", "mig_mode", "fabric_state")},
        )
    facts = known(driver_version=(version or "").strip().partition(" ")[0])
    return ToolReport(tuple(measurements), tuple(faults), tuple(warnings), facts, devices)


def _by_name(fields: _Fields) -> dict[str, list[str]]:
    """Return the values that a GPU has for each name in `_PATHS`."""
    named: dict[str, list[str]] = {}
    for path, value in fields.items():
        if (name := _name(path)) and not _ABSENT.fullmatch(value):
            named.setdefault(name, []).append(value)
    return named


def _total(values: list[str]) -> float | None:
    """Return the sum of a figure's values. ECC counters come by kind of memory, and every other figure once."""
    figures = [figure for value in values if (figure := quantity(value)) is not None]
    return sum(figures) if figures else None


def _faults(
    device: str, fields: _Fields, named: dict[str, list[str]], figures: dict[str, float | None]
) -> Iterator[Fault]:
    if broken := next((path for path, value in fields.items() if _is_broken(path, value)), None):
        yield Fault("driver", f"{broken} is '{fields[broken]}', expected a value; read the kernel log", device)
        return
    for path, value in fields.items():
        rule = _rule(path)
        # The fabric's status is an error of NVML by design.
        if (rule or _SECTIONS.fullmatch(path)) and path != "fabric.status" and _UNANSWERED.fullmatch(value):
            yield gap(f"'{value}' for {path}", "a value", device)
        elif rule and value != rule.good and rule.bad in ("", value) and not _ABSENT.fullmatch(value):
            yield Fault(rule.check, f"{path} is '{value[:80]}', expected '{rule.good}'; {rule.remedy}", device)
    if errors := figures["ecc_uncorrectable"]:
        yield Fault("ecc", f"{counted(int(errors), 'uncorrectable error')}, expected none; reset the GPU", device)
    if any(number(value) is None for value in named.get("ecc_uncorrectable", ())):
        yield gap("an ECC counter that is no number", "a count or N/A", device)
    for mask in named.get("event_mask", ()):
        if not re.fullmatch(r"0x[0-9A-Fa-f]{16}", mask):
            yield gap(f"the event mask '{mask[:40]}'", "16 hexadecimal digits", device)
        elif int(mask, 16) & _SLOWDOWN_BITS:
            yield Fault("throttle", f"the event mask is {mask}, expected no slowdown; check power and cooling", device)


def _is_broken(path: str, value: str) -> bool:
    """Return whether a value is an error that shows a broken GPU.

    A healthy GPU can have an error in a field that nothing here reads, such as the speed of a fan that it lacks.
    """
    if _BROKEN.fullmatch(value):
        return bool(_name(path) or _rule(path) or _SECTIONS.fullmatch(path))
    return bool(_LOST.fullmatch(value))


def _warnings(device: str, figures: dict[str, float | None]) -> Iterator[Fault]:
    for name, reason in (("pcie_generation", "normal at idle"), ("pcie_width", "normal in some cloud guests")):
        current, highest = figures[name], figures[f"{name}_max"]
        if current and highest and current < highest:
            yield Fault("pcie", f"{name} is {current} of {highest}, which is {reason}", device)
    if errors := figures["ecc_correctable"]:
        yield Fault("ecc", counted(int(errors), "correctable error"), device)
