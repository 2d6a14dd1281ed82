"""Keep the stored packages and the job's log to root. A package that is packed from a node holds its secrets."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

from .._system.job import LOG
from .model import STORE


def is_open() -> bool:
    """Tell whether other users can read either. Nothing is reached through a closed directory."""
    return any(path.exists() and path.stat().st_mode & 0o077 for path in (STORE, LOG))


def close() -> None:
    """Close what is there. The directory comes last, so that an interrupted call leaves it to be found open."""
    for path in (LOG, *STORE.glob("*"), STORE):
        with contextlib.suppress(FileNotFoundError):
            path.chmod(0o700 if path.is_dir() else 0o600)


def create(store: Path) -> None:
    store.mkdir(parents=True, exist_ok=True)
    store.chmod(0o700)


def keep(file: Path, target: Path) -> None:
    """Move a file into the store, where a power cut must not leave an empty one under its name."""
    file.chmod(0o600)
    with open(file, "rb") as stream:
        os.fsync(stream.fileno())
    file.replace(target)
