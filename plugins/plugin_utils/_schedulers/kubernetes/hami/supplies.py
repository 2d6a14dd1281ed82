"""HAMi's chart, and the images that it runs with the values that the collection gives it.

The names follow charts/hami/templates of Project-HAMi/HAMi, from v2.4.1 to v2.10.0.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping

from .....module_utils._errors import Refusal
from ...._core.plans import Member
from ...._core.supplies import Chart, Supplies
from . import catalogue, cluster, helm, values
from .catalogue import HamiRelease

_Values = Mapping[str, object]  # by dotted path
_KUBE_SCHEDULER = "scheduler.kubeScheduler.image"
_CERTIFICATES = "scheduler.patch.imageNew"
_OWN = ("scheduler.extender.image", "devicePlugin.image")
_MONITOR = "devicePlugin.monitor.image"


def _images_from_names(given: _Values, release: HamiRelease, kubernetes: str) -> dict[str, str]:
    """Return the images of a release up to 2.6, by the path of their value. Such a value is a name without a tag."""
    own_tag = given.get("version") or f"v{release.version}"
    scheduler_tag = given.get(f"{_KUBE_SCHEDULER}Tag") if release.within("2.5..") else None
    return {
        _KUBE_SCHEDULER: f"{given[_KUBE_SCHEDULER]}:{scheduler_tag or kubernetes}",
        _CERTIFICATES: str(given[_CERTIFICATES]),
        **{path: f"{given[path]}:{own_tag}" for path in _OWN},
    }


def _images_from_parts(given: _Values, release: HamiRelease) -> dict[str, str]:
    """Return those of a later release, where a value has a registry, a repository and a tag."""
    own_tag = given.get("global.imageTag") or f"v{release.version}"
    found = {}
    for path in (_KUBE_SCHEDULER, _CERTIFICATES, *_OWN, _MONITOR):
        registry = given.get("global.imageRegistry") or given[f"{path}.registry"]
        name = "/".join(str(part) for part in (registry, given[f"{path}.repository"]) if part)
        found[path] = f"{name}:{given.get(f'{path}.tag') or own_tag}"
    return found


def of(member: Member, cluster_version: Callable[[], str]) -> Supplies:
    """Return the chart and its images, if the host's pool has chosen HAMi. `cluster_version` may refuse."""
    settings, release = member.settings, catalogue.release(member.settings)
    if not (release and member.observed["accelerators"] and cluster.uses_hami(member)):
        return Supplies()
    unlisted: tuple[str, ...] = ()
    try:
        kubernetes = cluster_version()
    except Refusal as refusal:
        kubernetes = ""
        unlisted = (f"HAMi's kube-scheduler image has the cluster's version as its tag. {refusal.found}.",)
    vendor = cluster.vendor(member)
    served = values.ServedCluster(kubernetes, ascend=vendor == "ascend", nvidia=vendor == "nvidia")
    given = {".".join(path): value for path, value in values.leaves(values.build(settings, release, served))}
    if release.within("..2.6"):
        images = _images_from_names(given, release, kubernetes)
    else:
        images = _images_from_parts(given, release)
    if unlisted:
        del images[_KUBE_SCHEDULER]
    chart = Chart(helm.NAME, release.version, helm.chart_source(settings, release), release.sha256)
    anywhere = tuple(name for path, name in images.items() if path.startswith("scheduler."))
    return Supplies(images=tuple(images.values()), anywhere=anywhere, charts=(chart,), unlisted=unlisted)
