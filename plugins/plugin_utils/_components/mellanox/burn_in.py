"""The ports of Mellanox adapters, for burn-in's fabric tests."""

from __future__ import annotations

from collections.abc import Sequence

from ....module_utils._errors import Refusal
from ....module_utils._hardware.rdma_ports import PortState
from ....module_utils._observation import Observation
from ..._core.settings import Settings
from ..burn_in_support import FabricPort, WithoutAccelerators
from . import state


class MellanoxBurnIn(WithoutAccelerators):
    ports_variable = "mofed_fabric_ports"

    def fabric_ports(
        self, settings: Settings, observed: Observation, now: Sequence[PortState] | None = None
    ) -> list[FabricPort]:
        """List the fabric's ports. Declared ones count unseen: the observation has only Mellanox's own adapters."""
        before = state.fabric_ports(settings, observed)
        if now is None:
            return before
        current = observed.copy()
        current["vendors"] = {**observed["vendors"], "mellanox": {"ports": now}}
        found = self.fabric_ports(settings, current)
        # A missing port would move the later ones to other rails.
        declared = [name for name in settings.mofed_fabric_ports if not state.named(current, name)]
        if missing := declared or sorted({port.name for port in before} - {port.name for port in found}):
            remedy = "Check its adapter and cable"
            raise Refusal(f"The fabric port {missing[0]} is missing or down", "", remedy)
        return found

    def undeclared_ports(self, settings: Settings, observed: Observation) -> list[PortState]:
        is_declared = settings.mofed_fabric_ports or settings.mofed_fabric_port_count
        return [] if is_declared else state.candidates(settings, observed)
