"""The distribution of each measurement among like hardware, with its limit. `templates/plots.html.j2` draws it."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import median
from typing import cast

from .digest import WORST_FIRST, worst
from .model import Result


def _value(sample: Result) -> float:
    """Return the value of a sample, which is a result that has one."""
    return cast(float, sample.value)


class Plot:
    """The samples of one check on like hardware, along an axis. Lengths are in the drawing's own units."""

    WIDTH = 360
    MARGIN = 14
    BIN = 7  # the width of a bin, and the height of a dot in it

    def __init__(self, samples: Sequence[Result]) -> None:
        values = list(map(_value, samples))
        limits = Counter(result.limit for result in samples if result.limit is not None)
        self.samples = samples
        self.median = median(values)
        self.limits = [limit for limit, _ in limits.most_common()]
        self.limit_name = next((result.limit_name for result in samples if result.limit in self.limits[:1]), "")
        self._low, self._high = _extent([*values, *self.limits[:1]])

    def x(self, value: float) -> float:
        """Return a value's place on the axis."""
        return self.MARGIN + (value - self._low) / (self._high - self._low) * (self.WIDTH - 2 * self.MARGIN)

    def ticks(self) -> list[float]:
        """Return the round values at which the axis is labelled."""
        rough = (self._high - self._low) / 6.5
        power = 10 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
        return [step * index for index in range(math.ceil(self._low / step), math.floor(self._high / step) + 1)]

    def bins(self) -> dict[int, list[Result]]:
        """Return the samples by the place of their bin on the axis."""
        bins: dict[int, list[Result]] = defaultdict(list)
        for result in self.samples:
            bins[round(self.x(_value(result)) / self.BIN) * self.BIN].append(result)
        return bins


def _extent(points: Sequence[float]) -> tuple[float, float]:
    """Return the ends of an axis that has room around the points."""
    low, high = min(points), max(points)
    room = max((high - low) * 0.08, abs(high) * 0.01, 1e-6) if high or low else 1
    return low - room, high + room


def distributions(results: Sequence[Result]) -> list[Plot]:
    """Return a plot for each check, group and unit, those with failures first.

    A counter that stayed at zero everywhere has no distribution.
    """
    series: dict[tuple[str, str, str], list[Result]] = defaultdict(list)
    for result in results:
        if result.value is not None and abs(result.value) < 1e100:
            series[result.check, result.group, result.unit].append(result)
    plots = [Plot(samples) for samples in series.values() if any(map(_value, samples))]
    return sorted(plots, key=lambda plot: WORST_FIRST.index(worst({result.status for result in plot.samples})))
