"""What the lab's package server offers, and how that changes during a test."""

from __future__ import annotations

import json
import shutil
from pathlib import Path

from . import amd_packages, host, os_packages
from .os_packages import SYSTEMS

PUBLISHABLE = ("kernel", "rocm", "update", "security")
WITHDRAWABLE = ("kernel", "rocm")


def _release(version: str) -> amd_packages.Release:
    if release := amd_packages.find(version):
        return release
    raise host.LabError(f"the lab has no ROCm {version}, only {', '.join(r.rocm for r in amd_packages.RELEASES)}")


class Packages:
    def __init__(self, www: Path) -> None:
        self._www = www
        self._record = www / ".published.json"

    def reset(self) -> None:
        shutil.rmtree(self._www, ignore_errors=True)
        for system in SYSTEMS:
            os_packages.publish(self._www, system)
        for release in amd_packages.RELEASES:
            amd_packages.publish(self._www, release)

    def publish(self, what: str | None = None, version: str | None = None) -> list[str]:
        """Publish something newer of one kind, or of every kind, and name what is new."""
        if what is None:
            return [name for kind in PUBLISHABLE for name in self.publish(kind)]
        if what not in PUBLISHABLE or (version and what != "rocm"):
            raise host.LabError(f"publish one of {', '.join(PUBLISHABLE)}; only rocm takes a version")
        if what == "rocm":
            releases = [_release(version)] if version else amd_packages.RELEASES
            builds = [release.rebuilt(self._count(release.rocm)) for release in releases]
            for build in builds:
                amd_packages.publish(self._www, build)
            return [f"ROCm {build.rocm}-{build.rocm_build} with amdgpu {build.dkms_version}" for build in builds]
        count = self._count(what)
        if what == "kernel":
            for system in SYSTEMS:
                kernel = system.newer_kernel(count)
                parts = os_packages.kernel_packages(system, kernel) + os_packages.metapackages(system, kernel)
                system.suite(self._www, "-security").add(parts)
            return [system.release(system.newer_kernel(count)) for system in SYSTEMS]
        name = os_packages.SECURITY_PACKAGE if what == "security" else os_packages.ORDINARY_PACKAGE
        package = os_packages.harmless_package(name, count)
        for system in SYSTEMS:
            system.suite(self._www, "-security" if what == "security" else "-updates").add([package])
        return [f"{package.name} {package.version}"]

    def withdraw(self, what: str, version: str) -> None:
        """Make a ROCm release with its driver, or a kernel such as `6.8.0-60`, vanish from the server."""
        if what not in WITHDRAWABLE:
            raise host.LabError(f"withdraw one of {', '.join(WITHDRAWABLE)}")
        if what == "rocm":
            amd_packages.withdraw(self._www, _release(version))
            return
        abi = "-".join(version.split("-")[:2])
        suites = [system.suite(self._www, pocket) for system in SYSTEMS for pocket in ("", "-updates", "-security")]
        if not sum(suite.remove(lambda name: f"-{abi}-" in name) for suite in suites):
            raise host.LabError(f"the server has no kernel {version}")

    def _count(self, name: str) -> int:
        counts = json.loads(self._record.read_text()) if self._record.exists() else {}
        counts[name] = counts.get(name, 0) + 1
        host.write(self._record, json.dumps(counts))
        return int(counts[name])
