"""What a builder has to know of a node's package manager, to solve as the node would."""

from __future__ import annotations

import base64
import re
from pathlib import Path
from typing import TypedDict

from .._system import platform
from .._system.commands import check, read
from .access import Repository

_RELATIONS = "Package|Status|Essential|Protected|Architecture|Multi-Arch|Source|Version"
_RELATIONS += "|Provides|Depends|Pre-Depends|Breaks|Conflicts|Replaces"


class System(TypedDict):
    repositories: list[Repository]
    keyring: str  # all that the package manager trusts, in base64
    preferences: str  # apt's
    packages: list[str]  # dpkg's stanzas, or rpm's name, version and architecture


def describe() -> System:
    if platform.is_rpm():
        from .._packages import dnf_bundle, keys, rpm

        keyring = base64.b64encode(keys.trusted_by_rpm()).decode()
        packages = [" ".join(package) for package in sorted(rpm.installed())]
        return System(repositories=dnf_bundle.own_repositories(), keyring=keyring, preferences="", packages=packages)
    from .._packages import apt_sources, keys

    status = re.sub(rf"^(?!(?:{_RELATIONS}):).+\n", "", check(["dpkg-query", "--status"]), flags=re.MULTILINE)
    parts = [path for path in sorted(Path("/etc/apt/preferences.d").glob("*")) if path.suffix in ("", ".pref")]
    return System(
        repositories=apt_sources.own_repositories(check(["dpkg", "--print-architecture"]).strip()),
        keyring=base64.b64encode(keys.trusted_by_apt(apt_sources.all_files())).decode(),
        preferences="\n\n".join(read(path) or "" for path in (Path("/etc/apt/preferences"), *parts)),
        packages=[stanza for stanza in status.strip().split("\n\n") if " ok installed\n" in stanza],
    )
