"""The device plugins that a node needs, against the pods that it has."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence

from ....module_utils._errors import Refusal
from ....module_utils._observation import Observation
from ..._components import health, registry
from ..._components.kubernetes_support import KubernetesSupport, Plugins
from ..._core.model import Change, Disruption, Health
from ..._core.plans import PLUGINS_ROLE, Situation
from ..._core.settings import Settings
from ..._kube import manifests, pods
from ..._kube.api import Object
from ..._kube.gate import Edit
from ..._kube.node import PREFIX, Node
from ..._kube.pods import COMPONENT, DIGEST, Pod
from .hami.add_on import support_of


def supports(observed: Observation) -> list[KubernetesSupport]:
    """List the support of each vendor that concerns a host, as the add-ons amend it."""
    return [support_of(vendor) for vendor in registry.vendors_of(observed)]


def all_supports() -> list[KubernetesSupport]:
    """List that of every vendor."""
    return [support_of(vendor) for vendor in registry.VENDORS]


def components() -> dict[str, KubernetesSupport]:
    """Return the components of every vendor's plugins, each with the support that it belongs to."""
    return {component: support for support in all_supports() for component in support.components}


def selector_labels() -> list[str]:
    """List the labels by which the plugins' DaemonSets select their Nodes."""
    return [f"{PREFIX}{component}" for component in components()]


def own_pods(running: Sequence[Pod]) -> list[Pod]:
    """List the pods of the collection's plugins."""
    known = components()
    return [pod for pod in running if pod.labels.get(COMPONENT) in known]


def is_selected(node: Node) -> bool:
    """Tell whether the Node is labelled for any of the plugins."""
    return not node.labels.keys().isdisjoint(selector_labels())


def judge(settings: Settings, observed: Observation) -> Health:
    """Return the verdict on a host, with the resources that its plugins have to advertise."""
    return health.judge(settings, observed, lambda vendor, count: support_of(vendor).offers(settings, observed, count))


def _needed(settings: Settings, observed: Observation) -> Plugins:
    """Return what all the node's vendors need together."""
    parts = [support.plugins(settings, observed) for support in supports(observed)]
    return Plugins(
        daemon_sets={component: body for part in parts for component, body in part.daemon_sets.items()},
        objects={path: body for part in parts for path, body in part.objects.items()},
        charted={component: digest for part in parts for component, digest in part.charted.items()},
        rivals=tuple(component for part in parts for component in part.rivals),
        variants={component: variant for part in parts for component, variant in part.variants.items()},
    )


def objects(settings: Settings, observed: Observation) -> dict[str, Object]:
    """Return everything that the node needs, by API path, in the order of creation."""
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
    """Return the labels that make the node's plugins select it."""
    needed = _needed(settings, observed)
    selectors = (body["spec"]["template"]["spec"]["nodeSelector"] for body in needed.daemon_sets.values())
    charted = {f"{PREFIX}{component}": needed.variants.get(component) or "true" for component in needed.charted}
    return {key: value for selector in selectors for key, value in selector.items()} | charted


def foreign_pause_labels(settings: Settings, observed: Observation, running: Sequence[Pod]) -> list[str]:
    """List the selector labels of other owners' DaemonSets that a drain stops."""
    vendors = [key for support in supports(observed) for key in support.pause_labels(running)]
    return [*settings.accel_drain_pause_labels, *vendors]


def before_pause(settings: Settings, observed: Observation, running: Sequence[Pod]) -> Edit:
    """Return the vendors' edit for the patch that pauses those DaemonSets."""

    def edit(node: Node) -> None:
        for support in supports(observed):
            support.before_pause(settings, node, running)

    return edit


def _digests(needed: Plugins, kept: Sequence[Pod] = ()) -> dict[str, str]:
    """Return the digest that each component's pod must have. The `kept` pods may stay as they are."""
    own = {name: body["spec"]["template"]["metadata"]["labels"][DIGEST] for name, body in needed.daemon_sets.items()}
    return own | needed.charted | {pod.labels[COMPONENT]: pod.labels[DIGEST] for pod in kept}


def _is_earlier(settings: Settings, needed: Plugins, pod: Pod) -> bool:
    """Tell whether one of our pods is what earlier releases of the collection made of the same inventory."""
    component = pod.labels[COMPONENT]
    if component not in needed.daemon_sets:
        return False
    spec = copy.deepcopy(needed.daemon_sets[component]["spec"]["template"]["spec"])
    components()[component].as_before(settings, component, spec)
    return pod.labels.get(DIGEST) == manifests.digest(spec)


def under_earlier_defaults(settings: Settings, observed: Observation, running: Sequence[Pod]) -> list[Pod]:
    """Find our pods that work, and differ from the wanted ones by the collection's own defaults alone."""
    needed = _needed(settings, observed)
    return [pod for pod in _stale(running, _digests(needed)) if pod.ready and _is_earlier(settings, needed, pod)]


def digests(settings: Settings, observed: Observation, running: Sequence[Pod] = ()) -> dict[str, str]:
    """Return the digest of the pod that each component must have. One of `running` may stay under earlier defaults."""
    return _digests(_needed(settings, observed), under_earlier_defaults(settings, observed, running))


def _stale(running: Sequence[Pod], wanted: Mapping[str, str]) -> list[Pod]:
    """List our pods that are not what the inventory asks for."""
    staying = [pod for pod in own_pods(running) if not pod.leaving]
    return [pod for pod in staying if pod.labels.get(DIGEST) != wanted.get(pod.labels[COMPONENT])]


def foreign_changes(situation: Situation, node: Node, running: Sequence[Pod]) -> list[Change]:
    """Return what the vendors have to do about the plugins that run, or refuse those."""
    if PLUGINS_ROLE not in situation.scope:
        return []
    return [change for each in supports(situation.observed) for change in each.plugin_changes(situation, node, running)]


def changes(situation: Situation, node: Node, running: Sequence[Pod], kept: Sequence[Pod] = ()) -> list[Change]:
    """Return the changes that give the node its plugins. The `kept` pods may stay as they are."""
    needed = _needed(situation.settings, situation.observed)
    # By its label, since workloads keep the devices of a plugin whose pod has gone.
    rivals = [component for component in needed.rivals if f"{PREFIX}{component}" in node.labels]
    if PLUGINS_ROLE not in situation.scope:
        if rivals:
            raise Refusal(
                f"The node has {rivals[0]}, and the inventory asks for another plugin",
                "",
                f"Let the run cover the role {PLUGINS_ROLE}",
            )
        return []
    found = [Change(PLUGINS_ROLE, f"retire {component}", Disruption.RESTART) for component in rivals]
    found += foreign_changes(situation, node, running)
    wanted = _digests(needed, kept)
    if stale := _stale(running, wanted):
        found.append(Change(PLUGINS_ROLE, f"replace {pods.names(stale)}", Disruption.RESTART))
    elif pods.not_running(running, wanted):
        found.append(Change(PLUGINS_ROLE, "start the device plugin"))
    return found
