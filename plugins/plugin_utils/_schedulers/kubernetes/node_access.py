"""Reading and editing the Node of the host that a step works on."""

from __future__ import annotations

from collections.abc import Sequence

from ..._components import registry
from ..._core.errors import NotDrained
from ..._kube import gate, node, pods
from ..._kube.api import Api
from ..._kube.node import Node
from ..base import HostSession
from .placement import NodePlacement, in_cluster


class NodeAccess:
    """Keeps the host's placement up to date with each read and edit."""

    def __init__(self, api: Api, session: HostSession) -> None:
        self.api = api
        self.session = session
        self.host = session.host

    @property
    def node(self) -> Node:
        return in_cluster(self.host.placement).node

    @property
    def pods(self) -> Sequence[pods.Pod]:
        return in_cluster(self.host.placement).pods

    def refresh(self) -> None:
        name = self.node.name
        self.host.placement = NodePlacement(
            node.read(self.api, name), pods.live_with_claims_read(self.api, registry.accelerators(), name)
        )

    def edit(self, *edits: gate.Edit) -> None:
        """Make these edits in one patch, if the run still holds the lock."""
        self.session.require_lock()
        self.host.placement = NodePlacement(node.update(self.api, self.node.name, *edits), self.pods)

    def require_same_node(self, current: Node) -> None:
        """Refuse any Node but the one that was last read. As an edit, it stops the others of its patch."""
        if current.uid != self.node.uid:
            raise NotDrained("The Node has registered again", "the one that was being verified", "Run again")

    def keep_gated(self, reason: str) -> gate.Edit:
        """Return an edit that closes the gate again if it has been opened, or that guards a Node which needs none."""

        def close_again(current: Node) -> None:
            if not (current.state.gated and current.unschedulable):
                gate.close(reason)(current)

        return close_again if self.host.planned.gates else self.require_same_node
