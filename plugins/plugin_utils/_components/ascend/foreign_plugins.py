"""Ascend plugins that someone else deployed. Their DaemonSets are never touched: the Node leaves their selectors."""

from __future__ import annotations

import json
from collections.abc import Sequence

from ....module_utils._errors import Refusal
from ..._kube import pods
from ..._kube.node import PREFIX, Node
from ..._kube.pods import COMPONENT, Pod

RETIRED = f"{PREFIX}retired"
_FORMAT = 1
_USUAL_KEYS = ("accelerator", "workerselector", "ascend")  # in the manifests of MindCluster and HAMi


def is_huaweis(image: str) -> bool:
    return "ascend-k8sdeviceplugin" in image


def is_hamis(image: str) -> bool:
    return "ascend-device-plugin" in image.rpartition("/")[2]


def is_plugin(image: str) -> bool:
    return is_huaweis(image) or is_hamis(image)


def running_plugins(running: Sequence[Pod]) -> list[Pod]:
    """List the pods of plugins that are not the collection's."""
    return [pod for pod in running if COMPONENT not in pod.labels and any(map(is_plugin, pod.images))]


def selector(pod: Pod) -> str | None:
    """Return the label without which a pod's DaemonSet leaves the Node. Kubernetes' own and ours are not for that."""
    keys = [key for key in pod.node_selector if not key.startswith(PREFIX) and "kubernetes.io/" not in key]
    keys.sort(key=lambda key: (key not in _USUAL_KEYS, key))
    return keys[0] if keys and pod.owner == "DaemonSet" else None


def to_retire(running: Sequence[Pod]) -> dict[str, str]:
    """Return the labels by which Huawei's plugin selects this Node."""
    found = (pod for pod in running_plugins(running) if any(map(is_huaweis, pod.images)))
    return {key: pod.node_selector[key] for pod in found if (key := selector(pod))}


def require_retirable(running: Sequence[Pod]) -> None:
    """Refuse a foreign plugin that removing a label would not retire."""
    pods.refuse_foreign_plugin(running, is_hamis, "HAMi Ascend", "device_plugins_ascend_enabled")
    if stuck := [pod for pod in running_plugins(running) if selector(pod) is None]:
        raise Refusal(
            f"Huawei's device plugin runs here as {pods.names(stuck)}, and no label of the Node would make it leave",
            "",
            "Remove it, or give its DaemonSet a nodeSelector of its own",
        )


def retired(node: Node) -> dict[str, str]:
    """Return the labels that have been taken from the Node, with their values."""
    try:
        record = json.loads(node.annotations.get(RETIRED) or f'{{"format": {_FORMAT}, "labels": {{}}}}')
        if record["format"] == _FORMAT:
            return dict(record["labels"])
    except (ValueError, KeyError, TypeError):
        pass
    raise Refusal(
        f"The annotation {RETIRED} of Node {node.name} cannot be read",
        f"JSON of format {_FORMAT}",
        "Use the release that wrote it, or remove the annotation if it was edited by hand",
    )


def record(node: Node, labels: dict[str, str]) -> None:
    """Add labels to those that the Node has to do without."""
    if labels:
        node.annotations[RETIRED] = json.dumps({"format": _FORMAT, "labels": retired(node) | labels}, sort_keys=True)


def keep_away(node: Node) -> None:
    """Remove the retired labels from the Node."""
    for key, value in retired(node).items():
        if node.labels.get(key) == value:
            del node.labels[key]


def hand_back(node: Node) -> None:
    """Put the retired labels back, and forget them."""
    node.labels = retired(node) | node.labels
    node.annotations.pop(RETIRED, None)
