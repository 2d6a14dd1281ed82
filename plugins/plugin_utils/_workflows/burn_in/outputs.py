"""What each task's output says. A task passes only on its tool's own word, after its full time, with exit status 0."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from ....module_utils._burn_in.specification import CUT, Ending, Round, Spec, Task
from ..._core.model import Fault
from ..._core.variables.burn_in import PYTORCH
from ..._reports.model import Result, Status
from ..._tools._report import UNREADABLE, ToolReport, clean, number
from .devices import support
from .training import runs

# The measurement that gives each figure, and its unit.
_MEASUREMENTS = {
    "compute": (("compute",), "GFLOP/s"),
    "gemm": (("compute",), "GFLOP/s"),
    "memory_bandwidth": (("memory_bandwidth",), "GB/s"),
    "hbm_bandwidth": (("memory_bandwidth",), "GB/s"),
    "host_bandwidth": (("host_to_device_bandwidth",), "GB/s"),
    "all_reduce": (("bus_bandwidth_in_place", "algorithm_bandwidth"), "GB/s"),
}
_RUN_AGAIN = "Read the tool's output, fix the cause and run burn_in.yml again"
_REPLACE = "Reset or reseat the device, and replace it if it fails again"
_HOST_FAULT = "Read the host's event log, and test its memory and processors"


@dataclass(frozen=True)
class Sample:
    """One figure that a task has measured, on a device or on the whole node."""

    task: str
    check: str
    device: str
    value: float
    unit: str
    evidence: str
    conditions: str = ""  # that the tool chose itself, and that like samples share
    remark: str = ""


@dataclass
class RoundFindings:
    """The verdicts on a round's tasks, and the figures that are still to be judged."""

    results: list[Result] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)
    trainings: list[runs.Run] = field(default_factory=list)


def _ending_problem(task: Task, ending: Ending | None) -> str:
    """Say what is wrong with the way in which a task ended, if anything is."""
    if ending is None:
        return "did not run to its end"
    if ending["rc"] is None:
        return f"{ending['why']} after {ending['seconds']:.0f} s"
    if ending["rc"] != 0:
        return f"exited with {ending['rc']}"
    if ending["seconds"] < 0.98 * task["seconds"]:
        return f"ended after {ending['seconds']:.0f} s of {task['seconds']} s"
    return ""


class _TaskReader:
    """Turns one task's output into results and samples."""

    def __init__(self, host: str, spec: Spec, task: Task, ending: Ending | None, output: str) -> None:
        self.host = host
        self.task = task
        self.ending = ending
        self.output = output
        self.vendor = support(spec["vendor"])
        self.every = spec["devices"]
        self.devices = [device for device in self.every if device["name"] in task["devices"]]
        self.only = self.devices[0]["name"] if task["near"] else ""
        self.found = RoundFindings()

    def _excerpt(self, without: str = "") -> str:
        """Quote the end of the output, less the lines that match a pattern."""
        lines = [line for line in clean(self.output).strip().splitlines() if not re.fullmatch(without, line)]
        is_renumbered = self.only and self.task["tool"] not in self.vendor.tools_with_device_argument
        heading = f"[This run saw {self.only} alone, as its device 0]\n" if is_renumbered else ""
        return heading + "\n".join(lines[-12:])[-1200:]

    def add(self, status: Status, summary: str, device: str = "", next_step: str = "", check: str = "") -> None:
        evidence = "" if status is Status.PASS else self._excerpt()
        result = Result(
            self.host, check or self.task["check"], status, summary, device or self.only, next_step, evidence
        )
        self.found.results.append(result)

    def sample(self, check: str, device: str, value: float, unit: str) -> None:
        evidence = self._excerpt(without=self.vendor.verdict_lines if self.task["tool"] else "")
        self.found.samples.append(Sample(self.task["id"], check, device, value, unit, evidence))

    def _named(self, label: str | None) -> str:
        """Name the device that the tool means, if any. For a tool that was given one device, every label means that."""
        named = (device["name"] for device in self.every if label in (device["handle"], device["address"]))
        return self.only or next(named, "")

    def _figures(self, report: ToolReport) -> Iterator[tuple[str, float | None]]:
        """Yield the task's figure for each device, or for the whole node. It is None where the tool gave none."""
        names, _ = _MEASUREMENTS[self.task["figure"]]
        found = next(filter(None, ([m for m in report.measurements if m.name == name] for name in names)), [])
        if self.task["figure"] == "all_reduce":
            ranks = [m.value for m in report.measurements if m.name == "device_count"]
            largest = max(found, key=lambda m: m.size or 0, default=None)
            yield "", largest.value if largest and ranks in ([], [len(self.devices)]) else None
            return
        for device in self.devices:
            # Of the paths from each processor, the best is that from its own.
            own = [m.value for m in found if self._named(m.device) == device["name"]]
            yield device["name"], max(own, default=None)

    def _add_fault(self, fault: Fault) -> None:
        device = self._named(fault.device)
        status = Status.UNKNOWN if fault.check == "skipped" else Status.FAIL
        remedy = _REPLACE if device else _RUN_AGAIN
        self.add(status, f"{self.task['tool']}: {fault.message}", device, remedy if self.devices else _HOST_FAULT)

    def _add_verdict(self, report: ToolReport) -> None:
        """Add the faults that the tool reported, or else why it proves nothing, or else its pass."""
        tool = self.task["tool"]
        problem = _ending_problem(self.task, self.ending)
        faults = list(dict.fromkeys(report.faults))
        if not (problem or faults):
            faults = self.vendor.missing_results(self.task, report, self.devices)
        if reported := [fault for fault in faults if fault.check != UNREADABLE]:
            for fault in reported[:20]:
                self._add_fault(fault)
        elif problem or faults:
            summary = f"{tool} {problem}" if problem else f"{tool}: {faults[0].message}"
            self.add(Status.UNKNOWN, summary, next_step=_RUN_AGAIN)
        elif why := self.vendor.unchecked(self.task, self.output):
            self.add(Status.WARN, f"not checked: {why}")
        elif self.ending and self.task["figure"] != self.task["check"]:
            bound = f", bound to the {self.ending['cpus']} CPUs near it" if self.ending["cpus"] else ""
            self.add(Status.PASS, f"{tool} passed in {self.ending['seconds']:.0f} s{bound}")

    def read_tool(self) -> None:
        """Judge the output of one of burn-in's tools. A device that did not pass gives no figure."""
        tool, figure = self.task["tool"], self.task["figure"]
        report = self.vendor.read(self.task, self.ending, self.output, self.every)
        self._add_verdict(report)
        for warning in dict.fromkeys(w.message for w in report.warnings if w.check in ("skipped", "data")):
            self.add(Status.WARN, f"{tool}: {warning}")
        failed = {result.device for result in self.found.results if not result.status.good}
        if not figure or "" in failed:
            return
        for device, value in self._figures(report):
            if device in failed:
                continue
            if value is None:
                self.add(Status.UNKNOWN, f"{tool} gave no figure", device, _RUN_AGAIN, figure)
            else:
                self.sample(figure, device, value, _MEASUREMENTS[figure][1])

    def read_training(self) -> None:
        """Keep the training program's hashes, which are judged among those of like devices, and its speed."""
        problem = _ending_problem(self.task, self.ending)
        try:
            run = runs.read(self.host, self.devices[0], self.output)
        except ValueError as error:
            self.add(
                Status.UNKNOWN, f"the training check {problem or f'gave no result: {error}'}", next_step=_RUN_AGAIN
            )
            return
        self.found.trainings.append(run)  # a difference that it saw before it died counts too
        if problem:
            self.add(Status.UNKNOWN, f"the training check {problem}", next_step=_RUN_AGAIN)
            return
        if figure := self.task["figure"]:
            worst = max(trial.p99 / trial.median for trial in run.trials.values())
            remark = f"the 99th percentile of a step is at most {worst:.2f} times its median"
            sample = Sample(self.task["id"], figure, self.only, run.speed, "steps/s", run.times, run.platform, remark)
            self.found.samples.append(sample)

    def read_own_check(self, check: Mapping[str, Any]) -> None:
        """Judge the output of one of burn_in_checks."""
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
            self.sample(check["name"], self.only, max(figures) if too_high else min(figures), check["unit"])


def read(host: str, spec: Spec, one: Round) -> RoundFindings:
    """Read a round's outputs. Tasks that a stop kept from running are left out: the stop itself fails the node."""
    whole = RoundFindings()
    if not (status := one["status"]):
        return whole
    own = {check["name"]: check for check in spec["own_checks"]}
    for task in (task for step in one["steps"] for task in step):
        ending = status["endings"].get(task["id"])
        if (status["stop"] or not status["finished"]) and (ending is None or ending["rc"] is None):
            continue
        reader = _TaskReader(host, spec, task, ending, one["outputs"].get(task["id"], ""))
        if task["tool"] == PYTORCH:
            reader.read_training()
        elif task["tool"]:
            reader.read_tool()
        else:
            reader.read_own_check(own[task["check"]])
        whole.results += reader.found.results
        whole.samples += reader.found.samples
        whole.trainings += reader.found.trainings
    return whole
