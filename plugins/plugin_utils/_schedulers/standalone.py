"""Hosts in no cluster. Nothing can gate or drain them, so they have to be idle, and the inventory is their budget."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ...module_utils._observation import Observation
from .._core.clock import retry
from .._core.errors import NotDrained
from .._core.model import Fault, Offer
from .._core.plans import Situation
from . import occupants
from .base import Host, HostSession, Placement, Scheduler, Survey


@dataclass(frozen=True)
class StandalonePlacement(Placement):
    host: str = ""
    is_down: bool = False  # in the middle of a change, or left so by this run
    has_gate = False

    @property
    def name(self) -> str:
        return self.host

    @property
    def available(self) -> bool:
        return not self.is_down

    @property
    def gated_by_a_run(self) -> bool:
        return False

    @property
    def workloads(self) -> list[str]:
        return []

    def require_drainable(self, situation: Situation) -> None:
        # A container that is no pod is refused by itself, whatever it holds.
        lasting = [each for each in occupants.lasting_holders(situation) if not each["pod"]]
        occupants.refuse_unmanaged(situation.observed["activity"], lasting)


def _placement(host: Host) -> StandalonePlacement:
    return StandalonePlacement(host.name, is_down=host.observed["journal"]["change"] is not None)


class Standalone(Scheduler):
    """Its budgets neither use nor widen those of the same pools in a cluster."""

    name = "standalone"

    def __init__(self) -> None:
        self._budgets: dict[str, dict[str, str]] = {}  # by host
        self._down: set[str] = set()

    def claims(self, observed: Observation) -> bool:
        return True

    def survey(self, hosts: Sequence[Host], *, with_workloads: bool = True) -> Survey:
        return Survey({host.name: _placement(host) for host in hosts})

    def set_budgets(self, hosts: Sequence[Host]) -> None:
        for host in hosts:
            settings = host.settings
            self._budgets[host.name] = {f"pool {settings.accel_pool} (in no cluster)": settings.accel_max_unavailable}

    def budgets(self, placement: Placement) -> dict[str, str]:
        return self._budgets.get(placement.name, {})

    def capacity(self) -> list[Placement]:
        return [StandalonePlacement(name, name in self._down) for name in sorted(self._budgets)]

    def left_down(self, name: str) -> None:
        self._down.add(name)

    def refresh(self, session: HostSession) -> None:
        session.host.placement = _placement(session.host)

    def require_idle(self, session: HostSession) -> None:
        """Require that the host runs no container and has no device open."""

        def ask_the_host() -> None:
            activity = session.activity()
            holders = occupants.holders(session.host.settings, session.host.observed, activity)
            occupants.refuse_unmanaged(activity, holders)

        session.require_lock()
        retry(self.clock, ask_the_host, NotDrained, occupants.GRACE, pause=2)
        session.require_lock()  # the host can take long to answer

    def verify(self, session: HostSession, offers: Sequence[Offer]) -> list[Fault]:
        return []

    def gate(self, session: HostSession, reason: str, *, resume: bool = False) -> None:
        """Do nothing: there is no gate. The journal is such a host's only record."""

    def evict(self, session: HostSession, *, keep_plugins: bool = False) -> None:
        """Do nothing: `require_idle` refuses a host that is in use."""

    def release(self, session: HostSession, evidence: str, stack: dict[str, str]) -> None:
        """Do nothing, as for `gate`."""

    def reopen(self, session: HostSession, *, verified: bool) -> None:
        """Do nothing, as for `gate`."""

    def quarantine(self, session: HostSession, reason: str, *, resume: bool = False) -> None:
        """Do nothing, as for `gate`."""
