"""What each playbook that runs the flow does differently. Whatever is not named here is as in node_setup.yml."""

from __future__ import annotations

from dataclasses import replace

from .._core.policy import Policy
from .._flow.workflow import LastStep, Workflow, Workflows
from .._plan import burn_in
from . import metrics, rollback
from .burn_in import selection as burn_in_selection
from .burn_in.check import BurnIn
from .maintenance import planning as maintenance
from .maintenance import steps as maintenance_steps
from .recover import planning as recovery
from .recover import steps as recovery_steps

SETUP = Workflow(
    Policy("setup", switches_power=True),
    before_release=(BurnIn(),),
    at_the_end=LastStep(metrics.is_due, metrics.publish),
)

UPGRADE = replace(
    SETUP,
    policy=Policy("upgrade", all_or_nothing=True, os_updates=True, may_drain=True, switches_power=True, paced=True),
)

ROLLBACK = replace(
    SETUP,
    policy=Policy(
        "rollback",
        resolves_target=False,
        burns_in=False,
        rolls_back=True,
        may_drain=True,
        switches_power=True,
        paced=True,
    ),
    select=rollback.select,
)

# A single role in the user's own play
ROLE = replace(
    SETUP, policy=Policy("role", skips_cpu_hosts=False, burns_in=False, switches_power=True, single_wave=True)
)

RECOVER = replace(
    SETUP,
    policy=Policy(
        "recover",
        plans_roles=False,
        resolves_target=False,
        burns_in=False,
        mends_faults=True,
        may_drain=True,
        switches_power=True,
        keeps_to_windows=False,
        failure_stops_waves=False,
    ),
    plan=recovery.plan,
    apply=recovery_steps.reset,
    reboot=recovery_steps.reboot_if_needed,
    on_failure=recovery_steps.keep_out,
)

# Its waves have steps of their own after the drain, in burn_in/steps.py.
BURN_IN = replace(
    SETUP,
    policy=Policy("burn-in", burns_in=False, only_tests=True, canaries=False),
    select=burn_in_selection.select,
    plan=burn_in.plan,
)

# Its nodes stay out, so they all have to fit the budgets at once.
MAINTENANCE = replace(
    SETUP,
    policy=Policy(
        "maintenance",
        skips_cpu_hosts=False,
        skips_maintenance=False,
        plans_roles=False,
        resolves_target=False,
        burns_in=False,
        may_drain=True,
        paced=True,
        single_wave=True,
    ),
    select=maintenance.select,
    plan=maintenance.plan,
    apply=maintenance_steps.record,
    on_failure=maintenance_steps.keep_out,
)

WORKFLOWS: Workflows = {
    each.policy.name: each for each in (SETUP, UPGRADE, ROLLBACK, ROLE, RECOVER, BURN_IN, MAINTENANCE)
}
