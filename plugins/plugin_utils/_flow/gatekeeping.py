"""Keeping a Node gated until it is verified, though it may be uncordoned, or deleted and registered again."""

from __future__ import annotations

from collections.abc import Sequence

from .._core.model import Fault, Offer
from .._kube import gate, probe
from .._kube.node import Node
from .drain import NotDrained
from .session import Session


def closed(session: Session) -> gate.Edit:
    """Give an edit that closes the gate again if it has been opened, or that guards a Node which needs none."""
    if not session.work.planned.gates:
        return same_node(session)

    def edit(node: Node) -> None:
        if not (node.state.gated and node.unschedulable):
            gate.close(f"Being changed and verified by {session.run.holder.name}")(node)

    return edit


def same_node(session: Session) -> gate.Edit:
    """Give an edit that stops the others of its patch on any Node but the one that was last read."""
    uid = session.work.node and session.work.node.uid

    def edit(node: Node) -> None:
        if node.uid != uid:
            raise NotDrained("The Node has registered again", "the one that was being verified", "Run again")

    return edit


def close_after_boot(session: Session) -> None:
    """A Node that was deleted meanwhile comes back with the kubelet, and without its gate."""
    if node := session.work.node:
        deadline = session.clock.monotonic() + session.settings.accel_verify_timeout
        while not session.api.get(f"/api/v1/nodes/{node.name}") and session.clock.monotonic() < deadline:
            session.report("waiting for the Node to register")
            session.clock.sleep(1)
        session.edit_node(closed(session))


def require_undisturbed(session: Session, faults: Sequence[Fault], offers: Sequence[Offer]) -> None:
    """Read the cluster again, and raise an interruption for what says nothing about the stack."""
    work, same = session.work, same_node(session)
    session.read_cluster()
    if work.node:
        same(work.node)
    if any(f.check == "pod" for f in faults) and any(probe.free_devices(offer, work.pods) < 1 for offer in offers):
        raise NotDrained("Workloads have taken every device", "one for the test pod", "Run again")
