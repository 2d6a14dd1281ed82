"""Keeping work off a gated Node whose taint is lifted. After a boot, an operator's driver pod may lift the cordon."""

from __future__ import annotations

from ...._kube import gate, node
from ..node_access import NodeAccess


class RebootGuard:
    """Guards one stretch of waiting. It does nothing unless the Node has an operator and only the cordon holds."""

    def __init__(self, access: NodeAccess) -> None:
        self._access = access
        self._is_needed = bool(access.operators.presences) and access.node.state.gated and not access.node.tainted

    def check(self) -> None:
        """Read the Node, and have the taint on for as long as it is not Ready for this boot."""
        if not self._is_needed:
            return
        access = self._access
        current = node.read(access.api, access.node.name)
        is_up = current.ready and current.boot_id == access.host.observed["boot_id"]
        if not is_up and not current.tainted:
            self.put_taint()
        elif is_up and current.tainted and current.unschedulable:
            access.edit(access.require_same_node, gate.lift_taint)

    def put_taint(self) -> None:
        """Put the taint back, which holds with nobody watching."""
        if self._is_needed:
            self._access.edit(self._access.require_same_node, gate.put_taint)
