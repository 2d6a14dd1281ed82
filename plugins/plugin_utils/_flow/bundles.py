"""A run with accel_bundle: proving the bundle before anything is taken from it, and giving the nodes its images."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from ...module_utils._bundle.access import REBUILD
from ...module_utils._errors import Refusal
from .._bundle import image_names, manifest
from .._bundle.served import Bundle
from .._bundle.share import Share
from .._components import registry
from .._core.clock import parse_timestamp
from .._core.errors import Interruption, refusing
from .._core.model import Artifact
from .._core.operations import LoadImage
from .._core.plans import platform
from .._core.text import some
from .._schedulers.base import Scheduler
from .calls import Ansible
from .checks import Check
from .progress import Progress
from .session import Session
from .state import HostState, Run

_OLD = 30  # days


def share(host: HostState) -> Share:
    """Return the host's share of its bundle, whose manifest is read when it is first needed."""
    if host.bundle is None:
        host.bundle = Share.of(Bundle.at(str(host.settings.accel_bundle)), host.name, platform(host.observed))
    return host.bundle


def download_options(host: HostState) -> dict[str, object]:
    """Return the options of a call in which the node downloads."""
    if not host.settings.accel_bundle:
        return {"proxy": host.settings.accel_proxy, "no_proxy": host.settings.accel_no_proxy}
    require_same_release(host)
    return {"bundle": share(host).access}


def require_same_release(host: HostState) -> None:
    if release := host.member().next_release:
        found = f"accel_os_release is {release}, and a bundle cannot hold the upgrade to another OS release"
        raise Refusal(found, "", "Unset it, or upgrade from mirrors without accel_bundle")


def require_files(host: HostState, artifacts: Sequence[Artifact]) -> None:
    """Refuse installers that the host's bundle lacks."""
    for artifact in artifacts if host.settings.accel_bundle else ():
        if manifest.artifact_path(artifact) not in share(host).files:
            raise Refusal(f"The bundle lacks {artifact.name}", f"the file with the sha256 {artifact.sha256}", REBUILD)


def _wanted_images(host: HostState, scheduler: Scheduler, checks: Sequence[Check]) -> list[str]:
    """List the images that the host may have to run, if its scheduler runs any."""
    try:
        names = [] if host.planned.stays_out else list(scheduler.supplies(host).images)
    except Refusal:  # its devices are in no state for a plugin. Where that matters, its plan says so.
        return []
    if not names:
        return []
    situation = host.situation()
    names += [name for each in registry.present(host.observed) for name in each.supplies(situation).images]
    names += [name for check in checks if check.is_due(host.planned) for name in check.images(situation)]
    return list(dict.fromkeys(map(image_names.canonical, names)))


def _lacking(host: HostState, names: Sequence[str]) -> list[str]:
    present = host.observed.get("images")
    return [name for name in names if not present or name not in present["names"]]


def require_images(host: HostState, scheduler: Scheduler, checks: Sequence[Check]) -> None:
    """Note the images that the host needs, and refuse it if neither it nor its bundle has one of them."""
    if not host.settings.accel_bundle or not (wanted := _wanted_images(host, scheduler, checks)):
        return
    present = host.observed.get("images")
    if not present and not host.observed["containerd"]["service"]:
        expected = "containerd.service, k3s or RKE2, running"
        raise Refusal("The node's images cannot be listed", expected, "Start it, or use mirrors instead of a bundle")
    if absent := [name for name in _lacking(host, wanted) if name not in share(host).images]:
        architecture = host.observed["platform"]["architecture"]
        raise Refusal(f"The bundle lacks the image {some(absent, 3)} for {architecture}", "", REBUILD)
    sandbox = image_names.canonical(present["sandbox"]) if present and present["sandbox"] else ""
    host.images = [sandbox, *wanted] if host.bundle and sandbox in host.bundle.images else wanted


def _to_load(host: HostState) -> list[str]:
    return [name for name in _lacking(host, host.images) if name in share(host).images]


def load_images(session: Session) -> None:
    """Give the node the images that it lacks. This is repeated, since the kubelet deletes unused ones."""
    host = session.host
    if not ((names := _to_load(host)) and (present := host.observed.get("images"))):
        return
    if session.ansible.check_mode:
        host.notes.append(f"it would get from the bundle: {', '.join(names)}")
        return
    with session.phase("loading images"):
        for name in names:
            session.report(name)
            session.call(LoadImage(share(host).access["url"], share(host).images[name]))
            present["names"].append(name)
    session.did("images")


def load_images_again(session: Session) -> None:
    """Do the same for a node that has been changed. A failure says nothing about its stack, so nothing is undone."""
    try:
        load_images(session)
    except Interruption:
        raise
    except Refusal as refusal:
        raise Interruption(*refusal.args) from refusal


def _takes_from_it(host: HostState) -> bool:
    plan = host.planned
    fetches = plan.host.request or plan.host.artifacts or plan.burns_in
    return bool(fetches or _to_load(host) or host.kernels_on_offer or host.packages_on_offer)


def _prove(ansible: Ansible, run: Run, hosts: Sequence[HostState], checks: Sequence[Check]) -> None:
    """Refuse the hosts for which their one bundle lacks something, and all of them if it is damaged."""
    bundle = Bundle.at(str(hosts[0].settings.accel_bundle))
    days = int(ansible.clock.time() - parse_timestamp(bundle.manifest["created"])) // 86400
    for host in hosts:
        with refusing(host):
            require_same_release(host)
            host.bundle = Share.of(bundle, host.name, platform(host.observed))
            require_images(host, run.scheduler_of(host), checks)
        if days > _OLD:
            host.notes.append(f"the bundle is {days} days old, and has no update that came out since")
    if any(_takes_from_it(host) for host in hosts if host.is_pending):
        size = sum(file["size"] for file in bundle.manifest["files"].values())
        bundle.require_whole(Progress(ansible, "Checking the bundle", size).advance)


def survey(ansible: Ansible, run: Run, hosts: Sequence[HostState], checks: Sequence[Check]) -> None:
    """Prove each bundle that the run uses. A rollback or a repair that needs nothing does without its server."""
    users = defaultdict(list)
    # A host with an unfinished change has no plan yet, and must be reached whatever has become of the bundle.
    for host in (each for each in hosts if each.settings.accel_bundle and each.plan):
        with refusing(host):
            if host.policy.resolves_target or _lacking(host, _wanted_images(host, run.scheduler_of(host), checks)):
                users[host.settings.accel_bundle].append(host)
    for members in users.values():
        with refusing(*members):
            _prove(ansible, run, members, checks)
