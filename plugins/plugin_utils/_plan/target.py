"""Turning the inventory's versions, the hardware and the catalogue into an exact stack for each node."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from typing import TypeVar, cast

from ...module_utils._errors import Refusal
from .._components import owners, registry
from .._components.base import Component, Resolution
from .._core import kernel_release
from .._core.plans import Member, Target, platform
from .._schedulers.registry import create as create_schedulers
from . import kernel_args

T = TypeVar("T")


def _details(parts: Mapping[Component, Resolution]) -> dict[str, object]:
    """Key the components' details by role. Several components share a role, and only one of them may have details."""
    found = [(component.role, part.detail) for component, part in parts.items() if part.detail is not None]
    if len(dict(found)) < len(found):
        raise ValueError(f"Two components of one role have details: {[role for role, _ in found]}")
    return dict(found)


class Fleet:
    """Resolves partial versions once for all the nodes that ask for them.

    `elsewhere` holds the stacks that the schedulers have recorded, which include those that --limit left out.
    """

    def __init__(self, members: Mapping[str, Member], elsewhere: Sequence[Mapping[str, str]]) -> None:
        self._recorded = [*(member.observed["journal"]["resolved"] for member in members.values()), *elsewhere]
        self.members = members
        self._kernel_groups: dict[tuple[object, ...], list[Member]] = defaultdict(list)
        for member in members.values():
            if member.settled_kernel() is None:
                self._kernel_groups[self._kernel_group(member)].append(member)
        self._answers: dict[Hashable, object] = {}

    @staticmethod
    def _kernel_group(member: Member) -> tuple[object, ...]:
        """Return what the members have in common that get the same kernel: system, declared version and flavour."""
        return platform(member.observed), member.declared_kernel, kernel_release.split(member.observed["kernel"])[1]

    def kernel(self, member: Member) -> str:
        """Return the kernel that the member will run."""
        if settled := member.settled_kernel():
            return settled
        key = self._kernel_group(member)
        return self.once(("kernel", key), lambda: self._choose_kernel(member, self._kernel_groups[key]))

    def _choose_kernel(self, member: Member, group: Sequence[Member]) -> str:
        offered = {release for peer in group for release in (*peer.kernels_on_offer, peer.observed["kernel"])}
        return kernel_release.choose(
            member.declared_kernel or "",
            kernel_release.split(member.observed["kernel"])[1],
            (stack["kernel"] for stack in self._recorded if stack.get("kernel") in offered),
            [peer.observed["kernel"] for peer in group],
            [peer.kernels_on_offer for peer in group],
        )

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return the result of `compute`, which is called once for each key.

        A refusal is remembered too, or each node would go through the whole fleet to reach it.
        """
        if key not in self._answers:
            try:
                self._answers[key] = compute()
            except Refusal as refusal:
                self._answers[key] = refusal
        answer = self._answers[key]
        if isinstance(answer, Refusal):
            raise answer.with_traceback(None)
        return cast(T, answer)

    def commonest(self, key: str) -> list[str]:
        """List the versions of one key of the stack that the fleet records or has, the commonest first."""
        counts = Counter(stack[key] for stack in (*self._recorded, *self._installed) if key in stack)
        return [version for version, _ in counts.most_common()]

    @cached_property
    def _installed(self) -> list[dict[str, str]]:
        return [registry.observed_stack(member.observed) for member in self.members.values()]

    def target(self, host: str) -> Target:
        """Return a host's exact stack, or refuse the versions and the parts that it asks for."""
        member = self.members[host]
        settings, kernel, pinned = member.settings, self.kernel(member), member.declared_kernel is not None
        owners.require_no_collision(settings, member.observed, member.scope)
        parts = {component: component.resolve(member, self) for component in registry.present(member.observed)}
        notes = [note for part in parts.values() for note in part.notes]
        # Every scheduler is asked, since a host that is in none may be about to join one.
        notes += [note for scheduler in create_schedulers() for note in scheduler.resolve(member)]
        vendor_args = [arg for part in parts.values() for arg in part.kernel_args if settings.kernel_vendor_args]
        modes = {name: mode for part in parts.values() for name, mode in part.modes.items()}
        return Target(
            kernel=kernel,
            platform=platform(member.observed),
            pinned=pinned,
            kernel_args=kernel_args.combined(vendor_args, settings.kernel_args) if pinned else (),
            drivers=tuple(driver for part in parts.values() for driver in part.drivers),
            notes=tuple(notes),
            unpackaged={name: version for part in parts.values() for name, version in part.unpackaged.items()},
            details=_details(parts),
            modes=modes | ({"os": member.next_release} if member.next_release else {}),
        )
