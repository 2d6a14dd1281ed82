"""Checks that refuse a row of the inventory that can never match, so that a red row is not lost to a slip."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable

from ....module_utils._errors import Refusal
from ..versions import key, within

_Check = Callable[[str, str], None]  # takes a value's place and the value
Checks = dict[str, _Check]  # by field

_SPAN_REMEDY = "Write a span with two dots, as in 6.2..6.4"
_LARGEST_STEP = 10  # between a version and its successor: some drivers go from 30.10 to 30.20
_KERNEL = r"(?!.*-[3-9]\.\d+\.0(-|$))\d\d?(\.\d+(\.\d+([.+-].+)?)?)?"  # and not two of them with a hyphen between


def predecessor(version: str, known: Iterable[str]) -> str | None:
    """Find the known version that this one continues: the last of its series, else of its major version, else of all.

    None if the version is not later than that one. Then it lies in a gap, and is more likely a slip than news.
    """
    ordered, wanted = sorted(known, key=key), key(version)
    for depth in (2, 1, 0):
        if alike := [each for each in ordered if key(each)[:depth] == wanted[:depth]]:
            return alike[-1] if wanted > key(alike[-1]) else None
    return None


def _is_coming(version: str, known: Collection[str]) -> bool:
    """Tell whether a version can follow the known ones: as a patch, or as a step in one of the last two majors."""
    last = predecessor(version, known) if re.fullmatch(r"\d+(\.\d+){0,2}", version) else None
    if last is None:
        return False
    steps = [new - old for (new, _), (old, _) in zip(key(version), key(last), strict=False)]
    current = sorted({key(each)[0] for each in known})[-2:]
    return next(filter(None, steps), 0) <= _LARGEST_STEP and (key(last)[0] in current or not any(steps[:2]))


def _is_bound(version: str, known: Collection[str]) -> bool:
    """Tell whether a span can begin here: in a known series, at a coming version, or at a round one such as 6.5."""
    if any(within(each, version) for each in known) or _is_coming(version, known):
        return True
    in_series = any(key(each)[:2] == key(version)[:2] for each in known)
    return bool(re.fullmatch(r"\d+\.\d+\.\d+" if in_series else r"\d+(\.(\d|[12]\d|\d0)(\.0)?)?", version))


def covering(known: Collection[str], what: str) -> _Check:
    """Return a check that a span covers a known or a coming version, and begins at one."""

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


def shaped(pattern: str, expected: str) -> _Check:
    """Return a check that each end of a span matches the pattern."""

    def check(place: str, span: str) -> None:
        if not all(re.fullmatch(pattern, end) for end in span.split("..") if end):
            raise Refusal(f"{place} is {span!r}, which covers nothing", expected, _SPAN_REMEDY)

    return check


def among(known: Collection[str]) -> _Check:
    """Return a check that a name is one of the known ones."""

    def check(place: str, name: str) -> None:
        if name not in known:
            found = f"{place} is {name!r}, which nothing refers to"
            raise Refusal(found, f"one of {', '.join(sorted(known))}", "Correct the name")

    return check


KERNELS = shaped(_KERNEL, "a kernel release or its start, such as 6.8 or 6.8.0-60")


def check(row: object, place: str, checks: Checks) -> None:
    """Apply the checks to each value of a row's fields."""
    for field, rule in checks.items():
        values = getattr(row, field, ())
        values = (values,) if isinstance(values, str) else values
        for value in values:
            rule(f"{place}.{field}", value)
