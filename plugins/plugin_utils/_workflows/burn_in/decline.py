"""Figures against the same device's earlier ones, which the journal keeps by the device's id."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ....module_utils._observation import Observation
from ....module_utils._state.journal import BestFigure, BestFigures
from ..._components import parts
from ..._reports.model import Result, Status
from ..._reports.text import number
from .figures import Figure

FORMAT = 1
_KEPT = 24  # figures of one device


class Comparison(NamedTuple):
    results: list[Result]
    keys: dict[str, object]  # of the journal, which have to change


def _short(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def _owners(observed: Observation) -> dict[str, str]:
    """Return under which id each device's figures are kept. Those of the whole node, unnamed, take all its devices."""
    ids = {address: min(own.values()) for address, own in parts.ids(observed).items() if own}
    return {**ids, "": _short(repr(sorted(ids.values())))} if ids else {}


def _warning(now: Result, best: BestFigure, *, same_stack: bool) -> Result:
    fall = 100 * (1 - (now.value or 0) / best["value"])
    then = f"{number(best['value'])} on {best['at'][:10]}{'' if same_stack else ', with another stack'}"
    step = "Check its cooling and power" if same_stack else "See whether like devices have lost as much"
    summary = f"{now.check} is {fall:.0f}% below its own earlier {then}"
    return Result(now.host, "decline", Status.WARN, summary, now.device, step, value=now.value, unit=now.unit)


def compare(observed: Observation, judged: Iterable[tuple[Figure, Result]], gap: int, at: str) -> Comparison:
    """Warn of each figure that is more than `gap` per cent below the device's best by the same method.

    The best counts, and not the last, so that a slow decline shows. A new stack starts afresh after one comparison.
    """
    stored = observed["journal"].get("best_figures")
    if stored and stored["format"] != FORMAT:
        return Comparison([], {})
    owners, results = _owners(observed), []
    earlier: Mapping[str, dict[str, BestFigure]] = stored["devices"] if stored else {}
    kept = {owner: dict(earlier.get(owner, {})) for owner in owners.values()}
    for figure, result in judged:
        if not (figure.group and result.value and result.device in owners):
            continue
        own, key = kept[owners[result.device]], f"{result.check} {_short(figure.method)}"
        best, group = own.get(key), _short(figure.group)
        if best and result.value < best["value"] * (1 - gap / 100):
            results.append(_warning(result, best, same_stack=best["group"] == group))
        if result.status.good and not (best and best["group"] == group and best["value"] >= result.value):
            own[key] = BestFigure(value=round(result.value, 3), at=at, group=group)
    newest = {
        owner: dict(sorted(own.items(), key=lambda item: item[1]["at"])[-_KEPT:]) for owner, own in kept.items() if own
    }
    return Comparison(results, {"best_figures": BestFigures(format=FORMAT, devices=newest)} if newest else {})
