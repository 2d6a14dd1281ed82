"""HAMi at a site that has only a bundle. Its scheduler and its hooks can start on any Node, and cannot pull."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from .....module_utils._errors import Refusal
from ...._core.text import some
from ...._kube import node
from ...._kube.api import Api
from ...._kube.manifests import ClusterTask
from ...._kube.node import Node
from . import helm


def _takes_pods(candidate: Node, selectors: Sequence[dict[str, str]]) -> bool:
    is_closed = candidate.unschedulable or any(taint["effect"] != "PreferNoSchedule" for taint in candidate.taints)
    return not is_closed and any(selector.items() <= candidate.labels.items() for selector in selectors)


def require_images_everywhere(api: Api, tasks: Sequence[ClusterTask], in_the_run: Collection[str]) -> None:
    """Refuse an upgrade of the release whose pods could land on a Node that this run gives no image."""
    for task in tasks:
        if isinstance(task, helm.Upgrade) and task.settings.accel_bundle:
            scheduler = task.values.get("scheduler", {})
            selectors = [part.get("nodeSelector") or {} for part in (scheduler, scheduler.get("patch", {}))]
            others = [each for each in node.read_all(api) if each.name not in in_the_run]
            if names := [each.name for each in others if _takes_pods(each, selectors)]:
                raise Refusal(
                    f"HAMi's scheduler could start on {some(names, 3)}, where this run loads no image",
                    "",
                    "Run over all such nodes with accel_include_cpu_hosts=true, or keep it off them with "
                    "scheduler.nodeSelector and scheduler.patch.nodeSelector in device_plugins_hami_values",
                )
