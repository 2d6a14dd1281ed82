"""Hosts in their schedulers, as the survey leaves them. The Nodes are synthetic."""

from dataclasses import replace

from ansible_collections.accel.nodes.plugins.plugin_utils._flow.state import HostResult, HostState
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.kubernetes.placement import NodePlacement
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.standalone import StandalonePlacement
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.playbooks import SETUP, WORKFLOWS

from tests.unit.observations import ALL


def placed(node=None, pods=(), name="gpu1"):
    """Return the placement of a host with this Node, or of one in no cluster."""
    assert node or not pods, "only a Node has pods"
    return NodePlacement(node, pods) if node else StandalonePlacement(name)


def under(playbook, situation):
    """Return the situation with the policy of the workflow of that name."""
    return replace(situation, policy=WORKFLOWS[playbook].policy)


def host_state(settings, observed, workflow=SETUP, *, name="gpu1", node=None, pods=(), plan=None):
    """Return an observed host of a run that covers every role."""
    placement = placed(node, pods, name)
    return HostState(
        HostResult(name), settings, workflow.policy, ALL, observed, workflow.plan, placement=placement, plan=plan
    )
