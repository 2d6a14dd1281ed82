"""How AMD names and numbers its packages, in each of its three eras.

5.7 to 6.4   Driver and user space share a release, coded in every version: rocminfo 1.0.0.60403-128~22.04.
7.0 to 7.2   The driver has releases of its own (amdgpu-dkms 1:6.14.14.30100200-2226257.24.04), and libdrm
             moves from its repository to `graphics`.
7.14 on      The Core SDK: one repository for all releases, the series in the name: amdrocm-base7.14 7.14.1-0.

RPMs end in .el9 where these end in 22.04. Those of the driver differ further; see driver_rpm.
"""

from __future__ import annotations

import re
from collections.abc import Mapping

from ....module_utils._errors import Refusal
from ..._core.model import Family
from ..._core.versions import key, within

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


def directory(version: str) -> str:
    """A release as repo.radeon.com spells it: 6.4 for 6.4.0."""
    return version.removesuffix(".0") if version.count(".") == 2 else version


def driver_glob(version: str) -> str:
    code = _code(version)
    return f"*.{code}-*" if len(code) == 5 else f"*.{code.ljust(8, '0')}-*"


def rpm_suite(system: str, version: str) -> str:
    """The directory of an EL release, in the repository of this ROCm or driver version."""
    major = system.partition(".")[0]
    return major if any(within(version, span) for span in _MAJOR_ONLY.get(major, ("0..",))) else system


def user_space_glob(version: str, *, core_sdk: bool) -> str:
    return f"{version}-*" if core_sdk else f"*.{_code(version)}-*"


def graphics_glob(version: str) -> str:
    """The graphics repository pads the code in some releases: 7.2.4 is 07020400."""
    return f"*[.0]{_code(version)}[-0]*"


def families(*, driver: str, user_space: str, graphics: str, anchor: str = "") -> tuple[Family, ...]:
    """Disjoint families, given the wanted globs. No version of one era matches the other era's glob."""
    return (
        Family(_DRIVER_NAMES, ".+", driver, anchor),
        Family(_CLASSIC_NAMES, _CLASSIC_VERSIONS, user_space),
        Family(_SDK_NAMES, _SDK_VERSIONS, user_space),
        Family(_GRAPHICS_NAMES, _GRAPHICS_VERSIONS, graphics),
    )


def classic_name(name: str, version: str) -> str:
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
    """The name with the release's series in it: amdrocm-blas-gfx942 becomes amdrocm-blas7.14-gfx942."""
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
    """The releases that installed packages belong to. Where they differ, rocminfo's package speaks for user space."""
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
    return found


def _code(version: str) -> str:
    major, *rest = version.split(".")
    return major + "".join(part.zfill(2) for part in rest)


def _decode(code: str) -> str:
    """60403 is 6.4.3, and 30100200 is 30.10.2."""
    padded = code.zfill(6)
    parts = [int(padded[index : index + 2]) for index in range(0, len(padded), 2)]
    return ".".join(map(str, parts if any(parts[3:]) else parts[:3]))
