"""The node's operating system, and whether the collection can manage it."""

from __future__ import annotations

import os
import re
from typing import TypedDict

from .._errors import Refusal
from .commands import numbers, read, which

_DEB = ("debian", "ubuntu")
_ENTERPRISE = r"(8|9|10)(\.\d+)?"
_RPM = {
    "rhel": _ENTERPRISE,
    "rocky": _ENTERPRISE,
    "almalinux": _ENTERPRISE,
    "openeuler": r"22\.03|24\.03",
    "kylin": "[Vv]10",
}
_NEWEST = {"rhel": [10], "rocky": [10], "almalinux": [10], "openeuler": [24, 3], "kylin": [10]}
SUPPORTED = "Debian, Ubuntu, RHEL, Rocky or AlmaLinux 8 to 10, openEuler 22.03 or 24.03, or Kylin V10 Server"


class System(TypedDict):
    distribution: str
    version: str
    codename: str
    architecture: str


def observe() -> System:
    lines = re.findall(r"^(\w+)=(.*)$", read("/etc/os-release") or "", re.MULTILINE)
    fields = {key: value.strip("\"'") for key, value in lines}
    return System(
        distribution=fields.get("ID", ""),
        version=fields.get("VERSION_ID", ""),
        codename=fields.get("VERSION_CODENAME", ""),
        architecture=os.uname().machine,
    )


def is_rpm() -> bool:
    """Tell whether the node is outside Debian's family."""
    return observe()["distribution"] not in _DEB


def is_newer(name: str, version: str) -> bool:
    """Tell whether this is a later release of an RPM system than the collection knows. Point releases do not count."""
    newest = _NEWEST.get(name.lower())
    return newest is not None and numbers(version)[: len(newest)] > newest


def _obstacle(name: str, version: str) -> str | None:
    if name in _DEB:
        return None if which("dpkg-query") else "without dpkg"
    if name in ("centos", "rhel") and re.fullmatch(r"[567](\..*)?", version):
        return "which is past its end of life and has yum in place of dnf"
    if name == "centos":
        return "for which the vendors publish no drivers"
    if not re.fullmatch(_RPM.get(name.lower(), "(?!)"), version) and not is_newer(name, version):
        return "whose packages and boot loader the collection does not know"
    if os.path.exists("/run/ostree-booted"):
        return "in image mode, where dnf cannot install"
    return None if which("dnf") and which("rpm") else "without dnf"


def unsupported(platform: System) -> Refusal | None:
    """Return the refusal of a system that the collection cannot manage, or None."""
    name, version = platform["distribution"], platform["version"]
    if obstacle := _obstacle(name, version):
        found = f"The node runs {name or 'an unnamed system'} {version}, {obstacle}"
        return Refusal(found, SUPPORTED, "Reinstall it, or leave it out with --limit")
    return None
