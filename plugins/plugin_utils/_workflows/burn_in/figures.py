"""Judging measurements: by the floor first, and then by the median of like hardware."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from ....module_utils._burn_in.specification import Device, Spec
from ..._core import catalogue
from ..._core.catalogue.rows import Row
from ..._core.settings import Settings
from ..._core.variables.burn_in import FIGURES
from ..._reports.model import Result, Status
from ..._reports.text import number
from .outputs import Sample

_FEWEST = 3  # with two, nothing says which one is off
_BEHIND = "Check its cooling, power and slot; replace it if it stays behind"
Medians = Mapping[tuple[str, str], tuple[float, int]]  # by check and group, with the number of samples


@dataclass(frozen=True, kw_only=True)
class Floor(Row):
    """A published figure that a model has to reach: a row of catalogue.yml."""

    SHAPES: ClassVar[Mapping[str, tuple[str, str]]] = {
        "name": (r"[\w.+-]+", "one word"),
        "check": ("|".join(FIGURES), f"one of {', '.join(FIGURES)}"),
        "pci_ids": (r"[0-9a-f]{4}:[0-9a-f]{4}", "a quoted PCI id such as '1002:740f'"),
    }

    name: str
    check: str
    pci_ids: tuple[str, ...]
    value: float
    devices: int = 0  # any number
    gib: int = 8  # the message size of an all-reduce


def floors(settings: Settings) -> tuple[Floor, ...]:
    """Return the shipped floors and the inventory's, or refuse a bad row."""
    return catalogue.tables("burn_in", {"floors": (Floor, "name")}, settings.accel_catalogue)["floors"]


def find_floor(settings: Settings, check: str, device: Device, every: Sequence[Device]) -> Floor | None:
    """Return the floor of a whole device, if it has one. The inventory's rows come last, and win."""
    matching = (
        row
        for row in reversed(floors(settings))
        if row.check == check and device["pci_id"] in row.pci_ids and row.devices in (0, len(every))
    )
    return next(matching, None) if device["whole"] else None


@dataclass(frozen=True)
class Figure:
    """A sample with what it is held against."""

    sample: Sample
    group: str = ""  # none for a check of the user's
    low: float | None = None
    high: float | None = None
    source: str = ""
    method: str = ""  # all of the group but the hardware and the stack


def like_hardware(spec: Spec, stack: Mapping[str, str], name: str) -> str:
    """Describe a device with its stack, or the whole node if there is no name."""
    every = spec["devices"]
    device = next((device for device in every if device["name"] == name), every[0])
    kind = f"{device['model']} [{device['pci_id']}]"  # one model's PCIe and SXM cards differ in speed
    versions = [f"{part} {version}" for part, version in stack.items() if part != "kernel"]
    return ", ".join([kind if name else f"{len(every)} x {kind}", *versions])


def rate(settings: Settings, spec: Spec, stack: Mapping[str, str], sample: Sample) -> Figure:
    """Find a sample's limits, and the group of like hardware that it is compared with."""
    for check in spec["own_checks"]:
        if check["name"] == sample.check:
            return Figure(sample, low=check["min"], high=check["max"], source="burn_in_checks")
    every = spec["devices"]
    device = next((device for device in every if device["name"] == sample.device), every[0])
    images = {task["image"] for step in spec["steps"] for task in step if task["id"] == sample.task}
    method = ", ".join(filter(None, [*images, sample.conditions, f"{spec['level']} {spec['seconds']} s"]))
    figure = Figure(sample, f"{like_hardware(spec, stack, sample.device)}, {method}", method=method)
    if sample.check in settings.burn_in_limits:
        return replace(figure, low=settings.burn_in_limits[sample.check], source="burn_in_limits")
    floor = find_floor(settings, sample.check, device, every)
    return replace(figure, low=floor.value, source=floor.source) if floor else figure


def medians(figures: Iterable[Figure]) -> Medians:
    """Return the median of each group that is large enough."""
    groups = defaultdict(list)
    for figure in figures:
        if figure.group:
            groups[figure.sample.check, figure.group].append(figure.sample.value)
    return {key: (statistics.median(values), len(values)) for key, values in groups.items() if len(values) >= _FEWEST}


def miss(figure: Figure, value: float, peers: Medians, gap: int) -> str:
    """Say why the value fails, if it does. The value and its limit stand beside that in the result."""
    if figure.low is not None and value < figure.low:
        return f"below the floor from {figure.source}"
    if figure.high is not None and value > figure.high:
        return f"above the limit from {figure.source}"
    median, count = peers.get((figure.sample.check, figure.group), (0, 0))
    if count and value < median * (1 - gap / 100):
        return f"{100 * (1 - value / median):.0f}% below {number(median)}, the median of {count} alike"
    return ""


def _limit(figure: Figure, value: float, peers: Medians, gap: int) -> tuple[float | None, str, bool]:
    """Return the limit that the value has missed or is nearest to, its name, and whether it is an upper one."""
    median, count = peers.get((figure.sample.check, figure.group), (0, 0))
    of_peers = median * (1 - gap / 100)
    if figure.high is not None and (figure.low is None or value > figure.high):
        return figure.high, "", True
    if count and (figure.low is None or figure.low < min(of_peers, value)):
        return of_peers, f"median less {gap}%", False
    return figure.low, "", False


def verdict(host: str, figure: Figure, again: Sample | None, peers: Medians, gap: int) -> Result:
    """Judge a figure. Only a sample that missed is replaced by its retry."""
    first = figure.sample
    retried = again if again and miss(figure, first.value, peers, gap) else None
    last = retried or first
    median, count = peers.get((first.check, figure.group), (0, 0))
    limit, limit_name, upper = _limit(figure, last.value, peers, gap)
    status, next_step = Status.PASS, ""
    if summary := miss(figure, last.value, peers, gap):
        status, next_step = Status.FAIL, _BEHIND if figure.group else "Read the command's output"
    elif limit is None:
        summary = f"not judged: there is no floor, and not compared: fewer than {_FEWEST} are alike"
        status, next_step = Status.WARN, f"Set burn_in_limits.{first.check}, or test more nodes at once"
    elif figure.group:
        summary = f"the median of {count} alike is {number(median)}" if count else "above its floor; not compared"
    return Result(
        host=host,
        check=first.check,
        status=status,
        summary="; ".join(filter(None, [summary, last.remark])),
        device=first.device,
        next_step=next_step,
        evidence=last.evidence if status is Status.FAIL else "",
        value=last.value,
        unit=first.unit,
        limit=limit,
        limit_name=limit_name,
        higher_is_better=not upper,
        group=figure.group,
        attempts=(first.value, retried.value) if retried else (),
    )
