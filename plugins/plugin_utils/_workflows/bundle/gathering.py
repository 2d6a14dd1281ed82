"""From the inventory and the description to the list of a bundle's contents. Only indexes and keys are fetched."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp

from ....module_utils._errors import Refusal
from ....module_utils._packages.model import Request
from ....module_utils._state.artifacts import extract
from ..._bundle import image_names, manifest
from ..._core.errors import anything_is_a_refusal
from ..._core.model import Artifact
from ..._core.plans import platform
from ..._core.policy import Policy
from ..._core.settings import ROLES, Settings
from ..._core.supplies import Chart, Supplies
from ..._core.text import some
from ..._flow import artifacts, bundles, observe
from ..._flow.calls import Ansible
from ..._flow.state import HostResult, HostState
from ..._plan import packages
from ..._plan.target import Fleet
from ..._schedulers.kubernetes.hami import catalogue, helm
from . import controller, downloads, images, needs
from .apt_mirror import AptMirror
from .contents import Contents, Item
from .dnf_mirror import DnfMirror
from .kinds import Description, Kind
from .mirror import Mirror, as_far_as_on_offer
from .needs import Need
from .staging import Staging

_POLICY = Policy("bundle", os_updates=True)


@contextlib.contextmanager
def _for(host: HostState) -> Iterator[None]:
    """Name the host in whatever goes wrong."""
    try:
        with anything_is_a_refusal():
            yield
    except Refusal as refusal:
        raise Refusal(f"For {host.name}: {refusal.found}", refusal.expected, refusal.remedy) from refusal


def by_kind(inventory: Mapping[str, Settings], description: Description) -> list[tuple[Kind, list[HostState]]]:
    """Give each host the state of its kind, and refuse those that have none."""
    known = {*description["skipped"], *(name for kind in description["kinds"] for name in kind["hosts"])}
    if unknown := [name for name in inventory if name not in known]:
        remedy = "Describe the nodes again, leave those out with --limit, or add each to the `hosts` of its kind"
        raise Refusal(f"The description of the nodes lacks {some(unknown, 5)}", "", remedy)
    found = []
    for kind in description["kinds"]:
        names = [name for name in kind["hosts"] if name in inventory]
        hosts = [HostState(HostResult(n), inventory[n], _POLICY, frozenset(ROLES), kind["observed"]) for n in names]
        found += [(kind, hosts)] if hosts else []
    if not found:
        raise Refusal("The description has none of these hosts as a node", "", "Check --limit and bundle_kinds")
    return found


class Gathering:
    def __init__(self, ansible: Ansible, inventory: Mapping[str, Settings], scratch: Path) -> None:
        self._ansible, self._scratch = ansible, scratch
        self._inventory = {name: replace(settings, accel_bundle=None) for name, settings in inventory.items()}
        self._staging = Staging(scratch, next(iter(inventory.values())).bundle_urls)
        self.skopeo = images.Skopeo(scratch, list(inventory.values()))
        self._contents = Contents()
        self._images: dict[str, set[str]] = defaultdict(set)  # the architectures of each
        self._anywhere: set[str] = set()

    def _ask_repositories(self, mirror: Mirror, hosts: Sequence[HostState]) -> None:
        """Find out the versions that only the repositories know, once for each question."""
        kernels: list[str] | None = None
        answers: dict[str, dict[str, str]] = {}
        for host in hosts:
            with _for(host):
                bundles.require_same_release(host)
                if host.member().settled_kernel() is None:
                    host.kernels_on_offer = kernels = mirror.kernels() if kernels is None else kernels
                if (situation := observe.enquiry(host)) and (request := packages.request(situation)):
                    if repr(request) not in answers:
                        answers[repr(request)] = mirror.versions(request)
                    host.packages_on_offer = answers[repr(request)]

    def _add_file(self, settings: Settings, artifact: Artifact) -> None:
        """List an installer. One that holds a repository is fetched now, since its packages need others."""
        path, digest = manifest.artifact_path(artifact), f"sha256:{artifact.sha256}"
        url = artifact.source if "://" in artifact.source else ""
        if artifact.tree and artifact.tree[0] not in self._staging.trees:
            self._ansible.say(f"Fetching {artifact.name}, to see what its packages need")
            tree = Path(mkdtemp(dir=self._scratch))
            extract(str(artifacts.fetch(settings, artifact)), tree, artifact.tree[1])
            self._staging.trees[artifact.tree[0]] = tree
        if path not in self._contents.items:
            local = artifacts.fetch(settings, artifact) if artifact.tree or not url else None
            size = local.stat().st_size if local else downloads.size_of(url, artifact.headers)
            self._contents.add(Item(path, artifact.name, size, url, local, digest, artifact.headers))

    def _add_chart(self, settings: Settings, chart: Chart) -> None:
        if chart not in self._contents.charts and (release := catalogue.release(settings)):
            path = manifest.chart_path(chart.name, chart.version)
            (local := self._scratch / Path(path).name).write_bytes(helm.archive(settings, release, chart.source))
            self._contents.add(Item.of(local, path, f"chart {chart.name} {chart.version}"))
            self._contents.charts.append(chart)

    def _add_need(self, mirror: Mirror, host: HostState, need: Need, solved: set[str]) -> None:
        contents, supplies = self._contents, need.supplies
        for name in supplies.images:
            self._images[image_names.canonical(name)].add(host.observed["platform"]["architecture"])
        self._anywhere.update(map(image_names.canonical, supplies.anywhere))
        for text in supplies.unlisted:
            if not text.startswith("accel_os_updates"):
                contents.note(text)
        for chart in supplies.charts:
            self._add_chart(host.settings, chart)
        question = repr((need.request, supplies.files))
        if question in solved or (need.extra and f"in part {question}" in solved):
            return
        try:
            self._solve(mirror, host.settings, need.supplies, need.request)
            solved.add(question)
        except Refusal as refusal:
            if not need.extra:
                raise
            contents.note(f"Not all of {need.extra} can be had for {platform(host.observed)}. {refusal.found}.")
            solved.add(f"in part {question}")
            with contextlib.suppress(Refusal):
                self._solve(mirror, host.settings, need.supplies, as_far_as_on_offer(need.request))

    def _solve(self, mirror: Mirror, settings: Settings, supplies: Supplies, request: Request) -> None:
        for artifact in supplies.files:
            self._add_file(settings, artifact)
        mirror.want(request)
        self._contents.vendors.update(source["url"] for source in supplies.repositories)

    def _add_kind(self, mirror: Mirror, hosts: Sequence[HostState], fleet: Fleet) -> None:
        kind, solved = mirror.kind, set[str]()
        system = str(platform(kind["observed"]))
        for url in mirror.local:
            self._ansible.say(f"Leaving out {url}, which lies on the nodes. bundle_urls can name another in its place.")
        self._ansible.say(f"Solving for {some([host.name for host in hosts], 3)} ({system})")
        for host in hosts:
            with _for(host):
                host.target = fleet.target(host.name)
                for need in needs.of(host, kind["kubernetes"]):
                    self._add_need(mirror, host, need, solved)
        self._contents.add(*mirror.items())
        self._contents.kinds.append({"hosts": kind["hosts"], "system": system, "repositories": mirror.own})

    def _add_images(self, kinds: Sequence[Kind]) -> None:
        """List the images, and the one with which the nodes start each pod if this machine can get that too."""
        needed = set(self._images)
        for name in self._anywhere:
            self._images[name].update(kind["observed"]["platform"]["architecture"] for kind in kinds)
        for kind in kinds:
            if (present := kind["observed"].get("images")) and present["sandbox"]:
                self._images[image_names.canonical(present["sandbox"])].add(
                    kind["observed"]["platform"]["architecture"]
                )
        for name, architectures in sorted(self._images.items()):
            try:
                images.add(self._contents, self.skopeo, name, architectures, self._scratch)
            except Refusal as refusal:
                if name in needed:
                    raise
                self._contents.note(f"Left out the pods' sandbox, which a node in a cluster has. {refusal.found}")

    def contents(self, description: Description) -> Contents:
        mirrors = []
        for kind, hosts in by_kind(self._inventory, description):
            mirror = (AptMirror if platform(kind["observed"]).family == "deb" else DnfMirror)(kind, self._staging)
            self._ask_repositories(mirror, hosts)
            mirrors.append((mirror, hosts))
        fleet = Fleet({host.name: host.member() for _, hosts in mirrors for host in hosts}, [])
        for mirror, hosts in mirrors:
            self._add_kind(mirror, hosts, fleet)
        self._add_images([mirror.kind for mirror, _ in mirrors])
        uses_bmcs = any(settings.accel_bmc_address for settings in self._inventory.values())
        self._contents.add(
            controller.collection(self._scratch), *controller.wheels(self._scratch, with_redfish=uses_bmcs)
        )
        return self._contents
