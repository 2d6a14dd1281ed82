"""Repositories, the one package transaction, and holds."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from ...module_utils._packages import model as package_rules
from ...module_utils._packages.model import Family, Request, Selector, Source, Transaction, Want
from .._components import registry
from .._core.model import Change, Diff, Disruption, Driver, Package, PackageFamily
from .._core.operations import Hold, PackageTransaction, TrustKey
from .._core.plans import Situation, file_change
from .._core.text import counted
from . import os_family

ROLE = "packages"
CLUSTER_PACKAGES = r"kube(let|adm|ctl)|kubernetes-cni"  # they move only with their cluster


def named(names: Iterable[str]) -> Selector:
    """Select these packages, in any version."""
    return Selector(names="|".join(map(re.escape, names)), versions=".*")


def members_of(families: Iterable[PackageFamily]) -> list[Selector]:
    return [Selector(names=family.names, versions=family.versions) for family in families]


def sources(situation: Situation, driver: Driver) -> list[Source]:
    """Return a driver's repositories as the node's package manager takes them."""
    found = []
    for repository in driver.repositories:
        url = repository.url.rstrip("/")
        # Another key or fingerprint gives another file name, and so a new download.
        digest = hashlib.sha256(" ".join([repository.key_url, *repository.fingerprints]).encode()).hexdigest()[:8]
        found.append(
            Source(
                role=driver.role,
                name=repository.name,
                url=url,
                suite=repository.suite,
                components=list(repository.components),
                key_url=repository.key_url,
                key_path=os_family.of(situation.target).key_path.format(f"accel-nodes-{driver.role}-{digest}"),
                fingerprints=list(repository.fingerprints),
                foreign=[url, repository.suite] in situation.observed["foreign_sources"],
            )
        )
    return found


def repository_changes(situation: Situation) -> list[Change]:
    """Return the changes that give each driver its repositories and keys, and remove its unused keys."""
    changes = []
    observed, family = situation.observed, os_family.of(situation.target)
    for driver in situation.target.drivers:
        role, own = driver.role, sources(situation, driver)
        keys = {source["key_path"]: source["key_url"] for source in own if source["key_url"] and not source["foreign"]}
        changes += [
            Change(role, f"trust the key at {url}", operation=TrustKey(path))
            for path, url in keys.items()
            if path not in observed["files"]
        ]
        for path, content in family.repository_files(driver, own, observed).items():
            changes += file_change(role, observed, path, content)
        for path in observed["files"]:
            if fnmatchcase(path, family.key_path.format(f"accel-nodes-{role}-*")) and path not in keys:
                changes += file_change(role, observed, path, None)
    return changes


def _kernel_wants(situation: Situation) -> list[Want]:
    """List the kernel's packages that the target needs: for a pin, and for building drivers."""
    target, observed, family = situation.target, situation.observed, os_family.of(situation.target)
    optional_by_name: dict[str, bool] = {}
    if target.pinned or any(driver.needs_headers for driver in target.drivers):
        images = family.images(target.kernel, observed) if target.pinned else []
        optional_by_name = dict.fromkeys([family.headers(target.kernel), *images], False)
        optional_by_name |= family.extras(target.kernel, observed, situation.settings)
    wants = []
    for name, optional in optional_by_name.items():
        variable = "kernel_version or kernel_extra_modules" if "linux-modules-extra-" in name else "kernel_version"
        wants.append(Want(name=name, version="*", optional=optional, variable=variable))
    if target.kernel != observed["kernel"]:
        if target.drivers or observed["dkms"]:  # so that they build for the fallback too
            wants.append(Want(name=family.headers(observed["kernel"]), version="*", optional=True, variable=""))
        for name, version in family.followers(target.kernel, observed).items():
            wants.append(Want(name=name, version=version, optional=True, variable=""))
    return wants


def all_wants(situation: Situation) -> list[Want]:
    wants = _kernel_wants(situation)
    for driver in situation.target.drivers:
        variable = driver.variable or f"{driver.role}_version"
        for package in (*driver.packages, *map(Package, driver.tools)):
            wants.append(Want(name=package.name, version=package.version, optional=False, variable=variable))
    return wants


def _families(drivers: Sequence[Driver]) -> list[Family]:
    """Return the drivers' families of packages in the form that the node takes."""
    families = (family for driver in drivers for family in driver.families)
    return [Family(names=f.names, versions=f.versions, wanted=f.wanted, anchor=f.anchor) for f in families]


def moving(situation: Situation) -> list[str]:
    """List the packages that have to change: all of them once solved, and before that the ones that are asked for."""
    if situation.transaction:
        return sorted([*situation.transaction["install"], *situation.transaction["remove"]])
    database = situation.observed["packages"]
    required = [want for want in all_wants(situation) if not want["optional"]]
    missing = [want["name"] for want in required if not package_rules.satisfied(want, database)]
    return sorted({*missing, *package_rules.strays(_families(situation.target.drivers), database)})


def needs_repair(situation: Situation) -> bool:
    """Tell whether the package manager was interrupted, on a node whose packages this run manages."""
    manages_packages = bool(situation.target.versions) or situation.updates != "none"
    return manages_packages and situation.observed["packages"]["interrupted"]


def _never_updated(situation: Situation) -> list[Selector]:
    """Select what OS updates leave alone: the kernel, the kubelet, and any vendor's driver, whoever owns it."""
    names = [os_family.of(situation.target).never_update, CLUSTER_PACKAGES]
    names += [vendor.other_packages for vendor in registry.VENDORS if vendor.other_packages]
    return [
        Selector(names="|".join(names), versions=".*"),
        named(situation.observed["packages"]["kernel_metapackages"]),
        *members_of(family for vendor in registry.VENDORS for family in vendor.families),
    ]


def request(situation: Situation) -> Request | None:
    """Return what the node's package manager is asked to solve, or None if it has nothing to do."""
    has_work = moving(situation) or needs_repair(situation) or situation.updates != "none"
    return whole_request(situation) if has_work or repository_changes(situation) else None


def whole_request(situation: Situation) -> Request:
    """Return the request for the target, whether or not the node has it."""
    drivers = situation.target.drivers
    return Request(
        sources=[source for driver in drivers for source in sources(situation, driver)],
        wants=all_wants(situation),
        families=_families(drivers),
        module_streams=[stream for driver in drivers for stream in driver.module_streams],
        updates=situation.updates,
        never_update=_never_updated(situation),
    )


def listing(versions: Iterable[tuple[str, str | None]]) -> str:
    return "".join(f"{name} {version}\n" for name, version in sorted(versions) if version)


def _summary(transaction: Transaction, installer: str) -> str:
    parts = []
    if of_the_stack := len(transaction["install"]) - len(transaction["updates"]):
        parts.append(f"install {counted(of_the_stack, 'package')}")
    if transaction["remove"]:
        parts.append(f"remove {', '.join(transaction['remove'])}")
    if transaction["updates"]:
        parts.append(f"apply {counted(len(transaction['updates']), 'OS update')}")
    return ", ".join(parts) or f"finish an interrupted {installer} run"


def transaction_changes(situation: Situation, initramfs_follows: str | None = None) -> list[Change]:
    """Return the package transaction, if there is one. Until it is solved, it is only announced.

    Package scripts reload systemd and restart services, so any transaction is disruptive.
    """
    if not moving(situation) and not needs_repair(situation):
        return []
    solved = situation.transaction
    if solved is None:
        return [Change(ROLE, f"install or repair {', '.join(moving(situation))}", Disruption.RESTART)]
    transaction = PackageTransaction(
        install=solved["install"],
        remove=solved["remove"],
        automatic=solved["automatic"],
        lock_timeout=situation.settings.accel_package_lock_timeout,
        initramfs_follows=initramfs_follows,
    )
    summary = _summary(solved, os_family.of(situation.target).installer)
    diff = Diff("packages", listing(solved["replaced"].items()), listing(solved["install"].items()))
    return [Change(ROLE, summary, Disruption.RESTART, transaction, diff)]


def _to_hold(situation: Situation, fallback_kernel: str | None) -> dict[str, list[Selector]]:
    """Select for each role the packages that it should hold."""
    target = situation.target
    selectors = {
        driver.role: [*members_of(driver.families), named(package.name for package in driver.packages)]
        for driver in target.drivers
    }
    if target.pinned:
        kernels = os_family.of(target).kernel_packages(filter(None, (target.kernel, fallback_kernel)))
        metapackages = situation.observed["packages"]["kernel_metapackages"]
        selectors["kernel"] = [Selector(names=kernels, versions=".*"), named(metapackages)]
    return selectors


def hold_changes(situation: Situation, fallback_kernel: str | None) -> list[Change]:
    """Return a change for each role whose holds are wrong, or for all roles if any package moves."""
    database, owned = situation.observed["packages"], situation.observed["journal"]["owned"]["holds"]
    changes, packages_move = [], bool(moving(situation))
    for role, selectors in _to_hold(situation, fallback_kernel).items():
        wanted = package_rules.select(database["versions"], selectors)
        add, drop = package_rules.hold_changes(database["held"], owned.get(role, []), wanted)
        if packages_move:
            changes.append(hold(situation, role, f"hold the {role} packages", selectors))
        elif add or drop:
            parts = [f"{verb} {', '.join(names)}" for verb, names in (("hold", add), ("unhold", drop)) if names]
            changes.append(hold(situation, role, "; ".join(parts), selectors))
    return changes


def hold(situation: Situation, role: str, summary: str, selectors: Sequence[Selector]) -> Change:
    """Return the change after which a role holds exactly the selected packages."""
    return Change(role, summary, operation=Hold(role, list(selectors), situation.settings.accel_package_lock_timeout))
