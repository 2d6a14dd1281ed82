"""What only a comparison with like nodes shows."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from ..._components import registry
from ..._core.model import Platform
from ..._core.plans import model_names, platform
from ..._reports.model import Result, Status
from .case import Case


@dataclass(frozen=True)
class Kind:
    """Nodes that can have one stack."""

    pool: str
    platform: Platform
    models: tuple[str, ...]
    adapters: tuple[str, ...]


@dataclass(frozen=True)
class _Reading:
    host: str
    device: str
    part: str
    version: str


def kind(case: Case) -> Kind:
    """Return a node's kind. The number of devices is left out, so that one that has lost any keeps its siblings."""
    adapters = tuple(sorted({str(adapter["vendor"]) for adapter in case.observed["rdma_adapters"]}))
    return Kind(case.settings.accel_pool, platform(case.observed), model_names(case.observed), adapters)


def commonest(counts: Counter[str]) -> list[str]:
    """List the commonest value, or those that are equally common."""
    most = max(counts.values())
    return sorted(value for value, count in counts.items() if count == most)


def _compared(check: str, readings: Sequence[_Reading], noun: str, step: str) -> Iterator[Result]:
    """Fail each reading that differs from the commonest, and warn where several are equally common."""
    counts = Counter(reading.version for reading in readings)
    ((usual, count),), tied = counts.most_common(1), commonest(counts)
    for each in readings:
        found = f"{each.part} {each.version}"
        if each.version not in tied:
            summary = f"{found}, where {count} of {len(readings)} like {noun} have {usual}"
            yield Result(each.host, check, Status.FAIL, summary, each.device, step)
        elif len(tied) > 1:
            summary = f"{found}; like {noun} are split evenly between {' and '.join(tied)}"
            yield Result(each.host, check, Status.WARN, summary, each.device, step)
        else:
            yield Result(each.host, check, Status.PASS, found, each.device)


def stacks(cases: Sequence[Case]) -> Iterator[Result]:
    """Compare the components that nothing declares. A declared one is compared with its declaration instead."""
    alike: dict[Kind, list[Case]] = defaultdict(list)
    for case in cases:
        alike[kind(case)].append(case)
    for group in alike.values():
        for part in dict.fromkeys(part for case in group for part in case.whole_stack):
            free = [case for case in group if part not in case.target.versions]
            if readings := [_Reading(case.host, "", part, case.whole_stack.get(part, "none")) for case in free]:
                step = "Declare one stack for them and run rolling_upgrade.yml, or give this node its own accel_pool"
                yield from _compared("siblings", readings, "nodes", step)


def firmware(cases: Sequence[Case]) -> Iterator[Result]:
    """Compare each device's firmware with that of the like devices in its pool."""
    alike: dict[Hashable, list[_Reading]] = defaultdict(list)
    for case in cases:
        parts = [each for support in registry.audits_of(case.observed) for each in support.firmware(case.observed)]
        for found in parts:
            if found.version:
                key = case.settings.accel_pool, found.kind, found.part
                alike[key].append(_Reading(case.host, found.device, found.part, found.version))
            else:
                summary = f"The device does not tell its {found.part}, which is not compared"
                yield Result(case.host, "firmware", Status.WARN, summary, found.device)
    for readings in alike.values():
        yield from _compared("firmware", readings, "devices", "Flash one version with the tool of the server's maker")
