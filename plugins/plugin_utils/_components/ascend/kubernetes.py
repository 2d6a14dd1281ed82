"""Huawei's device plugin, and the runtime handler that any plugin for Ascend needs."""

from __future__ import annotations

from collections.abc import Sequence

from ....module_utils._errors import Refusal
from ....module_utils._observation import Observation
from ....module_utils._vendors.ascend import RUNTIME
from ..._containerd._config import RUNTIMES, Config
from ..._containerd._toml import get
from ..._core.model import Change, Fault, Health
from ..._core.plans import Member, Situation
from ..._core.settings import Settings
from ..._kube import manifests, pods
from ..._kube.api import Object
from ..._kube.node import Node
from ..._kube.pods import Pod
from ..kubernetes_support import KubernetesSupport, Plugins
from . import daemon_sets, foreign_plugins, offers, state
from .state import HANDLER


def wants_runtime(settings: Settings) -> bool:
    return bool(settings.cann_version) and "runtime" in settings.cann_components


def _gets_handler(settings: Settings, observed: Observation) -> bool:
    """Tell whether containerd has the handler, or the inventory gives it one."""
    if wants_runtime(settings) or HANDLER in settings.container_runtime_handlers:
        return True
    if HANDLER in observed["journal"]["owned"]["handlers"] and "runtime" in state.installed(observed):
        return True
    return bool(
        observed["containerd"].get("files") and get(Config.of(observed["containerd"]).cri(), (*RUNTIMES, HANDLER))
    )


def _require_handler(settings: Settings, observed: Observation) -> None:
    """Refuse a node on which neither Huawei's plugin nor the test pod could start. Other runtimes are not judged."""
    is_judged = observed["containerd"].get("files") and observed["containerd"]["in_use"]
    if is_judged and (settings.cann_version or state.chips(observed)) and not _gets_handler(settings, observed):
        raise Refusal(
            f"containerd has no runtime handler {HANDLER}, and the inventory adds none",
            "that handler, through which pods get the chips and the driver's libraries",
            "Set cann_version with runtime in cann_components, or, for a runtime that you installed, "
            f"container_runtime_handlers: {{{HANDLER}: {RUNTIME}}}",
        )


class AscendKubernetes(KubernetesSupport):
    """An add-on that brings another plugin overrides `plugin`, `promise` and `displace`."""

    components: tuple[str, ...] = (daemon_sets.HUAWEI,)
    plugin_variable = "device_plugins_ascend_enabled"
    unprovable_as_before = (daemon_sets.HUAWEI,)  # it gave the test pod none of the driver's libraries
    changeable_resources = r"huawei\.com/Ascend.+"  # the domain also has adapters, which other plugins offer
    resource_prefixes = ("huawei.com/",)
    claim_drivers = ("npu.huawei.com",)

    def plugin(self, settings: Settings) -> Plugins:
        """Return the chosen plugin's DaemonSet and account."""
        return daemon_sets.huawei(settings)

    def promise(self, settings: Settings, observed: Observation) -> Health:
        """Return the chosen plugin's offer. Refuse a chip that it cannot serve, as far as the node can tell yet."""
        return offers.of_huaweis_plugin(settings, observed)

    def displace(self, settings: Settings, node: Node, running: Sequence[Pod]) -> list[Change]:
        """Return the changes that make way for the chosen plugin, or refuse the plugins that are in its way."""
        pods.refuse_foreign_plugin(running, self.is_plugin, "Ascend", self.plugin_variable)
        return []

    def is_plugin(self, image: str) -> bool:
        return foreign_plugins.is_plugin(image)

    def plugins(self, settings: Settings, observed: Observation) -> Plugins:
        has_handler = "runtime" in state.installed(observed) or _gets_handler(settings, observed)
        runtime_class = manifests.runtime_class(HANDLER) if has_handler else {}
        chosen = self.plugin(settings) if settings.device_plugins_ascend_enabled else Plugins()
        rivals = tuple(component for component in self.components if component not in chosen.daemon_sets)
        return Plugins(chosen.daemon_sets, runtime_class | chosen.objects, rivals=rivals)

    def offers(self, settings: Settings, observed: Observation, allocatable: int) -> Health:
        try:
            return self.promise(settings, observed)
        except Refusal as refusal:  # the driver has only now told the chip's name
            return Health(faults=(Fault("plugin", str(refusal)),))

    def plugin_changes(self, situation: Situation, node: Node, running: Sequence[Pod]) -> list[Change]:
        settings = situation.settings
        _require_handler(settings, situation.observed)
        return self.displace(settings, node, running) if settings.device_plugins_ascend_enabled else []

    def require_servable(self, member: Member) -> None:
        self.promise(member.settings, member.observed)

    def edit_node(self, settings: Settings, node: Node) -> None:
        if settings.device_plugins_ascend_enabled:
            foreign_plugins.keep_away(node)
        else:
            foreign_plugins.hand_back(node)

    def pause_labels(self, running: Sequence[Pod]) -> list[str]:
        """List the labels of foreign plugins. Each keeps the devices open, and the driver's installer then refuses."""
        return [key for pod in foreign_plugins.running_plugins(running) if (key := foreign_plugins.selector(pod))]

    def as_before(self, settings: Settings, component: str, pod: Object) -> None:
        if component == daemon_sets.HUAWEI:
            del pod["runtimeClassName"]

    def hand_back_node(self, node: Node) -> None:
        foreign_plugins.hand_back(node)
