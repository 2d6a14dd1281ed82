"""From a requested ROCm version to the exact repositories and packages for one node, and what is installed."""

from __future__ import annotations

import bisect
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from ....module_utils._errors import Refusal
from ....module_utils._observation import Observation
from ..._core import manual, versions
from ..._core.catalogue.references import predecessor
from ..._core.catalogue.rows import Colour
from ..._core.model import Driver, Package, Platform, Repository
from ..._core.plans import Member, model_names, platform
from . import matrix, packaging
from .catalogue import AmdCatalogue, AmdRepository, RocmRelease, with_release, with_system

# Without it the distribution's rocminfo and hipcc win, because their version numbers are higher.
_ORIGIN_PIN = "Package: *\nPin: release o=repo.radeon.com\nPin-Priority: 600\n"


@dataclass(frozen=True)
class RocmRequest:
    """What the inventory asks of ROCm, on one kind of node. Like nodes make equal requests."""

    rocm_version: str
    driver_version: str | None
    platform: Platform
    kernel: str
    models: tuple[str, ...]
    packages: tuple[str, ...] = ()
    repo_url: str | None = None
    sdk_repo_url: str | None = None
    key_url: str | None = None
    sdk_key_url: str | None = None
    fingerprints: tuple[str, ...] = ()
    allow_yellow: bool = False
    firmware: str = ""  # the version of the node's amdgpu-dkms-firmware

    @property
    def os(self) -> str:
        """Return the system as the catalogue names it, such as 'ubuntu 22.04'."""
        return f"{self.platform.distribution.lower()} {self.platform.version}"


def request(member: Member, kernel: str, rocm: str, driver: str | None) -> RocmRequest:
    """Return the request for one release on a member, with its variables."""
    settings = member.settings
    return RocmRequest(
        rocm_version=rocm,
        driver_version=driver,
        platform=platform(member.observed),
        kernel=kernel,
        models=model_names(member.observed),
        packages=tuple(settings.rocm_packages),
        repo_url=settings.rocm_repo_url,
        sdk_repo_url=settings.rocm_sdk_repo_url,
        key_url=settings.rocm_key_url,
        sdk_key_url=settings.rocm_sdk_key_url,
        fingerprints=tuple(settings.rocm_key_fingerprints),
        allow_yellow=settings.accel_allow_untested,
        firmware=member.observed["packages"]["versions"].get(packaging.FIRMWARE, ""),
    )


@dataclass(frozen=True)
class Resolved:
    driver: Driver
    notes: tuple[str, ...]


def resolve(tables: AmdCatalogue, request: RocmRequest) -> Resolved:
    """Return the exact stack. Refuse a red one, and a yellow one unless the request allows it."""
    tables, release, stack = _stack(tables, request)
    verdict = matrix.judge(tables, stack)
    if verdict.colour == "red" or (verdict.colour == "yellow" and not request.allow_yellow):
        raise _refusal(tables, stack, verdict, driver_pinned=bool(request.driver_version))
    notes = (f"{_describe(stack)} is untested: {verdict}",) if verdict.colour == "yellow" else ()
    return Resolved(_driver(tables, request, release, stack), notes)


def colour(tables: AmdCatalogue, request: RocmRequest) -> Colour:
    """Return the verdict alone, without the cost of looking for an alternative."""
    tables, _, stack = _stack(tables, request)
    return matrix.judge(tables, stack).colour


def installed(observed: Observation) -> dict[str, str]:
    """Return the installed releases of ROCm and of the driver, by their keys of the stack."""
    return packaging.installed_release(observed["packages"]["versions"])


def exact_version(tables: AmdCatalogue, text: str, recorded: Sequence[str], usable: Callable[[str], bool]) -> str:
    """Return one release for `text`. A partial version keeps what nodes already have, so later runs do not move it."""
    text = versions.clean(text, "rocm_version")
    partial = re.fullmatch(r"(\d+)(?:\.[xX*]){0,2}|(\d+\.\d+)\.[xX*]", text)
    if partial is None:
        return _full(text, "rocm_version", "6.4.3, 6.4 (which is 6.4.0) or a partial version such as 6.4.x")
    series = partial[1] or partial[2]
    for version in recorded:
        if versions.within(version, series):
            return version
    known = [row.version for row in tables.releases]
    matching = [version for version in reversed(known) if versions.within(version, series)]
    if not matching:
        raise _unknown("rocm_version", text, known)
    return next(filter(usable, matching), matching[0])


def _stack(tables: AmdCatalogue, request: RocmRequest) -> tuple[AmdCatalogue, RocmRelease, matrix.RocmStack]:
    """Return the requested stack, and AMD's tables with rows for what it has that is newer than they are."""
    version = _full(request.rocm_version, "rocm_version", "an exact version such as 6.4.3")
    tables = with_system(with_release(tables, version), request.platform)
    release = tables.release(version)
    if release is None:
        raise _unknown("rocm_version", version, (row.version for row in tables.releases))
    driver = release.driver
    if text := request.driver_version:
        text = next((row.driver for row in tables.releases if text == f"build{row.driver_build}"), text)
        if str(text).startswith("build"):
            remedy = (
                f"Set rocm_version, or give its release that driver_build in accel_catalogue ({manual.page('rpm.md')})"
            )
            raise Refusal(f"The node has amdgpu {text}", "a build whose release the catalogue knows", remedy)
        driver = _full(text, "rocm_driver_version", "a driver release such as 6.4.3 or 30.10.2")
        drivers = {row.driver for row in tables.releases}
        if driver not in drivers and not predecessor(driver, drivers):
            raise _unknown("rocm_driver_version", driver, drivers)
    architecture, models = request.platform.architecture, tuple(sorted(set(request.models)))
    return tables, release, matrix.RocmStack(version, driver, request.os, architecture, request.kernel, models)


def _full(value: str, variable: str, expected: str) -> str:
    """Return a version with at least three parts, or refuse the text."""
    text = versions.clean(value, variable)
    if not re.fullmatch(r"\d+(\.\d+){1,3}", text, re.ASCII):
        raise Refusal(f"{variable} is {text!r}", expected, f"Correct {variable}")
    return f"{text}.0" if text.count(".") == 1 else text


def _unknown(variable: str, version: str, known: Iterable[str]) -> Refusal:
    """Return the refusal of a version that the catalogue lacks, which names its neighbours."""
    ordered = sorted(known, key=versions.key)
    place = bisect.bisect(ordered, versions.key(version), key=versions.key)
    return Refusal(
        f"{variable} is {version}, which the catalogue does not know",
        f"a known release; the nearest are {', '.join(ordered[max(place - 2, 0) : place + 2])}",
        "Choose one of those, or add the release to accel_catalogue. A newer release needs only its full version",
    )


def _describe(stack: matrix.RocmStack) -> str:
    hardware = f" for {', '.join(stack.models)}" if stack.models else ""
    return (
        f"ROCm {stack.release} with driver {stack.driver}{hardware} "
        f"on {stack.os} {stack.architecture} with kernel {stack.kernel}"
    )


def _refusal(
    tables: AmdCatalogue, stack: matrix.RocmStack, verdict: matrix.SupportVerdict, *, driver_pinned: bool
) -> Refusal:
    """Return the refusal of a stack that is not green, which names the nearest one that is."""
    move = matrix.nearest_green(tables, stack, driver_pinned=driver_pinned)
    if move is None:
        remedy = f"There is no green stack for this hardware on {stack.os} {stack.architecture}; "
        remedy += "accel_catalogue takes rows for what you have tested yourself"
    else:
        values = {"rocm_version": move.release, "kernel_version": move.kernel}
        settings = " ".join(f"{name}={value}" for name, value in values.items() if value)
        steps = [f'set "{settings}"'] if settings else []
        if move.unpin_driver:
            steps.append("unset rocm_driver_version")
        remedy = f"For the nearest green stack, {' and '.join(steps)}"
    if verdict.colour == "yellow":
        remedy += ". To run this one anyway, set accel_allow_untested=true"
    state = "red (unsupported)" if verdict.colour == "red" else "yellow (untested)"
    return Refusal(f"{_describe(stack)} is {state}: {verdict}", "a green stack", remedy)


def _archive(tables: AmdCatalogue, name: str, request: RocmRequest) -> AmdRepository:
    """Return the row of a repository, in the form that the node's package manager reads."""
    name = f"{name}-rpm" if request.platform.family == "rpm" else name
    if not (row := tables.repository(name)):
        raise Refusal(f"The catalogue has no repository {name}", "", "Add it to accel_catalogue")
    return row


def _graphics(
    tables: AmdCatalogue, request: RocmRequest, release: RocmRelease, stack: matrix.RocmStack
) -> tuple[list[Repository], str]:
    """Return the further repository with AMD's libdrm, if classic user space needs one, and the glob of its packages.

    Until 6.4 the driver's repository held it.
    """
    is_classic = _archive(tables, release.repository, request).packaging != "core-sdk"
    if is_classic and release.driver != release.version:
        version = release.graphics or release.version
        return [_repository(tables, "amdgpu-graphics", "graphics", version, request)], packaging.graphics_glob(version)
    if is_classic and not any(row.version == row.driver == stack.driver for row in tables.releases):
        repository = _repository(tables, "amdgpu-graphics", "amdgpu", release.driver, request)
        return [repository], packaging.driver_glob(release.driver)
    return [], packaging.driver_glob(stack.driver)


def _driver(tables: AmdCatalogue, request: RocmRequest, release: RocmRelease, stack: matrix.RocmStack) -> Driver:
    """Return the repositories, packages and modules of an exact stack."""
    rpm = request.platform.family == "rpm"
    core_sdk = _archive(tables, release.repository, request).packaging == "core-sdk"
    driver_glob = packaging.driver_glob(stack.driver)
    chosen = packaging.DriverPackages(stack.driver, driver_glob, driver_glob)
    if rpm:
        chosen = packaging.rpm_driver(tables, stack.driver, request.firmware)
    user_glob = packaging.user_space_glob(release.version, core_sdk=core_sdk)
    repositories = (
        _repository(tables, "amdgpu", "amdgpu", stack.driver, request),
        _repository(tables, "rocm", release.repository, release.version, request),
    )
    graphics, graphics_glob = _graphics(tables, request, release, stack)
    spell = packaging.sdk_name if core_sdk else packaging.classic_name
    wanted = ["amdrocm-base" if core_sdk else "rocminfo", *request.packages]
    names = dict.fromkeys(spell(name, release.version) for name in wanted if name not in packaging.DRIVER_PACKAGES)
    preferences = _ORIGIN_PIN
    if request.repo_url and not core_sdk:
        # A mirror that signs its own indexes may change the origin, but not the versions.
        preferences += f"\nPackage: /./\nPin: version /[.]{user_glob.strip('*.')}/\nPin-Priority: 600\n"
    return Driver(
        role="rocm",
        versions={"rocm": release.version, "amdgpu": chosen.name},
        repositories=(*repositories, *graphics),
        apt_preferences="" if rpm else preferences,
        packages=(
            Package(packaging.MODULE, chosen.module),
            Package(packaging.FIRMWARE, chosen.firmware),
            *(Package(name, user_glob) for name in names),
        ),
        families=packaging.families(
            driver=chosen.module, user_space=user_glob, graphics=graphics_glob, anchor=chosen.anchor
        ),
        dkms_module="amdgpu",
        kernel_modules=("amdgpu",),
        module_packages="amdgpu-dkms.*",
        module_release="amdgpu",
    )


def _repository(tables: AmdCatalogue, name: str, row: str, version: str, request: RocmRequest) -> Repository:
    """Return the repository `name`: the catalogue's `row` for this version, at the inventory's mirror if it has one."""
    archive, target = _archive(tables, row, request), tables.platform(request.os)
    assert target is not None  # an unknown OS is red
    if archive.packaging == "core-sdk":
        host, key = request.sdk_repo_url, request.sdk_key_url
    else:
        host, key = request.repo_url, request.key_url
    host = (host or archive.host).rstrip("/")
    rpm = request.platform.family == "rpm"
    suite = packaging.rpm_suite(target.suite, version) if rpm else target.suite
    values = {"version": packaging.directory(version), "suite": suite, "directory": target.directory}
    return Repository(
        name=name,
        url=f"{host}/{archive.path.format(**values)}",
        suite="" if rpm else archive.suite.format(**values),
        components=() if rpm else ("main",),
        key_url=key or f"{host}/{archive.key}",
        fingerprints=request.fingerprints or archive.fingerprints,
    )
