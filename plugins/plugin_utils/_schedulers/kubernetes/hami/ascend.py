"""What changes for Ascend NPUs in a pool that has chosen HAMi, whose plugin takes the place of Huawei's.

The pod follows ascend-device-plugin.yaml of Project-HAMi/ascend-device-plugin at the tag in question.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from .....module_utils._errors import Refusal
from .....module_utils._observation import Observation
from ...._components import registry
from ...._components.ascend import daemon_sets, foreign_plugins, offers, state
from ...._components.ascend.kubernetes import AscendKubernetes
from ...._components.ascend.plugin_catalogue import HamiChip
from ...._components.ascend.state import Chip, chips
from ...._components.kubernetes_support import Plugins
from ...._core import manual, versions
from ...._core.model import Change, Disruption, Health, Offer
from ...._core.plans import PLUGINS_ROLE
from ...._core.settings import Settings
from ...._kube import manifests, pods
from ...._kube.node import PREFIX, Node
from ...._kube.pods import Pod
from . import catalogue, values
from .catalogue import HamiRelease
from .values import ASCEND_PLUGIN

_UPSTREAM_LABEL = "ascend"
_SLICE = """
[ -n "$ASCEND_VNPU_SPECS" ] || { echo "asked for a slice, and was given no vNPU template"; exit 1; }
"""


def _runs_hami(settings: Settings) -> bool:
    return settings.device_plugins_ascend_enabled and settings.device_plugins_hami_version is not None


def _plugin(settings: Settings, release: HamiRelease) -> Plugins:
    image = f"{catalogue.image(settings, 'hami_ascend_plugin')}:{release.plugin.tag}"
    table = manifests.digest(sorted((c.name, c.resource, c.memory, c.sizes) for c in release.chips.values()))
    container = {
        "image": settings.device_plugins_hami_ascend_image or image,
        "args": ["--config_file", "/device-config.yaml"],
        "env": [{"name": "CHIP_TABLE", "value": table}],  # it reads the table once, so a new one needs a new pod
        "volumeMounts": [
            {"name": "config", "mountPath": "/device-config.yaml", "subPath": "device-config.yaml", "readOnly": True}
        ],
    }
    created = {"logs": daemon_sets.LOGS}
    read_only = daemon_sets.DRIVER_MOUNT
    if release.within("2.9.."):
        created |= {name: f"/usr/local/{name}" for name in ("hami-shared-region", "hami-vnpu-core")}
        read_only = read_only | {"npu-smi": "/usr/local/sbin"}
    config = {"name": "config", "configMap": {"name": values.DEVICE_CONFIG}}
    rights = daemon_sets.POD_RIGHTS | {"nodes": "get update patch"}
    return daemon_sets.plugin(
        settings, ASCEND_PLUGIN, container, created=created, read_only=read_only, rights=rights, volumes=(config,)
    )


def _unknown(release: HamiRelease, what: str) -> Refusal:
    return Refusal(
        f"HAMi {release.version} has no entry for {what}",
        f"one of {', '.join(release.chips)}",
        "Choose a release that has one, add a row to accel_catalogue.hami.chips if its chart has "
        f"({manual.page('hami.md')}), "
        "or unset device_plugins_hami_version for Huawei's plugin",
    )


def _row(release: HamiRelease, found: Sequence[Chip]) -> HamiChip:
    """Return the release's row for a node's chips, or refuse them."""
    if len(kinds := sorted({chip.name for chip in found})) > 1:
        mixed = f"The node has chips of several kinds: {', '.join(kinds)}"
        raise Refusal(mixed, "one kind, since HAMi's plugin takes all to be like the first", "Use Huawei's plugin")
    if kinds[0] not in release.chips:
        raise _unknown(release, f"the chip {kinds[0]}")
    return release.chips[kinds[0]]


def _sliced(settings: Settings, observed: Observation, row: HamiChip, found: Sequence[Chip]) -> Health:
    """Return the offer of chips and their slices, with advice on how to ask for them."""
    probes = [replace(offers.probe(settings, observed, found), units=len(found))]
    advice = f"workloads ask for {row.resource} (chips, {len(found)} on the node)"
    if row.paired:
        advice += "; a request of 1 becomes 2, and other odd counts are denied"
    memory = f"{row.resource}-memory"
    if row.slice_defect:
        advice += f"; do not ask for {memory}: {row.slice_defect}"
    elif row.sizes:
        smallest = ((memory, str(row.sizes[0])),)
        probes.append(replace(offers.probe(settings, observed, found, _SLICE), units=1, other_limits=smallest))
        advice += f"; for a slice of one chip, add {memory}: {', '.join(map(str, row.sizes))} (MiB of {row.memory})"
    scheduled = tuple(replace(probe, scheduler=values.SCHEDULER) for probe in probes)
    return Health(offers=(Offer(row.resource, len(found) * row.units, scheduled, sliced=True),), warnings=(advice,))


class AscendWithHami(AscendKubernetes):
    """Huawei's plugin or HAMi's, as the pool chooses, and never both."""

    components = (*AscendKubernetes.components, ASCEND_PLUGIN)

    def plugin(self, settings: Settings) -> Plugins:
        release = catalogue.release(settings)
        return _plugin(settings, release) if release else super().plugin(settings)

    def promise(self, settings: Settings, observed: Observation) -> Health:
        if not (release := catalogue.release(settings)):
            return super().promise(settings, observed)
        model = observed["accelerators"][0]["model"]  # a family, and all that a node without a driver can tell
        if not any(row.model == model for row in release.chips.values()):
            raise _unknown(release, f"any chip of the {model} family")
        if not (found := chips(observed)):
            return Health()
        health = _sliced(settings, observed, _row(release, found), found)
        driver, needed = state.installed(observed).get("driver"), release.plugin.drivers
        if driver and needed and not versions.within(driver, needed):
            warning = f"HAMi's plugin {release.plugin.tag} asks for driver {needed.strip('.')} or newer, not {driver}"
            return replace(health, warnings=(*health.warnings, warning))
        return health

    def displace(self, settings: Settings, node: Node, running: Sequence[Pod]) -> list[Change]:
        if not _runs_hami(settings):
            return super().displace(settings, node, running)
        foreign_plugins.require_retirable(running)
        if labels := ", ".join(f"{key}={value}" for key, value in foreign_plugins.to_retire(running).items()):
            others = pods.names(foreign_plugins.running_plugins(running))
            return [Change(PLUGINS_ROLE, f"retire {others} by removing the label {labels}", Disruption.RESTART)]
        is_new = f"{PREFIX}{ASCEND_PLUGIN}" not in node.labels
        if is_new and any(pod.holds_device(registry.accelerators()) for pod in running):
            return [Change(PLUGINS_ROLE, "free the chips that an earlier plugin handed out", Disruption.RESTART)]
        return []

    def labels(self, settings: Settings) -> dict[str, str]:
        return {_UPSTREAM_LABEL: "on"} if _runs_hami(settings) else {}

    def before_pause(self, settings: Settings, node: Node, running: Sequence[Pod]) -> None:
        if _runs_hami(settings):
            foreign_plugins.record(node, foreign_plugins.to_retire(running))

    def edit_node(self, settings: Settings, node: Node) -> None:
        super().edit_node(settings, node)
        # The role node_labels does the same with `labels`, but this one may run alone.
        owned = set(node.state.labels)
        if _runs_hami(settings) and _UPSTREAM_LABEL not in node.labels:
            node.labels[_UPSTREAM_LABEL] = "on"
            owned.add(_UPSTREAM_LABEL)
        elif not _runs_hami(settings) and _UPSTREAM_LABEL in owned - settings.node_labels_extra.keys():
            node.labels.pop(_UPSTREAM_LABEL, None)
            owned.remove(_UPSTREAM_LABEL)
        node.state = replace(node.state, labels=sorted(owned))
