"""Burn-in as the flow sees it: a check before the release.

Most runs have no burn-in, and importing it is slow, so each method imports what it needs.
"""

from __future__ import annotations

from collections.abc import Sequence

from ..._core.plans import BURN_IN_ROLE, Plan, Situation
from ..._flow.checks import Layout
from ..._flow.session import Session
from ..._flow.state import HostResult
from ..._plan.waves import Wave


class BurnIn:
    def is_due(self, plan: Plan) -> bool:
        return plan.burns_in

    def is_under_way(self, plan: Plan) -> bool:
        return plan.rejoins_burn_in

    def images(self, situation: Situation) -> Sequence[str]:
        from . import supplies

        return supplies.at_any_level(situation).images

    def prepare(self, session: Session) -> None:
        from . import node

        node.prepare(session)

    def arrange(self, results: Sequence[HostResult], layout: Layout) -> tuple[Wave, ...]:
        from . import scheduling

        return scheduling.arrange(results, layout)

    def run(self, session: Session) -> None:
        from . import node

        node.within_a_wave(session)

    def report(self, results: Sequence[HostResult]) -> str:
        alone = next((each.state.policy.only_tests for each in results if each.state), False)  # a run has one policy
        if not alone and not any(BURN_IN_ROLE in result.done for result in results):
            return ""
        from . import report

        return report.publish(results, alone=alone)
