"""Resolves a requested ROCm version to the exact repositories and packages for one node."""

from __future__ import annotations

import bisect
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from ....module_utils._errors import Refusal
from ..._core import versions
from ..._core.catalogue import Catalogue, matrix, newer
from ..._core.catalogue.rows import Archive, Colour, Release, Target, Vendor
from ..._core.model import Driver, Package, Platform, Repository
from . import driver_rpm, packaging

# Without it the distribution's rocminfo and hipcc win, because their version numbers are higher.
_ORIGIN_PIN = "Package: *\nPin: release o=repo.radeon.com\nPin-Priority: 600\n"


@dataclass(frozen=True)
class Request:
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


@dataclass(frozen=True)
class Resolved:
    driver: Driver
    notes: tuple[str, ...]


def resolve(catalogue: Catalogue, request: Request) -> Resolved:
    """Refuses a red stack, and a yellow one unless the request allows it."""
    vendor, release, stack = _stack(catalogue, request)
    verdict = matrix.judge(vendor, stack)
    if verdict.colour == "red" or (verdict.colour == "yellow" and not request.allow_yellow):
        raise _refusal(vendor, stack, verdict, driver_pinned=bool(request.driver_version))
    notes = (f"{_describe(stack)} is untested: {verdict}",) if verdict.colour == "yellow" else ()
    return Resolved(_driver(vendor, request, release, stack), notes)


def colour(catalogue: Catalogue, request: Request) -> Colour:
    """The verdict alone, without the cost of looking for an alternative."""
    vendor, _, stack = _stack(catalogue, request)
    return matrix.judge(vendor, stack).colour


def installed_release(packages: Mapping[str, str]) -> dict[str, str]:
    driver = driver_rpm.installed(packages)
    return packaging.installed_release(packages) | ({"amdgpu": driver} if driver else {})


def exact_version(catalogue: Catalogue, text: str, recorded: Sequence[str], usable: Callable[[str], bool]) -> str:
    """One release for `text`. A partial version keeps what nodes already have, so later runs do not move it."""
    text = versions.clean(text, "rocm_version")
    partial = re.fullmatch(r"(\d+)(?:\.[xX*]){0,2}|(\d+\.\d+)\.[xX*]", text)
    if partial is None:
        return _full(text, "rocm_version", "6.4.3, 6.4 (which is 6.4.0) or a partial version such as 6.4.x")
    series = partial[1] or partial[2]
    for version in recorded:
        if versions.within(version, series):
            return version
    known = [row.version for row in catalogue.vendors["amd"].releases]
    matching = [version for version in reversed(known) if versions.within(version, series)]
    if not matching:
        raise _unknown("rocm_version", text, known)
    return next(filter(usable, matching), matching[0])


def _stack(catalogue: Catalogue, request: Request) -> tuple[Vendor, Release, matrix.Stack]:
    """The requested stack, and AMD's tables with rows for what it has that is newer than they are."""
    version = _full(request.rocm_version, "rocm_version", "an exact version such as 6.4.3")
    vendor = newer.with_system(newer.with_release(catalogue.vendors["amd"], version), request.platform)
    release = vendor.release(version)
    if release is None:
        raise _unknown("rocm_version", version, (row.version for row in vendor.releases))
    driver = release.driver
    if text := request.driver_version:
        text = next((row.driver for row in vendor.releases if text == f"build{row.driver_build}"), text)
        if str(text).startswith("build"):
            remedy = "Give its release that driver_build in accel_catalogue (docs/rpm.md), or set rocm_version"
            raise Refusal(f"The node has amdgpu {text}", "a build whose release the catalogue knows", remedy)
        driver = _full(text, "rocm_driver_version", "a driver release such as 6.4.3 or 30.10.2")
        drivers = {row.driver for row in vendor.releases}
        if driver not in drivers and not newer.predecessor(driver, drivers):
            raise _unknown("rocm_driver_version", driver, drivers)
    platform = request.platform
    os = f"{platform.distribution.lower()} {platform.version}"
    models = tuple(sorted(set(request.models)))
    return vendor, release, matrix.Stack(version, driver, os, platform.architecture, request.kernel, models)


def _full(value: str, variable: str, expected: str) -> str:
    text = versions.clean(value, variable)
    if not re.fullmatch(r"\d+(\.\d+){1,3}", text, re.ASCII):
        raise Refusal(f"{variable} is {text!r}", expected, f"Correct {variable}")
    return f"{text}.0" if text.count(".") == 1 else text


def _unknown(variable: str, version: str, known: Iterable[str]) -> Refusal:
    ordered = sorted(known, key=versions.key)
    place = bisect.bisect(ordered, versions.key(version), key=versions.key)
    return Refusal(
        f"{variable} is {version}, which the catalogue does not know",
        f"a known release; the nearest are {', '.join(ordered[max(place - 2, 0) : place + 2])}",
        "Choose one of those, or add the release to accel_catalogue. A newer release needs only its full version",
    )


def _describe(stack: matrix.Stack) -> str:
    hardware = f" for {', '.join(stack.models)}" if stack.models else ""
    return (
        f"ROCm {stack.release} with driver {stack.driver}{hardware} "
        f"on {stack.os} {stack.architecture} with kernel {stack.kernel}"
    )


def _refusal(vendor: Vendor, stack: matrix.Stack, verdict: matrix.Verdict, *, driver_pinned: bool) -> Refusal:
    move = matrix.nearest_green(vendor, stack, driver_pinned=driver_pinned)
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


def _archive(vendor: Vendor, name: str, request: Request) -> Archive:
    name += "-rpm" if request.platform.family == "rpm" else ""
    if all(row.name != name for row in vendor.repositories):
        raise Refusal(f"The catalogue has no repository {name}", "one for this system", "Add it to accel_catalogue")
    return vendor.repository(name)


def _driver(vendor: Vendor, request: Request, release: Release, stack: matrix.Stack) -> Driver:
    target = vendor.target(stack.os)
    assert target is not None  # an unknown OS is red
    rpm = request.platform.family == "rpm"
    archive = _archive(vendor, release.repository, request)
    core_sdk = archive.packaging == "core-sdk"
    driver_glob = packaging.driver_glob(stack.driver)
    chosen = driver_rpm.Choice(stack.driver, driver_glob, driver_glob)
    if rpm:
        chosen = driver_rpm.choose(vendor, stack.driver, request.firmware)
    user_glob = packaging.user_space_glob(release.version, core_sdk=core_sdk)
    repositories = [
        _repository("amdgpu", _archive(vendor, "amdgpu", request), stack.driver, target, request),
        _repository("rocm", archive, release.version, target, request),
    ]

    # Classic user space needs AMD's libdrm. Until 6.4 the driver's repository held it.
    if not core_sdk and release.driver != release.version:
        version = release.graphics or release.version
        repositories.append(
            _repository("amdgpu-graphics", _archive(vendor, "graphics", request), version, target, request)
        )
        graphics_glob = packaging.graphics_glob(version)
    elif not core_sdk and not any(row.version == row.driver == stack.driver for row in vendor.releases):
        version = release.driver
        repositories.append(
            _repository("amdgpu-graphics", _archive(vendor, "amdgpu", request), version, target, request)
        )
        graphics_glob = packaging.driver_glob(version)
    else:
        graphics_glob = driver_glob

    spell = packaging.sdk_name if core_sdk else packaging.classic_name
    wanted = ["amdrocm-base" if core_sdk else "rocminfo", *map(_package_name, request.packages)]
    names = dict.fromkeys(spell(name, release.version) for name in wanted if name not in packaging.DRIVER_PACKAGES)
    preferences = _ORIGIN_PIN
    if request.repo_url and not core_sdk:
        # A mirror that signs its own indexes may change the origin, but not the versions.
        preferences += f"\nPackage: /./\nPin: version /[.]{user_glob.strip('*.')}/\nPin-Priority: 600\n"
    return Driver(
        role="rocm",
        versions={"rocm": release.version, "amdgpu": chosen.name},
        repositories=tuple(repositories),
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


def _repository(name: str, archive: Archive, version: str, target: Target, request: Request) -> Repository:
    if archive.packaging == "core-sdk":
        host, key = _url(request.sdk_repo_url, "rocm_sdk_repo_url"), _url(request.sdk_key_url, "rocm_sdk_key_url")
    else:
        host, key = _url(request.repo_url, "rocm_repo_url"), _url(request.key_url, "rocm_key_url")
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
        fingerprints=tuple(map(_fingerprint, request.fingerprints)) or archive.fingerprints,
    )


def _url(value: str | None, variable: str) -> str | None:
    if value and not (isinstance(value, str) and re.fullmatch(r"(https?://[^\s/]|file:/)\S*", value)):
        # The value is left out: it may hold a password.
        raise Refusal(f"{variable} is not a URL", "an http, https or file URL with no spaces", f"Correct {variable}")
    return value


def _fingerprint(value: str) -> str:
    digits = "".join(str(value).split()).upper()
    if not re.fullmatch(r"[0-9A-F]{40}", digits):
        raise Refusal(
            f"{value!r} is not a key fingerprint",
            "40 hexadecimal digits",
            "Copy the whole fingerprint from the output of gpg --show-keys",
        )
    return digits


def _package_name(value: str) -> str:
    if not (isinstance(value, str) and re.fullmatch(r"[a-z0-9][a-z0-9.+-]*[a-z0-9]", value)):
        raise Refusal(
            f"{value!r} is not a package name", "a bare name; rocm_version sets the version", "Correct rocm_packages"
        )
    return value
