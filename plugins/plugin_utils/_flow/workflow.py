"""How a playbook plugs into the flow. `_workflows/playbooks.py` has one `Workflow` for each."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from .._core.policy import Policy
from .._plan import node
from .._plan.target import Fleet
from . import on_failure, os_upgrade, reboot
from .checks import Check
from .runner import Step
from .session import Session
from .state import HostResult, HostState, Verdict


@dataclass(frozen=True)
class LastStep:
    """What a workflow does last, for a host that was reached and not refused."""

    is_wanted: Callable[[HostState], bool]
    run: Step

    def is_due(self, host: HostState) -> bool:
        left_out = Verdict.UNREACHABLE, Verdict.SKIPPED, Verdict.REFUSED
        return host.result.verdict not in left_out and self.is_wanted(host)


@dataclass(frozen=True)
class Workflow:
    """A playbook's policy, and the parts of the flow that it replaces or adds.

    No workflow can replace the drain or the verification, or change the order of the steps.
    """

    policy: Policy
    select: Callable[[Sequence[HostResult], Fleet], None] | None = None  # ends the hosts that it has no use for
    plan: node.Planner = node.plan
    apply: Step = os_upgrade.apply
    reboot: Step = reboot.reboot
    before_release: tuple[Check, ...] = ()
    on_failure: Callable[[Session, str], None] = on_failure.roll_back_or_quarantine
    at_the_end: LastStep | None = None


Workflows = Mapping[str, Workflow]  # by the name of their policy
