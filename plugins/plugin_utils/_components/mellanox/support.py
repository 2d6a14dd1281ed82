"""What the catalogue knows of a release of the vendor's stack, and where that is published for a system."""

from __future__ import annotations

import re

from ....module_utils._errors import Refusal
from ..._core.model import Platform
from ..._core.settings import Settings
from ..._core.variables.mofed import DOCA, INBOX
from ..._core.versions import key
from . import catalogue

_ENTERPRISE = ("rhel", "rocky", "almalinux")


def kind(version: str) -> str:
    return INBOX if version == INBOX else "doca" if re.fullmatch(DOCA, version) else "mlnx_ofed"


def title(version: str) -> str:
    return f"{'DOCA' if kind(version) == 'doca' else 'MLNX_OFED'} {version}"


def release(settings: Settings, version: str, system: Platform) -> catalogue.Release | None:
    return next(iter(catalogue.rows(settings, "releases", kind(version), version, system.family)), None)


def ending(row: catalogue.Release | None, version: str) -> str | None:
    """Gives the remark on a release whose support has ended."""
    return f"NVIDIA's support for {title(version)} had ended by {row.ended}" if row and row.ended else None


def _directories(settings: Settings, version: str, system: Platform) -> list[catalogue.Directory]:
    return catalogue.rows(settings, "platforms", kind(version), version, system.family)


def _listed(settings: Settings, version: str, system: Platform) -> catalogue.Directory | None:
    names = {f"{system.distribution} {system.version}".lower()}
    names |= {f"rhel {system.version.partition('.')[0]}"} if system.family == "rpm" else set()
    return next((row for row in _directories(settings, version, system) if not names.isdisjoint(row.os)), None)


def _inferred(settings: Settings, version: str, system: Platform) -> catalogue.Directory | None:
    """Gives the row of the distribution's newest release whose directory follows from the version."""
    name = "rhel" if system.distribution in _ENTERPRISE else system.distribution
    rows = [row for row in _directories(settings, version, system) if "{" in row.directory]
    listed = [(key(os), row) for row in rows for os in row.os if os.partition(" ")[0] == name]
    return max(listed, key=lambda pair: pair[0])[1] if listed else None


def doubt(settings: Settings, version: str, system: Platform, *, own_download: bool = False) -> str | None:
    """Says what the catalogue lacks. With `own_download` the operator has chosen the build for this system."""
    if release(settings, version, system) is None:
        return f"the catalogue has no {title(version)}"
    if not own_download and _listed(settings, version, system) is None:
        return f"the catalogue has no {title(version)} for {system.distribution} {system.version}"
    return None


def place(settings: Settings, version: str, system: Platform) -> tuple[dict[str, str], tuple[str, ...]]:
    """Gives what the vendor's paths call this release on this system, and the doubts about that."""
    listed = _listed(settings, version, system)
    row = listed or _inferred(settings, version, system)
    if row is None or system.architecture not in ("x86_64", "aarch64"):
        systems = sorted({os for row in _directories(settings, version, system) for os in row.os})
        raise Refusal(
            f"The catalogue has no download of mofed_version {version} for {system}",
            f"one of {', '.join(systems)}, on x86_64 or aarch64",
            "Use inbox, or add a row to accel_catalogue.mellanox.platforms",
        )
    directory = row.directory.format(os=system.version, major=system.version.partition(".")[0])
    architecture = row.arm if system.architecture == "aarch64" else system.architecture
    notes = (
        (f"that mofed {version} is published as {directory} is unconfirmed",) if row.unconfirmed or not listed else ()
    )
    return {"version": version, "directory": directory, "architecture": architecture}, notes


def notes(settings: Settings, version: str, system: Platform, *, is_installed: bool) -> tuple[str, ...]:
    """Gives the plan's remarks on a release, and refuses a move to an untested one without consent."""
    own_download = kind(version) == "mlnx_ofed" and settings.mofed_tarball_url is not None
    found = doubt(settings, version, system, own_download=own_download)
    if found and not (settings.accel_allow_untested or is_installed):
        raise Refusal(
            f"mofed_version is yellow (untested): {found}",
            "consent to try it",
            "Set accel_allow_untested=true, or add what you have tested to accel_catalogue.mellanox",
        )
    return tuple(filter(None, (found and f"untested: {found}", ending(release(settings, version, system), version))))
