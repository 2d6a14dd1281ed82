"""gpu_burn. It exits 0 for a faulty GPU, and prints OK for one whose worker died (wilicc/gpu-burn gpu_burn-drv.cpp)."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .._core.model import Fault
from ._report import ToolReport, device_count, error_lines, gap, lines, measured, number

_ERROR = re.compile(r"Couldn't init|No CUDA|No clients are alive|Failure during compute|terminate called")
_PROGRESS = re.compile(r"[\d.]+% proc'd: (.*) errors: (.*) temps: (.*)")
_FEWEST_UPDATES = 10  # five seconds apart, so that a slow GPU has time for a batch
_KILLED = "a process did not end when it was told to, and was killed; read the kernel log"
_VERDICT = re.compile(r"GPU (\d+): (OK|FAULTY)")


def _worker_faults(progress: list[re.Match[str]]) -> Iterator[Fault]:
    """Yield a fault for each worker that died or erred. The counts restart at each summary, so every line matters."""
    for errors in dict.fromkeys(found[2] for found in progress):
        for index, cell in enumerate(re.split(r" ?- ", errors)):
            if "DIED" in cell:
                yield Fault("run", "the worker died, expected it to finish; read the kernel log", str(index))
            elif cell.strip() != "0":
                yield Fault("data", "wrong results, expected none; replace the GPU", str(index))


def _stalled(progress: list[re.Match[str]]) -> list[Fault]:
    """Return a fault for each GPU that did no work in the last tenth of the run.

    A GPU that hangs keeps its last rate and ends OK, while each temperature update prints the line again.
    """
    late = {percent: line[1] for line in progress if (percent := number(line[0].partition("%")[0]) or 0) >= 90}
    if len(late) < _FEWEST_UPDATES:
        return []
    first, last = (re.findall(r"(\d+) \(", late[percent]) for percent in (min(late), max(late)))
    return [
        Fault("run", "no work was done in the last tenth of the run; read the kernel log", str(index))
        for index, (before, after) in enumerate(zip(first, last, strict=False))
        if before == after
    ]


def parse(text: str) -> ToolReport:
    text_lines = lines(text)
    faults = error_lines("run", _ERROR, text_lines)
    progress = [found for line in text_lines if (found := _PROGRESS.match(line))]
    faults += [*_worker_faults(progress), *_stalled(progress)]
    verdicts = {found[1]: found[2] for line in text_lines if (found := _VERDICT.fullmatch(line))}
    faults += [
        Fault("data", "wrong results, expected none; replace the GPU", device)
        for device, verdict in verdicts.items()
        if verdict != "OK"
    ]
    rates = re.findall(r"\((\S+) Gflop/s\)", progress[-1][1]) if progress else []
    temperatures = re.findall(r"(\d+) C|--", progress[-1][3]) if progress else []
    indexes = [str(index) for index in range(len(rates))]
    if not rates or list(verdicts) != indexes or f"Tested {len(rates)} GPUs:" not in text_lines:
        return ToolReport(faults=(*faults, gap("no complete run", "progress lines and a verdict for each GPU")))
    measurements = [device_count(verdicts)]
    for device, rate, temperature in zip(indexes, rates, [*temperatures, *[""] * len(rates)], strict=False):
        measurements += measured(
            device, [("compute", number(rate), "GFLOP/s"), ("temperature", number(temperature), "C")]
        )
        if not number(rate):
            faults.append(Fault("compute", f"ended at {rate} GFLOP/s, expected more than 0; run for longer", device))
    warnings = [Fault("data", _KILLED)] if "Killing processes with SIGKILL (force kill)" in text_lines else []
    return ToolReport(tuple(measurements), tuple(faults), tuple(warnings))
