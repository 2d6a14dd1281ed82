"""What each task's output says. A task passes only on its tool's own word, after its full time, with exit status 0."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from ....module_utils._burn_in.control import CUT
from ....module_utils._burn_in.specification import Device, Ending, Round, Spec, Task
from ..._core.model import Fault
from ..._reports.model import Result, Status
from ..._tools import dcgmi, registry
from ..._tools._report import UNREADABLE, Report, clean, number

# The measurement that gives each figure, and its unit.
_MEASUREMENTS = {
    "compute": (("compute",), "GFLOP/s"),
    "gemm": (("compute",), "GFLOP/s"),
    "memory_bandwidth": (("memory_bandwidth",), "GB/s"),
    "hbm_bandwidth": (("memory_bandwidth",), "GB/s"),
    "host_bandwidth": (("host_to_device_bandwidth",), "GB/s"),
    "all_reduce": (("bus_bandwidth_in_place", "algorithm_bandwidth"), "GB/s"),
}
_MEMORY_TESTS = (*range(1, 10), 11)  # all but the bit fade test, which AMD's own mem.conf leaves off its list
_RUN_AGAIN = "Read the tool's output, mend the cause and run burn_in.yml again"
_REPLACE = "Reset or reseat the device, and replace it if it fails again"
_HOST_FAULT = "Read the host's event log, and test its memory and processors"


@dataclass(frozen=True)
class Sample:
    task: str
    check: str
    device: str
    value: float
    unit: str
    evidence: str


@dataclass
class Reading:
    results: list[Result] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)


def excerpt(output: str) -> str:
    return "\n".join(clean(output).strip().splitlines()[-12:])[-1200:]


def _ending_problem(task: Task, ending: Ending | None) -> str:
    if ending is None:
        return "did not run to its end"
    if ending["rc"] is None:
        return f"{ending['why']} after {ending['seconds']:.0f} s"
    if ending["rc"] != 0:
        return f"exited with {ending['rc']}"
    if ending["seconds"] < 0.98 * task["seconds"]:
        return f"ended after {ending['seconds']:.0f} s of {task['seconds']} s"
    return ""


def _memory_errors(output: str, ending: Ending | None) -> list[Fault]:
    """RVS logs no error at its default level (mem.so/src/rvs_memtest.cpp).

    Up to 1.5 it exits with 255 in the test that found one. Later it only leaves out that test's PASS line.
    """
    lost = [str(test) for test in _MEMORY_TESTS if not re.search(rf"mem Test ?{test} ?: ?PASS", output)]
    started = re.findall(r"mem +Test ?(\d+)", output)
    if ending and ending["rc"] == 255 and started:
        return [Fault("data", f"memory test {started[-1]} found errors")]
    if ending and ending["rc"] == 0 and started and lost:
        return [Fault("data", f"memory test {', '.join(lost)} did not pass")]
    return []


class _Reader:
    def __init__(self, host: str, spec: Spec, task: Task, ending: Ending | None, output: str) -> None:
        self.host, self.task, self.ending, self.output = host, task, ending, output
        self.every = spec["devices"]
        self.devices = [device for device in self.every if device["name"] in task["devices"]]
        self.only = self.devices[0]["name"] if task["near"] else ""
        self.reading = Reading()

    def add(self, status: Status, summary: str, device: str = "", next_step: str = "", check: str = "") -> None:
        evidence = "" if status is Status.PASS else excerpt(self.output)
        check = check or self.task["check"]
        self.reading.results.append(Result(self.host, check, status, summary, device or self.only, next_step, evidence))

    def sample(self, check: str, device: str, value: float, unit: str) -> None:
        self.reading.samples.append(Sample(self.task["id"], check, device, value, unit, excerpt(self.output)))

    def _named(self, label: str | None) -> Device | None:
        """Of a tool that was given one device and calls it 0, every label means that device."""
        if self.only and self.task["tool"] != "rvs":
            return self.devices[0]
        return next((device for device in self.every if label in (device["handle"], device["address"])), None)

    def _concerns_it(self, fault: Fault) -> bool:
        """The summary of RVS lists every GPU of the node, and so misses the verdicts of those that were not asked."""
        named = self._named(fault.device)
        return fault.check != UNREADABLE or named is None or named["address"] in [d["address"] for d in self.devices]

    def _figures(self, report: Report) -> Iterator[tuple[str, float | None]]:
        names, _ = _MEASUREMENTS[self.task["figure"]]
        found = next(filter(None, ([m for m in report.measurements if m.name == name] for name in names)), [])
        if self.task["figure"] == "all_reduce":
            ranks = [m.value for m in report.measurements if m.name == "device_count"]
            largest = max(found, key=lambda m: m.size or 0, default=None)
            yield "", largest.value if largest and ranks in ([], [len(self.devices)]) else None
            return
        for device in self.devices:
            # Of the paths from each processor, the best is that from its own.
            own = [m.value for m in found if self.only or self._named(m.device) is device]
            yield device["name"], max(own, default=None)

    def tool(self) -> None:
        tool, problem = self.task["tool"], _ending_problem(self.task, self.ending)
        head, cut, tail = self.output.partition(CUT)
        if cut and tool == "ascend-dmi":
            head = head.rpartition("Device ")[0]  # the cut may fall inside a table
        report = registry.parse(head + cut + tail, tool)
        faults = list(filter(self._concerns_it, dict.fromkeys(report.faults)))
        if (tool, self.task["check"]) == ("rvs", "memory") and all(fault.check == UNREADABLE for fault in faults):
            faults += _memory_errors(self.output, self.ending)
        if not (problem or faults):
            faults = dcgmi.absent(report, self.task.get("tests", []), [device["handle"] for device in self.devices])
        reported = [fault for fault in faults if fault.check != UNREADABLE]
        for fault in reported[:20]:
            named = None if self.only else self._named(fault.device)
            status = Status.UNKNOWN if fault.check == "skipped" else Status.FAIL
            remedy = _HOST_FAULT if not self.devices else _REPLACE if named or self.only else _RUN_AGAIN
            self.add(status, f"{tool}: {fault.message}", named["name"] if named else "", remedy)
        if not reported and (problem or faults):
            summary = f"{tool} {problem}" if problem else f"{tool}: {faults[0].message}"
            self.add(Status.UNKNOWN, summary, next_step=_RUN_AGAIN)
        elif not reported and self.task["check"] == "self_check" and " Target stress :" in self.output:
            self.add(Status.WARN, "not checked: RVS has no self-check before ROCm 6.2")  # which words that line anew
        elif not reported and self.task["figure"] != self.task["check"]:
            bound = f", bound to the {self.ending['cpus']} CPUs near it" if self.ending and self.ending["cpus"] else ""
            self.add(Status.PASS, f"{tool} passed in {self.ending['seconds'] if self.ending else 0:.0f} s{bound}")
        for warning in dict.fromkeys(w.message for w in report.warnings if w.check in ("skipped", "data")):
            self.add(Status.WARN, f"{tool}: {warning}")
        blamed = {result.device for result in self.reading.results if not result.status.good}
        for device, value in self._figures(report) if self.task["figure"] else ():
            if blamed & {device, ""}:
                continue
            if value is None:
                self.add(Status.UNKNOWN, f"{tool} gave no figure", device, _RUN_AGAIN, self.task["figure"])
            else:
                self.sample(self.task["figure"], device, value, _MEASUREMENTS[self.task["figure"]][1])

    def own(self, check: Mapping[str, Any]) -> None:
        found = list(re.finditer(check["pattern"], clean(self.output), re.MULTILINE))
        if problem := _ending_problem(self.task, self.ending):
            ran = self.ending and self.ending["rc"] not in (None, 126, 127)
            self.add(Status.FAIL if ran else Status.UNKNOWN, f"the command {problem}", next_step=_RUN_AGAIN)
        elif CUT in self.output:
            self.add(Status.UNKNOWN, "the command printed more than is kept", next_step="Make it print less")
        elif not found:
            self.add(Status.FAIL, f"nothing in the output matches {check['pattern']}", next_step=_RUN_AGAIN)
        elif check["min"] is None and check["max"] is None:
            self.add(Status.PASS, f"the output has {found[0][0][:80]}")
        elif None in (values := [number(match[1]) for match in found]):
            self.add(Status.UNKNOWN, "the pattern's group is not a number", next_step="Correct the pattern")
        else:
            figures = [value for value in values if value is not None]
            too_high = check["max"] is not None and (check["min"] is None or max(figures) > check["max"])
            self.sample(check["name"], self.only, (max if too_high else min)(figures), check["unit"])


def read(host: str, spec: Spec, one: Round) -> Reading:
    """Tasks that a stop kept from running are left out: the stop itself fails the node."""
    status, whole = one["status"], Reading()
    own = {check["name"]: check for check in spec["own_checks"]}
    for task in (task for step in one["steps"] for task in step):
        ending = status["endings"].get(task["id"]) if status else None
        if not (status and status["finished"] and not status["stop"]) and not (ending and ending["rc"] is not None):
            continue
        reader = _Reader(host, spec, task, ending, one["outputs"].get(task["id"], ""))
        if task["tool"]:
            reader.tool()
        else:
            reader.own(own[task["check"]])
        whole.results += reader.reading.results
        whole.samples += reader.reading.samples
    return whole
