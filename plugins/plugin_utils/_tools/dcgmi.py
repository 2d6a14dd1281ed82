"""`dcgmi diag -j`, DCGM 2 to 4 (NVIDIA/DCGM testing/python3/dcgm_diag_schema.json).

dcgmi does not count a skipped test as a failure. This parser does.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from .._core.model import Fault
from ._report import NUMBER, Measurement, ToolReport, error_lines, gap, json_document, known, lines, mapping, sequence

_ROOTS = ("DCGM Diagnostic", "DCGM GPU Diagnostic")
_ERROR = re.compile(r"^Error: ")
# The extended utility diagnostics are a package of their own, and skip themselves where it is absent.
# nvbandwidth skips itself on every model for which DCGM's diag-skus.yaml does not allow it.
_OPTIONAL = ("eud test", "eud", "cpu_eud", "nvbandwidth")
_GPU_GROUP = "GPU"
_FIGURES = (
    ("device_to_host_bandwidth", rf"GPU to Host bandwidth:\s+({NUMBER}) GB/s", "GB/s"),
    ("host_to_device_bandwidth", rf"Host to GPU bandwidth:\s+({NUMBER}) GB/s", "GB/s"),
    ("host_bandwidth_bidirectional", rf"bidirectional bandwidth:\s+({NUMBER}) GB/s", "GB/s"),
    ("compute", rf"approximately ({NUMBER}) gigaflops", "GFLOP/s"),
    ("power", rf"power average:\s+({NUMBER}) W", "W"),
)


def parse(text: str) -> ToolReport:
    document = mapping(json_document(text))
    root = next((document[key] for key in _ROOTS if key in document), None)
    faults = error_lines("run", _ERROR, lines(text))
    if error := mapping(root).get("runtime_error") or document.get("runtime_error"):
        faults.append(Fault("run", f"the diagnostic did not run: {error!s:.300}"))
    categories = sequence(mapping(root).get("test_categories"))
    if not categories:
        faults.append(gap("no test_categories", "the JSON of dcgmi diag -j"))
    measurements: list[Measurement] = []
    outcomes: dict[str, str] = {}
    devices: dict[str, dict[str, dict[str, str]]] = {}
    warnings = []
    # A bare list of categories is not DCGM's layout, but a failure in it is still worth reporting.
    for name, results in _tests(categories or sequence(root)):
        if not results:
            faults.append(gap(f"no results of {name}", "a status for each GPU"))
        for result in results:
            status = str(result.get("status")).lower()
            device = _device(result)
            if outcomes.get(name, "pass") == "pass":
                outcomes[name] = status
            if device is not None:
                devices.setdefault(device, {"tests": {}})["tests"][name] = status
            measurements += _measurements(result, device)
            if status == "skip" and name.lower() in _OPTIONAL:
                warnings.append(Fault("skipped", f"{name} was skipped", device))
            elif status != "pass":
                faults.append(_fault(name, status, result, device))
    if outcomes and not faults and "pass" not in outcomes.values():
        faults.append(Fault("skipped", "every test was skipped, expected a pass; check DCGM's plugins"))
    metadata = mapping(document.get("metadata")) or document
    facts = known(
        tests=outcomes or None,
        version=_text(metadata.get("version")),
        driver_version=_text(metadata.get("Driver Version Detected")),
    )
    return ToolReport(tuple(measurements), tuple(faults), tuple(warnings), facts, devices)


def _tests(categories: list[object]) -> Iterator[tuple[str, list[dict[str, object]]]]:
    """Yield each test's name and results. An empty category counts as a test without results."""
    for category in categories:
        for test in map(mapping, sequence(mapping(category).get("tests")) or [{}]):
            results = [mapping(result) for result in sequence(test.get("results"))]
            # DCGM 4 reports what concerns no single GPU only in the summary.
            if results and "test_summary" in test and all(result.get("status") == "Pass" for result in results):
                results.append(mapping(test["test_summary"]))
            yield str(test.get("name", "a test")), results


def absent(report: ToolReport, tests: Sequence[str], gpus: Sequence[str]) -> list[Fault]:
    """Return a fault for the tests that were asked for and have no result, on any GPU or on one.

    DCGM leaves out a test whose plugin is not installed, and a GPU on which a test did not run.
    """

    def names(reported: Iterable[str]) -> set[str]:  # DCGM 3 has "GPU Memory" and "Targeted Power"
        return {name.lower().removeprefix("gpu ").replace(" ", "_") for name in reported}

    if lost := [test for test in tests if test not in names(report.facts.get("tests", ()))]:
        remedy = "install all of DCGM's plugins, with its proprietary packages"
        return [Fault("skipped", f"there is no result of {', '.join(lost)}; {remedy}")]
    return [
        Fault("skipped", f"{', '.join(lost)} did not run on this GPU", gpu)
        for gpu in gpus
        if (lost := [test for test in tests if test not in names(report.devices.get(gpu, {}).get("tests", ()))])
    ]


def _device(result: dict[str, object]) -> str | None:
    """Return the device of a result. Processors are numbered from 0 too, and so keep their group's name."""
    found = next((str(result[key]) for key in ("entity_id", "gpu_id", "gpu_ids") if key in result), None)
    group = result.get("entity_group", _GPU_GROUP)
    return found if found is None or group == _GPU_GROUP else f"{group!s:.20} {found}"


def _text(value: object) -> str:
    """Return a message as text. It is a string, a list of strings or a list of objects, depending on the release."""
    parts = [
        mapping(part).get("warning") or mapping(part).get("warnings") or part for part in sequence(value) or [value]
    ]
    return "; ".join(part for part in parts if isinstance(part, str))


def _fault(name: str, status: str, result: dict[str, object], device: str | None) -> Fault:
    if status in ("skip", "not run"):
        return Fault("skipped", f"{name} did not run, expected a pass; enable it or leave it out of the run", device)
    if status in ("fail", "warn"):
        return Fault("test", f"{name}: {status}: {_text(result.get('warnings')) or 'no reason given':.400}", device)
    return gap(f"the status '{status:.40}' of {name}", "Pass, Fail, Warn, Skip or Not Run", device)


def _measurements(result: dict[str, object], device: str | None) -> Iterator[Measurement]:
    info = _text(result.get("info"))
    for name, pattern, unit in _FIGURES:
        if found := re.search(pattern, info):
            yield Measurement(name, device, float(found[1]), unit)
