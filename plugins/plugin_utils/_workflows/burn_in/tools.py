"""Getting the programs that a level needs. They are fetched while the node serves, and installed after the drain."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ....module_utils._errors import Refusal
from ....module_utils._observation import Observation
from ....module_utils._packages.model import Family, Request, Selector, Source, Transaction, Want, select
from ..._components import registry
from ..._components.amd import stack as amd_stack
from ..._components.amd import vendor as amd
from ..._core import burn_in_levels, catalogue
from ..._core.model import Change, Disruption, Driver, Package
from ..._core.operations import PackageTransaction, SolvePackages, WaitForPackageLock
from ..._core.plans import BURN_IN_ROLE, Member, Situation
from ..._core.settings import Settings
from ..._flow import apply
from ..._flow.calls import proxy_options
from ..._flow.session import Session
from ..._plan import packages
from . import devices, loads, packaging
from .fabric import needs
from .operations import Inspect, ListNotPackaged, UndoWithTheStack
from .packaging import Stack

_BLAME = "burn_in_packages, burn_in_images or burn_in_skip"
_PINNED = r"linux-(image|modules)-.*|kernel(-core|-modules.*)?|kube(let|adm|ctl)|containerd(\.io)?|runc|.*-dkms"


@dataclass(frozen=True)
class Supplies:
    look: dict[str, Any]
    transaction: Transaction | None = None


@dataclass(frozen=True)
class Needs:
    packages: list[Package]  # to install; the site's own come first
    unpackaged: list[str]  # programs that are missing, and that only the site can supply


def programs(settings: Settings, observed: Observation) -> list[str]:
    """Those that have to be on the host."""
    chosen = loads.chosen(settings, devices.vendor(observed), len(observed["accelerators"]))
    names = [load.tool for load in chosen if load.tool not in settings.burn_in_images]
    names += ["mpirun"] * ("all_reduce_test" in names)
    names += ["ib_write_bw"] * needs.needs_perftest(settings, observed) + needs.all_reduce_programs(settings)
    return list(dict.fromkeys(names))


def needed(settings: Settings, observed: Observation, stack: Stack, found: Mapping[str, str | None]) -> Needs:
    """What the node lacks for that stack. `found` has the path of each program that it has now."""
    installed = observed["packages"]["versions"].keys() - set(observed["packages"]["torn"])
    wanted, unpackaged = [Package(name) for name in settings.burn_in_packages], []
    for program, path in found.items():
        ours = packaging.packages(program, observed, stack, burn_in_levels.asked(settings)[0])
        if path is None:
            wanted += ours
            unpackaged += [program] * installed.issuperset(package.name for package in ours)
        elif path.rpartition("/")[0] not in (each.rstrip("/") for each in settings.burn_in_paths):
            pattern = packaging.VENDORS_OWN.get(program)
            wanted += ours if pattern and any(re.fullmatch(pattern, name) for name in installed) else []
    return Needs([package for package in wanted if package.name not in installed], unpackaged)


def _absent(names: Iterable[str]) -> Refusal:
    return Refusal(
        f"The node lacks {', '.join(names)}",
        "every tool of this level",
        "Name your build in burn_in_packages, burn_in_paths or burn_in_images (ascend-dmi is the toolbox of "
        "cann_components), "
        "or leave its check out with burn_in_skip",
    )


def _look(session: Session, stack: Stack) -> dict[str, Any]:
    work = session.host
    wanted, vendor = programs(work.settings, work.observed), devices.vendor(work.observed)
    return session.ask(Inspect(vendor, wanted, packaging.paths(work.settings, stack)))


def vet(transaction: Transaction, observed: Observation) -> None:
    database = observed["packages"]
    families = [Selector(names=f.names, versions=f.versions) for each in registry.VENDORS for f in each.families]
    pinned = {*database["held"], *select(database["versions"], families)}
    moved = {name for name, new in transaction["install"].items() if database["versions"].get(name) != new}
    moved = {name for name in moved if name in pinned or re.fullmatch(_PINNED, name)}
    after = observed.copy()
    after["packages"] = database.copy()
    after["packages"]["versions"] = {**database["versions"], **transaction["install"]}
    now, then = registry.observed_stack(observed), registry.observed_stack(after)
    if changed := sorted({*moved, *transaction["remove"]}) or [key for key in now if now[key] != then.get(key)]:
        raise Refusal(
            f"Installing the burn-in's tools would change {', '.join(changed)}",
            "the stack under test to stay as it is",
            "Provide builds for this stack in your mirror, or run the tools from burn_in_images",
        )


def _rocm(situation: Situation, stack: Stack) -> Driver:
    """The packaging of that ROCm. burn_in.yml has no target, and tests what is installed even if that is yellow."""
    if declared := [each for each in situation.target.drivers if each.versions.get("rocm") == stack["rocm"]]:
        return declared[0]
    member = Member(situation.settings, situation.scope, situation.observed)
    installed = replace(amd.request(member, situation.observed["kernel"], stack["rocm"], None), allow_yellow=True)
    return amd_stack.resolve(catalogue.load(situation.settings.accel_catalogue), installed).driver


def _rvs_sources(situation: Situation, stack: Stack) -> list[Source]:
    """The Core SDK's repositories, with that of its RVS. Whoever else installed ROCm provides those too."""
    if not situation.settings.rocm_version:
        return []
    driver = _rocm(situation, stack)
    repositories = (*driver.repositories, *packaging.rvs_repositories(driver.repositories))
    return packages.sources(situation, replace(driver, repositories=repositories))


def _sdk_families(observed: Observation, stack: Stack) -> list[Family]:
    """Keeps the solver to the installed Core SDK. RVS depends on names that every release of it has."""
    series, versions = packaging.sdk_series(stack), observed["packages"]["versions"]
    if not series or (base := f"amdrocm-base{'.'.join(series)}") not in versions:
        return []
    families = (family for family in registry.vendor("amd").families if re.fullmatch(family.names, base))
    return [Family(names=each.names, versions=each.versions, wanted=versions[base], anchor="") for each in families]


def request(situation: Situation, stack: Stack, wanted: Sequence[Package], change: Request | None = None) -> Request:
    """Asks for the tools, on the installed stack or together with the `change` that brings another."""
    result = change or Request(
        sources=[],
        wants=[],
        families=_sdk_families(situation.observed, stack),
        module_streams=[],
        updates="none",
        never_update=[],
    )
    result = result.copy()
    asked = [Want(name=each.name, version=each.version, optional=False, variable=_BLAME) for each in wanted]
    result["wants"] = [*result["wants"], *asked]
    if packaging.sdk_series(stack) and any(re.fullmatch(packaging.VENDORS_OWN["rvs"], each.name) for each in wanted):
        more = [source for source in _rvs_sources(situation, stack) if source not in result["sources"]]
        result["sources"] = [*result["sources"], *more]
    return result


def _solve(session: Session, asked: Request, *, download: bool) -> Transaction:
    settings, download = session.settings, download and not session.ansible.check_mode
    wait = [WaitForPackageLock(settings.accel_package_lock_timeout)] if download else []
    with session.phase(f"{'fetching' if download else 'solving'} the burn-in's tools"):
        return session.ask(SolvePackages(asked, download), wait, **proxy_options(settings))


def _require_among(session: Session, names: list[str], solved: Transaction | None) -> None:
    """Refuses programs that none of the new packages holds. In check mode there are no files to look into."""
    own = session.settings.burn_in_packages
    if names and solved and solved["install"]:
        if session.ansible.check_mode:
            session.host.notes.append(f"not checked: whether the new packages hold {', '.join(names)}")
            return
        new = sorted(map(list, solved["install"].items()), key=lambda pair: pair[0] not in own)
        names = session.ask(ListNotPackaged(names, new))
    if names:
        raise _absent(names)


def _may_come(settings: Settings, wanted: Iterable[Package]) -> bool:
    return any(package.name in settings.burn_in_packages for package in wanted)


def _comes_with_the_change(program: str, situation: Situation, stack: Stack) -> bool:
    if program == "ascend-dmi":
        return stack.get("ascend-toolbox") != registry.observed_stack(situation.observed).get("ascend-toolbox")
    ours = packaging.packages(program, situation.observed, stack, burn_in_levels.asked(situation.settings)[0])
    return any(package.name in packages.moving(situation) for package in ours)


def require_obtainable(session: Session) -> None:
    """Refuses a change of the host after which a tool could not be had."""
    work, host = session.host, session.host.planned.host
    lacking = needed(work.settings, work.observed, host.stack, _look(session, host.stack)["programs"])
    unpackaged = [name for name in lacking.unpackaged if not _comes_with_the_change(name, work.situation(), host.stack)]
    if not (_may_come(work.settings, lacking.packages) or (host.request and work.settings.rocm_packages)):
        _require_among(session, unpackaged, None)
    if session.ansible.check_mode and host.preparation:  # the change itself has not been solved, and says so
        return
    if lacking.packages or unpackaged:
        asked = request(work.situation(), host.stack, lacking.packages, host.request)
        _require_among(session, unpackaged, _solve(session, asked, download=bool(unpackaged)))


def fetch(session: Session, earlier: Supplies | None) -> Supplies:
    """`earlier` is from before the drain, and saves solving again if no package has changed since."""
    settings, observed = session.settings, session.host.observed
    if earlier and earlier.transaction and earlier.transaction["stamp"] == observed["packages"]["stamp"]:
        return earlier
    stack = registry.observed_stack(observed)
    look = _look(session, stack)
    lacking = needed(settings, observed, stack, look["programs"])
    if not _may_come(settings, lacking.packages):
        _require_among(session, lacking.unpackaged, None)
    if not lacking.packages:
        return Supplies(look)
    solved = _solve(session, request(session.host.situation(), stack, lacking.packages), download=True)
    vet(solved, observed)
    _require_among(session, lacking.unpackaged, solved)
    return Supplies(look, solved)


def tied_to_the_last_change(observed: Observation, transaction: Transaction) -> list[str]:
    """New packages that depend on a ROCm which a rollback would take away, and so would be in its way."""
    previous = observed["journal"]["previous"]
    if not previous or previous["stack"].get("rocm") == registry.observed_stack(observed).get("rocm"):
        return []
    selectors = [Selector(names=each.names, versions=each.versions) for each in registry.vendor("amd").families]
    selectors.append(Selector(names=packaging.VENDORS_OWN["rvs"], versions=".+"))
    return sorted(select(transaction["install"], selectors) - observed["packages"]["versions"].keys())


def _holds(session: Session, transaction: Transaction) -> list[Change]:
    """New members of a pinned family are held with it, as the next set-up would."""
    owned, changes = session.host.observed["journal"]["owned"]["holds"], []
    for vendor in registry.VENDORS:
        selectors = [Selector(names=family.names, versions=family.versions) for family in vendor.families]
        if owned.get(vendor.role) and (new := select(transaction["install"], selectors)):
            together = [packages.named([*owned[vendor.role], *new])]
            changes.append(packages.hold(session.host.situation(), vendor.role, "", together))
    return changes


def install(session: Session, supplies: Supplies) -> dict[str, Any]:
    """Gives a look at the node that has all its tools."""
    look = supplies.look
    if solved := supplies.transaction:
        timeout, summary = session.settings.accel_package_lock_timeout, f"install {len(solved['install'])} packages"
        change = Change(
            BURN_IN_ROLE,
            summary,
            Disruption.RESTART,
            PackageTransaction(
                install=solved["install"], remove=[], automatic=solved["automatic"], lock_timeout=timeout
            ),
        )
        with session.phase("installing the burn-in's tools"):
            if tied := tied_to_the_last_change(session.host.observed, solved):
                session.require_lock()
                session.call(UndoWithTheStack(tied))
            apply.carry_out(session, [change, *_holds(session, solved)])
        session.observe()
        look = _look(session, registry.observed_stack(session.host.observed))
    if missing := [name for name, path in look["programs"].items() if path is None]:
        raise _absent(missing)
    return look
