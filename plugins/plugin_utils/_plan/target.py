"""Inventory + hardware + catalogue give each node an exact stack."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ...module_utils._observation import Observation
from .. import _catalogue
from .._amd import stack as amd
from .._settings import Settings
from . import kernel_release
from .types import Target, platform


@dataclass(frozen=True)
class Member:
    settings: Settings
    scope: frozenset[str]
    seen: Observation
    kernels_on_offer: Sequence[str] = ()

    @property
    def kernel_text(self) -> str | None:
        return self.settings.kernel_version if "kernel" in self.scope else None

    @property
    def rocm_text(self) -> str | None:
        return self.settings.rocm_version if "rocm" in self.scope and self.seen["amdgpu"] else None

    def settled_kernel(self) -> str | None:
        """The target kernel, unless it takes the whole fleet to choose it."""
        text, running = self.kernel_text, self.seen["kernel"]
        if text is None or kernel_release.is_exact(text):
            return text or running
        recorded = self.seen["journal"]["resolved"].get("kernel", "")
        return recorded if kernel_release.matches(text, kernel_release.split(running)[1], recorded) else None


def observed_stack(seen: Observation) -> dict[str, str]:
    return {"kernel": seen["kernel"], **amd.installed_release(seen["packages"]["versions"])}


def models(settings: Settings, seen: Observation) -> dict[str, _catalogue.Model]:
    """The catalogue's entry for each accelerator that it knows, by PCI address."""
    catalogue = _catalogue.load(settings.accel_catalogue or None)
    found = {d["pci_address"]: catalogue.model(d["vendor"], d["model"], d["pci_id"]) for d in seen["accelerators"]}
    return {address: model for address, model in found.items() if model}


def model_names(settings: Settings, seen: Observation) -> tuple[str, ...]:
    known = models(settings, seen)
    return tuple(
        sorted(
            {known[d["pci_address"]].name if d["pci_address"] in known else d["model"] for d in seen["accelerators"]}
        )
    )


def _request(member: Member, kernel: str, rocm: str, driver: str | None) -> amd.Request:
    settings = member.settings
    return amd.Request(
        rocm_version=rocm,
        driver_version=driver,
        platform=platform(member.seen),
        kernel=kernel,
        models=model_names(settings, member.seen),
        packages=tuple(settings.rocm_packages),
        repo_url=settings.rocm_repo_url,
        sdk_repo_url=settings.rocm_sdk_repo_url,
        key_url=settings.rocm_key_url,
        sdk_key_url=settings.rocm_sdk_key_url,
        fingerprints=tuple(settings.rocm_key_fingerprints),
        allow_yellow=settings.accel_allow_untested,
    )


class Fleet:
    """Resolves partial versions once for all the nodes that ask for them.

    `elsewhere` holds the stacks recorded on the cluster's Nodes, which include those that --limit left out.
    """

    def __init__(self, members: Mapping[str, Member], elsewhere: Sequence[Mapping[str, str]]) -> None:
        self._recorded = [*(member.seen["journal"]["resolved"] for member in members.values()), *elsewhere]
        self._members = members
        self._kernel_groups: dict[tuple[object, ...], list[Member]] = defaultdict(list)
        for member in members.values():
            if member.settled_kernel() is None:
                self._kernel_groups[self._kernel_group(member)].append(member)
        self._kernels: dict[tuple[object, ...], str] = {}
        self._releases: dict[str, str] = {}

    @staticmethod
    def _kernel_group(member: Member) -> tuple[object, ...]:
        return platform(member.seen), member.kernel_text, kernel_release.split(member.seen["kernel"])[1]

    def _kernel(self, member: Member) -> str:
        if settled := member.settled_kernel():
            return settled
        key = self._kernel_group(member)
        if key not in self._kernels:
            group = self._kernel_groups[key]
            offered = {release for peer in group for release in (*peer.kernels_on_offer, peer.seen["kernel"])}
            self._kernels[key] = kernel_release.choose(
                member.kernel_text or "",
                kernel_release.split(member.seen["kernel"])[1],
                (stack["kernel"] for stack in self._recorded if stack.get("kernel") in offered),
                [peer.seen["kernel"] for peer in group],
                [peer.kernels_on_offer for peer in group],
            )
        return self._kernels[key]

    def _release(self, member: Member, text: str) -> str:
        catalogue = _catalogue.load(member.settings.accel_catalogue or None)

        def green_for_all(version: str) -> bool:
            peers = (peer for peer in self._members.values() if peer.rocm_text == text)
            requests = {_request(p, self._kernel(p), version, p.settings.rocm_driver_version) for p in peers}
            return all(amd.colour(catalogue, request) == "green" for request in requests)

        if text not in self._releases:
            installed = [observed_stack(peer.seen) for peer in self._members.values()]
            counts = Counter(stack["rocm"] for stack in (*self._recorded, *installed) if "rocm" in stack)
            self._releases[text] = amd.exact_version(
                catalogue, text, [v for v, _ in counts.most_common()], green_for_all
            )
        own = member.seen["journal"]["resolved"].get("rocm")
        return amd.exact_version(catalogue, text, [*filter(None, [own]), self._releases[text]], green_for_all)

    def target(self, host: str) -> Target:
        member = self._members[host]
        settings, seen = member.settings, member.seen
        kernel, catalogue = self._kernel(member), _catalogue.load(settings.accel_catalogue or None)
        installed = observed_stack(seen)
        resolved = None
        if member.rocm_text:
            release = self._release(member, member.rocm_text)
            resolved = amd.resolve(catalogue, _request(member, kernel, release, settings.rocm_driver_version))
        elif seen["amdgpu"] and kernel != seen["kernel"] and {"rocm", "amdgpu"} <= installed.keys():
            # Someone else's driver has to suit the new kernel all the same.
            amd.resolve(catalogue, _request(member, kernel, installed["rocm"], installed["amdgpu"]))
        vendor_args = [
            arg
            for model in (models(settings, seen).values() if settings.kernel_vendor_args else ())
            for arg in model.kernel_args_for(seen["cpu_vendor"], seen["platform"]["architecture"])
        ]
        return Target(
            kernel=kernel,
            pinned=member.kernel_text is not None,
            kernel_args=tuple(dict.fromkeys([*vendor_args, *settings.kernel_args])) if member.kernel_text else (),
            drivers=(resolved.driver,) if resolved else (),
            notes=resolved.notes if resolved else (),
        )
