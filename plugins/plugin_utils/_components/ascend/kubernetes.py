"""The device plugin of an Ascend node: Huawei's or HAMi's, and never both."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ....module_utils._errors import Refusal
from ....module_utils._observation import Observation
from ..._core import versions
from ..._core.model import Change, Disruption, Fault, Health
from ..._core.plans import Member, Situation
from ..._core.settings import Settings
from ..._kube import pods
from ..._kube.node import PREFIX, Node
from ..._kube.pods import Pod
from ..._schedulers.kubernetes.hami import catalogue
from ..base import Component, Peers, Plugins, Resolution
from . import daemon_sets, foreign_plugins, offers
from .chips import chips, shared_nodes
from .vendor import Ascend, require_handler

_UPSTREAM_LABEL = "ascend"


def _runs_hami(settings: Settings) -> bool:
    return settings.device_plugins_ascend_enabled and settings.device_plugins_hami_version is not None


def _promise(settings: Settings, observed: Observation) -> Health:
    """Raises for a chip that the chosen plugin cannot serve, as far as the node can tell its chips yet."""
    model, found = observed["accelerators"][0]["model"], chips(observed)
    probe = offers.base_probe(shared_nodes(found), Ascend().gids(settings, observed))
    if (release := catalogue.release(settings)) is None:
        resource, notes = offers.vendor_resource(settings, model)
        health = offers.whole(resource, len(found), probe) if found else Health()
        return replace(health, warnings=(*health.warnings, *notes))
    offers.require_model(release, model)
    if not found:
        return Health()
    health = offers.sliced(offers.entry(release, [chip.name for chip in found]), len(found), probe)
    driver, needed = Ascend().installed(observed).get("ascend-driver"), release.plugin.drivers
    if driver and needed and not versions.within(driver, needed):
        warning = f"HAMi's plugin {release.plugin.tag} asks for driver {needed.strip('.')} or newer, not {driver}"
        return replace(health, warnings=(*health.warnings, warning))
    return health


class AscendPlugins(Component):
    role = "device_plugins"
    components = (daemon_sets.VENDOR, daemon_sets.HAMI)

    def present(self, observed: Observation) -> bool:
        return Ascend().present(observed)

    def resolve(self, member: Member, peers: Peers) -> Resolution:
        _promise(member.settings, member.observed)
        return Resolution()

    def judge(self, settings: Settings, observed: Observation, count: int) -> Health:
        try:
            return _promise(settings, observed)
        except Refusal as refusal:  # the driver has only now told the chip's name
            return Health(faults=(Fault("plugin", str(refusal)),))

    def labels(self, settings: Settings, observed: Observation) -> dict[str, str]:
        return {_UPSTREAM_LABEL: "on"} if _runs_hami(settings) else {}

    def plugins(self, settings: Settings, observed: Observation) -> Plugins:
        if not settings.device_plugins_ascend_enabled:
            return Plugins(rivals=self.components)
        release = catalogue.release(settings)
        return daemon_sets.hami(settings, release) if release else daemon_sets.vendor(settings)

    def plugin_changes(self, situation: Situation, node: Node, running: Sequence[Pod]) -> list[Change]:
        settings = situation.settings
        require_handler(settings, situation.observed)
        if not settings.device_plugins_ascend_enabled:
            return []
        others = foreign_plugins.running_plugins(running)
        if not _runs_hami(settings):
            pods.refuse_foreign_plugin(others, lambda _: True, "Ascend", "device_plugins_ascend_enabled")
            return []
        foreign_plugins.require_retirable(running)
        if labels := ", ".join(f"{key}={value}" for key, value in foreign_plugins.to_retire(running).items()):
            return [
                Change(self.role, f"retire {pods.names(others)} by removing the label {labels}", Disruption.RESTART)
            ]
        if f"{PREFIX}{daemon_sets.HAMI}" not in node.labels and any(pod.devices for pod in running):
            return [Change(self.role, "free the chips that an earlier plugin handed out", Disruption.RESTART)]
        return []

    def pause_labels(self, settings: Settings, node: Node, running: Sequence[Pod]) -> list[str]:
        """Either plugin keeps the devices open, and the driver's installer then refuses."""
        return [key for pod in foreign_plugins.running_plugins(running) if (key := foreign_plugins.selector(pod))]

    def before_pause(self, settings: Settings, node: Node, running: Sequence[Pod]) -> None:
        if _runs_hami(settings):
            foreign_plugins.record(node, foreign_plugins.to_retire(running))

    def edit_node(self, settings: Settings, observed: Observation, node: Node) -> None:
        (foreign_plugins.keep_away if settings.device_plugins_ascend_enabled else foreign_plugins.hand_back)(node)
        # The role node_labels does the same with `labels`, but this one may run alone.
        owned = set(node.state.labels)
        if _runs_hami(settings) and _UPSTREAM_LABEL not in node.labels:
            node.labels[_UPSTREAM_LABEL] = "on"
            owned.add(_UPSTREAM_LABEL)
        elif not _runs_hami(settings) and _UPSTREAM_LABEL in owned - settings.node_labels_extra.keys():
            node.labels.pop(_UPSTREAM_LABEL, None)
            owned.remove(_UPSTREAM_LABEL)
        node.state = replace(node.state, labels=sorted(owned))
