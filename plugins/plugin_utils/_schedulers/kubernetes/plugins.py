"""The device plugins that a node needs, against the pods that it has."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ....module_utils._errors import Refusal
from ....module_utils._observation import Observation
from ..._components import health, registry
from ..._components.ascend.kubernetes import AscendPlugins
from ..._components.base import Plugins
from ..._core.model import Change, Disruption, Health
from ..._core.plans import PLUGINS_ROLE, Situation
from ..._core.settings import Settings
from ..._kube import manifests, pods
from ..._kube.api import Object
from ..._kube.gate import Edit
from ..._kube.node import PREFIX, Node
from ..._kube.pods import COMPONENT, DIGEST, Pod
from . import earlier_defaults

ROLE = PLUGINS_ROLE


def _components() -> list[str]:
    return [name for each in registry.components() for name in each.components]


def selector_labels() -> list[str]:
    """List the labels by which the plugins' DaemonSets select their Nodes."""
    return [f"{PREFIX}{component}" for component in _components()]


def is_selected(node: Node) -> bool:
    """Tell whether the Node is labelled for any of the plugins."""
    return not node.labels.keys().isdisjoint(selector_labels())


def judge(settings: Settings, observed: Observation) -> Health:
    """Return the verdict on a host, with the resources that its plugins have to advertise."""
    ascend = AscendPlugins()
    return health.judge(settings, observed, [ascend.judge(settings, observed, 0)] if ascend.present(observed) else [])


def _needed(settings: Settings, observed: Observation) -> Plugins:
    """Those of all the node's providers together."""
    parts = [provider.plugins(settings, observed) for provider in registry.present(observed)]
    return Plugins(
        daemon_sets={component: body for part in parts for component, body in part.daemon_sets.items()},
        objects={path: body for part in parts for path, body in part.objects.items()},
        charted={component: digest for part in parts for component, digest in part.charted.items()},
        rivals=tuple(component for part in parts for component in part.rivals),
        variants={component: variant for part in parts for component, variant in part.variants.items()},
    )


def objects(settings: Settings, observed: Observation) -> dict[str, Object]:
    """Everything that the node needs, by API path, in the order of creation."""
    needed = _needed(settings, observed)
    found: dict[str, Object] = {}
    if needed.daemon_sets and settings.device_plugins_priority is not None:
        name, value = settings.device_plugins_priority_class, settings.device_plugins_priority
        found |= manifests.single("scheduling.k8s.io/v1", "PriorityClass", name, value=value)
    found |= needed.objects
    for body in needed.daemon_sets.values():
        found |= manifests.by_path(body)
    return found


def selected_labels(settings: Settings, observed: Observation) -> dict[str, str]:
    needed = _needed(settings, observed)
    selectors = (body["spec"]["template"]["spec"]["nodeSelector"] for body in needed.daemon_sets.values())
    charted = {f"{PREFIX}{component}": needed.variants.get(component) or "true" for component in needed.charted}
    return {key: value for selector in selectors for key, value in selector.items()} | charted


def foreign_pause_labels(settings: Settings, observed: Observation, node: Node, running: Sequence[Pod]) -> list[str]:
    vendors = [key for each in registry.present(observed) for key in each.pause_labels(settings, node, running)]
    return [*settings.accel_drain_pause_labels, *vendors]


def before_pause(settings: Settings, observed: Observation, running: Sequence[Pod]) -> Edit:
    def edit(node: Node) -> None:
        for provider in registry.present(observed):
            provider.before_pause(settings, node, running)

    return edit


def _digests(needed: Plugins, kept: Sequence[Pod] = ()) -> dict[str, str]:
    own = {name: body["spec"]["template"]["metadata"]["labels"][DIGEST] for name, body in needed.daemon_sets.items()}
    return own | needed.charted | {pod.labels[COMPONENT]: pod.labels[DIGEST] for pod in kept}


def _earlier(settings: Settings, needed: Plugins, running: Sequence[Pod]) -> list[Pod]:
    return [
        pod
        for pod in _stale(running, _digests(needed))
        if pod.ready and (body := needed.daemon_sets.get(component := pod.labels[COMPONENT]))
        if DIGEST in pod.labels and pod.labels[DIGEST] == earlier_defaults.digest(settings, component, body)
    ]


def under_earlier_defaults(settings: Settings, observed: Observation, running: Sequence[Pod]) -> list[Pod]:
    """Finds our pods that work, and differ from the wanted ones by the collection's own defaults alone."""
    return _earlier(settings, _needed(settings, observed), running)


def digests(settings: Settings, observed: Observation, running: Sequence[Pod] = ()) -> dict[str, str]:
    """Gives the digest of the pod that each component must have. One of `running` may stay under earlier defaults."""
    needed = _needed(settings, observed)
    return _digests(needed, _earlier(settings, needed, running))


def _stale(running: Sequence[Pod], wanted: Mapping[str, str]) -> list[Pod]:
    """Our pods that are not what the inventory asks for."""
    components = _components()
    ours = [pod for pod in running if pod.labels.get(COMPONENT) in components and not pod.leaving]
    return [pod for pod in ours if pod.labels.get(DIGEST) != wanted.get(pod.labels[COMPONENT])]


def foreign_changes(situation: Situation, node: Node, running: Sequence[Pod]) -> list[Change]:
    providers = registry.present(situation.observed) if ROLE in situation.scope else ()
    return [change for provider in providers for change in provider.plugin_changes(situation, node, running)]


def changes(situation: Situation, node: Node, running: Sequence[Pod], kept: Sequence[Pod] = ()) -> list[Change]:
    needed = _needed(situation.settings, situation.observed)
    # By its label, since workloads keep the devices of a plugin whose pod has gone.
    rivals = [component for component in needed.rivals if f"{PREFIX}{component}" in node.labels]
    if ROLE not in situation.scope:
        if rivals:
            raise Refusal(
                f"The node has {rivals[0]}, and the inventory asks for another plugin",
                "the plugin against which it would be verified",
                f"Let the run cover the role {ROLE}",
            )
        return []
    found = [Change(ROLE, f"retire {component}", Disruption.RESTART) for component in rivals]
    found += foreign_changes(situation, node, running)
    wanted = _digests(needed, kept)
    if stale := _stale(running, wanted):
        found.append(Change(ROLE, f"replace {pods.names(stale)}", Disruption.RESTART))
    elif pods.not_running(running, wanted):
        found.append(Change(ROLE, "start the device plugin"))
    return found
