"""Refuses a row of the inventory that can never match, so that a red row is not lost to a slip."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from ....module_utils._errors import Refusal
from ....module_utils._hardware.pci_ids import NVIDIA, UNKNOWN
from ..versions import key, within
from .newer import predecessor

Tables = Mapping[str, Sequence[Any]]
_Check = Callable[[str, str], None]  # takes a value's place and the value

_SPAN_REMEDY = "Write a span with two dots, as in 6.2..6.4"
_LARGEST_STEP = 10  # between a version and its successor: AMD's drivers go from 30.10 to 30.20
_KERNEL = r"(?!.*-[3-9]\.\d+\.0(-|$))\d\d?(\.\d+(\.\d+([.+-].+)?)?)?"  # and not two of them with a hyphen between
_BRANCH = r"0|\d{3}(\.\d+){0,2}"
_STACKS = {"doca": r"\d(\.\d+){0,2}", "mlnx_ofed": r"\d+(\.\d+(-\d+(\.\d+){0,3})?)?"}


def _is_coming(version: str, known: Collection[str]) -> bool:
    """Whether a version can follow the known ones: as a patch, or as a step in one of the last two major versions."""
    last = predecessor(version, known) if re.fullmatch(r"\d+(\.\d+){0,2}", version) else None
    if last is None:
        return False
    steps = [new - old for (new, _), (old, _) in zip(key(version), key(last), strict=False)]
    current = sorted({key(each)[0] for each in known})[-2:]
    return next(filter(None, steps), 0) <= _LARGEST_STEP and (key(last)[0] in current or not any(steps[:2]))


def _is_bound(version: str, known: Collection[str]) -> bool:
    """Whether a span can begin here: in a known series, at a coming version, or at a round one such as 6.5."""
    if any(within(each, version) for each in known) or _is_coming(version, known):
        return True
    in_series = any(key(each)[:2] == key(version)[:2] for each in known)
    return bool(re.fullmatch(r"\d+\.\d+\.\d+" if in_series else r"\d+(\.(\d|[12]\d|\d0)(\.0)?)?", version))


def _covers(known: Collection[str], what: str) -> _Check:
    def check(place: str, span: str) -> None:
        low = span.partition("..")[0]
        if not any(within(version, span) for version in known) and not _is_coming(low, known):
            ordered = sorted(known, key=key)
            raise Refusal(
                f"{place} is {span!r}, which covers no known {what}",
                f"one that the catalogue has ({ordered[0]} to {ordered[-1]}), with no build number, or a coming one",
                f"{_SPAN_REMEDY}, or add a row to releases",
            )
        if low and not _is_bound(low, known):  # 6.4.3-128..7.0 would leave out 6.4.3
            raise Refusal(
                f"{place} is {span!r}, which begins at {low}, and that is no {what}",
                "a known or a coming one, with no build number",
                "Correct it, or add a row to releases",
            )

    return check


def _shaped(pattern: str, expected: str) -> _Check:
    def check(place: str, span: str) -> None:
        if not all(re.fullmatch(pattern, end) for end in span.split("..") if end):
            raise Refusal(f"{place} is {span!r}, which covers nothing", expected, _SPAN_REMEDY)

    return check


def _among(known: Collection[str]) -> _Check:
    def check(place: str, name: str) -> None:
        if name not in known:
            found = f"{place} is {name!r}, which nothing refers to"
            raise Refusal(found, f"one of {', '.join(sorted(known))}", "Correct the name")

    return check


def _checks(vendor: str, table: str, row: Any, shipped: Tables, amended: Tables) -> dict[str, _Check]:
    """Return the check for each field of a row that has one."""
    kernels = _shaped(_KERNEL, "a kernel release or its start, such as 6.8 or 6.8.0-60")
    if table in ("images", "locations"):
        return {"name": _among({each.name for each in shipped[table]})}
    if vendor == "amd" and table in ("support", "pairings"):
        releases = _covers({each.version for each in amended["releases"]}, "ROCm release")
        drivers = _covers({each.driver for each in amended["releases"]}, "driver release")
        return {"releases": releases, "drivers": drivers, "driver": drivers, "kernels": kernels}
    if vendor == "nvidia" and table in ("models", "packages"):
        models = {UNKNOWN, *NVIDIA.models.values(), *NVIDIA.virtual_functions.values()}
        return {
            "name": _among(models.union(each.name for each in shipped["models"])),
            "packaging": _among({each.packaging for each in amended["platforms"]}),
            "branches": _shaped(_BRANCH, "a driver branch or version, such as 580 or 580.82.07"),
        }
    if vendor == "hami" and table in ("plugins", "chips"):
        return {"releases": _covers({each.version for each in amended["releases"]}, "HAMi release")}
    if vendor == "mellanox":
        releases = _shaped(_STACKS.get(row.stack, ".*"), f"a release of {row.stack} or its start")
        return {"releases": releases, "kernels": kernels}
    return {}


def check(vendor: str, given: Sequence[tuple[str, str, Any]], shipped: Tables, amended: Tables) -> None:
    """`given` has the table, the place and the row of each row that the inventory gave."""
    for table, place, row in given:
        for field, rule in _checks(vendor, table, row, shipped, amended).items():
            values = getattr(row, field, ())
            for value in (values,) if isinstance(values, str) else values:
                rule(f"{place}.{field}", value)
