"""A synthetic host's place in its scheduler, and the policy under which it is planned."""

from dataclasses import replace

from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.kubernetes.placement import NodePlacement
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.standalone import StandalonePlacement
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.playbooks import WORKFLOWS


def placed(node=None, pods=(), name="gpu1"):
    """Return the placement of a host with this Node, or of one in no cluster."""
    assert node or not pods, "only a Node has pods"
    return NodePlacement(node, pods) if node else StandalonePlacement(name)


def under(playbook, situation):
    """Return the situation with the policy of the workflow of that name."""
    return replace(situation, policy=WORKFLOWS[playbook].policy)
