"""The rules by which playbooks differ. `_workflows/playbooks.py` has each playbook's choice."""

from __future__ import annotations

from dataclasses import dataclass

from .settings import Settings


@dataclass(frozen=True)
class Policy:
    """How one playbook uses the shared flow. The defaults are those of node_setup.yml."""

    name: str = "setup"

    # Which hosts take part
    skips_cpu_hosts: bool = True
    accepts_mixed_vendors: bool = False
    skips_maintenance: bool = True  # it leaves alone the hosts that are out for maintenance
    all_or_nothing: bool = False  # one refused host keeps all the others from starting

    # What is observed
    reads_host_settings: bool = False  # which takes the adapters' slow tools

    # What is planned
    plans_roles: bool = True  # otherwise no role is in scope, whatever the tags
    resolves_target: bool = True  # from the inventory's versions
    os_updates: bool = False  # as accel_os_updates and accel_os_release ask
    burns_in: bool = True  # as burn_in_level asks
    rolls_back: bool = False  # to the journal's snapshot
    mends_faults: bool = False  # it works on faulty nodes, and changes no stack
    only_tests: bool = False  # it loads the nodes, and changes no stack
    removes_plugins: bool = False  # on purpose, so their resources may go away

    # Consent and pace
    may_drain: bool = False  # while accel_allow_drain is unset
    switches_power: bool = False  # of a host whose boot an earlier run awaited
    paced: bool = False  # every changed node counts against the budgets, and not only one that serves
    canaries: bool = True  # one node of each kind goes before the others
    keeps_to_windows: bool = True  # as accel_maintenance_window gives them
    single_wave: bool = False
    failure_stops_waves: bool = True

    @property
    def converges(self) -> bool:
        """Whether a node that succeeds has the inventory's stack."""
        return self.resolves_target and not self.only_tests

    def takes_only_idle(self, settings: Settings) -> bool:
        """Tell whether a host that cannot be had at no cost is skipped, and left to a later run."""
        return self.only_tests and settings.burn_in_only_expired

    def allows_drain(self, settings: Settings) -> bool:
        """Tell whether workloads may be evicted. The inventory's word overrides the playbook's default."""
        return self.may_drain if settings.accel_allow_drain is None else settings.accel_allow_drain
