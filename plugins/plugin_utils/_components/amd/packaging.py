"""How AMD names and numbers its packages, in each of its three eras.

5.7 to 6.4   Driver and user space share a release, coded in every version: rocminfo 1.0.0.60403-128~22.04.
7.0 to 7.2   The driver has releases of its own (amdgpu-dkms 1:6.14.14.30100200-2226257.24.04), and libdrm
             moves from its repository to `graphics`.
7.14 on      The Core SDK: one repository for all releases, the series in the name: amdrocm-base7.14 7.14.1-0.

RPMs end in .el9 where these end in 22.04. Their amdgpu-dkms has only a build number: 1:6.16.13-2341068.el9. From
driver 30.10 on, its firmware has the release too: 30.30.4.0.30300400-2341068.el9. So the catalogue has to know the
builds of older drivers only.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from ....module_utils._errors import Refusal
from ..._core import manual
from ..._core.model import PackageFamily
from ..._core.versions import key, within
from .catalogue import AmdCatalogue, shipped

MODULE = "amdgpu-dkms"
FIRMWARE = "amdgpu-dkms-firmware"
DRIVER_PACKAGES = (MODULE, FIRMWARE)

_DRIVER_NAMES = r"amdgpu-dkms(-.+)?"
_DRIVER_VERSIONS = r".*\.(\d{5}|\d{8})-.*"
# Components are too many to name. Only AMD's have the release code, and side-by-side ones end in a release.
_CLASSIC_NAMES = r"(?!.*amdgpu)(?!amdrocm)(?!.*\d\.\d+\.\d+(:\w+)?$).+"
_CLASSIC_VERSIONS = r".*\.([3-9]0\d{3})-\d+(?:~\d\d\.\d\d|\.el\d+)"
# AMD's own libdrm and Mesa, which the classic runtime depends on.
_GRAPHICS_NAMES = r"(?!amdgpu-(dkms|install|insecure)).*amdgpu.*"
_GRAPHICS_VERSIONS = r".*\.(\d{5}|\d{8})-\d{7}(\.\d\d\.\d\d|\.el\d+)?"
# Extras such as amdrocm7-rvs have versions of their own, and amdrocm-repo only configures apt.
_SDK_NAMES = r"amdrocm(?!-repo)(-.+|\d+\.\d+(-.+)?)?"
_SDK_VERSIONS = r"(\d+\.\d+\.\d+)([-~].*)?"
# The ROCm and driver versions whose directories lack the minor release of EL 8 and 9. From EL 10 on, all do.
_MAJOR_ONLY = {"8": ("7.2..29", "30.30.."), "9": ("31.60..",)}
_NAMED_BY_FIRMWARE = "30.10.."


def directory(version: str) -> str:
    """Return a release as repo.radeon.com spells it: 6.4 for 6.4.0."""
    return version.removesuffix(".0") if version.count(".") == 2 else version


def driver_glob(version: str) -> str:
    """Return the glob that matches the versions of a driver release's .deb packages."""
    code = _code(version)
    return f"*.{code}-*" if len(code) == 5 else f"*.{code.ljust(8, '0')}-*"


def rpm_suite(system: str, version: str) -> str:
    """Return the directory of an EL release, in the repository of this ROCm or driver version."""
    major = system.partition(".")[0]
    return major if any(within(version, span) for span in _MAJOR_ONLY.get(major, ("0..",))) else system


def user_space_glob(version: str, *, core_sdk: bool) -> str:
    """Return the glob that matches the versions of a ROCm release's packages."""
    return f"{version}-*" if core_sdk else f"*.{_code(version)}-*"


def graphics_glob(version: str) -> str:
    """Return the glob for the graphics repository, which pads the code in some releases: 7.2.4 is 07020400."""
    return f"*[.0]{_code(version)}[-0]*"


def families(*, driver: str, user_space: str, graphics: str, anchor: str = "") -> tuple[PackageFamily, ...]:
    """Return disjoint families, given the wanted globs. No version of one era matches the other era's glob."""
    return (
        PackageFamily(_DRIVER_NAMES, ".+", driver, anchor),
        PackageFamily(_CLASSIC_NAMES, _CLASSIC_VERSIONS, user_space),
        PackageFamily(_SDK_NAMES, _SDK_VERSIONS, user_space),
        PackageFamily(_GRAPHICS_NAMES, _GRAPHICS_VERSIONS, graphics),
    )


def classic_name(name: str, version: str) -> str:
    """Return the name, or refuse one that is not of the classic user space."""
    if name.startswith("amdrocm"):
        raise Refusal(
            f"{name} is a Core SDK package, and ROCm {version} is older than the Core SDK",
            "a name such as amd-smi-lib or rocm-hip-runtime",
            "Change the name in rocm_packages",
        )
    if not re.fullmatch(_CLASSIC_NAMES, name):
        raise Refusal(
            f"{name} is not a package of ROCm's single-version user space",
            "a name such as rocm-hip-runtime, with no version in it and no part of the driver or its installer",
            "Change the name in rocm_packages, or remove it",
        )
    return name


def sdk_name(name: str, version: str) -> str:
    """Return the name with the release's series in it: amdrocm-blas-gfx942 becomes amdrocm-blas7.14-gfx942."""
    series = ".".join(version.split(".")[:2])
    match = re.fullmatch(r"(amdrocm(?:-[a-z0-9-]*?[a-z])??)(\d+\.\d+)?(-gfx\w+)?", name)
    if match is None or match[2] not in (None, series):
        raise Refusal(
            f"{name} is not a package of ROCm {version}",
            f"a Core SDK name such as amdrocm-amdsmi or amdrocm-amdsmi{series}",
            "Change the name in rocm_packages",
        )
    return f"{match[1]}{series}{match[3] or ''}"


def installed_release(packages: Mapping[str, str]) -> dict[str, str]:
    """Return the releases that installed packages belong to, by their keys of the stack.

    Where they differ, rocminfo's package speaks for user space. A driver's RPM whose release nothing tells is
    `build1234567`.
    """
    user_space = []
    is_sdk, classic = re.compile(_SDK_NAMES).fullmatch, re.compile(_CLASSIC_VERSIONS).fullmatch
    for name, version in packages.items():
        if is_sdk(name) and (match := re.fullmatch(_SDK_VERSIONS, version)):
            user_space.append((name.startswith("amdrocm-base"), match[1]))
        elif (match := classic(version)) and re.fullmatch(_CLASSIC_NAMES, name):
            user_space.append((name == "rocminfo", _decode(match[1])))
    found = {}
    if user_space:
        found["rocm"] = max(user_space, key=lambda entry: (entry[0], key(entry[1])))[1]
    if match := re.fullmatch(_DRIVER_VERSIONS, packages.get(MODULE, "")):
        found["amdgpu"] = _decode(match[1])
    if build := _build(packages.get(MODULE, "")):
        firmware = packages.get(FIRMWARE, "")
        named = _firmware_release(firmware) if _build(firmware) == build else None
        found["amdgpu"] = named or _name_of_build(build)
    return found


def _code(version: str) -> str:
    """Return a release as the versions of packages spell it: 6.4.3 is 60403."""
    major, *rest = version.split(".")
    return major + "".join(part.zfill(2) for part in rest)


def _decode(code: str) -> str:
    """Return the release that a code stands for: 60403 is 6.4.3, and 30100200 is 30.10.2."""
    padded = code.zfill(6)
    parts = [int(padded[index : index + 2]) for index in range(0, len(padded), 2)]
    return ".".join(map(str, parts if any(parts[3:]) else parts[:3]))


@dataclass(frozen=True)
class DriverPackages:
    """What the stack calls the driver, and the globs of its packages. `anchor` is as in a Family."""

    name: str
    module: str
    firmware: str
    anchor: str = ""


def rpm_driver(tables: AmdCatalogue, driver: str, firmware: str) -> DriverPackages:
    """Return the packages of this driver release, on a node with that version of the firmware package (or none).

    The build is the catalogue's, or else that of the release's firmware on the node. Failing both, the firmware is
    asked for by its release, and the module takes the version that it has in the same repository.
    """
    builds = [row.driver_build for row in tables.releases if row.driver == driver and row.driver_build]
    is_named = within(driver, _NAMED_BY_FIRMWARE)
    if not builds and not is_named:
        raise Refusal(
            f"The catalogue does not know the build number of driver {driver}",
            "it, since the RPMs of drivers before 30.10 do not name their release",
            f"Choose another release, or give this one's driver_build in accel_catalogue ({manual.page('rpm.md')})",
        )
    if not builds and _firmware_release(firmware) != driver:
        return DriverPackages(driver, "*", f"*{'.'.join([*driver.split('.'), '0'][:4])}.*-*", anchor=FIRMWARE)
    build = builds[-1] if builds else _build(firmware)
    return DriverPackages(driver if is_named else _name_of_build(build), f"*-{build}.el*", f"*-{build}.el*")


def _build(version: str) -> int:
    """Return the build number in an RPM's version, or 0."""
    match = re.fullmatch(r".*-(\d+)\.el\d+", version)
    return int(match[1]) if match else 0


def _firmware_release(firmware: str) -> str | None:
    """Return the driver release that the firmware RPM's version names, if it does."""
    match = re.fullmatch(r"(?:\d+:)?(\d+\.\d+\.\d+)(?:\.0|(\.\d+))\.\d+-\d+\.el\d+", firmware)
    return match[1] + (match[2] or "") if match and within(match[1], _NAMED_BY_FIRMWARE) else None


def _name_of_build(build: int) -> str:
    """Name a build's release by the shipped rows alone, since a node's stack is also read without the inventory."""
    return next((row.driver for row in shipped().releases if row.driver_build == build), f"build{build}")
