"""What the training program printed on one device."""

from __future__ import annotations

import json
import re
import statistics
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from .....module_utils._burn_in.specification import Device

_RESULT = re.compile(r"^training result: (\{.*\})$", re.MULTILINE)
_DIFFERENCE = re.compile(r"^\w+: repeat \d+ differs .*$", re.MULTILINE)
Hashes = tuple[str, ...]  # of one repeat: one for each step


@dataclass(frozen=True)
class Trial:
    """All of a device's repeats in one precision."""

    repeats: int
    outcomes: Mapping[Hashes, int]  # how many repeats had each. The program tells only so many apart
    not_finite: int | None  # the first step that gave NaN or an infinity
    median: float  # the seconds of a step
    p99: float

    @property
    def usual(self) -> Hashes:
        """The commonest outcome."""
        return max(self.outcomes, key=self.outcomes.__getitem__)

    @property
    def is_steady(self) -> bool:
        """Whether every repeat gave the same finite results."""
        return len(self.outcomes) == 1 and self.not_finite is None


@dataclass(frozen=True)
class Run:
    """The training of one device."""

    host: str
    device: str
    platform: str  # PyTorch's version, its name for the device, and the model's size
    inputs: frozenset[str]  # the hash of what the host made, each time that the program started
    trials: Mapping[str, Trial]  # by precision
    differences: tuple[str, ...] = ()  # the program's own lines about them
    group: str = ""  # the like devices, whose results have to be the same

    @property
    def speed(self) -> float:
        """The steps in a second, as a geometric mean, in which the quick precisions count as much as the slow."""
        return 1 / statistics.geometric_mean(trial.median for trial in self.trials.values())

    @property
    def times(self) -> str:
        """The time of a step in each precision, in words."""
        return "\n".join(
            f"{name}: median {1000 * trial.median:.4g} ms, 99th percentile {1000 * trial.p99:.4g} ms"
            for name, trial in self.trials.items()
        )


def _trial(printed: Mapping[str, Any]) -> Trial:
    outcomes = {tuple(map(str, each["steps"])): int(each["repeats"]) for each in printed["outcomes"]}
    if not (outcomes and all(outcomes) and printed["median"] > 0):
        raise ValueError("a precision has no results")
    not_finite = printed["not_finite"] and int(printed["not_finite"])
    return Trial(int(printed["repeats"]), outcomes, not_finite, float(printed["median"]), float(printed["p99"]))


def read(host: str, device: Device, output: str) -> Run:
    """Return the run that an output shows. Raise ValueError, with the reason, if it shows none of this device."""
    if not (lines := _RESULT.findall(output)):
        raise ValueError("it printed no result")
    try:
        printed = json.loads(lines[-1])
        trials = {name: _trial(each) for name, each in printed["precisions"].items()}
        run = Run(host, device["name"], str(printed["platform"]), frozenset([printed["inputs"]]), trials)
        place = "" if None in printed["pci"] else "{:02x}:{:02x}".format(*printed["pci"])
    except (ValueError, KeyError, TypeError, AttributeError, IndexError) as error:
        raise ValueError(f"its result cannot be read ({error!r})") from error
    if not trials:
        raise ValueError("it trained in no precision")
    if place and device["whole"] and f":{place}." not in device["address"]:
        raise ValueError(f"it ran on the device at {place} instead")
    return replace(run, differences=tuple(_DIFFERENCE.findall(output)))


def _joined(first: Run, later: Run) -> Run:
    trials = {**later.trials, **first.trials}
    for name in first.trials.keys() & later.trials.keys():
        one, other = trials[name], later.trials[name]
        trials[name] = replace(
            one,
            repeats=one.repeats + other.repeats,
            outcomes=Counter(one.outcomes) + Counter(other.outcomes),
            not_finite=one.not_finite or other.not_finite,
        )
    differences = (*first.differences, *later.differences)
    return replace(first, inputs=first.inputs | later.inputs, trials=trials, differences=differences)


def by_device(runs: Iterable[Run]) -> list[Run]:
    """Join the runs of each of a node's devices. A retry adds its repeats to the first run's, and so clears nothing."""
    joined: dict[str, Run] = {}
    for run in runs:
        joined[run.device] = _joined(joined[run.device], run) if run.device in joined else run
    return list(joined.values())
