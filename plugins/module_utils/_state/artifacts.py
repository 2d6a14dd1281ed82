"""Installers kept on the node, each in a directory named after its sha256.

Beside a file, an empty `for-KEY=VERSION` says which version of which key of the stack it installs.
"""

from __future__ import annotations

import hashlib
import shutil
from pathlib import Path
from typing import Mapping

from .._errors import Refusal
from .._system.commands import check, eviction_margin
from . import journal

ARTIFACTS = journal.STATE / "artifacts"
UNPACKED = "unpacked"  # a directory beside the file, which lasts until the change ends
_TAG = "for-"


def is_whole(path: Path) -> bool:
    """Tell whether a file has the sha256 that its directory is named after."""
    digest = hashlib.sha256()
    try:
        with path.open("rb") as stream:
            while chunk := stream.read(1 << 20):
                digest.update(chunk)
    except OSError:
        return False
    return digest.hexdigest() == path.parent.name


def lacking(*, paths: list[str]) -> list[str]:
    """Return those of the files that are absent or damaged."""
    return [path for path in paths if not is_whole(Path(path))]


def require_room(size: int, directory: Path | str = ARTIFACTS) -> None:
    """Refuse unless `size` bytes fit. Files land on a node that serves, and must not make the kubelet evict pods."""
    place = next(path for path in (Path(directory), *Path(directory).parents) if path.exists())
    disk = shutil.disk_usage(place)
    need = size + eviction_margin(place)
    if disk.free < need:
        raise Refusal(f"{place} has {disk.free >> 20} MiB free", f"{need >> 20} MiB", "Free some space there")


def make_room(*, paths: list[str], size: int) -> None:
    """Make the directories for files of `size` bytes in all, or refuse where they would not fit."""
    require_room(2 * size)  # Ansible stages a copy
    for path in paths:
        Path(path).parent.mkdir(parents=True, exist_ok=True)


def extract(archive: str, directory: Path, top: str) -> None:
    """Unpack a tarball without its sources, and without its one directory, whose name starts with `top`."""
    options = ["--strip-components=1", "--no-same-owner", "--no-same-permissions", "--exclude=src"]
    check(["tar", "--extract", "--file", archive, "--directory", str(directory), *options], timeout=1800)
    found = list(directory.iterdir())
    if len(found) == 1 and found[0].is_dir() and found[0].name.startswith(top):  # tar has stripped only a `./`
        for path in list(found[0].iterdir()):
            path.rename(directory / path.name)
        found[0].rmdir()


def tag(*, tags: list[list[str]]) -> None:
    """Note what each file installs. A tag is a path, a key of the stack and a version."""
    for path, key, version in tags:
        Path(path).with_name(f"{_TAG}{key}={version}").touch()


def _tags(directory: Path) -> list[str]:
    return sorted(path.name[len(_TAG) :] for path in directory.glob(f"{_TAG}*=*"))


def kept() -> dict[str, list[str]]:
    """Return the files that are here, each with the KEY=VERSION that it installs."""
    files = (path for path in sorted(ARTIFACTS.glob("*/*")) if path.is_file())
    return {str(path): _tags(path.parent) for path in files if not path.name.startswith((_TAG, "."))}


def prune(*, stack: Mapping[str, str]) -> None:
    """Keep what installs the present stack, or the one that a rollback returns to. A file with no tag stays."""
    previous = journal.load()["previous"]
    needed = {f"{key}={version}" for key, version in (*stack.items(), *(previous["stack"] if previous else {}).items())}
    for directory in sorted(ARTIFACTS.glob("*")):
        tags = _tags(directory)
        shutil.rmtree(directory if tags and needed.isdisjoint(tags) else directory / UNPACKED, ignore_errors=True)
