"""NVIDIA GPUs in the flow."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ....module_utils._observation import Observation
from ....module_utils._state.journal import Snapshot
from ..._core.model import Change, Disruption, Driver, Health
from ..._core.operations import JobStep
from ..._core.plans import Member, Situation
from ..._core.settings import Settings
from ..._kube import pods, probe
from ..._kube.node import Node
from ..._kube.pods import COMPONENT, Pod
from ..._schedulers.kubernetes.hami import nvidia as hami
from ..._schedulers.kubernetes.hami.values import NVIDIA_PLUGIN as HAMI_PLUGIN
from ..base import Peers, Plugins, Resolution, Runtime, Stages, Vendor, reset_step
from . import catalogue, handler, health, host, packaging, stack, state
from . import kubernetes as plugins
from .audit import NvidiaAudit
from .burn_in import NvidiaBurnIn

# nvidia-smi refuses while any client has a GPU open.
_RESET = """
running=
for unit in nvidia-dcgm nvidia-fabricmanager nvidia-persistenced; do
  systemctl is-active --quiet "$unit" && running="$unit $running"
done
[ -z "$running" ] || systemctl stop $running
timeout --kill-after=10 240 nvidia-smi --gpu-reset
[ -z "$running" ] || systemctl start $running
systemctl try-restart 'accel-nodes-nvidia-*.service'  # a reset undoes the MIG layout
"""


class Nvidia(Vendor):
    role = host.ROLE
    name = "nvidia"
    title = "NVIDIA"
    burn_in = NvidiaBurnIn()
    audit = NvidiaAudit()
    components = (plugins.PLUGIN,)
    slow_checks = health.SLOW_CHECKS
    families = (*packaging.driver_families("*"), packaging.toolkit_family("*"))
    daemons = ("nvidia-persistenced", "nv-fabricmanager", "nv-hostengine", "nvidia-imex")

    def validate(self, settings: Settings) -> None:
        catalogue.load(settings)

    def installed(self, observed: Observation) -> dict[str, str]:
        return state.installed(observed) if self.present(observed) else {}

    def enquiries(self, member: Member) -> tuple[Driver, ...]:
        return stack.enquiries(member)

    def resolve(self, member: Member, peers: Peers) -> Resolution:
        return stack.resolve(member, peers)

    def changes(self, situation: Situation) -> Stages:
        return host.changes(situation)

    def undo(self, situation: Situation, before: Snapshot) -> Stages:
        return host.undo(situation, before)

    def runtime(self, situation: Situation) -> Runtime:
        return handler.runtime(situation)

    def judge(self, settings: Settings, observed: Observation, count: int) -> Health:
        found = replace(health.judge(settings, observed, count), offers=plugins.offers(settings, observed))
        return hami.health(settings, found)

    def reset_steps(self, observed: Observation) -> list[JobStep]:
        return [reset_step("resetting the GPUs", _RESET)]

    def on_baseboard(self, settings: Settings, observed: Observation) -> int:
        return health.on_baseboard(settings, observed)

    def labels(self, settings: Settings, observed: Observation) -> dict[str, str]:
        return {"nvidia.com/gpu.present": "true"}

    def plugins(self, settings: Settings, observed: Observation) -> Plugins:
        return hami.plugins(settings, plugins.plugins(settings, observed))

    def plugin_changes(self, situation: Situation, node: Node, running: Sequence[Pod]) -> list[Change]:
        settings, observed = situation.settings, situation.observed
        if not settings.device_plugins_nvidia_enabled:
            return []
        pods.refuse_foreign_plugin(running, plugins.is_plugin, "NVIDIA", "device_plugins_nvidia_enabled")
        # The plugin never marks a device healthy again, so a repaired node needs a new pod. A drain gives it one.
        if node.state.failed and any(pod.labels.get(COMPONENT) in (plugins.PLUGIN, HAMI_PLUGIN) for pod in running):
            found = self.judge(settings, observed, len(observed["accelerators"]))
            repaired = all(fault.check in settings.accel_verify_waive for fault in found.faults)
            if repaired and probe.node_faults(node, observed["boot_id"], found.offers):
                return [Change("device_plugins", "restart NVIDIA's device plugin", Disruption.RESTART)]
        return []
