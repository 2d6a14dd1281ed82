"""Repositories, the one package transaction, and holds."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from ...module_utils._errors import Refusal
from ...module_utils._packages import model
from ...module_utils._packages.model import Family, Request, Selector, Source, Transaction, Want
from .._components import registry
from .._core.model import Change, Diff, Disruption, Driver, Package
from .._core.plans import Situation, file_change, operation
from . import os_family

# The kernel moves only with kernel_version, and the kubelet only with its cluster.
_NEVER_UPDATE = r"kube(let|adm|ctl)|kubernetes-cni|amdgpu.*"
_ANY_DRIVER = [family for provider in registry.ALL for family in provider.families]  # whoever owns it


def named(names: Iterable[str]) -> Selector:
    return Selector(names="|".join(map(re.escape, names)), versions=".*")


def sources(situation: Situation, driver: Driver) -> list[Source]:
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
                key_path=os_family.of(situation.observed).key_path.format(f"accel-nodes-{driver.role}-{digest}"),
                fingerprints=list(repository.fingerprints),
                foreign=[url, repository.suite] in situation.observed["foreign_sources"],
            )
        )
    return found


def repository_changes(situation: Situation) -> list[Change]:
    changes = []
    observed, family = situation.observed, os_family.of(situation.observed)
    for driver in situation.target.drivers:
        role, own = driver.role, sources(situation, driver)
        keys = {source["key_path"]: source["key_url"] for source in own if source["key_url"] and not source["foreign"]}
        changes += [
            operation(role, f"trust the key at {url}", "key", path=path)
            for path, url in keys.items()
            if path not in observed["files"]
        ]
        for path, content in family.repository_files(driver, own, observed).items():
            changes += file_change(role, observed, path, content)
        for path in observed["files"]:
            if fnmatchcase(path, family.key_path.format(f"accel-nodes-{role}-*")) and path not in keys:
                changes += file_change(role, observed, path, None)
    return changes


def _wants(situation: Situation) -> list[Want]:
    target, observed = situation.target, situation.observed
    kernel, family = target.kernel, os_family.of(observed)
    names: dict[str, bool] = {}  # whether each is optional
    if target.pinned or any(driver.needs_headers for driver in target.drivers):
        names = dict.fromkeys(
            [family.headers(kernel), *(family.images(kernel, observed) if target.pinned else ())], False
        )
        names |= family.extras(kernel, observed, situation.settings)
    wants = [
        Want(
            name=name,
            version="*",
            optional=optional,
            variable="kernel_version" + (" or kernel_extra_modules" if "linux-modules-extra-" in name else ""),
        )
        for name, optional in names.items()
    ]
    if kernel != observed["kernel"] and (target.drivers or observed["dkms"]):
        wants.append(Want(name=family.headers(observed["kernel"]), version="*", optional=True, variable=""))
    if kernel != observed["kernel"]:
        followers = family.followers(kernel, observed).items()
        wants += [Want(name=name, version=version, optional=True, variable="") for name, version in followers]
    return wants + [
        Want(
            name=package.name,
            version=package.version,
            optional=False,
            variable=driver.variable or f"{driver.role}_version",
        )
        for driver in target.drivers
        for package in (*driver.packages, *map(Package, driver.tools))
    ]


def _families(drivers: Sequence[Driver]) -> list[Family]:
    families = (family for driver in drivers for family in driver.families)
    return [Family(names=f.names, versions=f.versions, wanted=f.wanted, anchor=f.anchor) for f in families]


def moving(situation: Situation) -> list[str]:
    """The packages that have to change: all of them once solved, and before that the ones that are asked for."""
    if situation.transaction:
        return sorted([*situation.transaction["install"], *situation.transaction["remove"]])
    database = situation.observed["packages"]
    missing = [w["name"] for w in _wants(situation) if not w["optional"] and not model.satisfied(w, database)]
    return sorted({*missing, *model.strays(_families(situation.target.drivers), database)})


def needs_repair(situation: Situation) -> bool:
    return situation.observed["packages"]["interrupted"] and bool(
        situation.target.versions or situation.updates != "none"
    )


def _refuse_side_by_side(situation: Situation) -> None:
    """Those packages own the same files under other names. apt sees no conflict, and dpkg fails after the drain."""
    twin = f"rocm-core{situation.target.versions.get('rocm')}"
    if twin in situation.observed["packages"]["versions"]:
        raise Refusal(
            f"The node has this release installed side by side ({twin})",
            "packages with no version in their names",
            "Remove that installation, or leave rocm_version unset",
        )


def request(situation: Situation) -> Request | None:
    _refuse_side_by_side(situation)
    if not (
        moving(situation) or needs_repair(situation) or situation.updates != "none" or repository_changes(situation)
    ):
        return None
    drivers = situation.target.drivers
    return Request(
        sources=[source for driver in drivers for source in sources(situation, driver)],
        wants=_wants(situation),
        families=_families(drivers),
        module_streams=[stream for driver in drivers for stream in driver.module_streams],
        updates=situation.updates,
        never_update=[
            Selector(names=f"{os_family.of(situation.observed).never_update}|{_NEVER_UPDATE}", versions=".*"),
            named(situation.observed["packages"]["kernel_metapackages"]),
            *(Selector(names=family.names, versions=family.versions) for family in _ANY_DRIVER),
        ],
    )


def _listing(versions: Iterable[tuple[str, str | None]]) -> str:
    return "".join(f"{name} {version}\n" for name, version in sorted(versions) if version)


def _summary(transaction: Transaction, installer: str) -> str:
    stack = len(transaction["install"]) - len(transaction["updates"])
    parts = {
        f"install {stack} packages": stack,
        f"remove {', '.join(transaction['remove'])}": transaction["remove"],
        f"apply {len(transaction['updates'])} OS updates": transaction["updates"],
    }
    return ", ".join(text for text, present in parts.items() if present) or f"finish an interrupted {installer} run"


def transaction_changes(situation: Situation) -> list[Change]:
    """Package scripts reload systemd and restart services, so any transaction is disruptive."""
    if not moving(situation) and not needs_repair(situation):
        return []
    solved = situation.transaction
    if solved is None:
        return [Change("packages", f"install or repair {', '.join(moving(situation))}", Disruption.RESTART)]
    return [
        operation(
            "packages",
            _summary(solved, os_family.of(situation.observed).installer),
            "transaction",
            Disruption.RESTART,
            Diff("packages", _listing(solved["replaced"].items()), _listing(solved["install"].items())),
            install=solved["install"],
            remove=solved["remove"],
            may_remove=[],
            automatic=solved["automatic"],
            lock_timeout=situation.settings.accel_package_lock_timeout,
        )
    ]


def hold_changes(situation: Situation, fallback_kernel: str | None) -> list[Change]:
    target, database = situation.target, situation.observed["packages"]
    selectors = {
        driver.role: [
            *(Selector(names=family.names, versions=family.versions) for family in driver.families),
            named(package.name for package in driver.packages),
        ]
        for driver in target.drivers
    }
    if target.pinned:
        selectors["kernel"] = [
            Selector(
                names=os_family.of(situation.observed).kernel_packages(filter(None, (target.kernel, fallback_kernel))),
                versions=".*",
            ),
            named(database["kernel_metapackages"]),
        ]
    changes, moves = [], bool(selectors and moving(situation))
    for role, rules in selectors.items():
        owned = situation.observed["journal"]["owned"]["holds"].get(role, [])
        add, drop = model.hold_changes(database["held"], owned, model.select(database["versions"], rules))
        if moves:
            summary = f"hold the {role} packages"
        elif add or drop:
            summary = "; ".join(f"{verb} {', '.join(ns)}" for verb, ns in (("hold", add), ("unhold", drop)) if ns)
        else:
            continue
        changes.append(hold(situation, role, summary, rules))
    return changes


def hold(situation: Situation, role: str, summary: str, selectors: Sequence[Selector]) -> Change:
    timeout = situation.settings.accel_package_lock_timeout
    return operation(role, summary, "hold", owner=role, selectors=list(selectors), lock_timeout=timeout)
