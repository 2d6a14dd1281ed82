"""ROCm Validation Suite logs and `rvs -g`.

rvs exits 0 after a failed action, and some releases print PASS in the summary after a missed gst target.
So every verdict line counts, and a stress action needs one for every GPU.
Formats: ROCm/ROCmValidationSuite@21584e1 (2026-08-20) docs/ug1main.md and the modules' sources.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from .._core.model import Fault
from . import rvs_json
from ._report import NUMBER, PCI_ADDRESS, Measurement, ToolReport, device_count, error_lines, gap, known, lines, number
from ._rocm_errors import ROCM_RUNTIME_ERROR

# Beside its log, the modules print HIP's and rocBLAS's errors bare, and some then exit with 0.
_ERROR = re.compile(
    r"RVS-ERROR|^\[ERROR ?\]|No supported GPUs available|No devices match|!!!|^[Ee]rror: |^Got Status: "
    rf"|^Validation failed on |{ROCM_RUNTIME_ERROR}"
)
_LOG = re.compile(r"\[[A-Z]+ ?\] ?\[[\d. ]+\] ?(?:\[([^]]+)\] ?)?(.*)")
_GPU = re.compile(r"\[GPU:: ?(?:\d+ - )?(\d+)[^]]{0,40}\]|^(?:gst|iet|smqt|tst|gm) (\d+) ")
_VERDICT = re.compile(r"(?:\b(?:met|pass) ?: ?|^peqt |^mem Test ?\d+ ?: ?)(true|false|pass|fail(?:ed)?)\b", re.I)
_VIOLATION = re.compile(
    r"^mem .*(?:ERROR|Number of errors ?: ?[1-9])|^gm .* violations [1-9]| 0\.0+ GBps dur"
    r"|\b(?:self|accu)-check error|GFLOPS:? 0(?:\.0+)? Target"
)
_TARGET = re.compile(rf"GFLOPS:? ({NUMBER}) Target \w+ ?: ?({NUMBER})", re.I)
_POWER = re.compile(rf"Power\(W\) ({NUMBER})")
_MEMORY = re.compile(rf"^mem .* bandwidth = ({NUMBER}) ?GB/s")
_TRANSFER = re.compile(rf"^(p2p|pcie)-bandwidth ?\[ ?(\d+)/(\d+)\].* ({NUMBER}) GBps(?! \(\*\))")
_BABEL = re.compile(rf"(?:(\d+) )?(Read|Write|Copy|Mul|Add|Triad|Dot)(?: :)? ({NUMBER})(?: {NUMBER}){{3}}")
_LISTED = re.compile(rf"({PCI_ADDRESS}) - GPU\[ ?\d+ - (\d+)\] (.*?) ?\(Device (\d{{1,5}})\)")
_VERDICT_FOR_EACH_GPU = ("gst", "iet", "smqt", "tst")
_RESULT_NEEDED = (*_VERDICT_FOR_EACH_GPU, "mem", "peqt", "pbqt", "pebb", "babel")


@dataclass
class _Action:
    """What the log holds about one action. GPUs go by their KFD ids."""

    module: str = ""
    megabyte: int = 10**6
    messages: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Summary:
    """The table that closes a log."""

    overview: dict[str, str]
    models: dict[str, str]
    addresses: dict[str, str]
    results: dict[str, str]
    is_complete: bool


def parse(text: str) -> ToolReport:
    if text.lstrip().startswith("{"):
        return rvs_json.parse(text)
    text_lines = lines(text)
    faults = error_lines("run", _ERROR, text_lines)
    if "Supported GPUs available:" in text_lines and not any(map(_LOG.match, text_lines)):
        return _gpu_list(text_lines[text_lines.index("Supported GPUs available:") + 1 :], faults)
    actions = _actions(text_lines)
    summary = _summary(text_lines)
    addresses = dict(re.findall(rf"\[GPU:: +\d+ - +(\d+) - ({PCI_ADDRESS})\]", text))
    addresses.update(summary.addresses if summary else {})
    measurements: list[Measurement] = []
    warnings = []
    for name, action in actions.items():
        measurements += _measurements(action, addresses)
        faults += _faults(name, action, addresses, summary)
        if any((found := _TARGET.search(message)) and float(found[2]) == 0 for message in action.messages):
            warnings.append(Fault("target", f"{name} has a target of 0 GFLOP/s, which any GPU meets"))
    if summary is None:
        if not any(action.messages for action in actions.values()):
            faults.append(gap("no result of any action", "the log of an rvs run, or rvs -g"))
        warnings.append(Fault("summary", "there is no summary table, so whole actions or GPUs may be missing"))
        return ToolReport(tuple(measurements), tuple(faults), tuple(warnings))
    faults += _summary_faults(summary, actions)
    if unlogged := [name for name in summary.results if name not in actions]:
        warnings.append(Fault("summary", f"only the summary vouches for {', '.join(unlogged)}"))
    facts = known(
        version=summary.overview.get("RVS version"),
        rocm_version=summary.overview.get("ROCm version"),
        driver_version=summary.overview.get("amdgpu version"),
        tests={name: result.lower() for name, result in summary.results.items()},
    )
    devices = {addresses.get(gpu, gpu): known(model=model, kfd_id=number(gpu)) for gpu, model in summary.models.items()}
    return ToolReport((device_count(devices), *measurements), tuple(faults), tuple(warnings), facts, devices)


def _summary_faults(summary: _Summary, actions: dict[str, _Action]) -> Iterator[Fault]:
    if not summary.is_complete or actions.keys() - summary.results.keys() - {"module_terminate"}:
        yield gap("an incomplete summary table", "every GPU and a result for every action")
    for name, result in summary.results.items():
        if result != "PASS":
            yield Fault("action", f"{name} ended with {result}, expected PASS; read its lines in the log")


def _gpu_list(text_lines: list[str], faults: list[Fault]) -> ToolReport:
    rows = [row for line in text_lines if (row := _LISTED.fullmatch(line))]
    if not rows or len(rows) != len(text_lines):
        faults = [*faults, gap("a damaged list of GPUs", "a line for each GPU")]
    devices = {row[1]: known(model=row[3], kfd_id=number(row[2]), device_id=f"{int(row[4]):04x}") for row in rows}
    return ToolReport((device_count(rows),), tuple(faults), devices=devices)


def _actions(text_lines: list[str]) -> dict[str, _Action]:
    actions: dict[str, _Action] = defaultdict(_Action)
    current = None
    for line in text_lines:
        logged = _LOG.fullmatch(line)
        name, message = (logged[1], logged[2]) if logged else (None, line)
        if message.startswith("Action name :"):
            current = actions[message.partition(":")[2].strip()]
        elif current and message.startswith("Module name :"):
            current.module = message.partition(":")[2].strip()
        elif name:
            actions[name].messages.append(message)
            # Old releases announce no module, but start each message with its name.
            actions[name].module = actions[name].module or message.partition(" ")[0]
        elif current and "MiBytes/sec" in message:
            current.megabyte = 2**20
        elif current and (_BABEL.fullmatch(message) or _VERDICT.search(message)):
            current.messages.append(message)
    return dict(actions)


def _summary(text_lines: list[str]) -> _Summary | None:
    start = next((index for index, line in enumerate(text_lines) if "(RVS) Summary" in line), None)
    if start is None:
        return None
    table = [line for line in text_lines[start:] if line[0] in "+|"]
    rows = [[cell.strip() for cell in line.strip("|").split("|")] for line in table if line[0] == line[-1] == "|"]
    models, addresses = _summary_gpus([cell for row in rows for cell in row])
    overview = {row[0]: row[1] for row in rows if len(row) == 2}
    results = {row[0]: row[2] for row in rows if len(row) == 3 and row[0] != "Action Name"}
    is_closed = bool(results) and table[-1].startswith("+-")
    return _Summary(
        overview=overview,
        models=models,
        addresses=addresses,
        results=results,
        is_complete=is_closed and number(overview.get("GPUs")) == len(models),
    )


def _summary_gpus(cells: list[str]) -> tuple[dict[str, str], dict[str, str]]:
    """Return the GPUs' models, and their PCI addresses if each has one of its own, both by KFD id."""
    models = {found[2]: found[1] for cell in cells if (found := re.fullmatch(r"(.*) - (\d+)", cell))}
    places = [found[1] for cell in cells if (found := re.fullmatch(rf"\d+ - \d+ - ({PCI_ADDRESS})", cell))]
    addresses = dict(zip(models, places, strict=True)) if len(models) == len(set(places)) == len(places) else {}
    return models, addresses


def _gpus(message: str) -> list[str]:
    return [first or second for first, second in _GPU.findall(message)]


def _faults(name: str, action: _Action, addresses: dict[str, str], summary: _Summary | None) -> Iterator[Fault]:
    judged: set[str] = set()
    has_result = False
    for message in action.messages:
        gpus = _gpus(message)
        verdict = _VERDICT.search(message)
        has_result |= bool(verdict or _TRANSFER.search(message) or _BABEL.fullmatch(message) or " peers:" in message)
        if verdict:
            judged.update(gpus)
        if (verdict and verdict[1].lower() not in ("true", "pass")) or _VIOLATION.search(message):
            yield Fault("action", f"{name} failed: {message[:200]}", addresses.get(gpus[0], gpus[0]) if gpus else None)
    if action.module in _RESULT_NEEDED and not has_result:
        yield gap(f"no result of {name}", "at least one")
    elif action.module in _VERDICT_FOR_EACH_GPU:
        started = {gpu for message in action.messages for gpu in _gpus(message)}
        for gpu in sorted(started.union(summary.models if summary else ()) - judged):
            yield gap(f"no verdict of {name}", "one for each GPU", addresses.get(gpu, gpu))
    elif summary is None and has_result and not _ends_on_a_result(action):
        yield gap(f"{name} still running", "its last result")


def _ends_on_a_result(action: _Action) -> bool:
    last = action.messages[-1]
    transfer = _TRANSFER.search(last)
    return transfer[2] == transfer[3] if transfer else bool(_VERDICT.search(last) or _BABEL.fullmatch(last))


def _measurements(action: _Action, addresses: dict[str, str]) -> Iterator[Measurement]:
    peak_power: dict[str | None, float] = {}
    for message in action.messages:
        device = ">".join(addresses.get(gpu, gpu) for gpu in _gpus(message)) or None
        if found := _TARGET.search(message):
            yield Measurement("compute", device, float(found[1]), "GFLOP/s")
        elif found := _POWER.search(message):
            peak_power[device] = max(peak_power.get(device, 0), float(found[1]))
        elif found := _MEMORY.search(message):
            yield Measurement("memory_bandwidth", device, float(found[1]), "GB/s")
        elif (found := _BABEL.fullmatch(message)) and found[2] == "Copy":
            rate = round(float(found[3]) * action.megabyte / 1e9, 3)
            # Before ROCm 6.1 the table names no GPU.
            yield Measurement("memory_bandwidth", addresses.get(found[1], found[1]), rate, "GB/s")
        elif found := _TRANSFER.search(message):
            yield Measurement(_transfer_name(found[1], message.replace(" ", "")), device, float(found[4]), "GB/s")
    yield from (Measurement("power", device, watts, "W") for device, watts in peak_power.items())


def _transfer_name(kind: str, message: str) -> str:
    if kind == "p2p":
        return "peer_bandwidth_bidirectional" if "bidirectional:true" in message else "peer_bandwidth"
    to_device, to_host = (bool(re.search(rf"{way}:+true", message)) for way in ("h2d", "d2h"))
    if to_device and to_host:
        return "host_bandwidth_bidirectional"
    return "host_to_device_bandwidth" if to_device else "device_to_host_bandwidth"
