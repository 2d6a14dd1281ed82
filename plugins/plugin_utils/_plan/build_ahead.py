"""Which of a plan's module builds are made while the node still serves."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ...module_utils._packages.model import select
from .._components import registry
from .._core.operations import Build, BuildAhead, PackageTransaction
from .._core.plans import HostPlan, Situation, operations_of
from . import boot, forward, packages

_DAY = 24 * 3600
_HOLDS_SOURCE = re.compile(r"(^|[-_])(dkms|kmod|kernel|source)(-|$)")  # among a vendor's packages
_NEVER_READ = re.compile(r"linux-(image|modules)-|.*firmware")


def _read_by_a_build(install: Mapping[str, str]) -> dict[str, str]:
    """Leave out the large packages that no build reads: kernel images, firmware and the vendors' user space."""
    of_vendors = select(install, packages.members_of(each for vendor in registry.VENDORS for each in vendor.families))
    return {
        name: version
        for name, version in install.items()
        if not _NEVER_READ.match(name) and (name not in of_vendors or _HOLDS_SOURCE.search(name))
    }


def _due(situation: Situation, build: Build, kernels: list[str]) -> dict[str, list[str]]:
    """Return for each module the kernels for which it needs a build even if its source stays."""
    built = {(each["name"], each["kernel"]) for each in situation.observed["dkms"]}
    built -= {(name, build.kernel) for name in build.rebuilt}
    return {name: [kernel for kernel in kernels if (name, kernel) not in built] for name in build.names}


def _loses_a_base(situation: Situation, build: Build) -> bool:
    """Tell whether a driver goes against which others link. Only its own scripts take its headers away."""
    return bool(boot.base_modules().intersection(forward.modules_in_use(situation.observed)).difference(build.names))


def request(situation: Situation, plan: HostPlan, run_id: str) -> BuildAhead | None:
    """Return what the node is asked to build ahead, or None where the drain has nothing to compile, or has to."""
    operations = operations_of(plan.changes)
    build = next((each for each in operations if isinstance(each, Build) and each.names), None)
    if not (build and situation.settings.kernel_build_ahead):
        return None
    if situation.open_change or plan.release or _loses_a_base(situation, build):
        return None
    transaction = next((each for each in operations if isinstance(each, PackageTransaction)), None)
    unpack = _read_by_a_build(transaction.install) if transaction else {}
    kernels = list(dict.fromkeys([build.kernel, build.fallback]))
    due = _due(situation, build, kernels)
    if not any(due.values()) and not any(map(_HOLDS_SOURCE.search, unpack)):
        return None
    moving = {*transaction.install, *transaction.remove} if transaction else set()
    return BuildAhead(
        due=due,
        kernels=kernels,
        unpack=unpack,
        leaving=sorted(moving.intersection(situation.observed["packages"]["versions"])),
        run_id=run_id,
        lifetime=8 * _DAY if situation.settings.accel_maintenance_window else _DAY,
    )
