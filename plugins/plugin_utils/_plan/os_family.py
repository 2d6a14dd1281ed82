"""How each family of systems names its kernel packages, and where it keeps repositories."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Protocol

from ...module_utils._observation import Observation
from ...module_utils._packages import apt_sources, dnf_sources, rpm
from ...module_utils._packages.model import Source
from ...module_utils._system.commands import numbers
from .._core import kernel_release
from .._core.model import Driver
from .._core.plans import Target
from .._core.settings import Settings


class OsFamily(Protocol):
    """The names and places in which Debian's family and the RPM family differ."""

    installer: str
    key_path: str  # with {} for the key's name
    never_update: str  # a regular expression for the packages that OS updates leave alone

    def headers(self, kernel: str) -> str:
        """Name the package that modules are built against."""

    def images(self, kernel: str, observed: Observation) -> list[str]:
        """Name the packages that hold a kernel, the image first."""

    def extras(self, kernel: str, observed: Observation, settings: Settings) -> dict[str, bool]:
        """Name what else a pinned kernel or a driver needs, and say for each whether it may not exist."""

    def followers(self, kernel: str, observed: Observation) -> dict[str, str]:
        """Name the installed packages that should move with a new kernel, each with its version."""

    def kernel_packages(self, kernels: Iterable[str]) -> str:
        """Return a regular expression for every package of these kernels."""

    def repository_files(
        self, driver: Driver, sources: Sequence[Source], observed: Observation
    ) -> dict[str, str | None]:
        """Return the content of each file that configures a driver's repositories, or None where it must not exist."""


def _has_extra_modules(kernel: str, observed: Observation) -> bool:
    """Tell whether an Ubuntu kernel is sure to come with linux-modules-extra, so that its absence is an error.

    Ubuntu has been merging it into linux-modules since 25.10, and 7.0 has none. The nvidia flavours lost it within
    6.8 and 6.14 (NVIDIA/NV-Kernels pulls 201 and 191), and raspi with 6.8 (k3s-io/k3s-ansible pull 346).
    """
    flavour = kernel_release.split(kernel)[1]
    if numbers(kernel)[:2] > [6, 14] or flavour.startswith(("nvidia", "raspi")):
        return False
    running_has_them = f"linux-modules-extra-{observed['kernel']}" in observed["packages"]["versions"]
    return flavour.startswith("generic") or running_has_them


class _Deb:
    installer = "dpkg"
    key_path = "/etc/apt/keyrings/{}.gpg"
    never_update = r"linux-(image|headers|modules|signed|generic|virtual)(-.*)?"

    def headers(self, kernel: str) -> str:
        return f"linux-headers-{kernel}"

    def images(self, kernel: str, observed: Observation) -> list[str]:
        unsigned = {f"linux-image-unsigned-{kernel}", f"linux-image-{kernel}-unsigned"}
        return sorted(unsigned & observed["packages"]["versions"].keys()) or [f"linux-image-{kernel}"]

    def extras(self, kernel: str, observed: Observation, settings: Settings) -> dict[str, bool]:
        if observed["platform"]["distribution"] != "ubuntu" or not settings.kernel_extra_modules:
            return {}
        return {f"linux-modules-extra-{kernel}": not _has_extra_modules(kernel, observed)}

    def followers(self, kernel: str, observed: Observation) -> dict[str, str]:
        return {}

    def kernel_packages(self, kernels: Iterable[str]) -> str:
        return f"linux-.*-({'|'.join(re.escape(kernel_release.split(kernel)[0]) for kernel in kernels)})(-.*)?"

    def repository_files(
        self, driver: Driver, sources: Sequence[Source], observed: Observation
    ) -> dict[str, str | None]:
        return {
            f"/etc/apt/sources.list.d/accel-nodes-{driver.role}.sources": apt_sources.render(sources) or None,
            f"/etc/apt/preferences.d/accel-nodes-{driver.role}": driver.apt_preferences or None,
        }


def _variant(kernel: str) -> tuple[str, str]:
    """Split a kernel into its package and its release: 5.14.0-570.el9.aarch64+64k is kernel-64k, without the suffix."""
    release, _, variant = kernel.partition("+")
    return f"kernel-{variant}" if variant else "kernel", release


class _Rpm:
    installer = "rpm"
    key_path = "/etc/pki/rpm-gpg/{}.asc"
    # The release package decides which of a vendor's repositories the node needs.
    never_update = r"kernel(-.*)?|(redhat|rocky|almalinux|openEuler|kylin)-(release|repos)"

    def headers(self, kernel: str) -> str:
        name, release = _variant(kernel)
        return f"{name}-devel-{release}"

    def images(self, kernel: str, observed: Observation) -> list[str]:
        """Name the parts that the running kernel has, since a lean image lacks some and a driver can need others."""
        name, release = _variant(kernel)
        running_name, running = _variant(observed["kernel"])
        part = re.compile(rf"{running_name}(|-core|-modules|-modules-extra)-{re.escape(running)}")
        parts = sorted(found[1] for key in observed["packages"]["versions"] if (found := part.fullmatch(key)))
        return [f"{name}{part}-{release}" for part in parts or [""]]

    def extras(self, kernel: str, observed: Observation, settings: Settings) -> dict[str, bool]:
        return dict.fromkeys(observed["packages"]["holds_need"], False)

    def followers(self, kernel: str, observed: Observation) -> dict[str, str]:
        """Name kernel-devel-matched. dkms requires it, so removing its kernel would take the driver too."""
        name = f"{_variant(kernel)[0]}-devel-matched"
        return {name: kernel_release.split(kernel)[0]} if name in observed["packages"]["versions"] else {}

    def kernel_packages(self, kernels: Iterable[str]) -> str:
        releases = "|".join(re.escape(_variant(kernel)[1]) for kernel in kernels)
        return f"{rpm.KERNEL_PACKAGE}-({releases})|kernel(-64k)?-devel-matched"

    def repository_files(
        self, driver: Driver, sources: Sequence[Source], observed: Observation
    ) -> dict[str, str | None]:
        files = {f"{dnf_sources.REPOSITORIES}/accel-nodes-{driver.role}.repo": dnf_sources.render(sources) or None}
        for text in driver.module_streams:
            name, _, stream = text.partition(":")
            # All that `dnf module enable` does. As a file, it is journalled, and a rollback returns to the old stream.
            path = f"/etc/dnf/modules.d/{name}.module"
            lines = observed["files"].get(path, "").replace(" ", "").split()
            if f"stream={stream}" not in lines or "state=enabled" not in lines:
                files[path] = f"[{name}]\nname={name}\nstream={stream}\nprofiles=\nstate=enabled\n"
        return files


def of(target: Target) -> OsFamily:
    return _Rpm() if target.platform.family == "rpm" else _Deb()
