"""Built artefacts, kept outside the checkout and shared by every lab on the machine."""

from __future__ import annotations

import fcntl
import hashlib
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .host import LabError, say


def home() -> Path:
    """The directory of the cache and of each lab's state."""
    path = Path(os.environ.get("ACCEL_LAB_HOME", "/var/tmp/accel-nodes-lab")).absolute()
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    if path.stat().st_uid != os.geteuid():
        raise LabError(f"{path} belongs to another user; run as its owner or set ACCEL_LAB_HOME")
    return path


@contextmanager
def locked(name: str) -> Iterator[None]:
    path = home() / "locks" / name
    path.parent.mkdir(exist_ok=True)
    with path.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def artefact(name: str, inputs: object, build: Callable[[Path], None]) -> Path:
    """Return the directory that `build` fills, building it once for each `repr(inputs)`."""
    key = f"{name}-{hashlib.sha256(repr(inputs).encode()).hexdigest()[:12]}"
    directory = home() / "cache" / key
    complete = directory.with_name(f"{key}.complete")
    with locked(key):
        if not (complete.exists() and directory.exists()):
            say(f"building {name} (once)")
            complete.unlink(missing_ok=True)
            shutil.rmtree(directory, ignore_errors=True)
            directory.mkdir(parents=True)
            try:
                build(directory)
            except BaseException:
                shutil.rmtree(directory, ignore_errors=True)
                raise
            complete.touch()
    return directory
