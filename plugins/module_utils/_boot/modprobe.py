"""Which kernel modules modprobe's configuration keeps from loading."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TypedDict

from .._system.commands import read
from .._vendors import registry

# In the order of kmod's libkmod.c: a file hides those of its name in the later directories.
_DIRECTORIES = tuple(Path(top, "modprobe.d") for top in ("/etc", "/run", "/usr/local/lib", "/usr/lib", "/lib"))
_NOTHING = r"(\S*/)?(true|false|:|exit( \d+)?)"
# Files that a package's postinst writes at its start and removes at its end, each with that package.
WHILE_CONFIGURING = {name: package for each in registry.VENDORS for name, package in each.while_configuring.items()}


class Bans(TypedDict):
    """The file that bans each module, by the module's name with underscores."""

    blacklisted: dict[str, str]  # not loaded by udev or modules-load.d, but by `modprobe NAME`
    disabled: dict[str, str]  # not even by that


def observe() -> Bans:
    files = {path.name: path for directory in reversed(_DIRECTORIES) for path in directory.glob("*.conf")}
    bans = Bans(blacklisted={}, disabled={})
    for path in sorted(files.values(), key=lambda path: (path.name in WHILE_CONFIGURING, path.name)):
        for line in (read(path) or "").replace("\\\n", "").splitlines():
            words = " ".join(line.partition("#")[0].split()).replace("-", "_")
            if found := re.match(r"blacklist (\S+)", words):
                bans["blacklisted"].setdefault(found[1], str(path))
            elif found := re.fullmatch(rf"install (\S+) {_NOTHING}", words) or re.fullmatch(r"alias (\S+) off", words):
                bans["disabled"].setdefault(found[1], str(path))
    return bans
