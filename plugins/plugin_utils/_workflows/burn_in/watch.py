"""Verdicts on what the runner saw around the load: heat, throttling, the PCIe link and the kernel log."""

from __future__ import annotations

import re
import statistics
from collections.abc import Iterator, Mapping, Sequence

from ....module_utils._burn_in.sensors import KERNEL_CRASH
from ....module_utils._burn_in.specification import Device, RoundStatus, Spec, Watched
from ..._reports.model import Result, Status
from ..._tools import kernel_log
from .devices import support

_SPREAD = 20  # degrees above the node's other devices
_HOST_FAULT = re.compile(rf"EDAC .*\b[1-9]\d* UE\b|{KERNEL_CRASH}|\[Hardware Error\].*(?:[Uu]ncorrect|fatal)")
_HOST_WARNING = re.compile(r"EDAC .*\b[1-9]\d* CE\b|\[Hardware Error\]")
_COOLING = "Check the fans, the airflow and the heat sink"


def _temperature(host: str, device: Device, rounds: Sequence[RoundStatus]) -> Result:
    """Judge a device's peak, which is the result's value unless it could not be read throughout."""
    name = device["name"]
    watched = [each["devices"][name] for each in rounds]
    peak = max((each["peak"] for each in watched if each["peak"] is not None), default=None)
    limit = watched[-1]["limit"]
    stop = next((stop["why"] for each in rounds if (stop := each["stop"]) and stop["device"] == name), "")
    if peak is None or (stop and peak < limit):
        summary = stop or "its temperature could not be read"
        return Result(host, "temperature", Status.UNKNOWN, summary, name, "Check the driver and its sensors")
    verdict = (Status.PASS, f"at most {peak:g} C", name, "")
    if peak >= limit:
        verdict = (Status.FAIL, stop or f"it reached {peak:g} C", name, _COOLING)
    return Result(
        host, "temperature", *verdict, value=peak, unit="C", limit=limit, higher_is_better=False, group=device["model"]
    )


def _spread(host: str, peaks: Mapping[str, float], allowed: float) -> Iterator[Result]:
    """Compare each device's peak with those of the others."""
    for name, peak in peaks.items():
        above = max(0, peak - statistics.median(value for other, value in peaks.items() if other != name))
        status, remedy = (Status.FAIL, _COOLING) if above > allowed else (Status.PASS, "")
        verdict = (status, f"{above:g} C above the median of the node's other devices", name, remedy)
        yield Result(host, "temperature_spread", *verdict, value=above, unit="C", limit=allowed, higher_is_better=False)


def _link(host: str, device: Device, watched: Watched, limits: Mapping[str, float]) -> Iterator[Result]:
    for figure, unit in (("speed", "GT/s"), ("width", "lanes")):
        check, name = f"pcie_{figure}", device["name"]
        value, wanted = watched["link"].get(figure), limits.get(check, watched["link"].get(f"max_{figure}"))
        if value is None or wanted is None:
            remedy = f"Where a hypervisor hides the link, list {check} in burn_in_skip"
            yield Result(host, check, Status.UNKNOWN, "sysfs did not show the link under load", name, remedy)
            continue
        status, remedy = (Status.PASS, "") if value >= wanted else (Status.FAIL, "Reseat the device and its riser")
        summary = f"{value:g} of {wanted:g} {unit} for most of the load"
        yield Result(host, check, status, summary, name, remedy, value=value, unit=unit, limit=wanted)


def _throttling(host: str, vendor: str, name: str, masks: Sequence[int | None]) -> Result:
    if None in masks:
        return Result(
            host,
            "throttling",
            Status.UNKNOWN,
            f"{support(vendor).monitor} gave no event mask",
            name,
            "Check the driver",
        )
    reasons = [text for bit, text in support(vendor).slowdowns.items() if any((mask or 0) & bit for mask in masks)]
    if reasons:
        return Result(host, "throttling", Status.FAIL, f"slowed down: {', '.join(reasons)}", name, _COOLING)
    return Result(host, "throttling", Status.PASS, "no slowdown", name)


def _kernel(host: str, spec: Spec, rounds: Sequence[RoundStatus]) -> Iterator[Result]:
    """Judge the kernel log. A bridge's event counts for the device behind it, if there is only one."""
    lines = [line for each in rounds for line in each["kernel_log"]]
    behind: dict[str | None, set[str]] = {}
    for device in spec["devices"]:
        for bridge in rounds[0]["devices"][device["name"]]["bridges"]:
            behind.setdefault(bridge, set()).add(device["address"])
    found: dict[tuple[str, str], Result] = {}
    for event in kernel_log.events("\n".join(lines)):
        below = behind.get(event.device, set())
        device_name = next(iter(below)) if len(below) == 1 else event.device or ""
        check = "throttling" if event.check == "throttle" else "kernel_log"
        status = Status.FAIL if event.is_fault or event.check == "throttle" else Status.WARN
        result = Result(host, check, status, event.text[:200], device_name, event.advice, event.text)
        found.setdefault((device_name, f"{event.name} {status}"), result)
    for pattern, status in ((_HOST_FAULT, Status.FAIL), (_HOST_WARNING, Status.WARN)):
        if logged := list(filter(pattern.search, lines)):
            remedy, evidence = "Read the host's event log", "\n".join(logged[:10])
            found["", "host"] = Result(host, "kernel_log", status, logged[0][:200], "", remedy, evidence)
            break
    yield from found.values()
    if error := next(filter(None, (each["kernel_log_error"] for each in rounds)), ""):
        yield Result(host, "kernel_log", Status.UNKNOWN, f"it was not read in full: {error}", "", "Read it by hand")
    elif not found:
        yield Result(host, "kernel_log", Status.PASS, "no new fault")


def judge(host: str, spec: Spec, limits: Mapping[str, float], rounds: Sequence[RoundStatus]) -> Iterator[Result]:
    """Judge all that the runner watched in these rounds."""
    temperatures = [_temperature(host, device, rounds) for device in spec["devices"]]
    yield from temperatures
    if len(peaks := {each.device: each.value for each in temperatures if each.value is not None}) > 1:
        yield from _spread(host, peaks, limits.get("temperature_spread", _SPREAD))
    yield from _kernel(host, spec, rounds)
    for device in spec["devices"]:
        watched = [each["devices"][device["name"]] for each in rounds]
        if not rounds[0]["stop"]:  # a link may not have had the time to speed up
            yield from _link(host, device, watched[0], limits)
        if support(spec["vendor"]).slowdowns:
            yield _throttling(host, spec["vendor"], device["name"], [each["events"] for each in watched])
