"""What the repositories offer: the lab's stand-in packages, reduced to what a simulated machine needs of them."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable
from typing import NamedTuple

from tests.lab import amd_packages, debs, nvidia_packages, os_packages
from tests.lab.kits import burn_in, nvidia
from tests.lab.os_packages import UBUNTU

_FILES_THAT_MATTER = re.compile(r"/boot/vmlinuz-.*|.*/s?bin/.*|.*/dkms\.conf|.*\.service|/usr/lib/nvidia/version")
_BASE = ("dkms", "kmod", "pciutils", "python3", "libdrm-amdgpu1", "containerd", "kubeadm", "kubelet")
# What a bare machine lacks, with the program of each.
TOOLS = {name: name for name in ("gcc", "make", "stress-ng")}
TOOLS |= {"net-tools": "ifconfig", "e2fsprogs": "chattr", "python3-pip": "pip3"}


class Package(NamedTuple):
    name: str
    version: str
    depends: tuple[tuple[str, str | None], ...]  # each a name, and perhaps an exact version
    role: str | None  # only one package of a role can be installed
    files: tuple[tuple[str, str], ...]
    dkms: tuple[str, str] | None  # the module and version that its scripts register and remove


PACKAGES: dict[tuple[str, str], Package] = {}


@functools.cache
def version_key(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)))


def _reduced(package: debs.Package) -> Package:
    depends = (re.fullmatch(r"(\S+)(?: \(= (.*)\))?.*", text).groups() for text in package.depends)
    dkms = re.search(r"common\.postinst (\S+) (\S+)", package.scripts.get("postinst", ""))
    paths = filter(_FILES_THAT_MATTER.fullmatch, package.files)
    files = tuple((path, package.files[path] if path.endswith(("version", ".service")) else "") for path in paths)
    role = package.fields.get("Conflicts")
    return Package(package.name, package.version, tuple(depends), role, files, dkms and dkms.groups())


def _publish(packages: Iterable[debs.Package]) -> tuple[Package, ...]:
    return tuple(PACKAGES.setdefault((each.name, each.version), _reduced(each)) for each in packages)


def _vendors() -> dict[str, tuple[Package, ...]]:
    """Return the vendors' repositories, by the end of their URLs."""
    found = {}
    for release in (each for each in amd_packages.RELEASES if not each.is_sdk):
        rocm, driver = release.rocm.removesuffix(".0"), release.driver.removesuffix(".0")
        found[f"/amdgpu/{driver}/ubuntu"] = _publish(amd_packages.driver_packages(release))
        core, *others = amd_packages.rocm_packages(release)
        version, files = core.version.replace(release.rocm, "1.1.0"), {f"/opt/rocm-{release.rocm}/bin/rvs": ""}
        suite = debs.Package("rocm-validation-suite", version, (core.name,), files)
        found[f"/rocm/apt/{rocm}"] = _publish([core, *others, suite])
        graphics = f"/amdgpu/{driver}/ubuntu" if rocm == driver else f"/graphics/{rocm}/ubuntu"
        found[graphics] = (*found.get(graphics, ()), *_publish(amd_packages.graphics_packages(release)))
    parts = (nvidia_packages.driver, nvidia_packages.companions)
    found["/ubuntu2204/x86_64"] = _publish(each for v in nvidia.DRIVERS[:3] for part in parts for each in part(v))
    found["/ubuntu2204/x86_64"] += _publish(burn_in._dcgm())
    found["/stable/deb/amd64"] = _publish(each for v in nvidia.TOOLKITS for each in nvidia_packages.toolkit(v))
    return found


PREINSTALLED = _publish([*(debs.Package(name, "3.0-1") for name in _BASE), *os_packages.preinstalled(UBUNTU)])
SECURITY_UPDATES = _publish([os_packages.harmless_package(os_packages.SECURITY_PACKAGE, 1)])
DISTRIBUTION = (
    *PREINSTALLED,
    *SECURITY_UPDATES,
    *_publish([os_packages.harmless_package(os_packages.ORDINARY_PACKAGE, 1)]),
    *_publish(debs.Package(name, "1.0-1", files={f"/usr/bin/{program}": ""}) for name, program in TOOLS.items()),
    *_publish(each for kernel in UBUNTU.kernels[1:] for each in os_packages.kernel_packages(UBUNTU, kernel)),
)
VENDORS = _vendors()


def repository(url: str) -> str | None:
    """Return the key in VENDORS of what is at this URL."""
    return next((end for end in VENDORS if url.replace("ubuntu2404", "ubuntu2204").endswith(end)), None)


@functools.cache
def offers(repositories: tuple[str, ...]) -> dict[str, list[str]]:
    """Return the versions of each package, newest first, in the distribution's archive and these repositories."""
    found: dict[str, list[str]] = {}
    all_changes = (*DISTRIBUTION, *(each for key in repositories for each in VENDORS[key]))
    for package in sorted(dict.fromkeys(all_changes), key=lambda each: version_key(each.version), reverse=True):
        found.setdefault(package.name, []).append(package.version)
    return found
