"""Getting the programs that a level needs. They are fetched while the node serves, and installed after the drain."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from ....module_utils._burn_in.specification import LoadInspection
from ....module_utils._errors import Refusal
from ....module_utils._observation import Observation
from ....module_utils._packages.model import Request, Transaction, Want, select
from ..._components import registry
from ..._components.burn_in_support import Stack
from ..._core import burn_in_levels
from ..._core.model import Change, Disruption, Package
from ..._core.operations import PackageTransaction, SolvePackages, WaitForPackageLock
from ..._core.plans import BURN_IN_ROLE, Situation
from ..._core.settings import Settings
from ..._core.text import counted
from ..._core.variables.burn_in import PYTORCH
from ..._flow import apply, bundles
from ..._flow.session import Session
from ..._plan import packages
from . import devices, loads
from .fabric import needs
from .operations import Inspect, ListNotPackaged, Rehearse, UndoWithTheStack
from .training import task as training

_VARIABLES = "burn_in_packages, burn_in_images or burn_in_skip"
_PINNED = r"linux-(image|modules)-.*|kernel(-core|-modules.*)?|kube(let|adm|ctl)|containerd(\.io)?|runc|.*-dkms"
_OF_THE_DISTRIBUTION = {"stress-ng": [Package("stress-ng")], "ib_write_bw": [Package("perftest")]}  # by program


@dataclass(frozen=True)
class FetchedTools:
    """The node as it was inspected, and the downloaded packages that it lacks."""

    inspection: LoadInspection
    transaction: Transaction | None = None


@dataclass(frozen=True)
class MissingTools:
    packages: list[Package]  # to install; the site's own come first
    unpackaged: list[str]  # programs that are missing, and that only the site can supply

    @property
    def names(self) -> list[str]:
        return [package.name for package in self.packages]


def host_programs(settings: Settings, observed: Observation) -> list[str]:
    """List the programs that have to be on the host."""
    on_the_host = [load for load in loads.chosen(settings, observed) if load.tool not in settings.burn_in_images]
    names = [str(settings.burn_in_pytorch) if load.tool == PYTORCH else load.tool for load in on_the_host]
    names += [name for load in on_the_host for name in load.helpers]
    if needs.perftest_on_the_host(settings, observed):
        names.append("ib_write_bw")
    return list(dict.fromkeys([*names, *needs.all_reduce_programs(settings)]))


def _packages_of(program: str, settings: Settings, observed: Observation, stack: Stack) -> list[Package]:
    """List the packages that a program needs on that stack. There are none for what a site has to build."""
    level, _ = burn_in_levels.asked(settings)
    of_vendors = (vendor.burn_in.packages(program, observed, stack, level) for vendor in registry.VENDORS)
    return next(filter(None, of_vendors), _OF_THE_DISTRIBUTION.get(program, []))


def _is_a_vendors_build(program: str, path: str, settings: Settings, installed: Iterable[str]) -> bool:
    """Tell whether an installed program came in a vendor's package, and so has to suit the stack."""
    if path.rpartition("/")[0] in (each.rstrip("/") for each in settings.burn_in_paths):
        return False
    patterns = filter(None, (vendor.burn_in.package_patterns.get(program) for vendor in registry.VENDORS))
    return any(re.fullmatch(pattern, name) for pattern in patterns for name in installed)


def needed(settings: Settings, observed: Observation, stack: Stack, found: Mapping[str, str | None]) -> MissingTools:
    """Return what the node lacks for that stack. `found` has the path of each program that it has now."""
    installed = observed["packages"]["versions"].keys() - set(observed["packages"]["torn"])
    needs_none = burn_in_levels.is_fabric_alone(settings) and all(found.values())
    wanted = [] if needs_none else [Package(name) for name in settings.burn_in_packages]
    unpackaged = []
    for program, path in found.items():
        ours = _packages_of(program, settings, observed, stack)
        if path is None or _is_a_vendors_build(program, path, settings, installed):
            wanted += ours
        if path is None and installed.issuperset(package.name for package in ours):
            unpackaged.append(program)
    return MissingTools([package for package in wanted if package.name not in installed], unpackaged)


def _absent(names: Iterable[str]) -> Refusal:
    hints = "".join(vendor.burn_in.tools_hint for vendor in registry.VENDORS)
    return Refusal(
        f"The node lacks {', '.join(names)}",
        "",
        f"Name your build in burn_in_packages, burn_in_paths or burn_in_images{hints}, "
        "or leave its check out with burn_in_skip",
    )


def _inspect(session: Session, stack: Stack) -> LoadInspection:
    settings, observed = session.settings, session.host.observed
    return session.ask(
        Inspect(devices.vendor(observed), host_programs(settings, observed), loads.paths(settings, stack))
    )


def try_pytorch(session: Session) -> None:
    """Refuse a PyTorch on the host that cannot be imported, or that is not built for the devices."""
    settings, observed = session.settings, session.host.observed
    pytorch = devices.support(devices.vendor(observed)).pytorch(devices.models(observed))
    if not pytorch or settings.burn_in_pytorch not in host_programs(settings, observed):
        return
    if complaint := session.ask(Rehearse(loads.script(settings, {}, training.rehearsal(settings, pytorch), {}))):
        found = f"burn_in_pytorch, {settings.burn_in_pytorch}, cannot train on this node: {complaint}"
        raise Refusal(found, "", "Name a Python whose PyTorch is built for these devices")


def vet(transaction: Transaction, observed: Observation) -> None:
    """Refuse a transaction that would change the stack under test."""
    database = observed["packages"]
    families = packages.members_of(family for vendor in registry.VENDORS for family in vendor.families)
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
            "",
            "Provide builds for this stack in your mirror, or run the tools from burn_in_images",
        )


def request(situation: Situation, stack: Stack, wanted: Sequence[Package], change: Request | None = None) -> Request:
    """Return the request for the tools, on the installed stack or together with the `change` that brings another."""
    kept = [each for vendor in registry.VENDORS for each in vendor.burn_in.kept_families(situation.observed, stack)]
    alone = Request(sources=[], wants=[], families=kept, module_streams=[], updates="none", never_update=[])
    result = (change or alone).copy()
    asked = [Want(name=each.name, version=each.version, optional=False, variable=_VARIABLES) for each in wanted]
    result["wants"] = [*result["wants"], *asked]
    for vendor in registry.VENDORS:
        if driver := vendor.burn_in.repositories(situation, stack, wanted):
            more = [source for source in packages.sources(situation, driver) if source not in result["sources"]]
            result["sources"] = [*result["sources"], *more]
    return result


def _solve(session: Session, asked: Request, *, download: bool) -> Transaction:
    download = download and not session.ansible.check_mode
    wait = [WaitForPackageLock(session.settings.accel_package_lock_timeout)] if download else []
    with session.phase(f"{'fetching' if download else 'solving'} the burn-in's tools"):
        return session.ask(SolvePackages(asked, download), wait, **bundles.download_options(session.host))


def _require_among(session: Session, names: list[str], solved: Transaction | None) -> None:
    """Refuse programs that none of the new packages holds. In check mode there are no files to look into."""
    if names and solved and solved["install"]:
        if session.ansible.check_mode:
            session.host.notes.append(f"not checked: whether the new packages hold {', '.join(names)}")
            return
        new = sorted(
            map(list, solved["install"].items()), key=lambda pair: pair[0] not in session.settings.burn_in_packages
        )
        names = session.ask(ListNotPackaged(names, new))
    if names:
        raise _absent(names)


def has_site_packages(settings: Settings, names: Iterable[str]) -> bool:
    return not set(settings.burn_in_packages).isdisjoint(names)


def _comes_with_the_change(program: str, situation: Situation, stack: Stack) -> bool:
    for vendor in registry.VENDORS:
        if key := vendor.burn_in.stack_keys.get(program):
            return stack.get(key) != registry.observed_stack(situation.observed).get(key)
    ours = _packages_of(program, situation.settings, situation.observed, stack)
    return any(package.name in packages.moving(situation) for package in ours)


def require_obtainable(session: Session) -> None:
    """Refuse a change of the host after which a tool could not be had."""
    host, plan = session.host, session.host.planned.host
    missing = needed(host.settings, host.observed, plan.stack, _inspect(session, plan.stack)["programs"])
    unpackaged = [name for name in missing.unpackaged if not _comes_with_the_change(name, host.situation(), plan.stack)]
    has_extras = any(vendor.burn_in.may_bring_tools(host.settings) for vendor in registry.VENDORS)
    if not (has_site_packages(host.settings, missing.names) or (plan.request and has_extras)):
        _require_among(session, unpackaged, None)
    if session.ansible.check_mode and plan.preparation:  # the change itself has not been solved, and says so
        return
    if missing.packages or unpackaged:
        asked = request(host.situation(), plan.stack, missing.packages, plan.request)
        _require_among(session, unpackaged, _solve(session, asked, download=bool(unpackaged)))


def fetch(session: Session, earlier: FetchedTools | None) -> FetchedTools:
    """Download the missing tools. `earlier`, from before the drain, serves again if no package has changed since."""
    settings, observed = session.settings, session.host.observed
    if earlier and earlier.transaction and earlier.transaction["stamp"] == observed["packages"]["stamp"]:
        return earlier
    stack = registry.observed_stack(observed)
    inspection = _inspect(session, stack)
    missing = needed(settings, observed, stack, inspection["programs"])
    if not has_site_packages(settings, missing.names):
        _require_among(session, missing.unpackaged, None)
    if not missing.packages:
        return FetchedTools(inspection)
    solved = _solve(session, request(session.host.situation(), stack, missing.packages), download=True)
    vet(solved, observed)
    _require_among(session, missing.unpackaged, solved)
    return FetchedTools(inspection, solved)


def tied_to_the_last_change(observed: Observation, transaction: Transaction) -> list[str]:
    """List the new packages that depend on what a rollback would take away, and so would be in its way."""
    if not (previous := observed["journal"]["previous"]):
        return []
    stack = registry.observed_stack(observed)
    selectors = [each for vendor in registry.VENDORS for each in vendor.burn_in.tied_packages(previous["stack"], stack)]
    return sorted(select(transaction["install"], selectors) - observed["packages"]["versions"].keys())


def holds(situation: Situation, transaction: Transaction) -> Iterator[Change]:
    """Yield the changes that hold new members of a pinned family with it, as the next set-up would."""
    for vendor in registry.VENDORS:
        declared = [
            each for driver in situation.target.drivers if driver.role == vendor.role for each in driver.families
        ]
        owned = situation.observed["journal"]["owned"]["holds"].get(vendor.role)
        if owned and (new := select(transaction["install"], packages.members_of(declared or vendor.families))):
            yield packages.hold(situation, vendor.role, "", [packages.named([*owned, *sorted(new)])])


def install(session: Session, fetched: FetchedTools) -> LoadInspection:
    """Install the tools, and return the inspection of a node that has them all."""
    inspection = fetched.inspection
    if solved := fetched.transaction:
        operation = PackageTransaction(
            install=solved["install"],
            remove=[],
            automatic=solved["automatic"],
            lock_timeout=session.settings.accel_package_lock_timeout,
        )
        change = Change(
            BURN_IN_ROLE, f"install {counted(len(solved['install']), 'package')}", Disruption.RESTART, operation
        )
        with session.phase("installing the burn-in's tools"):
            if tied := tied_to_the_last_change(session.host.observed, solved):
                session.require_lock()
                session.call(UndoWithTheStack(tied))
            apply.carry_out(session, [change, *holds(session.host.situation(), solved)])
        session.observe()
        inspection = _inspect(session, registry.observed_stack(session.host.observed))
    if missing := [name for name, path in inspection["programs"].items() if path is None]:
        raise _absent(missing)
    return inspection
