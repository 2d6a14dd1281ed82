"""MLNX_OFED's tarball, unpacked as a local package repository. Its installer, which flashes firmware, never runs."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from .._errors import Refusal
from .._hardware.pci import entries
from .._state import artifacts
from .._state.journal import STATE
from .mellanox_declaration import VENDOR

TREES = STATE / VENDOR.checked_trees[0]
TOP = "MLNX_OFED"  # how the name of its one directory starts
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
            artifacts.extract(archive, draft, TOP)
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
