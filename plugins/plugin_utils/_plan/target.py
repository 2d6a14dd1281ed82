"""Inventory + hardware + catalogue give each node an exact stack."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, TypeVar

from ...module_utils._errors import Refusal
from ...module_utils._observation import Observation
from .._components import registry
from .._components.base import Provider, Resolution
from .._core import kernel_release
from .._core.plans import Member, Target, platform
from .._core.settings import Settings
from . import kernel_args

T = TypeVar("T")


def observed_stack(observed: Observation) -> dict[str, str]:
    stack = {"kernel": observed["kernel"]}
    for provider in registry.ALL:
        stack |= provider.installed(observed)
    return stack


def model_names(settings: Settings, observed: Observation) -> tuple[str, ...]:
    return tuple(sorted({registry.of_vendor(d["vendor"]).model(settings, d) for d in observed["accelerators"]}))


def _details(parts: Mapping[Provider, Resolution]) -> dict[str, Any]:
    """Key the providers' details by role. Several providers share a role, and only one of them may have details."""
    found = [(provider.role, part.detail) for provider, part in parts.items() if part.detail is not None]
    if len(dict(found)) < len(found):
        raise ValueError(f"Two providers of one role have details: {[role for role, _ in found]}")
    return dict(found)


class Fleet:
    """Resolves partial versions once for all the nodes that ask for them.

    `elsewhere` holds the stacks recorded on the cluster's Nodes, which include those that --limit left out.
    """

    def __init__(self, members: Mapping[str, Member], elsewhere: Sequence[Mapping[str, str]]) -> None:
        self._recorded = [*(member.observed["journal"]["resolved"] for member in members.values()), *elsewhere]
        self.members = members
        self._kernel_groups: dict[tuple[object, ...], list[Member]] = defaultdict(list)
        for member in members.values():
            if member.settled_kernel() is None:
                self._kernel_groups[self._kernel_group(member)].append(member)
        self._answers: dict[Hashable, Any] = {}

    @staticmethod
    def _kernel_group(member: Member) -> tuple[object, ...]:
        return platform(member.observed), member.kernel_text, kernel_release.split(member.observed["kernel"])[1]

    def kernel(self, member: Member) -> str:
        if settled := member.settled_kernel():
            return settled
        key = self._kernel_group(member)
        return self.once(("kernel", key), lambda: self._choose_kernel(member, self._kernel_groups[key]))

    def _choose_kernel(self, member: Member, group: Sequence[Member]) -> str:
        offered = {release for peer in group for release in (*peer.kernels_on_offer, peer.observed["kernel"])}
        return kernel_release.choose(
            member.kernel_text or "",
            kernel_release.split(member.observed["kernel"])[1],
            (stack["kernel"] for stack in self._recorded if stack.get("kernel") in offered),
            [peer.observed["kernel"] for peer in group],
            [peer.kernels_on_offer for peer in group],
        )

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """A refusal is remembered too, or each node would go through the whole fleet to reach it."""
        if key not in self._answers:
            try:
                self._answers[key] = compute()
            except Refusal as refusal:
                self._answers[key] = refusal
        answer: T = self._answers[key]
        if isinstance(answer, Refusal):
            raise answer.with_traceback(None)
        return answer

    def commonest(self, component: str) -> list[str]:
        installed = self.once("installed", lambda: [observed_stack(peer.observed) for peer in self.members.values()])
        counts = Counter(stack[component] for stack in (*self._recorded, *installed) if component in stack)
        return [version for version, _ in counts.most_common()]

    def target(self, host: str) -> Target:
        member = self.members[host]
        settings, kernel = member.settings, self.kernel(member)
        parts = {provider: provider.resolve(member, self) for provider in registry.present(member.observed)}
        vendor_args = [arg for part in parts.values() for arg in part.kernel_args if settings.kernel_vendor_args]
        return Target(
            kernel=kernel,
            pinned=member.kernel_text is not None,
            kernel_args=kernel_args.combined(vendor_args, settings.kernel_args) if member.kernel_text else (),
            drivers=tuple(driver for part in parts.values() for driver in part.drivers),
            notes=tuple(note for part in parts.values() for note in part.notes),
            unpackaged={name: version for part in parts.values() for name, version in part.unpackaged.items()},
            details=_details(parts),
        )
