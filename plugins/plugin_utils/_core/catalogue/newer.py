"""Makes rows for a release or a system that is newer than the catalogue, after the last one that it knows.

No green rule covers such a row, so the stack is yellow. Whether its repositories exist shows before the drain.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from ..model import Platform
from ..versions import key
from .rows import Release, Vendor


def predecessor(version: str, known: Iterable[str]) -> str | None:
    """The known version that this one continues: the last of its series, else of its major version, else of all.

    None if the version is not later than that one. Then it lies in a gap, and is more likely a slip than news.
    """
    ordered, wanted = sorted(known, key=key), key(version)
    for depth in (2, 1, 0):
        if alike := [each for each in ordered if key(each)[:depth] == wanted[:depth]]:
            return alike[-1] if wanted > key(alike[-1]) else None
    return None


def with_release(vendor: Vendor, version: str) -> Vendor:
    """The tables with a row for this release, if it is a newer one."""
    last = vendor.release(predecessor(version, (row.version for row in vendor.releases)) or "")
    if last is None:
        return vendor
    row = Release(
        version=version,
        driver=version if last.driver == last.version else last.driver,
        repository=last.repository,
        unconfirmed=f"it is newer than the catalogue, and is taken to be like {last.version}; "
        "rocm_driver_version chooses its driver",
        source="the catalogue's releases",
    )
    return replace(vendor, releases=tuple(sorted((*vendor.releases, row), key=lambda each: key(each.version))))


def with_system(vendor: Vendor, platform: Platform) -> Vendor:
    """The tables with a row for this system, if it is a newer release of a known distribution."""
    name, version = platform.distribution.lower(), platform.version
    known = (row.os.split()[1] for row in vendor.platforms if row.os.split()[0] == name)
    last = vendor.target(f"{name} {predecessor(version, known)}")
    if last is None:
        return vendor
    if platform.family == "rpm":
        suite, directory = version, version.partition(".")[0]
    else:  # AMD serves Debian from one of Ubuntu's suites.
        suite, directory = platform.codename if name == "ubuntu" else last.suite, name + version.replace(".", "")
    row = replace(last, os=f"{name} {version}", suite=suite, directory=directory)
    return replace(vendor, platforms=(*vendor.platforms, row)) if suite else vendor
