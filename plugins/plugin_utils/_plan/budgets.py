"""How many nodes of a pool or a zone may be unavailable, counted over all members and not only those of the run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field

from ...module_utils._errors import Refusal
from .._schedulers.base import Placement

# For a member, the budgets that it counts against, each with its limit as the inventory gives it
BudgetsOf = Callable[[Placement], Mapping[str, str]]


def limit(setting: str, members: int) -> int:
    """Turn a count or a percentage into a count. A percentage allows at least one."""
    return max(1, members * int(setting[:-1]) // 100) if setting.endswith("%") else int(setting)


@dataclass(frozen=True)
class Usage:
    """For each budget, how many members may be unavailable and which ones are."""

    limits: dict[str, int] = field(default_factory=dict)
    down: dict[str, list[str]] = field(default_factory=dict)

    def __or__(self, other: Usage) -> Usage:
        return Usage(self.limits | other.limits, self.down | other.down)

    @property
    def room(self) -> dict[str, int]:
        """How many more may go down. It is negative where a budget is overdrawn."""
        return {budget: allowed - len(self.down[budget]) for budget, allowed in self.limits.items()}

    def in_the_way(self, needed: Iterable[str]) -> set[str]:
        """Name the unavailable members of those budgets that have no room."""
        room = self.room
        return {name for budget in set(needed) if room[budget] < 1 for name in self.down[budget]}

    def describe(self, budget: str) -> str:
        variable = "accel_max_unavailable" if budget.startswith("pool ") else "accel_max_unavailable_per_zone"
        return f"{budget} may have {self.limits[budget]} unavailable ({variable}): {', '.join(self.down[budget])}"

    def used_up(self, budget: str) -> Refusal:
        found = f"The unavailable budget is used up: {self.describe(budget)}"
        return Refusal(found, "", "Bring those back, or raise the budget")


def census(budgets_of: BudgetsOf, members: Iterable[Placement], surveyed: Iterable[Placement]) -> list[Placement]:
    """Return the members to count. One of the run's that has since gone, or changed its zone, counts as surveyed."""
    found = {member.name: member for member in members}
    for own in surveyed:
        if own.name not in found or budgets_of(found[own.name]) != budgets_of(own):
            found[own.name] = own
    return list(found.values())


def usage(
    budgets_of: BudgetsOf,
    members: Iterable[Placement],
    *,
    returning: Collection[str] = (),
    leaving: Collection[str] = (),
) -> Usage:
    """Count one scheduler's members, as they will be once some have returned and others have left.

    Where the members of a budget disagree on its limit, the strictest counts.
    """
    settings: dict[str, list[str]] = defaultdict(list)
    down: dict[str, list[str]] = defaultdict(list)
    for member in members:
        is_down = member.name in leaving or not (member.available or member.name in returning)
        for budget, setting in budgets_of(member).items():
            settings[budget].append(setting)
            if is_down:
                down[budget].append(member.name)
    limits = {budget: min(limit(each, len(given)) for each in set(given)) for budget, given in settings.items()}
    return Usage(limits, {budget: down[budget] for budget in limits})
