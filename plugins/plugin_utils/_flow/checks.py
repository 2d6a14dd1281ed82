"""Tests that a verified node has to pass as well before it is released. Burn-in is one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from .._core.plans import Plan, Situation
from .._plan.waves import Candidate, Wave
from .._schedulers.base import Placement
from .session import Session
from .state import HostResult


@dataclass(frozen=True)
class Layout:
    """A run's waves, with all that they were made from."""

    waves: tuple[Wave, ...]
    candidates: Sequence[Candidate]
    members: Sequence[Placement]  # of the schedulers whose budgets are used
    room: dict[str, int]  # in each budget
    room_at_first: dict[str, int]  # during the first wave, while its nodes are still out of service


class Check(Protocol):
    """One such test. The flow asks for its other methods only where it is due."""

    def is_due(self, plan: Plan) -> bool: ...

    def is_under_way(self, plan: Plan) -> bool:
        """Tell whether an earlier run has verified the node and begun the test."""

    def images(self, situation: Situation) -> Sequence[str]:
        """List the images that the test runs on the host."""

    def prepare(self, session: Session) -> None:
        """Refuse what can be refused, and download, while the node still serves."""

    def arrange(self, results: Sequence[HostResult], layout: Layout) -> tuple[Wave, ...]:
        """Return the waves as the test needs them, and refuse the hosts for which there is none."""

    def run(self, session: Session) -> None:
        """Test a node whose change is closed. Releasing it or keeping it out is then the test's job."""

    def report(self, results: Sequence[HostResult]) -> str:
        """Write the run's findings, and return the text for the terminal. This is asked in every run.

        Each result is read from the store on demand. Do not hold them all, and save one whose verdict you change.
        """
