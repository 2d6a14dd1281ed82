"""Whether HAMi's release is due. A cluster has one, which serves every pool that has chosen HAMi."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from .....module_utils._errors import Refusal
from ...._components.ascend import plugin_catalogue
from ...._components.nvidia.toolkit import MOUNTS
from ...._core import manual
from ...._core.plans import Member
from ...._core.settings import Settings, options
from ...._kube import manifests, node
from ...._kube.api import Api, Object, ignoring, quantity
from ...._kube.manifests import ClusterTask
from ...._kube.node import POOL, PREFIX, Node
from . import catalogue, helm, rollout, values
from .catalogue import HamiRelease

_PLUGINS = {"ascend": values.ASCEND_PLUGIN, "nvidia": values.NVIDIA_PLUGIN}
_PER_POOL = ("device_plugins_hami_memory_scaling", "device_plugins_hami_ascend_image")


def vendor(member: Member) -> str:
    """Return the vendor of a member's accelerators."""
    return str(member.observed["accelerators"][0]["vendor"])


def uses_hami(member: Member) -> bool:
    if vendor(member) not in _PLUGINS or member.settings.device_plugins_hami_version is None:
        return False
    return bool(getattr(member.settings, f"device_plugins_{vendor(member)}_enabled"))


def _vendors_with_hami(nodes: Sequence[Node]) -> set[str]:
    """Name the vendors for which any of these Nodes has HAMi's plugin."""
    return {name for name, plugin in _PLUGINS.items() if any(f"{PREFIX}{plugin}" in each.labels for each in nodes)}


def _require_agreement(users: Sequence[Member], names: Sequence[str]) -> None:
    first, *others = {member.settings.accel_pool: member.settings for member in users}.values()
    for other in others:
        differing = [name for name in names if getattr(first, name) != getattr(other, name)]
        if manifests.pull_secret_names(first) != manifests.pull_secret_names(other):
            differing.append("The list of pull secrets")
        if differing:
            found = f"{differing[0]} differs between the pools {first.accel_pool} and {other.accel_pool}"
            raise Refusal(found, "one value, since they share HAMi's release", "Align it")


def _refuse_foreign(namespace: str, schedulers: Sequence[Object], last: helm.Revision | None) -> None:
    places = [f"{each['metadata']['namespace']}/{each['metadata']['name']}" for each in schedulers]
    ours = f"{namespace}/{values.SCHEDULER}" if last and last.is_ours else None
    foreign = [f"Deployment {place}" for place in places if place != ours]
    if last and not last.is_ours:
        foreign.append(f"Helm release {namespace}/{helm.NAME}")
    if foreign:
        raise Refusal(
            f"Someone else has installed HAMi ({foreign[0]})",
            "",
            "Uninstall it, or leave it in charge with device_plugins_ascend_enabled or _nvidia_enabled set to false",
        )


def _captured_names(release: HamiRelease, served: values.ServedCluster) -> set[str]:
    """Return the resource names for which the webhook sends a pod to HAMi's scheduler."""
    names = {chip.resource for chip in release.chips.values() if served.ascend}
    if served.nvidia:
        names.add("nvidia.com/gpu")
    if release.within("2.10.."):  # older releases place these by capacity
        names.add("amd.com/gpu")
    return names


def _refuse_capture(
    release: HamiRelease,
    served: values.ServedCluster,
    members: Sequence[Member],
    nodes: Sequence[Node],
    settings: Settings,
) -> None:
    """Refuse a release that would capture the pods of a vendor's plugin. Its scheduler knows only HAMi's nodes."""
    if "admissionWebhook" in settings.device_plugins_hami_values.get("scheduler", {}):
        return
    names = _captured_names(release, served)
    pools = {member.settings.accel_pool for member in members if uses_hami(member)}
    in_run = {member.observed["boot_id"] for member in members}
    whole = {row.name: row.resource for row in plugin_catalogue.tables(settings)["models"]}
    # A node of this run may have no plugin yet, and one of a pool that is switching may still have the old one.
    stranded = {
        whole.get(member.observed["accelerators"][0]["model"], f"{vendor(member)}.com/gpu"): member.observed["hostname"]
        for member in members
        if not uses_hami(member)
    }
    for each in nodes:
        if not _vendors_with_hami([each]):
            advertised = [name for name in names if quantity(each.allocatable.get(name, "0"))]
            switching = each.labels.get(POOL) in pools or each.boot_id in in_run
            stranded |= {name: each.name for name in advertised if not switching or name == "amd.com/gpu"}
    if name := min(names & stranded.keys(), default=""):
        raise Refusal(
            f"HAMi {release.version} would capture the pods that ask for {name}, and could not place them on "
            f"{stranded[name]}, which has the vendor's plugin",
            "each resource name to belong to one kind of plugin",
            "Use HAMi there too (for AMD, use 2.9 or older), "
            f"or narrow its webhook as {manual.page('hami.md')} describes",
        )


def _served_cluster(
    api: Api, users: Sequence[Member], nodes: Sequence[Node], last: helm.Revision | None
) -> values.ServedCluster:
    """Return what the release has to serve.

    It counts the Nodes that --limit left out, so that the release does not depend on who is in the run.
    """
    vendors = _vendors_with_hami(nodes) | set(map(vendor, users))
    scaling = last.values.get(values.SCALING) if last else None
    if nvidia := [member for member in users if vendor(member) == "nvidia"]:
        _require_agreement(nvidia, ["device_plugins_hami_memory_scaling"])
        scaling = nvidia[0].settings.device_plugins_hami_memory_scaling
    return values.ServedCluster(
        kubernetes=api.request("GET", "/version")["gitVersion"],
        ascend="ascend" in vendors,
        nvidia="nvidia" in vendors,
        memory_scaling=scaling if isinstance(scaling, int | float) else 1,
    )


def _require_usable(release: HamiRelease, served: values.ServedCluster) -> None:
    if release.within("..2.4") and served.nvidia:
        raise Refusal(
            f"HAMi {release.version} would replace its NVIDIA plugin on all nodes at once, and cannot scale memory",
            "2.5 or newer for NVIDIA GPUs",
            "Raise device_plugins_hami_version",
        )
    if release.within("..2.4") and not served.kubernetes.lstrip("v").replace(".", "").isdigit():
        raise Refusal(
            f"HAMi {release.version} would look for a kube-scheduler image with the tag {served.kubernetes}",
            "2.5 or newer, in which the tag can be set",
            "Raise device_plugins_hami_version",
        )


def _refuse_stranding(settings: Settings, release: HamiRelease, nodes: Sequence[Node]) -> None:
    """Refuse a release that lacks the DaemonSet of the Nodes with a closed toolkit.

    They would lose their GPUs at once.
    """
    closed = (each.name for each in nodes if each.labels.get(f"{PREFIX}{values.NVIDIA_PLUGIN}") == MOUNTS)
    if (obstacle := values.obstacle_to_mounts(settings, release)) and (name := next(closed, None)):
        raise Refusal(
            f"The toolkit on {name} ignores NVIDIA_VISIBLE_DEVICES, and {obstacle.reason}",
            "a plugin that suits every node's toolkit",
            "First run rolling_upgrade.yml with the present release and device_plugins_nvidia_allow_unrequested=true",
        )


def _upgrade(api: Api, members: Sequence[Member], users: Sequence[Member], release: HamiRelease) -> list[ClusterTask]:
    """Return what brings the release up to date, or refuse it. `users` are the members that have chosen HAMi."""
    _require_agreement(users, [n for n in options() if n.startswith("device_plugins_hami_") and n not in _PER_POOL])
    settings = users[0].settings
    namespace = settings.accel_namespace
    last, nodes = helm.newest(api, namespace), node.read_all(api)
    schedulers = list(api.items("/apis/apps/v1/deployments", label_selector=rollout.LABEL))
    _refuse_foreign(namespace, schedulers, last)
    served = _served_cluster(api, users, nodes, last)
    _require_usable(release, served)
    _refuse_capture(release, served, members, nodes, settings)
    _refuse_stranding(settings, release, nodes)
    wanted = values.build(settings, release, served)
    recorded = (last.status, last.version, last.values) if last else None
    device_config = f"/api/v1/namespaces/{namespace}/configmaps/{values.DEVICE_CONFIG}"
    if schedulers and api.get(device_config) and recorded == ("deployed", release.version, helm.comparable(wanted)):
        return [rollout.Rollout(settings)] if rollout.has_old_pods(schedulers[0]) else []
    helm.program(settings)
    upgrade = helm.Upgrade(settings, release, helm.chart_source(settings, release), wanted)
    upgrade.require_chart()  # here, since check mode rehearses nothing
    return [upgrade]


def _removal(api: Api, settings: Settings) -> list[ClusterTask]:
    """Return the removal of our release if no Node needs it. Left behind, its webhook would go on capturing pods."""
    last = None
    with ignoring(403):  # the vendors' plugins need no right to Secrets, and without it HAMi was never installed
        last = helm.newest(api, settings.accel_namespace)
    if not (last and last.is_ours) or _vendors_with_hami(node.read_all(api)):
        return []
    helm.program(settings)
    return [helm.Removal(settings)]


def tasks(api: Api, members: Sequence[Member]) -> Mapping[str, Sequence[ClusterTask]]:
    """Return by pool the release's upgrade or removal, if either is due."""
    members = [member for member in members if member.observed["accelerators"]]
    users = [member for member in members if uses_hami(member)]
    if users and (release := catalogue.release(users[0].settings)):
        return dict.fromkeys((user.settings.accel_pool for user in users), _upgrade(api, members, users, release))
    others = [member.settings for member in members if vendor(member) in _PLUGINS]
    return dict.fromkeys((each.accel_pool for each in others), _removal(api, others[0])) if others else {}
