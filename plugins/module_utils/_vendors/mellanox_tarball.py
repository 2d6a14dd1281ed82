"""MLNX_OFED's tarball, unpacked as a local package repository. Its installer, which flashes firmware, never runs."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from .._errors import Refusal
from .._hardware.pci import entries
from .._state.journal import STATE
from .._system.commands import check
from .mellanox_declaration import VENDOR

TREES = STATE / VENDOR.checked_trees[0]
KEY = "RPM-GPG-KEY-Mellanox"


def unpacked() -> list[str]:
    """Name the trees that are whole."""
    return [path.name for path in entries(TREES) if not path.name.startswith(".")]


def unpack(*, archive: str, tree: str, packages: str, keep: list[str]) -> None:
    """Make the directory `tree`, whole or not at all, and remove the others whose names start with none of `keep`."""
    for other in entries(TREES):
        if not other.name.startswith((tree, *keep)):
            shutil.rmtree(other)
    if not (TREES / tree).exists():
        draft = TREES / ".draft"
        draft.mkdir(parents=True)
        try:
            extract(archive, draft)
            if not (draft / packages).is_dir() or not (draft / KEY).is_file():
                raise Refusal(
                    f"{Path(archive).name} holds {', '.join(path.name for path in entries(draft)) or 'nothing'}",
                    f"{packages} and {KEY}, as MLNX_OFED for this system has",
                    "Correct mofed_tarball_url and mofed_tarball_sha256",
                )
            os.sync()
            draft.rename(TREES / tree)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    shutil.rmtree(Path(archive).parent, ignore_errors=True)


def extract(archive: str, directory: Path) -> None:
    options = ["--strip-components=1", "--no-same-owner", "--no-same-permissions", "--exclude=src"]
    check(["tar", "--extract", "--file", archive, "--directory", str(directory), *options], timeout=1800)
    _flatten(directory)


def _flatten(draft: Path) -> None:
    """Lift the files out of the tarball's top directory. Where names start with `./`, tar has stripped only that."""
    top = entries(draft)
    if len(top) == 1 and top[0].is_dir() and top[0].name.startswith("MLNX_OFED"):
        for path in entries(top[0]):
            path.rename(draft / path.name)
        top[0].rmdir()
