"""Tells AMD's driver releases apart in the RPM family.

The version of amdgpu-dkms has only a build number: 1:6.16.13-2341068.el9. From driver 30.10 on, its firmware has
the release too: 30.30.4.0.30300400-2341068.el9. So the catalogue has to know the builds of older drivers only.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from ....module_utils._errors import Refusal
from ..._core.catalogue import load
from ..._core.catalogue.rows import Vendor
from ..._core.versions import within
from .packaging import FIRMWARE, MODULE

_NAMED_BY_FIRMWARE = "30.10.."


@dataclass(frozen=True)
class Choice:
    """What the stack calls the driver, and the globs of its packages. `anchor` is as in a Family."""

    name: str
    module: str
    firmware: str
    anchor: str = ""


def choose(vendor: Vendor, driver: str, firmware: str) -> Choice:
    """The packages of this driver release, on a node with that version of the firmware package (or none).

    The build is the catalogue's, or else that of the release's firmware on the node. Failing both, the firmware is
    asked for by its release, and the module takes the version that it has in the same repository.
    """
    builds = [row.driver_build for row in vendor.releases if row.driver == driver and row.driver_build]
    is_named = within(driver, _NAMED_BY_FIRMWARE)
    if not builds and not is_named:
        raise Refusal(
            f"The catalogue does not know the build number of driver {driver}",
            "it, since the RPMs of drivers before 30.10 do not name their release",
            "Choose another release, or give this one's driver_build in accel_catalogue (docs/rpm.md)",
        )
    if not builds and _release(firmware) != driver:
        return Choice(driver, "*", f"*{'.'.join([*driver.split('.'), '0'][:4])}.*-*", anchor=FIRMWARE)
    build = builds[-1] if builds else _build(firmware)
    return Choice(driver if is_named else _name_of_build(build), f"*-{build}.el*", f"*-{build}.el*")


def installed(packages: Mapping[str, str]) -> str | None:
    """The release of the installed module, or `build1234567` when nothing tells it. None without the RPM."""
    build, firmware = _build(packages.get(MODULE, "")), packages.get(FIRMWARE, "")
    if not build:
        return None
    return (_release(firmware) if _build(firmware) == build else None) or _name_of_build(build)


def _build(version: str) -> int:
    match = re.fullmatch(r".*-(\d+)\.el\d+", version)
    return int(match[1]) if match else 0


def _release(firmware: str) -> str | None:
    match = re.fullmatch(r"(?:\d+:)?(\d+\.\d+\.\d+)(?:\.0|(\.\d+))\.\d+-\d+\.el\d+", firmware)
    return match[1] + (match[2] or "") if match and within(match[1], _NAMED_BY_FIRMWARE) else None


def _name_of_build(build: int) -> str:
    """By the shipped rows alone, since a node's stack is also read without the inventory."""
    rows = load().vendors["amd"].releases
    return next((row.driver for row in rows if row.driver_build == build), f"build{build}")
