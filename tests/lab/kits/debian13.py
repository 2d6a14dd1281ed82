"""A node whose root is Debian 13's, with apt 3, Python 3.13, DKMS 3.2 and containerd 1.7, and the packages for it."""

from __future__ import annotations

from pathlib import Path

from .. import amd_packages, os_packages
from ..debs import Files, Package
from ..os_packages import Kernel, System
from ..profiles import Profile
from ..repository import Suite

SYSTEM = System(
    *("debian", "13", "trixie", "Debian GNU/Linux 13 (trixie)", "amd64"),
    kernels=(
        Kernel("6.12.41+deb13", "6.12.41-1"),
        Kernel("6.12.48+deb13", "6.12.48-1"),
        Kernel("6.12.57+deb13", "6.12.57-1"),
    ),
    root="trixie",
)
CLASSIC = next(release for release in amd_packages.RELEASES if release.rocm == "7.0.2")
_STACK = {"accel_device_count": 8, "kernel_version": "6.12.48+deb13-amd64", "rocm_version": "7.0.2"}
PROFILES = {"debian13-mi300x": Profile(SYSTEM, "mi300x", 8, _STACK, kits=("debian13",))}


def _publish_for_noble(www: Path, directory: str, packages: list[Package]) -> None:
    """AMD serves Debian 13 from the suite of Ubuntu 24.04."""
    Suite(www / "radeon" / directory, "noble", "repo.radeon.com", amd_packages.signing_key()).add(packages)


def publish_classic(www: Path, source: Files | None = None) -> None:
    """Offer ROCm 7.0.2. `source` replaces the driver's DKMS source tree."""
    _publish_for_noble(www, "amdgpu/30.10.2/ubuntu", amd_packages.driver_packages(CLASSIC, source))
    _publish_for_noble(www, "graphics/7.0.2/ubuntu", amd_packages.graphics_packages(CLASSIC))
    _publish_for_noble(www, "rocm/apt/7.0.2", amd_packages.rocm_packages(CLASSIC))


def publish(www: Path) -> None:
    """The Core SDK has a directory of its own for Debian 13."""
    os_packages.publish(www, SYSTEM)
    publish_classic(www)
    key, sdk = amd_packages.signing_key(), amd_packages.find("7.14.0")
    _publish_for_noble(www, "amdgpu/31.40/ubuntu", amd_packages.driver_packages(sdk))
    Suite(www / "amd/rocm/packages-multi-arch/debian13", "stable", "AMD ROCm", key).add(amd_packages.sdk_packages(sdk))
