"""What has to be allowed, or out of the way, before a node is disrupted."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...module_utils._errors import Refusal
from .._core.plans import Situation
from .._kube import drainable, pods
from .._schedulers import occupants
from .._schedulers.kubernetes import plugins

if TYPE_CHECKING:
    from .node import Circumstances, Plan


def _refuse_occupied(situation: Situation, around: Circumstances) -> None:
    settings, observed, running = situation.settings, situation.observed, around.pods
    paused = plugins.foreign_pause_labels(settings, observed, around.node, running) if around.node else []
    evicted = drainable.to_evict(running, drainable.awaited(running, settings, around.now, {}))
    # Whether a Job's pod is evicted at all is judged once its Job has been read.
    drainable.refuse_evictions([p for p in evicted if not (p.owner == "Job" and p.finishes)], settings, around.now)
    drainable.refuse_staying(running, paused)
    staying = [pod for pod in running if drainable.stays(pod, paused)]
    # A device that has failed traps the processes that use it. Such a node is gated first, and refused then.
    holders = [] if around.mode == "recover" else occupants.holders(settings, observed, observed["activity"])
    lasting = occupants.lasting(holders, staying, min_age=occupants.GRACE)
    occupants.refuse(observed["activity"], lasting, staying, in_cluster=around.node is not None)


def require_consent(situation: Situation, around: Circumstances, plan: Plan) -> None:
    """Refuse a disruption that is not allowed, or that a drain would not make safe."""
    settings = situation.settings
    why = "; ".join(change.summary for change in plan.changes if change.disruption is plan.disruption)
    if plan.host.reboot and around.is_controller:
        raise Refusal("This node runs Ansible and would have to reboot", "another controller", "Run it from elsewhere")
    if plan.host.reboot and not settings.accel_allow_reboot:
        raise Refusal(f"The node has to {why}", "consent to a reboot", "Set accel_allow_reboot=true")
    if plan.control_plane and not settings.accel_allow_control_plane:
        raise Refusal(f"This control-plane host has to {why}", "consent to that", "Set accel_allow_control_plane=true")
    allowed = settings.accel_allow_drain
    if plan.workloads and not (around.mode in ("upgrade", "rollback", "recover") if allowed is None else allowed):
        raise Refusal(
            f"The node runs {pods.names(pod for pod in around.pods if pod.is_workload)} and has to {why}",
            "consent to drain it",
            "Set accel_allow_drain=true",
        )
    _refuse_occupied(situation, around)
